//! Lends out stores, so that connections are made for what runs at once and not for each system.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use esa_model::adapter::Access;
use esa_ops::project::Project;
use esa_store::roster::Roster;

use crate::lock;

const IDLE: Duration = Duration::from_secs(30);

pub struct Stores {
    /// As it was at the start: no reload changes the database.
    project: Arc<Project>,
    /// The one that came back last goes out first.
    idle: Mutex<Vec<(Roster, Instant)>>,
}

pub struct Lent<'a> {
    stores: &'a Stores,
    roster: Option<Roster>,
}

impl Stores {
    pub fn new(project: Arc<Project>) -> Stores {
        Stores { project, idle: Mutex::default() }
    }

    pub fn lend(&self) -> Result<Lent<'_>> {
        let idle = lock(&self.idle).pop().map(|(roster, _)| roster);
        let roster = idle.map_or_else(|| self.project.roster(Access::AsGranted), Ok)?;
        Ok(Lent { stores: self, roster: Some(roster) })
    }

    /// Closes those that have not been needed lately, except for one.
    pub fn close_idle(&self) {
        let mut idle = lock(&self.idle);
        let others = ..idle.len().saturating_sub(1);
        let closing: Vec<_> =
            idle.extract_if(others, |(_, since)| since.elapsed() > IDLE).collect();
        // Closing can take a while, and needs no lock.
        drop(idle);
        drop(closing);
    }
}

impl Deref for Lent<'_> {
    type Target = Roster;

    fn deref(&self) -> &Roster {
        self.roster.as_ref().expect("it is taken only when dropped")
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        lock(&self.stores.idle).extend(self.roster.take().map(|roster| (roster, Instant::now())));
    }
}
