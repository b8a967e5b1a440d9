//! What an adapter says about itself and its system. `wit/metadata.wit` documents each item.

use serde::Serialize;

use crate::value::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunMode {
    Manual,
    SyncActions,
    ExternalTriggered,
}

impl std::fmt::Display for RunMode {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            RunMode::Manual => "manual",
            RunMode::SyncActions => "sync-actions",
            RunMode::ExternalTriggered => "external-triggered",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Operations {
    pub create: bool,
    pub update: bool,
    pub delete: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Structure {
    pub name: String,
    pub label: String,
    pub origin: String,
    pub operations: Operations,
    pub locks: bool,
    pub idempotent_create: bool,
    pub timestamped: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Field {
    pub name: String,
    pub label: String,
    pub kind: Kind,
    pub required: bool,
    pub identifying: bool,
    pub settable_on_create: bool,
    pub settable_on_update: bool,
    pub max_length: Option<u32>,
    pub empty_is_null: bool,
    pub untyped: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Relation {
    pub name: String,
    pub label: String,
    pub target: String,
    pub multiple: bool,
    pub required: bool,
    pub postponable: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Collection {
    pub name: String,
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum ParameterValue {
    Text(String),
    Int(i64),
    Float(f64),
    Bool(bool),
    /// A JSON object.
    Table(String),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ParameterKind {
    Text,
    Int,
    Float,
    Bool,
    Choice(Vec<String>),
    Table,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Parameter {
    pub name: String,
    pub label: String,
    pub hint: String,
    pub kind: ParameterKind,
    pub repeated: bool,
    pub required: bool,
    pub secret: bool,
    pub default: Vec<ParameterValue>,
}
