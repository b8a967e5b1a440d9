//! Local tables: what the database says of one, and how a mapping uses it.

use crate::convert::{self, Spelling};
use crate::fingerprint::Print;
use crate::value::{Kind, Value};

/// The key of a table that esa creates.
pub const OWN_KEY: &str = "_id";

#[derive(Clone, Debug, PartialEq)]
pub struct TableInfo {
    pub name: String,
    pub columns: Vec<ColumnInfo>,
    /// The primary key's columns.
    pub key: Vec<String>,
    /// The database numbers new rows, and may give a deleted row's number again.
    pub reuses_keys: bool,
    /// No foreign key or trigger ties it to other tables.
    pub stands_alone: bool,
}

impl TableInfo {
    /// Whether esa created it, and so may add columns.
    pub fn is_own(&self) -> bool {
        self.key == [OWN_KEY]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnInfo {
    pub name: String,
    /// None if it takes any type.
    pub kind: Option<Kind>,
    pub not_null: bool,
    /// An insert may leave it out.
    pub has_default: bool,
    /// The database computes it.
    pub generated: bool,
}

/// A mapped column.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// Its place in a baseline.
    pub slot: usize,
    /// Its field cannot tell empty text from null.
    pub empty_is_null: bool,
}

impl Column {
    /// A stored value in its canonical form. One that is not of the column's type stays as it is,
    /// and fails only if it has to be pushed.
    pub fn canonical<'a>(&self, stored: &'a Value) -> Value<'a> {
        convert::read(stored.borrowed(), self.kind, &Spelling::default())
            .map_or_else(|_| stored.borrowed(), |value| self.blank_as_null(value))
    }

    #[inline]
    pub fn blank_as_null<'a>(&self, value: Value<'a>) -> Value<'a> {
        match &value {
            Value::Text(text) if self.empty_is_null && text.is_empty() => Value::Null,
            Value::Bytes(bytes) if self.empty_is_null && bytes.is_empty() => Value::Null,
            _ => value,
        }
    }

    /// The print of a stored value.
    pub fn print(&self, stored: &Value) -> Print {
        Print::of(&self.canonical(stored), self.kind)
    }
}

/// All that the store needs to know of a mapping.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub system: String,
    pub table: String,
    pub columns: Vec<Column>,
    /// The column that marks a deleted record's row. A row has it after the mapped columns.
    pub flag: Option<String>,
}
