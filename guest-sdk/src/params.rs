//! Reads parameters as any type that serde can make: numbers, texts, enums for choices, and structs
//! for tables. A value that does not fit is [`Error::ConfigurationInvalid`], naming the parameter.

use serde::de::DeserializeOwned;

use crate::helper::host;
use crate::{Error, ParameterValue, Result};

/// A parameter that is required or has a default.
pub fn get<T: DeserializeOwned>(name: &str) -> Result<T> {
    optional(name)?.ok_or_else(|| Error::configuration(format_args!("`params.{name}` is missing")))
}

/// A parameter that may have no value.
pub fn optional<T: DeserializeOwned>(name: &str) -> Result<Option<T>> {
    let mut values = all(name)?;
    if values.len() > 1 {
        return Err(Error::configuration(format_args!("`params.{name}` takes one value")));
    }
    Ok(values.pop())
}

/// The values of a repeated parameter.
pub fn all<T: DeserializeOwned>(name: &str) -> Result<Vec<T>> {
    let read = |value| match value {
        ParameterValue::Text(text) => serde_json::from_value(text.into()),
        ParameterValue::Integer(number) => serde_json::from_value(number.into()),
        ParameterValue::Float(number) => serde_json::from_value(number.into()),
        ParameterValue::Boolean(flag) => serde_json::from_value(flag.into()),
        // By way of a value, as a line and column in JSON would mislead someone who wrote TOML.
        ParameterValue::Table(json) => serde_json::from_str(&json).and_then(serde_json::from_value),
    };
    let values = host::get_parameter(name).into_iter().map(read).collect::<Result<_, _>>();
    values.map_err(|error| Error::configuration(format_args!("`params.{name}`: {error}")))
}
