//! A file's delayed writes, from their tokens to their results.

use std::collections::BTreeMap;

use esa_sdk::{Error, Result};

use crate::batch::{Batch, Change};
use crate::job::Job;
use crate::survey::Surveyor;
use crate::verdict::Verdict;
use crate::{File, Format};

/// The results of one batch, kept until all have been asked for.
struct Settled {
    verdicts: Result<Vec<Verdict>>,
    count: u64,
    asked: u64,
}

/// Writes are numbered from 0, and batches settle in that order.
pub struct Queue<F: Format> {
    issued: u64,
    open: Option<Batch>,
    running: Option<Job<F>>,
    /// By the number of their first write.
    settled: BTreeMap<u64, Settled>,
    /// The number of the first write without a result.
    first_waiting: u64,
}

impl<F: Format> Default for Queue<F> {
    fn default() -> Self {
        Queue { issued: 0, open: None, running: None, settled: BTreeMap::new(), first_waiting: 0 }
    }
}

impl<F: Format> Queue<F> {
    /// Whether the next write starts a batch.
    pub fn is_between_batches(&self) -> bool {
        self.open.is_none()
    }

    /// Adds a write, whose cells are indexes in `names`, and gives its number.
    pub fn push(&mut self, names: &[String], change: &Change) -> Result<u64> {
        self.open.get_or_insert_with(|| Batch::new(names.to_vec())).push(change)?;
        self.issued += 1;
        Ok(self.issued - 1)
    }

    /// Keeps memory bounded: a full batch goes to the file now, one step with each write that follows.
    pub fn relieve(&mut self, file: &File, surveyor: &mut Surveyor<F>) {
        if self.running.is_some() || self.open.as_ref().is_some_and(Batch::is_full) {
            self.advance(file, surveyor);
        }
    }

    fn advance(&mut self, file: &File, surveyor: &mut Surveyor<F>) {
        let Some(mut job) = self.running.take().or_else(|| self.open.take().map(Job::new)) else {
            return;
        };
        match job.advance(file, surveyor) {
            None => self.running = Some(job),
            Some(verdicts) => {
                let count = job.batch.count() as u64;
                self.settled.insert(self.first_waiting, Settled { verdicts, count, asked: 0 });
                self.first_waiting += count;
            }
        }
    }

    /// The verdict on a write, or none if one call's work does not reach it.
    pub fn check(
        &mut self,
        number: u64,
        file: &File,
        surveyor: &mut Surveyor<F>,
    ) -> Result<Option<Verdict>> {
        let waits = |queue: &Self| (queue.first_waiting..queue.issued).contains(&number);
        if waits(self) {
            self.advance(file, surveyor);
        }
        if waits(self) {
            return Ok(None);
        }
        let batch = self.settled.range_mut(..=number).next_back();
        let (&first, settled) =
            batch.filter(|(first, settled)| number - **first < settled.count).ok_or_else(|| {
                Error::fatal(format_args!("no delayed write has the number {number}"))
            })?;
        let verdict = match &settled.verdicts {
            Ok(verdicts) => Ok(Some(verdicts[(number - first) as usize])),
            Err(error) => Err(error.clone()),
        };
        settled.asked += 1;
        if settled.asked == settled.count {
            self.settled.remove(&first);
        }
        verdict
    }
}
