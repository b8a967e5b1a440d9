//! How values are spelled in the files.

use esa_sdk::{Field, Kind, Problem, Result, Value, Values};
use serde_json::Value as Json;

use crate::language::Language;
use crate::schema::{self, CUSTOMER, NOTES, Subject};

pub type Object = serde_json::Map<String, Json>;

/// A record's values. A missing key is null, so that removing a line by hand clears its field.
pub fn read_record(subject: Subject, object: &Object) -> Result<Values, Problem> {
    let mut values = read_fields(&subject.fields(Language::English), object)?;
    if subject == Subject::Cases {
        let customer = match object.get(CUSTOMER) {
            None | Some(Json::Null) => Vec::new(),
            Some(id) if id.is_i64() => vec![id.to_string()],
            Some(other) => return Err(unfit(CUSTOMER, other, "a contact's ID")),
        };
        values.set(CUSTOMER, Value::Relation(customer));
        values.set(NOTES, read_notes(object.get(NOTES).unwrap_or(&Json::Null))?);
    }
    Ok(values)
}

fn read_notes(notes: &Json) -> Result<Vec<Values>, Problem> {
    let fields = schema::note_fields(Language::English);
    let read = |note: &Json| match note {
        Json::Object(note) => read_fields(&fields, note).map_err(in_notes),
        other => Err(unfit(NOTES, other, "an object")),
    };
    match notes {
        Json::Null => Ok(Vec::new()),
        Json::Array(notes) => notes.iter().map(read).collect(),
        other => Err(unfit(NOTES, other, "an array")),
    }
}

/// Blames the collection for a fault in a field of one of its children.
pub fn in_notes(problem: Problem) -> Problem {
    let field = problem.field.unwrap_or_default();
    Problem::in_field(NOTES, format_args!("`{field}` of a note: {}", problem.message))
}

fn read_fields(fields: &[Field], object: &Object) -> Result<Values, Problem> {
    let read = |field: &Field| {
        let json = object.get(&field.name).unwrap_or(&Json::Null);
        let value = read_value(field.kind, json);
        Ok((
            field.name.clone(),
            value.ok_or_else(|| unfit(&field.name, json, spelling(field.kind)))?,
        ))
    };
    fields.iter().map(read).collect()
}

fn unfit(name: &str, found: &Json, expected: &str) -> Problem {
    Problem::in_field(name, format_args!("{found} is not {expected}"))
}

fn spelling(kind: Kind) -> &'static str {
    match kind {
        Kind::Boolean => "true or false",
        Kind::Integer => "a whole number",
        Kind::Float => "a number",
        Kind::Bytes => "hexadecimal digits in quotes",
        _ => "in quotes",
    }
}

fn read_value(kind: Kind, json: &Json) -> Option<Value> {
    match (kind, json) {
        (_, Json::Null) => Some(Value::Null),
        (Kind::Boolean, _) => json.as_bool().map(Value::Boolean),
        (Kind::Integer, _) => json.as_i64().map(Value::Integer),
        (Kind::Float, Json::String(text)) => {
            text.parse().ok().filter(|number: &f64| number.is_infinite()).map(Value::Float)
        }
        (Kind::Float, _) => json.as_f64().map(Value::Float),
        (Kind::Bytes, _) => hex::decode(json.as_str()?).ok().map(Value::Bytes),
        (_, Json::String(text)) => Value::spelled(kind, text),
        (Kind::Json, _) => Some(Value::Json(json.to_string())),
        // A fraction without quotes has been through a float already.
        (Kind::Decimal, _) => json.as_i64().map(|whole| Value::Decimal(whole.to_string())),
        _ => None,
    }
}

/// A field's value as the file holds it.
pub fn spell(value: &Value) -> Json {
    match value {
        Value::Boolean(flag) => (*flag).into(),
        Value::Integer(number) => (*number).into(),
        Value::Float(number) if number.is_finite() => (*number).into(),
        Value::Float(number) => number.to_string().into(),
        Value::Bytes(bytes) => hex::encode(bytes).into(),
        // Nested where that is exact, for the reader's sake.
        Value::Json(text) => match serde_json::from_str(text) {
            Ok(nested @ (Json::Object(_) | Json::Array(_))) if is_spelled(&nested, text) => nested,
            _ => text.as_str().into(),
        },
        other => other.as_text().into(),
    }
}

fn is_spelled(json: &Json, text: &str) -> bool {
    serde_json::to_string(json).is_ok_and(|spelled| spelled == text)
}

/// Sets a key, or removes it for null.
pub fn put(object: &mut Object, name: &str, json: Json) {
    match json {
        Json::Null => object.shift_remove(name),
        json => object.insert(name.to_owned(), json),
    };
}
