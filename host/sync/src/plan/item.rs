//! What the planner is given: a link, with its row and its record as far as they are known.

use esa_model::fingerprint::{Baseline, Print, hash};
use esa_model::link::{Link, LinkNo, Row, Side, Standing};
use esa_model::notes::{Incoming, Notes, Operation, Unmapped};
use esa_model::record::{Micros, Problem};

use esa_model::value::Owned;

use crate::rules::Rules;

#[derive(Clone, Debug, Default)]
#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each record")]
pub enum Remote {
    /// The listing did not show a change, and it has not been read.
    #[default]
    Unread,
    Present(Present),
    /// It may have changed or gone. A listing's word is not enough for a deletion.
    Doubtful,
    Absent,
}

#[derive(Clone, Debug, Default)]
pub struct Present {
    pub record: Incoming,
    pub digest: Option<u64>,
    /// A write may rest on it: it was read just now, or has a version that the system checks.
    pub current: bool,
    /// Its other fields, which only a read gives.
    pub unmapped: Option<Vec<Unmapped>>,
    /// Why it cannot be synced. Its other values still serve for matching.
    pub problem: Option<Problem>,
    /// Each of the rules' fields as the adapter gave it, unless all pairs are direct.
    pub raw: Vec<Option<Owned>>,
    pub waiting: Vec<Waiting>,
}

/// A pair whose field refers to something that the table does not have. Its value is absent, or a list
/// without those items.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub index: usize,
    pub problem: Problem,
    /// The row was deleted, so none is to be expected.
    pub rowless: bool,
}

/// How far the run has come in finding counterparts for what has only one side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    #[default]
    Ahead,
    /// Done, but the listing was cut short.
    Partial,
    Done,
}

#[derive(Clone, Debug, Default)]
pub struct Item {
    pub link: Link,
    /// The links that a match makes into this one.
    pub replaces: Vec<LinkNo>,
    pub row: Option<Row>,
    pub remote: Remote,
    /// When the row last changed, on the system's clock.
    pub edited_at: Option<Micros>,
    /// Its latch is closed, so nothing is pushed.
    pub latched: bool,
    /// Its row fails the mapping's filter, so it is neither pushed nor deleted.
    pub outside: bool,
    /// Nor is it matched.
    pub hidden: bool,
    /// Why a hook could not complete its row.
    pub problem: Option<Problem>,
    /// The adapter made its record's key up.
    pub numbered: bool,
    /// It matches more than one counterpart.
    pub ambiguous: bool,
    pub search: Search,
    /// For each pair, what an earlier member of the pool holds. Empty outside a pool.
    pub claims: Vec<Option<Print>>,
    /// Whether no member of the pool has its record. None until all of them have been listed.
    pub unclaimed: Option<bool>,
}

impl Item {
    pub fn of(link: Link) -> Box<Item> {
        Box::new(Item { link, ..Item::default() })
    }

    pub fn present(&self) -> Option<&Present> {
        match &self.remote {
            Remote::Present(present) => Some(present),
            _ => None,
        }
    }

    pub fn waiting(&self, index: usize) -> Option<&Waiting> {
        self.present()?.waiting.iter().find(|waiting| waiting.index == index)
    }

    pub fn answer(&self) -> Option<&Incoming> {
        self.link.notes.intent.as_ref()?.answer.as_ref()
    }

    /// The ID under which its record would be found.
    pub fn id(&self) -> Option<&str> {
        self.link.id.as_deref().or_else(|| self.link.notes.intent.as_ref()?.id.as_deref())
    }

    /// The side that it has, if it has just one and could be matched with another item.
    pub fn only_side(&self) -> Option<Side> {
        let Notes { intent, reversal, .. } = &self.link.notes;
        let busy = reversal.is_some() || self.answer().is_some();
        let creating = intent.as_ref().is_some_and(|intent| intent.operation == Operation::Create);
        match (&self.row, &self.remote) {
            _ if busy || (self.hidden && !creating) => None,
            // It could not be read last time, so what it would match is not known yet.
            (None, Remote::Unread)
                if self.link.standing == Standing::Single && self.link.notes.due() =>
            {
                None
            }
            // A create that may have happened needs its record even if its row has gone since.
            (row, Remote::Absent) if row.is_some() || creating => Some(Side::Local),
            (None, Remote::Present(_) | Remote::Unread) if !creating => Some(Side::Remote),
            _ => None,
        }
    }

    /// What one side holds now, for each pair.
    pub fn prints(&self, rules: &Rules, side: Side) -> Vec<Print> {
        let print = |(index, pair): (usize, &crate::rules::Pair)| {
            let slot = pair.column.slot;
            match (side, &self.row, self.present().and_then(|present| present.record.get(slot))) {
                (Side::Local, Some(row), _) => pair.column.print(&row.0[index]),
                (Side::Remote, _, Some(value)) => pair.print(value),
                _ => match self.link.baseline.get(slot).of(side) {
                    Print::UNKNOWN => Print::NULL,
                    known => known,
                },
            }
        };
        rules.pairs.iter().enumerate().map(print).collect()
    }

    /// Stands for a row that has no link, whose key may be another row's by the time it is used.
    pub fn identity(&self, rules: &Rules) -> u64 {
        let row = self.row.iter().filter(|_| self.link.no.is_none());
        let values = row.flat_map(|row| &row.0[..rules.pairs.len()]);
        values.fold(0, |sum, value| hash(value, sum))
    }

    /// Joins a row and a record that were matched. If one of them takes the place of a deleted
    /// one, and is that one beyond doubt, their history goes on. Otherwise this is a first match.
    pub fn join(rules: &Rules, local: Item, remote: Item) -> Item {
        let is_back = |former: &Item, new: &Item, side: Side| {
            rules.stable_identity
                || new.prints(rules, side) == recorded(rules, &former.link.baseline, side)
        };
        let baseline = match (local.link.standing, remote.link.standing) {
            (Standing::Single, Standing::Single) => Baseline::default(),
            (Standing::Single, _)
                if local.link.notes.intent.is_none() && is_back(&remote, &local, Side::Local) =>
            {
                remote.link.baseline.clone()
            }
            (_, Standing::Single) if is_back(&local, &remote, Side::Remote) => {
                local.link.baseline.clone()
            }
            _ => Baseline::default(),
        };
        let intent =
            local.link.notes.intent.clone().filter(|intent| intent.operation == Operation::Create);
        Item {
            replaces: local.link.no.into_iter().chain(remote.link.no).collect(),
            link: Link {
                no: None,
                key: local.link.key.clone(),
                id: remote.link.id,
                standing: Standing::Paired,
                digest: None,
                baseline,
                notes: Notes { intent, ..Notes::default() },
            },
            remote: remote.remote,
            ..local
        }
    }
}

/// What one side held at the baseline, for each pair.
pub fn recorded(rules: &Rules, baseline: &Baseline, side: Side) -> Vec<Print> {
    rules.pairs.iter().map(|pair| baseline.get(pair.column.slot).of(side)).collect()
}
