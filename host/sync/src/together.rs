//! Takes several systems to rest: what one pulls into a table, the others on that table then push.

use std::collections::HashMap;

use esa_model::metadata::RunMode;
use esa_model::names::fold;
use esa_model::report::RunStatus;

use crate::execute::Membership;
use crate::job::{Job, Options};
use crate::run::{Run, run_in_pool};

/// Each pass carries a change across at least one more system.
const MOST_PASSES: usize = 8;

/// Systems that fill the same tables. Where they disagree, the earlier wins.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    pub systems: Vec<String>,
    /// The tables that each member maps, whether or not it is being run.
    #[serde(skip)]
    pub tables: HashMap<String, Vec<String>>,
}

impl Pool {
    fn maps(&self, system: &str, table: &str) -> Option<&String> {
        self.tables.get(system)?.iter().find(|mapped| fold(mapped) == fold(table))
    }

    /// A member's place for each of its tables, given the runs so far.
    fn membership(&self, system: &str, runs: &[Run]) -> HashMap<String, Membership> {
        let place = |table: &String| {
            let members: Vec<&String> =
                self.systems.iter().filter(|member| self.maps(member, table).is_some()).collect();
            let earlier: Vec<String> = members
                .iter()
                .take_while(|member| **member != system)
                .map(|m| (*m).clone())
                .collect();
            let outcomes: Option<Vec<_>> = (earlier.iter())
                .map(|member| {
                    let run = runs.iter().rev().find(|run| run.report.system == *member)?;
                    run.outcomes
                        .get(self.maps(member, table)?)
                        .filter(|_| run.report.status != RunStatus::Failed)
                })
                .collect();
            let is_last = earlier.len() + 1 == members.len();
            let all =
                outcomes.filter(|all| is_last && all.iter().all(|outcome| outcome.listed_in_full));
            let emptied = all.iter().flatten().any(|outcome| outcome.emptied);
            (table.clone(), Membership { earlier, decides_flags: all.is_some(), emptied })
        };
        self.tables.get(system).into_iter().flatten().map(place).collect()
    }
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
    let pool_of = |job: &Job| pools.iter().find(|pool| pool.systems.contains(&job.system.name));
    let mut order: Vec<usize> = (0..jobs.len()).collect();
    // A pool's members take the places that they have among the jobs, in the pool's order.
    for pool in pools {
        let rank = |index: &usize| {
            pool.systems.iter().position(|member| *member == jobs[*index].system.name)
        };
        let mut members: Vec<usize> =
            order.iter().copied().filter(|index| rank(index).is_some()).collect();
        members.sort_by_key(rank);
        let places = order.iter_mut().filter(|index| rank(index).is_some());
        places.zip(members).for_each(|(place, member)| *place = member);
    }

    let follow = Options { full: false, force: false, undo: None, ..options.clone() };
    let mut due: Vec<Option<Options>> = (0..jobs.len())
        .map(|index| (index == 0 || options.undo.is_none()).then(|| options.clone()))
        .collect();
    let mut runs: Vec<Run> = Vec::new();
    for _ in 0..if options.dry_run { 1 } else { MOST_PASSES } {
        for &index in &order {
            let (job, Some(options)) = (&jobs[index], due[index].take()) else { continue };
            let membership = pool_of(job)
                .map(|pool| pool.membership(&job.system.name, &runs))
                .unwrap_or_default();
            let run = run_in_pool(job, &options, &membership);
            finished(&run);
            if run.wants_run {
                due[index] = Some(Options { mode: RunMode::ExternalTriggered, ..follow.clone() });
            }
            runs.push(run);
            for (other, due) in jobs.iter().zip(&mut due) {
                if due.is_none() && !options.dry_run && has_work_from(other, job, &runs) {
                    *due = Some(follow.clone());
                }
            }
        }
    }
    runs
}

/// Whether the run of `source` that has just ended left `job` something to push.
fn has_work_from(job: &Job, source: &Job, runs: &[Run]) -> bool {
    let name = &job.system.name;
    let failed =
        runs.iter().any(|run| run.report.system == *name && run.report.status == RunStatus::Failed);
    let Some(last) = runs.last().filter(|_| !failed && *name != source.system.name) else {
        return false;
    };
    // Any write may reach any table, through the answer to a push or the application's triggers.
    let wrote =
        last.report.tables.iter().any(|table| table.pulled.total() + table.pushed.total() > 0);
    let pending = |table: &String| {
        let links = job.store.links(None, name, table).ok().flatten();
        links.and_then(|links| links.backlog().ok()).is_some_and(|backlog| backlog.pending > 0)
    };
    wrote
        && job
            .system
            .tables
            .iter()
            .any(|(table, mapping)| mapping.direction.pushes() && pending(table))
}
