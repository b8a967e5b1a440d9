//! One scan of a file, kept as an index of about five bytes a row, which reads and rewrites share.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use esa_sdk::Error;

use crate::key::{self, Keys};
use crate::wanted::{self, Wanted};
use crate::{Budget, File, Format, Outcome, RowKind, Source, Storage};

const SEGMENT_ROWS: usize = 32;

/// Keeps memory bounded. Rows behind these segments are read by every search.
const INDEXED_SEGMENTS: usize = if crate::IS_TEST { 1_000 } else { 400_000 };

/// Some rows in a run, of which the first and the last are not blank.
pub(crate) struct Segment<F: Format> {
    pub span: <F::Storage as Storage<F>>::Span,
    /// The hashes of its IDs, if it is indexed.
    ids: Option<Box<[u32]>>,
    pub has_keyless: bool,
}

impl<F: Format> Segment<F> {
    pub fn is_indexed(&self) -> bool {
        self.ids.is_some()
    }

    pub fn may_hold(&self, wanted: &Wanted) -> bool {
        self.ids.as_ref().is_none_or(|ids| ids.iter().any(|&id| wanted.has_hash(id)))
    }
}

pub(crate) struct Findings<F: Format> {
    pub segments: Vec<Segment<F>>,
    pub keys: Keys,
    /// The line of the first row that cannot be read.
    pub damaged: Option<u64>,
    /// Why no write to the file is safe.
    pub hazard: Option<String>,
    /// Why some row that lacks a key cannot take one.
    pub unkeyable: Option<String>,
}

pub struct Survey<F: Format> {
    pub source: Source,
    pub format: F,
    /// As it is behind the last row.
    pub storage: F::Storage,
    pub(crate) found: Findings<F>,
}

impl<F: Format> Survey<F> {
    fn start(file: &File) -> Outcome<Self> {
        let source = Source::open(file)?;
        let format = source.format()?;
        let (segments, keys, damaged, hazard, unkeyable) = Default::default();
        let found = Findings { segments, keys, damaged, hazard, unkeyable };
        Ok(Survey { storage: Storage::start(&format, &source)?, source, format, found })
    }

    /// Scans on, and answers whether it is done.
    fn advance(&mut self, budget: &mut Budget) -> Outcome<bool> {
        let Survey { source, format, found, storage } = self;
        while storage.hash(source).is_none() && !budget.is_spent() {
            let scanned = storage.next(format, source, budget, |block| {
                found.add(&source.file, format, block);
                true
            });
            scanned.map_err(|trouble| source.explain(trouble))?;
        }
        Ok(storage.hash(source).is_some())
    }

    /// Of the whole file.
    pub(crate) fn hash(&self) -> u128 {
        self.storage.hash(&self.source).unwrap_or_default()
    }
}

impl<F: Format> Findings<F> {
    fn add(&mut self, file: &File, format: &F, block: &F::Block<'_>) {
        let word = |index, reason: &str| format!("{} {reason}", file.place(F::line(block, index)));
        if self.hazard.is_none() {
            self.hazard = format.hazard(block).map(|(index, reason)| word(index, &reason));
        }
        let is_indexed = self.segments.len() < INDEXED_SEGMENTS;
        let size = if is_indexed { SEGMENT_ROWS } else { usize::MAX };
        let mut rows = 0..F::count(block);
        let mut ids = Vec::with_capacity(SEGMENT_ROWS);
        loop {
            let (mut span, mut count, mut has_keyless) = (None::<Range<usize>>, 0, false);
            ids.clear();
            while count < size
                && let Some(index) = rows.next()
            {
                let id = match format.kind(block, index) {
                    RowKind::Blank => continue,
                    RowKind::Record(id) => Some(id),
                    RowKind::Keyless => {
                        has_keyless = true;
                        let guards = format.guards(block, index).unwrap_or_default();
                        if let Some(reason) =
                            guards.edit.or(guards.of_cell(format.columns().last_key()))
                        {
                            self.unkeyable.get_or_insert_with(|| word(index, reason));
                        }
                        None
                    }
                    RowKind::Damaged => {
                        self.damaged.get_or_insert(F::line(block, index));
                        key::of(format, block, index)
                    }
                };
                if let Some(id) = id {
                    ids.push(wanted::hash(&id));
                    self.keys.note_row(format, block, index, &id);
                }
                span.get_or_insert(index..index).end = index + 1;
                count += 1;
            }
            let Some(span) = span else { return };
            self.segments.push(Segment {
                span: F::Storage::span(block, span),
                ids: is_indexed.then(|| ids.as_slice().into()),
                has_keyless,
            });
        }
    }
}

/// Keeps a file's survey for as long as the file looks the same.
#[derive(Default)]
pub(crate) enum Surveyor<F: Format> {
    #[default]
    Idle,
    Busy(Box<Survey<F>>),
    Done(Rc<Survey<F>>),
}

impl<F: Format> Surveyor<F> {
    /// The survey, unless the budget runs out first.
    pub fn advance(&mut self, file: &File, budget: &mut Budget) -> Outcome<Option<Rc<Survey<F>>>> {
        if let Surveyor::Done(survey) = self
            && survey.source.check_stamp().is_ok()
        {
            return Ok(Some(survey.clone()));
        }
        let mut survey = match std::mem::take(self) {
            Surveyor::Busy(survey) => survey,
            outdated => {
                // Memory is budgeted for one.
                drop(outdated);
                Box::new(Survey::start(file)?)
            }
        };
        if !survey.advance(budget)? {
            *self = Surveyor::Busy(survey);
            return Ok(None);
        }
        let survey = Rc::<Survey<F>>::from(survey);
        *self = Surveyor::Done(survey.clone());
        Ok(Some(survey))
    }

    /// Works with the survey, for a call that cannot be delayed. The host is told to repeat it if
    /// the survey takes more than one call, or if the file turns out to have changed.
    pub fn with<T>(
        &mut self,
        file: &File,
        work: impl FnOnce(&Survey<F>) -> Outcome<T>,
    ) -> Outcome<T> {
        let survey = self.advance(file, &mut Budget::for_call())?.ok_or_else(|| {
            Error::try_again(format_args!("{file} is being indexed"), Some(Duration::ZERO))
        })?;
        work(&survey).inspect_err(|_| *self = Surveyor::Idle)
    }
}
