//! A system as the database has it at one moment, and when that makes it due.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::Result;
use esa_model::record::Micros;
use esa_store::roster::{Queue, Roster, Turn};
use jiff::Timestamp;

use super::record::{LONGEST_BACKOFF, Record, Trigger};
use crate::setup::{Plan, Setup};

/// By more than this, the daemons' clocks do not differ. A time further ahead is from a wrong clock.
const SKEW: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct View {
    pub turn: Turn,
    pub record: Record,
    /// Stands for the local changes that wait, and the watched tables that have never been synced.
    pub stamp: Option<u64>,
    pub oldest: Option<Micros>,
}

impl View {
    /// Of one system, or all. That takes a few statements, however many there are.
    pub fn read(
        roster: &Roster,
        setup: &Setup,
        only: Option<&str>,
    ) -> Result<HashMap<String, View>> {
        let is_meant = |system: &str| only.is_none_or(|only| only == system);
        let mut turns: HashMap<String, Turn> =
            roster.turns(only)?.into_iter().map(|turn| (turn.system.clone(), turn)).collect();
        let mut queues: HashMap<String, Vec<Queue>> = HashMap::new();
        for queue in
            roster.queues(&|system, table| is_meant(system) && setup.watches(system, table))?
        {
            queues.entry(queue.system.clone()).or_default().push(queue);
        }
        let view = |(name, plan): (&str, &Plan)| {
            let mut turn = turns.remove(name).unwrap_or_default();
            let queues = queues.remove(name).unwrap_or_default();
            let has_work = queues.len() < plan.watched.len()
                || queues.iter().any(|queue| queue.stamp.is_some());
            let mut hasher = DefaultHasher::new();
            (&queues, &plan.watched).hash(&mut hasher);
            let record = turn.state.take().map(|state| serde_json::from_str(&state)).transpose()?;
            let view = View {
                turn,
                record: record.unwrap_or_default(),
                stamp: has_work.then(|| hasher.finish()),
                oldest: queues.iter().filter_map(|queue| queue.oldest).min(),
            };
            Ok((name.to_owned(), view))
        };
        setup.plans().filter(|(name, _)| is_meant(name)).map(view).collect()
    }

    pub fn read_one(roster: &Roster, setup: &Setup, system: &str) -> Result<View> {
        Ok(View::read(roster, setup, Some(system))?.remove(system).unwrap_or_default())
    }

    /// From when the daemon may run it of its own accord; never, while it is paused.
    pub fn free_from(&self, plan: &Plan, now: Timestamp) -> Option<Timestamp> {
        let setback = self.record.setback.as_ref().filter(|setback| {
            setback.settings == plan.settings && setback.until <= now + LONGEST_BACKOFF + SKEW
        });
        (!self.turn.paused).then(|| setback.map_or(now, |setback| setback.until.max(now)))
    }

    /// Its next run, and when that is. It is `now` at the earliest.
    pub fn due(&self, plan: &Plan, now: Timestamp) -> Option<(Trigger, Timestamp)> {
        let View { turn, record, stamp, .. } = self;
        let asked = |trigger: Trigger| {
            let is_asked = turn.asked.has(trigger.mode()) && plan.may_allow(trigger.mode());
            is_asked.then_some((trigger, now))
        };
        let interrupted = record.running.map(|running| (running.trigger, now));
        if let Some(at_once) = interrupted.or(asked(Trigger::Manual)) {
            return Some(at_once);
        }
        let free = self.free_from(plan, now)?;
        let listed = record.listed.filter(|listed| *listed <= now + SKEW);
        let reasons = [
            record.owed.map(|trigger| (trigger, now)),
            asked(Trigger::External),
            asked(Trigger::Decision),
            record.again.map(|(_, at)| (Trigger::External, at)),
            plan.scheduled(listed).map(|at| (Trigger::Schedule, at)),
            (stamp.is_some() && *stamp != record.seen).then_some((Trigger::Commit, now)),
        ];
        (reasons.into_iter().flatten())
            .filter(|(trigger, _)| plan.may_allow(trigger.mode()))
            .map(|(trigger, at)| (trigger, at.max(free)))
            .min_by_key(|(trigger, at)| (*at, *trigger))
    }
}

#[cfg(test)]
mod tests {
    use esa_model::limits::Period;
    use esa_model::mapping::System;
    use esa_model::metadata::RunMode;

    use super::super::record::{Ending, Started};
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn hourly() -> Plan {
        Plan::new(&System { every: Some(Period(HOUR)), ..System::default() }).unwrap()
    }

    fn ran(view: &mut View, trigger: Trigger, ending: Ending, now: Timestamp) {
        view.record.running = Some(Started { trigger, started: now, fence: 1 });
        view.record.end(ending, now);
    }

    fn finished(stamp: Option<u64>) -> Ending {
        Ending::Finished { stamp, wants_run: false }
    }

    #[test]
    fn commits_do_not_put_the_schedule_off() {
        let (plan, now, mut view) = (hourly(), Timestamp::now(), View::default());
        assert_eq!(view.due(&plan, now), Some((Trigger::Schedule, now)));
        ran(&mut view, Trigger::Schedule, finished(None), now);
        view.stamp = Some(7);
        let later = now + HOUR / 2;
        assert_eq!(view.due(&plan, later), Some((Trigger::Commit, later)));
        // What stays in the queue has had its run.
        ran(&mut view, Trigger::Commit, finished(Some(7)), later);
        assert_eq!(view.due(&plan, later), Some((Trigger::Schedule, now + HOUR)));
    }

    #[test]
    fn failures_double_the_wait_up_to_a_limit_and_new_settings_end_it() {
        let (plan, now, mut view) = (hourly(), Timestamp::now(), View::default());
        for count in 0..40 {
            let failed = Ending::Failed { error: "down".into(), settings: plan.settings };
            ran(&mut view, Trigger::Schedule, failed, now);
            let longest = Duration::from_secs(1 << count).min(LONGEST_BACKOFF);
            let (_, at) = view.due(&plan, now).unwrap();
            assert!((now + longest.mul_f64(0.74)..=now + longest).contains(&at), "{count}");
        }
        let edited = Plan::new(&System::default()).unwrap();
        assert_eq!(view.due(&edited, now), Some((Trigger::Schedule, now)));
    }

    #[test]
    fn a_time_from_a_clock_that_was_ahead_does_not_stop_the_schedule() {
        let (plan, now, mut view) = (hourly(), Timestamp::now(), View::default());
        ran(&mut view, Trigger::Schedule, finished(None), now + HOUR * 9000);
        assert_eq!(view.due(&plan, now), Some((Trigger::Schedule, now)));
    }

    #[test]
    fn nothing_is_due_that_is_paused_or_not_allowed() {
        let (plan, now) = (hourly(), Timestamp::now());
        let mut view = View { stamp: Some(1), ..View::default() };
        view.turn.paused = true;
        assert_eq!(view.due(&plan, now), None);
        view.turn.paused = false;
        plan.modes.set(vec![RunMode::Manual]).unwrap();
        assert_eq!(view.due(&plan, now), None);
    }
}
