//! Single records, as they are read and written.

use crate::bindings::types as wire;
use crate::{ControlTime, Error, Result, Revision, Value};

/// Values by name, in the order they were set. A name that is missing is absent, which is not null.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values(Vec<(String, Value)>);

impl Values {
    pub fn new() -> Self {
        Values::default()
    }

    /// Takes values whose names all differ, without the search that each [`set`](Self::set) makes.
    pub fn distinct(values: impl IntoIterator<Item = (String, Value)>) -> Self {
        Values(values.into_iter().collect())
    }

    /// Like [`set`](Self::set), for chaining.
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.set(name, value);
        self
    }

    /// Adds a value, or replaces the one of that name.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        let (name, value) = (name.into(), value.into());
        match self.0.iter_mut().find(|(held, _)| *held == name) {
            Some((_, held)) => *held = value,
            None => self.0.push((name, value)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(held, _)| *held == name).map(|(_, value)| value)
    }

    /// The text under a name; none if it is absent, null or of a kind that is not text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_text()
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let index = self.0.iter().position(|(held, _)| held == name)?;
        Some(self.0.remove(index).1)
    }

    /// Sets each of `changes`, and leaves the other values as they are.
    pub fn merge(&mut self, changes: Values) {
        changes.into_iter().for_each(|(name, value)| self.set(name, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn into_wire(self) -> Result<Vec<wire::NamedValue>> {
        let named = |(name, value): (String, Value)| {
            Ok(wire::NamedValue { value: value.into_wire(&name)?, name })
        };
        self.into_iter().map(named).collect()
    }
}

impl IntoIterator for Values {
    type Item = (String, Value);
    type IntoIter = std::vec::IntoIter<(String, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Values {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        pairs.into_iter().fold(Values::new(), |all, (name, value)| all.with(name, value))
    }
}

impl From<Vec<wire::NamedValue>> for Values {
    fn from(values: Vec<wire::NamedValue>) -> Self {
        Values(values.into_iter().map(|named| (named.name, named.value.into())).collect())
    }
}

/// A record of the system. As the result of a write it needs only the values that may differ from
/// those sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Unique in its structure, not empty, and the same for the record's whole life.
    pub id: String,
    pub revision: Revision,
    pub values: Values,
}

impl Record {
    pub fn new(id: impl Into<String>) -> Self {
        Record { id: id.into(), revision: Revision::UNKNOWN, values: Values::new() }
    }

    pub fn with(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.values.set(name, value);
        self
    }

    /// Sets the text that changes whenever the record does.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.revision.version = Some(version.into());
        self
    }

    /// Sets when the record last changed, in microseconds since 1970 on the system's clock.
    pub fn modified(mut self, time: ControlTime) -> Self {
        self.revision.modified = Some(time);
        self
    }

    pub(crate) fn into_read(self) -> Result<wire::ExternalRecord> {
        let Record { id, revision, values } = self;
        Ok(wire::ExternalRecord { id, revision, values: values.into_wire()? })
    }

    pub(crate) fn into_written(self) -> Result<wire::Written> {
        let Record { id, revision, values } = self;
        // The write has happened, so `record-failed` would be a false promise.
        let unsendable = |_| Error::OutcomeUnknown(format!("record `{id}` cannot be sent back"));
        Ok(wire::Written { values: values.into_wire().map_err(unsendable)?, id, revision })
    }
}

/// A record to create.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewRecord {
    /// What [`choose_id`](crate::Adapter::choose_id) answered. The record must get this ID.
    pub id: Option<String>,
    /// Random, and the same each time the host repeats this create.
    pub idempotency_key: String,
    pub values: Values,
}

impl From<wire::NewRecord> for NewRecord {
    fn from(new: wire::NewRecord) -> Self {
        NewRecord { id: new.id, idempotency_key: new.idempotency_key, values: new.values.into() }
    }
}

impl Revision {
    /// Neither a version nor a time.
    pub const UNKNOWN: Revision = Revision { version: None, modified: None };

    /// The optimistic lock: fails if this, a record's revision now, is not the one last seen.
    /// Versions decide where both have one, and otherwise times.
    pub fn ensure_is(&self, last_seen: &Revision) -> Result<()> {
        let stale = match (&self.version, &last_seen.version) {
            (Some(now), Some(then)) => now != then,
            _ => self.modified.zip(last_seen.modified).is_some_and(|(now, then)| now != then),
        };
        if stale { Err(Error::OptimisticLockFailure) } else { Ok(()) }
    }
}
