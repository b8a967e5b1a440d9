//! Sends a batch of writes in as few transactions as will commit, so that a bad row fails alone.
//!
//! A savepoint for each row would do that too, but many of them slow down every session of the server.

use std::time::{Duration, Instant};

use esa_sdk::{Error, Record, Result, Write};

use crate::database::Database;
use crate::failure::Refusal;
use crate::lookup;
use crate::selection::Selection;
use crate::statement::{self, Planned};
use crate::transaction::{self, Setback};

/// Rows in one transaction, which holds their locks until it ends.
pub const MOST_ROWS: usize = 500;
/// After this the rest of a batch is left to the next call.
const ONE_CALL: Duration = Duration::from_secs(10);
/// How long to wait for a lock while holding others: far less than the server's `deadlock_timeout`, so
/// that it is never the application that has to give way.
const BRIEFLY: Duration = Duration::from_millis(50);
/// How long a row on its own waits, until one has waited in vain.
const PATIENTLY: Duration = Duration::from_secs(2);
/// What `xmin` becomes. An insert into a partitioned table cannot return that column.
const NEW_VERSION: &str = "pg_current_xact_id()::xid";

const SKIPPED: &str = "a trigger or a rule of the table skipped the write";

/// Answers for each write, in order.
pub fn send(database: &Database, stored: &Selection, writes: &[Write]) -> Vec<Result<Record>> {
    let returning = stored.sql(NEW_VERSION);
    let (mut answers, mut plans) = (Vec::new(), Vec::new());
    for (index, write) in writes.iter().enumerate() {
        answers.push(Err(match statement::plan(&stored.table, write, &returning) {
            Ok(planned) => {
                plans.push((index, planned));
                Error::try_again("the writes take long", Some(Duration::ZERO))
            }
            Err(error) => error,
        }));
    }
    let mut sender =
        Sender { database, stored, writes, answers, missed: Vec::new(), patience: PATIENTLY };
    sender.send_all(&plans);
    sender.explain_misses();
    sender.answers
}

struct Sender<'a> {
    database: &'a Database,
    stored: &'a Selection,
    writes: &'a [Write],
    answers: Vec<Result<Record>>,
    /// Updates and deletes that met no row.
    missed: Vec<usize>,
    patience: Duration,
}

/// A statement with the index of its write.
type Plan = (usize, Planned);

enum Outcome {
    /// Each write has its answer.
    Answered,
    /// Nothing was written. Perhaps this many of the first writes will go through.
    Retry(usize),
}

impl Sender<'_> {
    fn send_all(&mut self, mut plans: &[Plan]) {
        let (started, mut size) = (Instant::now(), MOST_ROWS);
        while !plans.is_empty() {
            let (group, rest) = plans.split_at(size.min(plans.len()));
            match self.attempt(group) {
                Ok(Outcome::Answered) if started.elapsed() > ONE_CALL => return,
                Ok(Outcome::Answered) => (plans, size) = (rest, MOST_ROWS.min(size * 2)),
                Ok(Outcome::Retry(fewer)) => size = fewer.max(1),
                Err(error) => {
                    // Only this group can be in doubt, and the rest have not been sent.
                    let in_doubt = matches!(error, Error::OutcomeUnknown(_));
                    for (index, _) in if in_doubt { group } else { plans } {
                        self.answers[*index] = Err(error.clone());
                    }
                    return;
                }
            }
        }
    }

    fn attempt(&mut self, group: &[Plan]) -> Result<Outcome> {
        let plans: Vec<&Planned> = group.iter().map(|(_, planned)| planned).collect();
        let write = |at: usize| &self.writes[group[at].0];
        let mut rows = vec![None; group.len()];
        let patience = if group.len() == 1 { self.patience } else { BRIEFLY };
        let open = transaction::run(
            self.database,
            &self.stored.table,
            &plans,
            patience,
            &mut |at, row| {
                rows[at] = Some(match write(at) {
                    Write::Delete { id, .. } => Record::new(id),
                    _ => self.stored.record(row),
                });
            },
        );
        // A trigger may have put the row elsewhere, where it would be neither linked nor found again.
        let lost = (0..group.len())
            .find(|at| rows[*at].is_none() && matches!(write(*at), Write::Create(_)));
        let ended = match (open, lost) {
            (Ok(open), Some(at)) => {
                open.roll_back();
                return Ok(self.blame(group, at, Error::record(SKIPPED)));
            }
            (open, _) => open.and_then(transaction::Open::commit),
        };
        match ended {
            Ok(()) => {
                for ((index, _), row) in group.iter().zip(rows) {
                    match row {
                        Some(record) => self.answers[*index] = Ok(record),
                        None => self.missed.push(*index),
                    }
                }
                Ok(Outcome::Answered)
            }
            Err(Setback::Refused(at, refusal)) if refusal.is_about_one_row() => {
                if refusal.is_lock_timeout() && group.len() == 1 {
                    self.patience = BRIEFLY;
                }
                let error = self.describe(&refusal, at.map(|at| plans[at]));
                Ok(self.blame(group, at.unwrap_or(group.len() / 2), error))
            }
            Err(Setback::Refused(_, refusal)) => Err(refusal.into()),
            Err(Setback::Failed(error)) => Err(error),
        }
    }

    /// A write fails only when it was tried on its own, as the fault may lie with those before it.
    fn blame(&mut self, group: &[Plan], at: usize, error: Error) -> Outcome {
        let [(index, _)] = group else { return Outcome::Retry(at) };
        self.answers[*index] = Err(error);
        Outcome::Answered
    }

    fn describe(&self, refusal: &Refusal, planned: Option<&Planned>) -> Error {
        if refusal.is_lock_timeout() {
            return Error::record("another transaction has the row or the table locked");
        }
        let columns = &self.stored.table.columns;
        let place = refusal.parameter().and_then(|parameter| planned?.columns.get(parameter));
        match refusal.column.as_ref().or(place.map(|place| &columns[*place].name)) {
            Some(column) => Error::field(column, refusal),
            None => Error::record(refusal),
        }
    }

    fn explain_misses(&mut self) {
        let aims = self.missed.iter().filter_map(|index| match &self.writes[*index] {
            Write::Update { id, last_seen, .. } | Write::Delete { id, last_seen } => {
                Some((id.clone(), last_seen))
            }
            Write::Create(_) => None,
        });
        let (ids, revisions): (Vec<_>, Vec<_>) = aims.unzip();
        let keys = Selection::new(&self.stored.table, |_| false);
        let found =
            lookup::all(self.database, &keys, &ids).unwrap_or_else(|why| vec![Err(why); ids.len()]);
        for ((index, last_seen), now) in self.missed.iter().zip(revisions).zip(found) {
            let unchanged = now.and_then(|record| record.revision.ensure_is(last_seen));
            self.answers[*index] = unchanged.and(Err(Error::record(SKIPPED)));
        }
    }
}
