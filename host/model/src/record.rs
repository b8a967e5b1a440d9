//! Single records as adapters give and take them. `wit/types.wit` documents each item.

use serde::{Deserialize, Serialize};

use crate::json;
use crate::value::{Kind, Owned};

/// Microseconds since the Unix epoch.
pub type Micros = i64;

/// A value with the type that it crosses the interface as. A null's type means nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub kind: Kind,
    pub value: Owned,
}

/// A record of a collection.
pub type Child = Vec<(String, Scalar)>;

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Scalar(Scalar),
    Relation(Vec<String>),
    Collection(Vec<Child>),
}

impl Datum {
    /// As one value: a relation or a collection is a JSON array, or null if it is empty.
    pub fn flatten(self) -> Owned {
        match self {
            Datum::Scalar(scalar) => scalar.value,
            Datum::Relation(ids) => flatten_ids(&ids),
            Datum::Collection(children) => flatten_children(&children),
        }
    }
}

pub(crate) fn flatten_ids(ids: &[String]) -> Owned {
    json::array(ids.iter().map(|id| json::string(id)))
}

pub(crate) fn flatten_children(children: &[Child]) -> Owned {
    json::array(children.iter().map(|child| {
        json::object(child.iter().map(|(name, one)| (name, json::write(&one.value, one.kind))))
    }))
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedValue {
    pub name: String,
    pub value: Datum,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub version: Option<String>,
    pub modified: Option<Micros>,
}

/// A record that was read, or the result of a write.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub id: String,
    pub revision: Revision,
    pub values: Vec<NamedValue>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewRecord {
    pub id: Option<String>,
    pub idempotency_key: String,
    pub values: Vec<NamedValue>,
}

/// Why one record cannot be read or written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub field: Option<String>,
    pub message: String,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Problem { field: None, message: message.into() }
    }

    pub fn in_field(field: &str, message: impl Into<String>) -> Self {
        Problem { field: Some(field.to_owned()), message: message.into() }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.field {
            Some(field) => write!(f, "field `{field}`: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
