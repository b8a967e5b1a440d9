//! What a run is given.

use std::collections::HashMap;
use std::sync::Arc;

use esa_model::adapter::{Access, Launcher};
use esa_model::hooks::HookLauncher;
use esa_model::mapping::{Retention, System};
use esa_model::metadata::RunMode;
use esa_model::report::RunId;
use esa_model::store::{Lease, Store};

/// One system, with all that it takes to run it.
#[derive(Clone)]
pub struct Job<'a> {
    pub system: &'a System,
    pub launcher: &'a dyn Launcher,
    pub hooks: Option<&'a dyn HookLauncher>,
    pub store: &'a dyn Store,
    /// The system's lease, if the caller holds it. Otherwise each run takes it.
    pub lease: Option<&'a Lease>,
    /// The values of the parameters that the configuration gives by reference.
    pub secrets: HashMap<String, String>,
    pub observer: Arc<dyn Observer>,
    /// For the adapter's labels.
    pub locale: &'a str,
}

impl<'a> Job<'a> {
    /// A job that has no secrets and that nobody watches.
    pub fn new(system: &'a System, launcher: &'a dyn Launcher, store: &'a dyn Store) -> Self {
        let observer = Arc::new(Silent);
        let secrets = HashMap::new();
        Job { system, launcher, hooks: None, store, lease: None, secrets, observer, locale: "en" }
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub mode: RunMode,
    /// Plan, and change nothing.
    pub dry_run: bool,
    /// Compare everything, whatever checkpoints and queues say.
    pub full: bool,
    /// Insist, if the adapter refuses its configuration.
    pub force: bool,
    /// Accept a changed endpoint or schema that would otherwise stop the run.
    pub confirm: bool,
    /// Take back what this run did.
    pub undo: Option<RunId>,
    pub retention: Retention,
    /// Push the queue, and list only if that turns out to need it.
    pub push_only: bool,
    /// By table, the records that the runs just before have deleted. They count with this run's, so
    /// that a mass deletion does not pass for many small ones.
    pub deleted_lately: HashMap<String, u64>,
    /// The listing is a request's items: never all records, and each of them sets its row.
    pub import: bool,
    /// Push only these.
    pub only: Option<Arc<crate::Rows>>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            mode: RunMode::Manual,
            dry_run: false,
            full: false,
            force: false,
            confirm: false,
            undo: None,
            retention: Retention::default(),
            push_only: false,
            deleted_lately: HashMap::new(),
            import: false,
            only: None,
        }
    }
}

impl Options {
    pub fn access(&self) -> Access {
        if self.dry_run { Access::ReadOnly } else { Access::AsGranted }
    }
}

/// Hears how a run is getting on.
pub trait Observer: Send + Sync {
    /// Another process holds the lease on `name`.
    fn waiting(&self, _name: &str) {}
    /// The run has been recorded under this ID.
    fn began(&self, _run: RunId) {}
    /// The run has started on something, such as "listing".
    fn stage(&self, _system: &str, _table: &str, _doing: &str) {}
    /// How far the stage is, in any unit.
    fn progress(&self, _done: u64, _total: Option<u64>) {}
    /// Once this is true, the run settles what it has sent, and fails.
    fn has_cancelled(&self) -> bool {
        false
    }
}

pub struct Silent;

impl Observer for Silent {}
