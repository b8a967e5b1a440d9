//! Finds the rows of some IDs, reading only the segments that may hold them.

use esa_sdk::{Error, Record, Result, Values};

use crate::verdict::{self, Refusal};
use crate::wanted::Wanted;
use crate::{Budget, Format, Outcome, RowKind, Storage, Survey, key};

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
pub struct Sighting<'a, 'b, F: Format> {
    /// The ID's position among those wanted.
    pub position: usize,
    pub segment: usize,
    pub block: &'a F::Block<'b>,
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
    pub fn new(survey: &Survey<impl Format>, wanted: Wanted) -> Self {
        let segments = &survey.found.segments;
        let candidates = (0..segments.len()).rev().filter(|&at| segments[at].may_hold(&wanted));
        let candidates = candidates.collect();
        Search { holders: vec![Holder::Nothing; wanted.count()], candidates, wanted }
    }

    /// How much is to be read because of the IDs, and not for want of an index.
    fn indexed_bytes<F: Format>(&self, survey: &Survey<F>) -> u64 {
        let segments = self.candidates.iter().map(|&at| &survey.found.segments[at]);
        let indexed = segments.filter(|segment| segment.is_indexed());
        indexed.map(|segment| F::Storage::length(&segment.span)).sum()
    }

    /// Searches on, keeping what `see` makes of each row. It answers whether it is done.
    pub fn advance<F: Format>(
        &mut self,
        survey: &Survey<F>,
        budget: &mut Budget,
        mut see: impl FnMut(Sighting<F>) -> T,
    ) -> Outcome<bool> {
        let Search { wanted, holders, candidates } = self;
        let (format, segments) = (&survey.format, &survey.found.segments);
        let mut window = Default::default();
        while !budget.is_spent()
            && let Some(segment) = candidates.pop()
        {
            let look = |block: &F::Block<'_>| {
                for index in 0..F::count(block) {
                    let (id, is_damaged) = match format.kind(block, index) {
                        RowKind::Record(id) => (Some(id), false),
                        RowKind::Damaged => (key::of(format, block, index), true),
                        RowKind::Blank | RowKind::Keyless => continue,
                    };
                    let Some(position) = id.and_then(|id| wanted.position(&id)) else { continue };
                    let line = F::line(block, index);
                    holders[position] = match holders[position] {
                        Holder::Refused(_) => continue,
                        _ if is_damaged => Holder::Refused(Refusal::Damaged { line }),
                        Holder::Row { line: first, .. } => {
                            Holder::Refused(Refusal::twins(first, line))
                        }
                        Holder::Nothing => {
                            let about = see(Sighting { position, segment, block, index });
                            Holder::Row { line, about }
                        }
                    };
                }
            };
            let ahead = candidates.iter().rev().map(|&next| &segments[next].span);
            F::Storage::reread(survey, &segments[segment].span, ahead, &mut window, budget, look)?;
        }
        Ok(candidates.is_empty())
    }
}

/// The records of the IDs, in order: of as many as fit an answer, and of one at least.
/// A bad value fails its record only in a field that is `mapped`.
pub fn read<F: Format>(
    survey: &Survey<F>,
    ids: &[String],
    mapped: &[String],
) -> Outcome<Vec<Result<Record>>> {
    let (format, columns) = (&survey.format, survey.format.columns());
    let mapped: Vec<usize> = mapped.iter().filter_map(|name| columns.position(name)).collect();
    let mut ids = ids;
    let mut search = loop {
        let search = Search::new(survey, Wanted::new(ids.iter().map(String::as_str)));
        if ids.len() <= 1 || search.indexed_bytes(survey) <= SEARCH_BYTES {
            break search;
        }
        ids = &ids[..ids.len() / 2];
    };
    let mut records: Vec<Option<(Result<Record>, usize)>> = vec![None; ids.len()];
    let names: usize = columns.names.iter().map(|name| name.len() + VALUE_BYTES).sum();
    let mut total = 0;
    let mut see = |Sighting { position, block, index, .. }: Sighting<F>| {
        let Some(kept) = records.get_mut(position) else { return };
        let value = |(column, name): (usize, &str)| {
            Some((name.to_owned(), format.value(block, index, column)?))
        };
        let mut record = verdict::record(&ids[position], format.version(block, index));
        record.values = Values::distinct(columns.fields().filter_map(value));
        let fault = format.fault(block, index, &mapped);
        let weight = format.length(block, index) + names;
        total += weight;
        *kept = Some((fault.map_or(Ok(record), |problem| Err(problem.into())), weight));
        while total > ANSWER_BYTES && records.len() > 1 {
            total -= records.pop().flatten().map_or(0, |(_, weight)| weight);
        }
    };
    while !search.advance(survey, &mut Budget::for_call(), &mut see)? {}

    let refuse =
        |refusal: Refusal, id: &str| -> Error { refusal.word(&survey.source.file, columns, id) };
    let mut answers: Vec<Result<Record>> = Vec::with_capacity(records.len());
    for (at, (record, id)) in records.into_iter().zip(ids).enumerate() {
        let position = search.wanted.position(id).unwrap_or(at);
        answers.push(match (search.holders[position], record) {
            _ if position < at => answers[position].clone(),
            (Holder::Refused(refusal), _) => Err(refuse(refusal, id)),
            (_, Some((record, _))) => record,
            (_, None) => Err(refuse(Refusal::missing(survey, id), id)),
        });
    }
    Ok(answers)
}
