//! Closes a journal entry: with the write's answer, or by finding out what became of it.

use esa_model::change::Fate;
use esa_model::fingerprint::{Base, Print};
use esa_model::link::{Side, Standing};
use esa_model::notes::{Earlier, Incoming, Intent, Operation, Reversal, Sent};
use esa_model::record::{Problem, Revision};
use esa_model::value::{Owned, Value};

use super::{Decided, Draft, Present, Remote, Search};

pub const UNCERTAIN: &str = "a create was sent and no answer came, and no such record has been found. \
    If the system does not have it, `esa failures retry` sends it again";

pub(super) enum Recovery {
    Done,
    /// Plan the item as usual. These pairs were stored in another spelling than was sent.
    GoOn {
        adopt: Vec<usize>,
    },
}

/// A value without what systems commonly normalise.
pub fn loosely(value: &Value) -> Owned {
    match value {
        Value::Text(text) => {
            text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase().into()
        }
        other => other.clone().into_owned(),
    }
}

/// Whether what a system stored can be its spelling of what was sent: the same letters and digits, or
/// the same number rounded.
fn is_spelling_of(stored: &Value, sent: &Value) -> bool {
    let (stored, sent) = (stored.to_string(), sent.to_string());
    if let (Ok(rounded), Ok(exact)) = (stored.trim().parse::<f64>(), sent.trim().parse::<f64>()) {
        let decimals = stored.split_once('.').map_or(0, |(_, digits)| digits.len());
        return (rounded - exact).abs() <= 0.5 / 10f64.powi(decimals as i32);
    }
    let bare = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    bare(&stored) == bare(&sent)
}

impl Draft<'_> {
    /// Takes in the answer to a write. It sends nothing, so that the answer is saved whatever else
    /// the item needs.
    pub(super) fn settle(&mut self, answer: &Incoming) -> Decided {
        let Some(mut intent) = self.link.notes.intent.take() else { return Ok(()) };
        if intent.operation == Operation::Delete {
            self.deleted(intent);
            return Ok(());
        }
        let ignored = self.take_ignored(&mut intent, answer);
        let adopt = self.land(&intent, answer, true);
        match &self.item.row {
            Some(row) => {
                let present = Present { record: answer.clone(), ..Present::default() };
                self.merge(row, Some(&present), &adopt)?;
            }
            None => self.plan_again(),
        }
        if intent.operation == Operation::Create {
            self.created();
        }
        // The answer to a repeated create can be old, and listings have passed over what came since.
        if self.item.link.notes.retry {
            self.plan_again();
        }
        if ignored.is_some() {
            (self.link.notes.failure, self.link.notes.retry, self.again) = (ignored, false, false);
        }
        Ok(())
    }

    /// Takes out the fields that an update left as they were. To adopt those would undo the edit.
    fn take_ignored(&self, intent: &mut Intent, answer: &Incoming) -> Option<Problem> {
        let is_update = intent.operation == Operation::Update;
        let pair = |slot| self.rules.index_of(slot).map(|index| &self.rules.pairs[index]);
        let ignored = intent.fields.extract_if(.., |Sent { slot, value, before }| {
            let stored = answer.get(*slot).filter(|stored| is_update && !stored.is_null());
            pair(*slot).zip(stored).is_some_and(|(pair, stored)| {
                pair.print(stored) == pair.print(before)
                    && pair.print(stored) != pair.print(value)
                    && !is_spelling_of(stored, value)
            })
        });
        let why = "the system accepted the write, and kept its earlier value";
        Some(pair(ignored.last()?.slot)?.problem(why.into()))
    }

    /// Deals with a write that has no answer.
    pub(super) fn recover(&mut self) -> Decided<Recovery> {
        let go_on = |adopt| Ok(Recovery::GoOn { adopt });
        let Some(intent) = self.link.notes.intent.take() else { return go_on(Vec::new()) };
        let absent = matches!(self.item.remote, Remote::Absent);
        if absent && intent.operation == Operation::Create {
            // A record that it was matched to has gone before it could be read.
            (self.link.id, self.link.standing) = (None, Standing::Single);
        }
        match (intent.operation, absent) {
            (Operation::Delete, true) => self.deleted(intent),
            (Operation::Delete, false) | (Operation::Update, true) => return go_on(Vec::new()),
            (Operation::Update, false) => return go_on(self.land(&intent, self.current()?, false)),
            (Operation::Create, false) => {
                let adopt = self.land(&intent, self.current()?, false);
                self.created();
                if self.item.row.is_some() {
                    return go_on(adopt);
                }
                self.plan_again();
            }
            // Its ID is still free, and repeating it has failed or is no longer wanted.
            (Operation::Create, true)
                if intent.id.is_some()
                    && (self.item.link.notes.failure.is_some() || self.item.row.is_none()) =>
            {
                return go_on(Vec::new());
            }
            // The system refuses these values and has no such record, and the row has moved on.
            // New values need a new key, which is safe only if a person has looked.
            (Operation::Create, true)
                if self.rules.structure.idempotent_create
                    && self.item.search == Search::Done
                    && self.item.link.notes.failure.is_some()
                    && !self.still_holds(&intent) =>
            {
                self.stall(Problem::new(UNCERTAIN));
            }
            (Operation::Create, true)
                if intent.id.is_some() || self.rules.structure.idempotent_create =>
            {
                self.unmapped = intent.unmapped.clone();
                self.write(Operation::Create, intent.fields.clone(), Revision::default());
                self.send.iter_mut().for_each(|send| send.repeat = true);
                self.link.notes.intent = Some(intent);
                self.link.notes.retry = true;
            }
            (Operation::Create, true) => self.stall(Problem::new(UNCERTAIN)),
        }
        Ok(Recovery::Done)
    }

    /// Moves the baseline to what a write left in `record`. Unless `certain` that it happened, each
    /// field is judged by what it holds. Answers with the pairs whose spelling the table may adopt.
    fn land(&mut self, intent: &Intent, record: &Incoming, certain: bool) -> Vec<usize> {
        let undoing = self.link.notes.reversal.is_some();
        // An update that may not have happened is still to be undone.
        self.link.notes.reversal.take_if(|_| certain || intent.operation == Operation::Create);
        let (mut adopt, mut earlier) = (Vec::new(), Vec::new());
        if intent.operation == Operation::Create {
            self.start_pair(record, undoing);
        }
        self.link.id = Some(record.id.clone());
        for Sent { slot, value, before } in &intent.fields {
            let Some(index) = self.rules.index_of(*slot) else { continue };
            let pair = &self.rules.pairs[index];
            // What was sent led somewhere, so a reference that does not is another.
            if !certain && record.get(*slot).is_none() && self.item.waiting(index).is_some() {
                continue;
            }
            let stored = record.get(*slot).unwrap_or(value);
            let base = Base { local: pair.print(value), remote: pair.print(stored) };
            if !certain && base.local != base.remote {
                if intent.operation == Operation::Update && base.remote == pair.print(before) {
                    continue;
                }
                if loosely(stored) != loosely(value) {
                    // Someone has edited it, before our write or after: there is no telling.
                    self.link.baseline.set(*slot, Base::both(Print::DISPUTED));
                    continue;
                }
            }
            // A system that dropped a value has not normalised it.
            if base.local != base.remote && pair.pulls() && !stored.is_null() && !undoing {
                adopt.push(index);
            }
            let kept = self.link.baseline.get(*slot).local;
            let undone = undoing && intent.operation == Operation::Update;
            self.link.baseline.set(*slot, if undone { base.with(Side::Local, kept) } else { base });
            earlier.push(Earlier {
                slot: *slot,
                side: Side::Remote,
                before: before.clone(),
                after: base.remote,
            });
        }
        if intent.operation == Operation::Update && !earlier.is_empty() {
            self.reversals.push(Reversal::Restore(earlier));
        }
        adopt
    }

    /// The baseline of a new record's fields that were not sent.
    fn start_pair(&mut self, record: &Incoming, undoing: bool) {
        let rowless = undoing && self.item.row.is_none();
        self.link.standing = if rowless { Standing::RowDeleted } else { Standing::Paired };
        for pair in &self.rules.pairs {
            let slot = pair.column.slot;
            let stored = record.get(slot).map_or(Print::NULL, |value| pair.print(value));
            self.link.baseline.set(
                slot,
                match (pair.pushes(), pair.field.settable_on_create) {
                    // It was null, so what the system put there is pulled.
                    (true, true) if pair.pulls() => Base::both(Print::NULL),
                    (true, true) => Base { local: Print::NULL, remote: stored },
                    // Only an update can set it: the row's value wins if it has one.
                    (true, false) if self.holds_value(pair.column.slot) => {
                        Base { local: Print::NULL, remote: stored }
                    }
                    _ => Base::UNKNOWN,
                },
            );
        }
    }

    /// Whether the row is still what a create sent.
    fn still_holds(&self, intent: &Intent) -> bool {
        let Some(row) = &self.item.row else { return false };
        let mut pairs = self.rules.pairs.iter().enumerate();
        pairs.all(|(index, pair)| {
            let sent = intent.fields.iter().find(|sent| sent.slot == pair.column.slot);
            !(pair.pushes() && pair.field.settable_on_create)
                || self.local(row, index) == sent.map_or(Value::Null, |sent| sent.value.borrowed())
        })
    }

    fn holds_value(&self, slot: usize) -> bool {
        let row = self.item.row.as_ref().zip(self.rules.index_of(slot));
        row.is_some_and(|(row, index)| !self.local(row, index).is_null())
    }

    fn created(&mut self) {
        // What the system filled in is part of the create, not a pull of its own.
        let digest = self.link.baseline.digest(Side::Remote);
        self.reversals = vec![Reversal::Remove { side: Side::Remote, digest }];
    }

    fn deleted(&mut self, intent: Intent) {
        self.link.notes.reversal = None;
        self.link.standing = Standing::RecordDeleted;
        if self.link.key.is_none() {
            self.fate = Fate::Forget;
        }
        let again = |sent: Sent| Sent { value: sent.before, before: Value::Null, ..sent };
        let fields = intent.fields.into_iter().map(again).collect();
        self.reversals.push(Reversal::Recreate {
            id: self.link.id.clone(),
            fields,
            unmapped: intent.unmapped,
        });
    }
}
