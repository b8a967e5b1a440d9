//! Cross-references and latches: in a mapping's links where there is one, and in `esa_xrefs` otherwise.

use std::sync::Arc;

use anyhow::{Result, ensure};
use esa_model::link::{Key, Link, Standing};
use esa_model::reference::{Answer, Declined, References, Service};

use super::among::{Among, Set};
use super::catalog::{self, Table};
use super::connection::Db;
use super::link_writes::{self, Saved};
use super::mappings::{self, Tables};
use super::wire::Conn;
use super::{links, moves, packed};
use crate::references::{self, IN_FLIGHT, Latches, NO_EMPTY_ROW, Pairs};
use crate::sql::quote;

/// Stands for the application `$1` and the object `$2`.
pub const SCOPE: &str =
    "encode(substr(sha256(convert_to(ARRAY[$1, lower($2)]::text, 'UTF8')), 1, 16), 'hex')::uuid";

pub struct PostgresReferences(pub Arc<Db>);

impl References for PostgresReferences {
    fn serve(&self, application: &str, object: &str, service: &Service) -> Result<Answer> {
        references::check(application, object, service)?;
        ensure!(
            !service
                .arguments()
                .iter()
                .chain(&[application, object])
                .any(|text| text.contains('\0')),
            Declined("a name, key or ID cannot hold a NUL character".into())
        );
        let serve = |conn: &Conn| {
            let plain = Plain { conn, application, object };
            if conn.writes {
                conn.execute(
                    &format!("SELECT pg_advisory_xact_lock(uuid_hash_extended({SCOPE}, 0))"),
                    &[&application, &object],
                )?;
                mappings::take_turn(conn, object)?;
            }
            let Some(tables) = mappings::find(conn, application, object)? else {
                return references::serve(&plain, &plain, service);
            };
            if conn.writes {
                moves::settle(conn, &tables)?;
            }
            references::serve(&Linked::new(conn, &tables, object)?, &plain, service)
        };
        if service.writes() { self.0.write(serve) } else { self.0.look_up(serve) }
    }

    fn is_mapped(&self, application: &str, object: &str) -> Result<bool> {
        Ok(self.0.look_up(|conn| mappings::find(conn, application, object))?.is_some())
    }

    fn highest_number(&self, table: &str, column: &str) -> Result<Option<i64>> {
        self.0.read(|conn| {
            let table = catalog::describe(conn, table)?;
            let Some(table) = table.filter(|table| table.position(column).is_some()) else {
                return Ok(None);
            };
            let (table, text) = (table.name, format!("{}::text COLLATE \"C\"", quote(column)));
            let sql = format!(
                "SELECT max(({text})::bigint) FROM {table} WHERE {text} ~ '^[0-9]{{1,18}}$'"
            );
            conn.value(&sql, &[])
        })
    }

    fn applications(&self, object: &str) -> Result<Vec<String>> {
        let sql = "SELECT application FROM esa_xrefs WHERE object = lower($1)
                   UNION SELECT system FROM esa_mappings
                   WHERE lower(table_name) = lower($1) AND state IS NOT NULL ORDER BY 1";
        self.0.look_up(|conn| conn.column(sql, &[&object]))
    }
}

/// Turns cross-references that were made before a mapping's first sync into its links.
pub fn adopt(conn: &Conn, tables: &Tables, system: &str, table: &str) -> Result<()> {
    let sql = format!("DELETE FROM esa_xrefs WHERE scope = {SCOPE} RETURNING key, id");
    let entries = conn.query(&sql, &[&system, &table])?;
    if entries.is_empty() {
        return Ok(());
    }
    let linked = Linked::new(conn, tables, table)?;
    entries
        .iter()
        .try_for_each(|entry| references::adopt(&linked, entry.try_get(0)?, entry.try_get(1)?))
}

/// For an application and object that no mapping names.
struct Plain<'a> {
    conn: &'a Conn,
    application: &'a str,
    object: &'a str,
}

impl Plain<'_> {
    fn find(&self, wanted: &str, by: &str, value: &str) -> Result<Option<String>> {
        let sql = format!("SELECT {wanted} FROM esa_xrefs WHERE scope = {SCOPE} AND {by} = $3");
        Ok(self.conn.column(&sql, &[&self.application, &self.object, &value])?.pop())
    }

    fn count(&self, sql: &str, key: Option<&str>) -> Result<u64> {
        self.conn.execute(sql, &[&self.application, &self.object, &key])
    }
}

impl Latches for Plain<'_> {
    fn close(&self, key: &str) -> Result<()> {
        let sql = format!(
            "INSERT INTO esa_latches VALUES ({SCOPE}, $1, lower($2), $3) ON CONFLICT DO NOTHING"
        );
        self.count(&sql, Some(key)).map(drop)
    }

    fn open(&self, key: &str) -> Result<()> {
        self.count(
            &format!("DELETE FROM esa_latches WHERE scope = {SCOPE} AND key = $3"),
            Some(key),
        )
        .map(drop)
    }

    fn is_closed(&self, key: &str) -> Result<bool> {
        Ok(self.count(
            &format!("SELECT FROM esa_latches WHERE scope = {SCOPE} AND key = $3"),
            Some(key),
        )? > 0)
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
        let sql = format!("INSERT INTO esa_xrefs VALUES ({SCOPE}, $1, lower($2), $3, $4)");
        self.conn.execute(&sql, &[&self.application, &self.object, &key, &id]).map(drop)
    }

    fn delete(&self, key: Option<&str>) -> Result<u64> {
        self.count(
            &format!("DELETE FROM esa_xrefs WHERE scope = {SCOPE} AND ($3 IS NULL OR key = $3)"),
            key,
        )
    }
}

/// For a mapping. A link that changes gets a new number or loses its key, so that a plan which a run
/// has made from the old one is stale.
struct Linked<'a> {
    conn: &'a Conn,
    tables: &'a Tables,
    table: Table,
}

impl<'a> Linked<'a> {
    fn new(conn: &'a Conn, tables: &'a Tables, table: &str) -> Result<Self> {
        Ok(Linked { conn, tables, table: catalog::described(conn, table)? })
    }

    /// The key of the row that `text` names, as [`Key`] would print it. It may not be of the key's type.
    fn row(&self, text: &str) -> Result<Option<Key>> {
        let Table { name, key, .. } = &self.table;
        let parts = serde_json::from_str::<Vec<serde_json::Value>>(text).map(|parts| parts.len());
        if key.0.len() > 1 && parts.ok() != Some(key.0.len()) {
            return Ok(None);
        }
        let sql =
            format!("SELECT {} FROM {name} AS r WHERE {}", key.of("r"), key.equals("r", "$1"));
        let found = self.conn.attempt(|| self.conn.column::<String>(&sql, &[&text]))?;
        found.unwrap_or_default().first().map(|found| key.decode(found)).transpose()
    }

    fn holder(&self, key: Option<&Key>) -> Result<Option<Link>> {
        Ok(links::by_key(self.conn, self.tables, key.as_slice())?.pop().flatten())
    }

    fn with_id(&self, id: &str) -> Result<Option<Link>> {
        Ok(links::by_id(self.conn, self.tables, &[id])?.pop().flatten())
    }

    fn pair_of(&self, key: &str) -> Result<Option<Link>> {
        let link = self.holder(self.row(key)?.as_ref())?;
        Ok(link.filter(|link| link.standing == Standing::Paired && link.id.is_some()))
    }
}

impl Pairs for Linked<'_> {
    fn canonical(&self, key: &str) -> Result<Option<String>> {
        Ok(self.row(key)?.map(|key| key.to_string()))
    }

    /// A row's key comes with a row, which the next sync fills from the record.
    fn new_key(&self) -> Result<String> {
        let Table { name, key, .. } = &self.table;
        let sql = format!("INSERT INTO {name} AS r DEFAULT VALUES RETURNING {}", key.of("r"));
        let made = self.conn.attempt(|| self.conn.column::<String>(&sql, &[]))?;
        let made = made.unwrap_or_default().pop().ok_or_else(|| Declined(NO_EMPTY_ROW.into()))?;
        // The key may be that of a row which has only just gone.
        moves::settle(self.conn, self.tables)?;
        Ok(key.decode(&made)?.to_string())
    }

    fn key_of(&self, id: &str) -> Result<Option<String>> {
        let link = self.with_id(id)?.filter(|link| link.standing == Standing::Paired);
        Ok(link.and_then(|link| Some(link.key?.to_string())))
    }

    fn id_of(&self, key: &str) -> Result<Option<String>> {
        Ok(self.pair_of(key)?.and_then(|link| link.id))
    }

    fn add(&self, key: &str, id: &str) -> Result<()> {
        let key = self.row(key)?;
        let old = self.holder(key.as_ref())?.into_iter().chain(self.with_id(id)?);
        let (replaced, link) = references::pair_by_hand(old, id)?;
        link_writes::forget(self.conn, self.tables, &replaced)?;
        let saved = Saved { key: Some(key.as_ref()), ..Saved::as_it_is(&link) };
        link_writes::save(self.conn, self.tables, &[saved]).map(drop)
    }

    /// Each half keeps a link of its own, so that the next sync does not take it for new.
    fn delete(&self, key: Option<&str>) -> Result<u64> {
        let Tables { id, links, .. } = self.tables;
        let only = key.map(|key| self.pair_of(key)).transpose()?;
        let only = only
            .map(|link| format!("SELECT {}::bigint", link.and_then(|link| link.no).unwrap_or(0)));
        let among = only.as_deref().map_or(Among::All, |only| Among::Numbers(Set::Query(only)));
        packed::unpack(self.conn, self.tables, among, "true")?;
        let pairs = format!(
            "standing = 0 AND key IS NOT NULL AND id IS NOT NULL AND {}",
            among.condition()
        );
        let notes = format!(
            "FROM esa_notes WHERE mapping = {id} AND link IN (SELECT link FROM {links} WHERE {pairs})"
        );
        let in_flight =
            self.conn.execute(&format!("SELECT {notes} AND journalled LIMIT 1"), &[])?;
        ensure!(in_flight == 0, Declined(IN_FLIGHT.into()));
        let sql = format!(
            "WITH notes AS (DELETE {notes}),
                  records AS (UPDATE {links} SET standing = 1, key = NULL WHERE {pairs})
             INSERT INTO {links} (link, standing, key, baseline)
             SELECT {}, 1, key, $1 FROM {links} WHERE {pairs}",
            Tables::next(links)
        );
        self.conn.execute(&sql, &[&crate::stored::NO_BASELINE])
    }
}
