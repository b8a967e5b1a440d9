//! The executor: loads items, has them planned, and carries out the steps.
//!
//! All work takes one path, a batch at a time: load, plan, apply locally with the journal, send,
//! settle. What turns out stale goes round again.

mod apply;
mod cascades;
mod dry_run;
mod fetch;
mod guard;
mod hooks;
mod load;
mod matching;
mod pairing;
mod phases;
mod pool;
mod prompt;
mod push;
mod queue;
mod request;
mod retry;
mod undo;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use esa_model::change::{Change, Fate, RowWrite};
use esa_model::link::LinkNo;
use esa_model::notes::Incoming;
use esa_model::record::Problem;
use esa_model::report::{RunId, TableReport};
use esa_model::state::MappingState;
use esa_model::store::{Mapped, Shelf};

pub use phases::{Outcome, sync_table};
pub use pool::Membership;
pub use request::Rows;

use self::guard::{Admission, Guard};
use crate::cycle::Cycle;
use crate::plan::{self, Item, Plan, Search, Step};
use crate::pull::scan::Findings;
use crate::rules::Rules;
use crate::session::Session;
use crate::ticket::{Ticket, Tickets};
use crate::translate::Translator;

/// How often a record that keeps changing is planned in one pass.
const ROUNDS: usize = 6;
/// Tickets whose records are read together.
const READ_BATCH: usize = 10_000;
/// Without locks, a record has to be written soon after it was read.
const UNLOCKED_READ_BATCH: usize = 32;

/// An item, and what the planner made of it. Each is about a kilobyte, and is often passed on.
struct Planned {
    ticket: Ticket,
    item: Box<Item>,
    step: Box<Step>,
}

/// One mapping during one cycle.
struct Executor<'a, 's> {
    cycle: &'a Cycle<'a>,
    session: &'a mut Session<'s>,
    report: &'a mut TableReport,
    warnings: Vec<String>,
    /// None in a dry run.
    run: Option<RunId>,
    rules: Rules,
    fields: Vec<String>,
    state: MappingState,
    mapped: Arc<dyn Mapped>,
    findings: Findings,
    /// Small things by ticket or ID, each kind under a prefix of its own: see [`Executor::note`].
    shelf: Box<dyn Shelf>,
    /// The keys of rows without a link.
    keys: Box<dyn Shelf>,
    guard: Guard,
    pool: pool::Rivals,

    /// Set while items with one side wait to be matched, and collects them.
    loose: Option<Tickets>,
    /// Rows that have been matched to a record.
    matched: Tickets,
    ambiguous: Tickets,
    /// Deleted rows whose latch is closed.
    latched: Tickets,
    retry: Tickets,
    /// Links with one side that were planned before the matching was done.
    postponed: Tickets,
    /// What a constraint refused, or what refers to something that is not there.
    refused: Tickets,
    delayed: Tickets,
    answers: HashMap<LinkNo, Incoming>,
    /// How many items the last batch held before it grew too heavy.
    batch_size: usize,
    /// Counts batches of reads.
    reads: u64,
    deletions: Deletions,
    /// Take each batch from its end.
    backwards: bool,
    applied: bool,
    sent: bool,
    search: Search,
    /// Rows without a link that were not under their keys when they were to be matched.
    moved: Tickets,
    /// Something is not accounted for, so the checkpoint and the queue stay.
    unfinished: bool,
    /// Only another listing can show what became of a create, or of a match that fell apart.
    wants_listing: bool,
}

/// When a mapping's deletions happen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deletions {
    Now,
    /// After those of the tables that refer to it.
    Later,
    /// Likewise, and there are some.
    Deferred,
}

/// The kinds of entry on [`Executor::shelf`].
#[derive(Clone, Copy)]
enum Note {
    Partner,
    EditedAt,
    Token,
    ChosenId,
}

impl Executor<'_, '_> {
    fn translator(&mut self) -> Translator<'_> {
        let (store, hooks) = (self.cycle.job.store, self.session.hooks.as_mut());
        Translator { store, rules: &self.rules, hooks, pretends: self.run.is_none() }
    }

    /// A report keeps only the first few.
    fn warn(&mut self, warning: String) {
        if self.warnings.len() < 100 && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn note(&mut self, kind: Note, key: &[u8], value: &impl serde::Serialize) -> Result<()> {
        self.shelf.put(&[&[kind as u8], key].concat(), &postcard::to_stdvec(value)?).map(drop)
    }

    fn noted<T: serde::de::DeserializeOwned>(&self, kind: Note, key: &[u8]) -> Result<Option<T>> {
        let entry = self.shelf.get(&[&[kind as u8], key].concat())?;
        Ok(entry.map(|(_, bytes)| postcard::from_bytes(&bytes)).transpose()?)
    }

    /// Takes tickets as far as they can go.
    fn pass(&mut self, doing: &str, mut tickets: Tickets) -> Result<()> {
        for _ in 0..ROUNDS {
            if tickets.is_empty() {
                return Ok(());
            }
            let observer = &self.cycle.job.observer;
            observer.stage(self.session.name, &self.rules.layout.table, doing);
            let group = if self.rules.structure.locks { READ_BATCH } else { UNLOCKED_READ_BATCH };
            for (index, mut chunk) in tickets.chunks(READ_BATCH).enumerate() {
                if self.backwards {
                    chunk.reverse();
                }
                observer.progress((index * READ_BATCH) as u64, Some(tickets.len()));
                for unread in self.step(&chunk)?.chunks(group) {
                    let (tickets, ids): (Vec<_>, Vec<_>) = unread.iter().cloned().unzip();
                    self.fetch(&ids)?;
                    let still_unread = self.step(&tickets)?;
                    self.retry.extend(still_unread.into_iter().map(|(ticket, _)| ticket));
                }
            }
            self.collect_delayed()?;
            tickets = std::mem::take(&mut self.retry);
        }
        self.give_up(&tickets)
    }

    /// Plans and applies each ticket, and answers with those whose record has to be read first.
    fn step(&mut self, mut tickets: &[Ticket]) -> Result<Vec<(Ticket, String)>> {
        let mut unread = Vec::new();
        while !tickets.is_empty() {
            let mut steps = Vec::new();
            for (ticket, item) in self.load(&mut tickets)? {
                if let Some(loose) = self.loose.as_mut().filter(|_| item.only_side().is_some()) {
                    loose.insert(ticket);
                } else if let Some(planned) = self.plan(ticket, item, &mut unread) {
                    steps.push(planned);
                }
            }
            self.apply(steps)?;
            self.session.lease_if_due()?;
            self.stop_if_cancelled()?;
        }
        Ok(unread)
    }

    /// None if there is nothing to write, or not yet.
    fn plan(
        &mut self,
        ticket: Ticket,
        item: Box<Item>,
        unread: &mut Vec<(Ticket, String)>,
    ) -> Option<Planned> {
        let mut step = match plan::plan(&self.rules, &item) {
            Plan::Read => {
                unread.extend(item.id().map(|id| (ticket, id.to_owned())));
                return None;
            }
            Plan::Step(step) => step,
        };
        if self.search == Search::Ahead && item.only_side().is_some() {
            self.postponed
                .extend(item.link.no.map(Ticket::Link).filter(|_| step.change.link.notes.retry));
        }
        let is_held = item.link.notes.hold.as_ref().is_some_and(|hold| hold.approved.is_none());
        if self.deletions != Deletions::Now && step.deletes() && !is_held {
            (*step, self.deletions) = (plan::postpone(&self.rules, &item), Deletions::Deferred);
        }
        if let Some(risk) = step.risk.take() {
            match self.guard.admit(ticket, &item, &risk) {
                Admission::Pass => {}
                Admission::Wait => return None,
                Admission::Hold(reason) => *step = plan::hold(&self.rules, &item, risk, reason),
            }
        }
        let Change { link, fate, row, .. } = &step.change;
        let idle = match fate {
            Fate::Forget => link.no.is_none() && item.replaces.is_empty(),
            _ => {
                link.no.is_some()
                    && *link == item.link
                    && *row == RowWrite::None
                    && step.send.is_none()
            }
        };
        if idle && step.again {
            self.retry.insert(ticket);
        }
        if idle && step.waits {
            self.refused.extend(link.no.map(Ticket::Link));
        }
        (!idle).then_some(Planned { ticket, item, step })
    }

    /// Leaves what is still changing to the next run.
    fn give_up(&mut self, tickets: &Tickets) -> Result<()> {
        for chunk in tickets.chunks(READ_BATCH) {
            let mut numbers = Vec::new();
            for ticket in chunk {
                match ticket {
                    Ticket::Link(no) if !self.matched.contains(ticket) => numbers.push(no),
                    _ => self.unfinished = true,
                }
            }
            let mut links: Vec<_> = self.mapped.by_no(&numbers)?.into_iter().flatten().collect();
            for link in &mut links {
                link.notes.failure =
                    Some(Problem::new("it kept changing while it was being synced"));
            }
            self.save_notes(&links)?;
        }
        Ok(())
    }

    fn save_notes(&self, links: &[esa_model::link::Link]) -> Result<()> {
        if links.is_empty() || self.run.is_none() { Ok(()) } else { self.mapped.save_notes(links) }
    }
}
