//! Runs each system when it is due.
//!
//! All that makes a system due is in the database, and the system's lease decides who runs it. So
//! triggers coalesce by themselves, and a daemon that dies leaves its work where the others see it.

mod board;
mod dispatcher;
mod live;
mod record;
mod view;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use esa_store::roster::Watch;

pub use self::board::Board;
pub use self::live::{Progress, Stop};
pub use self::record::Trigger;
pub use self::view::View;
use crate::Daemon;

const CHORES: Duration = Duration::from_millis(500);
const AFTER_AN_ERROR: Duration = Duration::from_millis(500);
/// On a busy database, the watcher spends no more than one part in this many on looking.
const LOOKING_SHARE: u32 = 20;
/// However busy it is, the watcher may look for this long before it has to rest.
const LOOKING_CREDIT: Duration = Duration::from_millis(50);

pub fn start(daemon: &Arc<Daemon>) -> Result<()> {
    let watch = daemon.store()?.watch()?;
    daemon.board.refresh(&*daemon.store()?, &daemon.setup(), None)?;
    spawn(daemon, "watcher", move |daemon| watch_commits(daemon, watch))?;
    spawn(daemon, "dispatcher", dispatcher::run)?;
    spawn(daemon, "keeper", |daemon| do_chores(daemon))
}

fn spawn(
    daemon: &Arc<Daemon>,
    name: &str,
    work: impl FnOnce(&Arc<Daemon>) + Send + 'static,
) -> Result<()> {
    let daemon = daemon.clone();
    std::thread::Builder::new().name(name.to_owned()).spawn(move || work(&daemon))?;
    Ok(())
}

/// Gives the runs a part of the time to end by themselves, and the rest to be cancelled.
pub fn stop(daemon: &Daemon) -> Result<()> {
    let (board, timeout) = (&daemon.board, daemon.project().config.serve.shutdown_timeout);
    let grace = timeout.0 / 6;
    board.close();
    if !board.wait_for_workers(grace) {
        board.all_live().iter().for_each(|live| live.stop(Stop::Shutdown));
    }
    ensure!(
        board.wait_for_workers(timeout.0 - grace),
        "a run did not stop within {timeout}; the next one settles what it left open"
    );
    Ok(())
}

fn watch_commits(daemon: &Daemon, mut watch: Box<dyn Watch>) {
    let (board, mut paid_until) = (&daemon.board, Instant::now());
    loop {
        let looked = watch.wait().and_then(|changed| {
            if !(board.take_doubt() || changed) {
                return Ok(());
            }
            let started = Instant::now();
            board.refresh(&*daemon.store()?, &daemon.setup(), None)?;
            let credit = LOOKING_CREDIT * LOOKING_SHARE;
            paid_until = paid_until.max(started) + started.elapsed().min(credit) * LOOKING_SHARE;
            let rest = paid_until.saturating_duration_since(Instant::now() + credit);
            std::thread::sleep(rest.min(credit));
            paid_until = paid_until.min(Instant::now() + credit);
            Ok(())
        });
        match (board.set_reachable(looked.is_ok()), looked) {
            (false, Ok(())) => tracing::info!("the database answers again"),
            (true, Ok(())) => {}
            (was_reachable, Err(error)) => {
                if was_reachable {
                    tracing::error!(error = format!("{error:#}"), "cannot watch the database");
                }
                board.look_again();
                std::thread::sleep(AFTER_AN_ERROR);
            }
        }
    }
}

fn do_chores(daemon: &Daemon) {
    loop {
        std::thread::sleep(CHORES);
        for live in daemon.board.all_live() {
            if let Err(error) = live.publish(daemon) {
                tracing::debug!("cannot tell the other daemons of a run's progress: {error:#}");
            }
        }
        daemon.stores.close_idle();
        daemon.setup().forget_stale();
        daemon.reload_if_changed();
    }
}
