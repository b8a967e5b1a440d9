//! Runs the real sync core in a world.

use std::sync::{MutexGuard, OnceLock};

use esa_model::mapping::System;
use esa_model::report::{RunReport, RunStatus};
use esa_model::store::Attention;
use esa_sync::{Job, Options, Run};
use fastrand::Rng;

use crate::chance::Weather;
use crate::database::Database;
use crate::scenario::Scenario;
use crate::store::{WatchedStore, forget_abandoned_loads};
use crate::system::ModelLauncher;
use crate::thing::SYSTEMS;
use crate::world::{Shared, World};

/// Each decision can raise a conflict with the next system, and then with the one after.
const MOST_ROUNDS: usize = 16;

pub struct Simulation {
    world: Shared,
    pub(crate) store: WatchedStore,
    configuration: Vec<System>,
    launchers: Vec<ModelLauncher>,
}

impl Simulation {
    pub fn new(mut rng: Rng, scenario: Scenario, database: Box<dyn Database>) -> Simulation {
        let (inner, own_shelves) = (database.store(), rng.u8(..32) == 0);
        let configuration = scenario.configuration();
        let world = Shared::new(World::new(rng, scenario, database));
        let launcher = |system| ModelLauncher { world: world.clone(), system };
        let mappings = configuration.iter().flat_map(|system| system.tables.values());
        let flags = mappings.filter_map(|mapping| mapping.deleted_flag.clone()).collect();
        Simulation {
            store: WatchedStore {
                world: world.clone(),
                inner,
                own_shelves,
                flags,
                table: OnceLock::new(),
            },
            launchers: (0..configuration.len()).map(launcher).collect(),
            configuration,
            world,
        }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    /// One `esa sync` of all systems.
    pub fn sync(&self) -> Vec<RunReport> {
        self.sync_these(&Vec::from_iter(0..self.launchers.len()), &Options::default())
    }

    pub fn sync_these(&self, systems: &[usize], options: &Options) -> Vec<RunReport> {
        let mut world = self.world();
        let names: Vec<&str> = systems.iter().map(|system| SYSTEMS[*system]).collect();
        let flags = [
            (options.full, " --full"),
            (options.dry_run, " --dry-run"),
            (options.push_only, " (on a commit)"),
        ];
        let flags: String = flags.iter().filter(|(set, _)| *set).map(|(_, flag)| *flag).collect();
        let command = options.undo.map_or("sync".to_owned(), |run| format!("undo {run}"));
        world.say(format!("esa {command} {}{flags}", names.join(" ")));
        world.crashed = false;
        systems.iter().for_each(|system| world.oracle.restoring[*system] |= options.full);
        let writes = world.writes;
        drop(world);

        let job = |system: &usize| {
            Job::new(&self.configuration[*system], &self.launchers[*system], &self.store)
        };
        let jobs: Vec<Job> = systems.iter().map(job).collect();
        let runs = esa_sync::sync(&jobs, &[], options, &mut |run| self.finished(run));
        let mut world = self.world();
        if options.dry_run && world.writes != writes {
            world.judge(Err("a dry run wrote something".into()));
        }
        runs.into_iter().map(|run| run.report).collect()
    }

    fn finished(&self, Run { report, .. }: &Run) {
        let mut world = self.world();
        let system =
            SYSTEMS.iter().position(|name| *name == report.system).expect("a known system");
        let troubled = std::mem::take(&mut world.troubled) || world.crashed;
        world.count("run");
        let (status, error) = (report.status, report.error.as_deref().unwrap_or(""));
        world.say(format!("  run of {}: {status:?} {error}", report.system));
        if status == RunStatus::Failed {
            world.oracle.run_failed(system);
            if !troubled {
                world.judge(Err("a run failed without a fault".into()));
            }
        }
        world.oracle.run_ended(system, troubled || report.dry_run);
    }

    /// Syncs without faults and decides all that waits, until nothing does. Then all must agree, and
    /// another sync must write nothing. An error is the whole history.
    pub fn come_to_rest(&self) -> Result<(), String> {
        self.world().weather = Weather::default();
        let waits = |runs: &[RunReport]| {
            let last = |name: &&str| runs.iter().rfind(|run| run.system == *name);
            SYSTEMS.iter().filter_map(last).any(|run| run.status != RunStatus::Ok)
        };
        for round in 0.. {
            let runs = self.sync();
            self.world().verdict()?;
            if !waits(&runs) {
                break;
            }
            if round == MOST_ROUNDS {
                let all = [Attention::Conflict, Attention::Hold, Attention::Failure];
                let waiting = all.into_iter().flat_map(|attention| self.waiting(attention)).next();
                let mut world = self.world();
                let tag = waiting.as_ref().and_then(|waiting| world.subject(waiting).1);
                let notes = waiting.map(|waiting| (waiting.system, waiting.link.notes));
                world.judge(Err(format!("t{} still needs attention: {notes:?}", tag.unwrap_or(0))));
            }
            self.attend(1.0);
        }
        self.world().check_rest();
        let writes = self.world().writes;
        let runs = self.sync();
        let mut world = self.world();
        if world.writes != writes || waits(&runs) {
            world.judge(Err("a run after a run had something to do".into()));
        }
        world.verdict()
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        forget_abandoned_loads();
    }
}
