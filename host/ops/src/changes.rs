//! What runs changed, field by field, from what undo keeps.
//!
//! That holds each earlier value, and only a fingerprint of the value that replaced it. The new value is
//! found by that fingerprint: in the row, or as the earlier value of a later change. What a run created is
//! the row with the later changes taken back, if that has the digest that the run noted.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use esa_model::children::KEPT_CHILDREN;
use esa_model::fingerprint::{Base, Baseline, Print};
use esa_model::link::{Key, Link, LinkNo, Row, Side};
use esa_model::notes::{Earlier, Operation, Reversal};
use esa_model::report::RunId;
use esa_model::state::Slot;
use esa_model::store::StoredMapping;
use esa_model::table::{Column, Form, Layout};
use esa_model::value::Owned;
use esa_store::roster::{Kept, Roster, Stretch};
use jiff::Timestamp;

/// Later changes that are read for the values that they replaced.
const LATER: usize = 1000;

/// What one run did to one row or record.
#[derive(Debug)]
pub struct Change {
    pub run: RunId,
    pub started: Option<Timestamp>,
    /// Grows with time, in all mappings together.
    pub seq: u64,
    pub system: String,
    pub key: Option<Key>,
    pub id: Option<String>,
    /// The side that was written.
    pub side: Side,
    /// Flagging a row counts as a deletion without fields.
    pub operation: Operation,
    pub fields: Vec<FieldChange>,
}

#[derive(Debug)]
pub struct FieldChange {
    pub column: String,
    pub before: Owned,
    /// None after a deletion, or if the value is no longer kept anywhere.
    pub after: Option<Owned>,
}

/// A page of the history, and how many of its entries to pass over.
pub type Place = (u64, usize);

/// At most `limit` of a run's changes in one mapping, in order, and where the next ones start.
pub fn of_run(
    roster: &Roster,
    mapping: &StoredMapping,
    run: RunId,
    (mut seq, mut skip): Place,
    limit: usize,
) -> Result<(Vec<Change>, Option<Place>)> {
    let mut kept = Vec::new();
    let next = loop {
        let page = roster.history_of_run(mapping, run, seq)?;
        let Some(found) = page.first().map(|first| first.seq) else { break None };
        let (room, length) = (limit - kept.len(), page.len());
        kept.extend(page.into_iter().skip(skip).take(room));
        if length.saturating_sub(skip) > room {
            break Some((found, skip + room));
        }
        (seq, skip) = (found + 1, 0);
    };
    Ok((describe(roster, mapping, kept)?, next))
}

/// About `enough` of a link's changes from before a `seq`, the latest first, and where to go on.
pub fn of_link(
    roster: &Roster,
    mapping: &StoredMapping,
    link: LinkNo,
    before: u64,
    enough: usize,
) -> Result<(Vec<Change>, Option<u64>)> {
    let (kept, next) =
        roster.history_of_links(mapping, &[link], Stretch::Before(before), enough)?;
    Ok((describe(roster, mapping, kept)?, next))
}

fn updates(kept: &[Kept]) -> impl Iterator<Item = (&Kept, &Earlier)> {
    kept.iter().flat_map(|one| {
        let fields = if let Reversal::Restore(fields) = &one.reversal { &**fields } else { &[] };
        fields.iter().map(move |earlier| (one, earlier))
    })
}

/// Values that links have had, by slot and fingerprint.
struct Known<'a> {
    slots: &'a [Slot],
    values: HashMap<(LinkNo, usize, Print), Owned>,
    rows: HashMap<LinkNo, Vec<Owned>>,
    /// The first value that a run replaced, with that change's `seq`.
    oldest: HashMap<(LinkNo, usize), (u64, Owned)>,
}

impl Known<'_> {
    fn add(&mut self, link: LinkNo, slot: usize, value: &Owned) {
        let Some(Slot { column, kind, refers_to, .. }) = self.slots.get(slot) else { return };
        let plain = Column::new(column, *kind);
        let set = refers_to.as_ref().map(|_| Column { form: Form::Set, ..plain.clone() });
        for column in set.iter().chain([&plain]) {
            self.values
                .insert((link, slot, column.print(value)), column.canonical(value).into_owned());
        }
    }

    fn add_earlier(&mut self, kept: &[Kept]) {
        for (one, Earlier { slot, before, .. }) in updates(kept) {
            self.add(one.link, *slot, before);
            if self.oldest.get(&(one.link, *slot)).is_none_or(|(seq, _)| one.seq < *seq) {
                self.oldest.insert((one.link, *slot), (one.seq, before.clone()));
            }
        }
    }

    fn created(&self, link: LinkNo, digest: u32) -> Option<Vec<FieldChange>> {
        let (mut baseline, mut fields) = (Baseline::default(), Vec::new());
        for (index, (slot, now)) in self.slots.iter().zip(self.rows.get(&link)?).enumerate() {
            let value = self.oldest.get(&(link, index)).map_or(now, |(_, value)| value);
            let column = Column::new(&slot.column, slot.kind);
            baseline.set(index, Base::both(column.print(value)));
            let after = Some(column.canonical(value).into_owned());
            fields.push(FieldChange { column: column.name, before: Owned::Null, after });
        }
        (baseline.digest(Side::Local) == digest).then_some(fields)
    }

    fn explains(&self, Kept { link, reversal, .. }: &Kept) -> bool {
        match reversal {
            Reversal::Restore(all) => all.iter().all(|it| self.after(*link, it).is_some()),
            Reversal::Remove { digest, .. } => self.created(*link, *digest).is_some(),
            _ => true,
        }
    }

    fn after(&self, link: LinkNo, earlier: &Earlier) -> Option<Owned> {
        let null = (earlier.after == Print::NULL).then_some(Owned::Null);
        null.or_else(|| self.values.get(&(link, earlier.slot, earlier.after)).cloned())
    }

    /// A stored value as it is meant: SQLite has a boolean as a number.
    fn field(&self, slot: usize, before: &Owned, after: Option<Owned>) -> Option<FieldChange> {
        let Slot { column, kind, .. } = self.slots.get(slot)?;
        let before = Column::new(column, *kind).canonical(before).into_owned();
        Some(FieldChange { column: column.clone(), before, after })
    }
}

fn new_values<'a>(
    roster: &Roster,
    mapping: &'a StoredMapping,
    kept: &[Kept],
    links: &[Option<Link>],
) -> Result<Known<'a>> {
    let (values, rows, oldest) = Default::default();
    let mut known = Known { slots: &mapping.state.slots, values, rows, oldest };
    let Some(first) = kept.iter().map(|one| one.seq).min() else { return Ok(known) };
    known.add_earlier(kept);
    let (numbers, keys): (Vec<LinkNo>, Vec<&Key>) =
        links.iter().flatten().filter_map(|link| link.no.zip(link.key.as_ref())).unzip();
    let columns = known.slots.iter().map(|slot| Column::new(&slot.column, slot.kind));
    let rows = roster.rows_by_key(&Layout::bare(&mapping.table, columns.collect()), &keys)?;
    for (link, row) in numbers.into_iter().zip(rows) {
        let Some(Row(values)) = row else { continue };
        values.iter().enumerate().for_each(|(slot, value)| known.add(link, slot, value));
        known.rows.insert(link, values);
    }
    let unknown = kept.iter().filter(|one| !known.explains(one)).map(|one| one.link);
    let unknown = Vec::from_iter(unknown.collect::<BTreeSet<_>>());
    if !unknown.is_empty() {
        let (later, _) = roster.history_of_links(mapping, &unknown, Stretch::From(first), LATER)?;
        known.add_earlier(&later);
    }
    Ok(known)
}

fn describe(roster: &Roster, mapping: &StoredMapping, kept: Vec<Kept>) -> Result<Vec<Change>> {
    let Some(table) = roster.links(None, &mapping.system, &mapping.table)? else {
        return Ok(Vec::new());
    };
    let links = table.by_no(&kept.iter().map(|one| one.link).collect::<Vec<_>>())?;
    let known = new_values(roster, mapping, &kept, &links)?;
    let change = |(Kept { seq, run, started, link: no, reversal }, link): (Kept, Option<Link>)| {
        let Link { key, id, .. } = link.unwrap_or_default();
        let (side, operation, id, fields) = match reversal {
            Reversal::Restore(all) => {
                let field = |it: &Earlier| known.field(it.slot, &it.before, known.after(no, it));
                let side = all.first().map_or(Side::Local, |earlier| earlier.side);
                (side, Operation::Update, id, all.iter().filter_map(field).collect())
            }
            Reversal::Remove { side, digest } => {
                (side, Operation::Create, id, known.created(no, digest).unwrap_or_default())
            }
            Reversal::Unflag => (Side::Local, Operation::Delete, id, Vec::new()),
            Reversal::Reinsert { id, columns } => {
                let own = columns.into_iter().filter(|(name, _)| !name.starts_with(KEPT_CHILDREN));
                let fields =
                    own.map(|(column, before)| FieldChange { column, before, after: None });
                (Side::Local, Operation::Delete, id, fields.collect())
            }
            Reversal::Recreate { id, fields, .. } => {
                let fields = fields.iter().filter_map(|it| known.field(it.slot, &it.value, None));
                (Side::Remote, Operation::Delete, id, fields.collect())
            }
        };
        let system = mapping.system.clone();
        Change { run, started, seq, system, key, id, side, operation, fields }
    };
    Ok(kept.into_iter().zip(links).map(change).collect())
}
