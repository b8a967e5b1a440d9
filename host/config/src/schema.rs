//! The JSON Schema of `esa.toml`, for editors.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;

use crate::Config;

/// It knows keys and types. What depends on other keys, an adapter or a database is left to `esa check`.
pub fn schema() -> Schema {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    settings.into_generator().into_root_schema_for::<Config>()
}

/// TOML has no null, and an editor would offer one for every key that can be left out.
fn without_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(|default| default.is_null()) {
        schema.remove("default");
    }
    for keyword in ["type", "anyOf"] {
        if let Some(choices) = schema.get_mut(keyword).and_then(|all| all.as_array_mut()) {
            choices.retain(|choice| choice.get("type").unwrap_or(choice) != "null");
        }
    }
}
