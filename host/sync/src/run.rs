//! One run of one system: the lease, the adapter's instance, its cycles, and the report.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use esa_model::adapter::CallError;
use esa_model::mapping::System;
use esa_model::metadata::RunMode;
use esa_model::record::Micros;
use esa_model::report::{RunReport, RunStatus};
use esa_model::setting::SettingError;
use esa_model::state::SystemState;
use esa_model::store::Lease;
use xxhash_rust::xxh3::xxh3_64;

use crate::cycle::Cycle;
use crate::execute::{Membership, Outcome};
use crate::job::{Job, Options};
use crate::session::{Session, now};

const MOST_CYCLES: u32 = 5;

#[derive(Debug, Default)]
pub struct Run {
    pub report: RunReport,
    /// Set if it failed because of this setting.
    pub setting: Option<SettingError>,
    /// The adapter asked for another run.
    pub wants_run: bool,
    /// How each table's last cycle ended.
    pub(crate) outcomes: HashMap<String, Outcome>,
}

impl Run {
    fn new(system: &System, options: &Options) -> Run {
        let report = RunReport {
            system: system.name.clone(),
            dry_run: options.dry_run,
            undoes: options.undo,
            started: jiff::Timestamp::now(),
            ..RunReport::default()
        };
        Run { report, ..Run::default() }
    }

    /// A run that could not start.
    pub fn failed(system: &System, options: &Options, error: anyhow::Error) -> Run {
        let mut run = Run::new(system, options);
        run.conclude(Err(error));
        run
    }

    fn conclude(&mut self, result: Result<()>) {
        let report = &mut self.report;
        report.status = match result {
            Ok(()) if report.tables.iter().any(|table| table.needs_attention()) => {
                RunStatus::Attention
            }
            Ok(()) => RunStatus::Ok,
            Err(error) => {
                self.setting = error.downcast_ref().cloned();
                report.error = Some(format!("{error:#}"));
                RunStatus::Failed
            }
        };
    }
}

/// Runs one system. A failure is part of the report.
pub fn run(job: &Job, options: &Options) -> Run {
    run_in_pool(job, options, &HashMap::new())
}

pub(crate) fn run_in_pool(job: &Job, options: &Options, pool: &HashMap<String, Membership>) -> Run {
    let name = &job.system.name;
    let _span = tracing::info_span!("run", system = name).entered();
    let mut run = Run::new(job.system, options);

    let taken = (!options.dry_run && job.lease.is_none())
        .then(|| job.store.lease(name, &|| job.observer.waiting(name)))
        .transpose();
    let clock = Instant::now();
    run.report.started = jiff::Timestamp::now();
    let (taken, result) = match taken {
        Ok(taken) => (taken, Ok(())),
        Err(error) => (None, Err(error)),
    };
    let lease = job.lease.filter(|_| !options.dry_run).or(taken.as_ref());
    let job = &Job { lease, ..job.clone() };
    let result = result.and_then(|()| begin(job, options, lease, pool, &mut run));
    run.report.seconds = clock.elapsed().as_secs_f64();
    run.conclude(result);
    if let Some(lease) = lease.filter(|_| run.report.id.is_some()) {
        let ago = |period: esa_model::limits::Period| {
            now().saturating_sub(period.0.as_micros() as Micros)
        };
        let saved = job.store.finish_run(lease, &run.report).and_then(|()| {
            job.store.prune(lease, ago(options.retention.runs), ago(options.retention.undo))
        });
        if saved.is_err() && run.report.error.is_none() {
            run.conclude(saved);
        }
    }
    tracing::info!(status = ?run.report.status, seconds = run.report.seconds, "finished");
    run
}

fn begin(
    job: &Job,
    options: &Options,
    lease: Option<&Lease>,
    pool: &HashMap<String, Membership>,
    run: &mut Run,
) -> Result<()> {
    run.report.id = lease.map(|lease| job.store.begin_run(lease, &run.report)).transpose()?;
    run.report.id.inspect(|id| job.observer.began(*id));
    let state = job.store.system_state(&job.system.name)?;
    let mut session = Session::launch(job, &state, options.access())?;
    let cycle = Cycle { job, options, writing: lease.zip(run.report.id), pool };
    let result = cycles(&cycle, &mut session, state, run);

    // The host's own errors name tables, keys and paths, which the adapter must not learn.
    let message = result.as_ref().err().map(|error| {
        match (error.downcast_ref(), error.is::<SettingError>()) {
            (Some::<&CallError>(own), _) => own.to_string(),
            (None, true) => "the configuration is wrong".to_owned(),
            (None, false) => "the host stopped the run".to_owned(),
        }
    });
    let ending = session.close(message.as_deref());
    run.report.usage = ending.usage;
    run.report.progress_report = ending.progress_report;
    run.report.detailed_report = ending.detailed_report;
    run.report.warnings.extend(ending.warning);
    result
}

fn cycles(
    cycle: &Cycle,
    session: &mut Session,
    mut state: SystemState,
    run: &mut Run,
) -> Result<()> {
    let Cycle { job, options, writing, .. } = cycle;
    let allowed = session.introduce(job)?;
    let modes: Vec<String> = allowed.iter().map(RunMode::to_string).collect();
    ensure!(
        allowed.contains(&options.mode),
        "the adapter does not allow {} runs, only: {}",
        options.mode,
        modes.join(", ")
    );
    let system = job.system;
    let settings =
        xxh3_64(&serde_json::to_vec(&(&system.adapter, &system.params, system.allow.places()))?);
    if let Some((lease, _)) =
        writing.filter(|_| options.force || state.configured != Some(settings))
    {
        session.configure(options.force)?;
        state.configured = Some(settings);
        job.store.save_system_state(lease, &state)?;
    }

    // Only the first cycle compares everything.
    let later = Options { full: false, push_only: false, ..(*options).clone() };
    for count in 1..=MOST_CYCLES {
        session.check_cancelled()?;
        run.report.cycles = count;
        let options = if count == 1 { *options } else { &later };
        let (mut again, mut refused) = (false, false);
        for (table, mut outcome) in (Cycle { options, ..*cycle }).run(session, &mut run.report)? {
            again |= outcome.wants_listing || (refused && outcome.wrote);
            refused |= outcome.refused;
            outcome.warnings.retain(|warning| !run.report.warnings.contains(warning));
            run.report.warnings.extend(outcome.warnings.drain(..).take(20));
            run.outcomes.insert(table, outcome);
        }
        again |= session.may("ask whether to sync again", |a| a.need_sync_again())?;
        let Some((lease, _)) = writing else { return Ok(()) };
        let saved = session.helper.state();
        if saved != state.saved {
            state.saved = saved;
            job.store.save_system_state(lease, &state)?;
        }
        run.wants_run = session.helper.wants_run() && allowed.contains(&RunMode::ExternalTriggered);
        if !again && !session.helper.has_notices() {
            return Ok(());
        }
    }
    run.report.warnings.push(format!("the adapter still wanted another cycle after {MOST_CYCLES}"));
    Ok(())
}
