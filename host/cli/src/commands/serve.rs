//! `esa serve` and `esa token`

use std::io::IsTerminal;
use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::Result;
use esa_daemon::tokens::{self, Scope, Token};
use esa_daemon::{Daemon, sign_in_link};
use esa_model::adapter::Access;
use esa_ops::project::Project;
use serde_json::json;

use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Args {
    /// Where the API and the console listen [default: `serve.listen`, or 127.0.0.1:7420]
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
    /// Print a link that signs a browser in to the console as a token, once
    Link {
        /// The token's name
        name: String,
        /// Where the daemon listens [default: `serve.listen`]
        #[arg(long, value_name = "ADDR", value_parser = address)]
        listen: Option<SocketAddr>,
    },
    /// List the tokens
    List,
    /// End a token at once, on every daemon
    Revoke { name: String },
}

pub fn run(global: &Global, args: Args) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let listen = args.listen.unwrap_or(project.config.serve.listen);
    esa_daemon::serve(project, listen, |daemon, address| {
        if global.json {
            return output::say(&json!({"listening": address}).to_string());
        }
        output::say(&format!("Listening on http://{address}"));
        output::say(&match first_link(daemon, address) {
            Ok(Some(link)) => format!("The console, once and within ten minutes: {link}"),
            Ok(None) => "For the console, `esa token link NAME` prints a link.".to_owned(),
            Err(error) => format!("There is no link to the console: {error:#}"),
        });
    })?;
    Ok(Exit::Ok)
}

/// For the oldest administrator's token, and only on a terminal: other output ends up in logs.
fn first_link(daemon: &Daemon, address: SocketAddr) -> Result<Option<String>> {
    let (roster, project) = (daemon.store()?, daemon.project());
    let first = tokens::list(&roster)?.into_iter().find(|token| token.scope == Scope::Admin);
    let first = first.filter(|_| std::io::stdout().is_terminal());
    first.map(|token| sign_in_link(&roster, &token, &project.config.serve, address)).transpose()
}

pub fn token(global: &Global, command: TokenCommand) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let roster = project.roster(Access::AsGranted)?;
    let (document, text) = match command {
        TokenCommand::Add { name, scope } => {
            let secret = tokens::add(&roster, &name, scope)?;
            (json!({"name": name, "scope": scope, "token": secret}), secret)
        }
        TokenCommand::Link { name, listen } => {
            let (token, serve) = (tokens::named(&roster, &name)?, &project.config.serve);
            let link = sign_in_link(&roster, &token, serve, listen.unwrap_or(serve.listen))?;
            (json!({"name": name, "link": link}), link)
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
