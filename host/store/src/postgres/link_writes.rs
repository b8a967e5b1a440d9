//! Writes links and their notes, many to a statement. The caller has taken the table's turn and, if it
//! writes keys, has settled the moves.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use esa_model::fingerprint::Baseline;
use esa_model::link::{Key, Link, LinkNo};
use esa_model::notes::Notes;

use super::mappings::{ANY_GIVEN, Tables};
use super::wire::Conn;
use crate::stored;

/// A link to write, with `baseline` for its own.
pub struct Saved<'a> {
    pub link: &'a Link,
    pub baseline: &'a Baseline,
    /// Without this, a stored link keeps its key and a new one has none.
    pub key: Option<Option<&'a Key>>,
}

impl<'a> Saved<'a> {
    pub fn as_it_is(link: &'a Link) -> Self {
        Saved { link, baseline: &link.baseline, key: None }
    }
}

/// Answers with each link's number.
pub fn save(conn: &Conn, tables: &Tables, saved: &[Saved]) -> Result<Vec<LinkNo>> {
    if saved.is_empty() {
        return Ok(Vec::new());
    }
    let links = &tables.links;
    let is_new: Vec<bool> = saved.iter().map(|one| one.link.no.is_none()).collect();
    let mut fresh = match is_new.iter().filter(|is_new| **is_new).count() as i64 {
        0 => Vec::new().into_iter(),
        count => {
            let sql = format!("SELECT {} FROM generate_series(1, $1)", Tables::next(links));
            conn.column::<i64>(&sql, &[&count])?.into_iter()
        }
    };
    let number = |one: &Saved| one.link.no.map(|no| no as i64).or_else(|| fresh.next());
    let numbers: Vec<i64> = saved.iter().map(number).collect::<Option<_>>().context("no number")?;

    fn each<'a, T>(saved: &'a [Saved], part: impl Fn(&'a Saved) -> T) -> Vec<T> {
        saved.iter().map(part).collect()
    }
    let baselines = each(saved, |one| {
        let mut encoded = Vec::new();
        one.baseline.encode(&mut encoded);
        encoded
    });
    // The insert reads the update's count, so that an ID is given up before it is taken.
    let sql = format!(
        "WITH given (link, is_new, digest, standing, id, sets_key, key, baseline) AS (
             SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8)
         ), updated AS (
             UPDATE {links} AS l
             SET digest = g.digest, standing = g.standing, id = g.id, baseline = g.baseline,
                 key = CASE WHEN sets_key THEN g.key ELSE l.key END
             FROM given AS g WHERE g.link = l.link AND NOT is_new RETURNING 1
         )
         INSERT INTO {links} SELECT link, digest, standing, id, key, baseline FROM given
         WHERE is_new AND (SELECT count(*) FROM updated) IS NOT NULL"
    );
    conn.execute(
        &sql,
        &[
            &numbers,
            &is_new,
            &each(saved, |one| one.link.digest.map(|digest| digest as i64)),
            &each(saved, |one| stored::standing_code(one.link.standing)),
            &each(saved, |one| one.link.id.as_deref().map(str::as_bytes)),
            &each(saved, |one| one.key.is_some()),
            &each(saved, |one| one.key.flatten().map(|key| tables.key.encode(key))),
            &baselines,
        ],
    )?;

    let numbers: Vec<LinkNo> = numbers.into_iter().map(|no| no as LinkNo).collect();
    let notes: Vec<_> = (numbers.iter().zip(saved))
        .filter(|(_, one)| one.link.no.is_some() || !one.link.notes.is_empty())
        .map(|(no, one)| (*no, &one.link.notes))
        .collect();
    write_notes(conn, tables, &notes).map(|()| numbers)
}

pub fn forget(conn: &Conn, tables: &Tables, numbers: &[LinkNo]) -> Result<()> {
    if numbers.is_empty() {
        return Ok(());
    }
    let sql = format!("DELETE FROM {} WHERE link = {ANY_GIVEN}", tables.links);
    conn.execute(&sql, &[&numbers.iter().map(|no| *no as i64).collect::<Vec<_>>()])?;
    let none = Notes::default();
    write_notes(conn, tables, &numbers.iter().map(|no| (*no, &none)).collect::<Vec<_>>())
}

/// Takes these keys from the links that have them, and queues those links.
pub fn release(conn: &Conn, tables: &Tables, keys: &[&Key]) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    let Tables { links, queue, key, .. } = tables;
    let sql = format!(
        "WITH released AS (UPDATE {links} SET key = NULL WHERE key = {ANY_GIVEN})
         INSERT INTO {queue} (link, key) SELECT link, key FROM {links} WHERE key = {ANY_GIVEN}"
    );
    conn.execute(&sql, &[&key.encode_all(keys)]).map(drop)
}

pub fn write_notes(conn: &Conn, tables: &Tables, notes: &[(LinkNo, &Notes)]) -> Result<()> {
    // A statement may write a row only once, so the last word on each link counts.
    let latest: BTreeMap<i64, &Notes> =
        notes.iter().map(|(no, notes)| (*no as i64, *notes)).collect();
    let (mut cleared, mut numbers, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
    let mut flags: [Vec<bool>; 6] = Default::default();
    for (no, notes) in latest {
        if notes.is_empty() {
            cleared.push(no);
            continue;
        }
        numbers.push(no);
        bodies.push(serde_json::to_string(notes)?);
        flags.iter_mut().zip(stored::flags(notes)).for_each(|(column, flag)| column.push(flag));
    }
    if !cleared.is_empty() {
        let sql = "DELETE FROM esa_notes WHERE mapping = $1 AND link = ANY ($2)";
        conn.execute(sql, &[&tables.id, &cleared])?;
    }
    if !numbers.is_empty() {
        let [conflict, failure, hold, overruled, journalled, due] = &flags;
        conn.execute(
            "INSERT INTO esa_notes AS n
                 (mapping, link, conflict, failure, hold, overruled, journalled, due, body)
             SELECT $1, * FROM unnest($2, $3, $4, $5, $6, $7, $8, $9)
             ON CONFLICT (mapping, link) DO UPDATE SET
                 conflict = excluded.conflict, failure = excluded.failure, hold = excluded.hold,
                 overruled = excluded.overruled, journalled = excluded.journalled,
                 due = excluded.due, body = excluded.body",
            &[&tables.id, &numbers, conflict, failure, hold, overruled, journalled, due, &bodies],
        )?;
    }
    Ok(())
}
