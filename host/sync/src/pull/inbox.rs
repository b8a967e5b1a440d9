//! What this run has heard of each record, by ID. It spills to disk.
//!
//! Values wait here unconverted: how to read `01/02/2027` may be proved by a later record.

use anyhow::{Context, Result};
use esa_model::convert::share_marks;
use esa_model::notes::{Incoming, Unmapped};
use esa_model::record::{Datum, NamedValue, Problem, Record, Revision};
use esa_model::store::{Position, Shelf};
use esa_model::value::{Kind, Owned, Value};
use serde::{Deserialize, Serialize};

use super::raw::{self, View};
use crate::plan::{Present, Remote};
use crate::rules::Rules;

#[derive(Debug, Serialize, Deserialize)]
pub enum Heard {
    Record {
        revision: Revision,
        digest: u64,
        /// For each of the rules' fields.
        values: Vec<Option<Owned>>,
        /// Which batch of reads it came from; none if it was listed.
        read_in: Option<u64>,
        /// What undo would need, should it be deleted. A listing leaves these out.
        unmapped: Vec<Unmapped>,
    },
    Bad(Problem),
    Doubtful,
    Absent,
}

impl Heard {
    pub fn listed(view: &View, row: usize, digest: u64) -> Heard {
        let values = view.values(row).map(|value| value.map(Value::into_owned)).collect();
        Heard::Record {
            revision: view.page.revision(row),
            digest,
            values,
            read_in: None,
            unmapped: Vec::new(),
        }
    }

    pub fn read(
        id: &str,
        mut record: Record,
        rules: &Rules,
        fields: &[String],
        batch: u64,
    ) -> Heard {
        let others = record.values.iter().filter(|named| rules.unmapped.contains_key(&named.name));
        let unmapped = others
            .map(|NamedValue { name, value }| {
                let kind = if let Datum::Scalar(scalar) = value { scalar.kind } else { Kind::Json };
                Unmapped { name: name.clone(), kind, value: value.clone().flatten() }
            })
            .filter(|one| !one.value.is_null())
            .collect();
        let revision = std::mem::take(&mut record.revision);
        let values = raw::values(record, fields);
        Heard::Record {
            revision,
            digest: raw::digest(id, &values),
            values,
            read_in: Some(batch),
            unmapped,
        }
    }

    fn pack(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_extend(self, Vec::with_capacity(512))?)
    }

    pub fn twin() -> Heard {
        Heard::Bad(Problem::new("more than one record has this key; give each its own"))
    }

    /// Notes how its values are spelled.
    pub fn teach(&self, rules: &mut Rules) {
        let Heard::Record { values, .. } = self else { return };
        for ((pair, spelling), value) in rules.pairs.iter().zip(&mut rules.spellings).zip(values) {
            if let Some(Value::Text(text)) = value
                && pair.is_direct()
            {
                spelling.learn(text, pair.column.kind);
            }
        }
        share_marks(&mut rules.spellings);
    }

    /// As the planner takes it. `latest` is the last batch of reads.
    pub fn into_remote(self, id: &str, rules: &Rules, latest: u64) -> Remote {
        let mut present = Present::default();
        present.record.id = id.to_owned();
        match self {
            Heard::Doubtful => return Remote::Doubtful,
            Heard::Absent => return Remote::Absent,
            Heard::Bad(problem) => present.problem = Some(problem),
            Heard::Record { revision, digest, values, read_in, unmapped } => {
                present.unmapped = read_in.map(|_| unmapped);
                let checked =
                    rules.structure.locks && (read_in.is_some() || revision.version.is_some());
                present.current = checked || read_in == Some(latest);
                present.digest = Some(digest);
                present.record.revision = revision;
                convert(values, rules, &mut present);
            }
        }
        Remote::Present(present)
    }
}

/// The answer to a write. A value that cannot be converted is left for the next listing to report.
pub fn answer(mut record: Record, rules: &Rules, fields: &[String]) -> Present {
    let (id, revision) = (std::mem::take(&mut record.id), std::mem::take(&mut record.revision));
    let mut present =
        Present { record: Incoming { id, revision, values: Vec::new() }, ..Present::default() };
    convert(raw::values(record, fields), rules, &mut present);
    present
}

/// Converts the direct pairs' values, as far as it can, and leaves the others to be translated.
fn convert(values: Vec<Option<Owned>>, rules: &Rules, into: &mut Present) {
    into.record.values =
        vec![None; rules.pairs.iter().map(|pair| pair.column.slot + 1).max().unwrap_or(0)];
    if !rules.is_direct {
        into.raw.clone_from(&values);
    }
    for ((pair, spelling), value) in rules.pairs.iter().zip(&rules.spellings).zip(values) {
        let Some(value) = value.filter(|_| pair.is_direct()) else { continue };
        match pair.inward(value, spelling) {
            Ok(value) => into.record.values[pair.column.slot] = Some(value),
            Err(problem) => _ = into.problem.get_or_insert(problem),
        }
    }
}

pub struct Inbox(pub Box<dyn Shelf>);

impl Inbox {
    pub fn put(&mut self, id: &str, heard: &Heard) -> Result<Position> {
        self.0.put(id.as_bytes(), &heard.pack()?)
    }

    /// Like [`Inbox::put`], unless it has the ID already.
    pub fn put_new(&mut self, id: &str, heard: &Heard) -> Result<Option<Position>> {
        self.0.put_new(id.as_bytes(), &heard.pack()?)
    }

    /// With its size in bytes.
    pub fn get(&self, id: &str) -> Result<Option<(Heard, usize)>> {
        let Some((_, bytes)) = self.0.get(id.as_bytes())? else { return Ok(None) };
        Ok(Some((postcard::from_bytes(&bytes)?, bytes.len())))
    }

    pub fn id_at(&self, position: Position) -> Result<String> {
        let key = self.0.key_at(position)?.context("a record has gone from the inbox")?;
        Ok(String::from_utf8(key)?)
    }
}
