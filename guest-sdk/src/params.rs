//! Reads parameters as any type that serde can make: numbers, texts, enums for choices, and structs
//! for tables. A value that does not fit is [`Error::ConfigurationInvalid`], naming the parameter.

use serde::de::DeserializeOwned;

use crate::helper::host;
use crate::{Error, Parameter, ParameterKind, ParameterValue, Result};

/// A struct whose fields are an adapter's parameters. Derive it.
///
/// ```
/// use esa_sdk::{Parameters, testing};
///
/// #[derive(Parameters)]
/// struct Api {
///     /// A doc comment is the hint that `esa init` and `esa inspect` show.
///     #[esa(origin)]
///     base_url: String,
///     #[esa(default = 100)]
///     page_size: usize,
///     region: Option<String>,
/// }
///
/// testing::set_parameter("base_url", "https://example.com");
/// testing::set_parameter("page_size", 20);
/// assert_eq!(Api::from_params()?.page_size, 20);
/// # Ok::<(), esa_sdk::Error>(())
/// ```
///
/// A parameter is required unless it is an `Option`, is a `Vec` or has a default.
///
/// | `#[esa(…)]` | Means |
/// | --- | --- |
/// | `name = "…"` | What the configuration calls it |
/// | `default = …` | Its value if none is given |
/// | `secret` | It is given by reference, and never shown |
/// | `origin` | It decides where the records live, so the host stops when it changes |
/// | `skip` | The field is the adapter's own state, and starts each cycle as its `Default` |
#[diagnostic::on_unimplemented(note = "put `#[derive(Parameters)]` on `{Self}`")]
pub trait Parameters: Sized {
    /// The names of those that make a structure's [`origin`](crate::Structure::origin).
    const ORIGIN: &'static [&'static str];

    /// For [`Adapter::parameters`](crate::Adapter::parameters).
    fn declared() -> Vec<Parameter>;

    fn from_params() -> Result<Self>;
}

/// The type of a field of [`Parameters`]. Implement it for an enum that is a choice, or for a struct
/// that is a table.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of a parameter",
    note = "use `String`, `bool`, a number, or an `Option` or `Vec` of one; \
            mark a field that is no parameter with `#[esa(skip)]`"
)]
pub trait ParameterType: DeserializeOwned {
    fn declare(name: &str) -> Parameter;

    fn read(name: &str) -> Result<Self> {
        get(name)
    }
}

macro_rules! parameter_types {
    ($($kind:ident: $($type:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl ParameterType for $type {
            fn declare(name: &str) -> Parameter {
                Parameter::new(name, ParameterKind::$kind).required()
            }
        }
    )*)*};
}

parameter_types! {
    Text: String;
    Integer: i8, i16, i32, i64, u8, u16, u32, u64, usize;
    Float: f64;
    Boolean: bool;
    Table: crate::http::Paging;
}

impl<T: ParameterType> ParameterType for Option<T> {
    fn declare(name: &str) -> Parameter {
        Parameter { required: false, ..T::declare(name) }
    }

    fn read(name: &str) -> Result<Self> {
        (!host::get_parameter(name).is_empty()).then(|| T::read(name)).transpose()
    }
}

impl<T: ParameterType> ParameterType for Vec<T> {
    fn declare(name: &str) -> Parameter {
        Option::<T>::declare(name).repeated()
    }

    fn read(name: &str) -> Result<Self> {
        all(name)
    }
}

/// The values of these parameters as one text, which is the same in every version of the SDK.
pub(crate) fn spelled(names: &[&str]) -> Result<String> {
    let spell = |name: &&str| {
        let values = all::<serde_json::Value>(name)?;
        let values: Vec<String> = values.iter().map(ToString::to_string).collect();
        Ok(format!("{name} = {}", values.join(", ")))
    };
    Ok(names.iter().map(spell).collect::<Result<Vec<_>>>()?.join("; "))
}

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
