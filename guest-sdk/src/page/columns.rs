//! The columns of a page that is being filled.

use std::collections::BTreeMap;
use std::mem::{discriminant, take};
use std::ops::Range;

use crate::bindings::pages::{Blobs, Column, ColumnData, Texts};
use crate::bindings::types::{self as wire, Scalar};
use crate::{Error, Kind, Problem, Result, Value};

const PRESENT: u8 = 0;
pub(super) const NULL: u8 = 1;
pub(super) const ABSENT: u8 = 2;

/// Matches the buffer of any column that crosses as text.
macro_rules! any_texts {
    ($texts:pat) => {
        ColumnData::Decimal($texts)
            | ColumnData::Text($texts)
            | ColumnData::Date($texts)
            | ColumnData::Time($texts)
            | ColumnData::Timestamp($texts)
            | ColumnData::Uuid($texts)
            | ColumnData::Json($texts)
    };
}
pub(super) use any_texts;

fn spelled(kind: Kind, texts: Texts) -> Option<ColumnData> {
    Some(match kind {
        Kind::Decimal => ColumnData::Decimal(texts),
        Kind::Text => ColumnData::Text(texts),
        Kind::Date => ColumnData::Date(texts),
        Kind::Time => ColumnData::Time(texts),
        Kind::Timestamp => ColumnData::Timestamp(texts),
        Kind::Uuid => ColumnData::Uuid(texts),
        Kind::Json => ColumnData::Json(texts),
        Kind::Boolean | Kind::Integer | Kind::Float | Kind::Bytes => return None,
    })
}

/// A column whose cells are appended to one buffer, and checked for UTF-8 once for each page.
pub struct TextColumn {
    name: String,
    kind: Kind,
    cells: Blobs,
    /// Reaches only as far as the last cell that is not present, so that the others cost nothing.
    marks: Vec<u8>,
}

impl TextColumn {
    pub(super) fn new(name: &str, kind: Kind, rows_before: usize) -> Self {
        let mut cells = Blobs::default();
        cells.pad(rows_before);
        TextColumn { name: name.to_owned(), kind, cells, marks: vec![ABSENT; rows_before] }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds a cell, given as text or as bytes of UTF-8.
    #[inline]
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.cells.push(text.as_ref());
    }

    /// Adds the cell `source[span]`. For short cells of a long source it is the fastest way.
    #[inline(always)]
    pub fn push_span(&mut self, source: &[u8], span: Range<usize>) {
        self.cells.push_span(source, span);
    }

    /// Adds a cell, which is null if it is empty.
    #[inline]
    pub fn push_or_null(&mut self, text: impl AsRef<[u8]>) {
        match text.as_ref() {
            [] => self.push_null(),
            text => self.cells.push(text),
        }
    }

    /// Adds the cell that `write` appends to the buffer. It must leave earlier bytes alone.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.cells.push_with(write);
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.push_marked(NULL);
    }

    /// Adds a cell that says nothing: the host keeps the value that it has.
    #[inline]
    pub fn push_absent(&mut self) {
        self.push_marked(ABSENT);
    }

    fn push_marked(&mut self, mark: u8) {
        self.marks.resize(self.cells.len(), PRESENT);
        self.marks.push(mark);
        self.cells.push_with(|_| {});
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.cells.data.len()
    }

    pub(super) fn finish(
        &mut self,
        count: usize,
        faults: &mut BTreeMap<usize, Problem>,
    ) -> Result<Column> {
        let TextColumn { name, kind, cells, marks } = self;
        if cells.len() != count {
            let cells = cells.len();
            return Err(Error::Fatal(format!("column `{name}` has {cells} cells for {count} IDs")));
        }
        if !marks.is_empty() {
            marks.resize(count, PRESENT);
        }
        let texts = cells.take_texts(|row| {
            faults.entry(row).or_insert_with(|| Problem::in_field(name, "the text is not UTF-8"));
        });
        let data = spelled(*kind, texts).ok_or_else(|| {
            Error::Fatal(format!("column `{name}` is declared as {kind:?}, which is not text"))
        })?;
        Ok(Column { name: name.clone(), marks: take(marks), data })
    }
}

/// A column that takes its type from its first value that is not null.
pub(super) struct ValueColumn {
    pub name: String,
    marks: Vec<u8>,
    data: Option<ColumnData>,
}

impl ValueColumn {
    pub fn new(name: &str) -> Self {
        ValueColumn { name: name.to_owned(), marks: Vec::new(), data: None }
    }

    pub fn set(&mut self, row: usize, value: Value) -> Result<(), Problem> {
        if self.marks.len() > row {
            return Err(Problem::in_field(&self.name, "the record has two values of this name"));
        }
        self.marks.resize(row, ABSENT);
        if value.is_null() {
            self.marks.push(NULL);
            return Ok(());
        }
        let empty = empty_like(&value);
        let kind = discriminant(&empty);
        let data = self.data.get_or_insert(empty);
        if discriminant(data) != kind {
            let message = "the value is of another kind than in the records before it";
            return Err(Problem::in_field(&self.name, message));
        }
        pad(data, row);
        match (data, value.as_text()) {
            (any_texts!(all), Some(text)) => all.push(text),
            (data, _) => append(data, value.into_wire(&self.name)?),
        }
        self.marks.push(PRESENT);
        Ok(())
    }

    pub fn finish(mut self, count: usize) -> Column {
        self.marks.resize(count, ABSENT);
        if self.marks.iter().all(|mark| *mark == PRESENT) {
            self.marks.clear();
        }
        // A null's type means nothing.
        let mut data = self.data.unwrap_or_else(|| ColumnData::Text(Texts::default()));
        pad(&mut data, count);
        Column { name: self.name, marks: self.marks, data }
    }
}

fn empty_like(value: &Value) -> ColumnData {
    match value {
        Value::Boolean(_) => ColumnData::Boolean(Vec::new()),
        Value::Integer(_) => ColumnData::Integer(Vec::new()),
        Value::Float(_) => ColumnData::Float(Vec::new()),
        Value::Bytes(_) => ColumnData::Bytes(Blobs::default()),
        Value::Relation(_) => ColumnData::Relation(Vec::new()),
        Value::Collection(_) => ColumnData::Collection(Vec::new()),
        other => (other.kind().and_then(|kind| spelled(kind, Texts::default())))
            .unwrap_or_else(|| ColumnData::Text(Texts::default())),
    }
}

/// Adds placeholders until there are `count` entries.
fn pad(data: &mut ColumnData, count: usize) {
    match data {
        ColumnData::Boolean(all) => all.resize(count, 0),
        ColumnData::Integer(all) => all.resize(count, 0),
        ColumnData::Float(all) => all.resize(count, 0.0),
        ColumnData::Bytes(all) => all.pad(count),
        any_texts!(all) => all.ends.resize(count, all.data.len() as u32),
        ColumnData::Relation(all) => all.resize(count, Vec::new()),
        ColumnData::Collection(all) => all.resize(count, Vec::new()),
    }
}

/// Adds a value that is not text to a column that [`empty_like`] made for its kind.
fn append(data: &mut ColumnData, value: wire::Value) {
    use wire::Value::{Collection, Relation, Scalar as Of};
    match (data, value) {
        (ColumnData::Boolean(all), Of(Scalar::Boolean(flag))) => all.push(flag.into()),
        (ColumnData::Integer(all), Of(Scalar::Integer(number))) => all.push(number),
        (ColumnData::Float(all), Of(Scalar::Float(number))) => all.push(number),
        (ColumnData::Bytes(all), Of(Scalar::Bytes(bytes))) => all.push(&bytes),
        (ColumnData::Relation(all), Relation(ids)) => all.push(ids),
        (ColumnData::Collection(all), Collection(children)) => all.push(children),
        _ => unreachable!("the caller compared the kinds"),
    }
}
