//! A thread with a connection of its own, so that the server works while the next batch is prepared.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};

use super::connection::Session;
use super::wire::Conn;

type Job = Box<dyn Fn(&Conn) -> Result<()> + Send>;

/// Runs each job in a transaction, until one fails.
pub struct Lane(Option<(SyncSender<Job>, JoinHandle<Result<()>>)>);

impl Lane {
    pub fn start(session: &Session) -> Result<Lane> {
        let (session, (sender, jobs)) = (session.clone(), sync_channel::<Job>(1));
        let work = move || jobs.iter().try_for_each(|job| session.write(&job));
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
