//! Pairs rows and records that have no counterpart, before any is created or deleted.
//!
//! Each candidate gives a few keys, each of some level. Sorting the keys brings equal ones together,
//! the surest level first, so the work is one sort however many candidates there are.

use std::collections::BTreeSet;

use anyhow::Result;
use esa_model::convert::spreadsheet_form;
use esa_model::fingerprint::Print;
use esa_model::link::{Side, Standing};
use esa_model::mapping::Matching;
use esa_model::notes::Intent;
use esa_model::store::{Pile, Shelf, Which};
use esa_model::value::{Owned, Value};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{Executor, Note};
use crate::plan::{Item, loosely, recorded};
use crate::rules::Rules;
use crate::ticket::{Ticket, Tickets};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Level {
    /// A create without an answer, and a record with the ID or the values that it sent.
    Created,
    /// Such a create, and a record with the identifying values that it sent.
    Sent,
    /// The identifying fields, less this many.
    Identified(u8),
    /// A row or record that is exactly what a deleted one was.
    Returned,
    /// A record that went, and one whose key a spreadsheet could have made of its key.
    Damaged,
}

impl Level {
    /// Whether equal keys mean equal content, so that it does not matter which is paired with which.
    fn interchangeable(self) -> bool {
        matches!(self, Level::Created | Level::Returned)
    }
}

/// Level and hash come first, so that equal keys sort together. Postcard keeps the levels' order.
#[derive(Serialize, Deserialize)]
struct Entry {
    level: Level,
    hash: [u8; 16],
    side: Side,
    ticket: [u8; 8],
    identity: u64,
}

/// Which keys are worth making, given the candidates that there are.
#[derive(Default)]
struct Wanted {
    /// The slots that each unanswered create sent.
    sent: BTreeSet<Vec<usize>>,
    /// Some row, and some record, has lost its counterpart.
    bereft: [bool; 2],
}

fn keys(rules: &Rules, item: &Item, side: Side, wanted: &Wanted) -> Result<Vec<(Level, Vec<u8>)>> {
    let mut keys = Vec::new();
    let is_single = item.link.standing == Standing::Single;
    let record = item.present().map(|present| &present.record);
    if let Some(Intent { fields, id, .. }) = &item.link.notes.intent {
        let values = fields.iter().map(|sent| (sent.slot, loosely(&sent.value)));
        keys.push((
            Level::Created,
            match id {
                Some(id) => postcard::to_stdvec(&("id", id))?,
                None => postcard::to_stdvec(&values.collect::<Vec<_>>())?,
            },
        ));
    }
    if let Some(record) = record.filter(|_| is_single && !wanted.sent.is_empty()) {
        keys.push((Level::Created, postcard::to_stdvec(&("id", &record.id))?));
        for slots in &wanted.sent {
            let values =
                slots.iter().map(|slot| (*slot, record.get(*slot).map_or(Value::Null, loosely)));
            keys.push((Level::Created, postcard::to_stdvec(&values.collect::<Vec<_>>())?));
        }
    }
    let identifying = |slot: usize| match &item.link.notes.intent {
        Some(Intent { id: None, fields, .. }) if side == Side::Local => {
            fields.iter().find(|sent| sent.slot == slot).map(|sent| &sent.value)
        }
        Some(_) => None,
        None => record.filter(|_| is_single)?.get(slot),
    };
    if !wanted.sent.is_empty() && !rules.identify.is_empty() {
        let values = rules.identify.iter().map(|index| {
            identifying(rules.pairs[*index].column.slot).filter(|v| !v.is_null()).map(loosely)
        });
        if let Some(values) = values.collect::<Option<Vec<_>>>() {
            keys.push((Level::Sent, postcard::to_stdvec(&values)?));
        }
    }
    if side == Side::Local && item.row.is_none() {
        return Ok(keys);
    }

    let mut prints = item.prints(rules, side);
    for (print, _) in prints
        .iter_mut()
        .zip(&rules.pairs)
        .filter(|(_, pair)| item.numbered && pair.field.identifying)
    {
        *print = Print::NULL;
    }
    let count = rules.identify.len();
    let subsets: Vec<Vec<usize>> = match rules.mapping.matching {
        _ if count == 0 => Vec::new(),
        // The row that has its old row's number is another row, unless it has the same values too.
        _ if side == Side::Remote && !is_single && !rules.stable_identity => Vec::new(),
        Matching::Strict => vec![rules.identify.clone()],
        Matching::Best => (1..1u32 << count)
            .map(|bits| {
                (0..count)
                    .filter(|bit| bits >> bit & 1 == 1)
                    .map(|bit| rules.identify[bit])
                    .collect()
            })
            .collect(),
    };
    for subset in
        subsets.iter().filter(|subset| subset.iter().all(|index| prints[*index] != Print::NULL))
    {
        let values: Vec<_> = subset.iter().map(|index| (index, prints[*index])).collect();
        keys.push((Level::Identified((count - subset.len()) as u8), postcard::to_stdvec(&values)?));
    }

    if !is_single {
        let lost = recorded(rules, &item.link.baseline, side.other());
        keys.push((Level::Returned, postcard::to_stdvec(&(side.other(), lost))?));
    } else if wanted.bereft[side.other() as usize] {
        keys.push((Level::Returned, postcard::to_stdvec(&(side, prints))?));
    }

    let value = |index: &usize| -> Option<Owned> {
        let column = &rules.pairs[*index].column;
        let value = match (&item.row, record) {
            (Some(row), _) if item.link.standing == Standing::Paired => {
                column.canonical(&row.0[*index])
            }
            (None, Some(record)) if is_single => record.get(column.slot)?.borrowed(),
            _ => return None,
        };
        Some(value.as_text().and_then(spreadsheet_form).map_or(value.into_owned(), Value::from))
    };
    if wanted.bereft[Side::Local as usize] && count > 0 && !item.numbered {
        let values: Option<Vec<Owned>> = rules.identify.iter().map(value).collect();
        let values = values.filter(|values| !values.iter().any(Value::is_null));
        keys.extend(
            values
                .map(|values| postcard::to_stdvec(&values))
                .transpose()?
                .map(|key| (Level::Damaged, key)),
        );
    }
    Ok(keys)
}

/// The rows and the records that share one key, each with its [`Item::identity`].
type Group = [Vec<(Ticket, u64)>; 2];

/// The matches of one level. They stand only if each is the only one for both its ends.
struct Round {
    level: Level,
    pairs: Box<dyn Pile>,
    ambiguous: Tickets,
    /// If a hook chooses: each record, with the rows that it could have.
    choices: Option<Box<dyn Shelf>>,
}

/// A hook is not shown more rows than this for one record.
const MOST_CHOICES: usize = 100;

impl Round {
    fn group(&mut self, [rows, records]: &Group, active: &Tickets) -> Result<()> {
        let all = || rows.iter().chain(records).map(|(ticket, _)| *ticket);
        if rows.is_empty() || records.is_empty() || !all().any(|ticket| active.contains(ticket)) {
            return Ok(());
        }
        if let Some(choices) = self.choices.as_mut().filter(|_| rows.len() <= MOST_CHOICES) {
            let rows: Vec<_> =
                rows.iter().map(|(row, identity)| (row.to_bits(), *identity)).collect();
            let put = |(record, _): &(Ticket, u64)| {
                choices.put(&postcard::to_stdvec(&(record.to_bits(), &rows))?, &[]).map(drop)
            };
            return records.iter().try_for_each(put);
        }
        if rows.len() + records.len() > 2 && !self.level.interchangeable() {
            self.ambiguous.extend(all());
            return Ok(());
        }
        let mut pairs = rows.iter().zip(records);
        pairs.try_for_each(|((row, identity), (record, _))| self.pair(*row, *record, *identity))
    }

    fn pair(&mut self, row: Ticket, record: Ticket, identity: u64) -> Result<()> {
        let pair = [row.to_bits(), record.to_bits(), identity].map(u64::to_be_bytes);
        self.pairs.add(pair.as_flattened())
    }

    /// Visits each pair's row and record, with the row's identity.
    fn each(&self, mut visit: impl FnMut([Ticket; 2], u64) -> Result<()>) -> Result<()> {
        self.pairs.each(&mut |pair| {
            let [row, record, identity] = pair.as_chunks().0 else { return Ok(()) };
            visit([ticket(*row), ticket(*record)], u64::from_be_bytes(*identity))
        })
    }
}

fn ticket(bytes: [u8; 8]) -> Ticket {
    Ticket::from_bits(u64::from_be_bytes(bytes))
}

impl Executor<'_, '_> {
    /// Matches `active` tickets with each other and with the stored links that have one side. Fills
    /// `matched` and `ambiguous`, and answers with every ticket that is now part of a match.
    pub(super) fn find_matches(&mut self, active: &Tickets) -> Result<Tickets> {
        let mut taken = Tickets::default();
        if active.is_empty() {
            return Ok(taken);
        }
        let (mut wanted, mut candidates, mut sides) =
            (Wanted::default(), active.clone(), [false; 2]);
        let mut stored = Tickets::default();
        for ticket in active.iter() {
            match ticket {
                Ticket::Link(_) => drop(stored.insert(ticket)),
                Ticket::Row(_) => sides[Side::Local as usize] = true,
                Ticket::Record(_) => sides[Side::Remote as usize] = true,
            }
        }
        self.survey(&stored, &mut wanted, &mut sides)?;
        let idle =
            [self.select(Which::Only(Side::Local))?, self.select(Which::Only(Side::Remote))?];
        if !(0..2).any(|side| sides[side] && (sides[1 - side] || !idle[1 - side].is_empty())) {
            return Ok(taken);
        }
        for idle in &idle {
            self.survey(idle, &mut wanted, &mut sides)?;
            candidates.add_all(idle);
        }

        self.cycle.job.observer.stage(self.session.name, &self.rules.layout.table, "matching");
        let mut sorted = self.cycle.job.store.pile()?;
        self.each_candidate(&candidates, |rules, ticket, item, side| {
            for (level, key) in keys(rules, item, side, &wanted)? {
                let entry = Entry {
                    level,
                    hash: xxh3_128(&key).to_be_bytes(),
                    side,
                    ticket: ticket.to_bits().to_be_bytes(),
                    identity: item.identity(rules),
                };
                sorted.add(&postcard::to_stdvec(&entry)?)?;
            }
            Ok(())
        })?;

        let (mut round, mut hash, mut group): (Option<Round>, _, Group) = Default::default();
        sorted.each(&mut |key| {
            let entry: Entry = postcard::from_bytes(key)?;
            let same_level = round.as_ref().is_some_and(|round| round.level == entry.level);
            if !same_level || hash != entry.hash {
                round.iter_mut().try_for_each(|round| round.group(&group, active))?;
                group.iter_mut().for_each(Vec::clear);
                hash = entry.hash;
            }
            if !same_level {
                round.take().into_iter().try_for_each(|round| self.close(round, &mut taken))?;
                let (pairs, ambiguous) = (self.cycle.job.store.pile()?, Tickets::default());
                let chooses = self.rules.mapping.hooks.choose_row
                    && matches!(entry.level, Level::Identified(_));
                let choices = chooses.then(|| self.cycle.job.store.shelf()).transpose()?;
                round = Some(Round { level: entry.level, pairs, ambiguous, choices });
            }
            let ticket = ticket(entry.ticket);
            if !taken.contains(ticket) && !self.ambiguous.contains(ticket) {
                group[entry.side as usize].push((ticket, entry.identity));
            }
            Ok(())
        })?;
        if let Some(mut round) = round {
            round.group(&group, active)?;
            self.close(round, &mut taken)?;
        }
        Ok(taken)
    }

    fn survey(
        &mut self,
        tickets: &Tickets,
        wanted: &mut Wanted,
        sides: &mut [bool; 2],
    ) -> Result<()> {
        self.each_candidate(tickets, |_, _, item, side| {
            sides[side as usize] = true;
            wanted.bereft[side as usize] |= item.link.standing != Standing::Single;
            let sent = item
                .link
                .notes
                .intent
                .iter()
                .map(|intent| intent.fields.iter().map(|sent| sent.slot).collect());
            wanted.sent.extend(sent);
            Ok(())
        })
    }

    fn each_candidate(
        &mut self,
        tickets: &Tickets,
        mut visit: impl FnMut(&Rules, Ticket, &Item, Side) -> Result<()>,
    ) -> Result<()> {
        for chunk in tickets.chunks(super::READ_BATCH) {
            let mut rest = chunk.as_slice();
            while !rest.is_empty() {
                for (ticket, item) in self.load(&mut rest)? {
                    if matches!(ticket, Ticket::Row(_)) && item.row.is_none() {
                        self.moved.insert(ticket);
                    }
                    // A row or record that has a link by now is a candidate under that link alone.
                    let own = matches!(ticket, Ticket::Link(_)) || item.link.no.is_none();
                    if let Some(side) = item.only_side().filter(|_| own) {
                        visit(&self.rules, ticket, &item, side)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Pairs each record with the row that the hook chooses for it.
    fn ask_hook(&mut self, round: &mut Round, choices: &dyn Shelf) -> Result<()> {
        let mut after = Vec::new();
        loop {
            let entries = choices.sorted(&after, 256)?;
            let Some((last, _)) = entries.last() else { return Ok(()) };
            after.clone_from(last);
            let decoded = entries.iter().map(|(key, _)| postcard::from_bytes(key));
            let decoded: Vec<(u64, Vec<(u64, u64)>)> = decoded.collect::<Result<_, _>>()?;
            let tickets = |(record, rows): &(u64, Vec<(u64, u64)>)| {
                (
                    Ticket::from_bits(*record),
                    rows.iter().map(|(row, _)| Ticket::from_bits(*row)).collect(),
                )
            };
            let questions: Vec<(Ticket, Vec<Ticket>)> = decoded.iter().map(tickets).collect();
            for (((record, rows), (_, identities)), answer) in
                questions.iter().zip(&decoded).zip(self.choose_rows(&questions)?)
            {
                match answer {
                    Ok(Some(at)) => round.pair(rows[at], *record, identities[at].1)?,
                    Ok(None) => {}
                    Err(why) => {
                        self.warn(format!("the hook `choose_row` says: {why}"));
                        round.ambiguous.extend(rows.iter().copied().chain([*record]));
                    }
                }
            }
        }
    }

    fn close(&mut self, mut round: Round, taken: &mut Tickets) -> Result<()> {
        if let Some(choices) = round.choices.take() {
            self.ask_hook(&mut round, &*choices)?;
        }
        let (mut paired, mut ambiguous) = (Tickets::default(), round.ambiguous.clone());
        round.each(|ends, _| {
            ambiguous.extend(ends.into_iter().filter(|end| !paired.insert(*end)));
            Ok(())
        })?;
        self.ambiguous.add_all(&ambiguous);
        round.each(|ends @ [row, record], identity| {
            if ends.iter().any(|end| ambiguous.contains(*end)) {
                self.ambiguous.extend(ends);
                return Ok(());
            }
            taken.extend(ends);
            self.matched.insert(row);
            self.note(Note::Partner, &row.to_bits().to_be_bytes(), &(record.to_bits(), identity))
        })
    }
}
