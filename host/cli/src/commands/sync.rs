//! `esa sync` and `esa undo`

use std::sync::Arc;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::mapping::System;
use esa_model::names::suggest;
use esa_model::report::{RunId, RunReport, RunStatus};
use esa_model::setting::SettingError;
use esa_sync::{Job, Options, Run};
use serde_json::json;

use super::summary;
use crate::progress::Progress;
use crate::project::{Project, usage};
use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Args {
    /// The systems to run [default: all]
    systems: Vec<String>,
    /// Run the members of this pool, or with SYSTEMS, those of them
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Compare everything; a one-way mapping restores all its fields
    #[arg(long)]
    full: bool,
    /// Insist, if an adapter declines its configuration
    #[arg(long)]
    force: bool,
    /// Accept a changed endpoint or schema that stopped the last run
    #[arg(long)]
    confirm: bool,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// The run's number, from `esa runs`
    run: RunId,
    /// Show what would be taken back, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(global: &Global, args: Args) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let Args { mut systems, pool, dry_run, full, force, confirm } = args;
    if let Some(name) = pool {
        let pools = &project.config.pools;
        let known = || suggest(&name, pools.keys().map(String::as_str));
        let members = &pools
            .get(&name)
            .ok_or_else(|| usage(format!("there is no pool `{name}`; {}", known())))?
            .systems;
        if let Some(outsider) = systems.iter().find(|system| !members.contains(system)) {
            return Err(usage(format!("`{outsider}` is not in the pool `{name}`")));
        }
        if systems.is_empty() {
            systems.clone_from(members);
        }
    }
    let options = Options { dry_run, full, force, confirm, ..Options::default() };
    sync(global, &project, project.systems(&systems)?, options)
}

pub fn undo(global: &Global, UndoArgs { run, dry_run }: UndoArgs) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let store = project.store(Access::ReadOnly)?;
    let past = store
        .run(run)?
        .ok_or_else(|| usage(format!("there is no run {run}; `esa runs` lists them")))?;
    let wrote = past.tables.iter().any(|table| table.pulled.total() + table.pushed.total() > 0);
    if wrote && !store.has_history(run)? {
        return Err(usage(format!(
            "run {run} has been undone already, or is older than `retention.undo`"
        )));
    }
    drop(store);
    // The others run only if the undo leaves them something to push.
    let mut systems = vec![project.system(&past.system)?];
    systems.extend(project.config.systems.values().filter(|system| system.name != past.system));
    sync(global, &project, systems, Options { dry_run, undo: Some(run), ..Options::default() })
}

fn sync(
    global: &Global,
    project: &Project,
    systems: Vec<&System>,
    options: Options,
) -> Result<Exit> {
    let progress = Arc::new(Progress::new());
    let (mut exit, mut reports) = (Exit::Ok, Vec::new());
    let mut finished = |run: &Run| {
        progress.clear();
        let located = run.setting.as_ref().map(|setting| project.config.locate(setting));
        exit = exit.max(match (run.report.status, &located) {
            (_, Some(_)) => Exit::Misconfigured,
            (RunStatus::Failed, None) => Exit::Failed,
            _ => Exit::Ok,
        });
        if !global.json {
            summary::show(&RunReport { error: None, ..run.report.clone() });
        }
        if let Some(error) = located.map(|located| located.to_string()).or(run.report.error.clone())
        {
            output::warn(&format!("error: {}: {error}", run.report.system));
        }
        reports.push(RunReport {
            progress_report: None,
            detailed_report: None,
            ..run.report.clone()
        });
    };

    // A system that cannot even start does not keep the others from running.
    let mut ready = Vec::new();
    for (index, system) in systems.iter().enumerate() {
        match project.ready(system) {
            Ok(one) => ready.push(one),
            Err(error) if systems.len() == 1 && error.is::<SettingError>() => return Err(error),
            Err(error) if index == 0 && options.undo.is_some() => return Err(error),
            Err(error) => finished(&Run::failed(system, &options, error)),
        }
    }
    if !ready.is_empty() {
        let store = project.store(options.access())?;
        let jobs: Vec<Job> = ready
            .iter()
            .map(|one| Job { observer: progress.clone(), ..one.job(&*store) })
            .collect();
        let config = &project.config;
        let members = |pool: &esa_config::Pool| {
            pool.systems.iter().filter_map(|name| config.systems.get(name)).collect()
        };
        let pools: Vec<esa_sync::Pool> = config.pools.values().map(members).collect();
        esa_sync::sync(
            &jobs,
            &pools,
            &Options { retention: config.retention, ..options },
            &mut finished,
        );
    }

    // A later run of a system may have settled what an earlier one left.
    let last = |system: &&System| reports.iter().rev().find(|report| report.system == system.name);
    if systems.iter().filter_map(last).any(|report| report.status == RunStatus::Attention) {
        exit = exit.max(Exit::Attention);
    }
    if global.json {
        output::json(&json!({"runs": reports}));
    }
    Ok(exit)
}
