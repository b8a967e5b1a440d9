//! Keeps a batch's own writes from coming back as changes: to this system, or, where a column only
//! adopts this system's spelling, to the others.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use esa_model::change::RowWrite;
use esa_model::link::Key;

use super::apply::Step;
use super::link_writes::{self, Saved};
use super::mappings::{self, Tables};
use super::rows::RowTable;
use super::wire::Conn;
use super::{links, moves};
use crate::baselines;

/// A number below that of every entry which this transaction goes on to add.
pub fn queue_end(conn: &Conn, tables: &Tables) -> Result<i64> {
    conn.value(&format!("SELECT {}", Tables::next(&tables.queue)), &[])
}

/// Takes our own writes off our own queue, and leaves what cascades and triggers added to them.
pub fn drop_own(
    conn: &Conn,
    tables: &Tables,
    rows: &RowTable,
    queue_end: i64,
    steps: &[Step],
) -> Result<()> {
    let is_delete = |step: &&Step| step.change.row == RowWrite::Delete;
    let deleted: HashSet<i64> = steps.iter().filter(is_delete).map(|step| step.no as i64).collect();
    let mut written: HashMap<String, &Step> = steps
        .iter()
        .filter_map(|step| Some((tables.key.encode(step.key.as_ref()?), step)))
        .collect();
    let may_alter = rows.may_alter();
    let is_at_rest = |step: &&Step| {
        let columns = &rows.layout.columns;
        step.stored.as_ref().is_some_and(|row| baselines::is_at_rest(&step.baseline, columns, row))
    };

    let queue = &tables.queue;
    let sql = format!(
        "SELECT seq, link, key FROM {queue} WHERE seq > $1 AND writer = pg_current_xact_id() ORDER BY seq"
    );
    let mut echoes: Vec<i64> = Vec::new();
    for entry in conn.query(&sql, &[&queue_end])? {
        let is_echo =
            match (entry.try_get::<_, Option<i64>>(1)?, entry.try_get::<_, Option<&str>>(2)?) {
                (Some(no), _) => deleted.contains(&no),
                (None, Some(key)) if may_alter => written.get(key).is_some_and(is_at_rest),
                // We write a row once, so a second entry is a cascade's.
                (None, Some(key)) => written.remove(key).is_some(),
                (None, None) => false,
            };
        if is_echo {
            echoes.push(entry.try_get(0)?);
        }
    }
    let sql = format!("DELETE FROM {queue} WHERE seq > $1 AND seq = ANY ($2)");
    conn.execute(&sql, &[&queue_end, &echoes]).map(drop)
}

/// Moves other systems' baselines along with the columns that only adopted this system's spelling.
pub fn keep_quiet(conn: &Conn, rows: &RowTable, steps: &[Step]) -> Result<()> {
    let is_quiet = |step: &&Step| matches!(&step.change.row, RowWrite::Update { quiet, .. } if !quiet.is_empty());
    let (keys, steps): (Vec<&Key>, Vec<&Step>) =
        steps.iter().filter(is_quiet).filter_map(|step| Some((step.key.as_ref()?, step))).unzip();
    if keys.is_empty() {
        return Ok(());
    }
    let layout = &rows.layout;
    for other in mappings::list(conn, Some(&layout.table))?
        .iter()
        .filter(|other| other.system != layout.system)
    {
        let Some(tables) = mappings::find(conn, &other.system, &other.table)? else { continue };
        moves::settle(conn, &tables)?;
        let mut moved = Vec::new();
        for (step, link) in steps.iter().zip(links::by_key(conn, &tables, &keys)?) {
            let Some(mut link) = link else { continue };
            baselines::follow_quietly(
                &mut link.baseline,
                &other.state,
                &layout.columns,
                step.change,
            );
            moved.push(link);
        }
        link_writes::save(conn, &tables, &moved.iter().map(Saved::as_it_is).collect::<Vec<_>>())?;
    }
    Ok(())
}
