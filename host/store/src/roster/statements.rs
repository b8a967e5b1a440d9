//! What the roster needs of a database: single statements on integers, texts and bytes.

use anyhow::{Result, anyhow};
use esa_model::link::{Key, Row};
use esa_model::store::{Lease, Store};
use esa_model::table::Layout;

use super::Watch;

pub enum Cell {
    Null,
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl Cell {
    pub fn int(self) -> Option<i64> {
        if let Cell::Int(number) = self { Some(number) } else { None }
    }

    pub fn text(self) -> Option<String> {
        if let Cell::Text(text) = self { Some(text) } else { None }
    }
}

impl From<i64> for Cell {
    fn from(number: i64) -> Cell {
        Cell::Int(number)
    }
}

impl From<u64> for Cell {
    fn from(number: u64) -> Cell {
        Cell::Int(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Cell {
        Cell::Text(text.to_owned())
    }
}

/// Parameters are written `$1`, `$2` and so on.
pub trait Backend: Store {
    fn select(&self, sql: &str, params: &[Cell]) -> Result<Vec<Vec<Cell>>>;
    /// Answers with how many rows it changed. That survives a power cut.
    fn write(&self, sql: &str, params: &[Cell]) -> Result<u64>;
    /// Like [`Backend::write`], for what a power cut may take back.
    fn jot(&self, sql: &str, params: &[Cell]) -> Result<u64>;

    /// The table with each lease's `name` and `fence`.
    fn fences(&self) -> &'static str;
    /// A query of the names of the triggers that note deletions, such as `esa_1_delete`.
    fn triggers(&self) -> &'static str;
    /// Two expressions: the `stamp` and the `oldest` of a mapping's [`Queue`](super::Queue).
    fn glance(&self, mapping: i64) -> String;
    /// Rows by their keys. A table or a column that has gone reads as empty.
    fn rows_by_key(&self, layout: &Layout, keys: &[&Key]) -> Result<Vec<Option<Row>>>;
    fn try_lease(&self, name: &str) -> Result<Option<Lease>>;
    fn watch(&self) -> Result<Box<dyn Watch>>;
}

impl dyn Backend {
    pub fn rows<const N: usize>(&self, sql: &str, params: &[Cell]) -> Result<Vec<[Cell; N]>> {
        let sized = |row: Vec<Cell>| row.try_into().map_err(|_| anyhow!("not {N} columns: {sql}"));
        self.select(sql, params)?.into_iter().map(sized).collect()
    }
}
