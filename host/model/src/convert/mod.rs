//! Exact conversion between a field's type and a column's. What would not survive is refused.

mod number;
mod spelling;
#[cfg(test)]
mod tests;
mod time;

use std::borrow::Cow;

pub use number::{is_spreadsheet_damage, spreadsheet_form, trim_fraction};
pub use spelling::{Formats, Mark, Spelling, share_marks};

use crate::fingerprint::Print;
use crate::value::{Kind, Value};

/// Why a value cannot be converted, as a sentence that quotes it.
pub type Refusal = String;

/// A value in quotes, cut short so that a huge one cannot flood a message.
pub fn quoted(value: &dyn std::fmt::Display) -> String {
    let text = value.to_string();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("\"{}…\"", &text[..end]),
        None => format!("\"{text}\""),
    }
}

/// Gives `value` the type `kind`, in that type's one canonical spelling.
#[inline]
pub fn read<'a>(value: Value<'a>, kind: Kind, spelling: &Spelling) -> Result<Value<'a>, Refusal> {
    match (value, kind) {
        (value @ Value::Null, _)
        | (value @ Value::Text(_), Kind::Text)
        | (value @ Value::Int(_), Kind::Int)
        | (value @ Value::Bool(_), Kind::Bool)
        | (value @ Value::Bytes(_), Kind::Bytes) => Ok(value),
        (Value::Text(Cow::Borrowed(text)), _) => parse(text, kind, spelling),
        (Value::Text(Cow::Owned(text)), _) => parse(&text, kind, spelling).map(Value::into_owned),
        (value, _) => cast(&value, kind)
            .ok_or_else(|| format!("{} has no exact {kind} value", quoted(&value))),
    }
}

/// Gives a column's `value` of type `from` the field's type `to`, spelled as the system spells it.
pub fn write(
    value: &Value,
    from: Kind,
    to: Kind,
    spelling: &Spelling,
) -> Result<Value<'static>, Refusal> {
    let plain = Spelling::default();
    let value = read(value.borrowed(), from, &plain)?;
    let survives = |sent: &Value, spelling: &Spelling| {
        read(sent.borrowed(), from, spelling)
            .is_ok_and(|back| Print::of(&back, from) == Print::of(&value, from))
    };
    if to == Kind::Text
        && let Some(spelled) = spelling.spell(&value, from).map(Value::from)
        && survives(&spelled, spelling)
    {
        return Ok(spelled);
    }
    let sent = read(value.borrowed(), to, &plain)?;
    let spelling = if to == Kind::Text { spelling } else { &plain };
    if !survives(&sent, spelling) {
        return Err(format!("{} would not come back the same from a {to} field", quoted(&value)));
    }
    Ok(sent.into_owned())
}

fn cast(value: &Value, kind: Kind) -> Option<Value<'static>> {
    const EXACT: f64 = (1u64 << 53) as f64;
    Some(match (value, kind) {
        (Value::Float(x), _) if x.is_nan() => return None,
        (Value::Float(x), Kind::Float) => Value::Float(*x),
        (Value::Float(x), Kind::Int) if x.fract() == 0.0 && x.abs() <= EXACT => {
            Value::Int(*x as i64)
        }
        (Value::Float(x), Kind::Decimal | Kind::Json) if x.is_finite() => x.to_string().into(),
        (Value::Float(x), Kind::Text) => format!("{x:?}").into(),
        (Value::Int(i), Kind::Float) if (*i as f64) as i128 == i128::from(*i) => {
            Value::Float(*i as f64)
        }
        (Value::Int(i @ (0 | 1)), Kind::Bool) => Value::Bool(*i == 1),
        (Value::Int(i), Kind::Decimal | Kind::Text | Kind::Json) => i.to_string().into(),
        (Value::Bool(b), Kind::Int) => Value::Int((*b).into()),
        (Value::Bool(b), Kind::Text | Kind::Json) => b.to_string().into(),
        (Value::Bytes(bytes), Kind::Text) => str::from_utf8(bytes).ok()?.to_owned().into(),
        _ => return None,
    })
}

fn parse<'a>(text: &'a str, kind: Kind, spelling: &Spelling) -> Result<Value<'a>, Refusal> {
    let trimmed = text.trim();
    let parsed = match kind {
        Kind::Text => Ok(text.into()),
        Kind::Bytes => Ok(Value::Bytes(text.as_bytes().into())),
        _ if trimmed.is_empty() => Ok(Value::Null),
        Kind::Bool => spelling::truth(trimmed)
            .map(|(truth, _)| Value::Bool(truth))
            .ok_or_else(|| "is neither true nor false".into()),
        Kind::Int => number::integer(trimmed, spelling).map(Value::Int),
        Kind::Float => number::float(trimmed, spelling).map(Value::Float),
        Kind::Decimal => number::decimal(trimmed, spelling).map(Value::Text),
        Kind::Date => time::date(trimmed, spelling).map(Value::Text),
        Kind::Time => time::time(trimmed).map(Value::from),
        Kind::Timestamp => time::timestamp(trimmed, spelling).map(Value::Text),
        Kind::Uuid => uuid::Uuid::try_parse(trimmed)
            .map(|uuid| uuid.to_string().into())
            .map_err(|_| "is not a UUID".into()),
        Kind::Json => serde_json::from_str::<serde::de::IgnoredAny>(text)
            .map(|_| text.into())
            .map_err(|error| format!("is not JSON: {error}").into()),
    };
    parsed.map_err(|why: Why| format!("{} {why}", quoted(&text)))
}

/// The rest of a sentence that starts with the value.
type Why = Cow<'static, str>;
