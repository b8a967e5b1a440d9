//! Cross-references and latches: in a mapping's links where there is one, and in `esa_xrefs` otherwise.

use std::sync::Arc;

use anyhow::{Result, ensure};
use esa_model::fingerprint::Baseline;
use esa_model::link::{Key, Link, Standing};
use esa_model::reference::{Answer, Declined, References, Service};
use esa_model::value::{Owned, Value};
use rusqlite::{Connection, OptionalExtension};

use super::connection::{Db, Session};
use super::links::LinkTable;
use super::mappings::{self, Tables};
use super::sql::{join, quote};
use super::{catalog, values};
use crate::references::{self, IN_FLIGHT, Latches, NO_EMPTY_ROW, Pairs};

pub struct SqliteReferences(pub Arc<Db>);

impl References for SqliteReferences {
    fn serve(&self, application: &str, object: &str, service: &Service) -> Result<Answer> {
        references::check(application, object, service)?;
        let serve = |conn: &Connection| {
            let plain = Plain { conn, application, object };
            match mappings::find(conn, application, object)? {
                Some(tables) => {
                    references::serve(&Linked::new(conn, &self.0, tables, object), &plain, service)
                }
                None => references::serve(&plain, &plain, service),
            }
        };
        if service.writes() { self.0.write(serve) } else { self.0.read(serve) }
    }

    fn is_mapped(&self, application: &str, object: &str) -> Result<bool> {
        Ok(self.0.read(|conn| mappings::find(conn, application, object))?.is_some())
    }

    fn highest_number(&self, table: &str, column: &str) -> Result<Option<i64>> {
        self.0.read(|conn| {
            if catalog::describe(conn, table)?.and_then(|table| table.position(column)).is_none() {
                return Ok(None);
            }
            let (table, column) = (quote(table), quote(column));
            let sql = format!(
                "SELECT max(CAST({column} AS INTEGER)) FROM {table}
                 WHERE length({column}) BETWEEN 1 AND 18 AND {column} NOT GLOB '*[^0-9]*'"
            );
            Ok(conn.query_row(&sql, [], |row| row.get(0))?)
        })
    }

    fn applications(&self, object: &str) -> Result<Vec<String>> {
        let sql = "SELECT application FROM esa_xrefs WHERE object = ?1
                   UNION SELECT system FROM esa_mappings WHERE table_name = ?1 AND state IS NOT NULL";
        self.0.read(|conn| {
            Ok(conn
                .prepare(sql)?
                .query_map([object], |row| row.get(0))?
                .collect::<Result<_, _>>()?)
        })
    }
}

/// Turns cross-references that were made before a mapping's first sync into its links.
pub fn adopt(
    conn: &Connection,
    db: &Arc<Db>,
    tables: &Tables,
    system: &str,
    table: &str,
) -> Result<()> {
    let (plain, linked) = (
        Plain { conn, application: system, object: table },
        Linked::new(conn, db, tables.clone(), table),
    );
    let mut select =
        conn.prepare("SELECT key, id FROM esa_xrefs WHERE application = ? AND object = ?")?;
    for entry in select.query_map([system, table], |row| row.try_into())? {
        let (key, id): (String, String) = entry?;
        references::adopt(&linked, &key, &id)?;
    }
    plain.delete(None).map(drop)
}

/// For an application and object that no mapping names.
struct Plain<'a> {
    conn: &'a Connection,
    application: &'a str,
    object: &'a str,
}

impl Plain<'_> {
    fn find(&self, wanted: &str, by: &str, value: &str) -> Result<Option<String>> {
        let sql = format!(
            "SELECT {wanted} FROM esa_xrefs WHERE application = ? AND object = ? AND {by} = ?"
        );
        Ok(self
            .conn
            .prepare_cached(&sql)?
            .query_row([self.application, self.object, value], |row| row.get(0))
            .optional()?)
    }

    fn latch(&self, sql: &str, key: &str) -> Result<bool> {
        Ok(self.conn.prepare_cached(sql)?.exists([self.application, self.object, key])?)
    }
}

const LATCH: &str = "FROM esa_latches WHERE application = ? AND object = ? AND key = ?";

impl Latches for Plain<'_> {
    fn close(&self, key: &str) -> Result<()> {
        self.latch("INSERT OR IGNORE INTO esa_latches VALUES (?, ?, ?)", key).map(drop)
    }

    fn open(&self, key: &str) -> Result<()> {
        self.latch(&format!("DELETE {LATCH}"), key).map(drop)
    }

    fn is_closed(&self, key: &str) -> Result<bool> {
        self.latch(&format!("SELECT 1 {LATCH}"), key)
    }
}

impl Pairs for Plain<'_> {
    fn key_of(&self, id: &str) -> Result<Option<String>> {
        self.find("key", "id", id)
    }

    fn id_of(&self, key: &str) -> Result<Option<String>> {
        self.find("id", "key", key)
    }

    fn add(&self, key: &str, id: &str) -> Result<()> {
        let sql = "INSERT INTO esa_xrefs (application, object, key, id) VALUES (?, ?, ?, ?)";
        self.conn.prepare_cached(sql)?.execute([self.application, self.object, key, id])?;
        Ok(())
    }

    fn delete(&self, key: Option<&str>) -> Result<u64> {
        let which = if key.is_some() { "key = ?3" } else { "?3 IS NULL" };
        let sql =
            format!("DELETE FROM esa_xrefs WHERE application = ?1 AND object = ?2 AND {which}");
        Ok(self.conn.prepare_cached(&sql)?.execute((self.application, self.object, key))? as u64)
    }
}

/// For a mapping. A link that changes gets a new number or loses its key, so that a plan which a run
/// has made from the old one is stale.
struct Linked<'a> {
    conn: &'a Connection,
    links: LinkTable,
    table: String,
}

impl<'a> Linked<'a> {
    fn new(conn: &'a Connection, db: &Arc<Db>, tables: Tables, table: &str) -> Self {
        Linked {
            conn,
            links: LinkTable::new(Session::new(db.clone(), None), tables),
            table: quote(table),
        }
    }

    /// The key of the row that `text` names, as [`Key`] would print it.
    fn row(&self, text: &str) -> Result<Option<Key>> {
        let columns = &self.links.tables.key_columns;
        let parts: Vec<String> = match serde_json::from_str::<Vec<serde_json::Value>>(text) {
            Ok(parts) if columns.len() > 1 => parts
                .iter()
                .map(|part| part.as_str().map_or(part.to_string(), str::to_owned))
                .collect(),
            _ => vec![text.to_owned()],
        };
        if parts.len() != columns.len() {
            return Ok(None);
        }
        // A column without a type does not convert what it is compared with.
        let equal =
            join(columns, " AND ", |_, column| format!("{} IN (?, ?, unhex(?))", quote(column)));
        let list = join(columns, ", ", |_, column| quote(column));
        let mut select = self
            .conn
            .prepare_cached(&format!("SELECT {list} FROM {} WHERE {equal}", self.table))?;
        let forms = |part: &String| {
            let number = part.parse().ok().filter(|number: &i64| number.to_string() == *part);
            [part.clone().into(), number.map_or(Value::Null, Value::Int), part.clone().into()]
        };
        values::bind_all(&mut select, &parts.iter().flat_map(forms).collect::<Vec<Owned>>())?;
        let mut rows = select.raw_query();
        Ok(rows.next()?.map(|row| values::read_key(row, 0, columns.len())).transpose()?.flatten())
    }

    fn pair_of(&self, key: &str) -> Result<Option<Link>> {
        let link = self.row(key)?.map(|key| self.links.holder(self.conn, &key)).transpose()?;
        Ok(link.flatten().filter(|link| link.standing == Standing::Paired && link.id.is_some()))
    }
}

impl Pairs for Linked<'_> {
    fn canonical(&self, key: &str) -> Result<Option<String>> {
        Ok(self.row(key)?.map(|key| key.to_string()))
    }

    /// A row's key comes with a row, which the next sync fills from the record.
    fn new_key(&self) -> Result<String> {
        let columns = &self.links.tables.key_columns;
        let list = join(columns, ", ", |_, column| quote(column));
        let sql = format!("INSERT INTO {} DEFAULT VALUES RETURNING {list}", self.table);
        let key =
            self.conn.query_row_and_then(&sql, [], |row| values::read_key(row, 0, columns.len()));
        let declined = || Declined(NO_EMPTY_ROW.into());
        Ok(key.ok().flatten().ok_or_else(declined)?.to_string())
    }

    fn key_of(&self, id: &str) -> Result<Option<String>> {
        let link =
            self.links.with_id(self.conn, id)?.filter(|link| link.standing == Standing::Paired);
        Ok(link.and_then(|link| Some(link.key?.to_string())))
    }

    fn id_of(&self, key: &str) -> Result<Option<String>> {
        Ok(self.pair_of(key)?.and_then(|link| link.id))
    }

    fn add(&self, key: &str, id: &str) -> Result<()> {
        let key = self.row(key)?;
        let of_row =
            key.as_ref().map(|key| self.links.holder(self.conn, key)).transpose()?.flatten();
        let old = of_row.into_iter().chain(self.links.with_id(self.conn, id)?);
        let (replaced, link) = references::pair_by_hand(old, id)?;
        replaced.into_iter().try_for_each(|no| self.links.forget(self.conn, no))?;
        self.links.save(self.conn, &link, &Baseline::default(), key.as_ref()).map(drop)
    }

    /// Each half keeps a link of its own, so that the next sync does not take it for new.
    fn delete(&self, key: Option<&str>) -> Result<u64> {
        let Tables { id, links, keys, clear_key, .. } = &self.links.tables;
        let only = match key.map(|key| self.pair_of(key)).transpose()? {
            None => String::new(),
            Some(link) => format!("AND link = {}", link.and_then(|link| link.no).unwrap_or(0)),
        };
        let pairs = format!("standing = 0 AND k0 IS NOT NULL AND id IS NOT NULL {only}");
        let notes = format!(
            "FROM esa_notes WHERE mapping = {id} AND link IN (SELECT link FROM {links} WHERE {pairs})"
        );
        let in_flight =
            self.conn.prepare(&format!("SELECT 1 {notes} AND journalled"))?.exists([])?;
        ensure!(!in_flight, Declined(IN_FLIGHT.into()));
        self.conn.execute_batch(&format!(
            "DELETE {notes};
             INSERT INTO {links} (standing, baseline, {keys}) SELECT 1, x'0000', {keys} FROM {links} WHERE {pairs};"
        ))?;
        Ok(self
            .conn
            .execute(&format!("UPDATE {links} SET standing = 1, {clear_key} WHERE {pairs}"), [])?
            as u64)
    }
}
