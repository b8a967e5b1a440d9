//! Reads the queue of local changes into tickets.

use std::ops::RangeInclusive;

use anyhow::Result;
use esa_model::link::Key;
use esa_model::mapping::ConflictPolicy;
use esa_model::store::Queued;

use super::{Executor, Note};
use crate::ticket::{Ticket, Tickets};

const PAGE: usize = 10_000;

/// The entries that have been read, and so may be dropped once the run has dealt with them.
#[derive(Default)]
pub struct Drained {
    pub ranges: Vec<RangeInclusive<u64>>,
    last: u64,
}

impl Drained {
    /// For reading on from here without draining.
    pub fn peek(&self) -> Drained {
        Drained { ranges: Vec::new(), last: self.last }
    }

    fn add(&mut self, seq: u64) {
        match self.ranges.last_mut() {
            Some(range) if *range.end() + 1 == seq => *range = *range.start()..=seq,
            _ => self.ranges.push(seq..=seq),
        }
    }
}

impl Executor<'_, '_> {
    /// The links and the rows without a link that have been queued since the last call.
    pub(super) fn read_queue(&mut self, drained: &mut Drained) -> Result<(Tickets, Tickets)> {
        let (mut links, mut rows, mut keyless) = (Tickets::default(), Tickets::default(), 0);
        let mut has_more = !self.skips_queue();
        while has_more {
            let entries = self.mapped.queued(drained.last, PAGE)?;
            has_more = entries.len() == PAGE;
            let Some(last) = entries.last() else { break };
            drained.last = last.seq;
            let keys: Vec<&Key> = entries.iter().filter_map(|entry| entry.key.as_ref()).collect();
            let mut latches = self.mapped.latched(&keys)?.into_iter();
            for Queued { seq, key, link, at } in &entries {
                let latched = key.is_some() && latches.next() == Some(true);
                let ticket = match (link, key) {
                    (Some(no), _) => Ticket::Link(*no),
                    (None, Some(key)) => {
                        Ticket::Row(self.keys.put(&postcard::to_stdvec(key)?, &[])?)
                    }
                    (None, None) => {
                        keyless += 1;
                        drained.add(*seq);
                        continue;
                    }
                };
                if link.is_some() { &mut links } else { &mut rows }.insert(ticket);
                // A deleted row's link has no key, so only its entry can say that its latch is closed.
                if latched {
                    self.latched.insert(ticket);
                } else {
                    drained.add(*seq);
                }
                if let Some(at) =
                    at.filter(|_| self.rules.mapping.conflict == ConflictPolicy::Newest)
                {
                    self.note(Note::EditedAt, &ticket.to_bits().to_be_bytes(), &at)?;
                }
            }
        }
        if keyless > 0 {
            let table = &self.rules.layout.table;
            self.warnings
                .push(format!("rows of `{table}` whose primary key is null cannot be synced"));
        }
        Ok((links, rows))
    }
}
