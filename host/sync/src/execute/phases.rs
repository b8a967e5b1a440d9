//! One mapping's part of a cycle, phase by phase.

use std::time::Duration;

use anyhow::Result;
use esa_model::change::Change;
use esa_model::link::{Link, Side};
use esa_model::notes::Notes;
use esa_model::page::{Checkpoint, Query, Scope};
use esa_model::record::Micros;
use esa_model::report::TableReport;
use esa_model::state::{ListedAt, MappingState};
use esa_model::store::{Backlog, Lease, Which};

use super::pool::Rivals;
use super::queue::Drained;
use super::{Deletions, Executor};
use crate::bind::Bound;
use crate::cycle::Cycle;
use crate::pull::first_load;
use crate::pull::inbox::Heard;
use crate::pull::listing::Listed;
use crate::pull::scan::{Findings, Scan};
use crate::rules::Rules;
use crate::session::{Session, now};
use crate::ticket::{Ticket, Tickets};

const DEFAULT_OVERLAP: Duration = Duration::from_secs(300);

#[derive(Debug, Default)]
pub struct Outcome {
    pub warnings: Vec<String>,
    /// Another cycle is needed, to find what a create left.
    pub wants_listing: bool,
    /// The links now say which records the system has.
    pub listed_in_full: bool,
    pub emptied: bool,
    /// It has records without a row, which a row from another system could match.
    pub has_rowless: bool,
    /// Something was refused or refers to nothing, and may fit once another table has been synced.
    pub refused: bool,
    /// It wrote to either side.
    pub wrote: bool,
    /// It left deletions until the tables that refer to it have had theirs.
    pub deferred: bool,
}

/// Syncs one mapping. `creating` is the lease on its table, if that does not exist yet.
pub fn sync_table(
    cycle: &Cycle,
    session: &mut Session,
    Bound { mut rules, mut state, settings, .. }: Bound,
    creating: Option<Lease>,
    deletions: Deletions,
    report: &mut TableReport,
) -> Result<Outcome> {
    let (store, table) = (cycle.job.store, rules.layout.table.clone());
    let membership = cycle.pool.get(&table);
    (rules.restore, rules.pooled) = (cycle.options.full, membership.is_some());
    rules.upserts = cycle.options.import && !rules.identify.is_empty();
    rules.restore |= rules.upserts;
    let is_new = !rules.is_linked;
    let compare_all = cycle.options.full || state.compared_under != Some(settings);
    if cycle.options.full {
        rules.spellings.iter_mut().for_each(|spelling| spelling.forget());
    }
    let (started, mut findings) = (now(), Findings::new(store)?);

    let mut loaded = None;
    if let (Some((lease, run)), Some(_)) = (cycle.writing, &creating)
        && rules.streams()
    {
        cycle.job.observer.stage(session.name, &table, "loading");
        let mut load = store.load(lease, run, &rules.layout)?;
        let query = query(&rules, &MappingState::default(), cycle, session);
        loaded = Some(first_load::stream(
            session,
            store,
            &query,
            &mut rules,
            &mut *load,
            &mut findings,
        )?);
        remember_spellings(&rules, &mut state);
        state.compared_under = Some(settings);
        cycle.job.observer.stage(session.name, &table, "indexing");
        report.pulled.created +=
            load.finish(&state, &mut |id| findings.add(id, None, &Heard::twin()))?.rows;
    }
    let mapped = store.open(cycle.writing.map(|(lease, _)| lease), &rules.layout, &state)?;
    drop(creating);
    session.helper.map(&rules, Some(mapped.clone()));
    let mut executor = Executor {
        cycle,
        session,
        report,
        warnings: Vec::new(),
        run: cycle.writing.map(|(_, run)| run),
        fields: rules.field_names(),
        pool: Rivals::new(store, &rules, membership)?,
        rules,
        state,
        batch_size: mapped.batch_size(),
        mapped,
        findings,
        shelf: store.shelf()?,
        keys: store.shelf()?,
        guard: Default::default(),
        loose: None,
        matched: Tickets::default(),
        ambiguous: Tickets::default(),
        latched: Tickets::default(),
        retry: Tickets::default(),
        postponed: Tickets::default(),
        refused: Tickets::default(),
        delayed: Tickets::default(),
        answers: Default::default(),
        reads: 0,
        deletions,
        backwards: false,
        applied: false,
        sent: false,
        search: Default::default(),
        moved: Tickets::default(),
        unfinished: false,
        wants_listing: false,
    };
    if cycle.options.push_only && loaded.is_none() && !is_new && !compare_all {
        let result = executor.push_promptly();
        let counted = executor.report_backlog();
        return result.and_then(|outcome| counted.map(|()| outcome));
    }
    executor.report_backlog()?;
    let listed = match loaded {
        Some(listed) => {
            first_load::mark_twins(&*executor.mapped, &mut executor.findings).map(|()| listed)?
        }
        None => executor.list(compare_all, is_new)?,
    };
    let result = executor.reconcile(&listed, started, settings);
    let counted = if executor.run.is_some() { executor.report_backlog() } else { Ok(()) };
    result.and_then(|outcome| counted.map(|()| outcome))
}

fn query(rules: &Rules, state: &MappingState, cycle: &Cycle, session: &Session) -> Query {
    let overlap = cycle.job.system.overlap.map_or(DEFAULT_OVERLAP, |period| period.0);
    let since = state.listed_at.map(|ListedAt { remote, shift }| {
        // If the system's clock has been set back since, so is the time that we ask from.
        let set_back =
            shift.zip(session.shift).map_or(0, |(then, now)| then.saturating_sub(now).max(0));
        remote.saturating_sub(set_back).saturating_sub(overlap.as_micros() as Micros)
    });
    Query {
        structure: rules.structure.name.clone(),
        fields: rules.wanted(),
        since: since.or(cycle.options.import.then_some(0)),
        checkpoint: state.checkpoint.as_ref().map(|checkpoint| checkpoint.text().to_owned()),
    }
}

fn remember_spellings(rules: &Rules, state: &mut MappingState) {
    for (pair, spelling) in rules.pairs.iter().zip(&rules.spellings) {
        state.slots[pair.column.slot].spelling = spelling.clone();
    }
}

impl Executor<'_, '_> {
    pub(super) fn report_backlog(&mut self) -> Result<()> {
        let Backlog { conflicts, failed, held_deletes, overruled, .. } = self.mapped.backlog()?;
        let report = &mut *self.report;
        (report.conflicts, report.failed) = (conflicts, failed);
        (report.held_deletes, report.overruled) = (held_deletes, overruled);
        Ok(())
    }

    fn list(&mut self, compare_all: bool, is_new: bool) -> Result<Listed> {
        // Open writes come first, or the listing would show their records as somebody else's.
        if self.run.is_some() {
            let journalled = self.select(Which::Journalled)?;
            self.pass("recovering", journalled)?;
            self.guard = Default::default();
        }
        if compare_all && !is_new {
            self.mapped.queue_all()?;
        }
        if self.rules.upserts {
            // Links that edits have made void go before any item is looked up by them.
            let edited = self.read_queue(&mut Drained::default())?.0;
            self.pass("merging", edited)?;
        }
        let fresh_start = MappingState::default();
        let query = query(
            &self.rules,
            if compare_all { &fresh_start } else { &self.state },
            self.cycle,
            self.session,
        );
        self.cycle.job.observer.stage(self.session.name, &self.rules.layout.table, "listing");
        let mut scan = Scan {
            store: self.cycle.job.store,
            links: &*self.mapped,
            compare_all: compare_all || self.rules.upserts,
            rules: &mut self.rules,
        };
        let (listed, findings) = scan.run(self.session, query)?;
        self.findings = findings;
        Ok(listed)
    }

    fn reconcile(&mut self, listed: &Listed, started: Micros, settings: u64) -> Result<Outcome> {
        let listing_took = now() - started;
        let emptied = listed.end.scope == Scope::Complete
            && listed.records == 0
            && !self.findings.unlisted.is_empty();
        self.guard.remote_emptied = emptied;
        if let Some(run) = self.cycle.options.undo {
            self.start_undo(run)?;
        }

        let mut drained = Drained::default();
        let (mut tickets, mut loose) = self.read_queue(&mut drained)?;
        self.add_given(&mut tickets, &mut loose)?;
        let Findings { links, unlisted, fresh, unread, .. } = &self.findings;
        for more in [links, unlisted, unread, &self.select(Which::Due)?] {
            tickets.add_all(more);
        }
        tickets.add_all(&self.may_have_entered()?);
        loose.add_all(fresh);
        loose.remove_all(unread);
        self.expect_work(tickets.len())?;
        self.loose = Some(loose);
        self.pass("merging", tickets)?;
        let loose = self.loose.take().unwrap_or_default();
        self.pair_off(loose, listed.end.scope, drained.peek())?;

        self.retry_refused()?;
        self.report_nameless()?;

        let listed_in_full =
            listed.end.scope != Scope::Partial && self.findings.nameless.is_empty();
        if listed.end.scope == Scope::Partial {
            let structure = &self.rules.structure.name;
            self.warnings.push(format!(
                "the listing of `{structure}` was cut short, so nothing counts as deleted"
            ));
        }
        let membership = self.cycle.pool.get(&self.rules.layout.table);
        if let Some(membership) = membership.filter(|member| member.decides_flags && listed_in_full)
        {
            self.flag_for_pool(membership)?;
        }
        if self.run.is_some() && !self.unfinished {
            if listed_in_full {
                self.advance(listed, started, listing_took);
                self.state.compared_under = Some(settings);
            }
            remember_spellings(&self.rules, &mut self.state);
            self.mapped.commit(&self.state, &drained.ranges)?;
        }
        let warnings = std::mem::take(&mut self.warnings);
        let has_rowless = !self.mapped.select(Which::Only(Side::Remote), 0, 1)?.is_empty();
        let wants_listing = self.wants_listing || (self.unfinished && self.cycle.options.import);
        Ok(Outcome {
            warnings,
            wants_listing,
            listed_in_full,
            emptied,
            has_rowless,
            refused: !self.refused.is_empty(),
            wrote: false,
            deferred: self.deletions == Deletions::Deferred,
        })
    }

    /// The rows that a filter has kept back, if it can let them in without their being changed.
    fn may_have_entered(&self) -> Result<Tickets> {
        if !self.rules.layout.filter.as_ref().is_some_and(|filter| filter.is_volatile()) {
            return Ok(Tickets::default());
        }
        let mut tickets = self.select(Which::Only(Side::Local))?;
        for chunk in self.select(Which::Noted)?.chunks(super::READ_BATCH) {
            let numbers: Vec<_> = chunk.into_iter().filter_map(Ticket::link).collect();
            let links = self.mapped.by_no(&numbers)?.into_iter().flatten();
            tickets.extend(
                links
                    .filter(|link| link.notes.outside)
                    .filter_map(|link| link.no.map(Ticket::Link)),
            );
        }
        Ok(tickets)
    }

    /// Keeps each unreadable record without an ID as a failure, until the next listing.
    fn report_nameless(&mut self) -> Result<()> {
        let Some(run) = self.run else {
            self.report.failed += self.findings.nameless.len() as u64;
            return Ok(());
        };
        let failure = |problem: &esa_model::record::Problem| {
            Change::notes(Link {
                notes: Notes { failure: Some(problem.clone()), ..Notes::default() },
                ..Link::default()
            })
        };
        let changes: Vec<Change> = self.findings.nameless.iter().map(failure).collect();
        if !changes.is_empty() {
            // The next run has to list again, to say whether they are still there.
            self.state
                .checkpoint
                .take_if(|checkpoint| matches!(checkpoint, Checkpoint::Content(_)));
            self.mapped.apply(run, &changes.iter().collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// Moves the place where the next listing starts.
    fn advance(&mut self, listed: &Listed, started: Micros, listing_took: Micros) {
        let moved_on = self.sent || (self.applied && self.reads > 0);
        self.state.checkpoint = match (&listed.end.checkpoint, listed.end.scope) {
            (None, Scope::Unchanged) => self.state.checkpoint.take(),
            (Some(Checkpoint::Content(_)), _) if moved_on => None,
            (checkpoint, _) => checkpoint.clone(),
        };
        let before = self
            .state
            .listed_at
            .filter(|before| before.shift.is_none())
            .map(|before| before.remote);
        let remote = match self.session.shift {
            Some(shift) => Some(started.saturating_add(shift)),
            // Without its clock, the system's latest stamp stands for the time, unless it is in the future.
            None => listed
                .newest
                .map(|newest| newest.min(now()).saturating_sub(listing_took))
                .max(before),
        };
        self.state.listed_at = remote.map(|remote| ListedAt { remote, shift: self.session.shift });
    }
}
