//! What the scheduler and the API share.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use esa_ops::project::Project;
use tokio::sync::Semaphore;

use crate::lock;
use crate::metrics::Metrics;
use crate::reload::Reloads;
use crate::requests::RequestWorkers;
use crate::scheduler::Board;
use crate::setup::Setup;
use crate::stores::{Lent, Stores};

/// Requests that use the database at once, each with a connection.
const QUICK_REQUESTS: usize = 6;
/// Those that may wait for a lease are counted apart, so that they cannot hold up the others.
const SLOW_REQUESTS: usize = 4;
/// So are those that carry out a payload.
const PAYLOADS: u32 = 4;

pub struct Daemon {
    setup: Mutex<Arc<Setup>>,
    pub(crate) stores: Stores,
    pub(crate) board: Board,
    pub(crate) metrics: Metrics,
    pub(crate) reloads: Reloads,
    pub(crate) request_workers: RequestWorkers,
    quick: Arc<Semaphore>,
    slow: Arc<Semaphore>,
    payloads: Arc<Semaphore>,
}

impl Daemon {
    pub(crate) fn new(project: Project) -> Result<Daemon> {
        // Started now, it is shared with every later configuration.
        project.sandbox()?;
        let setup = Arc::new(Setup::new(project)?);
        let stores = Stores::new(setup.project.clone());
        stores.lend()?;
        Ok(Daemon {
            reloads: Reloads::default(),
            request_workers: RequestWorkers::default(),
            setup: Mutex::new(setup),
            stores,
            board: Board::default(),
            metrics: Metrics::default(),
            quick: Arc::new(Semaphore::new(QUICK_REQUESTS)),
            slow: Arc::new(Semaphore::new(SLOW_REQUESTS)),
            payloads: Arc::new(Semaphore::new(PAYLOADS as usize)),
        })
    }

    pub(crate) fn setup(&self) -> Arc<Setup> {
        lock(&self.setup).clone()
    }

    pub(crate) fn replace_setup(&self, setup: Setup) {
        *lock(&self.setup) = Arc::new(setup);
    }

    /// The configuration that is in force.
    pub fn project(&self) -> Arc<Project> {
        self.setup().project.clone()
    }

    /// A store for this thread alone. Dropping it keeps its connections for the next.
    pub fn store(&self) -> Result<Lent<'_>> {
        self.stores.lend()
    }

    /// Does a request's work on a thread that may block, though not for long.
    pub async fn quickly<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Daemon) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.in_turn(&self.quick, work).await
    }

    /// Like [`Daemon::quickly`], for work that may wait for a run to end or an adapter to compile.
    pub async fn patiently<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Daemon) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.in_turn(&self.slow, work).await
    }

    /// Like [`Daemon::quickly`], for work on a payload.
    pub(crate) async fn at_length<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Daemon) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.in_turn(&self.payloads, work).await
    }

    /// Waits for those that are under way, and starts no more.
    pub(crate) async fn finish_payloads(&self) {
        let _all = self.payloads.acquire_many(PAYLOADS).await;
        self.payloads.close();
    }

    async fn in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        turns: &Arc<Semaphore>,
        work: impl FnOnce(&Daemon) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (turn, daemon) = (turns.clone().acquire_owned().await?, self.clone());
        let work = move || {
            // The work goes on even if the client hangs up, so the turn goes with it.
            let _turn = turn;
            work(&daemon)
        };
        tokio::task::spawn_blocking(work).await?
    }
}
