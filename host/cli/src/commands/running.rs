//! Runs systems for `esa sync` and `esa undo`, independent ones side by side, and reports each run.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use esa_config::Config;
use esa_model::mapping::System;
use esa_model::report::{RunReport, RunStatus};
use esa_model::setting::SettingError;
use esa_model::store::Store;
use esa_sync::{Job, Options, Pool, Run};
use serde_json::json;

use super::summary;
use crate::progress::{Progress, between_bars};
use crate::project::{Project, Ready};
use crate::{Exit, Global, output};

/// Groups of systems that run at once. Each has a memory budget of its own.
const SIDE_BY_SIDE: usize = 4;

pub fn run(
    global: &Global,
    project: &Project,
    systems: Vec<&System>,
    options: Options,
) -> Result<Exit> {
    let config = &project.config;
    let options = Options { retention: config.retention, ..options };
    let tell = |run: &Run| between_bars(|| announce(global, config, run));

    // A system that cannot even start does not keep the others from running.
    let (mut ready, mut runs) = (Vec::new(), Vec::new());
    for (index, system) in systems.iter().enumerate() {
        match project.ready(system) {
            Ok(one) => ready.push(one),
            Err(error) if systems.len() == 1 && error.is::<SettingError>() => return Err(error),
            Err(error) if index == 0 && options.undo.is_some() => return Err(error),
            Err(error) => tell(runs.push_mut(Run::failed(system, &options, error))),
        }
    }
    if !ready.is_empty() {
        let store = project.store(options.access())?;
        let mut groups = esa_sync::independent_groups(
            &ready.iter().map(|one| one.system).collect::<Vec<_>>(),
            &*store,
        );
        if options.undo.is_some() {
            groups.truncate(1);
        }
        let mut stores = vec![store];
        for _ in 1..groups.len().min(SIDE_BY_SIDE) {
            stores.push(project.store(options.access())?);
        }
        runs.extend(side_by_side(&stores, &groups, &|store, group| {
            run_group(config, group.iter().map(|index| &ready[*index]), store, &options, &tell)
        }));
    }

    let exit = exit(&runs);
    if global.json {
        let brief =
            |run: Run| RunReport { progress_report: None, detailed_report: None, ..run.report };
        output::json(&json!({"runs": runs.into_iter().map(brief).collect::<Vec<_>>()}));
    }
    Ok(exit)
}

/// Gives each store a thread that takes the next group. The runs come back in the groups' order.
fn side_by_side(
    stores: &[Box<dyn Store>],
    groups: &[Vec<usize>],
    run: &(impl Fn(&dyn Store, &[usize]) -> Vec<Run> + Sync),
) -> Vec<Run> {
    let mut results: Vec<Vec<Run>> = groups.iter().map(|_| Vec::new()).collect();
    let waiting = Mutex::new(groups.iter().zip(&mut results));
    let next = || waiting.lock().ok()?.next();
    let work = |store: &dyn Store| {
        while let Some((group, result)) = next() {
            *result = run(store, group);
        }
    };
    std::thread::scope(|scope| {
        stores[1..].iter().for_each(|store| drop(scope.spawn(|| work(&**store))));
        work(&*stores[0]);
    });
    results.into_iter().flatten().collect()
}

fn run_group<'a>(
    config: &Config,
    group: impl Iterator<Item = &'a Ready<'a>>,
    store: &'a dyn Store,
    options: &Options,
    tell: &dyn Fn(&Run),
) -> Vec<Run> {
    let progress = Arc::new(Progress::new());
    let jobs: Vec<Job> =
        group.map(|one| Job { observer: progress.clone(), ..one.job(store) }).collect();
    let members =
        |names: &[String]| names.iter().filter_map(|name| config.systems.get(name)).collect();
    let pools: Vec<Pool> = config.pools.values().map(|pool| members(&pool.systems)).collect();
    esa_sync::sync(&jobs, &pools, options, &mut |run| {
        progress.clear();
        tell(run);
    })
}

fn announce(global: &Global, config: &Config, run: &Run) {
    if !global.json {
        summary::show(&RunReport { error: None, ..run.report.clone() });
    }
    let located = run.setting.as_ref().map(|setting| config.locate(setting).to_string());
    if let Some(error) = located.or(run.report.error.clone()) {
        output::warn(&format!("error: {}: {error}", run.report.system));
    }
}

fn exit(runs: &[Run]) -> Exit {
    let of_run = |(index, run): (usize, &Run)| match run.report.status {
        _ if run.setting.is_some() => Exit::Misconfigured,
        RunStatus::Failed => Exit::Failed,
        // A later run of the system may have settled what this one left.
        RunStatus::Attention
            if runs[index + 1..].iter().all(|later| later.report.system != run.report.system) =>
        {
            Exit::Attention
        }
        _ => Exit::Ok,
    };
    runs.iter().enumerate().map(of_run).max().unwrap_or(Exit::Ok)
}
