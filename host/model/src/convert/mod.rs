//! Exact conversion between a field's type and a column's. What would not survive is refused.

mod formats;
mod number;
mod spelling;
#[cfg(test)]
mod tests;
mod time;

use std::borrow::Cow;

pub use formats::{Formats, UuidForm};
pub use number::{is_spreadsheet_damage, spreadsheet_form, trim_fraction};
pub use spelling::{Mark, Spelling, share_marks};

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
        (Value::Null, Kind::Bool) if spelling.formats.blank_is_false() => Ok(Value::Bool(false)),
        (value @ Value::Null, _)
        | (value @ Value::Text(_), Kind::Text)
        | (value @ Value::Int(_), Kind::Int)
        | (value @ Value::Bool(_), Kind::Bool)
        | (value @ Value::Bytes(_), Kind::Bytes) => Ok(value),
        (Value::Text(Cow::Borrowed(text)), _) => parse(text, kind, spelling),
        (Value::Text(Cow::Owned(text)), _) => parse(&text, kind, spelling).map(Value::into_owned),
        (Value::Int(ticks), Kind::Timestamp) if spelling.formats.ticks().is_some() => {
            parse(&ticks.to_string(), kind, spelling).map(Value::into_owned)
        }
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
    let changed = || format!("{} would not come back the same from a {to} field", quoted(&value));
    if let Some(spelled) = spell(&value, from, to, spelling) {
        match survives(&spelled, spelling) {
            true => return Ok(spelled),
            // A format that was asked for is not given up for another.
            false if from == Kind::Timestamp && spelling.formats.concern_timestamps() => {
                return Err(format!("{}, given its `formats`", changed()));
            }
            false if from == Kind::Time => {
                return Err(format!("{}, given its `formats`", changed()));
            }
            false => {}
        }
    }
    let sent = read(value.borrowed(), to, &plain)?;
    let spelling = if to == Kind::Text { spelling } else { &plain };
    if !survives(&sent, spelling) {
        return Err(changed());
    }
    Ok(sent.into_owned())
}

/// A canonical value in the system's own spelling, if that differs.
fn spell(value: &Value, from: Kind, to: Kind, spelling: &Spelling) -> Option<Value<'static>> {
    let formats = &spelling.formats;
    if from != Kind::Timestamp || !formats.concern_timestamps() {
        return (to == Kind::Text).then(|| spelling.spell(value, from))?.map(Value::from);
    }
    match (formats.write_timestamp(value.as_text()?)?, to) {
        (ticks @ Value::Int(_), _) => read(ticks, to, &Spelling::default()).ok(),
        (wall, Kind::Text) if formats.timestamp.is_none() => {
            Some(spelling.spell(&wall, from).map_or(wall, Value::from))
        }
        (text, Kind::Text | Kind::Timestamp) => Some(text),
        _ => None,
    }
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
        Kind::Bool if let Some(truth) = spelling.truth_of(trimmed) => Ok(Value::Bool(truth)),
        _ if trimmed.is_empty() => Ok(Value::Null),
        Kind::Bool => Err("is neither true nor false; `formats.boolean` takes other words".into()),
        Kind::Int => number::integer(trimmed, spelling).map(Value::Int),
        Kind::Float => number::float(trimmed, spelling).map(Value::Float),
        Kind::Decimal => number::decimal(trimmed, spelling).map(Value::Text),
        Kind::Date => time::date(trimmed, spelling).map(Value::Text),
        Kind::Time => time::time(trimmed, spelling).map(Value::from),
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
