//! A column, and the SQL that reads, compares and writes it.

use postgres_protocol::escape::escape_identifier;
use serde::Deserialize;

use crate::types::Type;

/// A row of `columns.sql`.
#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    /// The type as SQL.
    pub declared: String,
    /// The same without domains and limits, so that a cast to it neither rounds nor cuts.
    pub base: String,
    in_domain: bool,
    /// The operators of its type are on the search path.
    pub comparable: bool,
    /// Its collation orders text by the bytes of its UTF-8.
    pub bytewise: bool,
    pub not_null: bool,
    pub generated: bool,
    /// As SQL.
    pub default: Option<String>,
    pub identity: bool,
    /// The one whose next number is its whole default, as SQL.
    pub sequence: Option<String>,
    /// The role may move that sequence.
    pub may_advance: bool,
    /// The role may evaluate the default by itself.
    pub may_draw: bool,
    /// A trigger could fill it in.
    triggered: bool,
    pub may_insert: bool,
    pub may_update: bool,
}

impl Column {
    /// An insert must give it.
    pub fn is_required(&self) -> bool {
        self.not_null && self.default.is_none() && !self.triggered
    }

    pub fn quoted(&self) -> String {
        escape_identifier(&self.name)
    }

    /// Its value in the table `t`. A domain over an enum has no operators of its own.
    pub fn value(&self) -> String {
        match self.in_domain {
            true => format!("t.{}::{}", self.quoted(), self.base),
            false => format!("t.{}", self.quoted()),
        }
    }

    /// An item of a select list, for [`Type::spell`].
    pub fn selected(&self) -> String {
        self.ty.select(&self.value())
    }

    /// The value for which `text` is what [`Type::spell`] gives.
    pub fn parsed(&self, text: &str) -> String {
        match self.ty {
            Type::Array(_) => format!(
                "(SELECT v FROM json_to_record(json_build_object('v', {text}::json)) AS r (v {}))",
                self.base
            ),
            _ => format!("{text}::{}", self.base),
        }
    }
}
