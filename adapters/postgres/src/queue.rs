//! Delayed writes, from their tokens to their answers. The host may make very many before it asks for
//! the first answer, so they are sent as they mount up, and their answers are kept small.

use esa_sdk::{Batch, Error, Record, Result, Value, Values, Write};

use crate::database::Database;
use crate::selection::Selection;
use crate::writes::{self, MOST_ROWS};

const MOST_QUEUED_BYTES: usize = 4 << 20;
/// Past this, an answer leaves out the fields that its write did not set. The next listing has them.
const MOST_KEPT_BYTES: usize = 48 << 20;

#[derive(Default)]
pub struct Queue {
    batch: Batch,
    /// The writes that have been queued since it was last sent, and their bytes.
    added: (usize, usize),
    /// The bytes of the values in answers that wait.
    kept: usize,
}

impl Queue {
    pub fn delay(&mut self, database: &Database, stored: &Selection, write: Write) -> Error {
        let (count, bytes) = self.added;
        self.added = (count + 1, bytes + values(&write).map_or(0, weight));
        let delayed = self.batch.delay(write);
        if self.added.0 >= MOST_ROWS || self.added.1 >= MOST_QUEUED_BYTES {
            self.added = (0, 0);
            self.batch.flush(|writes| Ok(send(database, stored, writes, &mut self.kept)));
        }
        delayed
    }

    pub fn check(
        &mut self,
        database: &Database,
        stored: &Selection,
        token: &str,
    ) -> Result<Record> {
        let record =
            self.batch.check(token, |writes| Ok(send(database, stored, writes, &mut self.kept)))?;
        self.kept -= weight(&record.values);
        Ok(record)
    }
}

fn send(
    database: &Database,
    stored: &Selection,
    writes: &[Write],
    kept: &mut usize,
) -> Vec<Result<Record>> {
    let mut answers = writes::send(database, stored, writes);
    for (write, answer) in writes.iter().zip(&mut answers) {
        let (Some(sent), Ok(record)) = (values(write), answer) else { continue };
        let is_news = |(name, value): &(String, Value)| match sent.get(name) {
            Some(sent) => sent != value,
            None => *kept < MOST_KEPT_BYTES,
        };
        let mut news: Vec<_> =
            std::mem::take(&mut record.values).into_iter().filter(is_news).collect();
        news.shrink_to_fit();
        record.values = Values::distinct(news);
        *kept += weight(&record.values);
    }
    answers
}

fn values(write: &Write) -> Option<&Values> {
    match write {
        Write::Create(new) => Some(&new.values),
        Write::Update { changes, .. } => Some(changes),
        Write::Delete { .. } => None,
    }
}

fn weight(values: &Values) -> usize {
    let length = |value: &Value| match value {
        Value::Bytes(bytes) => bytes.len(),
        other => other.as_text().map_or(0, str::len),
    };
    values.iter().map(|(name, value)| 64 + name.len() + length(value)).sum()
}
