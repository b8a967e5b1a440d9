//! What one instance has requested and been refused, and the first limit that it passed.
//!
//! Streams and requests outlive the host call that made them, so they share the ledger.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use esa_model::adapter::Denial;
use esa_model::limits::{Limit, Limits, Period};
use esa_model::term::Term;

use crate::secrets::{REDACTED, Secret, Secrets};
use crate::{Confinement, Role, text};

/// Further denials are counted together, so that the list cannot be made to grow.
const DISTINCT_DENIALS: usize = 50;
const DENIAL_LENGTH: usize = 400;
/// The line repeats all grants of its kind, and is of no use if it is cut.
const REMEDY_LENGTH: usize = 16 * 1024;

const REDACTION: &str = "see a credential in the answer to";

/// Whether a denial stands for what a server sent, and for nothing that the adapter tried.
pub fn is_redaction(denial: &Denial) -> bool {
    denial.attempt.starts_with(REDACTION)
}

/// None of this crate's locks guards a state that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Ledger {
    pub confinement: Arc<Confinement>,
    /// The secrets that the guest was given, and that must go no further.
    pub revealed: Secrets,
    term: Term,
    exceeded: OnceLock<Limit>,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    requests: BTreeMap<String, u64>,
    denials: Vec<Denial>,
    cause: Option<String>,
    has_redacted: bool,
}

impl Ledger {
    pub fn new(confinement: Arc<Confinement>, term: Term) -> Arc<Self> {
        let revealed = Secrets::default();
        confinement.revealed.iter().for_each(|value| revealed.add(Secret::new("", value)));
        let (exceeded, entries) = Default::default();
        Arc::new(Ledger { confinement, revealed, term, exceeded, entries })
    }

    pub fn limits(&self) -> &Limits {
        &self.confinement.limits
    }

    /// Dooms the instance. The error is the trap to raise, where the caller can raise one;
    /// otherwise the guest stops when it next calls the host or returns.
    pub fn exceed(&self, limit: Limit) -> wasmtime::Error {
        let first = *self.exceeded.get_or_init(|| limit);
        wasmtime::Error::msg(self.confinement.exceeded(first))
    }

    pub fn exceeded(&self) -> Option<Limit> {
        self.exceeded.get().copied()
    }

    /// Another run may have taken the system over by now, and must not be written across.
    pub fn check_lease(&self) -> wasmtime::Result<()> {
        if self.term.has_lapsed() { Err(wasmtime::Error::msg(Term::LAPSED)) } else { Ok(()) }
    }

    /// Records a refusal, with the line of this system's table that would allow it.
    pub fn deny(&self, attempt: &str, remedy: Option<String>) {
        let attempt = self.tidy(attempt, DENIAL_LENGTH);
        // No line gives hooks or an output a grant.
        let remedy =
            remedy.filter(|_| !matches!(self.confinement.role, Role::Hooks | Role::Output));
        let remedy = remedy.map(|line| self.tidy(&line, REMEDY_LENGTH));
        let mut entries = lock(&self.entries);
        entries.cause = Some(match &remedy {
            Some(line) => format!(
                "the sandbox did not let it {attempt}; `{line}` under [{}] would",
                self.confinement.table()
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

    /// Records that the answer to a request may have lost data with a credential.
    pub fn note_redaction(&self, request: &str) {
        self.deny(&format!("{REDACTION} {request}, where {REDACTED} stands for it"), None);
        lock(&self.entries).has_redacted = true;
    }

    pub fn has_redacted(&self) -> bool {
        lock(&self.entries).has_redacted
    }

    pub fn deny_more_time(&self, waiting_for: &str) {
        let (timeout, key) = (self.limits().request_timeout, Limit::RequestTimeout.key());
        let line = format!("limits.{key} = \"{}\"", Period(timeout * 2));
        self.deny(&format!("wait more than {} for {waiting_for}", Period(timeout)), Some(line));
    }

    /// Notes why a request failed, in more words than the guest can be told.
    pub fn explain(&self, cause: &str) {
        let cause = self.tidy(cause, DENIAL_LENGTH);
        tracing::debug!(system = self.confinement.system, "{cause}");
        lock(&self.entries).cause = Some(cause);
    }

    /// The latest denial or explanation since this was last asked.
    pub fn take_cause(&self) -> Option<String> {
        lock(&self.entries).cause.take()
    }

    /// A guest's text on one line, cut short and without secrets.
    pub fn tidy(&self, text: &str, most: usize) -> String {
        text::one_line(&self.revealed.hide(text::excerpt(text, 16 * most)), most)
    }

    /// Counts a request or a connection that is about to be made under a grant.
    pub fn count_request(&self, grant: &str) -> wasmtime::Result<()> {
        self.check_lease()?;
        let requests = &mut lock(&self.entries).requests;
        if requests.values().sum::<u64>() >= self.limits().requests {
            return Err(self.exceed(Limit::Requests));
        }
        *requests.entry(grant.to_owned()).or_default() += 1;
        Ok(())
    }

    pub fn denials(&self) -> Vec<Denial> {
        lock(&self.entries).denials.clone()
    }

    pub fn requests(&self) -> BTreeMap<String, u64> {
        lock(&self.entries).requests.clone()
    }
}
