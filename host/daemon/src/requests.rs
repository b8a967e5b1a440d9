//! Works on the requests that are due. Their lines' leases decide which daemon gets which.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use esa_model::request::Requests;
use esa_ops::requests::Desk;

use crate::{Daemon, lock};

/// How soon an inserted request, or another daemon's, is noticed.
const POLL: Duration = Duration::from_millis(250);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);
/// A process with endless work gives up its place after this long.
const SHARE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct RequestWorkers {
    /// Opened when first needed, so that a daemon without processes adds no tables.
    requests: Mutex<Option<Arc<dyn Requests>>>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The processes that have a thread.
    busy: HashSet<String>,
    is_woken: bool,
    is_closed: bool,
}

impl RequestWorkers {
    /// Says that there may be work.
    pub fn wake(&self) {
        lock(&self.state).is_woken = true;
        self.changed.notify_all();
    }

    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.wake();
    }

    /// What is still under way then is taken over once its lease has run out.
    pub fn wait(&self, most: Duration) {
        drop(self.changed.wait_timeout_while(lock(&self.state), most, |it| !it.busy.is_empty()));
    }

    /// Answers whether to go on.
    fn rest(&self) -> bool {
        let waited = self.changed.wait_timeout_while(lock(&self.state), POLL, |it| !it.is_woken);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_woken = false;
        !state.is_closed
    }
}

impl Daemon {
    fn requests(&self) -> Result<Arc<dyn Requests>> {
        match &mut *lock(&self.request_workers.requests) {
            Some(opened) => Ok(opened.clone()),
            none => Ok(none.insert(self.project().requests()?).clone()),
        }
    }

    pub(crate) fn at_desk<T>(&self, work: impl FnOnce(&Desk) -> Result<T>) -> Result<T> {
        let (project, store) = (self.project(), self.store()?);
        work(&Desk { host: &*project, store: &**store, requests: self.requests()? })
    }
}

pub fn start(daemon: &Arc<Daemon>) -> Result<()> {
    // An application may insert a request as soon as the daemon is up.
    if !daemon.project().config.processes.is_empty() {
        daemon.requests()?;
    }
    let daemon = daemon.clone();
    std::thread::Builder::new().name("requests".into()).spawn(move || {
        let mut pruned: Option<Instant> = None;
        while daemon.request_workers.rest() {
            if daemon.project().config.processes.is_empty() {
                continue;
            }
            // The watcher says so if the database is away.
            if let Err(error) = dispatch(&daemon) {
                tracing::debug!("cannot look for requests: {error:#}");
            } else if pruned.is_none_or(|then| then.elapsed() > PRUNE_EVERY) {
                pruned = Some(Instant::now());
                if let Err(error) = prune(&daemon) {
                    tracing::warn!(error = format!("{error:#}"), "cannot remove old requests");
                }
            }
        }
    })?;
    Ok(())
}

fn prune(daemon: &Daemon) -> Result<()> {
    let config = &daemon.project().config;
    for process in config.processes.values() {
        daemon.store()?.trim_runs(&process.system().name, config.retention.max_runs.0)?;
    }
    daemon.at_desk(|desk| desk.prune())
}

/// A process's place among those that are worked on, which even a panic gives back.
struct Place(Arc<Daemon>, String);

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.0.request_workers.state).busy.remove(&self.1);
        self.0.request_workers.changed.notify_all();
    }
}

fn dispatch(daemon: &Arc<Daemon>) -> Result<()> {
    let mut waiting = daemon.requests()?.waiting()?;
    fastrand::shuffle(&mut waiting);
    let most = daemon.project().config.serve.workers.0 as usize;
    for process in waiting {
        let mut state = lock(&daemon.request_workers.state);
        if state.busy.len() < most && state.busy.insert(process.clone()) {
            drop(state);
            let place = Place(daemon.clone(), process);
            std::thread::Builder::new().name("request".into()).spawn(move || work(place))?;
        }
    }
    Ok(())
}

fn work(place: Place) {
    let (daemon, process, started) = (place.0.clone(), &place.1, Instant::now());
    while !lock(&daemon.request_workers.state).is_closed {
        match daemon.at_desk(|desk| desk.step(process)) {
            Ok(true) if started.elapsed() < SHARE => {}
            Ok(true) => {
                drop(place);
                return daemon.request_workers.wake();
            }
            Ok(false) => return,
            Err(error) => {
                tracing::warn!(process, error = format!("{error:#}"), "cannot work on requests");
                return std::thread::sleep(SHARE);
            }
        }
    }
}
