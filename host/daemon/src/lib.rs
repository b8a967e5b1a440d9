//! `esa serve`: the scheduler, the HTTP API and the console. `docs/daemon.md` says what they promise.
//!
//! Three threads keep the schedule, whatever the number of systems: the watcher notices commits, the
//! dispatcher starts a thread for each run that is due, and the keeper does chores. Daemons on one
//! database know of each other only through it.

mod api;
mod console;
mod daemon;
mod http;
mod metrics;
mod reload;
mod requests;
mod scheduler;
mod setup;
mod stores;
mod systems;
pub mod tokens;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use esa_ops::project::Project;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

pub use crate::console::sessions::link as sign_in_link;
pub use crate::daemon::Daemon;

/// What the answers that are under way get, once the runs have ended.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// None of this crate's locks guards a state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Serves until SIGTERM or SIGINT. `announce` hears the address once requests can be made.
pub fn serve(
    project: Project,
    listen: SocketAddr,
    announce: impl FnOnce(&Daemon, SocketAddr),
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = (runtime.block_on(TcpListener::bind(listen)))
        .with_context(|| format!("cannot listen on {listen}; `--listen` takes another address"))?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        tracing::warn!("tokens reach {address} in the clear, unless a proxy in front adds TLS");
    }
    let daemon = Arc::new(Daemon::new(project)?);
    tokens::make_first(&daemon)?;
    let result = runtime.block_on(until_stopped(daemon, listener, |it| announce(it, address)));
    // A request may still be waiting for a lease.
    runtime.shutdown_background();
    result
}

async fn until_stopped(
    daemon: Arc<Daemon>,
    listener: TcpListener,
    announce: impl FnOnce(&Daemon),
) -> Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut told_to_stop = async || {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    };
    scheduler::start(&daemon)?;
    requests::start(&daemon)?;
    let router = api::router(&daemon, listener.local_addr()?)?;
    let server = http::Server::start(listener, router);
    announce(&daemon);
    loop {
        let daemon = daemon.clone();
        tokio::select! {
            () = told_to_stop() => break,
            _ = hangup.recv() => drop(tokio::task::spawn_blocking(move || daemon.reload())),
        }
    }
    tracing::info!("stopping");
    let (patience, asked) = (daemon.project().config.serve.shutdown_timeout.0, Instant::now());
    let answering = daemon.clone();
    let stop = move || {
        daemon.request_workers.close();
        let stopped = scheduler::stop(&daemon);
        daemon.request_workers.wait(patience.saturating_sub(asked.elapsed()));
        stopped
    };
    let stopping = async {
        let payloads = tokio::time::timeout(patience, answering.finish_payloads());
        tokio::join!(tokio::task::spawn_blocking(stop), payloads).0
    };
    tokio::select! { stopped = stopping => stopped??,
        () = told_to_stop() => bail!("stopped at once; the next run settles what is open"),
    }
    let _ = tokio::time::timeout(LAST_ANSWERS, server.close()).await;
    Ok(())
}
