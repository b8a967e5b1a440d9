//! What can be seen of a system and done to it, whichever daemon is running it.

use std::time::Duration;

use anyhow::Result;
use esa_model::metadata::RunMode;
use esa_model::report::RunReport;
use esa_ops::project::usage;
use esa_ops::status::{self, SystemStatus};
use esa_sync::Options;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::oneshot;
use utoipa::ToSchema;

use crate::Daemon;
use crate::scheduler::{Progress, Stop, Trigger, View};
use crate::setup::Plan;

#[derive(Debug, Serialize, ToSchema)]
pub struct SystemState {
    #[serde(flatten)]
    pub status: SystemStatus,
    pub adapter: String,
    /// What its adapter allows, once this daemon has asked it.
    pub run_modes: Option<Vec<RunMode>>,
    pub paused: bool,
    pub running: Option<Running>,
    /// In the past, if it is waiting for its turn.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_run: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_success: Option<Timestamp>,
    /// Failed runs in a row. Each doubles the wait for the next.
    pub failures: u32,
    /// Why the last of them failed.
    pub error: Option<String>,
    /// The age of the oldest commit that is not pushed yet.
    pub lag_seconds: f64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Running {
    pub trigger: Trigger,
    #[schema(value_type = String, format = DateTime)]
    pub started: Timestamp,
    #[serde(flatten)]
    pub progress: Progress,
}

impl Daemon {
    pub fn systems(&self, names: &[&str]) -> Result<Vec<SystemState>> {
        let (setup, roster, now) = (self.setup(), self.store()?, Timestamp::now());
        let only = if let [only] = names { Some(*only) } else { None };
        let plans = names.iter().map(|name| setup.plan(name)).collect::<Result<Vec<_>>>()?;
        let (mut views, stored) = (View::read(&roster, &setup, only)?, roster.mappings()?);
        let state = |(name, plan): (&&str, &Plan)| {
            let view = views.remove(*name).unwrap_or_default();
            let View { record, turn, .. } = &view;
            let published = || serde_json::from_str(turn.progress.as_deref()?).ok();
            let running = record.running.map(|running| {
                let progress = self.board.live(name).map(|live| live.progress()).or_else(published);
                let progress = progress.unwrap_or_default();
                Running { trigger: running.trigger, started: running.started, progress }
            });
            let age = |oldest: i64| now.as_microsecond().saturating_sub(oldest).max(0) as f64 / 1e6;
            Ok(SystemState {
                status: status::one(&setup.project.config, &**roster, &stored, name)?,
                adapter: setup.project.system(name)?.adapter.clone(),
                run_modes: plan.modes.get().cloned(),
                paused: turn.paused,
                next_run: view.due(plan, now).map(|(_, at)| at).filter(|_| running.is_none()),
                running,
                last_success: record.succeeded,
                failures: record.setback.as_ref().map_or(0, |setback| setback.failures),
                error: record.setback.as_ref().map(|setback| setback.error.clone()),
                lag_seconds: view.oldest.map_or(0.0, age),
            })
        };
        names.iter().zip(plans).map(state).collect()
    }

    pub fn system(&self, name: &str) -> Result<SystemState> {
        Ok(self.systems(&[name])?.remove(0))
    }

    /// Refuses what the adapter does not allow. One that cannot be asked fails in the run instead.
    fn admit(&self, system: &str, mode: RunMode) -> Result<()> {
        let setup = self.setup();
        let plan = setup.plan(system)?;
        if plan.modes.get().is_none() {
            let _ = setup.ready(system, &**self.store()?);
        }
        match plan.may_allow(mode) {
            true => Ok(()),
            false => Err(usage(format!("the adapter of `{system}` does not allow {mode} runs"))),
        }
    }

    /// Asks for a run by whichever daemon is free. The request outlives a crash.
    pub fn ask(&self, system: &str) -> Result<()> {
        self.admit(system, RunMode::Manual)?;
        self.store()?.ask(system, RunMode::Manual)?;
        self.notice(system)
    }

    /// Like [`Daemon::ask`], for a webhook. Answers false if this delivery has come before.
    pub(crate) fn deliver(&self, system: &str, delivery: &str, memory: Duration) -> Result<bool> {
        self.admit(system, RunMode::ExternalTriggered)?;
        let is_new = self.store()?.deliver(system, delivery, memory)?;
        self.notice(system).map(|()| is_new)
    }

    /// Has this daemon make a run with these options. The answer never comes if it stops first.
    pub fn order(
        &self,
        system: &str,
        options: Options,
    ) -> Result<oneshot::Receiver<Vec<RunReport>>> {
        self.admit(system, RunMode::Manual)?;
        self.board.order(system, options)
    }

    pub fn pause(&self, system: &str, paused: bool) -> Result<()> {
        self.project().system(system)?;
        self.store()?.pause(system, paused)?;
        self.notice(system)
    }

    /// Answers whether there was a run to cancel.
    pub fn cancel(&self, system: &str) -> Result<bool> {
        self.project().system(system)?;
        let roster = self.store()?;
        let running = View::read_one(&roster, &self.setup(), system)?.record.running;
        let live = self.board.live(system).filter(|live| live.has_begun());
        match (&live, running) {
            (Some(live), _) => live.stop(Stop::Cancelled),
            (None, Some(running)) => roster.cancel(system, running.fence)?,
            (None, None) => return Ok(false),
        }
        Ok(true)
    }

    /// Shows the dispatcher a change to a system's row, without waiting for the watcher to see it.
    pub(crate) fn notice(&self, system: &str) -> Result<()> {
        self.board.refresh(&*self.store()?, &self.setup(), Some(system))
    }
}
