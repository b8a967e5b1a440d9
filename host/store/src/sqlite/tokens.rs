//! Keeps sealed OAuth tokens. The lock is a file's, so the application is never held up while a
//! token endpoint takes its time.

use std::path::PathBuf;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::tokens::{Renew, TokenStore};
use rusqlite::OptionalExtension;

use super::connection::Db;
use super::lease;

/// Opens the database only when a token is needed, and then for writing, even in a dry run.
pub struct SqliteTokens {
    path: PathBuf,
}

impl SqliteTokens {
    pub fn new(path: PathBuf) -> Self {
        SqliteTokens { path }
    }
}

impl TokenStore for SqliteTokens {
    fn update(&self, key: &str, renew: Renew) -> Result<()> {
        let db = Db::open(&self.path, Access::AsGranted)?;
        let _lock = lease::lock(&db, &format!("token.{key}"), &|| {})?;
        // Reading under the write lock shows that the answer can be saved.
        let saved = db.write(|conn| {
            let sql = "SELECT sealed FROM esa_tokens WHERE name = ?";
            Ok(conn.query_row(sql, [key], |row| row.get(0)).optional()?)
        })?;
        let Some(sealed) = renew(saved)? else { return Ok(()) };
        db.write_durably(|conn| {
            conn.execute("INSERT OR REPLACE INTO esa_tokens VALUES (?, ?)", (key, sealed))?;
            Ok(())
        })
    }
}
