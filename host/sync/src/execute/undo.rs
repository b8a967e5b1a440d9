//! Hands what a past run did to the links that it did it to, for the planner to take back.

use std::collections::BTreeMap;

use anyhow::Result;
use esa_model::link::{Link, LinkNo};
use esa_model::notes::Reversal;
use esa_model::report::RunId;

use super::Executor;

/// One reversal that does the work of two. The earlier is taken back last, so its values stand.
fn combine(later: Option<Reversal>, earlier: Reversal) -> Reversal {
    match (later, earlier) {
        (Some(Reversal::Restore(mut fields)), Reversal::Restore(older)) => {
            for old in older {
                match fields.iter_mut().find(|field| field.slot == old.slot) {
                    Some(field) => field.before = old.before,
                    None => fields.push(old),
                }
            }
            Reversal::Restore(fields)
        }
        (_, earlier) => earlier,
    }
}

impl Executor<'_, '_> {
    /// Moves a run's history into notes, page by page, so that an interrupted undo goes on where it was.
    pub(super) fn start_undo(&mut self, run: RunId) -> Result<()> {
        let mut before = None;
        while let Some(page) = self.mapped.history(run, before)? {
            before = Some(page.seq);
            let numbers: Vec<LinkNo> = page.reversals.iter().map(|(no, _)| *no).collect();
            let (mut stored, mut new) = (BTreeMap::new(), Vec::new());
            for (link, (no, reversal)) in
                self.mapped.by_no(&numbers)?.into_iter().zip(page.reversals).rev()
            {
                let link = match (link, &reversal) {
                    (_, Reversal::Reinsert(_) | Reversal::Recreate(_)) => {
                        new.push_mut(Link::default())
                    }
                    (Some(link), _) => stored.entry(no).or_insert(link),
                    (None, _) => continue,
                };
                link.notes.reversal = Some(combine(link.notes.reversal.take(), reversal));
                link.notes.retry = true;
            }
            let links: Vec<Link> = stored.into_values().chain(new).collect();
            match self.run {
                Some(_) => self.mapped.take_history(page.seq, &links)?,
                None => self.pretend_undo(links)?,
            }
        }
        Ok(())
    }
}
