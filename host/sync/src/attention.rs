//! Records that wait for a person: listing them, and noting what the person decides. The next run
//! carries it out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use esa_model::link::{Link, Side};
use esa_model::names::{fold, suggest};
use esa_model::notes::{Clash, ConflictKind, Operation};
use esa_model::store::{Attention, Links, Needy, NoteId, Store, StoredMapping};
use xxhash_rust::xxh3::xxh3_64;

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

impl Waiting {
    /// For [`Selection::seen`].
    pub fn digest(&self) -> u64 {
        let matter = self.link.notes.matter(self.link.no.unwrap_or_default());
        xxh3_64(format!("{} {matter}", self.id).as_bytes())
    }
}

/// All that wait in the selected mappings.
#[derive(Clone, Debug, Default)]
pub struct Total {
    pub count: u64,
    /// For [`Selection::seen`]: one for each mapping that has any.
    pub digests: BTreeSet<u64>,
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
    /// What the person was shown: the digests of the links in `ids`, or else those of the [`Total`].
    /// A decision is refused if it would apply to anything else.
    pub seen: Option<BTreeSet<u64>>,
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

/// The `limit` links with the lowest IDs, and the total, which is never newer than they are.
pub fn list(
    store: &dyn Store,
    attention: Attention,
    selection: &Selection,
    limit: usize,
) -> Result<(Vec<Waiting>, Total)> {
    let (mut all, mut total) = (Vec::new(), Total::default());
    for StoredMapping { system, table, .. } in selection.mappings(store)? {
        let Some(links) = store.links(None, &system, &table)? else { continue };
        let Needy { count, digest } = links.needy(attention)?;
        if count == 0 {
            continue;
        }
        total.count += count;
        total.digests.insert(xxh3_64(format!("{:?}", (&system, &table, count, digest)).as_bytes()));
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
    /// One side for some columns, and the other for others.
    Split {
        local: Vec<String>,
        remote: Vec<String>,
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
            Decision::Keep { .. } | Decision::Split { .. } => Attention::Conflict,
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
            Decision::Split { local, remote } => {
                let mut keep = |side, columns: &[String]| {
                    !columns.is_empty()
                        && Decision::Keep { side, fields: columns.to_vec() }.note(link)
                };
                return keep(Side::Local, local) | keep(Side::Remote, remote);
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

/// Refuses a decision that does not fit what waits now, and answers with the links in `ids`.
fn check(store: &dyn Store, selection: &Selection, decision: &Decision) -> Result<Vec<Waiting>> {
    let attention = decision.concerns();
    if selection.ids.is_empty() && selection.seen.is_none() {
        return Ok(Vec::new());
    }
    let (found, total) = list(store, attention, selection, selection.ids.len())?;
    if let Some(seen) = &selection.seen {
        let is_as_seen = if selection.ids.is_empty() {
            total.digests.is_subset(seen)
        } else {
            found.len() == selection.ids.len() && found.iter().all(|it| seen.contains(&it.digest()))
        };
        let why = "what you chose has been settled or has changed meanwhile; look again";
        ensure!(is_as_seen, Undecidable(why.to_owned()));
    }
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
    Ok(found)
}

/// Notes a decision, and answers with how many links it applies to. An ID that it does not apply to
/// is an error, and then nothing is decided. Only if a run changes what was seen while this waits for
/// it, do the systems before that one stay decided.
pub fn decide(
    store: &dyn Store,
    observer: &dyn Observer,
    selection: &Selection,
    decision: &Decision,
) -> Result<u64> {
    let found = check(store, selection, decision)?;
    let mut systems = BTreeMap::<String, Vec<String>>::new();
    for StoredMapping { system, table, .. } in selection.mappings(store)? {
        systems.entry(system).or_default().push(table);
    }
    let mut decided = 0;
    for (system, tables) in systems {
        let ids = found.iter().filter(|it| it.system == system).map(|it| it.id).collect();
        let part = Selection { ids, system: Some(system.clone()), ..selection.clone() };
        if part.ids.is_empty() && !selection.ids.is_empty() {
            continue;
        }
        // A run would write its own copy of the notes over ours.
        let lease = store.lease(&system, &|| observer.waiting(&system))?;
        if part.seen.is_some() {
            check(store, &part, decision).map_err(|error| match decided {
                0 => error,
                _ => error.context(format!("decided {decided}, and none in `{system}`")),
            })?;
        }
        for table in tables {
            let Some(links) = store.links(Some(&lease), &system, &table)? else { continue };
            part.pages(&*links, decision.concerns(), PAGE, |page| {
                let mut changed: Vec<Link> = page.into_iter().map(|(_, link)| link).collect();
                changed.retain_mut(|link| decision.note(link));
                decided += changed.len() as u64;
                links.save_notes(&changed).map(|()| true)
            })?;
        }
    }
    Ok(decided)
}
