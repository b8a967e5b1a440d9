//! Single records as adapters give and take them. `wit/types.wit` documents each item.

use serde::{Deserialize, Serialize};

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
