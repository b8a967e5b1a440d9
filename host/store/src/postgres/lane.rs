//! A thread with a connection of its own, so that the server works while the next batch is prepared.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::connection::Session;
use super::wire::Conn;

type Job = Box<dyn Fn(&Conn) -> Result<()> + Send>;

/// Each commit waits for the disk, so jobs that follow each other closely share one. An open
/// transaction keeps the lease from being taken over, so it is short.
const LONGEST_GAP: Duration = Duration::from_millis(100);
const LONGEST_TRANSACTION: Duration = Duration::from_secs(1);

fn run(session: &Session, jobs: &Receiver<Job>) -> Result<()> {
    jobs.iter().try_for_each(|first| {
        let (mut first, started) = (Some(first), Instant::now());
        session.write(|conn| {
            first.take().context("another transaction holds a lock that the load needs")?(conn)?;
            let next = || {
                (started.elapsed() < LONGEST_TRANSACTION)
                    .then(|| jobs.recv_timeout(LONGEST_GAP).ok())?
            };
            std::iter::from_fn(next).try_for_each(|job| job(conn))
        })
    })
}

/// Runs jobs until one fails.
pub struct Lane(Option<(SyncSender<Job>, JoinHandle<Result<()>>)>);

impl Lane {
    pub fn start(session: &Session) -> Result<Lane> {
        let (session, (sender, jobs)) = (session.clone(), sync_channel::<Job>(1));
        let work = move || run(&session, &jobs);
        Ok(Lane(Some((sender, std::thread::Builder::new().name("load".into()).spawn(work)?))))
    }

    pub fn send(&mut self, job: impl Fn(&Conn) -> Result<()> + Send + 'static) -> Result<()> {
        let (sender, _) = self.0.as_ref().context("the load has failed")?;
        sender.send(Box::new(job)).or_else(|_| self.finish())
    }

    pub fn finish(&mut self) -> Result<()> {
        let (sender, thread) = self.0.take().context("the load has failed")?;
        drop(sender);
        thread.join().map_err(|_| anyhow!("a thread of the load panicked"))?
    }
}
