//! A link: what esa remembers of one row, one record, or the two as a pair.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::fingerprint::Baseline;
use crate::notes::Notes;
use crate::value::Owned;

/// Counts from 1 in each mapping, and is never reused.
pub type LinkNo = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Local,
    Remote,
}

impl Side {
    pub fn other(self) -> Side {
        if self == Side::Local { Side::Remote } else { Side::Local }
    }
}

/// A row's primary key, which is the canonical key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key(pub Vec<Owned>);

impl Key {
    pub fn to_json(&self) -> serde_json::Value {
        match self.0.as_slice() {
            [only] => only.to_json(),
            parts => parts.iter().map(|part| part.to_json()).collect(),
        }
    }
}

/// One column as it is, several as a JSON array.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_slice() {
            [only] => only.fmt(f),
            _ => self.to_json().fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// The two belong together. If one has gone, that is still to be dealt with.
    Paired,
    /// It has never had a counterpart.
    #[default]
    Single,
    /// The row was deleted and the record stays. The link keeps it from coming back.
    RowDeleted,
    /// The record was deleted and the row stays, likewise.
    RecordDeleted,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// None until it is stored.
    pub no: Option<LinkNo>,
    /// The store clears it the moment the row is deleted, so a reused key is another row.
    pub key: Option<Key>,
    pub id: Option<String>,
    pub standing: Standing,
    /// Of the listed record that this link fully accounts for. A listing skips one that equals it.
    pub digest: Option<u64>,
    pub baseline: Baseline,
    pub notes: Notes,
}

impl Link {
    /// The ID of a record that is believed to exist.
    pub fn living_id(&self) -> Option<&str> {
        self.id.as_deref().filter(|_| self.standing != Standing::RecordDeleted)
    }
}

/// A row's mapped columns, as the database holds them.
#[derive(Clone, Debug, PartialEq)]
pub struct Row(pub Vec<Owned>);

impl Row {
    pub fn weight(&self) -> usize {
        self.0.iter().map(|value| value.weight()).sum()
    }
}
