//! Records that wait for a person: listing them, and noting what the person decides. The next run
//! carries it out.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use esa_model::link::{Link, Side};
use esa_model::names::{fold, suggest};
use esa_model::notes::{Clash, ConflictKind, Operation};
use esa_model::store::{Attention, Links, NoteId, Store, StoredMapping};

use crate::job::Observer;
use crate::plan::UNCERTAIN;

const PAGE: usize = 1000;

/// A link that needs attention.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub id: NoteId,
    pub system: String,
    pub table: String,
    pub link: Link,
}

/// A decision names something that it cannot apply to.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Undecidable(String);

/// Which of them are meant.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// All, if empty.
    pub ids: BTreeSet<NoteId>,
    pub system: Option<String>,
    pub table: Option<String>,
    /// Only those with a higher ID, for paging.
    pub after: NoteId,
}

impl Selection {
    pub fn mappings(&self, store: &dyn Store) -> Result<Vec<StoredMapping>> {
        let mut mappings = store.mappings()?;
        mappings.retain(|mapping| {
            self.system.as_ref().is_none_or(|system| *system == mapping.system)
                && self.table.as_ref().is_none_or(|table| fold(table) == fold(&mapping.table))
        });
        Ok(mappings)
    }

    /// Passes the selected links of one mapping to `visit`, a page at a time, while it says to go on.
    fn pages(
        &self,
        links: &dyn Links,
        attention: Attention,
        length: usize,
        mut visit: impl FnMut(Vec<(NoteId, Link)>) -> Result<bool>,
    ) -> Result<()> {
        let mut after = self.ids.first().map_or(self.after, |first| first.saturating_sub(1));
        loop {
            let mut page = links.needing(attention, after, length)?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            after = *last;
            page.retain(|(id, _)| self.ids.is_empty() || self.ids.contains(id));
            if !visit(page)? || self.ids.last().is_some_and(|last| *last <= after) {
                return Ok(());
            }
        }
    }
}

/// The `limit` links with the lowest IDs, and how many there are in the selected mappings.
pub fn list(
    store: &dyn Store,
    attention: Attention,
    selection: &Selection,
    limit: usize,
) -> Result<(Vec<Waiting>, u64)> {
    let (mut all, mut total) = (Vec::new(), 0);
    for StoredMapping { system, table, .. } in selection.mappings(store)? {
        let Some(links) = store.links(None, &system, &table)? else { continue };
        let backlog = links.backlog()?;
        total += match attention {
            Attention::Conflict => backlog.conflicts,
            Attention::Failure => backlog.failed,
            Attention::Hold => backlog.held_deletes,
        };
        let most = all.len().saturating_add(limit);
        let length = if selection.ids.len() > 1 { PAGE } else { limit.clamp(1, PAGE) };
        selection.pages(&*links, attention, length, |page| {
            let waiting =
                |(id, link)| Waiting { id, system: system.clone(), table: table.clone(), link };
            all.extend(page.into_iter().take(most - all.len()).map(waiting));
            Ok(all.len() < most)
        })?;
        all.sort_by_key(|waiting: &Waiting| waiting.id);
        all.truncate(limit);
    }
    Ok((all, total))
}

#[derive(Clone, Debug)]
pub enum Decision {
    /// For these columns or fields, or for all.
    Keep {
        side: Side,
        fields: Vec<String>,
    },
    /// Try again, even a create that may have got through.
    Retry,
    /// Leave it until it changes again.
    Dismiss,
    Approve,
    Reject,
}

impl Decision {
    pub fn concerns(&self) -> Attention {
        match self {
            Decision::Keep { .. } => Attention::Conflict,
            Decision::Retry | Decision::Dismiss => Attention::Failure,
            Decision::Approve | Decision::Reject => Attention::Hold,
        }
    }

    /// Answers whether it applies to this link.
    fn note(&self, link: &mut Link) -> bool {
        let notes = &mut link.notes;
        match self {
            Decision::Keep { side, fields } => {
                let Some(conflict) = &mut notes.conflict else { return false };
                // A record cannot be half deleted.
                let whole =
                    matches!(conflict.kind, ConflictKind::RowDeleted | ConflictKind::RecordDeleted);
                // A name means a field only where no column has it.
                let columns: Vec<String> =
                    conflict.fields.iter().map(|clash| fold(&clash.column)).collect();
                let named = |clash: &Clash| {
                    fields.iter().map(|name| fold(name)).any(|name| {
                        let is_column = columns.contains(&name);
                        name == fold(if is_column { &clash.column } else { &clash.field })
                    })
                };
                let chosen = conflict.fields.iter_mut().filter(|clash| {
                    fields.is_empty() && clash.keep.is_none() || !whole && named(clash)
                });
                return chosen.map(|clash| clash.keep = Some(*side)).count() > 0;
            }
            Decision::Retry | Decision::Dismiss => {
                // An update or a delete can be looked up, and a create that has an answer is done.
                // One that has an ID or a key is safe to repeat only as long as it keeps them.
                let gives_up = matches!(self, Decision::Dismiss)
                    || notes.failure.as_ref().is_some_and(|problem| problem.message == UNCERTAIN);
                notes.intent.take_if(|intent| {
                    gives_up && intent.operation == Operation::Create && intent.answer.is_none()
                });
                notes.failure = None;
                notes.retry = matches!(self, Decision::Retry);
                notes.reversal.take_if(|_| !notes.retry && notes.intent.is_none());
            }
            Decision::Approve | Decision::Reject => {
                notes
                    .hold
                    .iter_mut()
                    .for_each(|hold| hold.approved = Some(matches!(self, Decision::Approve)));
            }
        }
        true
    }
}

/// Notes a decision, and answers with how many links it applies to. An ID that it does not apply to
/// is an error, and then nothing is decided.
pub fn decide(
    store: &dyn Store,
    observer: &dyn Observer,
    selection: &Selection,
    decision: &Decision,
) -> Result<u64> {
    let attention = decision.concerns();
    let mut systems = None;
    if !selection.ids.is_empty() {
        let (found, _) = list(store, attention, selection, selection.ids.len())?;
        for id in &selection.ids {
            let Some(Waiting { link, .. }) = found.iter().find(|waiting| waiting.id == *id) else {
                let what = match attention {
                    Attention::Conflict => "open conflict",
                    Attention::Failure => "failure",
                    Attention::Hold => "held deletion",
                };
                bail!(Undecidable(format!("there is no {what} {id}")));
            };
            if let (false, Some(conflict), Decision::Keep { fields, .. }) =
                (decision.note(&mut link.clone()), &link.notes.conflict, decision)
            {
                let columns = conflict.fields.iter().map(|clash| clash.column.as_str());
                match conflict.kind {
                    ConflictKind::RowDeleted | ConflictKind::RecordDeleted => {
                        bail!(Undecidable(format!(
                            "conflict {id} is over a deletion, and is decided as a whole"
                        )))
                    }
                    _ => bail!(Undecidable(format!(
                        "conflict {id} is not over that field; {}",
                        suggest(&fields.concat(), columns)
                    ))),
                }
            }
        }
        systems = Some(found.into_iter().map(|waiting| waiting.system).collect::<BTreeSet<_>>());
    }

    let mut decided = 0;
    for StoredMapping { system, table, .. } in selection.mappings(store)? {
        if systems.as_ref().is_some_and(|systems| !systems.contains(&system)) {
            continue;
        }
        // A run would write its own copy of the notes over ours.
        let lease = store.lease(&system, &|| observer.waiting(&system))?;
        let Some(links) = store.links(Some(&lease), &system, &table)? else { continue };
        selection.pages(&*links, attention, PAGE, |page| {
            let mut changed: Vec<Link> = page.into_iter().map(|(_, link)| link).collect();
            changed.retain_mut(|link| decision.note(link));
            decided += changed.len() as u64;
            links.save_notes(&changed).map(|()| true)
        })?;
    }
    Ok(decided)
}
