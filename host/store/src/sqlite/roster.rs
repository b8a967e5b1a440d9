//! SQLite's side of the roster. It has no notifications, but tells cheaply whether the file changed.

use std::time::Duration;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::link::{Key, Row};
use esa_model::store::Lease;
use esa_model::table::Layout;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};

use super::connection::Db;
use super::rows::RowTable;
use super::{SqliteStore, catalog, lease};
use crate::roster::{Backend, Cell, Watch};

const POLL: Duration = Duration::from_millis(20);

impl ToSql for Cell {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Cell::Null => rusqlite::types::Null.to_sql(to),
            Cell::Int(number) => number.to_sql(to),
            Cell::Text(text) => text.to_sql(to),
            Cell::Bytes(bytes) => bytes.to_sql(to),
        }
    }
}

fn execute(conn: &Connection, sql: &str, params: &[Cell]) -> Result<u64> {
    Ok(conn.prepare_cached(&sql.replace('$', "?"))?.execute(params_from_iter(params))? as u64)
}

impl Backend for SqliteStore {
    fn select(&self, sql: &str, params: &[Cell]) -> Result<Vec<Vec<Cell>>> {
        self.db.read(|conn| {
            let mut select = conn.prepare_cached(&sql.replace('$', "?"))?;
            let width = select.column_count();
            let rows = select.query_and_then(params_from_iter(params), |row| {
                let cell = |index| match row.get_ref(index)? {
                    ValueRef::Null => anyhow::Ok(Cell::Null),
                    ValueRef::Integer(number) => Ok(number.into()),
                    ValueRef::Blob(bytes) => Ok(Cell::Bytes(bytes.to_vec())),
                    other => Ok(other.as_str()?.into()),
                };
                (0..width).map(cell).collect()
            })?;
            rows.collect()
        })
    }

    fn write(&self, sql: &str, params: &[Cell]) -> Result<u64> {
        self.db.write_durably(|conn| execute(conn, sql, params))
    }

    fn jot(&self, sql: &str, params: &[Cell]) -> Result<u64> {
        self.db.write(|conn| execute(conn, sql, params))
    }

    fn fences(&self) -> &'static str {
        "esa_systems"
    }

    fn triggers(&self) -> &'static str {
        "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND name GLOB 'esa_*_delete'"
    }

    /// A drained queue's numbers are used again, so the time tells its entries apart.
    fn glance(&self, mapping: i64) -> String {
        format!(
            "(SELECT seq || ' ' || coalesce(at, 0) FROM esa_queue_{mapping} ORDER BY seq DESC LIMIT 1),
             (SELECT at FROM esa_queue_{mapping} ORDER BY seq LIMIT 1)"
        )
    }

    fn rows_by_key(&self, layout: &Layout, keys: &[&Key]) -> Result<Vec<Option<Row>>> {
        self.db.read(|conn| {
            let rows = catalog::describe(conn, &layout.table)?.map(|it| RowTable::new(it, layout));
            keys.iter().map(|key| rows.as_ref().map_or(Ok(None), |it| it.get(conn, key))).collect()
        })
    }

    fn try_lease(&self, name: &str) -> Result<Option<Lease>> {
        lease::try_take(&self.db, name)
    }

    fn watch(&self) -> Result<Box<dyn Watch>> {
        Ok(Box::new(Version { db: Db::open(&self.db.path, Access::ReadOnly)?, seen: None }))
    }
}

/// On a connection of its own, since the version does not count a connection's own commits.
struct Version {
    db: Db,
    seen: Option<i64>,
}

impl Watch for Version {
    fn wait(&mut self) -> Result<bool> {
        std::thread::sleep(POLL);
        let conn = self.db.lock();
        let version =
            conn.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        Ok(self.seen.replace(version) != Some(version))
    }
}
