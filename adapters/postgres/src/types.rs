//! PostgreSQL's types as kinds, and their text as values.

use std::borrow::Cow;

use esa_sdk::{Kind, Value};
use serde::Deserialize;

/// Digits after the second that PostgreSQL keeps unless a column says fewer.
const MICROSECONDS: usize = 6;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Described")]
pub enum Type {
    Boolean,
    Integer,
    Real,
    Double,
    /// With its scale, if that is fixed.
    Numeric(Option<i32>),
    /// It crosses as the text that the server prints, and so does an array of it.
    Money {
        point: String,
        digits: usize,
    },
    Text {
        longest: Option<u32>,
    },
    /// `character(n)`, which pads with spaces.
    Padded {
        longest: Option<u32>,
    },
    Enum,
    Bytes,
    Date,
    Time {
        digits: usize,
    },
    Timestamp {
        zoned: bool,
        digits: usize,
    },
    Uuid,
    Json,
    /// It crosses as a JSON array.
    Array(Box<Type>),
    /// It crosses as the text that the server prints.
    Other,
}

/// A type as `columns.sql` gives it.
#[derive(Deserialize)]
struct Described {
    name: String,
    modifier: i32,
    point: String,
    is_array: bool,
}

impl From<Described> for Type {
    fn from(Described { name, modifier, point, is_array }: Described) -> Self {
        // For lengths and numbers the modifier is offset by 4.
        let longest = u32::try_from(modifier - 4).ok();
        let digits = usize::try_from(modifier).unwrap_or(MICROSECONDS);
        // The low 11 bits hold the scale, in two's complement.
        let scale = longest.map(|bits| ((bits & 0x7ff) ^ 0x400) as i32 - 0x400);
        let scalar = match name.as_str() {
            "bool" => Type::Boolean,
            "int2" | "int4" | "int8" => Type::Integer,
            "float4" => Type::Real,
            "float8" => Type::Double,
            "numeric" => Type::Numeric(scale),
            "money" => return Type::Money { point, digits },
            "text" | "varchar" => Type::Text { longest },
            "bpchar" => Type::Padded { longest },
            "enum" => Type::Enum,
            "bytea" => Type::Bytes,
            "date" => Type::Date,
            "time" => Type::Time { digits },
            "timestamp" | "timestamptz" => Type::Timestamp { zoned: name.ends_with("tz"), digits },
            "uuid" => Type::Uuid,
            "json" | "jsonb" => Type::Json,
            _ => Type::Other,
        };
        match scalar {
            _ if !is_array => scalar,
            // In JSON, an element that is itself an array would look like another dimension.
            Type::Json | Type::Other => Type::Other,
            element => Type::Array(Box::new(element)),
        }
    }
}

impl Type {
    pub fn kind(&self) -> Kind {
        match self {
            Type::Boolean => Kind::Boolean,
            Type::Integer => Kind::Integer,
            Type::Real | Type::Double => Kind::Float,
            Type::Numeric(_) => Kind::Decimal,
            Type::Text { .. }
            | Type::Padded { .. }
            | Type::Enum
            | Type::Money { .. }
            | Type::Other => Kind::Text,
            Type::Bytes => Kind::Bytes,
            Type::Date => Kind::Date,
            Type::Time { .. } => Kind::Time,
            Type::Timestamp { .. } => Kind::Timestamp,
            Type::Uuid => Kind::Uuid,
            Type::Json | Type::Array(_) => Kind::Json,
        }
    }

    pub fn crosses_as_text(&self) -> bool {
        !matches!(self.kind(), Kind::Boolean | Kind::Integer | Kind::Float | Kind::Bytes)
    }

    pub fn longest(&self) -> Option<u32> {
        match self {
            Type::Text { longest } | Type::Padded { longest } => *longest,
            _ => None,
        }
    }

    /// SQL that prints `value` for [`Self::spell`].
    pub fn select(&self, value: &str) -> String {
        match self {
            Type::Timestamp { zoned: true, .. } => format!("{value} AT TIME ZONE 'UTC'"),
            Type::Array(_) => format!("to_json({value})"),
            _ => value.to_owned(),
        }
    }

    /// What the server printed, as the interface spells it. The server reads that spelling too, so it
    /// serves in IDs. A value that the interface lacks, such as `infinity`, is left for the host to refuse.
    #[inline]
    pub fn spell<'a>(&self, printed: &'a str) -> Cow<'a, str> {
        match self {
            Type::Padded { .. } => printed.trim_end_matches(' ').into(),
            Type::Timestamp { zoned, .. } => match printed.split_once(' ') {
                Some((date, rest)) => {
                    let (clock, era) =
                        rest.strip_suffix(" BC").map_or((rest, ""), |at| (at, " BC"));
                    [date, "T", clock, if *zoned { "Z" } else { "" }, era].concat().into()
                }
                None => printed.into(),
            },
            _ => printed.into(),
        }
    }

    /// Text that is not of the type stays text, which the host takes for a fault of that record.
    pub fn value(&self, printed: Option<&str>) -> Value {
        let Some(printed) = printed else { return Value::Null };
        let value = match self.kind() {
            Kind::Boolean => Some(Value::Boolean(printed == "t")),
            Kind::Integer => printed.parse().ok().map(Value::Integer),
            Kind::Float => printed.parse().ok().map(Value::Float),
            Kind::Bytes => {
                printed.strip_prefix("\\x").and_then(|hex| hex::decode(hex).ok()).map(Value::Bytes)
            }
            kind => Value::spelled(kind, self.spell(printed)),
        };
        value.unwrap_or_else(|| printed.into())
    }
}
