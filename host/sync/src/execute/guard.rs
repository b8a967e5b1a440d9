//! Counts deletions and blanked fields before any of them happens, and holds them if there are too many.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::link::Side;
use esa_model::notes::Risk;

use super::Executor;
use crate::plan::Item;
use crate::ticket::{Ticket, Tickets};

/// No guard holds this many or fewer, unless a side is empty or `max_deletes` says so.
const FEW: u64 = 5;
const MANY: u64 = 1000;

/// What is counted together: deletions on a side, or blanks in one column on a side.
type Tally = (Side, Option<String>);

fn tallies(risk: &Risk) -> Vec<Tally> {
    match risk {
        Risk::Delete(side) => vec![(*side, None)],
        Risk::Flag => vec![(Side::Local, None)],
        Risk::Blank(columns) => {
            columns.iter().map(|(side, column)| (*side, Some(column.clone()))).collect()
        }
    }
}

pub enum Admission {
    Pass,
    /// Until all have been counted.
    Wait,
    Hold(String),
}

#[derive(Default)]
pub struct Guard {
    /// The run is too small to blank most records, so blanks need not wait.
    pub ignores_blanks: bool,
    /// The system listed no record, though it had some.
    pub remote_emptied: bool,
    waiting: Tickets,
    /// Deletions that were let through, and may have to be tried again.
    passed: Tickets,
    counted: HashMap<Tally, Tickets>,
    /// Set once the waiting tickets have been judged: why each tally is held.
    verdicts: Option<HashMap<Tally, String>>,
}

impl Guard {
    /// Whether a row is among those that are to be deleted.
    pub fn deletes_row(&self, ticket: Ticket) -> bool {
        self.counted.get(&(Side::Local, None)).is_some_and(|tickets| tickets.contains(ticket))
    }

    pub fn admit(&mut self, ticket: Ticket, item: &Item, risk: &Risk) -> Admission {
        let tallies = tallies(risk);
        // An item can come back with another risk than it was counted for.
        let mut is_new = false;
        for tally in &tallies {
            is_new |= self.counted.entry(tally.clone()).or_default().insert(ticket);
        }
        // What has been announced as waiting does not slip through when fewer are left.
        if let Some(hold) = item.link.notes.hold.as_ref().filter(|hold| hold.approved.is_none()) {
            return Admission::Hold(hold.reason.clone());
        }
        match &self.verdicts {
            _ if !is_new && self.passed.contains(ticket) && matches!(risk, Risk::Delete(_)) => {
                Admission::Pass
            }
            _ if self.ignores_blanks && matches!(risk, Risk::Blank(_)) => Admission::Pass,
            Some(verdicts) if !is_new => match tallies.iter().find_map(|tally| verdicts.get(tally))
            {
                Some(reason) => Admission::Hold(reason.clone()),
                None => {
                    self.passed.extend(matches!(risk, Risk::Delete(_)).then_some(ticket));
                    Admission::Pass
                }
            },
            _ => {
                self.waiting.insert(ticket);
                Admission::Wait
            }
        }
    }
}

impl Executor<'_, '_> {
    /// Says how much work is coming, so that a small run need not plan its blanks twice.
    pub(super) fn expect_work(&mut self, tickets: u64) -> Result<()> {
        self.guard.ignores_blanks =
            tickets <= FEW || self.mapped.count_pairs(2 * tickets)? >= 2 * tickets;
        Ok(())
    }

    /// Applies or holds all that has waited to be counted.
    pub(super) fn judge(&mut self) -> Result<()> {
        while !self.guard.waiting.is_empty() {
            let mut verdicts = HashMap::new();
            for (tally, tickets) in &self.guard.counted {
                let verdict = self.verdict(tally, tickets.len())?;
                verdicts.extend(verdict.map(|reason| (tally.clone(), reason)));
            }
            self.guard.verdicts = Some(verdicts);
            let waiting = std::mem::take(&mut self.guard.waiting);
            self.pass("deleting", waiting)?;
            self.guard.verdicts = None;
        }
        Ok(())
    }

    fn verdict(&self, (side, column): &Tally, count: u64) -> Result<Option<String>> {
        let pairs = self.mapped.count_pairs((10 * MANY).max(2 * count))?;
        let things = if *side == Side::Local { "rows" } else { "records" };
        if let Some(column) = column {
            let most = count > FEW && 2 * count > pairs;
            return Ok(
                most.then(|| format!("`{column}` would be emptied in {count} of {pairs} {things}"))
            );
        }
        let limit = self.rules.mapping.max_deletes.unwrap_or((pairs / 10).clamp(FEW, MANY));
        let all_went = count >= pairs && self.findings.fresh.is_empty() && !self.rules.pooled;
        let lately = self.cycle.options.deleted_lately.get(&self.rules.layout.table);
        let lately = lately.copied().filter(|_| *side == Side::Remote).unwrap_or(0);
        Ok(match side {
            _ if count > limit => {
                Some(format!("{count} {things} would go, and `max_deletes` is {limit}"))
            }
            _ if count + lately > limit => Some(format!(
                "{count} {things} would go after {lately} just did, and `max_deletes` is {limit}"
            )),
            _ if self.cycle.options.undo.is_some() => None,
            Side::Local if self.guard.remote_emptied || all_went => {
                Some("the system has no records left".into())
            }
            Side::Remote if !self.mapped.has_rows()? => Some("the table has no rows left".into()),
            _ => None,
        })
    }
}
