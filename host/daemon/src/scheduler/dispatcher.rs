//! Gives the workers to the systems that have waited longest.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use esa_sync::Run;
use jiff::Timestamp;

use super::board::{Order, State};
use super::live::Live;
use super::record::Trigger;
use super::worker::{Outcome, Worker};
use crate::Daemon;
use crate::setup::Setup;

/// Schedules go by the wall clock, which can jump.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const WHILE_TAKEN: Duration = Duration::from_millis(250);
const AFTER_AN_ERROR: Duration = Duration::from_secs(1);
/// An application may keep changing columns that are not mapped. Each run that this wastes adds
/// to the rest before the next.
const REST_STEP: Duration = Duration::from_millis(25);
const LONGEST_REST: Duration = Duration::from_millis(250);

pub fn run(daemon: &Arc<Daemon>) {
    let mut state = daemon.board.state();
    while !state.closed {
        let setup = daemon.setup();
        state.slots.retain(|name, slot| {
            slot.working.is_some() || setup.project.config.systems.contains_key(name)
        });
        let (line, sleep) = line_up(&mut state, &setup);
        let most = setup.project.config.serve.workers.0 as usize;
        let mut working: Vec<Trigger> = state.working().map(|(trigger, _)| *trigger).collect();
        for (_, trigger, system) in line {
            // Slow listings never take the last worker, which stays for what somebody waits on.
            let scheduled = working.iter().filter(|other| **other == Trigger::Schedule).count();
            let is_crowding = trigger == Trigger::Schedule && scheduled + 1 >= most.max(2);
            if working.len() < most && !is_crowding {
                working.push(trigger);
                start(daemon, &mut state, &setup, system, trigger);
            }
        }
        state = daemon.board.wait(state, sleep);
    }
}

/// The systems that are due, the longest waiting first, and how long it is until another will be.
fn line_up<'a>(
    state: &mut State,
    setup: &'a Setup,
) -> (Vec<(Instant, Trigger, &'a str)>, Duration) {
    let (now, instant) = (Timestamp::now(), Instant::now());
    let (mut line, mut sleep) = (Vec::new(), LONGEST_SLEEP);
    for (name, plan) in setup.plans() {
        let Some(slot) = state.slots.get_mut(name).filter(|slot| slot.working.is_none()) else {
            continue;
        };
        let due = match slot.orders.is_empty() {
            true => slot.read_at.and_then(|_| slot.view.due(plan, now)),
            false => Some((Trigger::Manual, now)),
        };
        let since = slot.waiting_since.take().unwrap_or(instant);
        let Some((trigger, at)) = due else { continue };
        let rest = slot.rests_until.map(|until| until.saturating_duration_since(instant));
        match at.duration_since(now).unsigned_abs().max(rest.unwrap_or_default()) {
            Duration::ZERO => line.push((*slot.waiting_since.insert(since), trigger, name)),
            wait => sleep = sleep.min(wait),
        }
    }
    line.sort();
    (line, sleep)
}

fn start(
    daemon: &Arc<Daemon>,
    state: &mut State,
    setup: &Arc<Setup>,
    name: &str,
    trigger: Trigger,
) {
    let slot = state.slots.entry(name.to_owned()).or_default();
    let (live, order) =
        (Arc::new(Live::new()), slot.orders.drain(..slot.orders.len().min(1)).next());
    (slot.working, slot.waiting_since) = (Some((trigger, live.clone())), None);
    let (setup, system) = (setup.clone(), name.to_owned());
    let work = move |daemon: &Arc<Daemon>| {
        let worker = Worker { daemon, setup: &setup, live: &live };
        let options = order.as_ref().map(|order| &order.options);
        let outcome = catch_unwind(AssertUnwindSafe(|| worker.work(&system, options)))
            .unwrap_or_else(|_| Err(anyhow!("the run panicked")));
        // If this fails, so does the watcher, and it looks again.
        let _ = daemon.notice(&system);
        finish(&worker, (&system, trigger), order, outcome);
    };
    if let Err(error) = super::spawn(daemon, "worker", work) {
        tracing::error!(system = name, "cannot start a thread: {error:#}");
        (slot.working, slot.rests_until) = (None, Some(Instant::now() + AFTER_AN_ERROR));
    }
}

fn finish(
    Worker { daemon, setup, .. }: &Worker,
    (system, trigger): (&str, Trigger),
    mut order: Option<Order>,
    outcome: anyhow::Result<Outcome>,
) {
    let (runs, mut rest) = match outcome {
        Ok(Outcome::Ran(runs)) => (Some(runs), Duration::ZERO),
        Ok(Outcome::Taken) => (None, WHILE_TAKEN),
        Err(error) => {
            tracing::error!(system, error = format!("{error:#}"), "cannot run");
            let asked = setup.project.system(system).ok().zip(order.as_ref());
            let run = asked.map(|(system, order)| Run::failed(system, &order.options, error));
            (Some(Vec::from_iter(run)), AFTER_AN_ERROR)
        }
    };
    let reports: Option<Vec<_>> = runs.map(|runs| runs.into_iter().map(|run| run.report).collect());
    if let Some(reports) = &reports {
        let waiting = order.take().into_iter().flat_map(|order| order.waiting);
        waiting.for_each(|waiting| drop(waiting.send(reports.clone())));
    }
    daemon.board.change(|state| {
        let slot = state.slots.entry(system.to_owned()).or_default();
        if let (Trigger::Commit, Some(reports)) = (trigger, &reports) {
            let wrote = reports.iter().any(|report| report.written() > 0);
            slot.idle_commits = if wrote { 0 } else { slot.idle_commits.saturating_add(1) };
            rest = rest.max(REST_STEP.saturating_mul(slot.idle_commits).min(LONGEST_REST));
        }
        slot.orders.splice(..0, order.filter(|_| !state.closed));
        (slot.working, slot.rests_until) = (None, Some(Instant::now() + rest));
    });
}
