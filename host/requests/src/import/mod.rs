//! An import: runs of the sync core that pull from an adapter whose listing is the request's items.
//!
//! A record's ID is made of its identifying values, so a later request finds the row by its link.
//! Without `identify` it is the item's own number, so doing an item again never adds a second row.

mod adapter;
mod feed;
mod offer;

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use esa_model::adapter::Access;
use esa_model::convert::Mark;
use esa_model::link::Link;
use esa_model::mapping::{Mapping, System};
use esa_model::process::{Format, Process};
use esa_model::store::{Attention, Lease, Store};
use esa_sync::{Job, Options, survey};

use self::adapter::{Payload, lock};
use self::feed::Feed;
use self::offer::Offer;
pub use self::offer::known_names;
use crate::Host;
use crate::payload::Shape;
use crate::turn::{Turn, failure, finished};

/// How many cycles the core allows a run. If it needs them all, items may be left over.
const MOST_CYCLES: u32 = 5;
const MOST_QUEUED: u64 = 100_000;

pub fn identifies(mapping: &Mapping) -> bool {
    mapping.identify.as_ref().is_some_and(|columns| !columns.is_empty())
}

fn system(process: &Process, shape: &Shape) -> System {
    let mut system = process.system();
    if shape.format != Format::Csv {
        system.formats.decimal = Some(Mark::Point);
    }
    system
}

pub fn check(
    host: &dyn Host,
    store: &dyn Store,
    process: &Process,
    table: &str,
    mapping: &Mapping,
) -> Result<()> {
    let hooks = host.hooks(process)?;
    // Otherwise a payload decides what the columns are.
    if mapping.fields.is_none() && store.table(table)?.is_none_or(|table| table.is_own()) {
        return Ok(());
    }
    let (shape, system) = (Shape::default(), process.system());
    let offer = Arc::new(Offer::new(store, process, table, mapping, &shape)?);
    let payload = Payload { offer, listed: None };
    let job = Job { hooks: hooks.as_deref(), ..Job::new(&system, &payload, store) };
    survey::with_system(&job, Access::ReadOnly, |survey| survey.check().map(drop))
}

/// The application's writes queue up between imports. Links that only identify can be made again, so
/// when there are many, they go with their triggers.
pub fn let_go(store: &dyn Store, process: &Process, table: &str, mapping: &Mapping) -> Result<()> {
    let system = process.system().name;
    let Some(links) = store.links(None, &system, table)?.filter(|_| identifies(mapping)) else {
        return Ok(());
    };
    let backlog = links.backlog()?;
    if backlog.pending > MOST_QUEUED && backlog.conflicts + backlog.held_deletes == 0 {
        let _import = store.lease(&format!("request.{}", process.name), &|| {})?;
        store.detach(&store.lease(&system, &|| {})?, Some(table))?;
    }
    Ok(())
}

pub fn run(turn: &mut Turn, table: &str, mapping: &Mapping) -> Result<()> {
    let (host, store, process) = (turn.desk.host, turn.desk.store, turn.process);
    let (mut items, hooks) = (turn.items()?, host.hooks(process)?);
    let system = system(process, &items.shape);
    let options = Options { import: true, retention: host.retention(), ..Options::default() };
    loop {
        // A run's failures are read and cleared before the process's next run.
        let lease = store.lease(&format!("request.{}", process.name), &|| {})?;
        let offer = Arc::new(Offer::new(store, process, table, mapping, &items.shape)?);
        items.allow(turn.commit_every);
        let feed = Feed::new(turn.hold.claim.request, offer.clone(), items, store.shelf()?);
        let feed = Arc::new(Mutex::new(feed));
        let payload = Payload { offer, listed: Some((feed.clone(), turn.hold.clone())) };
        let job = Job { hooks: hooks.as_deref(), ..Job::new(&system, &payload, store) };
        let mut more = !lock(&feed).is_empty()?;
        while more {
            let report = finished(esa_sync::run(&job, &options))?;
            ensure!(report.cycles < MOST_CYCLES, "rows kept changing while they were imported");
            let (written, mut feed) = (&mut turn.progress.written, lock(&feed));
            for pulled in report.tables.iter().map(|table| table.pulled) {
                written.created += pulled.created;
                written.updated += pulled.updated;
                written.deleted += pulled.deleted;
            }
            collect_failures(store, &lease, &system.name, table, &mut feed)?;
            more = feed.next_round(&mut turn.progress.failures)?;
        }
        drop(payload);
        items = Feed::end(feed)?;
        turn.commit(items.reached())?;
        if items.is_through() {
            return Ok(());
        }
    }
}

/// Moves failures from the links to their items. Left there, every later run would try them again.
fn collect_failures(
    store: &dyn Store,
    lease: &Lease,
    system: &str,
    table: &str,
    feed: &mut Feed,
) -> Result<()> {
    let Some(links) = store.links(Some(lease), system, table)? else { return Ok(()) };
    for attention in [Attention::Failure, Attention::Conflict, Attention::Hold] {
        let mut after = 0;
        loop {
            let page = links.needing(attention, after, 1000)?;
            let Some((last, _)) = page.last() else { break };
            after = *last;
            let mut page: Vec<Link> = page.into_iter().map(|(_, link)| link).collect();
            for Link { id, notes, .. } in &mut page {
                let why = match (notes.failure.take(), &notes.hold) {
                    (Some(problem), _) => problem.to_string(),
                    (None, Some(hold)) => format!("{}; `esa deletes` can approve it", hold.reason),
                    (None, None) => "it looks damaged by a spreadsheet; see `esa conflicts`".into(),
                };
                let number = id.as_deref().and_then(|id| feed.take_number(id));
                feed.failures.extend(number.map(|number| failure(number, why)));
            }
            if attention == Attention::Failure {
                links.save_notes(&page)?;
            }
        }
    }
    Ok(())
}
