//! Carries out some statements in one transaction, pipelined.

use std::collections::BTreeMap;
use std::time::Duration;

use esa_sdk::Error;

use crate::database::{Database, PRINTING};
use crate::failure::{Failure, Refusal};
use crate::statement::Planned;
use crate::table::Table;
use crate::wire::{Sink, Statement};

/// What is sent before the answers are read. It fits the sockets' buffers: with more, we and the server
/// could each wait for the other to read.
const FLIGHT_BYTES: usize = 48 << 10;

pub enum Setback {
    /// Nothing was written. The index is that of the write at fault, if the server tied it to one.
    Refused(Option<usize>, Refusal),
    /// The connection or the server failed.
    Failed(Error),
}

/// A transaction that has been carried out and has not ended.
pub struct Open<'d>(&'d Database);

/// Each write gives `sink` one row or none. None waits longer than `patience` for a lock.
pub fn run<'d>(
    database: &'d Database,
    table: &Table,
    writes: &[&Planned],
    patience: Duration,
    sink: Sink,
) -> Result<Open<'d>, Setback> {
    let settings = format!("SELECT {PRINTING}, set_config('lock_timeout', $1, true)");
    let opening = [
        Statement::new("BEGIN ISOLATION LEVEL READ COMMITTED"),
        Statement::new(settings).with(patience.as_millis()),
    ];
    let closing = advance_sequences(table, writes);
    let statements = writes.iter().map(|write| &write.statement);
    let all: Vec<&Statement> = opening.iter().chain(statements).chain(&closing).collect();
    let write_at = |index: usize| index.checked_sub(opening.len()).filter(|at| *at < writes.len());
    let mut sent = 0;
    while sent < all.len() {
        let mut bytes = 0;
        let fits = |statement: &&&Statement| {
            bytes += statement.weight();
            bytes <= FLIGHT_BYTES
        };
        let flight = &all[sent..][..all[sent..].iter().take_while(fits).count().max(1)];
        let result = database.exchange(flight, &mut |index, row| {
            write_at(sent + index).into_iter().for_each(|write| sink(write, row));
        });
        match result {
            Ok(()) => sent += flight.len(),
            Err(Failure::Refused(index, refusal)) => {
                Open(database).roll_back();
                return Err(Setback::Refused(write_at(sent + index), refusal));
            }
            Err(failure) => return Err(Setback::Failed(failure.into())),
        }
    }
    Ok(Open(database))
}

impl Open<'_> {
    pub fn commit(self) -> Result<(), Setback> {
        match self.0.exchange(&[&Statement::new("COMMIT")], &mut |_, _| {}) {
            Ok(()) => Ok(()),
            // A deferred constraint, for instance.
            Err(Failure::Refused(_, refusal)) => Err(Setback::Refused(None, refusal)),
            Err(Failure::Lost(why)) => Err(Setback::Failed(Error::OutcomeUnknown(why.to_string()))),
            Err(Failure::Unconnected(error)) => Err(Setback::Failed(error)),
        }
    }

    pub fn roll_back(self) {
        // It fails only with the connection, which ends the transaction too.
        let _ = self.0.exchange(&[&Statement::new("ROLLBACK")], &mut |_, _| {});
    }
}

/// Moves sequences past the numbers that these writes bring along. That cannot be rolled back, so it
/// comes after them.
fn advance_sequences(table: &Table, writes: &[&Planned]) -> Vec<Statement> {
    let mut highest = BTreeMap::new();
    for &(place, number) in writes.iter().flat_map(|write| &write.serials) {
        let held = highest.entry(place).or_insert(number);
        *held = number.max(*held);
    }
    let advance = |(place, number): (usize, i64)| {
        let sequence = table.columns[place].sequence.as_ref()?;
        let sql = format!(
            "SELECT setval(q.seqrelid, $2::bigint) FROM {sequence} AS s, pg_sequence AS q \
             WHERE q.seqrelid = $1::regclass AND q.seqincrement > 0 AND $2::bigint >= s.last_value"
        );
        Some(Statement::new(sql).with(sequence).with(number))
    };
    highest.into_iter().filter_map(advance).collect()
}
