//! What an export narrows of a run.

use std::collections::HashSet;

use anyhow::Result;
use esa_model::link::Key;
use esa_model::names::fold;

use super::Executor;
use crate::ticket::{Ticket, Tickets};

/// Some rows of one table.
#[derive(Debug)]
pub struct Rows {
    table: String,
    keys: Vec<Key>,
    spelled: HashSet<String>,
}

impl Rows {
    pub fn new(table: &str, keys: Vec<Key>) -> Rows {
        Rows { table: fold(table), spelled: keys.iter().map(Key::to_string).collect(), keys }
    }
}

impl Executor<'_, '_> {
    fn given(&self) -> Option<&Rows> {
        let only = self.cycle.options.only.as_deref();
        only.filter(|rows| rows.table == fold(&self.rules.layout.table))
    }

    /// Whether an export leaves this row's changes for later, as a closed latch would.
    pub(super) fn is_left_out(&self, key: Option<&Key>) -> bool {
        let is_given = |(rows, key): (&Rows, &Key)| rows.spelled.contains(&key.to_string());
        self.cycle.options.only.is_some() && !self.given().zip(key).is_some_and(is_given)
    }

    /// Unless records can become rows, which any queued row may match, an export needs no queue.
    pub(super) fn skips_queue(&self) -> bool {
        self.cycle.options.only.is_some() && !self.rules.mapping.direction.pulls()
    }

    /// Adds an export's rows to those with a link and those without.
    pub(super) fn add_given(&mut self, links: &mut Tickets, rows: &mut Tickets) -> Result<()> {
        let Some(given) = self.given().and(self.cycle.options.only.clone()) else { return Ok(()) };
        for keys in given.keys.chunks(1000) {
            for (key, link) in
                keys.iter().zip(self.mapped.by_key(&keys.iter().collect::<Vec<_>>())?)
            {
                match link.and_then(|link| link.no) {
                    Some(no) => links.insert(Ticket::Link(no)),
                    None => {
                        rows.insert(Ticket::Row(self.keys.put(&postcard::to_stdvec(key)?, &[])?))
                    }
                };
            }
        }
        Ok(())
    }
}
