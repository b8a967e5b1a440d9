//! JSON Schemas of the settings that are read by code of their own. The others derive theirs.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::grants::{MaybeSecret, SecretRef, Tls};
use crate::limits::{self, Count, Limits, Period, Size};
use crate::rule::{Constant, Constants};

macro_rules! schemas {
    ($($setting:ident: |$generator:pat_param| $schema:expr;)*) => {$(
        impl JsonSchema for $setting {
            fn schema_name() -> Cow<'static, str> {
                stringify!($setting).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

schemas! {
    Limits: |generator| limits::Given::json_schema(generator);
    Count: |_| json_schema!({"type": "integer", "minimum": 1});
    Size: |_| json_schema!({"type": ["integer", "string"], "minimum": 1, "examples": ["256 MiB"]});
    Period: |_| json_schema!({"type": "string", "examples": ["60s", "1h 30m", "7d"]});
    Tls: |_| json_schema!({"enum": [false, true, "upgrade"]});
    SecretRef: |_| json_schema!({
        "type": "object",
        "properties": {
            "env": {"type": "string", "description": "The environment variable that holds it."},
            "file": {"type": "string", "description": "The file that holds it."},
        },
        "additionalProperties": false,
        "minProperties": 1,
        "maxProperties": 1,
    });
    MaybeSecret: |generator| json_schema!({
        "anyOf": [{"type": "string"}, generator.subschema_for::<SecretRef>()],
    });
    Constant: |_| json_schema!({"type": ["string", "number", "boolean"]});
    Constants: |generator| {
        let one = generator.subschema_for::<Constant>();
        json_schema!({"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]})
    };
}
