//! What requests need of a database: transactions, and statements on integers, texts and bytes.

use anyhow::{Result, anyhow};

#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Int(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl From<u64> for Arg<'_> {
    fn from(number: u64) -> Self {
        Arg::Int(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<std::time::Duration> for Arg<'_> {
    fn from(time: std::time::Duration) -> Self {
        (time.as_micros() as u64).into()
    }
}

impl<'a> From<&'a str> for Arg<'a> {
    fn from(text: &'a str) -> Self {
        Arg::Text(text)
    }
}

/// A value of a result: a 64-bit integer, or the bytes of a text or a blob.
pub enum Found {
    Null,
    Int(i64),
    Bytes(Vec<u8>),
}

impl Found {
    pub fn int(&self) -> Option<i64> {
        if let Found::Int(number) = self { Some(*number) } else { None }
    }

    pub fn count(&self) -> u64 {
        self.int().unwrap_or_default() as u64
    }

    pub fn bytes(self) -> Option<Vec<u8>> {
        if let Found::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn text(self) -> Option<String> {
        self.bytes().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// An open transaction. Parameters are written `$1`, `$2` and so on. Each database has its own SQL
/// for `{NOW}`, for `{LOCK}` and `{SKIP_LOCKED}` behind a select, and for `{PAYLOAD_SIZE}`.
pub trait Transaction {
    fn select(&self, sql: &str, args: &[Arg]) -> Result<Vec<Vec<Found>>>;
    /// Answers with how many rows it changed.
    fn execute(&self, sql: &str, args: &[Arg]) -> Result<u64>;
}

impl dyn Transaction + '_ {
    pub fn rows<const N: usize>(&self, sql: &str, args: &[Arg]) -> Result<Vec<[Found; N]>> {
        let sized = |row: Vec<Found>| row.try_into().map_err(|_| anyhow!("not {N} columns: {sql}"));
        self.select(sql, args)?.into_iter().map(sized).collect()
    }

    pub fn row<const N: usize>(&self, sql: &str, args: &[Arg]) -> Result<Option<[Found; N]>> {
        Ok(self.rows(sql, args)?.pop())
    }

    pub fn numbers(&self, sql: &str, args: &[Arg]) -> Result<Vec<u64>> {
        Ok(self.rows(sql, args)?.iter().map(|[number]| number.count()).collect())
    }

    pub fn exists(&self, sql: &str, args: &[Arg]) -> Result<bool> {
        Ok(!self.select(&format!("{sql} LIMIT 1"), args)?.is_empty())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    /// A power cut may take it back, unless a durable commit follows.
    Write,
    Durable,
}

pub trait Dialect: Send + Sync + 'static {
    /// `work` may be run more than once.
    fn transact<T>(
        &self,
        intent: Intent,
        work: impl FnMut(&dyn Transaction) -> Result<T>,
    ) -> Result<T>;
}

pub fn fill(sql: &str, words: &[(&str, &str)]) -> String {
    words.iter().fold(sql.to_owned(), |sql, (word, meaning)| sql.replace(word, meaning))
}

/// A message as both databases can hold it.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
