//! The adapter's parameters.

use esa_sdk::{Parameter, ParameterKind, Result, params};

pub struct Settings {
    pub address: String,
    pub database: String,
    pub user: String,
    pub password: String,
    /// Empty for all.
    pub schemas: Vec<String>,
    pub send_serials: bool,
}

impl Settings {
    pub fn read() -> Result<Self> {
        Ok(Settings {
            address: params::get("address")?,
            database: params::get("database")?,
            user: params::get("user")?,
            password: params::get("password")?,
            schemas: params::all("schemas")?,
            send_serials: params::get("send_serials")?,
        })
    }
}

pub fn parameters() -> Vec<Parameter> {
    let text =
        |name, label, hint| Parameter::new(name, ParameterKind::Text).label(label).hint(hint);
    vec![
        text("address", "Address", "The server's HOST:PORT, as in `allow.tcp`.").required(),
        text("database", "Database", "The name of the database.").required(),
        text("user", "Role", "The role to log in as.").required(),
        text("password", "Password", "The role's password.").required().secret(),
        text("schemas", "Schemas", "Offer the tables of these schemas only.").repeated(),
        Parameter::new("send_serials", ParameterKind::Boolean)
            .label("Send serial numbers")
            .hint("Write your own numbers to serial keys and identity columns, and move their sequences past them.")
            .default(false),
    ]
}
