//! Everything outside the sync core, and the step that it may take before each of the core's calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use esa_model::link::Side;
use fastrand::Rng;

use crate::chance::{Fault, Kind, Weather};
use crate::database::{Database, Row};
use crate::oracle::{Oracle, Write};
use crate::scenario::Scenario;
use crate::system::Model;
use crate::thing::{SYSTEMS, Site, Tag, Values, show};

/// How often each kind of event happened, to show that histories reach it.
pub type Tally = BTreeMap<&'static str, u64>;

type Scene = Box<dyn FnOnce(&mut World) -> Option<Fault> + Send>;

pub struct World {
    pub(crate) rng: Rng,
    pub(crate) scenario: Scenario,
    pub(crate) database: Box<dyn Database>,
    /// The table as it was after the last write to it.
    pub(crate) rows: Option<Vec<Row>>,
    pub(crate) systems: Vec<Model>,
    pub(crate) oracle: Oracle,
    pub(crate) weather: Weather,
    pub(crate) tally: Tally,
    pub(crate) crashed: bool,
    /// The system whose run is under way, and whether that run has met a fault.
    pub(crate) running: usize,
    pub(crate) troubled: bool,
    /// Counts the core's writes to rows and records.
    pub(crate) writes: u64,
    pub(crate) serial: u32,
    /// The core is reading pages on a second thread.
    pub(crate) paging: bool,
    /// Each waits for a call of this name, after so many of them have passed.
    script: Vec<(&'static str, usize, Scene)>,
    log: Vec<String>,
    broken: bool,
}

impl World {
    pub(crate) fn new(mut rng: Rng, scenario: Scenario, database: Box<dyn Database>) -> World {
        let described = scenario.systems.iter().zip(SYSTEMS);
        World {
            log: described.map(|(traits, name)| format!("{name}: {traits:?}")).collect(),
            systems: scenario.systems.iter().map(|t| Model::new(*t, rng.fork())).collect(),
            oracle: Oracle::new(scenario.systems.clone()),
            rows: database.rows(),
            rng,
            scenario,
            database,
            weather: Weather::default(),
            tally: Tally::new(),
            crashed: false,
            running: 0,
            troubled: false,
            writes: 0,
            serial: 0,
            paging: false,
            script: Vec::new(),
            broken: false,
        }
    }

    /// Plays a scene just before a call of the adapter or the store, after `skip` such calls.
    pub fn before(
        &mut self,
        call: &'static str,
        skip: usize,
        scene: impl FnOnce(&mut World) -> Option<Fault> + Send + 'static,
    ) {
        self.script.push((call, skip, Box::new(scene)));
    }

    pub fn system(&mut self, system: usize) -> &mut Model {
        &mut self.systems[system]
    }

    pub(crate) fn say(&mut self, line: String) {
        self.log.push(line);
    }

    pub(crate) fn count(&mut self, event: &'static str) {
        *self.tally.entry(event).or_default() += 1;
    }

    pub(crate) fn judge(&mut self, verdict: Result<(), String>) {
        if let Err(why) = verdict
            && !std::mem::replace(&mut self.broken, true)
        {
            self.say(format!("BROKEN: {why}"));
        }
    }

    /// The history so far, if a promise was broken in it or a scene has not been played.
    pub(crate) fn verdict(&mut self) -> Result<(), String> {
        if let Some((call, ..)) = self.script.first() {
            self.judge(Err(format!("the scene before `{call}` was never played")));
        }
        if self.broken { Err(self.log.join("\n")) } else { Ok(()) }
    }

    /// What happens before a call, and then to it.
    pub(crate) fn step(&mut self, call: &'static str, kind: Kind) -> Option<Fault> {
        if self.crashed {
            return Some(Fault::Crash);
        }
        if self.weather.meddles(&mut self.rng, kind) {
            self.say(format!("    before {call}:"));
            self.count("meddling");
            self.meddle();
        }
        let mut fault = self.weather.fault(&mut self.rng, kind);
        for (name, skip, scene) in std::mem::take(&mut self.script) {
            match skip.checked_sub(usize::from(name == call)) {
                Some(skip) => self.script.push((name, skip, scene)),
                None => fault = scene(self).or(fault),
            }
        }
        let fault = fault?;
        self.say(format!("    at {call}: {fault:?}"));
        self.count(match fault {
            Fault::Crash => "crash",
            Fault::Refused(_) => "error",
            Fault::Lost(_) => "lost reply",
            Fault::CutShort | Fault::Unreadable { .. } => "flawed listing",
        });
        self.troubled = true;
        self.crashed = fault == Fault::Crash;
        Some(fault)
    }

    /// Every copy at a site, in the order of the tags.
    pub fn copies(&self, site: Site) -> Vec<(Tag, Values)> {
        let mut copies: Vec<_> = match site {
            Site::Table => {
                self.rows.iter().flatten().map(|row| (row.tag, row.values.clone())).collect()
            }
            Site::System(system) => self.systems[system].copies(),
        };
        copies.sort();
        copies
    }

    pub(crate) fn core_wrote(&mut self, write: Write) {
        let Write { system, side, tag, before, after, .. } = write;
        let (site, from, to) = (Site::of(system, side), show(before), show(after));
        self.say(format!("      esa turns t{tag} in {site} from {from} to {to}"));
        self.writes += 1;
        self.count(match (side, before, after) {
            (Side::Local, None, _) => "pulled create",
            (Side::Local, _, None) => "pulled delete",
            (Side::Local, ..) => "pulled update",
            (Side::Remote, None, _) => "pushed create",
            (Side::Remote, _, None) => "pushed delete",
            (Side::Remote, ..) => "pushed update",
        });
        let verdict = self.oracle.core_wrote(&write);
        self.judge(verdict);
    }

    /// Finds out what the store has just done to the table.
    pub(crate) fn watch_table(&mut self) {
        let now = self.database.rows();
        let mut old = std::mem::replace(&mut self.rows, now.clone()).unwrap_or_default();
        let (system, side) = (self.running, Side::Local);
        let mut changes = Vec::new();
        for row in now.into_iter().flatten() {
            let same = old.iter().position(|old| (old.key, old.tag) == (row.key, row.tag));
            let before = same.map(|index| old.remove(index));
            self.writes += u64::from(before.as_ref().is_some_and(|b| b.flagged != row.flagged));
            changes.push((row.tag, before.map(|row| row.values), Some(row.values)));
        }
        let deleted = old.into_iter().map(|row| (row.tag, Some(row.values), None));
        for (tag, before, after) in deleted.chain(changes).filter(|(_, old, new)| old != new) {
            let (before, after) = (before.as_ref(), after.as_ref());
            self.core_wrote(Write { system, side, tag, before, after, raced: false });
        }
    }

    pub(crate) fn check_rest(&mut self) {
        let rows = self.rows.clone().unwrap_or_default();
        for system in 0..self.systems.len() {
            let records = self.systems[system].copies();
            let tags: BTreeSet<Tag> =
                rows.iter().map(|row| row.tag).chain(records.iter().map(|(tag, _)| *tag)).collect();
            for tag in tags {
                if self.oracle.is_stranded(system, tag) {
                    continue;
                }
                let row = rows.iter().find(|row| row.tag == tag);
                let record = records.iter().find(|(other, _)| *other == tag);
                let verdict =
                    self.oracle.at_rest(system, tag, row, record.map(|(_, values)| values));
                self.judge(verdict);
            }
        }
    }
}

/// The world as the core's two threads share it.
#[derive(Clone)]
pub struct Shared(Arc<(Mutex<World>, Condvar)>);

impl Shared {
    pub fn new(world: World) -> Shared {
        Shared(Arc::new((Mutex::new(world), Condvar::new())))
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the last page first, so that the order of steps does not depend on the scheduler.
    /// A listing has no more pages than the core reads ahead.
    pub fn lock_after_paging(&self) -> MutexGuard<'_, World> {
        let waited =
            self.0.1.wait_timeout_while(self.lock(), Duration::from_secs(60), |w| w.paging);
        let (world, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        assert!(!wait.timed_out(), "the listing did not reach its last page");
        world
    }

    pub fn end_paging(&self, world: &mut World) {
        if std::mem::take(&mut world.paging) {
            self.0.1.notify_all();
        }
    }
}
