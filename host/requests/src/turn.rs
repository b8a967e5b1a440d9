//! One worker's turn at a request: it claims lines, keeps its lease alive, and commits what it does.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use esa_model::process::{MOST_AT_ONCE, Process, Work};
use esa_model::report::{RunReport, RunStatus};
use esa_model::request::{
    Claim, ItemFailure, Progress, RequestId, Requests, Sharing, Verdict, Wanted,
};
use esa_model::setting::SettingError;
use esa_sync::Run;

use crate::items::Items;
use crate::{Desk, export, import, processing};

/// Of an asynchronous request that keeps failing. The waits between them add up to four minutes.
const ATTEMPTS: u64 = 9;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const MESSAGE_LENGTH: usize = 500;

#[derive(Debug, thiserror::Error)]
#[error("another worker has taken the request over")]
pub struct TakenOver;

/// A failure that another attempt would meet again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Final(pub String);

/// Proof, when it is asked for, that a worker may still write.
#[derive(Clone)]
pub struct Hold {
    requests: Arc<dyn Requests>,
    pub claim: Arc<Claim>,
}

impl Hold {
    pub fn confirm(&self) -> Result<()> {
        ensure!(self.requests.renew(&self.claim)?, TakenOver);
        Ok(())
    }
}

pub struct Turn<'a> {
    pub desk: &'a Desk<'a>,
    pub process: &'a Process,
    pub hold: Hold,
    pub commit_every: u64,
    /// What has been done since the last commit.
    pub progress: Progress,
}

pub fn failure(item: u64, mut message: String) -> ItemFailure {
    if message.len() > MESSAGE_LENGTH {
        message = format!("{}…", &message[..message.floor_char_boundary(MESSAGE_LENGTH)]);
    }
    ItemFailure { item, message }
}

/// A run's report, unless the run failed.
pub fn finished(run: Run) -> Result<RunReport> {
    match (run.setting, run.report.status) {
        (Some(setting), _) => Err(setting.into()),
        (None, RunStatus::Failed) => bail!(run.report.error.unwrap_or_default()),
        (None, _) => Ok(run.report),
    }
}

impl Turn<'_> {
    pub fn items(&self) -> Result<Items> {
        Items::new(self.hold.requests.clone(), self.hold.claim.clone())
    }

    /// Commits all items before the one numbered `reached`.
    pub fn commit(&mut self, reached: u64) -> Result<()> {
        self.progress.items.end = reached;
        let outputs: Vec<&str> = self.process.outputs.keys().map(String::as_str).collect();
        let (Hold { requests, claim }, keep) = (&self.hold, self.process.store_payload);
        ensure!(requests.commit(claim, &self.progress, keep, &outputs)?, TakenOver);
        self.progress = Progress { items: reached..reached, ..Progress::default() };
        Ok(())
    }

    fn work(&mut self) -> Result<()> {
        let ((renewing, ended), hold) = (mpsc::channel::<()>(), self.hold.clone());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(hold.claim.term / 4) == Err(RecvTimeoutError::Timeout) {
                    if let Err(error) = hold.confirm() {
                        tracing::debug!("cannot renew the lease on a request: {error:#}");
                    }
                }
            });
            let _renewing = renewing;
            match self.process.work() {
                Work::Import(table, mapping) => import::run(self, table, mapping),
                Work::Export(export) => export::run(self, export),
                Work::Processor => processing::run(self),
            }
        })
    }
}

/// How a process's lines are shared, and how many of its items go in a commit unless it says.
fn habits(process: &Process) -> (Sharing, u64) {
    match process.work() {
        // Of two items for one row, the later has to win.
        Work::Import(_, mapping) if import::identifies(mapping) => (Sharing::InOrder, MOST_AT_ONCE),
        Work::Import(..) => (Sharing::Any, MOST_AT_ONCE),
        Work::Export(_) => (Sharing::Any, 10_000),
        Work::Processor if processing::has_effects(process) => (Sharing::OneWorker, 1),
        Work::Processor => (Sharing::OneWorker, u64::MAX),
    }
}

impl Desk<'_> {
    /// Answers whether there were lines to claim. How they fared is kept with their request.
    pub(crate) fn take_turn(&self, process: &Process, reserved: Option<RequestId>) -> Result<bool> {
        let (sharing, usual) = habits(process);
        let commit_every = process.commit_every.map_or(usual, |count| count.0);
        let takes_all = reserved.is_some() || sharing == Sharing::OneWorker;
        let items = if takes_all { u64::MAX } else { commit_every };
        let wanted =
            Wanted { process: &process.name, reserved, sharing, items, term: process.lease.0 };
        let Some(claim) = self.requests.claim(&wanted)?.map(Arc::new) else { return Ok(false) };
        let _span =
            tracing::info_span!("request", process = process.name, id = claim.request).entered();

        let start = claim.lines.first().map_or(1, |(_, left)| left.start);
        let progress = Progress { items: start..start, ..Progress::default() };
        let hold = Hold { requests: self.requests.clone(), claim: claim.clone() };
        let mut turn = Turn { desk: self, process, hold, commit_every, progress };
        if let Err(error) = turn.work() {
            let is_final = error.is::<Final>() || error.is::<SettingError>();
            let verdict = match is_final || reserved.is_some() || claim.attempts + 1 >= ATTEMPTS {
                true => Verdict::GiveUp,
                false => Verdict::Again(FIRST_WAIT * (1 << claim.attempts)),
            };
            if reserved.is_none() {
                tracing::warn!(?verdict, error = format!("{error:#}"), "an attempt failed");
            }
            self.requests.release(
                &claim,
                verdict,
                &format!("{error:#}"),
                &turn.progress.response,
            )?;
        }
        Ok(true)
    }
}
