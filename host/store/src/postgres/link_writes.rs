//! Writes links and their notes, many to a statement. The caller has taken the table's turn and, if it
//! writes keys, has settled the moves.

use std::collections::BTreeMap;

use anyhow::Result;
use esa_model::fingerprint::Baseline;
use esa_model::link::{Key, Link, LinkNo};
use esa_model::notes::Notes;
use esa_model::page::Blobs;

use super::among::{Among, Set};
use super::mappings::{ANY_GIVEN, Tables};
use super::packed;
use super::wire::{Conn, arrays, literal};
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
    let Tables { links, packed, .. } = tables;
    let mut last = match saved.iter().filter(|one| one.link.no.is_none()).count() as i64 {
        0 => 0,
        // Nobody else draws a number during our turn.
        count => {
            let (name, next) = (literal(&format!("{links}_seq")), Tables::next(links));
            conn.value::<i64>(&format!("SELECT setval({name}, {next} + $1 - 1) - $1"), &[&count])?
        }
    } as LinkNo;
    let mut number = || {
        last += 1;
        last
    };
    let numbered: Vec<_> =
        saved.iter().map(|one| (one.link.no.unwrap_or_else(&mut number), one)).collect();
    let (stored, new): (Vec<_>, Vec<_>) =
        numbered.iter().partition(|(_, one)| one.link.no.is_some());

    let given = arrays(GIVEN);
    // In this order, an ID is given up before it is taken.
    let update = format!(
        "WITH g AS {given}, updated AS (
             UPDATE {links} AS l
             SET digest = g.digest, standing = g.standing, id = g.id, baseline = g.baseline,
                 key = CASE WHEN sets_key THEN g.key ELSE l.key END
             FROM g WHERE g.link = l.link RETURNING l.link
         )
         INSERT INTO {links}
         SELECT link, digest, standing, id, CASE WHEN sets_key THEN key ELSE link::text END, baseline
         FROM g WHERE link <= {packed} AND link NOT IN (SELECT link FROM updated)"
    );
    write(conn, tables, &update, &stored)?;
    let insert = format!(
        "INSERT INTO {links} SELECT link, digest, standing, id, key, baseline FROM {given} AS g"
    );
    write(conn, tables, &insert, &new)?;

    let notes: Vec<_> = (numbered.iter())
        .filter(|(_, one)| one.link.no.is_some() || !one.link.notes.is_empty())
        .map(|(no, one)| (*no, &one.link.notes))
        .collect();
    write_notes(conn, tables, &notes)?;
    Ok(numbered.into_iter().map(|(no, _)| no).collect())
}

/// The arrays that [`write`] passes to its statement.
const GIVEN: [&str; 7] = ["link", "digest", "standing", "id", "sets_key", "key", "baseline"];

fn write(conn: &Conn, tables: &Tables, sql: &str, saved: &[(LinkNo, &Saved)]) -> Result<()> {
    fn each<'a, T>(saved: &[(LinkNo, &'a Saved)], part: impl Fn(&'a Saved) -> T) -> Vec<T> {
        saved.iter().map(|(_, one)| part(one)).collect()
    }
    if saved.is_empty() {
        return Ok(());
    }
    let mut baselines = Blobs::default();
    saved.iter().for_each(|(_, one)| baselines.push_with(|bytes| one.baseline.encode(bytes)));
    conn.execute(
        sql,
        &[
            &saved.iter().map(|(no, _)| *no as i64).collect::<Vec<_>>(),
            &each(saved, |one| one.link.digest.map(|digest| digest as i64)),
            &each(saved, |one| stored::standing_code(one.link.standing)),
            &each(saved, |one| one.link.id.as_deref().map(str::as_bytes)),
            &each(saved, |one| one.key.is_some()),
            &each(saved, |one| one.key.flatten().map(|key| tables.key.encode(key))),
            &(0..saved.len()).map(|index| baselines.get(index)).collect::<Vec<_>>(),
        ],
    )
    .map(drop)
}

pub fn forget(conn: &Conn, tables: &Tables, numbers: &[LinkNo]) -> Result<()> {
    if numbers.is_empty() {
        return Ok(());
    }
    let signed: Vec<i64> = numbers.iter().map(|no| *no as i64).collect();
    conn.execute(&format!("DELETE FROM {} WHERE link = {ANY_GIVEN}", tables.links), &[&signed])?;
    packed::forget(conn, tables, &signed)?;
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
        "WITH held AS {}, queued AS (INSERT INTO {queue} (link, key) SELECT link, key FROM held)
         INSERT INTO {links} SELECT link, digest, standing, id, NULL, baseline FROM held
         ON CONFLICT (link) DO UPDATE SET key = NULL",
        Among::Keys(Set::Given).stored(tables)
    );
    conn.execute(&sql, &[&key.encode_all(keys)]).map(drop)
}

pub fn write_notes(conn: &Conn, tables: &Tables, notes: &[(LinkNo, &Notes)]) -> Result<()> {
    // A statement may write a row only once, so the last word on each link counts.
    let latest: BTreeMap<i64, &Notes> =
        notes.iter().map(|(no, notes)| (*no as i64, *notes)).collect();
    let (mut cleared, mut numbers, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
    let (mut flags, mut matters): ([Vec<bool>; 6], Vec<i64>) = Default::default();
    for (no, notes) in latest {
        if notes.is_empty() {
            cleared.push(no);
            continue;
        }
        numbers.push(no);
        matters.push(i64::from(notes.matter(no as LinkNo)));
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
                 (mapping, link, conflict, failure, hold, overruled, journalled, due, body, matter)
             SELECT $1, * FROM unnest($2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (mapping, link) DO UPDATE SET
                 conflict = excluded.conflict, failure = excluded.failure, hold = excluded.hold,
                 overruled = excluded.overruled, journalled = excluded.journalled,
                 due = excluded.due, body = excluded.body, matter = excluded.matter",
            &[
                &tables.id, &numbers, conflict, failure, hold, overruled, journalled, due, &bodies,
                &matters,
            ],
        )?;
    }
    Ok(())
}
