//! PostgreSQL's side of requests.

use std::sync::Arc;

use anyhow::Result;
use esa_model::request::Requests;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::PostgresStore;
use super::wire::{Conn, Param};
use crate::requests::dialect::{Arg, Dialect, Found, Intent, Transaction, fill};
use crate::requests::{SCHEMA, Stored};

const WORDS: &[(&str, &str)] = &[
    ("{NOW}", "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint"),
    ("{LOCK}", "FOR UPDATE"),
    ("{SKIP_LOCKED}", "FOR UPDATE SKIP LOCKED"),
    ("{PAYLOAD_SIZE}", "octet_length(payload)"),
    ("{ID}", "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
    ("{BYTES}", "bytea"),
];

impl PostgresStore {
    /// Creates the tables of requests if they are missing.
    pub fn into_requests(self) -> Result<Arc<dyn Requests>> {
        let exist = |conn: &Conn| {
            let sql = "SELECT FROM pg_class WHERE relname = $1 AND pg_table_is_visible(oid)";
            anyhow::Ok(!conn.query(sql, &[&"esa_requests"])?.is_empty())
        };
        if !self.db.read(exist)? {
            self.db.write(|conn| {
                conn.script("LOCK esa_format IN EXCLUSIVE MODE")?;
                if exist(conn)? {
                    return Ok(());
                }
                conn.script(&fill(SCHEMA, WORDS))?;
                // Compressing a payload would take longer than importing it.
                conn.script("ALTER TABLE esa_request_payloads ALTER bytes SET STORAGE EXTERNAL")
            })?;
        }
        Ok(Arc::new(Stored(self)))
    }
}

fn bound<'a>(args: &'a [Arg]) -> Vec<&'a dyn Param> {
    let bind = |arg: &'a Arg| -> &'a dyn Param {
        match arg {
            Arg::Int(number) => number,
            Arg::Text(text) => text,
            Arg::Bytes(bytes) => bytes,
        }
    };
    args.iter().map(bind).collect()
}

fn found(row: &Row) -> Result<Vec<Found>> {
    let values = row.columns().iter().enumerate().map(|(index, column)| {
        let value = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(index)?.map(Found::Int),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.map(Found::Bytes),
            _ => row.try_get::<_, Option<&str>>(index)?.map(|text| Found::Bytes(text.into())),
        };
        Ok(value.unwrap_or(Found::Null))
    });
    values.collect()
}

struct Open<'a>(&'a Conn);

impl Transaction for Open<'_> {
    fn select(&self, sql: &str, args: &[Arg]) -> Result<Vec<Vec<Found>>> {
        self.0.query(&fill(sql, WORDS), &bound(args))?.iter().map(found).collect()
    }

    fn execute(&self, sql: &str, args: &[Arg]) -> Result<u64> {
        self.0.execute(&fill(sql, WORDS), &bound(args))
    }
}

impl Dialect for PostgresStore {
    fn transact<T>(
        &self,
        intent: Intent,
        mut work: impl FnMut(&dyn Transaction) -> Result<T>,
    ) -> Result<T> {
        let work = |conn: &Conn| work(&Open(conn));
        if intent == Intent::Read { self.db.read(work) } else { self.db.write(work) }
    }
}
