//! Wraps the real store, so that the world takes a step before each call and sees each write.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use esa_model::change::{Change, LoadBatch, Outcome, RowWrite};
use esa_model::filter::Filter;
use esa_model::link::{Key, Link, LinkNo, Row};
use esa_model::record::Micros;
use esa_model::reference::References;
use esa_model::report::{RunId, RunReport};
use esa_model::state::{MappingState, SystemState};
use esa_model::store::*;
use esa_model::table::{Layout, TableInfo, Ties};
use esa_model::value::Owned;

use crate::chance::{Fault, Kind};
use crate::shelf::MemoryShelf;
use crate::world::Shared;

thread_local! {
    /// Loads whose process has died, and which therefore do not get to tidy up.
    static ABANDONED: RefCell<Vec<Box<dyn Load>>> = const { RefCell::new(Vec::new()) };
}

pub fn forget_abandoned_loads() {
    ABANDONED.take();
}

fn step<T>(
    world: &Shared,
    call: &'static str,
    kind: Kind,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let fault = world.lock_after_paging().step(call, kind);
    match fault {
        None => work(),
        Some(Fault::Crash) => bail!("the process has died"),
        Some(Fault::Lost(_)) => work().and_then(|_| bail!("the database went away")),
        Some(_) => bail!("the disk is full"),
    }
}

/// Methods that only take a step and pass the call on.
macro_rules! pass_on {
    ($($kind:ident $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> Result<$result> {
            step(&self.world, stringify!($name), Kind::$kind, || self.inner.$name($($argument),*))
        }
    )*};
}

pub struct WatchedStore {
    pub world: Shared,
    pub inner: Arc<dyn Store>,
    pub own_shelves: bool,
    /// The columns that runs add to the table. Once it has them, it is not described anew.
    pub flags: Vec<String>,
    pub table: OnceLock<TableInfo>,
}

impl Store for WatchedStore {
    pass_on! {
        Routine lease(system: &str, waiting: &dyn Fn()) -> Lease;
        Routine ties(table: &str) -> Ties;
        Routine filter_fault(table: &str, filter: &Filter) -> Option<String>;
        Routine look_up(table: &str, by: &str, values: &[Owned], columns: &[&str], most: usize) -> Vec<Vec<Row>>;
        Routine mappings() -> Vec<StoredMapping>;
        Routine pile() -> Box<dyn Pile>;
        Routine mappings_of(table: &str) -> Vec<StoredMapping>;
        Routine links(lease: Option<&Lease>, system: &str, table: &str) -> Option<Arc<dyn Links>>;
        Routine detach(lease: &Lease, table: Option<&str>) -> ();
        Routine system_state(system: &str) -> SystemState;
        Routine save_system_state(lease: &Lease, state: &SystemState) -> ();
        Routine begin_run(lease: &Lease, report: &RunReport) -> RunId;
        Routine finish_run(lease: &Lease, report: &RunReport) -> ();
        Routine run(id: RunId) -> Option<RunReport>;
        Routine has_history(run: RunId) -> bool;
        Routine runs(system: Option<&str>, limit: usize) -> Vec<RunReport>;
        Routine prune(lease: &Lease, runs: Micros, undo: Micros) -> ();
    }

    fn table(&self, name: &str) -> Result<Option<TableInfo>> {
        step(&self.world, "table", Kind::Routine, || {
            if let Some(info) = self.table.get() {
                return Ok(Some(info.clone()));
            }
            let info = self.inner.table(name)?;
            let complete = |info: &&TableInfo| {
                self.flags.iter().all(|flag| info.columns.iter().any(|column| column.name == *flag))
            };
            info.iter().filter(complete).for_each(|info| drop(self.table.set(info.clone())));
            Ok(info)
        })
    }

    fn open(
        &self,
        lease: Option<&Lease>,
        layout: &Layout,
        state: &MappingState,
    ) -> Result<Arc<dyn Mapped>> {
        let inner =
            step(&self.world, "open", Kind::Routine, || self.inner.open(lease, layout, state))?;
        let mut world = self.world.lock();
        if world.rows.is_none() {
            world.watch_table();
        }
        Ok(Arc::new(WatchedTable { world: self.world.clone(), inner }))
    }

    fn load(&self, lease: &Lease, run: RunId, layout: &Layout) -> Result<Box<dyn Load>> {
        let inner = step(&self.world, "load", Kind::Store, || self.inner.load(lease, run, layout))?;
        Ok(Box::new(WatchedLoad { world: self.world.clone(), inner: Some(inner) }))
    }

    fn references(&self) -> Arc<dyn References> {
        self.inner.references()
    }

    fn shelf(&self) -> Result<Box<dyn Shelf>> {
        step(&self.world, "shelf", Kind::Routine, || match self.own_shelves {
            true => self.inner.shelf(),
            false => Ok(Box::<MemoryShelf>::default()),
        })
    }
}

struct WatchedTable {
    world: Shared,
    inner: Arc<dyn Mapped>,
}

impl Links for WatchedTable {
    pass_on! {
        Routine by_no(numbers: &[LinkNo]) -> Vec<Option<Link>>;
        Routine by_id(ids: &[&str]) -> Vec<Option<Link>>;
        Routine by_key(keys: &[&Key]) -> Vec<Option<Link>>;
        Routine digests(after: LinkNo, limit: usize) -> Vec<(LinkNo, Option<u64>)>;
        Routine ids(after: Option<&str>, limit: usize) -> Vec<String>;
        Routine count_pairs(limit: u64) -> u64;
        Routine backlog() -> Backlog;
        Routine needy(attention: Attention) -> Needy;
        Routine needing(attention: Attention, after: NoteId, limit: usize) -> Vec<(NoteId, Link)>;
        Store save_notes(links: &[Link]) -> ();
    }
}

impl Mapped for WatchedTable {
    pass_on! {
        Store rows(keys: &[&Key], budget: usize) -> Vec<Option<Row>>;
        Routine has_rows() -> bool;
        Routine select(which: Which, after: LinkNo, limit: usize) -> Vec<LinkNo>;
        Routine latched(keys: &[&Key]) -> Vec<bool>;
        Routine queue_all() -> ();
        Routine queued(after: u64, limit: usize) -> Vec<Queued>;
        Store commit(state: &MappingState, drained: &[RangeInclusive<u64>]) -> ();
        Routine history(run: RunId, before: Option<u64>) -> Option<HistoryPage>;
        Store take_history(seq: u64, links: &[Link]) -> ();
    }

    fn apply(&self, run: RunId, changes: &[&Change]) -> Result<Vec<Outcome>> {
        step(&self.world, "apply", Kind::Apply, || {
            let outcomes = self.inner.apply(run, changes)?;
            let mut world = self.world.lock();
            if changes.iter().any(|change| change.row != RowWrite::None) {
                world.watch_table();
            }
            if outcomes.contains(&Outcome::Stale) {
                world.count("stale change");
            }
            Ok(outcomes)
        })
    }
}

struct WatchedLoad {
    world: Shared,
    inner: Option<Box<dyn Load>>,
}

impl Load for WatchedLoad {
    fn append(&mut self, batch: &LoadBatch) -> Result<()> {
        let inner = self.inner.as_mut().expect("an unfinished load");
        step(&self.world, "append", Kind::Store, || inner.append(batch))
    }

    fn finish(
        mut self: Box<Self>,
        state: &MappingState,
        twin: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Loaded> {
        let world = self.world.clone();
        step(&world, "finish", Kind::Store, || {
            let loaded = self.inner.take().expect("an unfinished load").finish(state, twin)?;
            let mut world = world.lock();
            world.count("first load");
            world.watch_table();
            Ok(loaded)
        })
    }
}

impl Drop for WatchedLoad {
    fn drop(&mut self) {
        if self.world.lock().crashed {
            ABANDONED.with_borrow_mut(|loads| loads.extend(self.inner.take()));
        }
    }
}
