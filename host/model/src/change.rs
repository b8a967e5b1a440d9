//! What the sync core asks the store to write.

use crate::fingerprint::Baseline;
use crate::link::{Key, Link, LinkNo, Row, Side};
use crate::notes::Reversal;
use crate::page::{Blobs, Texts};
use crate::value::{Owned, Value};

/// One link's writes. They happen together or not at all.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The link as it shall be. A stored link's key follows its row, and is not taken from here.
    pub link: Link,
    pub fate: Fate,
    /// What the plan rests on. If that no longer holds, the change is stale.
    pub expect: Expect,
    /// Links that this one takes the place of.
    pub replaces: Vec<LinkNo>,
    pub row: RowWrite,
    /// Kept with the run, for undo. The store adds what only it knows: a deleted row's columns, and
    /// a created row's digest.
    pub reversals: Vec<Reversal>,
}

impl Change {
    /// Writes a stored link's notes, whatever has happened to its row.
    pub fn notes(link: Link) -> Change {
        Change {
            link,
            fate: Fate::NotesOnly,
            expect: Expect::default(),
            replaces: Vec::new(),
            row: RowWrite::None,
            reversals: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Save,
    NotesOnly,
    /// Saves a stored link whose row was not read.
    SaveUnseen,
    Forget,
}

/// A link's key and that key's row, as they were read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expect {
    pub key: Option<Key>,
    pub row: Option<Row>,
}

/// Columns are counted as in a [`Row`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum RowWrite {
    #[default]
    None,
    Insert(Vec<(usize, Owned)>),
    /// Puts a deleted row back, with all its columns by name.
    Reinsert(Vec<(String, Owned)>),
    Update {
        set: Vec<(usize, Owned)>,
        /// Columns that only adopt a system's spelling, which other systems need not hear of.
        quiet: Vec<usize>,
    },
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Applied(LinkNo),
    Stale,
    /// The database refused the row, for this reason.
    Refused(String),
}

/// Records for a table's first load, converted and fingerprinted.
#[derive(Debug, Default)]
pub struct LoadBatch {
    pub ids: Texts,
    pub digests: Vec<u64>,
    /// In their stored form.
    pub baselines: Blobs,
    /// What undo compares, to see whether a row has been edited since.
    pub undo_digests: Vec<u32>,
    /// Row after row.
    pub cells: Cells,
}

impl LoadBatch {
    /// Ends a row whose cells have been pushed.
    #[inline]
    pub fn link(&mut self, id: &str, digest: u64, baseline: &Baseline) {
        self.ids.push(id);
        self.digests.push(digest);
        self.undo_digests.push(baseline.digest(Side::Local));
        self.baselines.push_with(|bytes| baseline.encode(bytes));
    }
}

/// Many values without an allocation each.
#[derive(Debug, Default)]
pub struct Cells {
    cells: Vec<Cell>,
    texts: String,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(u32, u32),
    Bytes(u32, u32),
}

impl Cells {
    pub fn with_capacity(cells: usize, text: usize) -> Cells {
        let (cells, texts) = (Vec::with_capacity(cells), String::with_capacity(text));
        Cells { cells, texts, bytes: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, value: &Value) {
        self.cells.push(match value {
            Value::Null => Cell::Null,
            Value::Bool(b) => Cell::Bool(*b),
            Value::Int(i) => Cell::Int(*i),
            Value::Float(x) => Cell::Float(*x),
            Value::Text(text) => {
                let start = self.texts.len() as u32;
                self.texts.push_str(text);
                Cell::Text(start, self.texts.len() as u32)
            }
            Value::Bytes(bytes) => {
                let start = self.bytes.len() as u32;
                self.bytes.extend_from_slice(bytes);
                Cell::Bytes(start, self.bytes.len() as u32)
            }
        });
    }

    /// Takes back the values from `length` on.
    pub fn truncate(&mut self, length: usize) {
        self.cells.truncate(length);
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Value<'_> {
        match self.cells[index] {
            Cell::Null => Value::Null,
            Cell::Bool(b) => Value::Bool(b),
            Cell::Int(i) => Value::Int(i),
            Cell::Float(x) => Value::Float(x),
            Cell::Text(start, end) => self.texts[start as usize..end as usize].into(),
            Cell::Bytes(start, end) => {
                Value::Bytes(self.bytes[start as usize..end as usize].into())
            }
        }
    }
}
