//! SQLite's side of requests. It has one writer at a time, and so needs no row locks.

use std::sync::Arc;

use anyhow::Result;
use esa_model::request::Requests;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};

use super::SqliteStore;
use crate::requests::dialect::{Arg, Dialect, Found, Intent, Transaction, fill};
use crate::requests::{SCHEMA, Stored};

/// `{NOW}` is a default too, so it has to work under whichever SQLite the application has.
const WORDS: &[(&str, &str)] = &[
    ("$", "?"),
    ("{NOW}", "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER) * 1000"),
    ("{LOCK}", ""),
    ("{SKIP_LOCKED}", ""),
    ("{PAYLOAD_SIZE}", "octet_length(payload)"),
    ("{ID}", "INTEGER PRIMARY KEY AUTOINCREMENT"),
    ("{BYTES}", "BLOB"),
];

impl SqliteStore {
    /// Creates the tables of requests if they are missing.
    pub fn into_requests(self) -> Result<Arc<dyn Requests>> {
        let exist = |conn: &Connection| anyhow::Ok(conn.table_exists(None, "esa_requests")?);
        if !self.db.read(exist)? {
            self.db.write(|conn| match exist(conn)? {
                true => Ok(()),
                false => Ok(conn.execute_batch(&fill(SCHEMA, WORDS))?),
            })?;
        }
        Ok(Arc::new(Stored(self)))
    }
}

impl ToSql for Arg<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Arg::Int(number) => number.to_sql(parameter),
            Arg::Text(text) => text.to_sql(parameter),
            Arg::Bytes(bytes) => bytes.to_sql(parameter),
        }
    }
}

struct Open<'a>(&'a Connection);

impl Transaction for Open<'_> {
    fn select(&self, sql: &str, args: &[Arg]) -> Result<Vec<Vec<Found>>> {
        let mut select = self.0.prepare_cached(&fill(sql, WORDS))?;
        let width = select.column_count();
        let rows = select.query_and_then(params_from_iter(args), |row| {
            let found = |index| match row.get_ref(index)? {
                ValueRef::Null => anyhow::Ok(Found::Null),
                ValueRef::Integer(number) => Ok(Found::Int(number)),
                other => Ok(Found::Bytes(other.as_bytes()?.to_vec())),
            };
            (0..width).map(found).collect()
        })?;
        rows.collect()
    }

    fn execute(&self, sql: &str, args: &[Arg]) -> Result<u64> {
        Ok(self.0.prepare_cached(&fill(sql, WORDS))?.execute(params_from_iter(args))? as u64)
    }
}

impl Dialect for SqliteStore {
    fn transact<T>(
        &self,
        intent: Intent,
        mut work: impl FnMut(&dyn Transaction) -> Result<T>,
    ) -> Result<T> {
        let work = |conn: &Connection| work(&Open(conn));
        match intent {
            Intent::Read => self.db.read(work),
            Intent::Write => self.db.write(work),
            Intent::Durable => self.db.write_durably(work),
        }
    }
}
