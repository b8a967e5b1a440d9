//! Spells a value for the server, unless the server would silently store another.

use esa_sdk::Value;
use serde_json::value::RawValue;

use crate::types::Type;

/// PostgreSQL's limit for an array.
const DIMENSIONS: usize = 6;

/// The text of a parameter, or none for null. The error says why the column cannot hold the value.
pub fn text(value: &Value, ty: &Type) -> Result<Option<String>, String> {
    let text = match value {
        Value::Null => return Ok(None),
        Value::Boolean(flag) => (if *flag { "t" } else { "f" }).to_owned(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Bytes(bytes) => format!("\\x{}", hex::encode(bytes)),
        other => other.as_text().ok_or("a column takes a single value")?.to_owned(),
    };
    check(&text, ty).map(|()| Some(text))
}

fn check(text: &str, ty: &Type) -> Result<(), String> {
    let why = match ty {
        _ if text.contains('\0') => "PostgreSQL cannot store the NUL character".to_owned(),
        Type::Array(element) => return check_array(text, element, DIMENSIONS),
        Type::Real if !fits_real(text) => format!("{text} has more digits than `real` keeps"),
        Type::Numeric(Some(scale)) if decimals(text) > i64::from(*scale) => {
            format!("{text} would be rounded to {scale} decimal places")
        }
        Type::Money { point, digits } if digits_after(point, text) > *digits => {
            format!("{text} would be rounded to {digits} decimal places")
        }
        Type::Time { digits } | Type::Timestamp { digits, .. }
            if digits_after(".", text) > *digits =>
        {
            format!("{text} would be rounded to {digits} digits after the second")
        }
        Type::Timestamp { zoned, .. } if has_zone(text).is_some_and(|has| has != *zoned) => {
            match zoned {
                true => format!("{text} has no time zone, and the column needs one"),
                false => format!("{text} has a time zone, and the column cannot keep one"),
            }
        }
        Type::Padded { .. } if text.ends_with(' ') => {
            "a `character` column would drop the space at its end".to_owned()
        }
        // The server would cut it, if only spaces are too much.
        Type::Text { longest: Some(most) } if text.chars().count() > *most as usize => {
            format!("it is longer than {most} characters")
        }
        _ => return Ok(()),
    };
    Err(why)
}

fn check_array(json: &str, element: &Type, dimensions: usize) -> Result<(), String> {
    let items: Vec<&RawValue> =
        serde_json::from_str(json).map_err(|_| "an array column takes a JSON array")?;
    items.iter().try_for_each(|item| match item.get() {
        inner if inner.starts_with('[') && dimensions > 1 => {
            check_array(inner, element, dimensions - 1)
        }
        inner if inner.starts_with(['[', '{']) => {
            Err("an element of the array is not a single value".to_owned())
        }
        "null" => Ok(()),
        scalar => {
            check(&serde_json::from_str(scalar).unwrap_or_else(|_| scalar.to_owned()), element)
        }
    })
}

/// Whether the shortest spelling of the nearest `real`, which the server prints, is the same number.
fn fits_real(text: &str) -> bool {
    let Ok(number) = text.parse::<f64>() else { return true };
    number.is_nan() || (number as f32).to_string().parse() == Ok(number)
}

/// The place of a number's last digit that is not zero: 2 for 0.25, and -2 for 300.
fn decimals(number: &str) -> i64 {
    let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let Some(last) = digits.rfind(|c| matches!(c, '1'..='9')) else { return i64::MIN };
    let point = digits.find('.').unwrap_or(digits.len());
    let place = last as i64 - point as i64 + i64::from(last < point);
    place.saturating_sub(exponent.parse().unwrap_or(0))
}

/// The length of the longest fraction in a text, without the zeros at its end.
fn digits_after(point: &str, text: &str) -> usize {
    let fractions = text.split(point).skip(1);
    let digits = fractions.filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
    digits.map(|digits| digits.trim_end_matches('0').len()).max().unwrap_or(0)
}

/// None for `infinity`, and whatever else has no time of day.
fn has_zone(timestamp: &str) -> Option<bool> {
    timestamp.split_once(':').map(|(_, clock)| clock.contains(['Z', '+', '-']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_server_would_change_is_refused() {
        let stamp = |zoned| Type::Timestamp { zoned, digits: 3 };
        let cents = || Type::Array(Box::new(Type::Numeric(Some(2))));
        for (ty, kept, changed) in [
            (Type::Numeric(Some(2)), "-1.2500", "1.251"),
            (Type::Numeric(Some(0)), "0.000", "0.5"),
            (Type::Numeric(Some(-2)), "300", "310"),
            (Type::Real, "0.1", "0.30000000000000004"),
            (Type::Real, "inf", "1e300"),
            (Type::Time { digits: 0 }, "10:00:00.000", "10:00:00.1"),
            (stamp(true), "2027-01-31T10:00:00.123+05:30", "2027-01-31T10:00:00.1234Z"),
            (stamp(true), "infinity", "2027-01-31T10:00:00"),
            (stamp(false), "2027-01-31T10:00:00", "2027-01-31T10:00:00-01:00"),
            (Type::Padded { longest: None }, " a", "a "),
            (Type::Text { longest: Some(2) }, "éé", "ab "),
            (Type::Other, "a", "a\0"),
            (cents(), r#"[[1.25, null], ["1.5", 1.255e1]]"#, "[[1], [125e-3]]"),
            (cents(), "[]", r#""{1}""#),
            (cents(), "[[[[[[1]]]]]]", "[{}]"),
        ] {
            assert_eq!(check(kept, &ty), Ok(()), "{kept}");
            assert!(check(changed, &ty).is_err(), "{changed}");
        }
    }
}
