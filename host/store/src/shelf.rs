//! A run's scratch space: a private SQLite database, which stays in memory until it outgrows its cache.

use anyhow::{Context, Result};
use esa_model::store::{Pile, Position, Shelf};
use rusqlite::{Connection, OptionalExtension};

pub const FULL: &str = "cannot write a temporary file; TMPDIR says where they go";

fn scratch(table: &str) -> Result<Connection> {
    let conn = Connection::open("")?;
    // One transaction that never ends: nothing here has to survive.
    conn.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192; BEGIN; CREATE TABLE {table}"
    ))?;
    Ok(conn)
}

pub struct TempShelf(Connection);

impl TempShelf {
    pub fn new() -> Result<Self> {
        scratch("shelf (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL)").map(TempShelf)
    }
}

impl Shelf for TempShelf {
    fn put_new(&mut self, key: &[u8], value: &[u8]) -> Result<Option<Position>> {
        let mut insert = self.0.prepare_cached("INSERT OR IGNORE INTO shelf VALUES (?, ?)")?;
        let is_new = insert.execute([key, value]).context(FULL)? == 1;
        Ok(is_new.then(|| self.0.last_insert_rowid() as Position))
    }

    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<Position> {
        if let Some(position) = self.put_new(key, value)? {
            return Ok(position);
        }
        let sql = "UPDATE shelf SET value = ?2 WHERE key = ?1 RETURNING rowid";
        let position: i64 =
            self.0.prepare_cached(sql)?.query_row([key, value], |row| row.get(0)).context(FULL)?;
        Ok(position as Position)
    }

    fn get(&self, key: &[u8]) -> Result<Option<(Position, Vec<u8>)>> {
        let mut select = self.0.prepare_cached("SELECT rowid, value FROM shelf WHERE key = ?")?;
        let entry = select.query_row([key], |row| Ok((row.get::<_, i64>(0)? as u64, row.get(1)?)));
        Ok(entry.optional()?)
    }

    fn key_at(&self, position: Position) -> Result<Option<Vec<u8>>> {
        let mut select = self.0.prepare_cached("SELECT key FROM shelf WHERE rowid = ?")?;
        Ok(select.query_row([position as i64], |row| row.get(0)).optional()?)
    }

    fn sorted(&self, after: &[u8], limit: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let sql = "SELECT key, value FROM shelf WHERE key > ? ORDER BY key LIMIT ?";
        let mut select = self.0.prepare_cached(sql)?;
        let entries = select.query_map((after, limit as i64), |row| row.try_into())?;
        Ok(entries.collect::<Result<_, _>>()?)
    }
}

pub struct TempPile(Connection);

impl TempPile {
    pub fn new() -> Result<Self> {
        let conn = scratch("pile (entry BLOB NOT NULL)")?;
        // It is written and read from end to end, and the sorter takes as much again.
        conn.pragma_update(None, "cache_size", -2048)?;
        Ok(TempPile(conn))
    }
}

impl Pile for TempPile {
    fn add(&mut self, entry: &[u8]) -> Result<()> {
        let mut insert = self.0.prepare_cached("INSERT INTO pile VALUES (?)")?;
        insert.execute([entry]).map(drop).context(FULL)
    }

    fn each(&self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        // DISTINCT would build an index, where this sorts.
        let mut select = self.0.prepare("SELECT entry FROM pile GROUP BY entry ORDER BY entry")?;
        let mut rows = select.raw_query();
        while let Some(row) = rows.next().context(FULL)? {
            visit(row.get_ref(0)?.as_blob()?)?;
        }
        Ok(())
    }
}
