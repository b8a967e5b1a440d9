//! `esa serve` and `esa token`

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::Result;
use esa_daemon::tokens::{self, Scope, Token};
use esa_model::adapter::Access;
use esa_ops::project::Project;
use serde_json::json;

use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Args {
    /// Where the API listens [default: `serve.listen`, or 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    first.ok_or("write a host and a port, such as 127.0.0.1:7420")
}

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it; it cannot be shown again
    Add {
        /// Whom it is for
        name: String,
        /// read; run, which also starts, cancels and pauses; or admin
        #[arg(long)]
        scope: Scope,
    },
    /// List the tokens
    List,
    /// End a token at once, on every daemon
    Revoke { name: String },
}

pub fn run(global: &Global, args: Args) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let listen = args.listen.unwrap_or(project.config.serve.listen);
    esa_daemon::serve(project, listen, |address| match global.json {
        true => output::say(&json!({"listening": address}).to_string()),
        false => output::say(&format!("Listening on http://{address}")),
    })?;
    Ok(Exit::Ok)
}

pub fn token(global: &Global, command: TokenCommand) -> Result<Exit> {
    let roster = Project::load(&global.config)?.roster(Access::AsGranted)?;
    let (document, text) = match command {
        TokenCommand::Add { name, scope } => {
            let secret = tokens::add(&roster, &name, scope)?;
            (json!({"name": name, "scope": scope, "token": secret}), secret)
        }
        TokenCommand::Revoke { name } => {
            tokens::revoke(&roster, &name)?;
            (json!({"revoked": name}), format!("Revoked {name}."))
        }
        TokenCommand::List => {
            let all = tokens::list(&roster)?;
            if !global.json && !all.is_empty() {
                let row = |Token { name, scope, created, .. }| {
                    vec![name, output::word(scope), output::moment(created)]
                };
                let headings = output::headings(&["NAME", "SCOPE", "CREATED"]);
                output::table(0, headings.chain(all.into_iter().map(row)));
                return Ok(Exit::Ok);
            }
            (json!({"tokens": all}), "No tokens.".to_owned())
        }
    };
    if global.json {
        output::json(&document)
    } else {
        output::say(&text)
    }
    Ok(Exit::Ok)
}
