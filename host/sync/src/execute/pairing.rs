//! The order in which rows and records without a counterpart are dealt with.

use anyhow::Result;
use esa_model::page::Scope;
use esa_model::store::Which;

use super::Executor;
use super::queue::Drained;
use crate::plan::Search;
use crate::ticket::{Ticket, Tickets};

/// How often rows that were queued during the matching are matched too, before records are deleted.
const LATE_MATCHES: usize = 3;

impl Executor<'_, '_> {
    /// Deals with all that has only one side: matches, then deletions, then creates.
    pub(super) fn pair_off(
        &mut self,
        mut loose: Tickets,
        scope: Scope,
        mut later: Drained,
    ) -> Result<()> {
        // Two systems must not each create a row for the same thing.
        let may_insert = self.rules.mapping.direction.pulls() && !self.findings.fresh.is_empty();
        let _turn = match self.run.is_some() && may_insert && !self.rules.identify.is_empty() {
            true => {
                let turn = self.cycle.lease_table(&self.rules.layout.table)?;
                loose.add_all(&self.read_queue(&mut later)?.1);
                Some(turn)
            }
            false => None,
        };
        let mut redo = !self.mapped.select(Which::Journalled, 0, 1)?.is_empty();
        self.match_off(loose.clone(), &mut loose)?;
        // A record without a row may belong to a row that was not seen: one that has come or changed
        // its key meanwhile, or that was passed over for the open create that made the record.
        for _ in 0..LATE_MATCHES {
            let moved = !std::mem::take(&mut self.moved).is_empty();
            if !redo && !moved && !matches!(loose.iter().next(), Some(Ticket::Link(_))) {
                break;
            }
            let mut rows = self.read_queue(&mut later)?.1;
            if std::mem::take(&mut redo) || (moved && !rows.is_empty()) {
                rows.add_all(&loose);
            }
            if rows.is_empty() {
                break;
            }
            self.match_off(rows, &mut loose)?;
        }
        self.search = if scope == Scope::Partial { Search::Partial } else { Search::Done };

        let mut linked = std::mem::take(&mut self.postponed);
        linked.extend(loose.iter().take_while(|ticket| matches!(ticket, Ticket::Link(_))));
        loose.remove_all(&linked);
        self.pass("merging", linked)?;
        self.judge()?;
        self.pass("creating", loose)
    }

    /// Pairs those of `active` that have a match, and takes them out of `loose`.
    fn match_off(&mut self, active: Tickets, loose: &mut Tickets) -> Result<()> {
        let earlier = self.matched.clone();
        let taken = self.find_matches(&active)?;
        loose.remove_all(&taken);
        self.postponed.remove_all(&taken);
        // A row that gets such a key later has not been matched. It is queued for the next run.
        loose.remove_all(&self.moved);
        let mut matched = self.matched.clone();
        matched.remove_all(&earlier);
        self.pass("matching", matched)
    }
}
