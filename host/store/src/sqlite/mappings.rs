//! The list of mappings, and the tables that each one owns.

use anyhow::Result;
use esa_model::state::MappingState;
use esa_model::store::StoredMapping;
use rusqlite::{Connection, OptionalExtension};

use super::capture;
use super::catalog::Indexed;
use super::sql::{join, quote};

/// Names a mapping's own tables. Both hold a row's key in the columns `k0`, `k1` and so on.
#[derive(Clone, Debug)]
pub struct Tables {
    pub id: i64,
    pub key_columns: Vec<String>,
    pub links: String,
    pub queue: String,
    /// `k0, k1`
    pub keys: String,
    /// `k0 = ? AND k1 = ?`
    pub key_equals: String,
    /// `k0 = NULL, k1 = NULL`
    pub clear_key: String,
}

impl Tables {
    pub fn new(id: i64, key_columns: Vec<String>) -> Self {
        Tables {
            id,
            links: format!("esa_links_{id}"),
            queue: format!("esa_queue_{id}"),
            keys: join(&key_columns, ", ", |i, _| format!("k{i}")),
            key_equals: join(&key_columns, " AND ", |i, _| format!("k{i} = ?")),
            clear_key: join(&key_columns, ", ", |i, _| format!("k{i} = NULL")),
            key_columns,
        }
    }

    pub fn key_parts(&self) -> usize {
        self.key_columns.len()
    }

    /// Holds a table's rows until its first load is finished.
    pub fn hidden(&self) -> String {
        format!("esa_load_{}", self.id)
    }

    /// Creates the links without the indexes that a first load is faster without.
    pub fn create_links(&self, conn: &Connection, schema: &str, key: &[Indexed]) -> Result<()> {
        let Tables { links, .. } = self;
        // The digest comes first, so that a scan for digests reads no further.
        conn.execute_batch(&format!(
            "CREATE TABLE {schema}.{links} (
                 link     INTEGER PRIMARY KEY AUTOINCREMENT,
                 digest   INTEGER,
                 standing INTEGER NOT NULL,
                 id       TEXT,
                 {},
                 baseline BLOB NOT NULL
             );
             CREATE INDEX {schema}.{links}_unpaired ON {links} (link)
                 WHERE standing != 0 OR k0 IS NULL;",
            key_definitions(key)
        ))?;
        Ok(())
    }

    pub fn index_ids(&self, conn: &Connection, schema: &str) -> rusqlite::Result<()> {
        let links = &self.links;
        conn.execute_batch(&format!("CREATE UNIQUE INDEX {schema}.{links}_id ON {links} (id)"))
    }

    pub fn index_keys(&self, conn: &Connection, schema: &str) -> rusqlite::Result<()> {
        let Tables { links, keys, .. } = self;
        conn.execute_batch(&format!("CREATE INDEX {schema}.{links}_key ON {links} ({keys})"))
    }

    /// The queue has no constraint, so that adding to it cannot fail an application's statement.
    pub fn create_queue(&self, conn: &Connection, schema: &str, key: &[Indexed]) -> Result<()> {
        conn.execute_batch(&format!(
            "CREATE TABLE {schema}.{} (seq INTEGER PRIMARY KEY, link INTEGER, at INTEGER, {})",
            self.queue,
            key_definitions(key)
        ))?;
        Ok(())
    }
}

/// Untyped, so that a key is stored as it is, and compared as its table compares it.
pub fn key_definitions(key: &[Indexed]) -> String {
    join(key, ", ", |i, part| format!("k{i} COLLATE {}", quote(&part.collation)))
}

pub fn list(conn: &Connection, table: Option<&str>) -> Result<Vec<StoredMapping>> {
    let mut select = conn.prepare(
        "SELECT system, table_name, state FROM esa_mappings
         WHERE state IS NOT NULL AND (?1 IS NULL OR table_name = ?1) ORDER BY id",
    )?;
    let mappings = select.query_and_then([table], |row| {
        let state = serde_json::from_str(row.get_ref(2)?.as_str()?)?;
        Ok(StoredMapping { system: row.get(0)?, table: row.get(1)?, state })
    })?;
    mappings.collect()
}

pub fn find(conn: &Connection, system: &str, table: &str) -> Result<Option<Tables>> {
    let sql = "SELECT id, key_columns FROM esa_mappings
               WHERE system = ? AND table_name = ? AND state IS NOT NULL";
    let found: Option<(i64, String)> =
        conn.query_row(sql, [system, table], |row| row.try_into()).optional()?;
    found.map(|(id, key)| Ok(Tables::new(id, serde_json::from_str(&key)?))).transpose()
}

/// Registers a mapping in place of any earlier one. It counts once it has a state.
pub fn register(conn: &Connection, system: &str, table: &str, key: &[String]) -> Result<Tables> {
    remove_where(conn, "system = ? AND table_name = ?", &[system, table])?;
    conn.execute(
        "INSERT INTO esa_mappings (system, table_name, key_columns) VALUES (?, ?, ?)",
        [system, table, &serde_json::to_string(key)?],
    )?;
    Ok(Tables::new(conn.last_insert_rowid(), key.to_vec()))
}

pub fn save_state(conn: &Connection, tables: &Tables, state: &MappingState) -> Result<()> {
    conn.execute(
        "UPDATE esa_mappings SET state = ?2, key_columns = ?3
         WHERE id = ?1 AND (state IS NOT ?2 OR key_columns != ?3)",
        (tables.id, serde_json::to_string(state)?, serde_json::to_string(&tables.key_columns)?),
    )?;
    Ok(())
}

/// Forgets every system's links to a table that no longer exists.
pub fn forget_table(conn: &Connection, table: &str) -> Result<()> {
    remove_where(conn, "table_name = ? AND state IS NOT NULL", &[table])
}

pub fn detach(conn: &Connection, system: &str, table: Option<&str>) -> Result<()> {
    if let Some(table) = table {
        return remove_where(conn, "system = ? AND table_name = ?", &[system, table]);
    }
    remove_where(conn, "system = ?", &[system])?;
    conn.execute("DELETE FROM esa_latches WHERE application = ?", [system])?;
    conn.execute("DELETE FROM esa_runs WHERE system = ?", [system])?;
    // The row stays for its fence, which must never fall.
    conn.execute("UPDATE esa_systems SET state = NULL WHERE name = ?", [system])?;
    Ok(())
}

pub fn remove_where(conn: &Connection, condition: &str, values: &[&str]) -> Result<()> {
    let ids: Vec<i64> = conn
        .prepare(&format!("DELETE FROM esa_mappings WHERE {condition} RETURNING id"))?
        .query_map(rusqlite::params_from_iter(values), |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for id in ids {
        let tables = Tables::new(id, Vec::new());
        capture::remove(conn, &tables)?;
        for table in [&tables.links, &tables.queue, &tables.hidden()] {
            conn.execute_batch(&format!("DROP TABLE IF EXISTS {table}"))?;
        }
        conn.execute("DELETE FROM esa_notes WHERE mapping = ?", [id])?;
        conn.execute("DELETE FROM esa_history WHERE mapping = ?", [id])?;
    }
    Ok(())
}
