//! Makes up values: plain ones that any system should take, and awkward ones that get damaged.

use esa_model::convert::{self, Spelling};
use esa_model::metadata::Field;
use esa_model::record::{Datum, NamedValue, Scalar};
use esa_model::value::{Kind, Owned, Value};

use super::outcome::{Outcome, failed};
use super::rig::Rig;

pub fn named(field: &Field, value: Owned) -> NamedValue {
    NamedValue {
        name: field.name.clone(),
        value: Datum::Scalar(Scalar { kind: field.kind, value }),
    }
}

/// The length that `max-length` bounds.
pub fn length(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.chars().count(),
        Value::Bytes(bytes) => bytes.len(),
        _ => 0,
    }
}

pub fn fits(field: &Field, value: &Value) -> bool {
    field.max_length.is_none_or(|most| length(value) <= most as usize)
}

/// The value that the user gave for the field, or one that differs from the last. Texts carry the
/// suite's marker where it fits.
pub fn plain(rig: &Rig, field: &Field) -> Outcome<Owned> {
    if let Some(given) = rig.options.values.get(&field.name) {
        let value = convert::read(given.clone().into(), field.kind, &Spelling::default());
        let (name, kind) = (&field.name, field.kind);
        return value
            .map_err(|why| failed(format!("the value given for `{name}` is a {kind}"), why));
    }
    let serial = rig.next_serial();
    let (day, minute) = (1 + serial % 28, serial % 60);
    let unique = format!("{}-{serial}", rig.marker);
    // The end of a text tells it from the others.
    let most = field.max_length.map_or(usize::MAX, |most| most as usize);
    let tail = |text: &str| text[text.len().saturating_sub(most)..].to_owned();
    let address = Value::from(format!("{unique}@example.com"));
    Ok(match field.kind {
        Kind::Text if field.name.to_lowercase().contains("mail") && fits(field, &address) => {
            address
        }
        Kind::Text => tail(&unique).into(),
        Kind::Bytes => Value::Bytes(tail(&unique).into_bytes().into()),
        Kind::Bool => Value::Bool(serial.is_multiple_of(2)),
        // Far from the keys that a system is likely to have.
        Kind::Int if field.identifying => Value::Int(1_900_000_000 + i64::from(serial)),
        Kind::Int => Value::Int(serial.into()),
        Kind::Float => Value::Float(f64::from(serial) + 0.5),
        Kind::Decimal => format!("{serial}.25").into(),
        Kind::Date => format!("2020-01-{day:02}").into(),
        Kind::Time => format!("10:{minute:02}:00").into(),
        Kind::Timestamp => format!("2020-01-{day:02}T10:{minute:02}:00Z").into(),
        Kind::Uuid => format!("{}-0000-4000-8000-{serial:012x}", &rig.marker[3..]).into(),
        Kind::Json => format!(r#"{{"serial":{serial}}}"#).into(),
    })
}

/// Values that suffer from a detour through a float, a narrower type, a time zone or an encoding.
pub fn awkward(kind: Kind) -> Vec<Owned> {
    let texts = |all: &[&'static str]| all.iter().copied().map(Value::from).collect();
    match kind {
        Kind::Bool => vec![Value::Bool(true), Value::Bool(false)],
        Kind::Int => [0, -1, (1 << 53) + 1, i64::MIN].map(Value::Int).into(),
        Kind::Float => [0.1 + 0.2, -2.5e-300, f64::MAX, f64::INFINITY].map(Value::Float).into(),
        Kind::Decimal => texts(&["0", "-12.50", "12345678901234567.0000000001"]),
        Kind::Text => texts(&[
            "",
            "NULL",
            "00420",
            " padded ",
            "=1+1",
            "'a', \"b\"; c\\d\te\nf\r\ng <h>&amp;%20",
            "é ß 漢 🙂 e\u{301}",
        ]),
        Kind::Bytes => {
            vec![Value::Bytes(Vec::new().into()), Value::Bytes(vec![0, 0xff, b'\n', 0x80].into())]
        }
        Kind::Date => texts(&["2024-02-29", "1899-12-31", "9999-12-30"]),
        Kind::Time => texts(&["00:00:00", "23:59:59.123456789"]),
        Kind::Timestamp => texts(&[
            "1969-12-31T23:59:59Z",
            "2024-03-31T02:30:00.123456789Z",
            "2040-01-01T00:15:00+05:30",
        ]),
        Kind::Uuid => texts(&["00000000-0000-0000-0000-000000000000"]),
        Kind::Json => texts(&[
            "null",
            r#""text""#,
            r#"["a","b"]"#,
            r#"{"b":[1,{}],"a":12345678901234567890123}"#,
        ]),
    }
}

/// An ID that is spelled like `existing`, so that the system takes it for one, and is unlikely to exist.
pub fn unused_id(rig: &Rig, existing: Option<&str>) -> String {
    let mut digits = rig.marker.bytes().rev().take(8).map(|byte| char::from(b'0' + byte % 10));
    match existing.filter(|id| id.parse::<u64>().is_err()) {
        None => format!("19{}", digits.collect::<String>()),
        Some(id) => {
            let swap = |c: char| if c.is_ascii_digit() { digits.next().unwrap_or(c) } else { c };
            let swapped: Vec<_> = id.chars().rev().map(swap).collect();
            let swapped: String = swapped.into_iter().rev().collect();
            if swapped == id { format!("{}{id}", rig.marker) } else { swapped }
        }
    }
}
