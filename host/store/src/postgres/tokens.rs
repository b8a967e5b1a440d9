//! Keeps sealed OAuth tokens. The lock is a lease, so no transaction stays open while a token endpoint
//! takes its time.

use std::sync::Arc;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::tokens::{Renew, TokenStore};

use super::address::Address;
use super::connection::Db;
use super::lease;

/// Connects only when a token is needed, and then for writing, even in a dry run.
pub struct PostgresTokens {
    address: Address,
}

impl PostgresTokens {
    pub fn new(address: Address) -> Self {
        PostgresTokens { address }
    }
}

impl TokenStore for PostgresTokens {
    fn update(&self, key: &str, renew: Renew) -> Result<()> {
        let db = Arc::new(Db::open(&self.address, Access::AsGranted)?);
        // Taking it is a write, which shows that the answer can be saved.
        let _lease = lease::take(&db, &format!("token.{key}"), &|| {})?;
        let sql = "SELECT sealed FROM esa_tokens WHERE name = $1";
        let saved = db.read(|conn| conn.column(sql, &[&key]))?.pop();
        let Some(sealed) = renew(saved)? else { return Ok(()) };
        // Not fenced: the old token is spent, so this one is worth saving even if the lease ran out.
        let sql =
            "INSERT INTO esa_tokens VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2";
        db.write(|conn| conn.execute(sql, &[&key, &sealed]).map(drop))
    }
}
