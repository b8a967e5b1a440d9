//! Values inside JSON documents. Numbers stay text, so none passes through a float.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::value::{Kind, Owned, Value};

/// An object's members in their order, each as JSON.
pub type Members = IndexMap<String, String>;

/// An array's items, each as JSON.
pub fn items(json: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

pub fn members(json: &str) -> Option<Members> {
    let members: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    Some(members.into_iter().map(|(name, value)| (name, value.get().to_owned())).collect())
}

/// An array of items that are JSON already. No items at all are null.
pub fn array(items: impl IntoIterator<Item = String>) -> Owned {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() { Value::Null } else { format!("[{}]", items.join(",")).into() }
}

pub fn object(members: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> String {
    let member = |(name, value): (_, String)| format!("{}:{value}", string(AsRef::as_ref(&name)));
    format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(","))
}

pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn is_valid(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

pub fn is_number(json: &str) -> bool {
    json.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}

/// A value of type `kind` as JSON. Bytes are spelled in hexadecimal.
pub fn write(value: &Value, kind: Kind) -> String {
    match value {
        Value::Text(text) if kind == Kind::Json && is_valid(text) => text.trim().to_owned(),
        Value::Text(text) if kind == Kind::Decimal && is_number(text) && is_valid(text) => {
            text.to_string()
        }
        other => other.to_json().to_string(),
    }
}

/// What a piece of JSON holds, on its way to becoming a value of type `kind`.
pub fn read(json: &str, kind: Kind) -> Owned {
    match json.trim() {
        "null" => Value::Null,
        json if kind == Kind::Json => json.to_owned().into(),
        "true" => Value::Bool(true),
        "false" => Value::Bool(false),
        json => match serde_json::from_str::<String>(json) {
            Ok(text) if kind == Kind::Bytes => {
                hex::decode(&text).map_or(text.into(), |bytes| Value::Bytes(bytes.into()))
            }
            Ok(text) => text.into(),
            Err(_) => json.parse().map_or_else(|_| json.to_owned().into(), Value::Int),
        },
    }
}

/// A JSON pointer (RFC 6901) that leads through objects.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pointer(Vec<String>);

impl Pointer {
    pub fn parse(text: &str) -> Option<Pointer> {
        let steps = text.strip_prefix('/')?.split('/');
        Some(Pointer(steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect()))
    }

    /// This pointer, starting from an object's member.
    pub fn inside(self, member: &str) -> Pointer {
        Pointer([member.to_owned()].into_iter().chain(self.0).collect())
    }

    /// The object that it leads into, and the member of that.
    pub fn split_last(&self) -> Option<(Pointer, &str)> {
        self.0.split_last().map(|(last, rest)| (Pointer(rest.to_vec()), last.as_str()))
    }

    pub fn overlaps(&self, other: &Pointer) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a == b)
    }

    /// Null where a member is missing, and none where there is something other than an object.
    pub fn get(&self, json: &str) -> Option<String> {
        self.0.iter().try_fold(json.trim().to_owned(), |json, step| match json.as_str() {
            "null" => Some(json),
            object => Some(members(object)?.swap_remove(step).unwrap_or_else(|| "null".into())),
        })
    }

    /// The document with this part replaced, and all else as it was.
    pub fn set(&self, json: &str, part: String) -> Option<String> {
        fn set(steps: &[String], json: &str, part: String) -> Option<String> {
            let Some((step, rest)) = steps.split_first() else { return Some(part) };
            let mut all = if json.trim() == "null" { Members::new() } else { members(json)? };
            let inner = set(rest, all.get(step).map_or("null", String::as_str), part)?;
            all.insert(step.clone(), inner);
            Some(object(all))
        }
        set(&self.0, json, part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setting_a_part_leaves_the_digits_and_the_order_of_the_rest() {
        let pointer = Pointer::parse("/a~1b/city").unwrap();
        let document = r#"{"z":12345678901234567.0000000001,"a/b":{"zip":"007"}}"#;
        let changed = pointer.set(document, string("Bern")).unwrap();
        assert_eq!(
            changed,
            r#"{"z":12345678901234567.0000000001,"a/b":{"zip":"007","city":"Bern"}}"#
        );
        assert_eq!(pointer.get(&changed).unwrap(), "\"Bern\"");
        assert_eq!(pointer.get(document).unwrap(), "null");
        assert_eq!(pointer.get(r#"{"a/b":[1]}"#), None);
    }
}
