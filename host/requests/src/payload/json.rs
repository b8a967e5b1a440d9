//! Reads JSON items. Values stay as they were written, so no number passes through a float.

use std::borrow::Cow;
use std::fmt;

use esa_model::value::Kind;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::MOST_FIELDS;

/// A text that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

struct Object;

impl<'de> Visitor<'de> for Object {
    type Value = Members<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Text(name), value)) = map.next_entry::<Text, &RawValue>()? {
            members.push((name, value.get()));
        }
        Ok(members)
    }
}

/// An error without its place, which counts from the item's start.
pub fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}

fn not_json(error: serde_json::Error) -> String {
    format!("it is not JSON: {}", cause(&error))
}

pub fn checked(json: &str) -> Result<&str, String> {
    serde_json::from_str(json).map(RawValue::get).map_err(not_json)
}

pub fn members(json: &str) -> Result<Members<'_>, String> {
    if !json.starts_with('{') {
        return checked(json).and(Err("it is not a JSON object".into()));
    }
    let mut input = serde_json::Deserializer::from_str(json);
    let members = input.deserialize_map(Object).map_err(not_json)?;
    input.end().map_err(not_json)?;
    if members.len() > MOST_FIELDS {
        return Err(format!("it has more than {MOST_FIELDS} members"));
    }
    Ok(members)
}

pub fn unquoted(string: &str) -> Result<Cow<'_, str>, String> {
    serde_json::from_str(string).map(|Text(text)| text).map_err(not_json)
}

/// A type for a new column that holds this value too.
pub fn widen(kind: Option<Kind>, json: &str) -> Option<Kind> {
    let own = match json.as_bytes().first() {
        Some(b'n') | None => return kind,
        Some(b't' | b'f') => Kind::Bool,
        Some(b'"') => Kind::Text,
        Some(b'{' | b'[') => Kind::Json,
        Some(_) if json.parse::<i64>().is_ok() => Kind::Int,
        Some(_) => Kind::Decimal,
    };
    Some(match (kind.unwrap_or(own), own) {
        (kind, own) if kind == own => own,
        (Kind::Int | Kind::Decimal, Kind::Int | Kind::Decimal) => Kind::Decimal,
        _ => Kind::Text,
    })
}
