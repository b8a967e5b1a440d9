//! The database, through a connection that is opened again once it is lost.

use std::cell::RefCell;

use esa_sdk::Result;
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;

use crate::failure::Failure;
use crate::login;
use crate::settings::Settings;
use crate::wire::{Row, Sink, Statement, Wire};

/// A select list that fixes how values are printed, for one transaction. The time zone stays the
/// server's, as defaults and triggers depend on it.
pub const PRINTING: &str = "set_config('DateStyle', 'ISO', true), \
    set_config('extra_float_digits', '3', true), set_config('bytea_output', 'hex', true)";

pub struct Database {
    pub settings: Settings,
    wire: RefCell<Option<Wire>>,
}

impl Database {
    pub fn open(settings: Settings) -> Result<Self> {
        Ok(Database { wire: Some(login::connect(&settings)?).into(), settings })
    }

    pub fn exchange(&self, statements: &[&Statement], sink: Sink) -> Result<(), Failure> {
        let connect = || login::connect(&self.settings).map_err(Failure::Unconnected);
        let mut wire = self.wire.take().map_or_else(connect, Ok)?;
        let result = wire.exchange(statements, sink);
        if !matches!(result, Err(Failure::Lost(_))) {
            self.wire.replace(Some(wire));
        }
        result
    }

    /// Runs a query in a transaction of its own. Where a policy would hide rows, it fails instead.
    pub fn query(&self, query: &Statement, mut take: impl FnMut(&Row)) -> Result<(), Failure> {
        // Compiling a query that reads one page takes longer than running it.
        let settings = Statement::new(format!(
            "SELECT {PRINTING}, set_config('row_security', 'off', true), set_config('jit', 'off', true)"
        ));
        self.exchange(&[&settings, query], &mut |index, row| {
            if index == 1 {
                take(row);
            }
        })
    }

    /// Runs a query whose rows are each one JSON document.
    pub fn documents<T: DeserializeOwned>(&self, query: &Statement) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.query(query, |row| all.push(serde_json::from_str(row[0].unwrap_or("null"))))?;
        Ok(all.into_iter().collect::<Result<_, _>>()?)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Some(wire) = self.wire.get_mut() {
            // This only keeps a complaint out of the server's log.
            let _ = wire.send(|out| {
                frontend::terminate(out);
                Ok(())
            });
        }
    }
}
