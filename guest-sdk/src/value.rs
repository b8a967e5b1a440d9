//! What a record holds under one name, and its form on the wire.

use crate::bindings::types::{self as wire, ChildField, Scalar};
use crate::{Kind, Problem, Values};

/// A field's value, a relation or a collection. Texts are spelled as [`Scalar`] describes.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Decimal(String),
    Text(String),
    Bytes(Vec<u8>),
    Date(String),
    Time(String),
    Timestamp(String),
    Uuid(String),
    Json(String),
    /// IDs of records in the relation's target.
    Relation(Vec<String>),
    /// Child records, which hold fields alone.
    Collection(Vec<Values>),
}

impl Value {
    /// A value of one of the kinds that cross as text; none for the other kinds.
    pub fn spelled(kind: Kind, text: impl Into<String>) -> Option<Self> {
        let make = match kind {
            Kind::Decimal => Value::Decimal,
            Kind::Text => Value::Text,
            Kind::Date => Value::Date,
            Kind::Time => Value::Time,
            Kind::Timestamp => Value::Timestamp,
            Kind::Uuid => Value::Uuid,
            Kind::Json => Value::Json,
            Kind::Boolean | Kind::Integer | Kind::Float | Kind::Bytes => return None,
        };
        Some(make(text.into()))
    }

    /// None for null, a relation or a collection.
    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Value::Boolean(_) => Kind::Boolean,
            Value::Integer(_) => Kind::Integer,
            Value::Float(_) => Kind::Float,
            Value::Decimal(_) => Kind::Decimal,
            Value::Text(_) => Kind::Text,
            Value::Bytes(_) => Kind::Bytes,
            Value::Date(_) => Kind::Date,
            Value::Time(_) => Kind::Time,
            Value::Timestamp(_) => Kind::Timestamp,
            Value::Uuid(_) => Kind::Uuid,
            Value::Json(_) => Kind::Json,
            Value::Null | Value::Relation(_) | Value::Collection(_) => return None,
        })
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The text of any kind that crosses as text.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Value::Decimal(text)
            | Value::Text(text)
            | Value::Date(text)
            | Value::Time(text)
            | Value::Timestamp(text)
            | Value::Uuid(text)
            | Value::Json(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Value::Integer(number) => Some(*number),
            _ => None,
        }
    }

    /// Roughly the bytes that it takes in a page.
    pub(crate) fn weight(&self) -> usize {
        8 + match self {
            Value::Bytes(bytes) => bytes.len(),
            Value::Relation(ids) => ids.iter().map(|id| 8 + id.len()).sum(),
            Value::Collection(children) => {
                let fields = children.iter().flat_map(Values::iter);
                fields.map(|(name, value)| 24 + name.len() + value.weight()).sum()
            }
            other => other.as_text().map_or(0, str::len),
        }
    }

    pub(crate) fn into_wire(self, name: &str) -> Result<wire::Value, Problem> {
        Ok(wire::Value::Scalar(match self {
            Value::Null => Scalar::Null,
            Value::Boolean(flag) => Scalar::Boolean(flag),
            Value::Integer(number) => Scalar::Integer(number),
            Value::Float(number) if number.is_nan() => {
                return Err(Problem::in_field(name, "the value is not a number (NaN)"));
            }
            Value::Float(number) => Scalar::Float(number),
            Value::Decimal(text) => Scalar::Decimal(text),
            Value::Text(text) => Scalar::Text(text),
            Value::Bytes(bytes) => Scalar::Bytes(bytes),
            Value::Date(text) => Scalar::Date(text),
            Value::Time(text) => Scalar::Time(text),
            Value::Timestamp(text) => Scalar::Timestamp(text),
            Value::Uuid(text) => Scalar::Uuid(text),
            Value::Json(text) => Scalar::Json(text),
            Value::Relation(ids) => return Ok(wire::Value::Relation(ids)),
            Value::Collection(children) => {
                let children = children.into_iter().map(|child| child_fields(name, child));
                return children.collect::<Result<_, _>>().map(wire::Value::Collection);
            }
        }))
    }
}

fn child_fields(collection: &str, child: Values) -> Result<Vec<ChildField>, Problem> {
    let field = |(name, value): (String, Value)| match value.into_wire(collection)? {
        wire::Value::Scalar(value) => Ok(ChildField { name, value }),
        _ => Err(Problem::in_field(collection, format!("`{name}` of a child is not a field"))),
    };
    child.into_iter().map(field).collect()
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Null => Value::Null,
            Scalar::Boolean(flag) => Value::Boolean(flag),
            Scalar::Integer(number) => Value::Integer(number),
            Scalar::Float(number) => Value::Float(number),
            Scalar::Decimal(text) => Value::Decimal(text),
            Scalar::Text(text) => Value::Text(text),
            Scalar::Bytes(bytes) => Value::Bytes(bytes),
            Scalar::Date(text) => Value::Date(text),
            Scalar::Time(text) => Value::Time(text),
            Scalar::Timestamp(text) => Value::Timestamp(text),
            Scalar::Uuid(text) => Value::Uuid(text),
            Scalar::Json(text) => Value::Json(text),
        }
    }
}

impl From<wire::Value> for Value {
    fn from(value: wire::Value) -> Self {
        let child = |fields: Vec<ChildField>| {
            fields.into_iter().map(|field| (field.name, field.value)).collect()
        };
        match value {
            wire::Value::Scalar(scalar) => scalar.into(),
            wire::Value::Relation(ids) => Value::Relation(ids),
            wire::Value::Collection(all) => Value::Collection(all.into_iter().map(child).collect()),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    bool => Boolean, i32 => Integer, u32 => Integer, i64 => Integer, f64 => Float,
    &str => Text, String => Text, &[u8] => Bytes, Vec<u8> => Bytes, Vec<Values> => Collection
);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}
