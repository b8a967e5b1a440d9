//! Finds the rows of some IDs, reading only the segments that may hold them.

use esa_sdk::{Error, Record, Result, Value, Values};

use crate::block::Block;
use crate::budget::Budget;
use crate::layout::Kind;
use crate::survey::Survey;
use crate::trouble::Outcome;
use crate::verdict::{self, Refusal};
use crate::wanted::Wanted;

/// Segments that lie within this many bytes are read together.
const WINDOW: u64 = 64 << 10;

/// Roughly how much memory one answer of `read` may take, and how much each value adds to its text.
const ANSWER_BYTES: usize = 24 << 20;
const VALUE_BYTES: usize = 80;

/// How much of the file one `read` may go through for the sake of several IDs.
const SEARCH_BYTES: u64 = 64 << 20;

/// What the file holds under one ID.
#[derive(Clone, Copy)]
pub enum Holder<T> {
    Nothing,
    Row { line: u64, about: T },
    Refused(Refusal),
}

/// The one row of an ID, so far.
pub struct Sighting<'a> {
    /// The ID's position among those wanted.
    pub position: usize,
    pub segment: usize,
    pub block: &'a Block<'a>,
    pub index: usize,
}

pub struct Search<T> {
    pub wanted: Wanted,
    /// By position.
    pub holders: Vec<Holder<T>>,
    /// The segments that are still to be read, last first.
    candidates: Vec<usize>,
}

impl<T: Copy> Search<T> {
    pub fn new(survey: &Survey, wanted: Wanted) -> Self {
        let segments = &survey.found.segments;
        let candidates = (0..segments.len()).rev().filter(|&at| segments[at].may_hold(&wanted));
        let candidates = candidates.collect();
        Search { holders: vec![Holder::Nothing; wanted.count()], candidates, wanted }
    }

    /// How much is to be read because of the IDs, and not for want of an index.
    fn indexed_bytes(&self, survey: &Survey) -> u64 {
        let segments = self.candidates.iter().map(|&at| &survey.found.segments[at]);
        let spans = segments.filter(|segment| segment.is_indexed()).map(|segment| segment.span());
        spans.map(|span| span.end - span.start).sum()
    }

    /// Searches on, keeping what `see` makes of each row. It answers whether it is done.
    pub fn advance(
        &mut self,
        survey: &Survey,
        budget: &mut Budget,
        mut see: impl FnMut(Sighting) -> T,
    ) -> Outcome<bool> {
        let segments = &survey.found.segments;
        let (mut bytes, mut window) = (Vec::new(), 0..0);
        while !budget.is_spent()
            && let Some(segment) = self.candidates.pop()
        {
            let span = segments[segment].span();
            if span.end > window.end {
                let ends = self.candidates.iter().rev().map(|&next| segments[next].span().end);
                let end = ends.take_while(|end| end - span.start <= WINDOW).last();
                window = span.start..end.unwrap_or(span.end);
                bytes.resize((window.end - window.start) as usize, 0);
                survey.source.read_at(window.start, &mut bytes)?;
            }
            let block = survey.parse(&segments[segment], window.start, &bytes)?;
            budget.parsed(&block);
            for (index, row) in block.rows.list.iter().enumerate() {
                let (id, is_damaged) = match survey.layout.kind(&block, row) {
                    Kind::Record(id) => (Some(id), false),
                    Kind::Damaged => (survey.layout.id(&block, row), true),
                    Kind::Blank | Kind::Keyless => continue,
                };
                let Some(position) = id.and_then(|id| self.wanted.position(&id)) else { continue };
                let line = block.line(row);
                self.holders[position] = match self.holders[position] {
                    Holder::Refused(_) => continue,
                    _ if is_damaged => Holder::Refused(Refusal::Damaged { line }),
                    Holder::Row { line: first, .. } => Holder::Refused(Refusal::twins(first, line)),
                    Holder::Nothing => {
                        let about = see(Sighting { position, segment, block: &block, index });
                        Holder::Row { line, about }
                    }
                };
            }
        }
        Ok(self.candidates.is_empty())
    }
}

/// The records of the IDs, in order: of as many as fit an answer, and of one at least.
pub fn read(survey: &Survey, ids: &[String]) -> Outcome<Vec<Result<Record>>> {
    let layout = &survey.layout;
    let mut ids = ids;
    let mut search = loop {
        let search = Search::new(survey, Wanted::new(ids.iter().map(String::as_str)));
        if ids.len() <= 1 || search.indexed_bytes(survey) <= SEARCH_BYTES {
            break search;
        }
        ids = &ids[..ids.len() / 2];
    };
    let mut records: Vec<Option<(Record, usize)>> = vec![None; ids.len()];
    let names: usize = layout.names.iter().map(|name| name.len() + VALUE_BYTES).sum();
    let mut total = 0;
    let mut see = |Sighting { position, block, index, .. }: Sighting| {
        let Some(kept) = records.get_mut(position) else { return };
        let row = &block.rows.list[index];
        let content = block.content(row);
        let value = |(column, name): (usize, &str)| match block.value(row, column) {
            text if text.is_empty() => (name.to_owned(), Value::Null),
            text => (name.to_owned(), Value::Text(text.into_owned())),
        };
        let mut record = verdict::record(&ids[position], layout.version(content));
        record.values = Values::distinct(layout.fields().map(value));
        total += content.len() + names;
        *kept = Some((record, content.len() + names));
        while total > ANSWER_BYTES && records.len() > 1 {
            total -= records.pop().flatten().map_or(0, |(_, weight)| weight);
        }
    };
    while !search.advance(survey, &mut Budget::for_call(), &mut see)? {}

    let refuse = |refusal: Refusal, id: &str| -> Error { refusal.word(&survey.source.file, id) };
    let mut answers: Vec<Result<Record>> = Vec::with_capacity(records.len());
    for (at, (record, id)) in records.into_iter().zip(ids).enumerate() {
        let position = search.wanted.position(id).unwrap_or(at);
        answers.push(match (search.holders[position], record) {
            _ if position < at => answers[position].clone(),
            (Holder::Refused(refusal), _) => Err(refuse(refusal, id)),
            (_, Some((record, _))) => Ok(record),
            (_, None) => Err(refuse(Refusal::missing(survey), id)),
        });
    }
    Ok(answers)
}
