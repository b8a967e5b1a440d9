//! The adapter's parameters.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use esa_sdk::{Error, Parameter, ParameterKind, Result, params};
use serde::Deserialize;

use crate::protocol::Login;

pub fn parameters() -> Vec<Parameter> {
    let text = |name| Parameter::new(name, ParameterKind::Text);
    let flag = |name| Parameter::new(name, ParameterKind::Boolean);
    vec![
        text("address").label("Server").required().hint("The host and port, as in `allow.tcp`."),
        text("bind_dn").label("Login").hint("Who to log in as. Without it, anonymously."),
        text("password").label("Password").secret().hint("The password of `bind_dn`."),
        text("base").hint("The entry below which to look. By default the server's own suffix."),
        Parameter::new("structures", ParameterKind::Table).hint(
            "For `people`, `groups` or a new name: base, filter, classes, naming, attributes, \
             lists and relations.",
        ),
        text("id").hint("The attribute that never changes. By default entryUUID or objectGUID."),
        Parameter::new("page_size", ParameterKind::Integer)
            .default(500)
            .hint("How many entries to ask for at a time."),
        flag("incremental")
            .default(true)
            .hint("Fetch only the entries that were modified, where their times can tell."),
        flag("ignore_referrals")
            .default(false)
            .hint("Take what other servers hold as not belonging to the structures."),
        flag("plaintext_login")
            .default(false)
            .hint("Send the password to another machine even without TLS."),
    ]
}

/// One entry of `params.structures`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    pub base: Option<String>,
    pub filter: Option<String>,
    pub classes: Option<Vec<String>>,
    pub naming: Option<String>,
    pub attributes: Option<Vec<String>>,
    pub lists: Vec<String>,
    pub relations: Option<BTreeMap<String, String>>,
}

pub struct Settings {
    pub base: Option<String>,
    pub structures: BTreeMap<String, Declared>,
    pub id: Option<String>,
    pub page_size: u32,
    pub incremental: bool,
    pub ignore_referrals: bool,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let page_size = params::get("page_size")?;
        if !(1..=100_000).contains(&page_size) {
            return Err(Error::configuration("`params.page_size` goes from 1 to 100000"));
        }
        Ok(Settings {
            base: params::optional("base")?,
            structures: params::optional("structures")?.unwrap_or_default(),
            id: params::optional("id")?,
            page_size,
            incremental: params::get("incremental")?,
            ignore_referrals: params::get("ignore_referrals")?,
        })
    }
}

pub fn login(address: &str) -> Result<Option<Login>> {
    let is_this_machine = address.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_loopback())
        || address.rsplit_once(':').is_some_and(|(host, _)| host == "localhost");
    let in_the_clear = is_this_machine || params::get("plaintext_login")?;
    match (params::optional::<String>("bind_dn")?, params::optional::<String>("password")?) {
        (None, None) => Ok(None),
        (Some(name), Some(password)) if !name.trim().is_empty() && !password.is_empty() => {
            Ok(Some(Login { name, password, in_the_clear }))
        }
        // RFC 4513, 5.1.2: a server may answer such a bind with success.
        _ => Err(Error::configuration(
            "`params.bind_dn` and `params.password` go together, and neither may be empty: \
             the server would take that for an anonymous visit, not a login",
        )),
    }
}

#[test]
fn a_password_goes_unencrypted_to_this_machine_alone() {
    use esa_sdk::testing::set_parameter;
    set_parameter("bind_dn", "cn=sync");
    set_parameter("password", "secret");
    set_parameter("plaintext_login", false);
    let in_the_clear = |address| login(address).unwrap().unwrap().in_the_clear;
    assert!(["localhost:389", "127.0.0.1:389", "[::1]:389"].into_iter().all(in_the_clear));
    assert!(!["localhost.example.com:389", "192.0.2.1:389"].into_iter().any(in_the_clear));
    set_parameter("plaintext_login", true);
    assert!(in_the_clear("ldap.example.com:389"));
}
