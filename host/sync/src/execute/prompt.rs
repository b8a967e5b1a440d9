//! Pushes the queue without a listing, so that a local commit arrives at once.
//!
//! Each record is read before it is written, so an edit merges as it would in any run. Whatever has to
//! be matched, or judged absent, is left in the queue for a cycle that lists.

use anyhow::Result;
use esa_model::link::Side;
use esa_model::store::Which;

use super::queue::Drained;
use super::{Deletions, Executor, Outcome};
use crate::plan::Search;
use crate::ticket::Ticket;

impl Executor<'_, '_> {
    pub(super) fn push_promptly(&mut self) -> Result<Outcome> {
        if !self.rules.mapping.direction.pushes() {
            return Ok(Outcome::default());
        }
        let done = self.push_queue()?;
        let warnings = std::mem::take(&mut self.warnings);
        Ok(Outcome { warnings, wants_listing: self.wants_listing || !done, ..Outcome::default() })
    }

    /// Answers whether that was all there is to do.
    fn push_queue(&mut self) -> Result<bool> {
        if !self.mapped.select(Which::Journalled, 0, 1)?.is_empty() {
            return Ok(false);
        }
        let mut drained = Drained::default();
        let (links, rows) = self.read_queue(&mut drained)?;
        if !rows.is_empty() && !self.rules.identify.is_empty() {
            return Ok(false);
        }
        self.expect_work(links.len())?;
        self.loose = Some(rows);
        self.pass("merging", links)?;
        let loose = self.loose.take().unwrap_or_default();
        // A new row may also be one that comes back to a record which has lost its own.
        let has_lost_side = matches!(loose.iter().next(), Some(Ticket::Link(_)));
        let bereft = || self.mapped.select(Which::Only(Side::Remote), 0, 1);
        if has_lost_side || (!loose.is_empty() && !bereft()?.is_empty()) {
            return Ok(false);
        }
        self.search = Search::Done;
        self.judge()?;
        self.pass("creating", loose)?;
        let done =
            !self.unfinished && self.refused.is_empty() && self.deletions != Deletions::Deferred;
        if done && !drained.ranges.is_empty() {
            self.mapped.commit(&self.state, &drained.ranges)?;
        }
        Ok(done)
    }
}
