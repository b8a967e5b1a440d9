//! Encodes canonical values for a binary `COPY` into the types that esa declares.

use bytes::Bytes;
use esa_model::value::{Kind, Value};
use jiff::civil::{Date, date};
use tokio_postgres::types::Type;

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const EPOCH: Date = date(2000, 1, 1);
/// `numeric` keeps this many digits after the point, and more before it.
const MOST_DIGITS: usize = 16_383;
/// The server parses JSON by recursion, and runs out of stack at some thousands of levels.
const MOST_BRACKETS: usize = 2000;

pub struct Rows(Vec<u8>);

impl Default for Rows {
    fn default() -> Rows {
        Rows(SIGNATURE.into())
    }
}

impl Rows {
    /// Answers with where the row starts.
    pub fn start(&mut self, columns: usize) -> usize {
        self.0.extend((columns as i16).to_be_bytes());
        self.0.len() - 2
    }

    pub fn take_back(&mut self, start: usize) {
        self.0.truncate(start);
    }

    #[inline]
    pub fn field(&mut self, bytes: &[u8]) {
        self.0.extend((bytes.len() as i32).to_be_bytes());
        self.0.extend_from_slice(bytes);
    }

    pub fn null(&mut self) {
        self.0.extend((-1i32).to_be_bytes());
    }

    /// Of one dimension, and not empty.
    pub fn array(
        &mut self,
        element: &Type,
        items: impl ExactSizeIterator<Item = Option<impl AsRef<[u8]>>>,
    ) {
        let start = self.0.len();
        // Its length in bytes, its dimensions, that it may have nulls, its type, and its bounds.
        let header = [0, 1, 1, element.oid(), items.len() as u32, 1];
        self.0.extend(header.map(u32::to_be_bytes).as_flattened());
        for item in items {
            match item {
                Some(bytes) => self.field(bytes.as_ref()),
                None => self.null(),
            }
        }
        let length = (self.0.len() - start - 4) as u32;
        self.0[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The rows since the last call. As many are likely to follow.
    pub fn take(&mut self) -> Bytes {
        self.0.extend((-1i16).to_be_bytes());
        let mut next = Vec::with_capacity(self.0.len() * 9 / 8);
        next.extend(SIGNATURE);
        std::mem::replace(&mut self.0, next).into()
    }

    /// None if the column might not give the value back as it is. The first timestamp of a column
    /// decides whether it is `zoned`.
    #[inline(always)]
    pub fn value(&mut self, value: &Value, kind: Kind, zoned: &mut Option<bool>) -> Option<()> {
        match (value, kind) {
            (Value::Null, _) => self.null(),
            (Value::Text(text), Kind::Text) if !text.contains('\0') => self.field(text.as_bytes()),
            (Value::Bool(b), Kind::Bool) => self.field(&[(*b).into()]),
            (Value::Int(i), Kind::Int) => self.field(&i.to_be_bytes()),
            (Value::Float(x), Kind::Float) => self.field(&x.to_be_bytes()),
            (Value::Bytes(bytes), Kind::Bytes) => self.field(bytes),
            (Value::Text(text), Kind::Decimal) => self.numeric(text)?,
            (Value::Text(text), Kind::Date) => self.field(&(days(text)? as i32).to_be_bytes()),
            (Value::Text(text), Kind::Time) => self.field(&micros(text)?.to_be_bytes()),
            (Value::Text(text), Kind::Timestamp) => {
                let civil = text.strip_suffix('Z');
                let clock = micros(civil.unwrap_or(text).get(11..)?)?;
                let instant = days(text)? * 86_400_000_000 + clock;
                (*zoned.get_or_insert(civil.is_some()) == civil.is_some()).then_some(())?;
                self.field(&instant.to_be_bytes());
            }
            (Value::Text(text), Kind::Uuid) => {
                self.field(uuid::Uuid::try_parse(text).ok()?.as_bytes())
            }
            (Value::Text(text), Kind::Json) if is_tame(text) => self.field(text.as_bytes()),
            _ => return None,
        }
        Some(())
    }

    /// The number of digits, the weight of the first, the sign, the scale, and digits to base 10,000.
    fn numeric(&mut self, decimal: &str) -> Option<()> {
        let unsigned = decimal.strip_prefix('-');
        let digits = unsigned.unwrap_or(decimal);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_negative_zero =
            unsigned.is_some() && digits.bytes().all(|b| matches!(b, b'0' | b'.'));
        if digits.len() > MOST_DIGITS || is_negative_zero {
            return None;
        }
        let (before, after) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
        let sign = if unsigned.is_some() { 0x4000 } else { 0 };
        self.0.extend((8 + 2 * (before + after) as i32).to_be_bytes());
        for word in [before + after, before.checked_sub(1)?, sign, fraction.len()] {
            self.0.extend((word as u16).to_be_bytes());
        }
        for group in whole.as_bytes().rchunks(4).rev() {
            self.0.extend((number(group)? as u16).to_be_bytes());
        }
        for group in fraction.as_bytes().chunks(4) {
            let padded = number(group)? * 10i64.pow(4 - group.len() as u32);
            self.0.extend((padded as u16).to_be_bytes());
        }
        Some(())
    }
}

#[inline]
fn number(digits: &[u8]) -> Option<i64> {
    digits.iter().try_fold(0, |sum, digit| {
        digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'))
    })
}

fn days(text: &str) -> Option<i64> {
    let part = |range| number(text.as_bytes().get(range)?);
    let year = part(0..4).filter(|year| *year > 0)?;
    let date = Date::new(year as i16, part(5..7)? as i8, part(8..10)? as i8).ok()?;
    Some(date.duration_since(EPOCH).as_hours() / 24)
}

fn micros(clock: &str) -> Option<i64> {
    let part = |range| number(clock.as_bytes().get(range)?);
    let fraction = clock.as_bytes().get(9..).unwrap_or_default();
    let scale = 10i64.pow(6u32.checked_sub(fraction.len() as u32)?);
    Some(
        ((part(0..2)? * 60 + part(3..5)?) * 60 + part(6..8)?) * 1_000_000
            + number(fraction)? * scale,
    )
}

/// Whether the server is sure to parse it. Counting all brackets errs on the safe side.
fn is_tame(json: &str) -> bool {
    json.bytes().filter(|b| matches!(b, b'[' | b'{')).count() < MOST_BRACKETS
}
