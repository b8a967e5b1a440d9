//! One scan of a file, kept as an index of about five bytes a row, which reads and rewrites share.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use esa_sdk::Error;
use xxhash_rust::xxh3::xxh3_64;

use crate::block::{Block, Place, Scanner};
use crate::budget::Budget;
use crate::folder::CsvFile;
use crate::key::Keys;
use crate::layout::{Kind, Layout};
use crate::source::Source;
use crate::split::Quotes;
use crate::trouble::{Outcome, Trouble};
use crate::wanted::{self, Wanted};

const SEGMENT_ROWS: usize = 32;

/// Keeps memory bounded. Rows behind these segments are read by every search.
const INDEXED_SEGMENTS: usize = if cfg!(test) { 1_000 } else { 400_000 };

/// Some rows in a run, of which the first and the last are not blank.
pub struct Segment {
    start: Place,
    length: u32,
    /// Of its bytes. The file may have been edited in a way that its stamp does not show.
    hash: u64,
    /// The hashes of its IDs, if it is indexed.
    ids: Option<Box<[u32]>>,
    pub has_keyless: bool,
}

impl Segment {
    pub fn span(&self) -> Range<u64> {
        self.start.offset..self.start.offset + u64::from(self.length)
    }

    pub fn is_indexed(&self) -> bool {
        self.ids.is_some()
    }

    pub fn may_hold(&self, wanted: &Wanted) -> bool {
        self.ids.as_ref().is_none_or(|ids| ids.iter().any(|&id| wanted.has_hash(id)))
    }
}

#[derive(Default)]
pub struct Findings {
    pub segments: Vec<Segment>,
    pub keys: Keys,
    /// The line of the first row that cannot be read.
    pub damaged: Option<u64>,
    /// What is wrong with the first row that leaves a quote open.
    pub unclosed: Option<String>,
}

pub struct Survey {
    pub source: Source,
    pub layout: Layout,
    pub found: Findings,
    scanner: Scanner,
}

impl Survey {
    fn start(file: &CsvFile) -> Outcome<Survey> {
        let source = Source::open(file)?;
        let layout = Layout::read(&source)?;
        Ok(Survey { scanner: layout.scanner(), source, layout, found: Findings::default() })
    }

    fn advance(&mut self, budget: &mut Budget) -> Outcome<()> {
        let Survey { source, layout, found, scanner } = self;
        while !scanner.is_done(source) && !budget.is_spent() {
            scanner.next(source, |block| {
                budget.parsed(block);
                found.add(&source.file, layout, block);
                true
            })?;
        }
        Ok(())
    }

    /// Of the whole file.
    pub fn hash(&self) -> u128 {
        self.scanner.digest.value()
    }

    /// Where new rows go: behind the last one that is not blank.
    pub fn end_of_rows(&self) -> u64 {
        self.found.segments.last().map_or(self.layout.body.offset, |last| last.span().end)
    }

    /// The rows of a segment, from bytes that were read at `offset` and cover it.
    pub fn parse<'a>(&self, segment: &Segment, offset: u64, bytes: &'a [u8]) -> Outcome<Block<'a>> {
        let bytes = &bytes[(segment.start.offset - offset) as usize..][..segment.length as usize];
        if xxh3_64(bytes) != segment.hash {
            return Err(Trouble::Changed);
        }
        Block::parse(&self.source, self.layout.format, segment.start, bytes, true)
    }
}

impl Findings {
    fn add(&mut self, file: &CsvFile, layout: &Layout, block: &Block) {
        let is_indexed = self.segments.len() < INDEXED_SEGMENTS;
        let size = if is_indexed { SEGMENT_ROWS } else { usize::MAX };
        let mut rows = block.rows.list.iter().enumerate();
        let mut ids = Vec::with_capacity(SEGMENT_ROWS);
        loop {
            let (mut span, mut count, mut has_keyless) = (None::<Range<usize>>, 0, false);
            ids.clear();
            while count < size
                && let Some((index, row)) = rows.next()
            {
                let id = match layout.kind(block, row) {
                    Kind::Blank => continue,
                    Kind::Record(id) => Some(id),
                    Kind::Keyless => {
                        has_keyless = true;
                        None
                    }
                    Kind::Damaged => {
                        self.damaged.get_or_insert(block.line(row));
                        if row.quotes == Quotes::Unclosed {
                            self.unclosed.get_or_insert_with(|| layout.damage(file, block, row));
                        }
                        layout.id(block, row)
                    }
                };
                if let Some(id) = id {
                    ids.push(wanted::hash(&id));
                    layout.note_key(&mut self.keys, block, row, &id);
                }
                span.get_or_insert(index..index).end = index + 1;
                count += 1;
            }
            let Some(span) = span else { return };
            let bytes = block.bytes_of(span.clone());
            self.segments.push(Segment {
                start: block.place(span.start),
                length: bytes.len() as u32,
                hash: xxh3_64(bytes),
                ids: is_indexed.then(|| ids.as_slice().into()),
                has_keyless,
            });
        }
    }
}

/// Keeps a file's survey for as long as the file looks the same.
#[derive(Default)]
pub enum Surveyor {
    #[default]
    Idle,
    Busy(Box<Survey>),
    Done(Rc<Survey>),
}

impl Surveyor {
    /// The survey, unless the budget runs out first.
    pub fn advance(&mut self, file: &CsvFile, budget: &mut Budget) -> Outcome<Option<Rc<Survey>>> {
        if let Surveyor::Done(survey) = self
            && survey.source.check_stamp().is_ok()
        {
            return Ok(Some(survey.clone()));
        }
        let mut survey = match std::mem::take(self) {
            Surveyor::Busy(survey) => survey,
            Surveyor::Idle | Surveyor::Done(_) => Box::new(Survey::start(file)?),
        };
        survey.advance(budget)?;
        if !survey.scanner.is_done(&survey.source) {
            *self = Surveyor::Busy(survey);
            return Ok(None);
        }
        let survey = Rc::<Survey>::from(survey);
        *self = Surveyor::Done(survey.clone());
        Ok(Some(survey))
    }

    /// Works with the survey, for a call that cannot be delayed. The host is told to repeat it if
    /// the survey takes more than one call, or if the file turns out to have changed.
    pub fn with<T>(
        &mut self,
        file: &CsvFile,
        work: impl FnOnce(&Survey) -> Outcome<T>,
    ) -> Outcome<T> {
        let survey = self.advance(file, &mut Budget::for_call())?.ok_or_else(|| {
            Error::try_again(format_args!("{} is being indexed", file.name), Some(Duration::ZERO))
        })?;
        work(&survey).inspect_err(|_| *self = Surveyor::Idle)
    }
}
