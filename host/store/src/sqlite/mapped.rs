//! One mapping's table, links and queue, as the sync core uses them during a run.

use std::ops::RangeInclusive;

use anyhow::Result;
use esa_model::change::{Change, Outcome};
use esa_model::link::{Key, Link, LinkNo, Row, Side};
use esa_model::report::RunId;
use esa_model::state::MappingState;
use esa_model::store::{HistoryPage, Mapped, Queued, Which};
use rusqlite::Connection;

use super::links::{Handle, HasLinks, LIVING, LinkTable};
use super::mappings::{self, Tables};
use super::rows::RowTable;
use super::sql::{join, quote};
use super::{apply, capture, history, values};

pub struct MappedTable {
    pub links: LinkTable,
    pub rows: RowTable,
}

impl HasLinks for MappedTable {
    fn link_table(&self) -> &LinkTable {
        &self.links
    }
}

impl MappedTable {
    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.links.session.db.read(work)
    }

    /// The condition that no member of a pool has the record of the unflagged row of `own`.
    fn unclaimed(&self, others: &[String]) -> Result<String> {
        let RowTable { table, layout, name, .. } = &self.rows;
        let is_row =
            join(&table.key, " AND ", |i, part| format!("{} = own.k{i}", quote(&part.name)));
        let flag = self.rows.flag().unwrap_or("1");
        let mut condition = format!(
            "NOT ({LIVING}) AND EXISTS (SELECT 1 FROM {name} WHERE {is_row} AND NOT coalesce({flag}, 0))"
        );
        let same_key = join(&table.key, " AND ", |i, _| format!("other.k{i} = own.k{i}"));
        for system in others {
            if let Some(other) = self.read(|conn| mappings::find(conn, system, &layout.table))? {
                condition += &format!(
                    " AND NOT EXISTS (SELECT 1 FROM {} AS other WHERE {same_key} AND {LIVING})",
                    other.links
                );
            }
        }
        Ok(condition)
    }
}

impl Mapped for Handle<MappedTable> {
    fn rows(&self, keys: &[&Key], budget: usize) -> Result<Vec<Option<Row>>> {
        self.0.read(|conn| {
            let (mut rows, mut weight) = (Vec::with_capacity(keys.len()), 0);
            for key in keys {
                let row = self.0.rows.get(conn, key)?;
                weight += row.as_ref().map_or(0, Row::weight);
                rows.push(row);
                if weight > budget {
                    break;
                }
            }
            Ok(rows)
        })
    }

    fn has_rows(&self) -> Result<bool> {
        let sql = format!("SELECT 1 FROM {}", self.0.rows.name);
        self.0.read(|conn| Ok(conn.prepare_cached(&sql)?.exists([])?))
    }

    fn select(&self, which: Which, after: LinkNo, limit: usize) -> Result<Vec<LinkNo>> {
        let Tables { id, links, .. } = &self.0.links.tables;
        let unpaired = format!("{links} AS own WHERE (standing != 0 OR k0 IS NULL)");
        let source = match which {
            Which::Journalled => format!("esa_notes WHERE mapping = {id} AND journalled"),
            Which::Noted => format!("esa_notes WHERE mapping = {id}"),
            Which::Due => format!("esa_notes WHERE mapping = {id} AND due"),
            Which::Only(Side::Local) => format!("{unpaired} AND k0 IS NOT NULL"),
            Which::Only(Side::Remote) => format!("{unpaired} AND k0 IS NULL AND {LIVING}"),
            Which::Unclaimed(others) => format!("{unpaired} AND {}", self.0.unclaimed(others)?),
        };
        let sql = format!("SELECT link FROM {source} AND link > ? ORDER BY link LIMIT ?");
        self.0.links.page(&sql, after as i64, limit, |row| Ok(row.get::<_, i64>(0)? as LinkNo))
    }

    fn latched(&self, keys: &[&Key]) -> Result<Vec<bool>> {
        const ANY: &str = "SELECT 1 FROM esa_latches WHERE application = ? AND object = ?";
        let layout = &self.0.rows.layout;
        self.0.read(|conn| {
            if !conn.prepare_cached(ANY)?.exists([&layout.system, &layout.table])? {
                return Ok(vec![false; keys.len()]);
            }
            let mut one = conn.prepare_cached(&format!("{ANY} AND key = ?"))?;
            let closed = |key: &&Key| one.exists([&layout.system, &layout.table, &key.to_string()]);
            Ok(keys.iter().map(closed).collect::<Result<_, _>>()?)
        })
    }

    fn queue_all(&self) -> Result<()> {
        let MappedTable { links, rows } = &self.0;
        let queue = |conn: &Connection| capture::queue_all(conn, &links.tables, &rows.table);
        // Without a lease the queue is a temporary copy.
        if links.session.can_write() { links.session.write(queue) } else { self.0.read(queue) }
    }

    fn queued(&self, after: u64, limit: usize) -> Result<Vec<Queued>> {
        let tables = &self.0.links.tables;
        let Tables { links, queue, keys, key_columns, .. } = tables;
        let same_key = join(key_columns, " AND ", |i, _| format!("l.k{i} = q.k{i}"));
        let sql = format!(
            "SELECT seq, coalesce(link, (SELECT link FROM {links} AS l WHERE {same_key})), at, {keys}
             FROM {queue} AS q WHERE seq > ? ORDER BY seq LIMIT ?"
        );
        self.0.links.page(&sql, after as i64, limit, |row| {
            Ok(Queued {
                seq: row.get::<_, i64>(0)? as u64,
                link: row.get::<_, Option<i64>>(1)?.map(|no| no as LinkNo),
                at: row.get(2)?,
                key: values::read_key(row, 3, tables.key_parts())?,
            })
        })
    }

    fn apply(&self, run: RunId, changes: &[&Change]) -> Result<Vec<Outcome>> {
        apply::apply(&self.0, run, changes)
    }

    fn commit(&self, state: &MappingState, drained: &[RangeInclusive<u64>]) -> Result<()> {
        let LinkTable { session, tables, .. } = &self.0.links;
        session.write_durably(|conn| {
            let sql = format!("DELETE FROM {} WHERE seq BETWEEN ? AND ?", tables.queue);
            let mut delete = conn.prepare_cached(&sql)?;
            for range in drained {
                delete.execute([*range.start() as i64, *range.end() as i64])?;
            }
            mappings::save_state(conn, tables, state)
        })
    }

    fn history(&self, run: RunId, before: Option<u64>) -> Result<Option<HistoryPage>> {
        self.0.read(|conn| history::page(conn, &self.0.links.tables, run, before))
    }

    fn take_history(&self, seq: u64, links: &[Link]) -> Result<()> {
        let table = &self.0.links;
        table.session.write(|conn| {
            for link in links {
                match link.no {
                    Some(no) => table.write_notes(conn, no, &link.notes)?,
                    None => drop(table.save(conn, link, &link.baseline, None)?),
                }
            }
            history::remove(conn, seq)
        })
    }
}
