//! Records as JSON objects. A value stays the text that it was written as until its kind is known,
//! so no number passes through a float, and a member that is absent is not null.
//!
//! ```
//! use esa_sdk::json::{self, Discovery, Layout, Objects, Pointer};
//! use esa_sdk::{Kind, Value};
//!
//! let body = r#"{"data": [{"id": 1, "sum": 5}, {"id": 2, "sum": 0.10, "note": null}]}"#;
//! let objects = Objects::array(body.to_owned(), &Pointer::parse("/data").unwrap())?;
//!
//! let mut discovery = Discovery::default();
//! objects.iter().flatten().for_each(|object| discovery.see(object));
//! let kinds: Vec<_> = discovery.fields().collect();
//! assert_eq!(kinds, [("id", Kind::Integer), ("sum", Kind::Decimal), ("note", Kind::Text)]);
//!
//! // `Layout::push` fills a page instead, and allocates nothing for a value.
//! let values = Layout::new(discovery.parts()).values(objects.get(1).unwrap())?;
//! assert_eq!(values.get("sum"), Some(&Value::Decimal("0.10".into())));
//!
//! let edited = json::set(r#"{"a": 1.0, "b": 2}"#, &Pointer::member("b"), &json::spell(&"x".into())?)?;
//! assert_eq!(edited, r#"{"a": 1.0, "b": "x"}"#);
//! # Ok::<(), esa_sdk::Error>(())
//! ```

mod discovery;
mod layout;
mod names;
mod objects;
mod pointer;
mod scalar;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde_json::value::RawValue;

pub use discovery::Discovery;
pub use layout::{Layout, Part, Shape};
pub use objects::{Object, Objects};
pub use pointer::{Pointer, set};
pub use scalar::spell;

/// One valid JSON value, as it was written. It is displayed cut short, for messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub const NULL: Json<'static> = Json("null");

    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(|raw: &RawValue| Json(raw.get()))
    }

    /// Its text, with the quotes of a string.
    pub fn raw(self) -> &'a str {
        self.0
    }

    #[inline]
    fn first(self) -> u8 {
        self.0.as_bytes().first().copied().unwrap_or(b'n')
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.first() == b'n'
    }

    #[inline]
    pub fn is_number(self) -> bool {
        matches!(self.first(), b'-' | b'0'..=b'9')
    }

    /// A string's content. None for other values, and for half a surrogate pair.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        // Without an early exit the search is vectorised.
        match inner.bytes().fold(false, |found, byte| found | (byte == b'\\')) {
            true => serde_json::from_str(self.0).ok().map(Cow::Owned),
            false => Some(inner.into()),
        }
    }

    /// A number or a string that is not empty, as a record's ID.
    #[inline]
    pub fn id(self) -> Option<Cow<'a, str>> {
        if self.is_number() { Some(self.0.into()) } else { self.text().filter(|id| !id.is_empty()) }
    }

    /// An array's items.
    pub fn items(self) -> Option<Vec<Json<'a>>> {
        let items: Vec<&RawValue> = serde_json::from_str(self.0).ok()?;
        Some(items.into_iter().map(|raw| Json(raw.get())).collect())
    }

    /// The value at a pointer. Whatever lies below a null is null.
    pub fn at(self, pointer: &Pointer) -> Option<Json<'a>> {
        self.descend(pointer.steps())
    }

    fn descend(self, steps: &[String]) -> Option<Json<'a>> {
        steps.iter().try_fold(self, |json, step| match json.first() {
            b'n' => Some(json),
            b'[' => json.items()?.get(step.parse::<usize>().ok()?).copied(),
            _ => objects::member(json, step),
        })
    }

    /// Where it lies in the text that it was read from.
    #[inline]
    fn span_in(self, text: &str) -> Range<usize> {
        let start = self.0.as_ptr().addr() - text.as_ptr().addr();
        start..start + self.0.len()
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0.char_indices().nth(60) {
            Some((end, _)) => write!(out, "{}…", &self.0[..end]),
            None => out.write_str(self.0),
        }
    }
}
