//! A run that this daemon is making: how far it is, and whether it is to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use esa_model::report::RunId;
use esa_sync::Observer;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Daemon, lock};

/// A shorter run is over before anyone could look.
const WORTH_PUBLISHING: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    #[schema(value_type = Option<u64>)]
    pub run: Option<RunId>,
    pub table: Option<String>,
    /// Such as "listing" or "merging".
    pub stage: Option<String>,
    /// How far the stage is, in any unit.
    pub done: u64,
    pub total: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Cancelled,
    Shutdown,
}

pub struct Live {
    since: Instant,
    begun: AtomicBool,
    /// The systems whose leases it holds, with their fences. A pool's members are several.
    fences: Mutex<Vec<(String, u64)>>,
    progress: Mutex<Progress>,
    published: Mutex<Progress>,
    stop: OnceLock<Stop>,
}

impl Live {
    pub fn new() -> Live {
        let (begun, fences, progress, published, stop) = Default::default();
        Live { since: Instant::now(), begun, fences, progress, published, stop }
    }

    /// Until then it may yet find that another daemon has the lease.
    pub fn begin(&self, fences: Vec<(String, u64)>) {
        *lock(&self.fences) = fences;
        self.begun.store(true, Ordering::Relaxed);
    }

    pub fn has_begun(&self) -> bool {
        self.begun.load(Ordering::Relaxed)
    }

    pub fn holds(&self, system: &str, fence: u64) -> bool {
        lock(&self.fences).iter().any(|held| (&*held.0, held.1) == (system, fence))
    }

    pub fn progress(&self) -> Progress {
        lock(&self.progress).clone()
    }

    pub fn stop(&self, why: Stop) {
        if self.stop.set(why).is_ok() {
            tracing::info!(run = self.progress().run, ?why, "cancelling a run");
        }
    }

    pub fn stopped(&self) -> Option<Stop> {
        self.stop.get().copied()
    }

    pub fn publish(&self, daemon: &Daemon) -> Result<()> {
        let (progress, fences) = (self.progress(), lock(&self.fences).clone());
        if self.since.elapsed() < WORTH_PUBLISHING || *lock(&self.published) == progress {
            return Ok(());
        }
        for (system, fence) in fences {
            daemon.store()?.publish(&system, fence, &serde_json::to_string(&progress)?)?;
        }
        *lock(&self.published) = progress;
        Ok(())
    }
}

impl Observer for Live {
    fn began(&self, run: RunId) {
        *lock(&self.progress) = Progress { run: Some(run), ..Progress::default() };
    }

    fn stage(&self, _system: &str, table: &str, doing: &str) {
        let mut progress = lock(&self.progress);
        let (table, stage) = (Some(table.to_owned()), Some(doing.to_owned()));
        *progress = Progress { run: progress.run, table, stage, done: 0, total: None };
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        let mut progress = lock(&self.progress);
        (progress.done, progress.total) = (done, total);
    }

    fn has_cancelled(&self) -> bool {
        self.stopped().is_some()
    }
}
