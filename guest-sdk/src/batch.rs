//! Turns single writes into bulk ones, through delayed operations.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

use crate::{Error, NewRecord, Record, Result, Revision, Values};

/// One write, with the arguments of its call.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Create(NewRecord),
    Update { id: String, last_seen: Revision, changes: Values },
    Delete { id: String, last_seen: Revision },
}

/// Writes that wait until the host first asks for a result. Keep one for each structure, or queue a
/// type of your own that names it.
///
/// ```
/// use esa_sdk::{Batch, Error, Record};
///
/// let mut batch = Batch::default();
/// // `create`, `update` and `delete` return these errors:
/// let (Error::Delayed(first), Error::Delayed(second)) = (batch.delay("a"), batch.delay("b")) else {
///     unreachable!()
/// };
/// // `check_delayed` sends both at once, and later finds the second one done:
/// let send = |ids: &[&str]| Ok(ids.iter().map(|id| Ok(Record::new(*id))).collect());
/// assert_eq!(batch.check(&first.token, send)?.id, "a");
/// assert_eq!(batch.check(&second.token, |_| unreachable!())?.id, "b");
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Batch<W = Write> {
    issued: u64,
    /// In rising order, one for each of `writes`.
    tokens: Vec<u64>,
    writes: Vec<W>,
    results: BTreeMap<u64, Result<Record>>,
}

impl<W> Default for Batch<W> {
    fn default() -> Self {
        Batch { issued: 0, tokens: Vec::new(), writes: Vec::new(), results: BTreeMap::new() }
    }
}

impl<W> Batch<W> {
    /// Queues a write, and gives the error that tells the host so.
    pub fn delay(&mut self, write: W) -> Error {
        self.issued += 1;
        self.tokens.push(self.issued);
        self.writes.push(write);
        Error::delayed(self.issued.to_string(), Duration::ZERO)
    }

    /// The writes that have not been sent.
    pub fn queued(&self) -> &[W] {
        &self.writes
    }

    /// The result of one write. If it still waits, the batch is [flushed](Self::flush) first.
    pub fn check(
        &mut self,
        token: &str,
        send: impl FnOnce(&[W]) -> Result<Vec<Result<Record>>>,
    ) -> Result<Record> {
        let unknown = || Error::fatal(format_args!("no delayed write has the token `{token}`"));
        let token = token.parse().map_err(|_| unknown())?;
        if !self.results.contains_key(&token) && self.tokens.binary_search(&token).is_ok() {
            self.flush(send);
        }
        self.results.remove(&token).ok_or_else(unknown)?
    }

    /// Hands all queued writes to `send`, which answers for each in order, or with one error for all.
    /// Those answered with [`Error::TryAgain`] stay queued.
    pub fn flush(&mut self, send: impl FnOnce(&[W]) -> Result<Vec<Result<Record>>>) {
        let (tokens, writes) = (take(&mut self.tokens), take(&mut self.writes));
        let count = writes.len();
        let results = match send(&writes) {
            Ok(results) if results.len() == count => results,
            Ok(results) => {
                let message = format!("{} results came for {count} writes", results.len());
                vec![Err(Error::OutcomeUnknown(message)); count]
            }
            Err(error) => vec![Err(error); count],
        };
        for ((token, write), result) in tokens.into_iter().zip(writes).zip(results) {
            if matches!(result, Err(Error::TryAgain(_))) {
                self.tokens.push(token);
                self.writes.push(write);
            }
            self.results.insert(token, result);
        }
    }
}
