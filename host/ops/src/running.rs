//! Runs systems to rest, independent ones side by side, and takes runs back.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use esa_config::Config;
use esa_model::adapter::Access;
use esa_model::mapping::System;
use esa_model::report::RunId;
use esa_model::setting::SettingError;
use esa_model::store::Store;
use esa_sync::{Job, Observer, Options, Pool, Run};

use crate::project::{Project, Ready, usage};
use crate::runs;

/// Groups of systems that run at once. Each has a memory budget of its own.
const SIDE_BY_SIDE: usize = 4;

/// Watches the runs of one group of systems, which follow one another.
pub trait Audience: Observer {
    fn finished(&self, run: &Run);
}

/// Makes an audience for each group.
pub type Audiences<'a> = &'a (dyn Fn() -> Arc<dyn Audience> + Sync);

/// A run that fails is among the results. An error means that none could start.
pub fn sync(
    project: &Project,
    systems: Vec<&System>,
    options: Options,
    audience: Audiences,
) -> Result<Vec<Run>> {
    let config = &project.config;

    // A system that cannot even start does not keep the others from running.
    let (mut ready, mut runs) = (Vec::new(), Vec::new());
    for (index, system) in systems.iter().enumerate() {
        match project.ready(system) {
            Ok(one) => ready.push(one),
            Err(error) if systems.len() == 1 && error.is::<SettingError>() => return Err(error),
            Err(error) if index == 0 && options.undo.is_some() => return Err(error),
            Err(error) => audience().finished(runs.push_mut(Run::failed(system, &options, error))),
        }
    }
    if !ready.is_empty() {
        let store = project.store(options.access())?;
        let mut groups = esa_sync::independent_groups(
            &ready.iter().map(|one| &one.system).collect::<Vec<_>>(),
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
            run_group(config, group.iter().map(|index| &ready[*index]), store, &options, audience())
        }));
    }
    Ok(runs)
}

/// Takes back what a run changed, and lets the systems on the same tables follow.
pub fn undo(project: &Project, run: RunId, dry_run: bool, audience: Audiences) -> Result<Vec<Run>> {
    let first = undoable(project, &*project.store(Access::ReadOnly)?, run)?;
    // The others run only if the undo leaves them something to push.
    let others = project.config.systems.values().filter(|system| system.name != first.name);
    let options = Options { dry_run, undo: Some(run), ..Options::default() };
    sync(project, std::iter::once(first).chain(others).collect(), options, audience)
}

/// The system of a run that can still be taken back.
pub fn undoable<'a>(project: &'a Project, store: &dyn Store, run: RunId) -> Result<&'a System> {
    let past = runs::get(store, run)?;
    if past.written() > 0 && !store.has_history(run)? {
        return Err(usage(format!(
            "run {run} has been undone already, or is older than `retention.undo`"
        )));
    }
    project.system(&past.system)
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
    group: impl Iterator<Item = &'a Ready>,
    store: &'a dyn Store,
    options: &Options,
    audience: Arc<dyn Audience>,
) -> Vec<Run> {
    let jobs: Vec<Job> =
        group.map(|one| Job { observer: audience.clone(), ..one.job(store) }).collect();
    together(config, &jobs, options, &mut |run| audience.finished(run))
}

/// Takes jobs to rest on this thread, with the configuration's pools and retention.
pub fn together(
    config: &Config,
    jobs: &[Job],
    options: &Options,
    finished: &mut dyn FnMut(&Run),
) -> Vec<Run> {
    let options = Options { retention: config.retention, ..options.clone() };
    let members =
        |names: &[String]| names.iter().filter_map(|name| config.systems.get(name)).collect();
    let pools: Vec<Pool> = config.pools.values().map(|pool| members(&pool.systems)).collect();
    esa_sync::sync(jobs, &pools, &options, finished)
}
