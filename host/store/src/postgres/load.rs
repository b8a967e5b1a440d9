//! The first load of a table that esa creates.
//!
//! Rows go into a hidden table and links into one without keys, each through a connection of its own.
//! The table gets its name and its triggers in one transaction, so an application never sees it
//! unwatched. A record that `COPY` might not store exactly gets only a link that is due, and so takes
//! the usual path afterwards, where it can fail alone.

use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use esa_model::change::LoadBatch;
use esa_model::link::{LinkNo, Side, Standing};
use esa_model::notes::{Notes, Reversal};
use esa_model::report::RunId;
use esa_model::state::MappingState;
use esa_model::store::{Load, Loaded};
use esa_model::table::{Layout, OWN_KEY};

use super::connection::Session;
use super::copy::Rows;
use super::keys::KeyShape;
use super::mappings::{self, Tables};
use super::wire::{Conn, literal};
use super::{capture, catalog, history, link_writes, open};
use crate::sql::{join, quote};
use crate::stored::standing_code;

type Job = Box<dyn Fn(&Conn) -> Result<()> + Send>;

/// A thread that runs each job in a transaction, until one fails.
struct Lane(Option<(SyncSender<Job>, JoinHandle<Result<()>>)>);

impl Lane {
    fn start(session: &Session) -> Result<Lane> {
        let (session, (sender, jobs)) = (session.clone(), sync_channel::<Job>(1));
        let work = move || jobs.iter().try_for_each(|job| session.write(&job));
        Ok(Lane(Some((sender, std::thread::Builder::new().name("load".into()).spawn(work)?))))
    }

    fn send(&mut self, job: impl Fn(&Conn) -> Result<()> + Send + 'static) -> Result<()> {
        let (sender, _) = self.0.as_ref().context("the load has failed")?;
        sender.send(Box::new(job)).or_else(|_| self.finish())
    }

    fn finish(&mut self) -> Result<()> {
        let (sender, thread) = self.0.take().context("the load has failed")?;
        drop(sender);
        thread.join().map_err(|_| anyhow!("a thread of the load panicked"))?
    }
}

pub struct FirstLoad {
    session: Session,
    run: RunId,
    layout: Layout,
    tables: Tables,
    rows: Lane,
    links: Lane,
    /// For each column, whether its timestamps have a zone.
    zoned: Vec<Option<bool>>,
    /// Rows and links are numbered alike.
    last: LinkNo,
    loaded: u64,
    finished: bool,
}

impl FirstLoad {
    pub fn start(session: Session, run: RunId, layout: &Layout) -> Result<Self> {
        let tables = session.write(|conn| {
            open::new_name(conn, layout)?;
            let tables = mappings::register(conn, &layout.system, &layout.table, &KeyShape::own())?;
            open::create_table(conn, &tables.hidden(), "NOT NULL", layout).map(|()| tables)
        })?;
        let (rows, links) = (Lane::start(&session)?, Lane::start(&session)?);
        let (zoned, layout) = (vec![None; layout.columns.len()], layout.clone());
        Ok(FirstLoad {
            session,
            run,
            layout,
            tables,
            rows,
            links,
            zoned,
            last: 0,
            loaded: 0,
            finished: false,
        })
    }

    /// Removes the rows of IDs that came more than once, except one of each set of equal ones.
    fn remove_twins(&self, conn: &Conn, twin: &mut dyn FnMut(&str) -> Result<()>) -> Result<u64> {
        let (Tables { id, links, .. }, hidden) = (&self.tables, self.tables.hidden());
        let twins = format!(
            "SELECT id, CASE WHEN min(digest) = max(digest) THEN min(link) END AS kept
             FROM {links} GROUP BY id HAVING count(*) > 1"
        );
        conn.each(&format!("SELECT id FROM ({twins}) AS twins WHERE kept IS NULL"), &[], |row| {
            twin(str::from_utf8(row.try_get(0)?)?)
        })?;
        let sql = format!(
            "WITH surplus AS (
                 DELETE FROM {links} AS l USING ({twins}) AS twins
                 WHERE l.id = twins.id AND link IS DISTINCT FROM kept RETURNING link
             ), notes AS (
                 DELETE FROM esa_notes WHERE mapping = {id} AND link IN (SELECT link FROM surplus)
             )
             DELETE FROM {hidden} WHERE {OWN_KEY} IN (SELECT link FROM surplus)"
        );
        conn.execute(&sql, &[])
    }

    fn publish(&self, conn: &Conn, index: &str, state: &MappingState) -> Result<()> {
        let FirstLoad { tables, layout, .. } = self;
        let (Tables { id, links, .. }, hidden) = (tables, tables.hidden());
        mappings::forget_table(conn, &layout.table)?;
        tables.constrain(conn)?;
        let zoneless =
            layout.columns.iter().zip(&self.zoned).filter(|(_, zoned)| **zoned == Some(false));
        let retype = join(zoneless, "", |_, (column, _)| {
            format!(", ALTER {} TYPE timestamp", quote(&column.name))
        });
        let ((schema, name), next) = (open::new_name(conn, layout)?, self.last + 1);
        // In UTC the two timestamp types hold the same bytes, so retyping rewrites nothing.
        conn.script(&format!(
            "SET LOCAL TimeZone = 'UTC';
             UPDATE {links} SET digest = NULL WHERE key IS NULL;
             SELECT setval({}, {next}, false);
             ALTER TABLE {hidden} ADD PRIMARY KEY USING INDEX {index}{retype};
             ALTER TABLE {hidden} SET SCHEMA {schema};
             ALTER TABLE {schema}.esa_load_{id} RENAME TO {name};
             ALTER TABLE {schema}.{name} ALTER {OWN_KEY} ADD GENERATED BY DEFAULT AS IDENTITY (START {next})",
            literal(&format!("{links}_seq"))
        ))?;
        capture::install(conn, tables, &catalog::described(conn, &layout.table)?)?;
        mappings::save_state(conn, tables, state)
    }
}

impl Load for FirstLoad {
    fn append(&mut self, batch: &LoadBatch) -> Result<()> {
        let (count, width) = (batch.ids.len(), self.layout.columns.len());
        let mut rows = Rows::with_capacity(count * (width + 1) * 16);
        let mut links = Rows::with_capacity(count * (width * 6 + 80));
        let (mut reversals, mut put_off, mut key) =
            (Vec::with_capacity(count), Vec::new(), Vec::new());
        for row in 0..count {
            self.last += 1;
            let (no, start) = (self.last, rows.start(width + 1));
            rows.field(&no.to_be_bytes());
            let mut columns = self.layout.columns.iter().zip(&mut self.zoned).enumerate();
            let fits = columns.all(|(i, (column, zoned))| {
                rows.value(&batch.cells.get(row * width + i), column.kind, zoned).is_some()
            });
            let standing = if fits { Standing::Paired } else { Standing::Single };
            links.start(6);
            links.field(&no.to_be_bytes());
            links.field(&batch.digests[row].to_be_bytes());
            links.field(&(standing_code(standing) as i16).to_be_bytes());
            links.field(batch.ids.get(row).as_bytes());
            if fits {
                key.clear();
                write!(key, "{no}")?;
                links.field(&key);
                links.field(batch.baselines.get(row));
                let digest = batch.undo_digests[row];
                reversals.push((no, Reversal::Remove { side: Side::Local, digest }));
            } else {
                rows.take_back(start);
                links.null();
                links.field(crate::stored::NO_BASELINE);
                put_off.push(no);
            }
        }
        self.loaded += reversals.len() as u64;

        let (tables, run, rows, links) =
            (self.tables.clone(), self.run, rows.finish(), links.finish());
        let columns =
            join(&self.layout.columns, "", |_, column| format!(", {}", quote(&column.name)));
        let sql =
            format!("COPY {} ({OWN_KEY}{columns}) FROM STDIN (FORMAT binary)", tables.hidden());
        self.rows.send(move |conn| conn.copy(&sql, rows.clone()))?;
        self.links.send(move |conn| {
            conn.copy(&format!("COPY {} FROM STDIN (FORMAT binary)", tables.links), links.clone())?;
            let due = Notes { retry: true, ..Notes::default() };
            let notes: Vec<_> = put_off.iter().map(|no| (*no, &due)).collect();
            link_writes::write_notes(conn, &tables, &notes)?;
            history::append(conn, &tables, run, &reversals)
        })
    }

    fn finish(
        mut self: Box<Self>,
        state: &MappingState,
        twin: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Loaded> {
        // The index stays with the table for good, so its name may not be one that comes round again.
        let (hidden, index) = (self.tables.hidden(), format!("esa_key_{:016x}", fastrand::u64(..)));
        let index_rows = format!("CREATE UNIQUE INDEX {index} ON {hidden} ({OWN_KEY})");
        self.rows.send(move |conn| conn.script(&index_rows))?;
        self.links.finish()?;
        let tables = self.tables.clone();
        self.rows.send(move |conn| tables.index(conn, "link"))?;
        let index_ids = |conn: &Conn| self.tables.index(conn, "id");
        let has_twins = self.session.write(|conn| conn.attempt(|| index_ids(conn)))?.is_err();
        self.session.write(|conn| self.tables.index(conn, "key"))?;
        self.rows.finish()?;
        let mut removed = 0;
        if has_twins {
            removed = self.session.write(|conn| self.remove_twins(conn, twin))?;
            self.session.write(|conn| self.tables.index(conn, "id"))?;
        }
        self.session.write(|conn| self.publish(conn, &index, state))?;
        self.finished = true;
        Ok(Loaded { rows: self.loaded - removed })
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
