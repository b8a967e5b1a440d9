//! A field's `values`: the codes of a system, and what the column holds for each.

use esa_model::convert::{self, Refusal, Spelling, quoted};
use esa_model::names::{find, suggest};
use esa_model::rule::Constants;
use esa_model::value::{Kind, Owned, Value};

#[derive(Clone, Debug)]
struct Entry {
    column: Owned,
    field: Owned,
    /// The field's value as text.
    code: String,
}

#[derive(Clone, Debug)]
pub struct ValueTable(Vec<Entry>);

impl ValueTable {
    pub fn new<'a>(
        given: impl IntoIterator<Item = (&'a String, &'a Constants)>,
        column: Kind,
        field: Kind,
    ) -> Result<Self, Refusal> {
        let read = |value: Value, kind| {
            convert::read(value, kind, &Spelling::default()).map(Value::into_owned)
        };
        let mut entries: Vec<Entry> = Vec::new();
        for (own, codes) in given {
            for code in &codes.0 {
                let field = read(code.borrowed(), field)?;
                let code = field.to_string();
                if entries.iter().any(|entry| entry.code == code) {
                    return Err(format!(
                        "{} stands for two values, so it could not be read back",
                        quoted(&code)
                    ));
                }
                entries.push(Entry { column: read(own.as_str().into(), column)?, field, code });
            }
        }
        Ok(ValueTable(entries))
    }

    pub fn inward(&self, value: &Value) -> Result<Owned, Refusal> {
        let code = if value.is_null() { String::new() } else { value.to_string() };
        match find(&self.0, |entry| &entry.code, &code) {
            Some(entry) => Ok(entry.column.clone()),
            None if code.is_empty() => Ok(Value::Null),
            None => {
                let known = suggest(&code, self.0.iter().map(|entry| &*entry.code));
                Err(format!("{} is not among its `values`; {known}", quoted(value)))
            }
        }
    }

    pub fn outward(&self, value: &Value) -> Result<Owned, Refusal> {
        match self.0.iter().find(|entry| entry.column == *value) {
            Some(entry) => Ok(entry.field.clone()),
            None if value.is_null() => Ok(Value::Null),
            None => Err(format!("the column's {} is not among its `values`", quoted(value))),
        }
    }
}
