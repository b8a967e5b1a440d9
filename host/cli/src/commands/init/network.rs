//! The grant of a server, from flags or from the parameter that names it.

use std::path::PathBuf;

use anyhow::Result;
use esa_model::grants::{HttpGrant, Login, MaybeSecret, SecretRef, TcpGrant, Tls};
use esa_model::mapping::{Direction, System};
use esa_ops::adding::usual;

use super::prompt::Prompt;
use crate::project::usage;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protection {
    On,
    Upgrade,
    Off,
}

#[derive(clap::Args)]
pub struct Server {
    /// The URL to grant [default for a built-in adapter: its server's]
    #[arg(long, value_name = "URL")]
    http: Option<String>,
    /// The environment variable that holds a bearer token for that URL
    #[arg(long, value_name = "VARIABLE", conflicts_with = "basic")]
    bearer: Option<String>,
    /// A user for that URL, and the environment variable that holds the password
    #[arg(long, value_name = "USER:VARIABLE")]
    basic: Option<String>,
    /// The address to grant [default for a built-in adapter: its server's]
    #[arg(long, value_name = "HOST:PORT")]
    tcp: Option<String>,
    /// TLS for that address [default: on for port 636, off for this machine, else upgrade]
    #[arg(long)]
    tls: Option<Protection>,
    /// Let the server's name resolve to a private address
    #[arg(long)]
    private: bool,
    /// A PEM file of certificates to trust beside the system's
    #[arg(long, value_name = "FILE")]
    roots: Option<PathBuf>,
}

/// A stranger's adapter gets no server unless a flag gives it one.
pub fn grant(
    system: &mut System,
    args: &Server,
    prompt: &Prompt,
    direction: Direction,
) -> Result<()> {
    let (url, address) = (usual::url(system), usual::address(system));
    let (private, roots) = (args.private, args.roots.clone());
    if let Some(url) = args.http.clone().or(url) {
        let mut bearer = args.bearer.clone();
        let basic = match (&args.basic, &args.bearer) {
            (None, None) if ["github", "rest"].contains(&&*system.adapter) => {
                let variable = prompt.ask("Environment variable that holds the token", "")?;
                bearer = Some(variable).filter(|variable| !variable.is_empty());
                String::new()
            }
            (None, None) => prompt.ask("Login, as USER:VARIABLE with the password in that", "")?,
            (basic, _) => basic.clone().unwrap_or_default(),
        };
        let (write, roots) = (direction.pushes(), roots.clone());
        let (basic, bearer) = (login(&basic)?, bearer.map(SecretRef::Env));
        let grant = HttpGrant { url, write, private, roots, basic, bearer, ..HttpGrant::default() };
        system.allow.http.push(grant);
    }
    if let Some(address) = args.tcp.clone().or(address) {
        let tls = match args.tls {
            Some(Protection::On) => Tls::On,
            Some(Protection::Upgrade) => Tls::Upgrade,
            Some(Protection::Off) => Tls::Off,
            None => usual::tls(&address),
        };
        system.allow.tcp.push(TcpGrant { address, tls, private, roots });
    }
    Ok(())
}

fn login(text: &str) -> Result<Option<Login>> {
    if text.is_empty() {
        return Ok(None);
    }
    // What is no variable may be the password itself, which no message should repeat.
    let known = text.rsplit_once(':').filter(|(_, variable)| std::env::var_os(variable).is_some());
    let (user, variable) = known.ok_or_else(|| {
        usage("`--basic` takes USER:VARIABLE, where that environment variable holds the password")
    })?;
    let password = Some(SecretRef::Env(variable.to_owned()));
    Ok(Some(Login { user: MaybeSecret::Plain(user.to_owned()), password }))
}
