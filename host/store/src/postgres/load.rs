//! The first load of a table that esa creates.
//!
//! Rows go into a hidden table and links into packed blocks, each through a connection of its own.
//! The table gets its name and its triggers in one transaction, so an application never sees it
//! unwatched. A record that `COPY` might not store exactly gets only a link that is due, and so takes
//! the usual path afterwards, where it can fail alone.

use std::collections::BTreeMap;
use std::mem::take;

use anyhow::Result;
use esa_model::change::LoadBatch;
use esa_model::link::{LinkNo, Side, Standing};
use esa_model::notes::{Notes, Reversal};
use esa_model::report::RunId;
use esa_model::state::MappingState;
use esa_model::store::{Load, Loaded};
use esa_model::table::{Layout, OWN_KEY};
use roaring::RoaringTreemap;

use super::connection::Session;
use super::copy::Rows;
use super::id_sort::{Entry, IdSort};
use super::keys::KeyShape;
use super::lane::Lane;
use super::mappings::{self, ANY_GIVEN, Tables};
use super::packing::{self, Directory};
use super::wire::{Conn, literal};
use super::{capture, catalog, history, link_writes, open};
use crate::sql::{join, quote};
use crate::stored::{NO_BASELINE, standing_code};

/// How much is sent at once.
const SENT_BYTES: usize = 2 << 20;
/// Links that are removed by one statement.
const REMOVALS: usize = 10_000;

/// What waits to be sent.
#[derive(Default)]
struct Unsent {
    rows: Rows,
    blocks: Rows,
    /// A page for each batch.
    history: Vec<Vec<(LinkNo, Reversal)>>,
    /// The IDs of the records that do not fit.
    put_off: BTreeMap<LinkNo, Vec<u8>>,
}

pub struct FirstLoad {
    session: Session,
    run: RunId,
    layout: Layout,
    /// Rows and links are numbered alike, up to `packed`.
    tables: Tables,
    unsent: Unsent,
    rows: Lane,
    links: Lane,
    ids: IdSort,
    /// For each column, whether its timestamps have a zone.
    zoned: Vec<Option<bool>>,
    loaded: u64,
    finished: bool,
}

impl FirstLoad {
    pub fn start(session: Session, run: RunId, layout: &Layout) -> Result<Self> {
        let ids = IdSort::new()?;
        let tables = session.write(|conn| {
            open::new_name(conn, layout)?;
            let tables = mappings::register(conn, &layout.system, &layout.table, &KeyShape::own())?;
            packing::create(conn, &tables)?;
            open::create_table(conn, &tables.hidden(), "NOT NULL", layout).map(|()| tables)
        })?;
        let (rows, links) = (Lane::start(&session)?, Lane::start(&session)?);
        let (zoned, layout) = (vec![None; layout.columns.len()], layout.clone());
        Ok(FirstLoad {
            session,
            run,
            layout,
            tables,
            unsent: Unsent::default(),
            rows,
            links,
            ids,
            zoned,
            loaded: 0,
            finished: false,
        })
    }

    /// Adds the rows that fit, and answers with the numbers of the others.
    fn add_rows(&mut self, batch: &LoadBatch, first: LinkNo) -> Vec<LinkNo> {
        let (count, width) = (batch.ids.len(), self.layout.columns.len());
        let (rows, mut put_off) = (&mut self.unsent.rows, Vec::new());
        for (row, no) in (0..count).zip(first..) {
            let start = rows.start(width + 1);
            rows.field(&no.to_be_bytes());
            let mut columns = self.layout.columns.iter().zip(&mut self.zoned).enumerate();
            let fits = columns.all(|(i, (column, zoned))| {
                rows.value(&batch.cells.get(row * width + i), column.kind, zoned).is_some()
            });
            if !fits {
                rows.take_back(start);
                put_off.push(no);
            }
        }
        put_off
    }

    fn add_links(&mut self, batch: &LoadBatch, first: LinkNo, put_off: &[LinkNo]) {
        packing::pack(&mut self.unsent.blocks, batch, first, put_off);
        let id = |no: &LinkNo| (*no, batch.ids.get((no - first) as usize).into());
        self.unsent.put_off.extend(put_off.iter().map(id));
        let reversals = (first..)
            .zip(&batch.undo_digests)
            .filter(|(no, _)| put_off.binary_search(no).is_err())
            .map(|(no, &digest)| (no, Reversal::Remove { side: Side::Local, digest }));
        self.unsent.history.push(reversals.collect());
    }

    fn send(&mut self) -> Result<()> {
        let Unsent { rows, blocks, history, put_off } = &mut self.unsent;
        let columns = join(&self.layout.columns, "", |_, one| format!(", {}", quote(&one.name)));
        let (into, rows) = (format!("{} ({OWN_KEY}{columns})", self.tables.hidden()), rows.take());
        self.rows.send(move |conn| conn.copy(&into, rows.clone()))?;
        let (blocks, history, put_off) = (blocks.take(), take(history), take(put_off));
        let (tables, run) = (self.tables.clone(), self.run);
        self.links.send(move |conn| {
            conn.copy(&tables.blocks(), blocks.clone())?;
            keep_for_later(conn, &tables, &put_off)?;
            history.iter().try_for_each(|page| history::append(conn, &tables, run, page))
        })
    }

    /// Writes the directory of IDs. Answers with the links of IDs that came more than once, except
    /// one of each set of equal ones.
    fn send_directory(
        &mut self,
        twin: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<RoaringTreemap> {
        let FirstLoad { tables, links, ids, .. } = self;
        let mut send = |directory: &mut Directory| {
            let (into, blocks) = (tables.directory(), directory.take());
            links.send(move |conn| conn.copy(&into, blocks.clone()))
        };
        let (mut directory, mut surplus) = (Directory::default(), RoaringTreemap::new());
        let mut first = Entry::default();
        ids.each(|Entry { id, no, digest }| {
            if first.no != 0 && first.id == *id {
                surplus.insert(*no);
                if first.digest != *digest && surplus.insert(first.no) {
                    twin(str::from_utf8(id)?)?;
                }
                return Ok(());
            }
            first.id.clone_from(id);
            (first.no, first.digest) = (*no, *digest);
            directory.add(id, *no);
            if directory.len() > SENT_BYTES { send(&mut directory) } else { Ok(()) }
        })?;
        send(&mut directory).map(|()| surplus)
    }

    /// Answers with how many of these links had a row.
    fn remove(&self, conn: &Conn, numbers: &[LinkNo]) -> Result<u64> {
        link_writes::forget(conn, &self.tables, numbers)?;
        let sql = format!("DELETE FROM {} WHERE {OWN_KEY} = {ANY_GIVEN}", self.tables.hidden());
        conn.execute(&sql, &[&numbers.iter().map(|no| *no as i64).collect::<Vec<_>>()])
    }

    fn publish(&self, conn: &Conn, index: &str, state: &MappingState) -> Result<()> {
        let FirstLoad { tables, layout, .. } = self;
        let (Tables { id, links, packed, .. }, hidden) = (tables, tables.hidden());
        mappings::forget_table(conn, &layout.table)?;
        tables.index_ids(conn)?;
        let zoneless =
            layout.columns.iter().zip(&self.zoned).filter(|(_, zoned)| **zoned == Some(false));
        let retype = join(zoneless, "", |_, (column, _)| {
            format!(", ALTER {} TYPE timestamp", quote(&column.name))
        });
        let ((schema, name), next) = (open::new_name(conn, layout)?, packed + 1);
        // In UTC the two timestamp types hold the same bytes, so retyping rewrites nothing.
        conn.script(&format!(
            "SET LOCAL TimeZone = 'UTC';
             UPDATE esa_mappings SET packed = {packed} WHERE id = {id};
             SELECT setval({}, {next}, false);
             ALTER TABLE {hidden} ADD PRIMARY KEY USING INDEX {index}{retype};
             ALTER TABLE {hidden} SET SCHEMA {schema};
             ALTER TABLE {schema}.esa_load_{id} RENAME TO {name};
             ALTER TABLE {schema}.{name} ALTER {OWN_KEY} ADD GENERATED BY DEFAULT AS IDENTITY (START {next})",
            literal(&format!("{links}_seq"))
        ))?;
        capture::install(conn, tables, &catalog::described(conn, &layout.table)?, &[])?;
        mappings::save_state(conn, tables, state)
    }
}

/// Gives records a link that has no row, and is due.
fn keep_for_later(conn: &Conn, tables: &Tables, ids: &BTreeMap<LinkNo, Vec<u8>>) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let sql = format!(
        "INSERT INTO {} (standing, baseline, link, id) SELECT $1, $2, * FROM unnest($3, $4)",
        tables.links
    );
    let (numbers, bytes): (Vec<_>, Vec<_>) = ids.iter().map(|(no, id)| (*no as i64, &**id)).unzip();
    conn.execute(&sql, &[&standing_code(Standing::Single), &NO_BASELINE, &numbers, &bytes])?;
    let due = Notes { retry: true, ..Notes::default() };
    link_writes::write_notes(conn, tables, &ids.keys().map(|no| (*no, &due)).collect::<Vec<_>>())
}

impl Load for FirstLoad {
    fn append(&mut self, batch: &LoadBatch) -> Result<()> {
        let first = self.tables.packed as LinkNo + 1;
        self.tables.packed += batch.ids.len() as i64;
        let put_off = self.add_rows(batch, first);
        self.loaded += (batch.ids.len() - put_off.len()) as u64;
        self.add_links(batch, first, &put_off);
        if self.unsent.rows.len() + self.unsent.blocks.len() > SENT_BYTES {
            self.send()?;
        }
        let mut entries = batch.ids.iter().zip(first..).zip(&batch.digests);
        entries.try_for_each(|((id, no), digest)| self.ids.add(id, no, *digest))
    }

    fn finish(
        mut self: Box<Self>,
        state: &MappingState,
        twin: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Loaded> {
        self.send()?;
        // The index stays with the table for good, so its name may not be one that comes round again.
        let (hidden, index) = (self.tables.hidden(), format!("esa_key_{:016x}", fastrand::u64(..)));
        let index_rows = format!("CREATE UNIQUE INDEX {index} ON {hidden} ({OWN_KEY})");
        self.rows.send(move |conn| conn.script(&index_rows))?;
        let mut surplus = self.send_directory(twin)?.into_iter().peekable();
        self.links.finish()?;
        self.rows.finish()?;
        while surplus.peek().is_some() {
            let numbers: Vec<LinkNo> = surplus.by_ref().take(REMOVALS).collect();
            self.loaded -= self.session.write(|conn| self.remove(conn, &numbers))?;
        }
        self.session.write(|conn| self.publish(conn, &index, state))?;
        self.finished = true;
        Ok(Loaded { rows: self.loaded })
    }
}

impl Drop for FirstLoad {
    fn drop(&mut self) {
        if self.finished {
            return;
        }
        drop((self.rows.finish(), self.links.finish()));
        let remove = |conn: &Conn| {
            mappings::remove_where(conn, "id = $1 AND state IS NULL", &[&self.tables.id])
        };
        if let Err(error) = self.session.write(remove) {
            tracing::debug!("the unfinished load stays until the next run: {error:#}");
        }
    }
}
