//! One mapping's table, links and queue, as the sync core uses them during a run.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use esa_model::change::{Change, Outcome};
use esa_model::link::{Key, Link, LinkNo, Row, Side};
use esa_model::report::RunId;
use esa_model::state::MappingState;
use esa_model::store::{HistoryPage, Mapped, Queued, Which};

use super::among::Among;
use super::link_writes::{self, Saved};
use super::links::{Handle, LinkTable, at_most};
use super::mappings::{self, Tables};
use super::moves::Pending;
use super::queue::{self, Sketch};
use super::references::SCOPE;
use super::rows::RowTable;
use super::wire::Conn;
use super::{apply, history, links, moves};
use crate::stored::LIVING;

pub struct MappedTable {
    pub links: LinkTable,
    /// None in a dry run for a table that does not exist yet.
    pub rows: Option<RowTable>,
    /// Stands for the queue in a dry run.
    pub sketch: Option<Mutex<Sketch>>,
}

impl AsRef<LinkTable> for MappedTable {
    fn as_ref(&self) -> &LinkTable {
        &self.links
    }
}

impl MappedTable {
    fn sketch(&self) -> Option<MutexGuard<'_, Sketch>> {
        Some(self.sketch.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Links of unflagged rows whose record neither this system nor any of the `others` has.
    fn unclaimed(
        &self,
        conn: &Conn,
        tables: &Tables,
        others: &[String],
        (mut after, limit): (i64, i64),
    ) -> Result<Vec<i64>> {
        let Some((rows, flag)) = self.rows.as_ref().and_then(|rows| Some((rows, rows.flag()?)))
        else {
            return Ok(Vec::new());
        };
        let sql = format!(
            "SELECT link, key FROM {} AS own WHERE NOT ({LIVING}) AND link > $1
             AND EXISTS (SELECT FROM {} AS r WHERE {} AND NOT coalesce({flag}::int != 0, false))
             ORDER BY link LIMIT $2",
            moves::current(conn, tables, Among::Unpaired)?,
            rows.table.name,
            rows.table.key.is("r", "own.key")
        );
        let mut page: Vec<(i64, Key)> = Vec::new();
        while page.is_empty() {
            for row in conn.query(&sql, &[&after, &limit])? {
                page.push((row.try_get(0)?, tables.key.decode(row.try_get(1)?)?));
            }
            let Some((last, _)) = page.last() else { break };
            after = *last;
            for system in others {
                let Some(other) = mappings::find(conn, system, &self.links.table)? else {
                    continue;
                };
                let keys: Vec<&Key> = page.iter().map(|(_, key)| key).collect();
                let mut theirs = links::by_key(conn, &other, &keys)?.into_iter();
                page.retain(|_| {
                    theirs.next().flatten().is_none_or(|link| link.living_id().is_none())
                });
            }
        }
        Ok(page.into_iter().map(|(no, _)| no).collect())
    }
}

impl Mapped for Handle<MappedTable> {
    /// A batch costs some twenty statements and a commit, and locks only its own rows.
    fn batch_size(&self) -> usize {
        2500
    }

    fn rows(&self, keys: &[&Key], budget: usize) -> Result<Vec<Option<Row>>> {
        match self.0.rows.as_ref().filter(|_| !keys.is_empty()) {
            Some(rows) => self.0.links.session.db.read(|conn| rows.get_within(conn, keys, budget)),
            None => Ok(vec![None; keys.len()]),
        }
    }

    fn has_rows(&self) -> Result<bool> {
        let Some(rows) = &self.0.rows else { return Ok(false) };
        let sql = format!("SELECT EXISTS (SELECT FROM {})", rows.table.name);
        self.0.links.session.db.read(|conn| conn.value(&sql, &[]))
    }

    fn select(&self, which: Which, after: LinkNo, limit: usize) -> Result<Vec<LinkNo>> {
        self.0.links.read(|conn, tables| {
            let (id, after, limit) = (tables.id, after as i64, at_most(limit));
            let page = |source: String| {
                let sql = format!("SELECT link FROM {source} AND link > $1 ORDER BY link LIMIT $2");
                conn.column::<i64>(&sql, &[&after, &limit])
            };
            let noted = |flag| page(format!("esa_notes WHERE mapping = {id} AND {flag}"));
            let unpaired = |condition: &str| {
                let links = moves::current(conn, tables, Among::Unpaired)?;
                page(format!("{links} AS own WHERE {condition}"))
            };
            let numbers = match which {
                Which::Journalled => noted("journalled")?,
                Which::Noted => noted("true")?,
                Which::Due => noted("due")?,
                Which::Only(Side::Local) => unpaired("key IS NOT NULL")?,
                Which::Only(Side::Remote) => unpaired(&format!("key IS NULL AND {LIVING}"))?,
                Which::Unclaimed(others) => {
                    self.0.unclaimed(conn, tables, others, (after, limit))?
                }
            };
            Ok(numbers.into_iter().map(|no| no as LinkNo).collect())
        })
    }

    fn latched(&self, keys: &[&Key]) -> Result<Vec<bool>> {
        let Some(RowTable { layout, .. }) = self.0.rows.as_ref().filter(|_| !keys.is_empty())
        else {
            return Ok(vec![false; keys.len()]);
        };
        let keys: Vec<String> = keys.iter().map(|key| key.to_string()).collect();
        let sql = format!("SELECT key FROM esa_latches WHERE scope = {SCOPE} AND key = ANY ($3)");
        let closed = |conn: &Conn| conn.column(&sql, &[&layout.system, &layout.table, &keys]);
        let closed: HashSet<String> =
            self.0.links.session.db.look_up(closed)?.into_iter().collect();
        Ok(keys.iter().map(|key| closed.contains(key)).collect())
    }

    fn queue_all(&self) -> Result<()> {
        let (links, Some(RowTable { table, .. })) = (&self.0.links, &self.0.rows) else {
            return Ok(());
        };
        match self.0.sketch() {
            Some(mut sketch) => {
                links.session.db.read(|conn| sketch.add_all(conn, links.tables.as_ref(), table))
            }
            None => links.write(|conn, tables| queue::add_all(conn, tables, table)),
        }
    }

    fn queued(&self, after: u64, limit: usize) -> Result<Vec<Queued>> {
        let links = &self.0.links;
        if let Some(sketch) = self.0.sketch() {
            let mut entries = sketch.page(after, limit)?;
            links.read(|conn, tables| queue::resolve(conn, tables, &mut entries))?;
            return Ok(entries);
        }
        let page = |conn: &Conn, tables: &Tables| {
            let mut entries = queue::page(conn, tables, after, limit)?;
            queue::resolve(conn, tables, &mut entries).map(|()| entries)
        };
        // Settling waits for the disk, and there is seldom anything to settle.
        let settled = links.read(|conn, tables| {
            let is_settled = moves::pending(conn, tables)? == Pending::Nothing;
            is_settled.then(|| page(conn, tables)).transpose()
        })?;
        settled.map_or_else(|| links.write(moves::settle).and_then(|()| links.read(page)), Ok)
    }

    fn apply(&self, run: RunId, changes: &[&Change]) -> Result<Vec<Outcome>> {
        let rows = self.0.rows.as_ref().context("a write needs the system's lease")?;
        apply::apply(&self.0.links, rows, run, changes)
    }

    fn commit(&self, state: &MappingState, drained: &[RangeInclusive<u64>]) -> Result<()> {
        self.0.links.write(|conn, tables| {
            queue::drain(conn, tables, drained)?;
            mappings::save_state(conn, tables, state)
        })
    }

    fn history(&self, run: RunId, before: Option<u64>) -> Result<Option<HistoryPage>> {
        self.0.links.read(|conn, tables| history::page(conn, tables, run, before))
    }

    fn take_history(&self, seq: u64, links: &[Link]) -> Result<()> {
        let notes: Vec<_> = links.iter().filter_map(|link| Some((link.no?, &link.notes))).collect();
        let new: Vec<_> =
            links.iter().filter(|link| link.no.is_none()).map(Saved::as_it_is).collect();
        self.0.links.write(|conn, tables| {
            link_writes::write_notes(conn, tables, &notes)?;
            link_writes::save(conn, tables, &new)?;
            history::remove(conn, seq)
        })
    }
}
