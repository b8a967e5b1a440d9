//! Keeps each link on its own row, without the application ever writing a link.
//!
//! The triggers log each key that was deleted or changed, in numbered steps, and a `TRUNCATE` as a
//! step without a key. A link's stored key is the one from before all logged moves. A writer settles
//! the moves into the links first; a reader sees the links through them.

use anyhow::Result;

use super::mappings::{ANY_GIVEN, Tables};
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

/// A `WITH` clause that defines `moved`: each link that meets `among` and whose row has moved, with
/// its `key` now, its `last` key before that, and when it moved. Where two would end on one key, a row
/// went while the triggers were off, and the later arrival keeps it.
fn with_moved(tables: &Tables, pending: Pending, among: &str) -> String {
    let Tables { links, moves, .. } = tables;
    if pending == Pending::Truncation {
        return format!(
            "WITH moved (link, key, last, at) AS (
                 SELECT link, NULL::text, key, (SELECT min(at) FROM {moves} WHERE was IS NULL)
                 FROM {links} AS l WHERE key IS NOT NULL AND {among}
             )"
        );
    }
    format!(
        "WITH RECURSIVE trail (link, key, last, step, at) AS (
             SELECT link, key, key, 0::bigint, NULL::timestamptz
             FROM {links} AS l WHERE key IN (SELECT was FROM {moves}) AND {among}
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
             SELECT link, NULL, key, NULL FROM {links} AS l
             WHERE key IN (SELECT key FROM ends) AND NOT EXISTS (SELECT FROM {moves} WHERE was = l.key)
         )"
    )
}

/// SQL for the links whose stored form meets `among`, a condition on `l`, with the keys
/// that their rows have now.
pub fn current(conn: &Conn, tables: &Tables, among: &str) -> Result<String> {
    let links = &tables.links;
    let select = |key| format!("SELECT l.link, digest, standing, id, {key} AS key, baseline");
    Ok(match if conn.writes { Pending::Nothing } else { pending(conn, tables)? } {
        Pending::Nothing => format!("(SELECT * FROM {links} AS l WHERE {among})"),
        Pending::Truncation => {
            format!("({} FROM {links} AS l WHERE {among})", select("NULL::text"))
        }
        Pending::Moves => format!(
            "({} {} FROM {links} AS l LEFT JOIN moved ON moved.link = l.link WHERE {among})",
            with_moved(tables, Pending::Moves, among),
            select("CASE WHEN moved.link IS NULL THEN l.key ELSE moved.key END")
        ),
    })
}

/// A condition for [`current`] that takes in every link whose row may now have one of the keys in `$1`.
pub fn near_keys(conn: &Conn, tables: &Tables) -> String {
    let moves = &tables.moves;
    match conn.writes {
        true => format!("l.key = {ANY_GIVEN}"),
        false => {
            format!("l.key = ANY ($1 || ARRAY(SELECT was FROM {moves} WHERE becomes IS NOT NULL))")
        }
    }
}

/// SQL for the `link`, `key` and `at` of the queue entries that settling would add.
pub fn released(conn: &Conn, tables: &Tables) -> Result<String> {
    let moved = with_moved(tables, pending(conn, tables)?, "true");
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
    conn.script(&format!(
        "{}, relinked AS (
             UPDATE {links} AS l SET key = moved.key FROM moved WHERE moved.link = l.link
         ), queued AS (
             INSERT INTO {queue} (link, key, at)
             SELECT link, last, at FROM moved WHERE key IS NULL ORDER BY link
         )
         DELETE FROM {moves} WHERE {followed}",
        with_moved(tables, pending, "true")
    ))
}
