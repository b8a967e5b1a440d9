//! From a record's fields to what its row would hold.

use anyhow::Result;
use esa_model::children::ChildRow;
use esa_model::convert::{self, Spelling, quoted};
use esa_model::json;
use esa_model::link::Side;
use esa_model::record::Problem;
use esa_model::value::{Kind, Owned, Value};

use super::Translator;
use super::dictionary::{Dictionary, Miss};
use crate::plan::{Present, Waiting};
use crate::rules::{Items, Pair, Wire};

/// A value that was not translated, or not yet.
#[derive(Clone, Debug)]
pub struct Snag {
    pub problem: Problem,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    NotYet,
    Rowless,
    Wrong,
}

impl From<Problem> for Snag {
    fn from(problem: Problem) -> Snag {
        Snag { problem, cause: Cause::Wrong }
    }
}

impl Snag {
    pub fn of(pair: &Pair, miss: Miss) -> Snag {
        let (why, cause) = match miss {
            Miss::NotYet(why) => (why, Cause::NotYet),
            Miss::Rowless(why) => (why, Cause::Rowless),
            Miss::Wrong(why) => (why, Cause::Wrong),
        };
        Snag { problem: pair.problem(why), cause }
    }

    /// The snag of an item, as one of its list.
    pub fn within(self, list: &Pair) -> Snag {
        let why = match &self.problem.field {
            Some(field) if *field == list.field.name => self.problem.message,
            _ => self.problem.to_string(),
        };
        Snag { problem: list.problem(why), ..self }
    }
}

/// A field's value as a JSON document.
pub fn document(raw: &Value) -> String {
    match raw.to_string() {
        blank if blank.trim().is_empty() => "null".to_owned(),
        json => json,
    }
}

/// What a pair's pointer leads to in a document.
pub fn part(pair: &Pair, json: &str) -> Result<String, Problem> {
    let Some(pointer) = &pair.pointer else { return Ok(json.to_owned()) };
    pointer.get(json).ok_or_else(|| pair.problem(format!("{} is not a JSON object", quoted(&json))))
}

pub fn items<'j>(pair: &Pair, json: &'j str) -> Result<Vec<&'j str>, Problem> {
    let items = if json == "null" { Some(Vec::new()) } else { json::items(json) };
    items.ok_or_else(|| pair.problem(format!("{} is not a JSON array", quoted(&json))))
}

fn value<'r>(
    pair: &'r Pair,
    spelling: &Spelling,
    raw: Owned,
    words: &mut Dictionary<'r>,
) -> Result<Owned, Snag> {
    let Some(reference) = &pair.reference else { return Ok(pair.inward(raw, spelling)?) };
    let read = |value, kind, spelling| {
        convert::read(value, kind, spelling).map_err(|why| pair.problem(why))
    };
    let name = read(raw, reference.by.as_ref().map_or(Kind::Text, |by| by.kind), spelling)?;
    if name.is_null() || name.as_text() == Some("") {
        return Ok(Value::Null);
    }
    let key = words
        .get(reference, Side::Remote, &name)
        .map_err(|miss| Snag::of(pair, miss))?
        .swap_remove(0);
    // A dry run's stand-in for a key need not be of the key's type.
    Ok(read(key.clone(), pair.column.kind, &Spelling::default()).unwrap_or(key))
}

/// The value that a pair has in a JSON document.
fn member<'r>(
    pair: &'r Pair,
    spelling: &Spelling,
    json: &str,
    words: &mut Dictionary<'r>,
) -> Result<Owned, Snag> {
    let (part, plain) = (part(pair, json)?, Spelling::default());
    let kind = if pair.reference.is_some() { Kind::Text } else { pair.column.kind };
    // A JSON number has a decimal point, whatever the system's text has.
    let spelling =
        if json::is_number(&part) && kind != Kind::Timestamp { &plain } else { spelling };
    value(pair, spelling, json::read(&part, kind), words)
}

/// One item of a list, as a value for each of its columns.
pub fn item<'r>(
    items: &'r Items,
    json: &str,
    words: &mut Dictionary<'r>,
) -> Result<ChildRow, Snag> {
    // All are tried, so that the dictionary hears of every reference.
    let values: Vec<_> =
        items.pairs.iter().map(|(pair, spelling)| member(pair, spelling, json, words)).collect();
    values.into_iter().collect()
}

/// Lists of references do without the items that lead nowhere, which [`super::outward`] leaves alone.
fn list<'r>(
    pair: &'r Pair,
    shape: &'r Items,
    json: &str,
    words: &mut Dictionary<'r>,
) -> Result<(Owned, Option<Snag>), Snag> {
    let json = part(pair, json)?;
    let all: Vec<_> =
        items(pair, &json)?.into_iter().map(|json| item(shape, json, words)).collect();
    let (mut rows, mut missing) = (Vec::new(), None);
    for row in all {
        match row.map_err(|snag| snag.within(pair)) {
            Ok(row) => rows.push(row),
            Err(snag) if !shape.bare || snag.cause == Cause::Wrong => return Err(snag),
            Err(snag) if snag.cause == Cause::NotYet => missing = Some(snag),
            Err(_) => {}
        }
    }
    let value = match pair.column.children() {
        Some(children) => children.encode(rows.iter().map(Vec::as_slice)),
        None => {
            json::array(rows.iter().map(|row| json::write(&row[0], shape.pairs[0].0.column.kind)))
        }
    };
    Ok((value, missing))
}

/// A pair's value, and why a list is not whole yet.
fn field<'r>(
    pair: &'r Pair,
    spelling: &Spelling,
    raw: &Owned,
    words: &mut Dictionary<'r>,
) -> Result<(Owned, Option<Snag>), Snag> {
    let value = match (&pair.items, &pair.wire) {
        (Some(shape), _) => return list(pair, shape, &document(raw), words),
        (None, Wire::Relation) => match items(pair, &document(raw))?.as_slice() {
            [] => Value::Null,
            [only] => member(pair, spelling, only, words)?,
            _ => {
                return Err(pair
                    .problem("it refers to several records, and its column holds one".into())
                    .into());
            }
        },
        (None, _) if pair.pointer.is_some() => member(pair, spelling, &document(raw), words)?,
        (None, _) => value(pair, spelling, raw.clone(), words)?,
    };
    Ok((value, None))
}

impl Translator<'_> {
    /// Gives each record the values of the pairs that are not direct.
    pub fn inward(&mut self, records: &mut [&mut Present]) -> Result<()> {
        self.compute_columns(records)?;
        let rules = self.rules;
        let pairs =
            || rules.pairs.iter().enumerate().filter(|(_, pair)| !pair.is_direct() && !pair.hooked);
        let mut words = Dictionary::default();
        for (index, pair) in pairs().filter(|(_, pair)| pair.references().next().is_some()) {
            for raw in records.iter().filter_map(|present| present.raw.get(index)?.as_ref()) {
                let _ = field(pair, &rules.spellings[index], raw, &mut words);
            }
        }
        words.fill(self)?;
        for present in records {
            for (index, pair) in pairs() {
                let Some(Some(raw)) = present.raw.get(index) else { continue };
                let snag = match field(pair, &rules.spellings[index], raw, &mut words) {
                    Ok((value, missing)) => {
                        present.record.values[pair.column.slot] = Some(value);
                        missing
                    }
                    Err(snag) => Some(snag),
                };
                match snag {
                    None => {}
                    Some(Snag { cause: Cause::Wrong, problem }) => {
                        _ = present.problem.get_or_insert(problem)
                    }
                    Some(Snag { cause, problem }) => present.waiting.push(Waiting {
                        index,
                        problem,
                        rowless: cause == Cause::Rowless,
                    }),
                }
            }
        }
        Ok(())
    }
}
