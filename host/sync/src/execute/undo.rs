//! Hands what a past run did to the links that it did it to, for the planner to take back.

use std::collections::BTreeMap;

use anyhow::Result;
use esa_model::fingerprint::{Base, Baseline};
use esa_model::link::{Link, LinkNo, Standing};
use esa_model::notes::Reversal;
use esa_model::report::RunId;

use super::Executor;
use crate::rules::Rules;

/// One reversal that does the work of two. The earlier is taken back last, so its values stand.
fn combine(rules: &Rules, later: Option<Reversal>, earlier: Reversal) -> Reversal {
    match (later, earlier) {
        (Some(Reversal::Restore(mut fields)), Reversal::Restore(older)) => {
            for old in older {
                match fields
                    .iter_mut()
                    .find(|field| (field.slot, field.side) == (old.slot, old.side))
                {
                    Some(field) => field.before = old.before,
                    None => fields.push(old),
                }
            }
            Reversal::Restore(fields)
        }
        // What the run went on to write is part of what it created, and no later edit.
        (Some(Reversal::Restore(fields)), Reversal::Remove { side, digest }) => {
            let (mut before, mut after) = (Baseline::default(), Baseline::default());
            for field in fields.iter().filter(|field| field.side == side) {
                let Some(index) = rules.index_of(field.slot) else { continue };
                before.set(field.slot, Base::both(rules.pairs[index].column.print(&field.before)));
                after.set(field.slot, Base::both(field.after));
            }
            let digest = digest.wrapping_sub(before.digest(side)).wrapping_add(after.digest(side));
            Reversal::Remove { side, digest }
        }
        (_, earlier) => earlier,
    }
}

fn deleted_id(reversal: &Reversal) -> Option<&str> {
    match reversal {
        Reversal::Reinsert { id, .. } | Reversal::Recreate { id, .. } => id.as_deref(),
        _ => None,
    }
}

impl Executor<'_, '_> {
    /// Moves a run's history into notes, page by page, so that an interrupted undo goes on where it was.
    pub(super) fn start_undo(&mut self, run: RunId) -> Result<()> {
        let mut before = None;
        while let Some(page) = self.mapped.history(run, before)? {
            before = Some(page.seq);
            let numbers: Vec<LinkNo> = page.reversals.iter().map(|(no, _)| *no).collect();
            let ids: Vec<&str> = page
                .reversals
                .iter()
                .map(|(_, reversal)| deleted_id(reversal).unwrap_or_default())
                .collect();
            let links = self.mapped.by_no(&numbers)?.into_iter().zip(self.mapped.by_id(&ids)?);
            let (mut stored, mut new) = (BTreeMap::new(), Vec::new());
            for ((link, holder), (_, reversal)) in links.zip(page.reversals).rev() {
                // If what was deleted is back, the link that has its ID now finds nothing to do.
                let taken = holder.is_some();
                let link = match (
                    link.or(holder.filter(|holder| holder.living_id().is_some())),
                    &reversal,
                ) {
                    (Some(link), _) => stored.entry(link.no).or_insert(link),
                    (None, Reversal::Reinsert { id, .. }) => {
                        let id = id.clone().filter(|_| !taken);
                        new.push_mut(Link {
                            id,
                            standing: Standing::RecordDeleted,
                            ..Link::default()
                        })
                    }
                    (None, Reversal::Recreate { .. }) => new.push_mut(Link::default()),
                    (None, _) => continue,
                };
                link.notes.reversal =
                    Some(combine(&self.rules, link.notes.reversal.take(), reversal));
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
