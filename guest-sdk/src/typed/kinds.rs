//! The types that an [`Entity`](crate::Entity)'s fields can have, with one for each kind that
//! crosses as text. [`Scalar`](crate::bindings::types::Scalar) says how those are spelled.

use crate::{Error, Field, Kind, Result, Value, Values};

/// The type of an [`Entity`](crate::Entity)'s field.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of a field",
    note = "use `String`, `bool`, `f64`, an integer that fits `i64`, `Vec<u8>`, a type of \
            `esa_sdk::kinds`, or an `Option` of one of these"
)]
pub trait FieldType: Default {
    fn field(name: &str) -> Field;

    fn into_value(self) -> Value;

    /// None if the type cannot hold it exactly.
    fn from_value(value: Value) -> Option<Self>;

    /// Like [`from_value`](Self::from_value), with an error that names the field.
    fn fit(value: Value, name: &str) -> Result<Self> {
        let why = if value.is_null() { "it needs a value" } else { "it cannot hold this value" };
        Self::from_value(value).ok_or_else(|| Error::field(name, why))
    }

    /// Takes a field's value out of a record's.
    fn take(values: &mut Values, name: &str) -> Result<Self> {
        Self::fit(values.remove(name).unwrap_or(Value::Null), name)
    }

    /// Like [`take`](Self::take), for a field that a new record lacks.
    fn take_or_default(values: &mut Values, name: &str) -> Result<Self> {
        if values.get(name).is_some() { Self::take(values, name) } else { Ok(Self::default()) }
    }
}

/// The type of an [`Entity`](crate::Entity)'s key.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of a key",
    note = "every record has an ID: use `String`, an integer that fits `i64`, or `kinds::Uuid`"
)]
pub trait KeyType {
    fn id(&self) -> String;
}

impl<T: FieldType> FieldType for Option<T> {
    fn field(name: &str) -> Field {
        Field { required: false, ..T::field(name) }
    }

    fn into_value(self) -> Value {
        self.map_or(Value::Null, T::into_value)
    }

    fn from_value(value: Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

macro_rules! field_types {
    ($($type:ty => $kind:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl FieldType for $type {
            fn field(name: &str) -> Field {
                Field::new(name, Kind::$kind).required()
            }

            #[inline]
            fn into_value(self) -> Value {
                Value::$kind(self.into())
            }

            fn from_value(value: Value) -> Option<Self> {
                let Value::$kind(held) = value else { return None };
                held.try_into().ok()
            }
        }
    )*};
}

field_types!(
    bool => Boolean, f64 => Float, String => Text, Vec<u8> => Bytes, i8 => Integer, i16 => Integer,
    i32 => Integer, i64 => Integer, u8 => Integer, u16 => Integer, u32 => Integer
);

macro_rules! texts {
    ($($(#[$doc:meta])* $kind:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $kind(pub String);

        impl From<String> for $kind {
            fn from(text: String) -> Self {
                $kind(text)
            }
        }

        impl From<$kind> for String {
            fn from(value: $kind) -> Self {
                value.0
            }
        }

        field_types!($kind => $kind);
    )*};
}

texts! {
    /// `-12.50`
    Decimal;
    /// `2027-01-31`
    Date;
    /// `23:59:59`
    Time;
    /// `2027-01-31T23:59:59Z`
    Timestamp;
    /// Hexadecimal with hyphens.
    Uuid;
    /// One JSON document.
    Json;
}

macro_rules! key_types {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl KeyType for $type {
            fn id(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

key_types!(String, i8, i16, i32, i64, u8, u16, u32);

impl KeyType for Uuid {
    fn id(&self) -> String {
        self.0.clone()
    }
}
