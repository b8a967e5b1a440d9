//! What one holder of a system's lease leaves for the next. It is stored as JSON.

use std::collections::HashMap;
use std::time::Duration;

use esa_model::metadata::RunMode;
use esa_model::report::RunReport;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
pub const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// Deletions that commits cause within this time count together.
const DELETION_WINDOW: Duration = Duration::from_secs(60);

/// Why a system runs. If there are several reasons, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    Manual,
    /// A webhook, or the adapter's own `start-sync`.
    External,
    /// A person has decided something that waited.
    Decision,
    Schedule,
    Commit,
}

impl Trigger {
    pub fn mode(self) -> RunMode {
        match self {
            Trigger::Manual => RunMode::Manual,
            Trigger::External => RunMode::ExternalTriggered,
            Trigger::Decision | Trigger::Schedule | Trigger::Commit => RunMode::SyncActions,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// If the lease is free while this is set, its holder died.
    pub running: Option<Started>,
    /// A run that did not finish, and is to be made again.
    pub owed: Option<Trigger>,
    /// The start of the last run that was meant to list.
    pub listed: Option<Timestamp>,
    pub succeeded: Option<Timestamp>,
    pub setback: Option<Setback>,
    /// How often in a row the adapter has asked for another run, and when it gets it.
    pub again: Option<(u32, Timestamp)>,
    /// The stamp of the local changes that have had their run. Some stay queued, behind a latch.
    pub seen: Option<u64>,
    /// Since when deletions are counted, and how many there were in each table.
    deleted: Option<(Timestamp, HashMap<String, u64>)>,
    /// Runs since the old ones were last forgotten.
    pub untrimmed: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Started {
    pub trigger: Trigger,
    pub started: Timestamp,
    pub fence: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setback {
    pub failures: u32,
    pub until: Timestamp,
    pub error: String,
    /// Other settings deserve a try at once.
    pub settings: u64,
}

pub enum Ending {
    /// `stamp` is from before the run.
    Finished {
        stamp: Option<u64>,
        wants_run: bool,
    },
    Failed {
        error: String,
        settings: u64,
    },
    /// By a person, who does not want it started again. `stamp` is from after the run.
    Cancelled {
        stamp: Option<u64>,
    },
    /// For a shutdown.
    Postponed,
}

/// The jitter keeps systems that failed together from coming back together.
fn after_backoff(now: Timestamp, count: u32) -> Timestamp {
    let wait = FIRST_BACKOFF.saturating_mul(1 << (count - 1).min(16)).min(LONGEST_BACKOFF);
    now + wait.mul_f64(0.75 + fastrand::f64() / 4.0)
}

impl Record {
    pub fn end(&mut self, ending: Ending, now: Timestamp) {
        let Some(Started { trigger, started, .. }) = self.running.take() else { return };
        let listed = if trigger == Trigger::Commit { self.listed } else { Some(started) };
        // A run that only pushes does not stand for one that lists.
        let owed = self.owed.filter(|owed| trigger == Trigger::Commit && *owed != trigger);
        match ending {
            Ending::Finished { stamp, wants_run } => {
                (self.owed, self.setback, self.succeeded) = (owed, None, Some(now));
                (self.listed, self.seen) = (listed, stamp);
                let count = self.again.map_or(0, |(count, _)| count).saturating_add(1);
                if wants_run || trigger != Trigger::Commit {
                    self.again = wants_run.then(|| (count, after_backoff(now, count)));
                }
            }
            Ending::Failed { error, settings } => {
                let before = self.setback.take().filter(|setback| setback.settings == settings);
                let failures = before.map_or(0, |setback| setback.failures).saturating_add(1);
                let until = after_backoff(now, failures);
                self.setback = Some(Setback { failures, until, error, settings });
                // The person who asked hears of it, and it is theirs to ask again.
                self.owed = match trigger {
                    Trigger::Manual => self.owed.filter(|owed| *owed != Trigger::Manual),
                    _ => owed.or(Some(trigger)),
                };
            }
            Ending::Cancelled { stamp } => {
                (self.owed, self.again, self.listed, self.seen) = (None, None, listed, stamp);
            }
            Ending::Postponed => self.owed = owed.or(Some(trigger)),
        }
    }

    /// Takes over from a holder that died. It counts as a failure, in case the run was what killed it.
    pub fn inherit(&mut self, settings: u64, now: Timestamp) {
        let Some(Started { trigger, .. }) = self.running else { return };
        self.end(Ending::Failed { error: "the run was interrupted".into(), settings }, now);
        self.owed = Some(trigger);
    }

    pub fn deleted_lately(&self, now: Timestamp) -> HashMap<String, u64> {
        let recent = |since: Timestamp| (since..since + DELETION_WINDOW).contains(&now);
        let deleted = self.deleted.clone().filter(|(since, _)| recent(*since));
        deleted.map(|(_, tables)| tables).unwrap_or_default()
    }

    pub fn count_deletions(&mut self, report: &RunReport, now: Timestamp) {
        if self.deleted_lately(now).is_empty() {
            self.deleted = None;
        }
        for table in report.tables.iter().filter(|table| table.pushed.deleted > 0) {
            let (_, counts) = self.deleted.get_or_insert((now, HashMap::new()));
            *counts.entry(table.table.clone()).or_default() += table.pushed.deleted;
        }
    }
}
