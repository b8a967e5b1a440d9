//! Exact conversion between a JSON value and a field's.

use std::borrow::Cow;

use super::Json;
use crate::{Kind, Problem, Value};

/// Far past any float, and short of a number whose digits would fill the memory.
const MAX_EXPONENT: u32 = 400;

/// The float that, printed to as many digits as a JSON number has, gives the same ones.
fn float(number: &str) -> Option<f64> {
    let significant = |number: &str| {
        let digits = number.split(['e', 'E']).next().unwrap_or(number).replace(['-', '.'], "");
        digits.trim_matches('0').to_owned()
    };
    let float = number.parse().ok().filter(|float: &f64| float.is_finite())?;
    if float.is_normal() && number.len() <= f64::DIGITS as usize {
        return Some(float);
    }
    let digits = significant(number);
    let printed = [format!("{float:e}"), format!("{float:.*e}", digits.len().clamp(1, 800) - 1)];
    printed.iter().any(|printed| significant(printed) == digits).then_some(float)
}

impl<'a> Json<'a> {
    /// Its value as a field of this kind. A number may stand in quotes, and anything is a text.
    #[inline]
    pub fn to_value(self, kind: Kind) -> Result<Value, Problem> {
        let value = match kind {
            _ if self.is_null() => Some(Value::Null),
            Kind::Boolean => self.0.parse().ok().map(Value::Boolean),
            Kind::Integer => self.0.parse().ok().or_else(|| self.whole()).map(Value::Integer),
            Kind::Float => self.number().and_then(float).map(Value::Float),
            Kind::Bytes => None,
            _ => self.spelled(kind).and_then(|text| Value::spelled(kind, text)),
        };
        value.ok_or_else(|| self.unfit(kind))
    }

    /// Its text as a kind that crosses as text.
    #[inline]
    pub(super) fn spelled(self, kind: Kind) -> Option<Cow<'a, str>> {
        match (kind, self.first()) {
            (Kind::Decimal, _) => without_exponent(self.number()?),
            (Kind::Json, _) => Some(self.compact()),
            (_, b'"') => self.text(),
            (Kind::Text, _) => Some(self.compact()),
            _ => None,
        }
    }

    #[cold]
    pub(super) fn unfit(self, kind: Kind) -> Problem {
        let expected = match kind {
            Kind::Boolean => "true or false",
            Kind::Integer => "a whole number of 64 bits",
            Kind::Float => "a number that a float holds exactly",
            Kind::Decimal => "a number of an ordinary size",
            Kind::Text | Kind::Json => "valid Unicode",
            Kind::Bytes => "bytes, which JSON cannot hold",
            Kind::Date | Kind::Time | Kind::Timestamp | Kind::Uuid => "a text in quotes",
        };
        Problem::new(format_args!("{self} is not {expected}"))
    }

    #[inline]
    fn number(self) -> Option<&'a str> {
        if self.is_number() {
            return Some(self.0);
        }
        let inner = Json::parse(self.0.strip_prefix('"')?.strip_suffix('"')?).ok()?;
        inner.is_number().then_some(inner.0)
    }

    fn whole(self) -> Option<i64> {
        let digits = without_exponent(self.number()?)?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        fraction.bytes().all(|digit| digit == b'0').then(|| whole.parse().ok())?
    }

    /// Its text without the spaces between tokens, as the same value is indented differently in a
    /// list and alone.
    pub fn compact(self) -> Cow<'a, str> {
        if !self.0.bytes().any(|byte| byte.is_ascii_whitespace()) {
            return self.0.into();
        }
        let (mut quoted, mut escaped) = (false, false);
        let keep = |c: &char| {
            quoted ^= *c == '"' && !escaped;
            escaped = *c == '\\' && !escaped;
            quoted || !c.is_ascii_whitespace()
        };
        self.0.chars().filter(keep).collect()
    }
}

#[inline]
fn without_exponent(number: &str) -> Option<Cow<'_, str>> {
    let Some(mark) = number.bytes().position(|byte| byte | 0x20 == b'e') else {
        return Some(number.into());
    };
    let exponent: i32 = number[mark + 1..].parse().ok()?;
    if exponent.unsigned_abs() > MAX_EXPONENT {
        return None;
    }
    let (sign, digits) = number[..mark].split_at(usize::from(number.starts_with('-')));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let zeros = |count: i32| "0".repeat(count.max(0) as usize);
    let point = whole.len() as i32 + exponent;
    let all = [&zeros(1 - point), whole, fraction, &zeros(exponent - fraction.len() as i32)];
    let all = all.concat();
    let (whole, fraction) = all.split_at(point.max(1) as usize);
    let whole = &whole[whole.find(|digit| digit != '0').unwrap_or(whole.len() - 1)..];
    let point = if fraction.is_empty() { "" } else { "." };
    Some([sign, whole, point, fraction].concat().into())
}

pub(super) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A value as JSON text on one line. A decimal keeps its digits, a relation is an array of strings,
/// and a collection an array of objects.
pub fn spell(value: &Value) -> Result<String, Problem> {
    let invalid = |text| Problem::new(format_args!("JSON cannot hold {}", Json(text)));
    Ok(match value {
        Value::Null => "null".to_owned(),
        Value::Boolean(flag) => flag.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) if number.is_finite() => serde_json::Value::from(*number).to_string(),
        Value::Float(_) => return Err(invalid("an infinite number")),
        Value::Bytes(_) => return Err(invalid("bytes")),
        Value::Decimal(text) => {
            let number = Json::parse(text.trim_start_matches('+')).ok().filter(|n| n.is_number());
            number.ok_or_else(|| invalid(text))?.0.to_owned()
        }
        Value::Json(text) => Json::parse(text).map_err(|_| invalid(text))?.compact().into_owned(),
        Value::Relation(ids) => serde_json::Value::from(ids.as_slice()).to_string(),
        Value::Collection(children) => {
            let member = |(name, value)| Ok(format!("{}:{}", quote(name), spell(value)?));
            let objects = children.iter().map(|child| {
                let members = child.iter().map(member).collect::<Result<Vec<_>, Problem>>()?;
                Ok(format!("{{{}}}", members.join(",")))
            });
            format!("[{}]", objects.collect::<Result<Vec<_>, Problem>>()?.join(","))
        }
        text => quote(text.as_text().unwrap_or_default()),
    })
}
