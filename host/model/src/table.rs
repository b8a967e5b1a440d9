//! Local tables: what the database says of one, and how a mapping uses it.

use std::sync::Arc;

use crate::children::Children;
use crate::convert::{self, Spelling};
use crate::filter::Filter;
use crate::fingerprint::{Print, hash};
use crate::json;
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

/// A column that by itself refers to a table's primary key.
#[derive(Clone, Debug, PartialEq)]
pub struct ForeignKey {
    pub column: String,
    pub table: String,
    /// Deleting that table's row deletes this one.
    pub cascades: bool,
}

/// What ties a table to the rest of its database.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ties {
    pub foreign_keys: Vec<ForeignKey>,
    /// The columns that no index starts with, if the store cannot add one where it needs it.
    pub unindexed: Vec<String>,
    /// The application has triggers on it.
    pub has_triggers: bool,
}

/// Where a mapped value is kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Plain,
    /// In a column, as a JSON array whose order means nothing.
    Set,
    /// In the rows of another table.
    Children(Arc<Children>),
    /// Nowhere: a hook works it out from the row, and the store reads it as null.
    Computed,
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
    pub form: Form,
}

impl Column {
    pub fn new(name: &str, kind: Kind) -> Column {
        Column { name: name.to_owned(), kind, slot: 0, empty_is_null: false, form: Form::Plain }
    }

    /// Whether the table has such a column, or is to get one.
    pub fn is_real(&self) -> bool {
        matches!(self.form, Form::Plain | Form::Set)
    }

    pub fn children(&self) -> Option<&Children> {
        if let Form::Children(children) = &self.form { Some(children) } else { None }
    }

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
        match (stored, self.kind) {
            (Value::Text(text), Kind::Text) if !text.is_empty() => self.print_canonical(stored),
            _ => self.print_canonical(&self.canonical(stored)),
        }
    }

    #[inline(always)]
    pub fn print_canonical(&self, value: &Value) -> Print {
        match self.form {
            Form::Plain => Print::of(value, self.kind),
            _ => self.print_many(value),
        }
    }

    fn print_many(&self, value: &Value) -> Print {
        match &self.form {
            Form::Children(children) => children.print(value),
            Form::Set if let Some(items) = value.as_text().and_then(json::items) => {
                let text = |item| json::read(item, Kind::Text).to_string();
                Print::of_set(items.into_iter().map(|item| hash(&text(item).into(), 0)))
            }
            _ => Print::of(value, self.kind),
        }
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
    /// A row ends with whether it meets this.
    pub filter: Option<Filter>,
}

impl Layout {
    /// A table's columns alone, for reading and writing them outside a mapping.
    pub fn bare(table: &str, columns: Vec<Column>) -> Layout {
        Layout { system: String::new(), table: table.to_owned(), columns, flag: None, filter: None }
    }

    /// Each child table, with its value's place in a row.
    pub fn children(&self) -> impl Iterator<Item = (usize, &Children)> {
        self.columns.iter().enumerate().filter_map(|(at, column)| Some((at, column.children()?)))
    }
}
