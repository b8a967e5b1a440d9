//! A column's type, and how its values are read. They cross as text, which every type has.

use esa_model::value::{Kind, Owned, Value};

/// Digits after the second's point that PostgreSQL can keep.
pub const MICROSECONDS: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Int {
        bits: u32,
    },
    Real,
    Double,
    /// With its precision and scale, if it is limited.
    Numeric(Option<(i32, i32)>),
    Text {
        longest: Option<usize>,
        padded: bool,
    },
    Enum(Vec<String>),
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
    Jsonb,
    /// It reads and is written as a JSON array.
    Array(Box<Type>),
    /// Only the server knows its values, which are taken as text.
    Other,
}

impl Type {
    /// One of the catalog's own types, with a column's `atttypmod`.
    pub fn built_in(name: &str, modifier: i32) -> Type {
        // Lengths and scales count a header of four bytes.
        let limit = (modifier >= 4).then_some(modifier - 4);
        let digits = usize::try_from(modifier).unwrap_or(MICROSECONDS);
        let text = |padded| Type::Text { longest: limit.map(|limit| limit as usize), padded };
        match name {
            "bool" => Type::Bool,
            "int2" => Type::Int { bits: 16 },
            "int4" => Type::Int { bits: 32 },
            "int8" => Type::Int { bits: 64 },
            "float4" => Type::Real,
            "float8" => Type::Double,
            // The scale is a signed number of eleven bits.
            "numeric" => Type::Numeric(limit.map(|limit| (limit >> 16, limit << 21 >> 21))),
            "text" | "varchar" => text(false),
            "bpchar" => text(true),
            "bytea" => Type::Bytes,
            "date" => Type::Date,
            "time" => Type::Time { digits },
            "timestamp" => Type::Timestamp { zoned: false, digits },
            "timestamptz" => Type::Timestamp { zoned: true, digits },
            "uuid" => Type::Uuid,
            "json" => Type::Json,
            "jsonb" => Type::Jsonb,
            _ => Type::Other,
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Type::Bool => Kind::Bool,
            Type::Int { .. } => Kind::Int,
            Type::Real | Type::Double => Kind::Float,
            Type::Numeric(_) => Kind::Decimal,
            Type::Text { .. } | Type::Enum(_) | Type::Other => Kind::Text,
            Type::Bytes => Kind::Bytes,
            Type::Date => Kind::Date,
            Type::Time { .. } => Kind::Time,
            Type::Timestamp { .. } => Kind::Timestamp,
            Type::Uuid => Kind::Uuid,
            Type::Json | Type::Jsonb | Type::Array(_) => Kind::Json,
        }
    }

    /// SQL that gives the text of `value` for [`Type::decode`].
    pub fn select(&self, value: &str) -> String {
        match self {
            Type::Timestamp { zoned: true, .. } => format!("({value} AT TIME ZONE 'UTC')::text"),
            Type::Array(_) => format!("to_json({value})::text"),
            // As the type prints itself. A cast may differ: an address would gain its mask.
            Type::Other => {
                format!("CASE WHEN num_nulls({value}) = 0 THEN format('%s', {value}) END")
            }
            _ => format!("{value}::text"),
        }
    }

    /// What esa has no value for, such as `infinity`, stays as it is spelled.
    pub fn decode(&self, text: Option<&str>) -> Owned {
        let Some(text) = text else { return Value::Null };
        let decoded = match self {
            Type::Bool => Some(Value::Bool(text == "true")),
            Type::Int { .. } => text.parse().ok().map(Value::Int),
            Type::Real | Type::Double => {
                text.parse().ok().filter(|x: &f64| !x.is_nan()).map(Value::Float)
            }
            Type::Bytes => unhex(text).map(|bytes| Value::Bytes(bytes.into())),
            Type::Timestamp { zoned, .. } => text.split_once(' ').map(|(date, rest)| {
                let (clock, era) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
                format!("{date}T{clock}{}{era}", if *zoned { "Z" } else { "" }).into()
            }),
            Type::Jsonb | Type::Array(_) => Some(without_spaces(text).into()),
            _ => None,
        };
        decoded.unwrap_or_else(|| text.to_owned().into())
    }
}

/// The type to declare for a new column. `json` keeps a document's text, which `jsonb` does not.
pub fn declare(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "boolean",
        Kind::Int => "bigint",
        Kind::Float => "double precision",
        Kind::Decimal => "numeric",
        Kind::Text => "text",
        Kind::Bytes => "bytea",
        Kind::Date => "date",
        Kind::Time => "time",
        Kind::Timestamp => "timestamptz",
        Kind::Uuid => "uuid",
        Kind::Json => "json",
    }
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let pairs = text.strip_prefix("\\x")?.as_bytes().as_chunks().0.iter();
    pairs.map(|[high, low]| Some((digit(*high)? * 16 + digit(*low)?) as u8)).collect()
}

/// JSON without the spaces that PostgreSQL puts after commas and colons, as most systems write it.
fn without_spaces(json: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let keep = |c: &char| {
        quoted ^= *c == '"' && !escaped;
        escaped = *c == '\\' && !escaped;
        quoted || *c != ' '
    };
    json.chars().filter(keep).collect()
}
