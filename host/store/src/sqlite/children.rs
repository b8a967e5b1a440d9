//! A child table: its rows are read and written with their parent, and its changes queue that parent.

use anyhow::Result;
use esa_model::change::{Change, RowWrite};
use esa_model::children::{ChildRow, Children};
use esa_model::link::Key;
use esa_model::notes::Reversal;
use esa_model::table::Layout;
use esa_model::value::Owned;
use rusqlite::Connection;

use super::capture::NOW;
use super::mappings::Tables;
use super::rows::{Refused, RowTable};
use super::sql::{join, quote};
use super::{open, values};
use crate::children;

pub struct ChildTable {
    /// Its value's place in the parent's row.
    pub index: usize,
    slot: usize,
    children: Children,
    rows: RowTable,
    select: String,
}

impl ChildTable {
    pub fn all(conn: &Connection, layout: &Layout) -> Result<Vec<ChildTable>> {
        let one = |(index, children): (usize, &Children)| {
            let rows =
                RowTable::new(open::described(conn, &children.table)?, &children::layout(children));
            let columns = join(&children.columns, ", ", |_, column| quote(&column.name));
            let key = join(&rows.table.key, ", ", |_, part| quote(&part.name));
            let (name, parent) = (&rows.name, quote(&children.parent.name));
            let select =
                format!("SELECT {columns}, {key} FROM {name} WHERE {parent} = ? ORDER BY {key}");
            Ok(ChildTable {
                index,
                slot: layout.columns[index].slot,
                children: children.clone(),
                rows,
                select,
            })
        };
        layout.children().map(one).collect()
    }

    fn read(&self, conn: &Connection, parent: &Key) -> Result<(Vec<Key>, Vec<ChildRow>)> {
        let (width, parts) = (self.children.columns.len(), self.rows.table.key.len());
        let mut select = conn.prepare_cached(&self.select)?;
        values::bind_all(&mut select, &parent.0)?;
        let (mut found, mut keys, mut rows) = (select.raw_query(), Vec::new(), Vec::new());
        while let Some(row) = found.next()? {
            rows.push(values::read(row, 0..width)?);
            keys.push(Key(values::read(row, width..width + parts)?));
        }
        Ok((keys, rows))
    }

    pub fn value(&self, conn: &Connection, parent: &Key) -> Result<Owned> {
        Ok(self.children.encode(self.read(conn, parent)?.1.iter().map(Vec::as_slice)))
    }

    /// Deletes a parent's children, and answers with what undo needs of them.
    pub fn remove(&self, conn: &Connection, parent: &Key) -> Result<(String, Owned)> {
        let (keys, _) = self.read(conn, parent)?;
        let kept = keys.iter().map(|key| self.rows.whole(conn, key)).collect::<Result<Vec<_>>>()?;
        keys.iter()
            .try_for_each(|key| self.rows.delete(conn, key))
            .map_err(|error| self.blame(error))?;
        children::keep(&self.children, &kept)
    }

    /// Writes the children of a parent that has just been written.
    pub fn follow(
        &self,
        conn: &Connection,
        change: &Change,
        parent: &Key,
        reversals: &mut [Reversal],
    ) -> Result<()> {
        if !children::is_touched(change, self.index) {
            return Ok(());
        }
        let (keys, stored) = self.read(conn, parent)?;
        let (info, mut removed) = (&self.rows.table.info, Vec::new());
        for (at, write) in
            children::writes(&self.children, info, (change, self.index), parent, &stored)?
        {
            if let Some(at) = at.filter(|_| write == RowWrite::Delete) {
                removed.push((&stored[at], self.rows.whole(conn, &keys[at])?));
            }
            match (write, at.map(|at| &keys[at])) {
                (RowWrite::Insert(values), _) => self.rows.insert(conn, &values).map(drop),
                (RowWrite::Reinsert(row), _) => self.rows.reinsert(conn, &row).map(drop),
                (RowWrite::Update { set, .. }, Some(key)) => {
                    self.rows.update(conn, key, &set).map(drop)
                }
                (RowWrite::Delete, Some(key)) => self.rows.delete(conn, key),
                _ => Ok(()),
            }
            .map_err(|error| self.blame(error))?;
        }
        children::keep_removed(&self.children, self.slot, reversals, &removed)
    }

    fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        let table = &self.children.table;
        error.downcast().map_or_else(
            |other| other,
            |Refused(why)| Refused(format!("in `{table}`: {why}")).into(),
        )
    }

    /// The name and definition of each trigger, and of the index that finds a parent's children unless
    /// the application has one.
    pub fn definitions(&self, conn: &Connection, tables: &Tables) -> Result<Vec<(String, String)>> {
        let (Tables { id, queue, .. }, RowTable { name, table, .. }) = (tables, &self.rows);
        let (prefix, parent) =
            (format!("esa_{id}_child{}", self.index), quote(&self.children.parent.name));
        let enqueue = |row: &str, condition: &str| {
            format!(
                "INSERT INTO {queue} (at, k0) SELECT {NOW}, {row}.{parent} WHERE {row}.{parent} IS NOT NULL AND {condition};"
            )
        };
        // `OR REPLACE` may be about to remove another parent's child, which fires no trigger.
        let replaced = join(table.uniques.iter().chain([&table.key]), "\n    ", |_, unique| {
            let collides = join(unique, " AND ", |_, part| {
                format!(
                    "{name}.{0} = NEW.{0} COLLATE {1}",
                    quote(&part.name),
                    quote(&part.collation)
                )
            });
            format!(
                "INSERT INTO {queue} (at, k0) SELECT {NOW}, {parent} FROM {name} \
                 WHERE {collides} AND {parent} IS NOT NEW.{parent} AND {parent} IS NOT NULL;"
            )
        });
        let triggers = [
            ("before_insert", "BEFORE INSERT", replaced.clone()),
            ("before_update", "BEFORE UPDATE", replaced),
            ("insert", "AFTER INSERT", enqueue("NEW", "1")),
            ("update", "AFTER UPDATE", enqueue("NEW", "1")),
            ("move", "AFTER UPDATE", enqueue("OLD", &format!("OLD.{parent} IS NOT NEW.{parent}"))),
            ("delete", "AFTER DELETE", enqueue("OLD", "1")),
        ];
        let mut all = Vec::from(triggers.map(|(label, event, body)| {
            (
                format!("{prefix}_{label}"),
                format!("CREATE TRIGGER {prefix}_{label} {event} ON {name} BEGIN\n    {body}\nEND"),
            )
        }));
        let sql = "SELECT 1 FROM pragma_index_list(?1) AS list, pragma_index_info(list.name) AS part
                   WHERE NOT list.partial AND list.name NOT GLOB ?3 AND part.seqno = 0 AND part.name = ?2";
        let index = format!("{prefix}_parent");
        if !conn.prepare_cached(sql)?.exists([
            &table.info.name,
            &self.children.parent.name,
            "esa_*",
        ])? {
            all.push((index.clone(), format!("CREATE INDEX {index} ON {name} ({parent})")));
        }
        Ok(all)
    }
}
