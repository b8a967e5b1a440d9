//! A row's key as the bookkeeping holds it: the text of its one column, or a JSON array of the texts of
//! several. Text takes any value, so widening a key column cannot make a trigger fail.

use anyhow::{Result, ensure};
use esa_model::link::Key;
use esa_model::table::OWN_KEY;
use esa_model::value::Value;
use serde::{Deserialize, Serialize};

use crate::sql::{join, quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Integer,
    /// Its text is the same under all settings.
    Plain,
    /// A time with a zone, which is spelled in UTC.
    Instant,
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyColumn {
    pub name: String,
    /// Its `attnum`, which survives renaming.
    pub number: i64,
    pub form: Form,
    /// What follows `::` to make its text comparable through its index.
    pub cast: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyShape(pub Vec<KeyColumn>);

impl KeyShape {
    /// That of a table that esa creates.
    pub fn own() -> KeyShape {
        let (name, cast) = (OWN_KEY.to_owned(), "bigint".to_owned());
        KeyShape(vec![KeyColumn { name, number: 1, form: Form::Integer, cast }])
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|column| column.name.clone()).collect()
    }

    pub fn encode(&self, key: &Key) -> String {
        match key.0.as_slice() {
            [only] => only.to_string(),
            parts => parts.iter().map(Value::to_string).collect::<serde_json::Value>().to_string(),
        }
    }

    pub fn encode_all(&self, keys: &[&Key]) -> Vec<String> {
        keys.iter().map(|key| self.encode(key)).collect()
    }

    pub fn decode(&self, text: &str) -> Result<Key> {
        let parts: Vec<String> =
            if self.0.len() == 1 { vec![text.to_owned()] } else { serde_json::from_str(text)? };
        ensure!(parts.len() == self.0.len(), "the stored key {text} does not fit its table");
        let part = |(text, column): (String, &KeyColumn)| match text.parse() {
            Ok(number) if column.form == Form::Integer => Value::Int(number),
            _ => text.into(),
        };
        Ok(Key(parts.into_iter().zip(&self.0).map(part).collect()))
    }

    fn assemble(&self, row: &str, text: impl Fn(Form, String) -> String) -> String {
        let parts = join(&self.0, ", ", |_, column| {
            format!("{} COLLATE \"C\"", text(column.form, format!("{row}.{}", quote(&column.name))))
        });
        if self.0.len() == 1 {
            format!("({parts})")
        } else {
            format!("to_json(ARRAY[{parts}])::text")
        }
    }

    /// SQL for the key of `row`.
    pub fn of(&self, row: &str) -> String {
        self.assemble(row, |form, column| match form {
            Form::Instant => {
                format!(r"regexp_replace(({column} AT TIME ZONE 'UTC')::text, ':[0-9.]+(?= |$)', E'\\&+00')")
            }
            _ => format!("{column}::text"),
        })
    }

    /// The same, for a trigger that sets the time zone to UTC. It holds if a column is retyped.
    pub fn of_any_type(&self, row: &str) -> String {
        self.assemble(row, |_, column| format!("{column}::text"))
    }

    /// The condition that the key of `row` equals the text `key`, as its types compare.
    pub fn equals(&self, row: &str, key: &str) -> String {
        join(&self.0, " AND ", |i, KeyColumn { name, cast, .. }| {
            let part =
                if self.0.len() == 1 { key.to_owned() } else { format!("({key}::json ->> {i})") };
            format!("{row}.{} = {part}::{cast}", quote(name))
        })
    }

    /// The condition that `row` has exactly the key `key`, though its type may ignore case or scale.
    pub fn is(&self, row: &str, key: &str) -> String {
        format!("{} AND {} = {key}", self.equals(row, key), self.of(row))
    }
}
