//! What the daemons on one database tell each other: who is to run which system, and when.
//!
//! Each statement stands alone, so a daemon that is stopped between two holds no lock. They are the
//! same in both databases.

mod history;
mod lookups;
mod runs;
mod sessions;
mod statements;
mod tokens;

use std::ops::Deref;
use std::time::Duration;

use anyhow::{Result, ensure};
use esa_model::metadata::RunMode;
use esa_model::record::Micros;
use esa_model::store::{Lease, Store};

pub use self::history::{Kept, Stretch};
pub use self::lookups::{LineState, Mention};
pub use self::sessions::Pass;
pub(crate) use self::statements::{Backend, Cell};
pub use self::tokens::StoredToken;
use crate::sql::join;
use crate::{PostgresStore, SqliteStore};

pub(crate) const SCHEMA: &str = include_str!("schema.sql");
/// Queues that one statement looks at. SQLite limits a union's length, and PostgreSQL its locks.
const QUEUES_AT_ONCE: usize = 50;

/// A store, with what only a daemon needs of it.
pub struct Roster(Box<dyn Backend>);

/// A system's row.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub system: String,
    pub paused: bool,
    pub asked: Asked,
    /// The fence of the lease whose holder is asked to stop.
    pub cancelled: Option<u64>,
    /// What the last holder of the lease left for the next.
    pub state: Option<String>,
    pub progress: Option<String>,
}

/// The modes in which a run has been asked for. Asking twice is asking once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Asked(i64);

impl Asked {
    pub fn of(mode: RunMode) -> Asked {
        Asked(match mode {
            RunMode::Manual => 1,
            RunMode::SyncActions => 2,
            RunMode::ExternalTriggered => 4,
        })
    }

    pub fn has(self, mode: RunMode) -> bool {
        self.0 & Asked::of(mode).0 != 0
    }
}

/// A glance at one mapping's local changes.
#[derive(Clone, Debug, Hash)]
pub struct Queue {
    pub system: String,
    pub table: String,
    /// None if there are none. Otherwise it differs once another has been committed.
    pub stamp: Option<String>,
    /// When the first of them was made.
    pub oldest: Option<Micros>,
}

/// Notices commits by anyone, for next to nothing while there are none.
pub trait Watch: Send {
    /// Waits for at most a second, and answers whether anything may have been committed since the
    /// last call.
    fn wait(&mut self) -> Result<bool>;
}

impl From<SqliteStore> for Roster {
    fn from(store: SqliteStore) -> Roster {
        Roster(Box::new(store))
    }
}

impl From<PostgresStore> for Roster {
    fn from(store: PostgresStore) -> Roster {
        Roster(Box::new(store))
    }
}

impl Deref for Roster {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Roster {
    pub fn into_store(self) -> Box<dyn Store> {
        self.0
    }

    /// Like [`Store::lease`], and none if it is taken.
    pub fn try_lease(&self, name: &str) -> Result<Option<Lease>> {
        self.0.try_lease(name)
    }

    pub fn watch(&self) -> Result<Box<dyn Watch>> {
        self.0.watch()
    }

    /// One system's row, or all. A system has none until something is noted of it.
    pub fn turns(&self, system: Option<&str>) -> Result<Vec<Turn>> {
        let sql = "SELECT system, paused, asked, cancelled, state, progress FROM esa_roster";
        let rows = match system {
            Some(system) => self.0.rows(&format!("{sql} WHERE system = $1"), &[system.into()])?,
            None => self.0.rows(sql, &[])?,
        };
        let turns =
            rows.into_iter().map(|[system, paused, asked, cancelled, state, progress]| Turn {
                system: system.text().unwrap_or_default(),
                paused: paused.int() == Some(1),
                asked: Asked(asked.int().unwrap_or_default()),
                cancelled: cancelled.int().map(|fence| fence as u64),
                state: state.text(),
                progress: progress.text(),
            });
        Ok(turns.collect())
    }

    pub fn ask(&self, system: &str, mode: RunMode) -> Result<()> {
        let sql = "INSERT INTO esa_roster (system, asked) VALUES ($1, $2)
                   ON CONFLICT (system) DO UPDATE SET asked = esa_roster.asked | $2";
        self.0.write(sql, &[system.into(), Asked::of(mode).0.into()]).map(drop)
    }

    /// Asks for a run on a webhook's behalf, unless this delivery came within the last `memory`.
    pub fn deliver(&self, system: &str, delivery: &str, memory: Duration) -> Result<bool> {
        let now = jiff::Timestamp::now().as_microsecond();
        let sql = "SELECT expires FROM esa_deliveries
                   WHERE system = $1 AND delivery = $2 AND expires >= $3";
        if !self.0.rows::<1>(sql, &[system.into(), delivery.into(), now.into()])?.is_empty() {
            return Ok(false);
        }
        // In this order, a failure halfway does not make the sender's next attempt look like a replay.
        self.ask(system, RunMode::ExternalTriggered)?;
        self.0.jot("DELETE FROM esa_deliveries WHERE expires < $1", &[now.into()])?;
        let expires = now.saturating_add(memory.as_micros() as Micros);
        let sql = "INSERT INTO esa_deliveries VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        Ok(self.0.jot(sql, &[system.into(), delivery.into(), expires.into()])? == 1)
    }

    pub fn pause(&self, system: &str, paused: bool) -> Result<()> {
        let sql = "INSERT INTO esa_roster (system, paused) VALUES ($1, $2)
                   ON CONFLICT (system) DO UPDATE SET paused = $2";
        self.0.write(sql, &[system.into(), i64::from(paused).into()]).map(drop)
    }

    /// Asks whoever holds the lease with this fence to stop.
    pub fn cancel(&self, system: &str, fence: u64) -> Result<()> {
        let sql = "UPDATE esa_roster SET cancelled = $2 WHERE system = $1";
        self.0.jot(sql, &[system.into(), (fence as i64).into()]).map(drop)
    }

    /// Saves the state, and with it strikes off what was `answered`.
    pub fn save_turn(&self, lease: &Lease, state: &str, answered: Asked) -> Result<()> {
        let sql = format!(
            "INSERT INTO esa_roster (system, state)
             SELECT name, $3 FROM {} WHERE name = $1 AND fence = $2
             ON CONFLICT (system)
             DO UPDATE SET state = $3, progress = NULL, asked = esa_roster.asked & $4",
            self.0.fences()
        );
        let (system, fence) = (lease.system.as_str(), lease.fence as i64);
        let saved =
            self.0.jot(&sql, &[system.into(), fence.into(), state.into(), (!answered.0).into()])?;
        ensure!(saved == 1, "another run of `{system}` has taken over");
        Ok(())
    }

    /// Tells the other daemons how far the holder of this fence is.
    pub fn publish(&self, system: &str, fence: u64, progress: &str) -> Result<()> {
        let sql = format!(
            "UPDATE esa_roster SET progress = $3
             WHERE system = $1 AND EXISTS (SELECT 1 FROM {} WHERE name = $1 AND fence = $2)",
            self.0.fences()
        );
        self.0.jot(&sql, &[system.into(), (fence as i64).into(), progress.into()]).map(drop)
    }

    /// The queues of the mappings that have been synced and are `wanted`, by system and table.
    pub fn queues(&self, wanted: &dyn Fn(&str, &str) -> bool) -> Result<Vec<Queue>> {
        let sql = "SELECT id, system, table_name FROM esa_mappings
                   WHERE state IS NOT NULL ORDER BY id";
        let mappings = self.0.rows(sql, &[])?.into_iter().filter_map(|[id, system, table]| {
            let (system, table) = (system.text()?, table.text()?);
            let queue = Queue { system, table, stamp: None, oldest: None };
            wanted(&queue.system, &queue.table).then_some((id.int()?, queue))
        });
        let mut all: Vec<(i64, Queue)> = mappings.collect();
        for some in all.chunks_mut(QUEUES_AT_ONCE) {
            let sql = join(&*some, " UNION ALL ", |index, (id, _)| {
                format!("SELECT CAST({index} AS bigint), {}", self.0.glance(*id))
            });
            for [index, stamp, oldest] in self.0.rows(&sql, &[])? {
                if let Some((_, queue)) = index.int().and_then(|at| some.get_mut(at as usize)) {
                    (queue.stamp, queue.oldest) = (stamp.text(), oldest.int());
                }
            }
        }
        // A migration that rebuilds a table drops its triggers, and only a run puts them back.
        let triggers =
            if all.is_empty() { Vec::new() } else { self.0.rows(self.0.triggers(), &[])? };
        let triggers: std::collections::HashSet<String> =
            triggers.into_iter().filter_map(|[name]| name.text()).collect();
        for (id, queue) in &mut all {
            if !triggers.contains(&format!("esa_{id}_delete")) {
                queue.stamp = Some(format!("unwatched {:?}", queue.stamp));
            }
        }
        Ok(all.into_iter().map(|(_, queue)| queue).collect())
    }
}
