//! A model of an external system: its records, its clock and its history.

mod adapter;
mod listing;
mod writes;

use std::collections::BTreeMap;

pub use adapter::ModelLauncher;
use esa_model::record::{Datum, Micros, NamedValue, Record, Revision, Scalar};
use esa_model::value::{Kind, Value};
use fastrand::Rng;

use crate::scenario::{Ids, Listing, Traits, pick};
use crate::thing::{FIELDS, TAG, Tag, Values, tag_text};

const SECOND: Micros = 1_000_000;
const YEAR: Micros = 365 * 24 * 3600 * SECOND;
/// The core reads the real clock. Ours moves in ticks so long that no comparison of the two depends
/// on how long a history takes, and two of them fit in the overlap between listings.
const TICK: Micros = 120 * SECOND;

#[derive(Clone, Debug)]
struct Stored {
    tag: Tag,
    /// None once it is deleted.
    values: Option<Values>,
    /// Its last change's place in the system's history.
    version: u64,
    stamp: Micros,
}

pub struct Model {
    traits: Traits,
    rng: Rng,
    records: BTreeMap<String, Stored>,
    position: u64,
    clock: Micros,
    /// The answer to each create, by idempotency key.
    answers: BTreeMap<String, Record>,
    /// This field is left out of every record that is listed or read.
    pub withheld: Option<usize>,
    /// An update moves its record to a new ID.
    pub moves: bool,
    /// Every change is stamped two ticks before it can be seen, not just some.
    pub always_late: bool,
    /// The checkpoint that each listing was asked with.
    pub asked: Vec<Option<String>>,
}

impl Model {
    pub(crate) fn new(traits: Traits, rng: Rng) -> Model {
        Model {
            traits,
            rng,
            records: BTreeMap::new(),
            position: 0,
            clock: if traits.ahead { 200 * YEAR } else { 20 * YEAR },
            answers: BTreeMap::new(),
            withheld: None,
            moves: false,
            always_late: false,
            asked: Vec::new(),
        }
    }

    pub fn wait(&mut self, ticks: i64) {
        self.clock += ticks * TICK;
    }

    pub fn ids(&self) -> Vec<String> {
        self.living().map(|(id, ..)| id.clone()).collect()
    }

    fn living(&self) -> impl Iterator<Item = (&String, &Stored, &Values)> {
        self.records.iter().filter_map(|(id, stored)| Some((id, stored, stored.values.as_ref()?)))
    }

    pub(crate) fn copies(&self) -> Vec<(Tag, Values)> {
        self.living().map(|(_, stored, values)| (stored.tag, values.clone())).collect()
    }

    pub(crate) fn tag_of(&self, id: &str) -> Option<Tag> {
        self.records.get(id).map(|stored| stored.tag)
    }

    /// A new ID sorts anywhere among the old ones.
    fn new_id(&mut self, tag: Tag) -> String {
        self.position += 1;
        match self.traits.ids {
            Ids::Natural => tag_text(tag),
            Ids::Assigned | Ids::Chosen => format!("{}{}", self.rng.lowercase(), self.position),
        }
    }

    fn store(&mut self, id: &str, tag: Tag, values: Option<Values>) {
        self.position += 1;
        // A transaction takes its stamp when it starts, and may commit two ticks later.
        let late = if self.always_late { 2 } else { pick(&mut self.rng, &[0, 0, 0, 0, 1, 2]) };
        let stored =
            Stored { tag, values, version: self.position, stamp: self.clock - late * TICK };
        self.records.insert(id.to_owned(), stored);
    }

    /// A person's write.
    pub(crate) fn put(&mut self, tag: Tag, values: Option<Values>) {
        let known =
            self.living().find(|(_, stored, _)| stored.tag == tag).map(|(id, ..)| id.clone());
        let id = known.unwrap_or_else(|| self.new_id(tag));
        self.store(&id, tag, values);
    }

    fn revision(&self, stored: &Stored) -> Revision {
        Revision {
            version: self.traits.locks.then(|| stored.version.to_string()),
            modified: (self.traits.listing == Listing::Time).then_some(stored.stamp),
        }
    }

    fn record(&self, id: &str) -> Option<Record> {
        let stored = self.records.get(id)?;
        let fields = FIELDS.into_iter().zip(stored.values.clone()?).enumerate();
        let shown = fields.filter(|(field, _)| self.withheld != Some(*field)).map(|(_, f)| f);
        let named = |(name, text): (&str, Option<String>)| {
            let scalar = Scalar { kind: Kind::Text, value: text.map_or(Value::Null, Value::from) };
            NamedValue { name: name.to_owned(), value: Datum::Scalar(scalar) }
        };
        let values = [(TAG, Some(tag_text(stored.tag)))].into_iter().chain(shown).map(named);
        Some(Record {
            id: id.to_owned(),
            revision: self.revision(stored),
            values: values.collect(),
        })
    }
}
