//! This daemon's picture of the systems. It only says where to look: a worker reads its system again
//! once it has the lease.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use esa_model::report::RunReport;
use esa_ops::project::usage;
use esa_store::roster::Roster;
use esa_sync::Options;
use tokio::sync::oneshot;

use super::live::{Live, Stop};
use super::record::Trigger;
use super::view::View;
use crate::setup::Setup;
use crate::{Daemon, lock};

/// Different ones that wait for one system.
const MOST_ORDERS: usize = 16;

#[derive(Default)]
pub struct Board {
    state: Mutex<State>,
    changed: Condvar,
    doubt: AtomicBool,
    unreachable: AtomicBool,
}

#[derive(Default)]
pub(super) struct State {
    pub slots: HashMap<String, Slot>,
    pub closed: bool,
    /// Counts the times that the database was seen to have changed.
    commits: u64,
}

#[derive(Default)]
pub(super) struct Slot {
    pub view: View,
    /// None until it has been read.
    pub read_at: Option<Instant>,
    pub orders: Vec<Order>,
    pub working: Option<(Trigger, Arc<Live>)>,
    /// Since when it has been due, which is its place in the line.
    pub waiting_since: Option<Instant>,
    pub rests_until: Option<Instant>,
    /// Commits in a row that left nothing to write.
    pub idle_commits: u32,
}

/// A run with options of its own, and those who wait for its reports.
pub(super) struct Order {
    pub options: Options,
    pub waiting: Vec<oneshot::Sender<Vec<RunReport>>>,
}

impl State {
    pub fn working(&self) -> impl Iterator<Item = &(Trigger, Arc<Live>)> {
        self.slots.values().filter_map(|slot| slot.working.as_ref())
    }
}

impl Board {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }

    pub(super) fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        timeout: Duration,
    ) -> MutexGuard<'a, State> {
        self.changed.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Answers whether it came true in time.
    fn wait_until(&self, timeout: Duration, condition: impl Fn(&State) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(self.state(), timeout, |now| !condition(now));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Reads one system, or all.
    pub fn refresh(&self, roster: &Roster, setup: &Setup, only: Option<&str>) -> Result<()> {
        let started = Some(Instant::now());
        let views = View::read(roster, setup, only)?;
        self.change(|state| {
            let all: Vec<Arc<Live>> = state.working().map(|(_, live)| live.clone()).collect();
            for (system, view) in views {
                let is_meant = |live: &&Arc<Live>| {
                    view.turn.cancelled.is_some_and(|fence| live.holds(&system, fence))
                };
                all.iter().filter(is_meant).for_each(|live| live.stop(Stop::Cancelled));
                let slot = state.slots.entry(system).or_default();
                if slot.read_at <= started {
                    (slot.view, slot.read_at) = (view, started);
                }
            }
            state.commits += u64::from(only.is_none());
        });
        Ok(())
    }

    /// Has the watcher read everything, whether or not the database has changed.
    pub fn look_again(&self) {
        self.doubt.store(true, Ordering::Relaxed);
    }

    pub(super) fn take_doubt(&self) -> bool {
        self.doubt.swap(false, Ordering::Relaxed)
    }

    /// Answers with what it was.
    pub(super) fn set_reachable(&self, reachable: bool) -> bool {
        !self.unreachable.swap(!reachable, Ordering::Relaxed)
    }

    pub fn is_ready(&self) -> bool {
        !self.unreachable.load(Ordering::Relaxed) && !self.state().closed
    }

    /// An order that has not started yet serves all who want the same.
    pub fn order(
        &self,
        system: &str,
        options: Options,
    ) -> Result<oneshot::Receiver<Vec<RunReport>>> {
        let (sender, receiver) = oneshot::channel();
        let kind = |o: &Options| (o.dry_run, o.full, o.force, o.confirm, o.undo);
        self.change(|state| {
            let closed = state.closed;
            let orders = &mut state.slots.entry(system.to_owned()).or_default().orders;
            match orders.iter().position(|order| kind(&order.options) == kind(&options)) {
                _ if closed => {}
                Some(same) => {
                    orders[same].waiting.retain(|waiting| !waiting.is_closed());
                    orders[same].waiting.push(sender);
                }
                None if orders.len() < MOST_ORDERS => {
                    orders.push(Order { options, waiting: vec![sender] });
                }
                None => {
                    return Err(usage(format!("{MOST_ORDERS} runs wait for `{system}` already")));
                }
            }
            Ok(receiver)
        })
    }

    pub fn live(&self, system: &str) -> Option<Arc<Live>> {
        Some(self.state().slots.get(system)?.working.as_ref()?.1.clone())
    }

    pub(super) fn all_live(&self) -> Vec<Arc<Live>> {
        self.state().working().map(|(_, live)| live.clone()).collect()
    }

    /// Lets no more runs start.
    pub(super) fn close(&self) {
        self.change(|state| {
            state.closed = true;
            state.slots.values_mut().for_each(|slot| slot.orders.clear());
        });
    }

    pub(super) fn wait_for_workers(&self, timeout: Duration) -> bool {
        self.wait_until(timeout, |state| state.working().next().is_none())
    }
}

impl Daemon {
    /// For other work that follows the database. Returns once that may have changed since `seen`,
    /// which it updates, or after `timeout`. Answers false if the daemon is stopping.
    pub fn wait_for_commit(&self, seen: &mut u64, timeout: Duration) -> bool {
        self.board.wait_until(timeout, |state| state.closed || state.commits != *seen);
        let state = self.board.state();
        *seen = state.commits;
        !state.closed
    }
}
