//! The hooks that take part in a run's steps: the one that chooses a row, and the one that hears of writes.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::change::{Change, Expect, Fate, Outcome, RowWrite};
use esa_model::hooks::{Choice, Values, Written};
use esa_model::link::{Key, LinkNo, Side};
use esa_model::notes::{Earlier, Operation, Reversal};
use esa_model::report::RunId;

use super::apply::pulled;
use super::{Executor, Planned, ROUNDS};
use crate::plan::Item;
use crate::ticket::Ticket;
use crate::translate::hooks::{columns, record_values, row_values};

/// A write that the hook `after_write` is to hear of.
pub struct Event {
    no: LinkNo,
    side: Side,
    operation: Operation,
    key: Option<Key>,
    id: Option<String>,
}

impl Event {
    /// The write that an applied step made, or took the answer to.
    pub fn of(no: LinkNo, planned: &Planned) -> Option<Event> {
        let Planned { item, step, .. } = planned;
        let pushed = item.link.notes.intent.as_ref().filter(|_| item.answer().is_some());
        let (side, operation) = match pushed {
            Some(intent) => (Side::Remote, intent.operation),
            None => (Side::Local, pulled(planned)?),
        };
        let (key, id) = (item.link.key.clone(), step.change.link.id.clone());
        Some(Event { no, side, operation, key, id })
    }
}

impl Executor<'_, '_> {
    fn load_all(&mut self, mut tickets: &[Ticket]) -> Result<Vec<(Ticket, Box<Item>)>> {
        let mut items = Vec::new();
        while !tickets.is_empty() {
            items.extend(self.load(&mut tickets)?);
        }
        Ok(items)
    }

    /// For each record, the place of its row among those that it could have, or why the hook cannot say.
    pub(super) fn choose_rows(
        &mut self,
        questions: &[(Ticket, Vec<Ticket>)],
    ) -> Result<Vec<Result<Option<usize>, String>>> {
        let records: Vec<Ticket> = questions.iter().map(|(record, _)| *record).collect();
        let unread =
            self.load_all(&records)?.into_iter().filter(|(_, item)| item.present().is_none());
        self.fetch(&unread.filter_map(|(_, item)| item.link.id).collect::<Vec<_>>())?;
        let mut all: crate::ticket::Tickets = Default::default();
        all.extend(
            questions.iter().flat_map(|(record, rows)| rows.iter().chain([record]).copied()),
        );
        let mut shown: HashMap<u64, Values> = HashMap::new();
        for (ticket, item) in self.load_all(&all.iter().collect::<Vec<_>>())? {
            let row = item.row.as_ref().map(|row| row_values(&self.rules, row));
            let values = row.or_else(|| Some(record_values(&self.rules, item.present()?)));
            shown.insert(ticket.to_bits(), values.unwrap_or_default());
        }
        let show = |ticket: &Ticket| shown.get(&ticket.to_bits()).cloned().unwrap_or_default();
        let choice = |(record, rows): &(Ticket, Vec<Ticket>)| Choice {
            record: show(record),
            rows: rows.iter().map(show).collect(),
        };
        let (choices, table): (Vec<_>, _) =
            (questions.iter().map(choice).collect(), self.rules.layout.table.clone());
        self.translator().hooks()?.choose_row(&table, &choices)
    }

    /// Tells the hook of writes, and sets the columns that it answers with.
    pub(super) fn react(&mut self, run: RunId, mut events: Vec<Event>) -> Result<()> {
        let Some(allowed) = self.rules.mapping.hooks.after_write.clone() else { return Ok(()) };
        let table = self.rules.layout.table.clone();
        for _ in 0..ROUNDS {
            if events.is_empty() {
                return Ok(());
            }
            let links =
                self.mapped.by_no(&events.iter().map(|event| event.no).collect::<Vec<_>>())?;
            let keys: Vec<&Key> = links.iter().flatten().flat_map(|link| &link.key).collect();
            let mut rows = self.mapped.rows(&keys, usize::MAX)?.into_iter();
            let found: Vec<_> = (links.into_iter())
                .map(|link| {
                    link.filter(|link| link.key.is_some())
                        .and_then(|link| Some((link, rows.next()??)))
                })
                .collect();
            let writes: Vec<Written> = (events.iter().zip(&found))
                .map(|(Event { side, operation, key, id, .. }, found)| Written {
                    side: *side,
                    operation: *operation,
                    key: found
                        .as_ref()
                        .map_or(key, |(link, _)| &link.key)
                        .as_ref()
                        .map(Key::to_string),
                    id: id.clone(),
                    row: found
                        .as_ref()
                        .map(|(_, row)| row_values(&self.rules, row))
                        .unwrap_or_default(),
                })
                .collect();
            let answers = self.translator().hooks()?.after_write(&table, &writes)?;

            let (mut changes, mut asked) = (Vec::new(), Vec::new());
            for ((event, found), answer) in events.into_iter().zip(found).zip(answers) {
                let set = columns(&self.rules, "after_write", &allowed, answer);
                let mut set = set.unwrap_or_else(|problem| {
                    self.warn(format!("in `{table}`, {problem}"));
                    Vec::new()
                });
                let Some((mut link, row)) = found else { continue };
                let columns = &self.rules.layout.columns;
                set.retain(|(index, value)| {
                    columns[*index].print(value) != columns[*index].print(&row.0[*index])
                });
                let earlier = set.iter().map(|(index, value)| {
                    let (slot, after) = (columns[*index].slot, columns[*index].print(value));
                    link.baseline.set(slot, link.baseline.get(slot).with(Side::Local, after));
                    Earlier { slot, side: Side::Local, before: row.0[*index].clone(), after }
                });
                let reversals = vec![Reversal::Restore(earlier.collect())];
                if !set.is_empty() {
                    let expect = Expect { key: link.key.clone(), row: Some(row) };
                    let row = RowWrite::Update { set, quiet: Vec::new() };
                    changes.push(Change {
                        fate: Fate::Save,
                        expect,
                        row,
                        reversals,
                        ..Change::notes(link)
                    });
                    asked.push(event);
                }
            }
            events = Vec::new();
            if !changes.is_empty() {
                for (event, outcome) in asked
                    .into_iter()
                    .zip(self.mapped.apply(run, &changes.iter().collect::<Vec<_>>())?)
                {
                    match outcome {
                        Outcome::Applied(_) => {}
                        Outcome::Stale => events.push(event),
                        Outcome::Refused(why) => self.warn(format!(
                            "`{table}` refused what the hook `after_write` set: {why}"
                        )),
                    }
                }
            }
        }
        if !events.is_empty() {
            self.warn(format!(
                "rows of `{table}` kept changing, and lack what the hook `after_write` set"
            ));
        }
        Ok(())
    }
}
