//! The cast of one history: how each system behaves, and how it is mapped.

use esa_model::mapping::{ConflictPolicy, Deletes, Direction, Mapping, System};
use esa_model::rule::FieldRule;
use fastrand::Rng;

use crate::thing::{FIELDS, SYSTEMS, TABLE, TAG, flag_column};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// What was stamped since a time.
    Time,
    /// What changed since a place in the system's history.
    Position,
    /// Everything, always.
    Complete,
    /// Everything, unless the content is what the checkpoint names.
    Content,
}

impl Listing {
    pub fn is_incremental(self) -> bool {
        matches!(self, Listing::Time | Listing::Position)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paging {
    None,
    /// Each page starts behind the last ID of the one before.
    Keyset,
    /// Each page starts at a count, so a deletion skips a record and a create repeats one.
    Offset,
}

/// How an incremental listing tells of deletions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletions {
    Listed,
    Paged,
    Tracked,
    Counted,
    Untold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ids {
    /// The system makes them up.
    Assigned,
    /// The adapter chooses a new one for each create.
    Chosen,
    /// The tag is the ID, as a file's key is.
    Natural,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    AsSent,
    Trimmed,
    Lower,
    Upper,
}

impl Spelling {
    pub fn apply(self, text: &str) -> String {
        match self {
            Spelling::AsSent => text.to_owned(),
            Spelling::Trimmed => text.trim().to_owned(),
            Spelling::Lower => text.to_lowercase(),
            Spelling::Upper => text.to_uppercase(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub listing: Listing,
    pub paging: Paging,
    pub deletions: Deletions,
    pub ids: Ids,
    pub spelling: Spelling,
    pub locks: bool,
    pub lists_versions: bool,
    pub idempotent: bool,
    pub reads_many: bool,
    pub delays: bool,
    /// A write is answered with the whole record, not only with what was stored otherwise.
    pub answers_in_full: bool,
    pub tells_time: bool,
    /// Its clock is decades ahead of ours, not behind.
    pub ahead: bool,

    pub direction: Direction,
    pub deletes: Deletes,
    pub conflict: ConflictPolicy,
    pub max_deletes: Option<u64>,
    pub identify: bool,
}

impl Default for Traits {
    /// A plain system that gives the core no help, synced both ways with deletions.
    fn default() -> Self {
        Traits {
            listing: Listing::Complete,
            paging: Paging::None,
            deletions: Deletions::Listed,
            ids: Ids::Assigned,
            spelling: Spelling::AsSent,
            locks: false,
            lists_versions: false,
            idempotent: false,
            reads_many: false,
            delays: false,
            answers_in_full: false,
            tells_time: true,
            ahead: false,
            direction: Direction::Both,
            deletes: Deletes::Propagate,
            conflict: ConflictPolicy::Hold,
            max_deletes: None,
            identify: false,
        }
    }
}

pub fn pick<T: Clone>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())].clone()
}

impl Traits {
    fn random(rng: &mut Rng) -> Traits {
        use ConflictPolicy::{Hold, Local, Newest, Remote};
        use Deletions::{Counted, Listed, Paged, Tracked, Untold};
        use Direction::{Both, Pull, Push};
        use Spelling::{AsSent, Lower, Trimmed, Upper};
        let listing =
            pick(rng, &[Listing::Time, Listing::Position, Listing::Complete, Listing::Content]);
        let direction = pick(rng, &[Both, Both, Both, Both, Pull, Push]);
        Traits {
            listing,
            paging: match pick(rng, &[Paging::None, Paging::None, Paging::Keyset, Paging::Offset]) {
                // A change that an incremental listing skips is in no later one, and leaves no trace.
                Paging::Offset if listing.is_incremental() => Paging::Keyset,
                paging => paging,
            },
            deletions: pick(rng, &[Listed, Listed, Paged, Tracked, Counted, Untold]),
            ids: pick(rng, &[Ids::Assigned, Ids::Assigned, Ids::Chosen, Ids::Natural]),
            spelling: pick(rng, &[AsSent, AsSent, Trimmed, Lower, Upper]),
            locks: rng.bool(),
            lists_versions: rng.bool(),
            idempotent: rng.u8(..3) == 0,
            reads_many: rng.bool(),
            delays: rng.u8(..4) == 0,
            answers_in_full: rng.bool(),
            tells_time: rng.bool(),
            ahead: rng.bool(),
            direction,
            deletes: match rng.u8(..5) {
                0 => Deletes::Ignore,
                1 if direction.pulls() => Deletes::Flag,
                _ => Deletes::Propagate,
            },
            conflict: match pick(rng, &[Hold, Hold, Hold, Hold, Local, Remote, Newest]) {
                Newest if listing != Listing::Time => Hold,
                policy => policy,
            },
            max_deletes: pick(rng, &[None, None, Some(0), Some(1)]),
            identify: rng.bool(),
        }
    }

    pub fn tells_deletions(&self) -> bool {
        !self.listing.is_incremental() || self.deletions != Deletions::Untold
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    /// The first run creates it.
    Own,
    /// The application's, with keys that are reused and a unique column that is not mapped.
    Existing,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub table: TableKind,
    pub systems: Vec<Traits>,
}

impl Scenario {
    pub fn random(rng: &mut Rng) -> Scenario {
        let count = pick(rng, &[1, 1, 1, 2, 2, 3]);
        let mut systems: Vec<Traits> = (0..count).map(|_| Traits::random(rng)).collect();
        if rng.u8(..4) == 0 {
            systems.iter_mut().for_each(|traits| traits.identify = true);
        }
        let own = rng.u8(..3) == 0 && systems.iter().any(|traits| traits.direction.pulls());
        Scenario { table: if own { TableKind::Own } else { TableKind::Existing }, systems }
    }

    /// Whether every mapping can tell that a row and a record are the same thing.
    pub fn identifies(&self) -> bool {
        self.systems.iter().all(|traits| traits.identify)
    }

    pub fn configuration(&self) -> Vec<System> {
        let system = |(index, traits): (usize, &Traits)| {
            let names =
                [TAG].into_iter().chain(FIELDS).map(|name| (name.into(), FieldRule::named(name)));
            let mapping = Mapping {
                deletes: traits.deletes,
                deleted_flag: (traits.deletes == Deletes::Flag).then(|| flag_column(index)),
                max_deletes: traits.max_deletes,
                conflict: traits.conflict,
                identify: traits.identify.then(|| vec![TAG.to_owned()]),
                fields: Some(names.collect()),
                table_gets_filled: true,
                ..Mapping::new(traits.direction)
            };
            let tables = [(TABLE.to_owned(), mapping)].into_iter().collect();
            System { name: SYSTEMS[index].to_owned(), tables, ..System::default() }
        };
        self.systems.iter().enumerate().map(system).collect()
    }
}
