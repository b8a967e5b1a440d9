//! Turns attribute values (RFC 4517) into typed values, and back.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use esa_sdk::{Kind, Value};
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use crate::protocol::Octets;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Text,
    /// A distinguished name, which a server may rewrite when its entry moves.
    Name,
    Boolean,
    Integer,
    Time,
    Bytes,
    /// Bytes that are written with the option `;binary` (RFC 4522).
    Certificate,
}

type Converted<T> = Result<T, String>;

impl Syntax {
    pub fn of(oid: &str) -> Self {
        let oid = oid.split('{').next().unwrap_or(oid);
        match oid.strip_prefix("1.3.6.1.4.1.1466.115.121.1.").unwrap_or(oid) {
            "12" | "34" => Syntax::Name,
            "7" => Syntax::Boolean,
            "27" | "1.2.840.113556.1.4.906" => Syntax::Integer,
            "24" => Syntax::Time,
            "4" | "5" | "23" | "28" | "40" | "1.2.840.113556.1.4.907" => Syntax::Bytes,
            "8" | "9" | "10" | "49" => Syntax::Certificate,
            _ => Syntax::Text,
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Syntax::Text | Syntax::Name => Kind::Text,
            Syntax::Boolean => Kind::Boolean,
            Syntax::Integer => Kind::Integer,
            Syntax::Time => Kind::Timestamp,
            Syntax::Bytes | Syntax::Certificate => Kind::Bytes,
        }
    }

    pub fn read(self, bytes: &[u8]) -> Converted<Value> {
        let text = || utf8(bytes);
        let unlike = |what| format!("`{}` is not {what}", String::from_utf8_lossy(bytes));
        Ok(match self {
            Syntax::Bytes | Syntax::Certificate => bytes.into(),
            Syntax::Text | Syntax::Name => text()?.into(),
            Syntax::Boolean if bytes.eq_ignore_ascii_case(b"TRUE") => true.into(),
            Syntax::Boolean if bytes.eq_ignore_ascii_case(b"FALSE") => false.into(),
            Syntax::Boolean => return Err(unlike("TRUE or FALSE")),
            Syntax::Integer => {
                text()?.parse::<i64>().map_err(|_| unlike("a 64-bit integer"))?.into()
            }
            Syntax::Time => {
                Value::Timestamp(read_time(text()?).ok_or_else(|| unlike("a time"))?.to_string())
            }
        })
    }

    /// A JSON array of texts, sorted since a server need not keep an order. Bytes are in Base64.
    pub fn read_list(self, values: &[Vec<u8>]) -> Converted<Value> {
        let text = |bytes: &Vec<u8>| match self.kind() {
            Kind::Bytes => Ok(BASE64.encode(bytes)),
            _ => utf8(bytes).map(str::to_owned),
        };
        let mut texts = values.iter().map(text).collect::<Converted<Vec<_>>>()?;
        texts.sort_unstable();
        Ok((!texts.is_empty()).then(|| Value::Json(serde_json::json!(texts).to_string())).into())
    }

    /// No value for null, and none for an empty one, which few syntaxes allow.
    pub fn write(self, value: Value) -> Converted<Octets> {
        let mut values = match value {
            Value::Null => Vec::new(),
            Value::Text(text) => vec![text.into_bytes()],
            Value::Bytes(bytes) => vec![bytes],
            Value::Boolean(flag) => vec![if flag { "TRUE" } else { "FALSE" }.into()],
            Value::Integer(number) => vec![number.to_string().into_bytes()],
            Value::Timestamp(text) => {
                let time = text.parse().map_err(|_| format!("`{text}` has no offset from UTC"))?;
                vec![write_time(time).into_bytes()]
            }
            Value::Json(json) => {
                let texts: Vec<String> = serde_json::from_str(&json)
                    .map_err(|_| "it takes a JSON array of texts, as in [\"a\", \"b\"]")?;
                let bytes = |text: String| match self.kind() {
                    Kind::Bytes => BASE64.decode(text).map_err(|why| format!("not Base64: {why}")),
                    _ => Ok(text.into_bytes()),
                };
                texts.into_iter().map(bytes).collect::<Converted<_>>()?
            }
            _ => return Err("the attribute takes no value of that type".to_owned()),
        };
        values.retain(|value| !value.is_empty());
        Ok(values)
    }
}

fn utf8(bytes: &[u8]) -> Converted<&str> {
    str::from_utf8(bytes).map_err(|_| "the value is not UTF-8".to_owned())
}

/// A Generalized Time. It may end at the hour or minute, and a fraction is one of that last unit.
pub fn read_time(text: &str) -> Option<Timestamp> {
    let (local, zone) = text.split_at(text.find(['Z', '+', '-'])?);
    let (whole, fraction) = local.split_once(['.', ',']).unwrap_or((local, "0"));
    let pair = |text: &str, at: usize| text.get(at..at + 2).map_or(Some(0), |it| it.parse().ok());
    let seconds_in_unit: i64 = [(10, 3600), (12, 60), (14, 1)]
        .into_iter()
        .find_map(|(length, unit)| (whole.len() == length).then_some(unit))?;
    let [month, day, hour, minute, second] = [4, 6, 8, 10, 12].map(|at| pair(whole, at));
    let year = whole.get(..4)?.parse().ok()?;
    let time = DateTime::new(year, month?, day?, hour?, minute?, second?.min(59), 0).ok()?;
    let billionths: u32 = format!("{fraction:0<9}").parse().ok().filter(|_| fraction.len() <= 9)?;
    let ahead = i32::from(pair(zone, 1)?) * 3600 + i32::from(pair(zone, 3)?) * 60;
    let offset = Offset::from_seconds(if zone.starts_with('-') { -ahead } else { ahead }).ok()?;
    let rest = SignedDuration::from_nanos(i64::from(billionths) * seconds_in_unit);
    offset.to_timestamp(time).ok()?.checked_add(rest).ok()
}

/// Always with a fraction, which Active Directory insists on.
pub fn write_time(time: Timestamp) -> String {
    let text = time.to_string().replace(['-', 'T', ':'], "");
    if text.contains('.') { text } else { text.replace('Z', ".0Z") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_time_is_read() {
        for (text, expected) in [
            ("20270131235958Z", "2027-01-31T23:59:58Z"),
            ("20270131235958.0Z", "2027-01-31T23:59:58Z"),
            ("199412160532-0500", "1994-12-16T10:32:00Z"),
            ("2027013110,25+01", "2027-01-31T09:15:00Z"),
            ("20270131100000.123456789+0530", "2027-01-31T04:30:00.123456789Z"),
        ] {
            let time = read_time(text).unwrap();
            assert_eq!(time.to_string(), expected);
            assert_eq!(read_time(&write_time(time)), Some(time));
        }
        for text in ["", "20270131235958", "20271331235958Z", "2027013Z", "202é013110Z"] {
            assert_eq!(read_time(text), None, "{text}");
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused() {
        assert!(Syntax::Integer.read(b"9223372036854775808").is_err());
        assert!(Syntax::Text.read(b"\xff").is_err());
        assert!(Syntax::Text.write(Value::Json("[1]".into())).is_err());
        assert!(Syntax::Time.write(Value::Timestamp("2027-01-31T10:00:00".into())).is_err());
    }

    #[test]
    fn lists_of_bytes_cross_as_base64() {
        let list = Syntax::Bytes.read_list(&[vec![0xff], vec![0]]).unwrap();
        assert_eq!(list, Value::Json(r#"["/w==","AA=="]"#.into()));
        assert_eq!(Syntax::Bytes.write(list), Ok(vec![vec![0xff], vec![0]]));
    }
}
