//! One configuration, with what the daemon has learned of its systems.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use croner::Cron;
use esa_model::mapping::System;
use esa_model::metadata::RunMode;
use esa_model::names::fold;
use esa_model::store::Store;
use esa_ops::project::{Project, Ready};
use esa_sync::survey;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::lock;

/// A readied system keeps its HTTP connections and its pace from run to run. After this long it is
/// readied anew, which reads its secrets again.
const READY_FOR: Duration = Duration::from_secs(60);
const MOST_READY: usize = 32;

pub struct Setup {
    pub project: Arc<Project>,
    plans: HashMap<String, Plan>,
    /// The oldest first.
    ready: Mutex<Vec<(Arc<Ready>, Instant)>>,
}

/// When a system may run.
pub struct Plan {
    /// A hash of all its settings.
    pub settings: u64,
    every: Option<Duration>,
    cron: Option<Cron>,
    loaded: Timestamp,
    /// The tables whose commits it follows, by their folded names.
    pub watched: Vec<String>,
    /// Known once its adapter has been asked.
    pub modes: OnceLock<Vec<RunMode>>,
}

impl Plan {
    pub fn new(system: &System) -> Result<Plan> {
        let mut hasher = DefaultHasher::new();
        format!("{system:?}").hash(&mut hasher);
        let watched = (system.tables.iter())
            .filter(|(_, mapping)| mapping.direction.pushes() && system.on_commit != Some(false));
        Ok(Plan {
            settings: hasher.finish(),
            every: system.every.map(|period| period.0),
            cron: system.cron.as_deref().map(str::parse).transpose()?,
            loaded: Timestamp::now(),
            watched: watched.map(|(table, _)| fold(table)).collect(),
            modes: OnceLock::new(),
        })
    }

    pub fn may_allow(&self, mode: RunMode) -> bool {
        self.modes.get().is_none_or(|modes| modes.contains(&mode))
    }

    /// When the schedule asks for the run after one that started at `last`.
    pub fn scheduled(&self, last: Option<Timestamp>) -> Option<Timestamp> {
        if let Some(every) = self.every {
            return last.map_or(Some(self.loaded), |last| last.checked_add(every).ok());
        }
        let cron = self.cron.as_ref()?;
        let last = last.unwrap_or(self.loaded).to_zoned_datetime(TimeZone::system());
        Some(cron.find_next_occurrence(&last, false).ok()?.timestamp())
    }
}

impl Setup {
    pub fn new(project: Project) -> Result<Setup> {
        let plan = |system: &System| Ok((system.name.clone(), Plan::new(system)?));
        let plans = project.config.systems.values().map(plan).collect::<Result<_>>()?;
        Ok(Setup { project: Arc::new(project), plans, ready: Mutex::default() })
    }

    pub fn plans(&self) -> impl Iterator<Item = (&str, &Plan)> {
        self.plans.iter().map(|(name, plan)| (name.as_str(), plan))
    }

    pub fn plan(&self, system: &str) -> Result<&Plan> {
        self.project.system(system).map(|system| &self.plans[&system.name])
    }

    pub fn watches(&self, system: &str, table: &str) -> bool {
        self.plans.get(system).is_some_and(|plan| plan.watched.contains(&fold(table)))
    }

    /// Readies a system, unless that was done lately, and learns its run modes.
    pub fn ready(&self, name: &str, store: &dyn Store) -> Result<Arc<Ready>> {
        let all = || lock(&self.ready);
        if let Some((ready, _)) = all().iter().find(|(ready, _)| ready.system.name == name) {
            return Ok(ready.clone());
        }
        let (plan, ready) = (self.plan(name)?, self.project.ready(self.project.system(name)?)?);
        if plan.modes.get().is_none() {
            let modes = survey::run_modes(&ready.job(store))?;
            if !modes.contains(&RunMode::SyncActions) {
                tracing::warn!(system = name, "its adapter allows no run by schedule or commit");
            }
            plan.modes.get_or_init(|| modes);
        }
        let (ready, mut all) = (Arc::new(ready), all());
        if all.len() == MOST_READY {
            all.remove(0);
        }
        all.push((ready.clone(), Instant::now()));
        Ok(ready)
    }

    pub fn forget_stale(&self) {
        lock(&self.ready).retain(|(_, since)| since.elapsed() < READY_FOR);
    }
}
