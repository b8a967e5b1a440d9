//! One turn of one system: takes its lease, sees whether it is still due, runs it, and notes the end.

use std::sync::Arc;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::report::RunStatus;
use esa_model::store::{Lease, Store};
use esa_ops::project::Ready;
use esa_ops::running;
use esa_store::roster::{Asked, Roster};
use esa_sync::{Job, Options, Run};
use jiff::Timestamp;

use super::live::{Live, Stop};
use super::record::{Ending, Started, Trigger};
use super::view::View;
use crate::Daemon;
use crate::setup::{Plan, Setup};

/// Old runs are forgotten once there are this many new ones.
const TRIM_EVERY: u64 = 16;

pub enum Outcome {
    /// Somebody else has the lease.
    Taken,
    /// None, if it was no longer due.
    Ran(Vec<Run>),
}

pub struct Worker<'a> {
    pub daemon: &'a Daemon,
    pub setup: &'a Setup,
    pub live: &'a Arc<Live>,
}

/// A system whose lease is ours.
struct Held<'a> {
    lease: Lease,
    plan: &'a Plan,
    view: View,
}

impl Held<'_> {
    fn save(&self, roster: &Roster, answered: Asked) -> Result<()> {
        roster.save_turn(&self.lease, &serde_json::to_string(&self.view.record)?, answered)
    }

    fn due_now(&self) -> Option<Trigger> {
        let now = Timestamp::now();
        self.view.due(self.plan, now).filter(|(_, at)| *at <= now).map(|(trigger, _)| trigger)
    }

    fn begin(&mut self, roster: &Roster, trigger: Trigger, is_order: bool) -> Result<()> {
        let started = Started { trigger, started: Timestamp::now(), fence: self.lease.fence };
        self.view.record.running = Some(started);
        tracing::info!(system = self.lease.system, ?trigger, "run started");
        // A manual run is not repeated if it fails, so it answers for nobody else.
        let answered = match trigger {
            _ if is_order => Asked::default(),
            Trigger::Commit => Asked::default(),
            Trigger::Manual => Asked::of(trigger.mode()),
            _ => self.view.turn.asked,
        };
        self.save(roster, answered)
    }
}

impl<'a> Worker<'a> {
    pub fn work(&self, system: &str, order: Option<&Options>) -> Result<Outcome> {
        if let Some(options) = order.filter(|options| options.dry_run) {
            // It needs no lease, and leaves temporary tables on its connection.
            let store = self.setup.project.store(Access::ReadOnly)?;
            let ready = self.setup.ready(system, &*store)?;
            self.live.begin(Vec::new());
            return Ok(Outcome::Ran(self.run(&*store, &[(ready, None)], options)));
        }
        let roster = self.daemon.store()?;
        // Only a run of all members can tell what none of them has, so they take one turn together.
        let mut pools = self.setup.project.config.pools.iter().filter(|_| order.is_none());
        let pool = pools.find(|(_, pool)| pool.systems.iter().any(|member| member == system));
        let _turn = match pool.map(|(name, _)| roster.try_lease(&format!("pool.{name}"))) {
            Some(Ok(None)) => return Ok(Outcome::Taken),
            turn => turn.transpose()?,
        };
        let Some(first) = self.hold(&roster, system)? else { return Ok(Outcome::Taken) };
        let trigger = || order.map(|_| Trigger::Manual).or_else(|| first.due_now());
        // Readying it shows its run modes, which may leave nothing to do.
        let ready = trigger().map(|_| self.setup.ready(system, &**roster));
        let Some((ready, trigger)) = ready.zip(trigger()) else {
            return Ok(Outcome::Ran(Vec::new()));
        };

        let mut members = vec![(first, ready)];
        for fellow in pool.iter().flat_map(|(_, pool)| &pool.systems).filter(|name| *name != system)
        {
            let now = Timestamp::now();
            let is_free = |held: &Held| held.view.free_from(held.plan, now) == Some(now);
            let held = self.hold(&roster, fellow)?.filter(is_free);
            let member = held.map(|held| (held, self.setup.ready(fellow, &**roster)));
            members.extend(member.filter(|(held, _)| held.plan.may_allow(trigger.mode())));
        }
        self.take_turn(&roster, members, trigger, order).map(Outcome::Ran)
    }

    fn hold(&self, roster: &Roster, system: &str) -> Result<Option<Held<'a>>> {
        let Some(lease) = roster.try_lease(system)? else { return Ok(None) };
        let view = View::read_one(roster, self.setup, system)?;
        let mut held = Held { lease, plan: self.setup.plan(system)?, view };
        if held.view.record.running.is_some() {
            tracing::warn!(system, "taking over a run that was interrupted");
            held.view.record.inherit(held.plan.settings, Timestamp::now());
            held.save(roster, Asked::default())?;
        }
        Ok(Some(held))
    }

    fn take_turn(
        &self,
        roster: &Roster,
        members: Vec<(Held, Result<Arc<Ready>>)>,
        trigger: Trigger,
        order: Option<&Options>,
    ) -> Result<Vec<Run>> {
        let (mut all, readied): (Vec<Held>, Vec<_>) = members.into_iter().unzip();
        let mut options = Options { mode: trigger.mode(), ..order.cloned().unwrap_or_default() };
        if trigger == Trigger::Commit {
            options.push_only = true;
            options.deleted_lately = all[0].view.record.deleted_lately(Timestamp::now());
        }
        self.live
            .begin(all.iter().map(|held| (held.lease.system.clone(), held.lease.fence)).collect());
        all.iter_mut().try_for_each(|held| held.begin(roster, trigger, order.is_some()))?;

        let (mut runs, mut jobs) = (Vec::new(), Vec::new());
        for (Held { lease, .. }, ready) in all.iter().zip(readied) {
            let system = self.setup.project.system(&lease.system)?;
            match ready {
                Ok(ready) => jobs.push((ready, Some(lease))),
                Err(error) => self.report(runs.push_mut(Run::failed(system, &options, error))),
            }
        }
        runs.extend(self.run(&**roster, &jobs, &options));
        all.into_iter().try_for_each(|held| self.conclude(roster, held, &runs))?;
        Ok(runs)
    }

    fn run(
        &self,
        store: &dyn Store,
        systems: &[(Arc<Ready>, Option<&Lease>)],
        options: &Options,
    ) -> Vec<Run> {
        let jobs: Vec<Job> = (systems.iter())
            .map(|(ready, lease)| Job {
                lease: *lease,
                observer: self.live.clone(),
                ..ready.job(store)
            })
            .collect();
        running::together(&self.setup.project.config, &jobs, options, &mut |run| self.report(run))
    }

    fn report(&self, Run { report, .. }: &Run) {
        self.daemon.metrics.count(report);
        let (system, run, seconds) = (&report.system, report.id, report.seconds);
        let (status, written) = (report.status, report.written());
        match (&report.error, status) {
            (Some(error), _) => tracing::error!(system, run, seconds, written, error, "run failed"),
            (None, RunStatus::Attention) => {
                tracing::warn!(
                    system,
                    run,
                    seconds,
                    written,
                    "run ended, and records need attention"
                );
            }
            (None, _) => tracing::info!(system, run, seconds, written, "run ended"),
        }
    }

    fn conclude(&self, roster: &Roster, mut held: Held, runs: &[Run]) -> Result<()> {
        let (system, now) = (held.lease.system.clone(), Timestamp::now());
        let record = &mut held.view.record;
        let mut own = runs.iter().filter(|run| run.report.system == system);
        if record.running.is_some_and(|running| running.trigger == Trigger::Commit) {
            own.clone().for_each(|run| record.count_deletions(&run.report, now));
        }
        record.untrimmed += own.clone().count() as u64;
        let last = own.next_back();
        let ending = match (last.and_then(|run| run.report.error.clone()), self.live.stopped()) {
            (None, _) => {
                let wants_run = last.is_some_and(|run| run.wants_run);
                Ending::Finished { stamp: held.view.stamp, wants_run }
            }
            (Some(error), None) => Ending::Failed { error, settings: held.plan.settings },
            (Some(_), Some(Stop::Shutdown)) => Ending::Postponed,
            (Some(_), Some(Stop::Cancelled)) => {
                Ending::Cancelled { stamp: View::read_one(roster, self.setup, &system)?.stamp }
            }
        };
        if record.untrimmed >= TRIM_EVERY {
            record.untrimmed = 0;
            roster.trim_runs(&system, self.setup.project.config.retention.max_runs.0)?;
        }
        record.end(ending, now);
        held.save(roster, Asked::default())
    }
}
