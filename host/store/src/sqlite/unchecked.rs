//! The two places where the store goes around rusqlite's safe interface, each for a tenth of a first
//! load's time.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::sync::Once;

use esa_model::value::Value;
use rusqlite::types::{Assign, ToSql};
use rusqlite::{Statement, ffi};

use super::values;

/// Stops SQLite from counting its allocations under a global lock.
pub fn start_library() {
    static START: Once = Once::new();
    // SAFETY: every connection of this crate waits here first. If other code has started the library
    // already, the call is refused and does nothing.
    START.call_once(|| unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0);
    });
}

/// Bound without a copy.
enum InPlace<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl ToSql for InPlace<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        // SAFETY: only `execute_borrowing` makes one, and it unbinds before the borrow can end.
        unsafe {
            match self {
                InPlace::Text(text) => assign.assign_text(text, ffi::SQLITE_STATIC()),
                InPlace::Bytes(bytes) => assign.assign_blob(bytes, ffi::SQLITE_STATIC()),
            }
        }
    }
}

/// Runs a statement without copying the text and bytes that its values borrow.
pub fn execute_borrowing<'a>(
    statement: &mut Statement,
    values: impl Iterator<Item = Value<'a>>,
) -> rusqlite::Result<()> {
    struct Unbinding<'s, 'c>(&'s mut Statement<'c>);
    impl Drop for Unbinding<'_, '_> {
        fn drop(&mut self) {
            self.0.clear_bindings();
        }
    }
    let statement = Unbinding(statement);
    values.enumerate().try_for_each(|(index, value)| match value {
        Value::Text(Cow::Borrowed(text)) => {
            statement.0.raw_bind_parameter(index + 1, InPlace::Text(text))
        }
        Value::Bytes(Cow::Borrowed(bytes)) => {
            statement.0.raw_bind_parameter(index + 1, InPlace::Bytes(bytes))
        }
        other => values::bind(statement.0, index, &other),
    })?;
    statement.0.raw_execute().map(drop)
}
