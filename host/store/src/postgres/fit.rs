//! Spells a value for a column, or says why the column would not give it back. PostgreSQL itself would
//! round it, trim it or guess its zone, and say nothing.

use esa_model::convert::{self, Refusal, Spelling, quoted};
use esa_model::value::{Kind, Value};
use serde_json::value::RawValue;

use super::types::Type;

/// An array has at most this many dimensions.
const DIMENSIONS: usize = 6;

/// The text that stores `value`, which is of type `kind`; none for null.
pub fn fit(value: &Value, kind: Kind, column: &Type) -> Result<Option<String>, Refusal> {
    let value = match kind == column.kind() {
        true => value.borrowed(),
        false => convert::write(value, kind, column.kind(), &Spelling::default())?,
    };
    let text = match &value {
        Value::Null => return Ok(None),
        Value::Bytes(_) => format!("\\x{value}"),
        _ => value.to_string(),
    };
    if let Type::Array(element) = column {
        return array(&text, element, DIMENSIONS).map(Some);
    }
    match fault(&value, &text, column) {
        Some(why) => Err(format!("{} {why}", quoted(&text.replace('\0', "\\0")))),
        None => Ok(Some(text)),
    }
}

/// The rest of a sentence that starts with the value.
fn fault(value: &Value, text: &str, column: &Type) -> Option<String> {
    if text.contains('\0') {
        return Some("holds a NUL character, which PostgreSQL cannot store".into());
    }
    match (column, value) {
        (Type::Int { bits }, Value::Int(i)) => (!matches!(i >> (bits - 1), 0 | -1))
            .then(|| format!("does not fit an integer of {bits} bits")),
        (Type::Real, Value::Float(x)) => ((*x as f32).to_string().parse() != Ok(*x))
            .then(|| "would be rounded in a column of type real".into()),
        (Type::Numeric(Some((precision, scale))), _) => digits(text, *precision, *scale),
        (Type::Text { padded: true, .. }, _) if text.ends_with(' ') => {
            Some("ends in a space, which a column of type character does not keep".into())
        }
        (Type::Text { longest: Some(longest), .. }, _) => (text.chars().count() > *longest)
            .then(|| format!("is longer than {longest} characters")),
        (Type::Enum(labels), _) => (!labels.iter().any(|label| label == text))
            .then(|| format!("is not one of `{}`", labels.join("`, `"))),
        (Type::Date | Type::Timestamp { .. }, _) if text.starts_with("0000") => {
            Some("is in the year 0, which PostgreSQL does not have".into())
        }
        (Type::Time { digits } | Type::Timestamp { digits, .. }, _) if fraction(text) > *digits => {
            Some(format!("has more than {digits} digits after the second"))
        }
        (Type::Timestamp { .. }, _) if text.ends_with("infinity") => None,
        (Type::Timestamp { zoned: true, .. }, _) if !text.contains('Z') => {
            Some("has no time zone, so it needs a column of type timestamp, not timestamptz".into())
        }
        (Type::Timestamp { zoned: false, .. }, _) if text.contains('Z') => {
            Some("has a time zone, so it needs a column of type timestamptz, not timestamp".into())
        }
        _ => None,
    }
}

/// How many digits follow the point, less the zeros at their end.
fn fraction(text: &str) -> usize {
    let after = text.split_once('.').map_or("", |(_, after)| after);
    let digits = after.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    digits.trim_end_matches('0').len()
}

fn digits(decimal: &str, precision: i32, scale: i32) -> Option<String> {
    let unsigned = decimal.trim_start_matches('-');
    let point = unsigned.find('.').unwrap_or(unsigned.len()) as i64;
    // The power of ten that a digit stands for.
    let power = |at: usize| point - at as i64 - i64::from((at as i64) < point);
    let significant = |c: char| matches!(c, '1'..='9');
    let (highest, lowest) =
        (power(unsigned.find(significant)?), power(unsigned.rfind(significant)?));
    let column = format!("numeric({precision},{scale})");
    if lowest < -i64::from(scale) {
        return Some(format!("would be rounded in a column of type {column}"));
    }
    (highest >= i64::from(precision - scale)).then(|| format!("is too large for {column}"))
}

/// The array constant for a JSON array.
fn array(json: &str, element: &Type, dimensions: usize) -> Result<String, Refusal> {
    let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| {
        format!("{} is not a JSON array, which an array column takes", quoted(&json))
    })?;
    let kind = element.kind();
    let spell = |item: &&RawValue| {
        let value = match item.get() {
            "null" => Value::Null,
            json if kind == Kind::Json => json.into(),
            json if json.starts_with('[') && dimensions > 1 => {
                return array(json, element, dimensions - 1);
            }
            json if json.starts_with(['[', '{']) => {
                return Err(format!("{} cannot be an element of this array", quoted(&json)));
            }
            json => serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()).into(),
        };
        let text = fit(&convert::read(value, kind, &Spelling::default())?, kind, element)?;
        Ok(text.map_or("NULL".to_owned(), |text| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        }))
    };
    Ok(format!("{{{}}}", items.iter().map(spell).collect::<Result<Vec<_>, _>>()?.join(",")))
}
