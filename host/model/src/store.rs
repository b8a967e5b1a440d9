//! The database as the sync core sees it. Calls take batches, so that a server costs few round trips,
//! and none leaves a lock behind.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;

use crate::change::{Change, LoadBatch, Outcome};
use crate::filter::Filter;
use crate::link::{Key, Link, LinkNo, Row, Side};
use crate::mapping::Mapping;
use crate::notes::Reversal;
use crate::record::Micros;
use crate::reference::References;
use crate::report::{RunId, RunReport};
use crate::state::{MappingState, SystemState};
use crate::table::{Layout, TableInfo, Ties};
use crate::term::Term;
use crate::value::Owned;

/// The right to run a system. It ends when dropped, or when its process dies.
pub struct Lease {
    pub system: String,
    /// Rises with each lease. Every commit checks that it is still the latest.
    pub fence: u64,
    pub term: Term,
    pub guard: Box<dyn Send + Sync>,
}

/// A mapping that has been synced, whether or not it is still configured.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredMapping {
    pub system: String,
    pub table: String,
    pub state: MappingState,
}

pub trait Store: Send + Sync {
    /// Takes the lease on a system, or on `table.NAME`. If it is taken, calls `waiting` and waits.
    fn lease(&self, system: &str, waiting: &dyn Fn()) -> Result<Lease>;

    fn table(&self, name: &str) -> Result<Option<TableInfo>>;
    fn ties(&self, table: &str) -> Result<Ties>;
    /// What the database has against a filter on an existing table.
    fn filter_fault(&self, table: &str, filter: &Filter) -> Result<Option<String>>;
    /// For each value, `columns` of up to `most` rows that have it in the column `by`. A table that is
    /// still to be created has none.
    fn look_up(
        &self,
        table: &str,
        by: &str,
        values: &[Owned],
        columns: &[&str],
        most: usize,
    ) -> Result<Vec<Vec<Row>>>;
    fn mappings(&self) -> Result<Vec<StoredMapping>>;
    /// Every system's mapping of one table.
    fn mappings_of(&self, table: &str) -> Result<Vec<StoredMapping>>;

    /// Fails if the database would deny a run of this mapping something, and says what.
    fn check_rights(&self, _: &Layout, _: &Mapping) -> Result<()> {
        Ok(())
    }

    /// Readies a mapping: creates what is missing of its table, bookkeeping and triggers, and saves
    /// `state`. If changes may have been missed, every row is queued. Without a lease the database
    /// is not touched, and what is missing reads as empty.
    fn open(
        &self,
        lease: Option<&Lease>,
        layout: &Layout,
        state: &MappingState,
    ) -> Result<Arc<dyn Mapped>>;

    /// The links of a stored mapping, without its table's columns.
    fn links(
        &self,
        lease: Option<&Lease>,
        system: &str,
        table: &str,
    ) -> Result<Option<Arc<dyn Links>>>;

    /// Starts the first load of a table that does not exist yet.
    fn load(&self, lease: &Lease, run: RunId, layout: &Layout) -> Result<Box<dyn Load>>;

    /// Removes a system's triggers and bookkeeping, for one table or all, and leaves the rows.
    fn detach(&self, lease: &Lease, table: Option<&str>) -> Result<()>;

    fn system_state(&self, system: &str) -> Result<SystemState>;
    fn save_system_state(&self, lease: &Lease, state: &SystemState) -> Result<()>;

    /// Records a run that has no ID yet, and marks the system's unfinished runs as interrupted.
    fn begin_run(&self, lease: &Lease, report: &RunReport) -> Result<RunId>;
    fn finish_run(&self, lease: &Lease, report: &RunReport) -> Result<()>;
    fn run(&self, id: RunId) -> Result<Option<RunReport>>;
    /// Whether anything is kept that undo could take back.
    fn has_history(&self, run: RunId) -> Result<bool>;
    /// The latest runs, newest first, without their adapters' own reports.
    fn runs(&self, system: Option<&str>, limit: usize) -> Result<Vec<RunReport>>;
    /// Forgets the system's runs that started before `runs`, and what undo needs of those before `undo`.
    fn prune(&self, lease: &Lease, runs: Micros, undo: Micros) -> Result<()>;

    fn references(&self) -> Arc<dyn References>;
    fn shelf(&self) -> Result<Box<dyn Shelf>>;
    fn pile(&self) -> Result<Box<dyn Pile>>;
}

/// Which links to select.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Which<'a> {
    /// With a remote write in the journal.
    Journalled,
    /// Whose notes ask the next run to look at them.
    Due,
    /// That have notes.
    Noted,
    /// That have only this side.
    Only(Side),
    /// Of rows that are not flagged, and whose record neither this system nor these others have.
    Unclaimed(&'a [String]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attention {
    Conflict,
    Failure,
    Hold,
}

/// What waits in a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, utoipa::ToSchema)]
pub struct Backlog {
    /// Local changes and decisions for the next run.
    pub pending: u64,
    pub conflicts: u64,
    pub failed: u64,
    pub held_deletes: u64,
    /// Records that an earlier member of the pool contradicts.
    pub overruled: u64,
}

/// Names a link's notes, among those of all mappings.
pub type NoteId = u64;

/// An entry of the change queue. It says where to look, not what changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Queued {
    pub seq: u64,
    pub key: Option<Key>,
    /// The link that its row has, or had when it was deleted.
    pub link: Option<LinkNo>,
    pub at: Option<Micros>,
}

/// Reversals that were kept together.
#[derive(Clone, Debug, PartialEq)]
pub struct HistoryPage {
    pub seq: u64,
    pub reversals: Vec<(LinkNo, Reversal)>,
}

/// All of a mapping's links that need one kind of attention.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Needy {
    pub count: u64,
    /// It changes when one of them comes, goes, or has another matter.
    pub digest: u64,
}

/// One mapping's links.
pub trait Links: Send + Sync {
    fn by_no(&self, numbers: &[LinkNo]) -> Result<Vec<Option<Link>>>;
    fn by_id(&self, ids: &[&str]) -> Result<Vec<Option<Link>>>;
    fn by_key(&self, keys: &[&Key]) -> Result<Vec<Option<Link>>>;

    /// Numbers and digests of the links with a living record, in order. Only an empty page is the last.
    fn digests(&self, after: LinkNo, limit: usize) -> Result<Vec<(LinkNo, Option<u64>)>>;
    /// IDs of living records, in the order of their bytes.
    fn ids(&self, after: Option<&str>, limit: usize) -> Result<Vec<String>>;
    /// How many pairs there are, counting no further than `limit`.
    fn count_pairs(&self, limit: u64) -> Result<u64>;

    fn backlog(&self) -> Result<Backlog>;
    fn needy(&self, attention: Attention) -> Result<Needy>;
    fn needing(
        &self,
        attention: Attention,
        after: NoteId,
        limit: usize,
    ) -> Result<Vec<(NoteId, Link)>>;
    fn save_notes(&self, links: &[Link]) -> Result<()>;
}

/// One mapping's table, with its links and queue.
pub trait Mapped: Links {
    /// How many changes are best applied at once.
    fn batch_size(&self) -> usize {
        1000
    }

    /// Rows by key. It stops early, after one at least, when they weigh more than `budget`.
    fn rows(&self, keys: &[&Key], budget: usize) -> Result<Vec<Option<Row>>>;
    fn has_rows(&self) -> Result<bool>;
    fn select(&self, which: Which, after: LinkNo, limit: usize) -> Result<Vec<LinkNo>>;
    /// For each key, whether its latch keeps it from being pushed.
    fn latched(&self, keys: &[&Key]) -> Result<Vec<bool>>;

    /// Queues every row and every link.
    fn queue_all(&self) -> Result<()>;
    fn queued(&self, after: u64, limit: usize) -> Result<Vec<Queued>>;

    /// Applies the changes that are not stale or refused. One that opens a journal entry makes the
    /// commit survive a power cut. What it writes is not queued for this mapping.
    fn apply(&self, run: RunId, changes: &[&Change]) -> Result<Vec<Outcome>>;

    /// Saves the state and drops these queue entries, making all before it durable.
    fn commit(&self, state: &MappingState, drained: &[RangeInclusive<u64>]) -> Result<()>;

    /// What a run did, the latest first.
    fn history(&self, run: RunId, before: Option<u64>) -> Result<Option<HistoryPage>>;
    /// Drops a page, and saves the notes of the links that now carry its reversals. Some are new.
    fn take_history(&self, seq: u64, links: &[Link]) -> Result<()>;
}

/// The first load of a table. Nobody sees the table until it is finished.
pub trait Load {
    fn append(&mut self, batch: &LoadBatch) -> Result<()>;

    /// Publishes the table with its triggers. An ID that came twice with the same digest is kept
    /// once; with different ones it is left out, and passed to `twin`.
    fn finish(
        self: Box<Self>,
        state: &MappingState,
        twin: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Loaded>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loaded {
    pub rows: u64,
}

/// Where an entry stands on its shelf, counting from 1 in the order of arrival.
pub type Position = u64;

/// A private map that spills to a temporary file, so that a run's memory does not grow with its work.
pub trait Shelf: Send {
    /// Adds an entry, or replaces its value and keeps its position.
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<Position>;
    /// Adds an entry, unless there is one with its key.
    fn put_new(&mut self, key: &[u8], value: &[u8]) -> Result<Option<Position>>;
    fn get(&self, key: &[u8]) -> Result<Option<(Position, Vec<u8>)>>;
    fn key_at(&self, position: Position) -> Result<Option<Vec<u8>>>;
    /// Keys and values in the order of the keys' bytes.
    fn sorted(&self, after: &[u8], limit: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>>;
}

/// A private set that spills likewise, and is sorted only when it is read. Keeping entries in order as
/// they come would cost a read and a write of the disk for each.
pub trait Pile: Send {
    fn add(&mut self, entry: &[u8]) -> Result<()>;
    /// Visits each entry once, in the order of their bytes.
    fn each(&self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}
