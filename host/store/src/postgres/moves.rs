//! Keeps each link on its own row, without the application ever writing a link.
//!
//! The triggers log each key that was deleted or changed, in numbered steps, and a `TRUNCATE` as a
//! step without a key. A link's stored key is the one from before all logged moves. A writer settles
//! the moves into the links first; a reader sees the links through them.

use anyhow::Result;

use super::among::{Among, Set};
use super::mappings::Tables;
use super::packed::{self, LOOK_UP_FIRST};
use super::wire::Conn;

#[derive(Clone, Copy, PartialEq)]
pub enum Pending {
    Nothing,
    Moves,
    /// No link has a row any more.
    Truncation,
}

pub fn pending(conn: &Conn, tables: &Tables) -> Result<Pending> {
    let sql = format!("SELECT bool_or(was IS NULL) FROM {}", tables.moves);
    Ok(match conn.value(&sql, &[])? {
        None => Pending::Nothing,
        Some(false) => Pending::Moves,
        Some(true) => Pending::Truncation,
    })
}

/// SQL for the stored links whose key has been logged as changed or deleted.
fn departed(tables: &Tables) -> String {
    Among::Keys(Set::Query(&format!("SELECT was FROM {}", tables.moves))).stored(tables)
}

/// A `WITH` clause that defines `moved`: each of the stored links `among`, or of all, whose row has
/// moved, with its `key` now, its `last` key before that, and when it moved. Where two would end on one
/// key, a row went while the triggers were off, and the later arrival keeps it.
fn with_moved(tables: &Tables, pending: Pending, among: Option<&str>) -> String {
    let moves = &tables.moves;
    if pending == Pending::Truncation {
        return format!(
            "WITH moved (link, key, last, at) AS (
                 SELECT link, NULL::text, key, (SELECT min(at) FROM {moves} WHERE was IS NULL)
                 FROM {} AS l WHERE key IS NOT NULL
             )",
            Among::All.stored(tables)
        );
    }
    let departed = match among {
        Some(among) => format!("{among} AS l WHERE key IN (SELECT was FROM {moves})"),
        None => format!("{} AS l", departed(tables)),
    };
    format!(
        "WITH RECURSIVE trail (link, key, last, step, at) AS (
             SELECT link, key, key, 0::bigint, NULL::timestamptz FROM {departed}
             UNION ALL
             (SELECT DISTINCT ON (t.link) t.link, m.becomes, m.was, m.step, m.at
              FROM trail AS t JOIN {moves} AS m ON m.was = t.key AND m.step > t.step
              ORDER BY t.link, m.step)
         ), ends AS (
             SELECT DISTINCT ON (link) * FROM trail ORDER BY link, step DESC
         ), moved (link, key, last, at) AS (
             SELECT link, CASE WHEN step = max(step) OVER (PARTITION BY key) THEN key END, last, at
             FROM ends
             UNION ALL
             SELECT link, NULL, key, NULL FROM {} AS l
         )",
        Among::Keys(Set::Query(&format!("SELECT key FROM ends EXCEPT SELECT was FROM {moves}")))
            .stored(tables)
    )
}

/// SQL for these links, by and with the keys that their rows have now.
pub fn current(conn: &Conn, tables: &Tables, among: Among) -> Result<String> {
    let pending = if conn.writes { Pending::Nothing } else { pending(conn, tables)? };
    let stored = match (pending, among) {
        (Pending::Nothing, _) => return Ok(among.stored(tables)),
        (Pending::Truncation, Among::Unpaired) => Among::All.stored(tables),
        (Pending::Moves, Among::Unpaired) => {
            format!("({} UNION {})", among.stored(tables), departed(tables))
        }
        (Pending::Moves, Among::Keys(keys)) => {
            let (keys, moves) = (keys.query(), &tables.moves);
            let near = format!("{keys} UNION SELECT was FROM {moves} WHERE becomes IS NOT NULL");
            Among::Keys(Set::Query(&near)).stored(tables)
        }
        _ => among.stored(tables),
    };
    let select = |key| format!("SELECT l.link, digest, standing, id, {key} AS key, baseline");
    let now = match pending {
        Pending::Truncation => format!("{} FROM {stored} AS l", select("NULL::text")),
        _ => format!(
            "{} {} FROM {stored} AS l LEFT JOIN moved ON moved.link = l.link",
            with_moved(tables, pending, Some(&stored)),
            select("CASE WHEN moved.link IS NULL THEN l.key ELSE moved.key END")
        ),
    };
    Ok(format!("(SELECT * FROM ({now}) AS l WHERE {})", among.condition()))
}

/// SQL for the `link`, `key` and `at` of the queue entries that settling would add.
pub fn released(conn: &Conn, tables: &Tables) -> Result<String> {
    let moved = with_moved(tables, pending(conn, tables)?, None);
    Ok(format!("({moved} SELECT link, last AS key, at FROM moved WHERE key IS NULL)"))
}

/// Moves the links along with their rows, and queues those whose rows have gone. It is one statement,
/// so it drops exactly the moves that it has followed. The caller has taken the table's turn.
pub fn settle(conn: &Conn, tables: &Tables) -> Result<()> {
    let Tables { links, queue, moves, .. } = tables;
    let (pending, followed) = match pending(conn, tables)? {
        Pending::Nothing => return Ok(()),
        Pending::Moves => (Pending::Moves, "was IS NOT NULL"),
        Pending::Truncation => (Pending::Truncation, "true"),
    };
    let unpacked = match tables.packed {
        0 => String::new(),
        _ => format!(
            ", unpacked AS (
                 INSERT INTO {links} SELECT p.link, digest, standing, id, moved.key, baseline
                 FROM moved, LATERAL ({}) AS p {LOOK_UP_FIRST}
             )",
            packed::link(tables, "moved.link")
        ),
    };
    conn.script(&format!(
        "{}{unpacked}, relinked AS (
             UPDATE {links} AS l SET key = moved.key FROM moved WHERE moved.link = l.link
         ), queued AS (
             INSERT INTO {queue} (link, key, at)
             SELECT link, last, at FROM moved WHERE key IS NULL ORDER BY link
         )
         DELETE FROM {moves} WHERE {followed}",
        with_moved(tables, pending, None)
    ))
}
