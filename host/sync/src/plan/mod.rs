//! The planner: from one link, its row and its record, decides what to write. It does no I/O.
//!
//! `docs/sync.md` has its decisions as a table.

mod absence;
mod create;
mod item;
mod journal;
mod merge;
mod step;
mod undo;
mod upsert;

use esa_model::change::{Change, Expect, Fate, RowWrite};
use esa_model::fingerprint::{Base, Print};
use esa_model::link::{Link, Row, Side, Standing};
use esa_model::notes::{
    Clash, Hold, Incoming, Intent, Notes, Operation, Reversal, Risk, Sent, Unmapped,
};
use esa_model::record::{Problem, Revision};
use esa_model::value::{Owned, Value};

pub use item::{Item, Present, Remote, Search, Waiting, recorded};
pub use journal::{UNCERTAIN, loosely};
pub use step::{Send, Step};

use crate::rules::Rules;

/// A larger one would exhaust the adapter's memory, and take the other records with it.
const LARGEST_WRITE: usize = 16 << 20;

pub enum Plan {
    /// The record has to be read first.
    Read,
    Step(Box<Step>),
}

pub fn plan(rules: &Rules, item: &Item) -> Plan {
    let mut draft = Draft::new(rules, item);
    match draft.decide() {
        Ok(()) => Plan::Step(Box::new(draft.finish())),
        Err(NeedsRead) => Plan::Read,
    }
}

/// The step that only records why the item cannot be synced.
pub fn fail(rules: &Rules, item: &Item, problem: Problem) -> Step {
    let mut draft = Draft::new(rules, item);
    draft.stall(problem);
    draft.finish()
}

/// The step that only records that the item waits for approval.
pub fn hold(rules: &Rules, item: &Item, risk: Risk, reason: String) -> Step {
    let mut draft = Draft::new(rules, item);
    let same = item.link.notes.hold.as_ref().filter(|hold| hold.risk == risk);
    let reason = same.map_or(reason, |hold| hold.reason.clone());
    draft.link.notes.hold = Some(Hold { risk, reason, approved: None });
    draft.link.notes.conflict = item.link.notes.conflict.clone();
    // So that the next listing shows whether it is still so.
    draft.link.digest = None;
    draft.finish()
}

/// The step that leaves the item to a later pass.
pub fn postpone(rules: &Rules, item: &Item) -> Step {
    let mut draft = Draft::new(rules, item);
    draft.postpone();
    draft.finish()
}

struct NeedsRead;

type Decided<T = ()> = Result<T, NeedsRead>;

/// A step in the making. It starts as the item's link without the notes that each plan makes anew.
struct Draft<'a> {
    rules: &'a Rules,
    item: &'a Item,
    link: Link,
    fate: Fate,
    row: RowWrite,
    reversals: Vec<Reversal>,
    /// For the next write's journal entry.
    unmapped: Vec<Unmapped>,
    send: Option<Send>,
    risk: Option<Risk>,
    again: bool,
    waits: bool,
}

impl<'a> Draft<'a> {
    fn new(rules: &'a Rules, item: &'a Item) -> Self {
        let Notes { intent, reversal, spared, .. } = &item.link.notes;
        let (intent, reversal, spared) = (intent.clone(), reversal.clone(), *spared);
        let link = Link {
            key: item.link.key.clone().filter(|_| item.row.is_some()),
            notes: Notes { intent, reversal, spared, ..Notes::default() },
            id: item.link.id.clone(),
            baseline: item.link.baseline.clone(),
            ..item.link
        };
        Draft {
            rules,
            item,
            link,
            fate: Fate::Save,
            row: RowWrite::None,
            reversals: Vec::new(),
            unmapped: Vec::new(),
            send: None,
            risk: None,
            again: false,
            waits: false,
        }
    }

    fn decide(&mut self) -> Decided {
        let item = self.item;
        if let Some(answer) = item.answer() {
            return self.settle(answer);
        }
        if self.release_for_upsert()? {
            return Ok(());
        }
        match &item.remote {
            Remote::Doubtful => return Err(NeedsRead),
            Remote::Unread
                if item.link.no.is_none()
                    || item.link.notes.need_record()
                    || (item.link.notes.outside && item.row.is_some() && !item.outside) =>
            {
                return Err(NeedsRead);
            }
            Remote::Present(Present { problem: Some(problem), .. }) if self.wants_record() => {
                self.stall(problem.clone());
                return Ok(());
            }
            _ => {}
        }
        if let Some(problem) = &item.problem {
            self.stall(problem.clone());
            return Ok(());
        }
        let journal::Recovery::GoOn { adopt } = self.recover()? else { return Ok(()) };
        if self.undo()? {
            return Ok(());
        }
        let exists = !matches!(item.remote, Remote::Absent);
        match (&item.row, exists, self.link.standing) {
            (None, false, _) => self.fate = Fate::Forget,
            (Some(row), true, _) => self.merge(row, item.present(), &adopt)?,
            // What its record's going means is decided when it is back.
            (Some(_), false, _) if item.outside => self.link.digest = None,
            // What it has lost may turn up in the matching.
            (_, _, Standing::Paired) if item.search == Search::Ahead => self.postpone(),
            (Some(row), false, Standing::Paired) => self.record_went(row)?,
            (Some(row), false, Standing::Single) => self.create_record(row),
            (Some(row), false, Standing::RecordDeleted | Standing::RowDeleted) => {
                self.flag_unclaimed(row)
            }
            (None, true, Standing::Paired) => self.row_went()?,
            (None, true, Standing::Single | Standing::RecordDeleted) => self.create_row()?,
            (None, true, Standing::RowDeleted) => self.account_for_record(),
        }
        // What is pulled can bring the row into the filter, or change what a hook computes from it.
        let writes = matches!(self.row, RowWrite::Insert(_) | RowWrite::Update { .. });
        if writes && self.send.is_none() && (item.outside || self.rules.computed().next().is_some())
        {
            self.plan_again();
        }
        Ok(())
    }

    fn finish(self) -> Step {
        let Draft { rules, item, mut link, fate, row, reversals, send, risk, again, waits, .. } =
            self;
        link.notes.numbered = item.numbered && link.standing == Standing::Single;
        let outside = if item.row.is_some() { item.outside } else { item.link.notes.outside };
        link.notes.outside = outside && link.standing == Standing::Paired;
        let mut expect = Expect { key: item.link.key.clone(), row: item.row.clone() };
        if let Some(stored) = &mut expect.row {
            rules.computed().for_each(|(index, _)| stored.0[index] = Value::Null);
        }
        let change = Change { link, fate, expect, replaces: item.replaces.clone(), row, reversals };
        Step { change, send, risk, again, waits }
    }

    /// Whether a record that cannot be read is in anybody's way.
    fn wants_record(&self) -> bool {
        let mapping = &self.rules.mapping;
        self.item.row.is_some()
            || !self.link.notes.is_empty()
            || match self.link.standing {
                Standing::Paired => true,
                Standing::RowDeleted => false,
                Standing::Single | Standing::RecordDeleted => mapping.direction.pulls(),
            }
    }

    /// Leaves all as it was, with a failure that makes the next run try again.
    fn stall(&mut self, problem: Problem) {
        let notes = Notes { failure: Some(problem), retry: false, ..self.item.link.notes.clone() };
        self.link.notes = notes;
        self.remember_single_record();
        self.link.digest = None;
    }

    /// Notes a reference that leads nowhere, for this run and the next to try again.
    fn wait(&mut self, waiting: &Waiting) {
        self.link.notes.failure = Some(waiting.problem.clone());
        (self.link.digest, self.waits) = (None, true);
    }

    /// Leaves it to a later step of the run, with what a person has decided.
    fn postpone(&mut self) {
        let Notes { conflict, hold, .. } = self.item.link.notes.clone();
        let notes = &mut self.link.notes;
        (notes.conflict, notes.hold, notes.retry) = (conflict, hold, true);
        self.link.digest = None;
    }

    /// Keeps the prints of a record without a row, so that a later row can be matched to it.
    fn remember_single_record(&mut self) {
        let single = self.link.standing == Standing::Single && self.link.key.is_none();
        let Some(present) = self.item.present().filter(|_| single) else { return };
        for pair in &self.rules.pairs {
            let remote =
                present.record.get(pair.column.slot).map_or(Print::NULL, |v| pair.print(v));
            self.link.baseline.set(pair.column.slot, Base { local: Print::UNKNOWN, remote });
        }
    }

    /// Notes that the record as listed needs nothing more.
    fn account_for_record(&mut self) {
        if let Some(present) = self.item.present() {
            self.link.digest = present.digest;
        }
    }

    /// The record as it is now, fit to base a write on.
    fn current(&self) -> Decided<&'a Incoming> {
        self.item.present().filter(|present| present.current).map(|p| &p.record).ok_or(NeedsRead)
    }

    fn is_flagged(&self, row: &Row) -> bool {
        self.rules.flag().is_some_and(|flag| {
            !matches!(row.0[flag], Value::Null | Value::Int(0) | Value::Bool(false))
        })
    }

    /// A column's value in canonical form.
    fn local(&self, row: &Row, index: usize) -> Owned {
        self.rules.pairs[index].column.canonical(&row.0[index]).into_owned()
    }

    /// What an administrator said of this risk. Until then, the step is marked with it.
    fn ask(&mut self, risk: Risk) -> bool {
        let hold = self.item.link.notes.hold.as_ref().filter(|hold| hold.risk == risk);
        match hold.and_then(|hold| hold.approved) {
            Some(approved) => approved,
            None => {
                self.risk = Some(risk);
                true
            }
        }
    }

    /// The side that an administrator chose for a field, unless the other has changed since.
    fn decision(&self, index: usize, local: &Value, remote: &Value) -> Option<Side> {
        let pair = &self.rules.pairs[index];
        let clashes = &self.item.link.notes.conflict.as_ref()?.fields;
        let clash = clashes.iter().find(|clash| clash.slot == pair.column.slot)?;
        clash.keep.filter(|keep| match keep {
            Side::Local => pair.print(&clash.remote) == pair.print(remote),
            Side::Remote => pair.print(&clash.local) == pair.print(local),
        })
    }

    fn clash(&self, index: usize, local: Owned, remote: Owned) -> Clash {
        let pair = &self.rules.pairs[index];
        Clash {
            slot: pair.column.slot,
            column: pair.column.name.clone(),
            field: pair.field.name.clone(),
            keep: self.decision(index, &local, &remote),
            local,
            remote,
        }
    }

    /// Journals a remote write, and says whether it did: a latch or a bad value prevents it.
    fn write(&mut self, operation: Operation, fields: Vec<Sent>, last_seen: Revision) -> bool {
        if self.item.latched {
            self.link.notes.retry = true;
            return false;
        }
        // The executor adds those that have to be translated.
        let outward = |sent: &Sent| {
            let index = self.rules.index_of(sent.slot)?;
            self.rules.pairs[index].is_direct().then(|| self.rules.outward(index, &sent.value))
        };
        let values = match operation {
            Operation::Delete => Ok(Vec::new()),
            _ => {
                let unmapped = self.unmapped.iter().map(|one| self.rules.verbatim(one.clone()));
                let weight: usize = fields.iter().map(|sent| sent.value.weight()).sum();
                match weight > LARGEST_WRITE {
                    true => Err(Problem::new("it is larger than the 16 MiB that one write may be")),
                    false => fields.iter().filter_map(outward).chain(unmapped).collect(),
                }
            }
        };
        match values {
            Ok(values) => {
                let intent = Intent {
                    operation,
                    fields,
                    unmapped: std::mem::take(&mut self.unmapped),
                    id: None,
                    idempotency_key: String::new(),
                    answer: None,
                };
                self.link.notes.intent = Some(intent);
                // An approval lasts until its write has happened.
                self.link.notes.hold =
                    self.item.link.notes.hold.clone().filter(|hold| hold.approved == Some(true));
                self.link.digest = None;
                self.send = Some(Send { last_seen, values, repeat: false });
            }
            Err(problem) => self.link.notes.failure = Some(problem),
        }
        self.send.is_some()
    }

    /// Has the link planned again in this run, or after a crash in the next.
    fn plan_again(&mut self) {
        self.link.notes.retry = true;
        self.again = true;
    }
}
