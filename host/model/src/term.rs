//! How long a lease is known to hold, without asking the database.
//!
//! The fence keeps a run that has lost its lease from committing. It cannot keep it from writing to
//! its system, so the sandbox looks here before each thing that the adapter does.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// A reading of both clocks: the steady one stands still while a machine is suspended.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Moment {
        Moment(Instant::now(), SystemTime::now())
    }
}

/// Clones share their renewals. The default never ends.
#[derive(Clone, Default)]
pub struct Term(Option<Arc<(Mutex<Moment>, Duration)>>);

impl Term {
    pub const LAPSED: &str = "the run was held up until its lease ran out, so it has stopped";

    /// `start` is from before the database was asked.
    pub fn new(start: Moment, length: Duration) -> Term {
        Term(Some(Arc::new((Mutex::new(start), length))))
    }

    pub fn renew(&self, start: Moment) {
        if let Some((renewed, _)) = self.0.as_deref() {
            *renewed.lock().unwrap_or_else(PoisonError::into_inner) = start;
        }
    }

    pub fn has_lapsed(&self) -> bool {
        self.0.as_deref().is_some_and(|(renewed, length)| {
            let Moment(steady, wall) = *renewed.lock().unwrap_or_else(PoisonError::into_inner);
            steady.elapsed().max(wall.elapsed().unwrap_or_default()) >= *length
        })
    }
}
