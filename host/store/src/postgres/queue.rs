//! The queue of local changes.
//!
//! Its numbers are never reused, and may commit out of order. A page can therefore pass over an entry
//! that is still to come, but a range of numbers that were all read cannot hold one: it stays for the
//! next run. An entry with neither key nor link says that changes may have been missed.

use std::ops::RangeInclusive;

use anyhow::Result;
use esa_model::link::{Key, LinkNo};
use esa_model::record::Micros;
use esa_model::store::{Queued, Shelf};
use tokio_postgres::Row;

use super::among::Among;
use super::catalog::Table;
use super::keys::KeyShape;
use super::links::{self, at_most};
use super::mappings::Tables;
use super::wire::Conn;
use super::{moves, packed};
use crate::shelf::TempShelf;
use crate::sql::{join, quote};

const MISSED: &str = "link IS NULL AND key IS NULL";
/// An age, unlike a time, does not depend on the server's clock being ours.
const ENTRY: &str = "link, key, (extract(epoch FROM clock_timestamp() - at) * 1e6)::bigint";

fn decode(seq: u64, row: &Row, shape: &KeyShape) -> Result<Queued> {
    let age: Option<i64> = row.try_get(2)?;
    Ok(Queued {
        seq,
        link: row.try_get::<_, Option<i64>>(0)?.map(|no| no as LinkNo),
        key: row.try_get::<_, Option<&str>>(1)?.map(|key| shape.decode(key)).transpose()?,
        at: age.map(|age| jiff::Timestamp::now().as_microsecond().saturating_sub(age)),
    })
}

/// Gives each entry for a row the link that the row has.
pub fn resolve(conn: &Conn, tables: &Tables, entries: &mut [Queued]) -> Result<()> {
    let is_open = |entry: &Queued| entry.link.is_none() && entry.key.is_some();
    let keys: Vec<&Key> = entries.iter().filter(|e| is_open(e)).flat_map(|e| &e.key).collect();
    let links = links::by_key(conn, tables, &keys)?;
    for (entry, link) in entries.iter_mut().filter(|entry| is_open(entry)).zip(links) {
        entry.link = link.and_then(|link| link.no);
    }
    Ok(())
}

pub fn page(conn: &Conn, tables: &Tables, after: u64, limit: usize) -> Result<Vec<Queued>> {
    let sql = format!(
        "SELECT {ENTRY}, seq FROM {} WHERE seq > $1 AND coalesce(link::text, key) IS NOT NULL
         ORDER BY seq LIMIT $2",
        tables.queue
    );
    let rows = conn.query(&sql, &[&(after as i64), &at_most(limit)])?;
    rows.iter().map(|row| decode(row.try_get::<_, i64>(3)? as u64, row, &tables.key)).collect()
}

pub fn drain(conn: &Conn, tables: &Tables, drained: &[RangeInclusive<u64>]) -> Result<()> {
    if drained.is_empty() {
        return Ok(());
    }
    let (firsts, lasts): (Vec<i64>, Vec<i64>) =
        drained.iter().map(|range| (*range.start() as i64, *range.end() as i64)).unzip();
    let sql = format!(
        "DELETE FROM {} USING unnest($1, $2) AS read (first, last) WHERE seq BETWEEN first AND last",
        tables.queue
    );
    conn.execute(&sql, &[&firsts, &lasts]).map(drop)
}

/// SQL for the `link`, `key` and `at` of entries for every link and every row without one.
fn everything(conn: &Conn, tables: Option<&Tables>, table: &Table) -> Result<String> {
    let (key, name) = (table.key.of("r"), &table.name);
    let order = join(&table.key.0, ", ", |_, part| format!("r.{}", quote(&part.name)));
    let rows = format!(
        "SELECT NULL::bigint AS link, {key} AS key, NULL::timestamptz AS at FROM {name} AS r"
    );
    let Some(tables) = tables else { return Ok(format!("({rows} ORDER BY {order})")) };
    let links = moves::current(conn, tables, Among::All)?;
    Ok(format!(
        "((SELECT link, NULL AS key, NULL::timestamptz AS at FROM {links} AS l ORDER BY link)
          UNION ALL
          ({rows} WHERE NOT EXISTS (SELECT FROM {links} AS l WHERE l.key = {key}) ORDER BY {order}))"
    ))
}

pub fn add_all(conn: &Conn, tables: &Tables, table: &Table) -> Result<()> {
    moves::settle(conn, tables)?;
    let all = everything(conn, Some(tables), table)?;
    conn.script(&format!("INSERT INTO {} (link, key, at) SELECT * FROM {all} AS e", tables.queue))
}

pub fn note_missed(conn: &Conn, tables: &Tables) -> Result<()> {
    conn.script(&format!("INSERT INTO {} DEFAULT VALUES", tables.queue))
}

pub fn has_missed(conn: &Conn, tables: &Tables) -> Result<bool> {
    conn.value(&format!("SELECT EXISTS (SELECT FROM {} WHERE {MISSED})", tables.queue), &[])
}

/// Makes up for changes that the triggers did not see. Keys that no row has are dropped, as they may not
/// even be of the key's type any more.
pub fn catch_up(conn: &Conn, tables: &Tables, table: &Table) -> Result<()> {
    let Tables { links, queue, moves, key, .. } = tables;
    conn.script(&format!("DELETE FROM {queue} WHERE {MISSED}"))?;
    moves::settle(conn, tables)?;
    let is_lost = format!(
        "key IS NOT NULL AND NOT EXISTS (SELECT FROM {} AS r WHERE {} = own.key)
         AND NOT EXISTS (SELECT FROM {moves} WHERE was = own.key)",
        table.name,
        key.of("r")
    );
    packed::unpack(conn, tables, Among::All, &is_lost)?;
    conn.script(&format!(
        "DELETE FROM {queue} AS own WHERE link IS NULL AND {is_lost};
         WITH lost AS (SELECT link, key FROM {links} AS own WHERE {is_lost}),
              queued AS (INSERT INTO {queue} (link, key, at) SELECT link, key, NULL FROM lost)
         UPDATE {links} SET key = NULL WHERE link IN (SELECT link FROM lost)"
    ))?;
    add_all(conn, tables, table)
}

/// A dry run's queue, which is kept on this machine since the database may not be changed.
pub struct Sketch {
    shelf: TempShelf,
    last: u64,
}

impl Sketch {
    /// Starts as the queue would be once the moves were settled.
    pub fn of(conn: &Conn, tables: Option<&Tables>) -> Result<Sketch> {
        let mut sketch = Sketch { shelf: TempShelf::new()?, last: 0 };
        if let Some(tables) = tables {
            let stored =
                format!("(SELECT * FROM {} WHERE NOT ({MISSED}) ORDER BY seq)", tables.queue);
            sketch.add(conn, &stored, &tables.key)?;
            sketch.add(conn, &moves::released(conn, tables)?, &tables.key)?;
        }
        Ok(sketch)
    }

    pub fn add_all(&mut self, conn: &Conn, tables: Option<&Tables>, table: &Table) -> Result<()> {
        self.add(conn, &everything(conn, tables, table)?, &table.key)
    }

    fn add(&mut self, conn: &Conn, entries: &str, shape: &KeyShape) -> Result<()> {
        conn.each(&format!("SELECT {ENTRY} FROM {entries} AS e"), &[], |row| {
            self.last += 1;
            let Queued { seq, key, link, at } = decode(self.last, &row, shape)?;
            self.shelf
                .put(&seq.to_be_bytes(), &postcard::to_stdvec(&(seq, key, link, at))?)
                .map(drop)
        })
    }

    pub fn page(&self, after: u64, limit: usize) -> Result<Vec<Queued>> {
        let entry = |(_, packed): (_, Vec<u8>)| {
            let (seq, key, link, at): (_, _, _, Option<Micros>) = postcard::from_bytes(&packed)?;
            Ok(Queued { seq, key, link, at })
        };
        self.shelf.sorted(&after.to_be_bytes(), limit)?.into_iter().map(entry).collect()
    }
}
