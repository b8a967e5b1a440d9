//! What the configuration can say of one field, of a child table, and of a mapping's hooks.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, de::value::MapAccessDeserializer};

use crate::convert::{self, Formats, Refusal, Spelling, UuidForm};
use crate::mapping::Direction;
use crate::value::{Kind, Owned, Value};

/// A value that is written in the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Constant(pub Owned);

impl TryFrom<serde_json::Value> for Constant {
    type Error = &'static str;

    fn try_from(json: serde_json::Value) -> Result<Self, Self::Error> {
        use serde_json::Value as Json;
        let value = match json {
            Json::Bool(truth) => Some(Value::Bool(truth)),
            Json::Number(n) => n.as_i64().map(Value::Int).or(n.as_f64().map(Value::Float)),
            Json::String(text) => Some(text.into()),
            // This is how the `toml` crate hands over a date or time.
            Json::Object(only) => only
                .get("$__toml_private_datetime")
                .and_then(Json::as_str)
                .map(|t| t.to_owned().into()),
            Json::Null | Json::Array(_) => None,
        };
        value.map(Constant).ok_or("expected a text, a number, a boolean or a date")
    }
}

/// What a new row's column is given.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a value, { uuid = \"FORM\" } or { time = \"now\" }"
)]
pub enum Initial {
    Constant(Constant),
    Uuid {
        /// A new UUID, in this form.
        uuid: UuidForm,
    },
    Time {
        /// The time at which the row is made.
        time: Now,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Now {
    Now,
}

impl Initial {
    pub fn value(&self) -> Owned {
        match self {
            Initial::Constant(Constant(value)) => value.clone(),
            Initial::Uuid { uuid } => {
                uuid.spell(&uuid::Uuid::new_v4().to_string()).map_or(Value::Null, Value::from)
            }
            Initial::Time { .. } => format!("{:.0}", jiff::Timestamp::now()).into(),
        }
    }

    /// The type of a column that is made for it.
    pub fn kind(&self) -> Kind {
        match self {
            Initial::Constant(Constant(Value::Bool(_))) => Kind::Bool,
            Initial::Constant(Constant(Value::Int(_))) => Kind::Int,
            Initial::Constant(Constant(Value::Float(_))) => Kind::Decimal,
            Initial::Time { .. } => Kind::Timestamp,
            _ => Kind::Text,
        }
    }

    /// The same for a column of type `kind`, if that can hold it.
    pub fn typed(&self, kind: Kind) -> Result<Initial, Refusal> {
        let value = convert::read(self.value(), kind, &Spelling::default())?;
        Ok(match self {
            Initial::Constant(_) => Initial::Constant(Constant(value)),
            Initial::Uuid { .. } if kind == Kind::Uuid => Initial::Uuid { uuid: UuidForm::Hyphens },
            other => other.clone(),
        })
    }
}

/// One constant, or a list of them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Constants(pub Vec<Owned>);

impl TryFrom<serde_json::Value> for Constants {
    type Error = &'static str;

    fn try_from(json: serde_json::Value) -> Result<Self, Self::Error> {
        let all = match json {
            serde_json::Value::Array(all) if all.is_empty() => return Err("the list is empty"),
            serde_json::Value::Array(all) => all,
            one => vec![one],
        };
        all.into_iter()
            .map(|one| Ok(Constant::try_from(one)?.0))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

/// An entry of `fields`: a field's name, or a table of these.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(rename = "FieldRule", extend("type" = ["string", "object"]))]
pub struct FieldRule {
    /// The column's own name if it is left out.
    pub field: Option<String>,
    /// Which way this field goes, in a two-way mapping.
    pub direction: Option<Direction>,
    /// The part of a JSON field that the column holds.
    pub pointer: Option<String>,
    /// The column's value to the field's. Of several, the first is pushed.
    pub values: IndexMap<String, Constants>,
    /// How the system spells this field.
    pub formats: Formats,
    /// How a text column spells the UUIDs that it holds.
    pub stored_uuid: Option<UuidForm>,
    /// The table whose key the column holds.
    pub table: Option<String>,
    /// The column of that table whose value the field holds. Without it, the field holds a record's ID.
    pub by: Option<String>,
    /// Columns of that table, and the members that they become in a nested object.
    pub embed: Option<IndexMap<String, String>>,
    /// The column holds the system's own IDs, untranslated.
    pub ids: bool,
}

impl FieldRule {
    pub fn named(field: &str) -> Self {
        FieldRule { field: Some(field.to_owned()), ..FieldRule::default() }
    }
}

/// By hand, because an untagged enum would lose the place and the cause of a mistake.
impl<'de> Deserialize<'de> for FieldRule {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct NameOrTable;
        impl<'de> Visitor<'de> for NameOrTable {
            type Value = FieldRule;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a field's name, or { field = \"NAME\", … }")
            }

            fn visit_str<E: de::Error>(self, field: &str) -> Result<FieldRule, E> {
                Ok(FieldRule::named(field))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<FieldRule, A::Error> {
                FieldRule::deserialize(MapAccessDeserializer::new(map))
            }
        }
        input.deserialize_any(NameOrTable)
    }
}

/// An entry of `collections`: a table whose rows are one value of their parent.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CollectionRule {
    /// The child table's own name if it is left out.
    pub field: Option<String>,
    /// Which way the children go, in a two-way mapping.
    pub direction: Option<Direction>,
    /// The column that holds the parent's key. Without it, the one with a foreign key to the parent.
    pub parent: Option<String>,
    /// The field of each column, for children that are objects.
    pub fields: IndexMap<String, FieldRule>,
    /// In place of `fields`, for a list of plain values or of references.
    pub column: Option<String>,
    /// The table whose key `column` holds.
    pub table: Option<String>,
    /// The column of that table whose value the system has.
    pub by: Option<String>,
    /// The columns that tell a changed child from a new one.
    pub identify: Option<Vec<String>>,
    /// For a new child's unmapped columns.
    pub on_create: IndexMap<String, Initial>,
}

/// Values for what a new row or record would otherwise leave empty.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OnCreate {
    /// For a new row.
    pub columns: IndexMap<String, Initial>,
    /// For a new record.
    pub fields: IndexMap<String, Constant>,
}

/// Which of its system's hooks a mapping calls. They see and set only what is named here or mapped.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HookUses {
    /// Columns that a hook computes from the record.
    pub compute_columns: Vec<String>,
    /// Fields that a hook computes from the row.
    pub compute_fields: Vec<String>,
    /// Fields that are pushed only where the hook agrees.
    pub is_exported: Vec<String>,
    /// The columns that a hook may set in a new row.
    pub initialise: Vec<String>,
    /// Lets a hook pick a new record's row among those that match.
    pub choose_row: bool,
    /// Lets a hook say that a record stands for its own deletion.
    pub means_deletion: bool,
    /// The columns that a hook may set after each write, which can be none.
    pub after_write: Option<Vec<String>>,
    /// Unmapped fields that the hooks see.
    pub read_fields: Vec<String>,
    /// Unmapped columns that the hooks see.
    pub read_columns: Vec<String>,
}

impl HookUses {
    pub fn is_empty(&self) -> bool {
        *self == HookUses::default()
    }
}
