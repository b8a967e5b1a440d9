//! Records in bulk, as columns. `wit/pages.wit` documents each item.
//!
//! Pages come from untrusted code, so the constructors check every length and offset, and the
//! accessors can then index freely.

use serde::{Deserialize, Serialize};

use crate::record::{Child, Micros, Problem, Revision, flatten_children, flatten_ids};
use crate::value::{Kind, Value};

/// What is wrong with the shape of a page.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

fn check_ends(ends: &[u32], length: usize) -> Result<(), Malformed> {
    if !ends.is_sorted() {
        return Err(Malformed("offsets run backwards".into()));
    }
    let last = ends.last().map_or(0, |end| *end as usize);
    if last != length {
        return Err(Malformed(format!("offsets end at {last} in a buffer of {length} bytes")));
    }
    Ok(())
}

#[inline]
fn span(ends: &[u32], index: usize) -> std::ops::Range<usize> {
    let start = if index == 0 { 0 } else { ends[index - 1] };
    start as usize..ends[index] as usize
}

/// Many texts in one buffer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Texts {
    data: String,
    ends: Vec<u32>,
}

impl Texts {
    pub fn new(data: String, ends: Vec<u32>) -> Result<Self, Malformed> {
        check_ends(&ends, data.len())?;
        if !ends.iter().all(|end| data.is_char_boundary(*end as usize)) {
            return Err(Malformed("an offset splits a character".into()));
        }
        Ok(Texts { data, ends })
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &str {
        &self.data[span(&self.ends, index)]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn push(&mut self, text: &str) {
        self.data.push_str(text);
        self.ends.push(u32::try_from(self.data.len()).expect("batches are far below 4 GiB"));
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(texts: I) -> Self {
        let mut all = Texts::default();
        texts.into_iter().for_each(|text| all.push(text.as_ref()));
        all
    }
}

/// Many byte strings in one buffer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blobs {
    data: Vec<u8>,
    ends: Vec<u32>,
}

impl Blobs {
    pub fn new(data: Vec<u8>, ends: Vec<u32>) -> Result<Self, Malformed> {
        check_ends(&ends, data.len())?;
        Ok(Blobs { data, ends })
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.data[span(&self.ends, index)]
    }

    /// Adds the bytes that `write` appends.
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.data);
        self.ends.push(u32::try_from(self.data.len()).expect("batches are far below 4 GiB"));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnData {
    Bool(Vec<u8>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    /// Any of the kinds that cross as text.
    Text(Kind, Texts),
    Bytes(Blobs),
    Relation(Vec<Vec<String>>),
    Collection(Vec<Vec<Child>>),
}

impl ColumnData {
    fn len(&self) -> usize {
        match self {
            ColumnData::Bool(all) => all.len(),
            ColumnData::Int(all) => all.len(),
            ColumnData::Float(all) => all.len(),
            ColumnData::Text(_, all) => all.len(),
            ColumnData::Bytes(all) => all.ends.len(),
            ColumnData::Relation(all) => all.len(),
            ColumnData::Collection(all) => all.len(),
        }
    }
}

pub const PRESENT: u8 = 0;
pub const NULL: u8 = 1;
pub const ABSENT: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    name: String,
    marks: Vec<u8>,
    data: ColumnData,
}

impl Column {
    pub fn new(name: String, marks: Vec<u8>, data: ColumnData) -> Result<Self, Malformed> {
        let wrong = |what: &str| Err(Malformed(format!("column `{name}` {what}")));
        if !marks.is_empty() && marks.len() != data.len() {
            return wrong("has another number of marks than of values");
        }
        if marks.iter().any(|mark| *mark > ABSENT) {
            return wrong("has an unknown mark");
        }
        if matches!(&data, ColumnData::Bool(all) if all.iter().any(|byte| *byte > 1)) {
            return wrong("has a boolean that is neither 0 nor 1");
        }
        Ok(Column { name, marks, data })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn data(&self) -> &ColumnData {
        &self.data
    }

    /// The type of its values; none for a relation or collection.
    pub fn kind(&self) -> Option<Kind> {
        match self.data {
            ColumnData::Bool(_) => Some(Kind::Bool),
            ColumnData::Int(_) => Some(Kind::Int),
            ColumnData::Float(_) => Some(Kind::Float),
            ColumnData::Text(kind, _) => Some(kind),
            ColumnData::Bytes(_) => Some(Kind::Bytes),
            ColumnData::Relation(_) | ColumnData::Collection(_) => None,
        }
    }

    pub fn is_absent(&self, row: usize) -> bool {
        self.marks.get(row) == Some(&ABSENT)
    }

    /// A record's value, if it is a text. Loops over every cell try this first: it stays in registers.
    #[inline(always)]
    pub fn text(&self, row: usize) -> Option<&str> {
        match (&self.data, self.marks.get(row)) {
            (ColumnData::Text(_, all), None | Some(&PRESENT)) => Some(all.get(row)),
            _ => None,
        }
    }

    /// Like [`Column::get`], with a relation or collection [flattened](crate::record::Datum::flatten).
    #[inline]
    pub fn flat(&self, row: usize) -> Option<Value<'_>> {
        self.get(row).or_else(|| match &self.data {
            ColumnData::Relation(all) if !self.is_absent(row) => Some(flatten_ids(&all[row])),
            ColumnData::Collection(all) if !self.is_absent(row) => {
                Some(flatten_children(&all[row]))
            }
            _ => None,
        })
    }

    /// A record's value; none if it is absent, or if this is a relation or collection.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Value<'_>> {
        match self.marks.get(row) {
            Some(&NULL) => return Some(Value::Null),
            Some(&ABSENT) => return None,
            _ => {}
        }
        match &self.data {
            ColumnData::Bool(all) => Some(Value::Bool(all[row] == 1)),
            ColumnData::Int(all) => Some(Value::Int(all[row])),
            ColumnData::Float(all) => Some(Value::Float(all[row])),
            ColumnData::Text(_, all) => Some(all.get(row).into()),
            ColumnData::Bytes(all) => Some(Value::Bytes(all.get(row).into())),
            ColumnData::Relation(_) | ColumnData::Collection(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reject {
    pub id: Option<String>,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Changes,
    Complete,
    Unchanged,
    Partial,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Checkpoint {
    Content(String),
    Position(String),
}

impl Checkpoint {
    pub fn text(&self) -> &str {
        let (Checkpoint::Content(text) | Checkpoint::Position(text)) = self;
        text
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListingEnd {
    pub scope: Scope,
    pub checkpoint: Option<Checkpoint>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    ids: Texts,
    versions: Texts,
    modified: Vec<Option<Micros>>,
    columns: Vec<Column>,
    pub rejects: Vec<Reject>,
    pub end: Option<ListingEnd>,
}

impl Page {
    /// A page without rejects or an end.
    pub fn new(
        ids: Texts,
        versions: Texts,
        modified: Vec<Option<Micros>>,
        columns: Vec<Column>,
    ) -> Result<Self, Malformed> {
        let count = ids.len();
        let mismatch = |what: &str, n| Err(Malformed(format!("{n} {what} for {count} IDs")));
        if ids.iter().any(str::is_empty) {
            return Err(Malformed("a record has an empty ID".into()));
        }
        if !versions.is_empty() && versions.len() != count {
            return mismatch("versions", versions.len());
        }
        if !modified.is_empty() && modified.len() != count {
            return mismatch("modification times", modified.len());
        }
        let mut names = std::collections::HashSet::new();
        for column in &columns {
            if column.data.len() != count {
                return mismatch(&format!("values of `{}`", column.name), column.data.len());
            }
            if !names.insert(column.name.as_str()) {
                return Err(Malformed(format!("column `{}` comes twice", column.name)));
            }
        }
        Ok(Page { ids, versions, modified, columns, rejects: Vec::new(), end: None })
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn ids(&self) -> &Texts {
        &self.ids
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn revision(&self, row: usize) -> Revision {
        let version = (!self.versions.is_empty()).then(|| self.versions.get(row));
        Revision {
            version: version.filter(|text| !text.is_empty()).map(str::to_owned),
            modified: self.modified.get(row).copied().flatten(),
        }
    }

    /// Roughly its size in bytes.
    pub fn weight(&self) -> usize {
        let column = |column: &Column| match &column.data {
            ColumnData::Text(_, all) => all.data.len(),
            ColumnData::Bytes(all) => all.data.len(),
            ColumnData::Relation(all) => all.iter().flatten().map(|id| id.len() + 4).sum(),
            ColumnData::Collection(all) => all
                .iter()
                .flatten()
                .flatten()
                .map(|(name, one)| name.len() + one.value.weight())
                .sum(),
            _ => 0,
        };
        let cells = self.len() * (self.columns.len() + 1) * size_of::<u32>();
        cells + self.ids.data.len() + self.columns.iter().map(column).sum::<usize>()
    }

    /// The latest modification time on the page.
    pub fn newest(&self) -> Option<Micros> {
        self.modified.iter().flatten().copied().max()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum DataPage {
    Records(Page),
    Deleted { ids: Texts, last: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    pub id: String,
    pub estimate: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub structure: String,
    pub fields: Vec<String>,
    pub since: Option<Micros>,
    pub checkpoint: Option<String>,
}
