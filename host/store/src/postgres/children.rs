//! A child table: its rows are read and written with their parents, and its changes queue those parents.

use anyhow::{Context, Result, bail};
use esa_model::change::{Change, RowWrite};
use esa_model::children::{ChildRow, Children};
use esa_model::link::{Key, Link};
use esa_model::table::Layout;
use esa_model::value::Owned;

use super::apply::Step;
use super::bell::RING;
use super::failure::Failure;
use super::mappings::Tables;
use super::row_writes::{self, Written};
use super::rows::RowTable;
use super::wire::{Conn, literal};
use super::{capture, catalog, related};
use crate::children;
use crate::sql::{join, quote};

pub struct ChildTable {
    /// Its value's place in the parent's row.
    pub index: usize,
    slot: usize,
    children: Children,
    pub rows: RowTable,
}

/// One parent's children.
#[derive(Clone, Default)]
pub struct Brood {
    pub rows: Vec<ChildRow>,
    places: Vec<String>,
    keys: Vec<Key>,
}

impl ChildTable {
    pub fn all(conn: &Conn, layout: &Layout) -> Result<Vec<ChildTable>> {
        let one = |(index, children): (usize, &Children)| {
            let rows = RowTable::new(
                catalog::described(conn, &children.table)?,
                &children::layout(children),
            );
            Ok(ChildTable {
                index,
                slot: layout.columns[index].slot,
                children: children.clone(),
                rows,
            })
        };
        layout.children().map(one).collect()
    }

    /// With `lock`, only the children that nobody else has locked.
    pub fn read(&self, conn: &Conn, parents: &[&Key], lock: bool) -> Result<Vec<Brood>> {
        let mut broods = vec![Brood::default(); parents.len()];
        if parents.is_empty() {
            return Ok(broods);
        }
        let (table, mapped) = (&self.rows.table, self.rows.mapped());
        let parent =
            table.position(&self.children.parent.name).context("a parent column has gone")?;
        let select = related::matching(
            &self.rows,
            parent,
            &format!("ARRAY[r.ctid::text, {}]", table.key.of("r")),
        );
        let order = join(&table.key.0, ", ", |_, part| format!("r.{}", quote(&part.name)));
        let lock = if lock { "FOR NO KEY UPDATE OF r SKIP LOCKED" } else { "" };
        let texts: Vec<String> = parents.iter().map(|key| key.to_string()).collect();
        conn.each(&format!("{select} ORDER BY {order} {lock}"), &[&texts], |row| {
            let brood = &mut broods[row.try_get::<_, i64>(0)? as usize];
            let address: Vec<&str> = row.try_get(1)?;
            let [place, key] = address[..] else { bail!("a child has no key") };
            brood.places.push(place.to_owned());
            brood.keys.push(table.key.decode(key)?);
            brood
                .rows
                .push_mut(self.rows.decode(&row, &mapped)?.0)
                .truncate(self.children.columns.len());
            Ok(())
        })?;
        Ok(broods)
    }

    pub fn value(&self, brood: &Brood) -> Owned {
        self.children.encode(brood.rows.iter().map(Vec::as_slice))
    }

    /// Deletes these parents' children, and answers with what undo needs of each one's.
    pub fn remove(&self, conn: &Conn, parents: &[&Key]) -> Result<Vec<(String, Owned)>> {
        let broods = self.read(conn, parents, false)?;
        let keys: Vec<&Key> = broods.iter().flat_map(|brood| &brood.keys).collect();
        let mut wholes = self.rows.whole(conn, &keys)?.into_iter();
        let places = broods.iter().flat_map(|brood| &brood.places);
        self.write(conn, places.map(|place| (RowWrite::Delete, place.as_str())).collect())?;
        let kept = |brood: &Brood| {
            children::keep(
                &self.children,
                &wholes.by_ref().take(brood.keys.len()).collect::<Vec<_>>(),
            )
        };
        broods.iter().map(kept).collect()
    }

    /// Writes the children of parents that have just been written.
    pub fn follow(&self, conn: &Conn, steps: &mut [Step]) -> Result<()> {
        let mut steps: Vec<(Key, &mut Step)> = (steps.iter_mut())
            .filter(|step| children::is_touched(step.change, self.index))
            .filter_map(|step| Some((step.key.clone()?, step)))
            .collect();
        let broods =
            self.read(conn, &steps.iter().map(|(key, _)| key).collect::<Vec<_>>(), false)?;
        let (mut writes, mut going) = (Vec::new(), Vec::new());
        for ((key, step), brood) in steps.iter().zip(&broods) {
            let own = children::writes(
                &self.children,
                &self.rows.table.info,
                (step.change, self.index),
                key,
                &brood.rows,
            )?;
            going.push(
                own.iter()
                    .filter_map(|(at, write)| at.filter(|_| *write == RowWrite::Delete))
                    .collect::<Vec<_>>(),
            );
            writes.extend(
                own.into_iter().map(|(at, write)| (write, at.map_or("", |at| &brood.places[at]))),
            );
        }
        let keys = broods
            .iter()
            .zip(&going)
            .flat_map(|(brood, going)| going.iter().map(|at| &brood.keys[*at]));
        let mut wholes = self.rows.whole(conn, &keys.collect::<Vec<_>>())?.into_iter();
        for (((_, step), brood), going) in steps.iter_mut().zip(&broods).zip(going) {
            let removed: Vec<_> =
                going.into_iter().map(|at| &brood.rows[at]).zip(wholes.by_ref()).collect();
            children::keep_removed(&self.children, self.slot, &mut step.reversals, &removed)?;
        }
        self.write(conn, writes)
    }

    /// One refused child takes the whole transaction with it, as its parent must not stay without it.
    fn write(&self, conn: &Conn, writes: Vec<(RowWrite, &str)>) -> Result<()> {
        let (changes, places): (Vec<Change>, Vec<&str>) = writes
            .into_iter()
            .map(|(row, place)| (Change { row, ..Change::notes(Link::default()) }, place))
            .unzip();
        let table = &self.children.table;
        for written in
            row_writes::write(conn, &self.rows, &changes.iter().zip(places).collect::<Vec<_>>())?
        {
            match written {
                Written::Done(..) => {}
                Written::Moved => bail!(Failure::Refused(format!(
                    "in `{table}`: a trigger changed a row that was about to be written"
                ))),
                Written::Refused(why) => bail!(Failure::Refused(format!("in `{table}`: {why}"))),
            }
        }
        Ok(())
    }

    /// The name of its trigger function, and the body.
    pub fn capture(&self, tables: &Tables) -> capture::Watch<'_> {
        let (Tables { id, queue, .. }, name) = (tables, &self.children.parent.name);
        let enqueue = |rows: &str| {
            let parent = format!("r.{}", quote(name));
            format!(
                "INSERT INTO {queue} (key) SELECT DISTINCT {parent}::text FROM {rows} AS r WHERE {parent} IS NOT NULL;"
            )
        };
        let (new, old, has_queue, name) =
            (enqueue("new_rows"), enqueue("old_rows"), literal(queue), literal(name));
        let body = format!(
            "
BEGIN
    IF to_regclass({has_queue}) IS NULL THEN
        RETURN NULL;
    END IF;{RING}
    IF TG_OP = 'TRUNCATE' OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = TG_RELID AND attname = {name}) THEN
        -- Have the next run compare everything.
        INSERT INTO {queue} DEFAULT VALUES;
    ELSE
        IF TG_OP != 'DELETE' THEN {new} END IF;
        IF TG_OP != 'INSERT' THEN {old} END IF;
    END IF;
    RETURN NULL;
END
"
        );
        capture::Watch { name: format!("{id}_child{}", self.index), table: &self.rows.table, body }
    }
}
