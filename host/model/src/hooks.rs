//! A system's hooks as the sync core sees them. `wit/hooks.wit` documents each method.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::link::Side;
use crate::notes::Operation;
use crate::record::Scalar;

/// The `hooks` setting of a system.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HookComponent {
    /// The path of a `.wasm` file.
    pub component: String,
    /// The SHA-256 of the `.wasm` file, from `esa inspect`. Any other file is refused.
    pub sha256: Option<String>,
    /// Handed to it when it starts.
    #[serde(default)]
    pub params: serde_json::Map<String, serde_json::Value>,
}

/// A record's fields or a row's columns, by name.
pub type Values = Vec<(String, Scalar)>;

/// Exactly one answer for each item, or why that item fails. An outer error fails the run.
pub type Answers<T> = Result<Vec<Result<T, String>>>;

/// A record without a row, and the rows that have its identifying values.
#[derive(Clone, Debug)]
pub struct Choice {
    pub record: Values,
    pub rows: Vec<Values>,
}

/// A write that has happened.
#[derive(Clone, Debug)]
pub struct Written {
    pub side: Side,
    pub operation: Operation,
    /// The row's key, as text.
    pub key: Option<String>,
    pub id: Option<String>,
    /// As it is now. Empty if it has been deleted.
    pub row: Values,
}

/// Makes instances of one system's hooks, which have no grants.
pub trait HookLauncher: Sync {
    fn launch(&self) -> Result<Box<dyn Hooks>>;
}

/// One running instance. A hook that its component does not have is an error that names it.
pub trait Hooks: Send {
    fn compute_column(&mut self, table: &str, column: &str, records: &[Values]) -> Answers<Scalar>;
    fn compute_field(&mut self, table: &str, field: &str, rows: &[Values]) -> Answers<Scalar>;
    fn is_exported(&mut self, table: &str, field: &str, rows: &[Values]) -> Answers<bool>;
    /// Columns for the rows that these records are about to become.
    fn initialise(&mut self, table: &str, records: &[Values]) -> Answers<Values>;
    /// An index into each choice's rows, or none if the record is new.
    fn choose_row(&mut self, table: &str, choices: &[Choice]) -> Answers<Option<usize>>;
    fn means_deletion(&mut self, table: &str, records: &[Values]) -> Answers<bool>;
    /// Columns to set in each row.
    fn after_write(&mut self, table: &str, writes: &[Written]) -> Answers<Values>;
}
