//! Values on their way into and out of SQLite, which changes what it is given to suit a column.

use anyhow::Result;
use esa_model::convert::{self, Spelling};
use esa_model::link::Key;
use esa_model::value::{Kind, Owned, Value};
use rusqlite::Statement;
use rusqlite::types::ValueRef;

/// The storage class that a column prefers, from the rules in SQLite's "Datatypes" page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Affinity {
    Text,
    Numeric,
    Real,
    None,
}

/// A declared type's affinity, and the kind that its name suggests.
pub fn classify(declared: &str) -> (Affinity, Option<Kind>) {
    let declared = declared.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    let (affinity, plain) = match () {
        _ if has(&["INT"]) => (Affinity::Numeric, Some(Kind::Int)),
        _ if has(&["CHAR", "CLOB", "TEXT"]) => (Affinity::Text, Some(Kind::Text)),
        _ if has(&["BLOB"]) => (Affinity::None, Some(Kind::Bytes)),
        _ if declared.is_empty() => (Affinity::None, None),
        _ if has(&["REAL", "FLOA", "DOUB"]) => (Affinity::Real, Some(Kind::Float)),
        _ => (Affinity::Numeric, None),
    };
    let named = match () {
        _ if has(&["BOOL"]) => Some(Kind::Bool),
        _ if has(&["DEC", "NUM", "MONEY"]) => Some(Kind::Decimal),
        _ if has(&["TIMESTAMP", "DATETIME"]) => Some(Kind::Timestamp),
        _ if has(&["DATE"]) => Some(Kind::Date),
        _ if has(&["TIME"]) => Some(Kind::Time),
        _ if has(&["UUID"]) => Some(Kind::Uuid),
        _ if has(&["JSON"]) => Some(Kind::Json),
        _ => None,
    };
    (affinity, named.or(plain))
}

/// The type to declare for a new column. `TEXT` keeps SQLite from turning digits into a float.
pub fn declare(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "BOOLEAN",
        Kind::Int => "INTEGER",
        Kind::Float => "REAL",
        Kind::Decimal => "DECIMAL TEXT",
        Kind::Text => "TEXT",
        Kind::Bytes => "BLOB",
        Kind::Date => "DATE",
        Kind::Time => "TIME",
        Kind::Timestamp => "TIMESTAMP",
        Kind::Uuid => "UUID",
        Kind::Json => "JSON TEXT",
    }
}

/// What to bind so that the column gives `value` back, or why nothing would do.
pub fn fit<'a>(value: &'a Value, kind: Kind, affinity: Affinity) -> Result<Value<'a>, String> {
    let exactly = |to| convert::write(value, kind, to, &Spelling::default());
    let looks_numeric = |text: &str| {
        text.contains(|c: char| c.is_ascii_digit()) && text.trim().parse::<f64>().is_ok()
    };
    let fitted = match (value, affinity) {
        (Value::Float(_), Affinity::Text) => exactly(Kind::Text),
        (Value::Int(_), Affinity::Real) => exactly(Kind::Float),
        (Value::Text(text), Affinity::Real) if looks_numeric(text) => exactly(Kind::Float),
        (Value::Text(text), Affinity::Numeric) if looks_numeric(text) => {
            // A whole float would be stored as an integer, and so come back spelled as one.
            let fraction = |x: &Value| !matches!(x, Value::Float(x) if x.fract() == 0.0);
            exactly(Kind::Int).or_else(|why| exactly(Kind::Float).ok().filter(fraction).ok_or(why))
        }
        _ => Ok(value.borrowed()),
    };
    fitted.map_err(|_| format!("SQLite would not store {value} exactly; the column has to be declared TEXT. If esa made it, drop it and run `esa sync --confirm`"))
}

#[inline]
pub fn bind(statement: &mut Statement, index: usize, value: &Value) -> rusqlite::Result<()> {
    let value = match value {
        Value::Null => ValueRef::Null,
        Value::Bool(b) => ValueRef::Integer((*b).into()),
        Value::Int(i) => ValueRef::Integer(*i),
        Value::Float(x) => ValueRef::Real(*x),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
    };
    statement.raw_bind_parameter(index + 1, value)
}

/// Binds values to a statement's parameters, in order.
pub fn bind_all<'a, 'v: 'a>(
    statement: &mut Statement,
    values: impl IntoIterator<Item = &'a Value<'v>>,
) -> rusqlite::Result<()> {
    values.into_iter().enumerate().try_for_each(|(index, value)| bind(statement, index, value))
}

pub fn read(row: &rusqlite::Row, columns: std::ops::Range<usize>) -> Result<Vec<Owned>> {
    let one = |index| {
        Ok(match row.get_ref(index)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(i) => Value::Int(i),
            ValueRef::Real(x) => Value::Float(x),
            ValueRef::Text(text) => match String::from_utf8(text.to_vec()) {
                Ok(text) => text.into(),
                Err(not_text) => Value::Bytes(not_text.into_bytes().into()),
            },
            ValueRef::Blob(bytes) => Value::Bytes(bytes.to_vec().into()),
        })
    };
    columns.map(one).collect()
}

/// A key, unless a part of it is null: SQLite allows that, and such a row cannot be addressed.
pub fn read_key(row: &rusqlite::Row, first: usize, parts: usize) -> Result<Option<Key>> {
    let parts = read(row, first..first + parts)?;
    Ok((!parts.iter().any(Value::is_null)).then_some(Key(parts)))
}
