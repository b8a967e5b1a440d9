//! The API's tokens. Each is 256 random bits, so a plain hash of it is safe to keep.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use esa_model::names::suggest;
use esa_ops::Missing;
use esa_ops::project::usage;
use esa_store::roster::{Roster, StoredToken};
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use serde::Serialize;

use crate::Daemon;

const FIRST: &str = "first";
const LONGEST_NAME: usize = 64;

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Read,
    Run,
    Admin,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Scope::Read => "read",
            Scope::Run => "run",
            Scope::Admin => "admin",
        }
    }
}

impl std::str::FromStr for Scope {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Scope> {
        let mut all = [Scope::Read, Scope::Run, Scope::Admin].into_iter();
        all.find(|scope| scope.name() == name)
            .ok_or_else(|| anyhow!("a scope is read, run or admin"))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Token {
    pub name: String,
    pub scope: Scope,
    pub created: Timestamp,
    #[serde(skip)]
    pub hash: String,
}

pub fn hash(secret: &str) -> String {
    hex::encode(digest(&SHA256, secret.as_bytes()))
}

pub fn list(roster: &Roster) -> Result<Vec<Token>> {
    let token = |StoredToken { name, hash, scope, created }| {
        Ok(Token {
            name,
            hash,
            scope: scope.parse()?,
            created: Timestamp::from_microsecond(created)?,
        })
    };
    roster.tokens()?.into_iter().map(token).collect()
}

pub(crate) fn random() -> Result<String> {
    let mut bits = [0; 32];
    SystemRandom::new().fill(&mut bits).map_err(|_| anyhow!("the system gives no random bytes"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bits))
}

/// The new token, which cannot be had again; none if the name is taken.
fn mint(roster: &Roster, name: &str, scope: Scope) -> Result<Option<String>> {
    let secret = format!("esa_{}", random()?);
    let added = roster.add_token(&StoredToken {
        name: name.to_owned(),
        hash: hash(&secret),
        scope: scope.name().to_owned(),
        created: Timestamp::now().as_microsecond(),
    })?;
    Ok(added.then_some(secret))
}

pub fn add(roster: &Roster, name: &str, scope: Scope) -> Result<String> {
    if name.len() > LONGEST_NAME || esa_config::toml_key(name) != name {
        let rule =
            format!("a token's name takes up to {LONGEST_NAME} letters, digits, `_` and `-`");
        return Err(usage(rule));
    }
    let taken = || usage(format!("there is a token `{name}` already; revoke it first"));
    mint(roster, name, scope)?.ok_or_else(taken)
}

pub fn named(roster: &Roster, name: &str) -> Result<Token> {
    let all = list(roster)?;
    let known = || suggest(name, all.iter().map(|token| token.name.as_str()));
    let missing = || Missing(format!("there is no token `{name}`; {}", known()));
    Ok(all.iter().find(|token| token.name == name).ok_or_else(missing)?.clone())
}

pub fn revoke(roster: &Roster, name: &str) -> Result<()> {
    roster.revoke_token(&named(roster, name)?.name).map(drop)
}

/// If there is no token, makes one. It goes to a file that only this user can read, since what a
/// service prints ends up in logs.
pub(crate) fn make_first(daemon: &Daemon) -> Result<()> {
    let (roster, path) = (daemon.store()?, daemon.project().config.token_file());
    if !roster.tokens()?.is_empty() {
        return Ok(());
    }
    // Another daemon may be starting too.
    let Some(secret) = mint(&roster, FIRST, Scope::Admin)? else { return Ok(()) };
    let file = path.display();
    match write_privately(&path, &secret) {
        Ok(()) => tracing::info!("the first token of the API is in {file}"),
        Err(error) => {
            roster.revoke_token(FIRST)?;
            tracing::warn!("cannot write a first token to {file}: {error}; use `esa token add`");
        }
    }
    Ok(())
}

fn write_privately(path: &Path, secret: &str) -> io::Result<()> {
    // What is there may be a link, or open to others. If it stays, the next call fails.
    let _ = fs::remove_file(path);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    writeln!(file, "{secret}")?;
    file.sync_all()
}
