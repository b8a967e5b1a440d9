//! Takes several systems to rest: what one pulls into a table, the others on that table then push.

use std::collections::HashMap;

use esa_model::mapping::{Mapping, System};
use esa_model::metadata::RunMode;
use esa_model::names::fold;
use esa_model::report::RunStatus;

use crate::execute::Membership;
use crate::job::{Job, Options};
use crate::run::{Run, run_in_pool};

/// Each pass carries a change across at least one more system.
const MOST_PASSES: usize = 8;

/// Systems that fill the same tables, whether or not they are being run. The earlier wins.
pub type Pool<'a> = Vec<&'a System>;

/// A member's place in its pool for each of its tables, given the runs so far.
fn membership(pool: &Pool, system: &System, runs: &[Run]) -> HashMap<String, Membership> {
    let place = |table: &String| {
        let members: Vec<(&System, &String)> = (pool.iter())
            .filter_map(|member| {
                Some((*member, member.tables.keys().find(|t| fold(t) == fold(table))?))
            })
            .collect();
        let earlier = || members.iter().take_while(|(member, _)| member.name != system.name);
        let outcomes: Option<Vec<_>> = earlier()
            .map(|(member, table)| {
                let run = runs.iter().rev().find(|run| run.report.system == member.name)?;
                run.outcomes.get(*table).filter(|_| run.report.status != RunStatus::Failed)
            })
            .collect();
        let is_last = earlier().count() + 1 == members.len();
        let all =
            outcomes.filter(|all| is_last && all.iter().all(|outcome| outcome.listed_in_full));
        let membership = Membership {
            earlier: earlier().map(|(member, _)| member.name.clone()).collect(),
            decides_flags: all.is_some(),
            emptied: all.iter().flatten().any(|outcome| outcome.emptied),
        };
        (table.clone(), membership)
    };
    system.tables.keys().map(place).collect()
}

/// Runs each job, then again those that others gave work to, and tells `finished` of each run.
///
/// With `options.undo`, the first job takes that run back and the others only follow it.
pub fn sync(
    jobs: &[Job],
    pools: &[Pool],
    options: &Options,
    finished: &mut dyn FnMut(&Run),
) -> Vec<Run> {
    let rank =
        |pool: &Pool, job: &Job| pool.iter().position(|member| member.name == job.system.name);
    let mut order: Vec<usize> = (0..jobs.len()).collect();
    // A pool's members take the places that they have among the jobs, in the pool's order.
    for pool in pools {
        let rank = |index: &usize| rank(pool, &jobs[*index]);
        let mut members: Vec<usize> =
            order.iter().copied().filter(|index| rank(index).is_some()).collect();
        members.sort_by_key(rank);
        let places = order.iter_mut().filter(|index| rank(index).is_some());
        places.zip(members).for_each(|(place, member)| *place = member);
    }

    let follow =
        Options { full: false, force: false, undo: None, push_only: false, ..options.clone() };
    let mut due: Vec<Option<Options>> = (0..jobs.len())
        .map(|index| (index == 0 || options.undo.is_none()).then(|| options.clone()))
        .collect();
    let mut runs: Vec<Run> = Vec::new();
    for _ in 0..if options.dry_run { 1 } else { MOST_PASSES } {
        for &index in &order {
            let (job, Some(options)) = (&jobs[index], due[index].take()) else { continue };
            let pool = pools.iter().find(|pool| rank(pool, job).is_some());
            let membership =
                pool.map(|pool| membership(pool, job.system, &runs)).unwrap_or_default();
            let run = run_in_pool(job, &options, &membership);
            finished(&run);
            if run.wants_run {
                due[index] = Some(Options { mode: RunMode::ExternalTriggered, ..follow.clone() });
            }
            runs.push(run);
            for (other, due) in jobs.iter().zip(&mut due) {
                if due.is_none() && !options.dry_run && has_new_work(other, &runs) {
                    *due = Some(follow.clone());
                }
            }
        }
    }
    runs
}

/// Whether the run that has just ended left `job` something to push or to match.
fn has_new_work(job: &Job, runs: &[Run]) -> bool {
    let name = &job.system.name;
    let failed =
        runs.iter().any(|run| run.report.system == *name && run.report.status == RunStatus::Failed);
    let Some(last) = runs.last().filter(|_| !failed) else { return false };
    // The application's triggers can carry a pull to any table, and back to its own system. The
    // answer to a push can change a row too.
    let others = u64::from(*name != last.report.system);
    let wrote = last
        .report
        .tables
        .iter()
        .any(|table| table.pulled.total() + others * table.pushed.total() > 0);
    let pending = |table: &String| {
        let links = job.store.links(None, name, table).ok().flatten();
        links.and_then(|links| links.backlog().ok()).is_some_and(|backlog| backlog.pending > 0)
    };
    let created = others > 0 && last.report.tables.iter().any(|table| table.pulled.created > 0);
    let could_match = |table: &String| {
        let own = runs.iter().rfind(|run| run.report.system == *name);
        created && own.and_then(|run| run.outcomes.get(table)).is_some_and(|own| own.has_rowless)
    };
    let has_work = |(table, mapping): (&String, &Mapping)| {
        (mapping.direction.pushes() || could_match(table)) && pending(table)
    };
    wrote && job.system.tables.iter().any(has_work)
}
