//! What one instance has been refused, and the first limit that it passed.
//!
//! Streams and requests outlive the host call that made them, so they share the ledger.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use esa_model::adapter::Denial;
use esa_model::limits::{Limit, Limits};

use crate::{Confinement, text};

/// Further denials are counted together, so that the list cannot be made to grow.
const DISTINCT_DENIALS: usize = 50;
const DENIAL_LENGTH: usize = 400;

/// None of this crate's locks guards a state that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Ledger {
    pub confinement: Arc<Confinement>,
    exceeded: OnceLock<Limit>,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    requests: BTreeMap<String, u64>,
    denials: Vec<Denial>,
    latest_denial: Option<String>,
}

impl Ledger {
    pub fn new(confinement: Arc<Confinement>) -> Arc<Self> {
        Arc::new(Ledger { confinement, exceeded: OnceLock::new(), entries: Mutex::default() })
    }

    pub fn limits(&self) -> &Limits {
        &self.confinement.limits
    }

    /// Dooms the instance. The error is the trap to raise, where the caller can raise one;
    /// otherwise the guest stops when it next enters or leaves the host.
    pub fn exceed(&self, limit: Limit) -> wasmtime::Error {
        let first = *self.exceeded.get_or_init(|| limit);
        wasmtime::Error::msg(self.confinement.exceeded(first))
    }

    pub fn exceeded(&self) -> Option<Limit> {
        self.exceeded.get().copied()
    }

    /// Records a refusal, with the line of this system's table that would allow it.
    pub fn deny(&self, attempt: &str, remedy: Option<String>) {
        let attempt = text::one_line(attempt, DENIAL_LENGTH);
        let remedy = remedy.map(|line| text::one_line(&line, DENIAL_LENGTH));
        let mut entries = lock(&self.entries);
        entries.latest_denial = Some(match &remedy {
            Some(line) => format!(
                "the sandbox did not let it {attempt}; `{line}` under [systems.{}] would",
                self.confinement.system
            ),
            None => format!("the sandbox did not let it {attempt}"),
        });

        let denials = &mut entries.denials;
        if let Some(same) = denials.iter_mut().find(|denial| denial.attempt == attempt) {
            same.count += 1;
        } else if denials.len() < DISTINCT_DENIALS {
            denials.push(Denial { attempt, remedy, count: 1 });
        } else if let Some(others) = denials.get_mut(DISTINCT_DENIALS) {
            others.count += 1;
        } else {
            denials.push(Denial { attempt: "do other things".into(), remedy: None, count: 1 });
        }
    }

    /// Describes the latest denial since this was last asked.
    pub fn take_latest_denial(&self) -> Option<String> {
        lock(&self.entries).latest_denial.take()
    }

    pub fn denials(&self) -> Vec<Denial> {
        lock(&self.entries).denials.clone()
    }

    pub fn requests(&self) -> BTreeMap<String, u64> {
        lock(&self.entries).requests.clone()
    }
}
