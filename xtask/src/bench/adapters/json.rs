//! A person as a JSON object, whose numbers never pass through a float.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::value::RawValue;

use super::trial::{Person, column};

pub fn render(person: &Person) -> String {
    let members = person.iter().enumerate().map(|(index, value)| match column(index) {
        name @ ("id" | "balance" | "visits" | "active") => format!("\"{name}\":{value}"),
        name => format!("\"{name}\":{}", serde_json::Value::from(value.as_str())),
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

/// Sets the values that an object has.
pub fn merge(person: &mut Person, object: &str) -> Result<()> {
    let members: HashMap<&str, &RawValue> = serde_json::from_str(object)?;
    for (index, value) in person.iter_mut().enumerate() {
        if let Some(raw) = members.get(column(index)).map(|raw| raw.get()) {
            *value = serde_json::from_str(raw).unwrap_or_else(|_| raw.to_owned());
        }
    }
    Ok(())
}

pub fn parse(object: &str) -> Result<Person> {
    let mut person = Person::default();
    merge(&mut person, object).map(|()| person)
}
