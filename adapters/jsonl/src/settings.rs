//! The fields that the configuration declares.

use std::collections::BTreeMap;

use esa_adapter_files::settings::Options;
use esa_sdk::{Kind, Parameter, ParameterKind};
use serde::Deserialize;

/// Named as a mapping's `types` are.
const KINDS: [(&str, Kind); 10] = [
    ("text", Kind::Text),
    ("int", Kind::Integer),
    ("float", Kind::Float),
    ("decimal", Kind::Decimal),
    ("bool", Kind::Boolean),
    ("date", Kind::Date),
    ("time", Kind::Time),
    ("timestamp", Kind::Timestamp),
    ("uuid", Kind::Uuid),
    ("json", Kind::Json),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Given {
    #[serde(default)]
    fields: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub fields: BTreeMap<String, Kind>,
}

impl Options for Settings {
    type Given = Given;

    fn describe() -> Vec<Parameter> {
        let hint = "Fields that no line has yet, or whose type is to be another: visits = \"int\".";
        vec![Parameter::new("fields", ParameterKind::Table).label("Fields").hint(hint)]
    }

    fn with(mut self, given: Given) -> Result<Settings, String> {
        for (name, word) in given.fields {
            let (_, kind) = KINDS.iter().find(|(known, _)| *known == word).ok_or_else(|| {
                let known = KINDS.map(|(word, _)| word).join(", ");
                format!("fields.{name} is {word:?}; give one of {known}")
            })?;
            self.fields.insert(name, *kind);
        }
        Ok(self)
    }
}
