//! Builds the columnar pages that listings cross in.

mod buffer;
mod columns;
pub(crate) mod rows;

use std::collections::BTreeMap;
use std::mem::take;

pub use columns::TextColumn;
use columns::ValueColumn;

use crate::bindings::pages::{Blobs, Page};
use crate::{ControlTime, Error, Kind, ListingEnd, Problem, Record, Reject, Result, Value};

/// One page of a listing, being filled.
///
/// [`push`](Self::push) takes whole records. The fast way allocates nothing for a record or a cell:
/// declare text columns once, then for each record add its ID and one cell to every column.
///
/// ```
/// use esa_sdk::{Kind, Listing, ListingEnd, PageBuilder, Scope};
///
/// let mut lines = "1,red\n2,".lines();
/// let listing = Listing::paged(move |page: &mut PageBuilder| {
///     let colour = page.declare("colour", Kind::Text);
///     while !page.is_full() {
///         let Some((id, text)) = lines.next().and_then(|line| line.split_once(',')) else {
///             return Ok(Some(ListingEnd::new(Scope::Complete)));
///         };
///         page.push_id(id);
///         page.columns()[colour].push_or_null(text);
///     }
///     Ok(None)
/// });
/// let records = esa_sdk::testing::drain(listing)?.records;
/// assert_eq!(records[0].values.text("colour"), Some("red"));
/// assert_eq!(records[1].values.get("colour"), Some(&esa_sdk::Value::Null));
/// # Ok::<(), esa_sdk::Error>(())
/// ```
///
/// A record that cannot cross becomes a reject: its ID is empty, a text is not UTF-8, a float is
/// NaN, or a value is of another kind than those above it.
#[derive(Default)]
pub struct PageBuilder {
    ids: Blobs,
    versions: Blobs,
    modified: Vec<Option<ControlTime>>,
    texts: Vec<TextColumn>,
    values: Vec<ValueColumn>,
    /// Where in `values` the next name probably is.
    hint: usize,
    /// The bytes of `values` and `rejects`.
    weight: usize,
    rejects: Vec<Reject>,
    /// By row.
    faults: BTreeMap<usize, Problem>,
    max_records: Option<usize>,
    closed: bool,
}

impl PageBuilder {
    /// The size at which a page is full.
    pub const TARGET_BYTES: usize = 512 << 10;

    /// Whether to stop adding records.
    #[inline]
    pub fn is_full(&self) -> bool {
        let cells = 1 + self.texts.len() + self.values.len();
        let texts: usize = self.texts.iter().map(TextColumn::bytes).sum();
        let fixed = self.ids.data.len() + self.versions.data.len() + self.weight;
        self.closed
            || fixed + texts + 4 * cells * self.len() >= Self::TARGET_BYTES
            || self.max_records.is_some_and(|max| self.len() + self.rejects.len() >= max)
    }

    /// Makes the page full as it is, so that long work without records is spread over calls.
    pub fn close(&mut self) {
        self.closed = true;
    }

    /// How many records it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds a whole record. It is absent from the declared text columns.
    pub fn push(&mut self, record: Record) {
        self.push_id(&record.id);
        self.set_revision(record.revision.version.as_deref(), record.revision.modified);
        self.texts.iter_mut().for_each(TextColumn::push_absent);
        record.values.into_iter().for_each(|(name, value)| self.set(&name, value));
    }

    /// Reports a record that exists and cannot be read. Give its ID only if certain.
    pub fn reject(&mut self, id: Option<String>, problem: Problem) {
        self.weight += 32 + id.as_ref().map_or(0, String::len) + problem.message.len();
        self.rejects.push(Reject { id, problem });
    }

    /// The index in [`columns`](Self::columns) of a text column, added unless it is there. Columns
    /// last for the whole listing. `kind` must be one that crosses as text.
    pub fn declare(&mut self, name: &str, kind: Kind) -> usize {
        self.texts.iter().position(|column| column.name() == name).unwrap_or_else(|| {
            self.texts.push(TextColumn::new(name, kind, self.ids.len()));
            self.texts.len() - 1
        })
    }

    /// The text columns, in the order they were declared.
    #[inline]
    pub fn columns(&mut self) -> &mut [TextColumn] {
        &mut self.texts
    }

    /// Adds a record by its ID. Every text column needs one cell for it.
    #[inline]
    pub fn push_id(&mut self, id: impl AsRef<[u8]>) {
        self.ids.push(id.as_ref());
    }

    /// Gives the newest record its version and modification time, once at most.
    #[inline]
    pub fn set_revision(&mut self, version: Option<&str>, modified: Option<ControlTime>) {
        let Some(row) = self.len().checked_sub(1) else { return };
        if let Some(version) = version.filter(|_| self.versions.len() <= row) {
            self.versions.pad(row);
            self.versions.push(version.as_bytes());
        }
        if modified.is_some() {
            self.modified.resize(row, None);
            self.modified.push(modified);
        }
    }

    /// Gives the newest record a value under a name that is not a declared text column.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        let Some(row) = self.len().checked_sub(1) else { return };
        let value = value.into();
        self.weight += value.weight();
        let count = self.values.len();
        let mut order = (self.hint..count).chain(0..self.hint.min(count));
        let index = order.find(|index| self.values[*index].name == name).unwrap_or_else(|| {
            self.values.push(ValueColumn::new(name));
            count
        });
        self.hint = index + 1;
        if let Err(problem) = self.values[index].set(row, value) {
            self.faults.entry(row).or_insert(problem);
        }
    }

    /// Turns the newest record into a reject. Every text column still needs its cell.
    pub fn fail(&mut self, problem: Problem) {
        if let Some(row) = self.len().checked_sub(1) {
            self.weight += problem.message.len();
            self.faults.entry(row).or_insert(problem);
        }
    }

    pub(crate) fn limit(&mut self, records: usize) {
        self.max_records = Some(records.max(1));
    }

    /// Hands over the page and starts the next.
    pub(crate) fn finish(&mut self, end: Option<ListingEnd>) -> Result<Page> {
        let count = self.len();
        let mut faults = take(&mut self.faults);
        let ids = self.ids.take_texts(|_| {});
        for row in ids.empty_ones() {
            faults.insert(row, Problem::new("the record's ID is empty, or is not UTF-8"));
        }
        if self.versions.len() > 0 {
            self.versions.pad(count);
        }
        if !self.modified.is_empty() {
            self.modified.resize(count, None);
        }
        let mut columns = Vec::with_capacity(self.texts.len() + self.values.len());
        for column in &mut self.texts {
            if self.values.iter().any(|other| other.name == column.name()) {
                return Err(Error::Fatal(format!("column `{}` is filled twice", column.name())));
            }
            columns.push(column.finish(count, &mut faults)?);
        }
        columns.extend(self.values.drain(..).map(|column| column.finish(count)));
        (self.weight, self.closed) = (0, false);
        let mut page = Page {
            ids,
            versions: self.versions.take_texts(|_| {}),
            modified: take(&mut self.modified),
            columns,
            rejects: take(&mut self.rejects),
            end,
        };
        rows::reject(&mut page, faults);
        Ok(page)
    }
}
