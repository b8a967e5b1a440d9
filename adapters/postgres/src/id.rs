//! A key as an ID: its one value, or a JSON array of its values' texts.

use std::borrow::Cow;

pub fn join<'a>(mut parts: impl ExactSizeIterator<Item = Cow<'a, str>>) -> Cow<'a, str> {
    match parts.len() {
        1 => parts.next().unwrap_or_default(),
        _ => serde_json::Value::from_iter(parts).to_string().into(),
    }
}

/// None if no key of `width` columns has this ID.
pub fn split(id: &str, width: usize) -> Option<Vec<String>> {
    match width {
        1 => Some(vec![id.to_owned()]),
        _ => serde_json::from_str(id).ok().filter(|parts: &Vec<_>| parts.len() == width),
    }
}
