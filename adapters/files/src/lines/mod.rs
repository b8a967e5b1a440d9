//! The storage of formats whose rows are lines of text, and so can be found again by their offsets.

mod copy;

use std::borrow::Cow;
use std::ops::Range;

use esa_sdk::folder::Replacement;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    BLOCK, Budget, Digest, Editor, File, Format, MAX_ROW, Outcome, Source, Storage, Survey, Trouble,
};

/// Spans that lie within this many bytes are read together.
const WINDOW: u64 = 64 << 10;

/// The start of a row in its file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub offset: u64,
    /// Counted from 1.
    pub line: u64,
}

/// How a format's rows are spelled.
pub trait Syntax: Format<Storage = Lines> {
    /// What to do about a row of more than [`MAX_ROW`] bytes.
    const TOO_LONG: &str;

    /// The hash of all bytes before the first row, and that row's line.
    fn head(&self) -> (&Digest, u64);

    /// The length of the lines that are whole, whatever bytes follow.
    fn whole_lines(&self, bytes: &[u8]) -> usize;

    /// Splits whole lines that begin with a row, and pays for it. Unless they are the last, a row
    /// that goes on behind them is left out.
    fn parse<'a>(
        &self,
        file: &File,
        start: Place,
        bytes: &'a [u8],
        is_last: bool,
        budget: &mut Budget,
    ) -> Outcome<Self::Block<'a>>;

    /// Where the row with this index starts, which may be the one behind the block.
    fn place(block: &Self::Block<'_>, index: usize) -> Place;

    /// The bytes of some rows, with their line ends.
    fn bytes<'a>(block: &'a Self::Block<'_>, rows: Range<usize>) -> &'a [u8];

    /// Appends a row with some cells set, and its line end. It gives the row's version.
    fn write_edited(
        &self,
        out: &mut String,
        block: &Self::Block<'_>,
        index: usize,
        cells: &[Option<&str>],
    ) -> u64;

    /// Appends a new row without a line end, and gives its version.
    fn write_new(&self, out: &mut String, cells: &[Option<&str>]) -> u64;

    /// The line end for new rows.
    fn line_end(&self) -> &str;

    /// Whether a new row can follow these bytes of the file at once.
    fn ends_line(&self, bytes: &[u8]) -> bool;

    fn encode<'a>(&self, file: &File, text: &'a str) -> Outcome<Cow<'a, [u8]>>;
}

/// Goes through a file's rows once, and hashes what it passes.
pub struct Lines {
    /// Covers all bytes before the next row.
    digest: Digest,
    line: u64,
    buffer: Vec<u8>,
}

pub struct Span {
    start: Place,
    length: u32,
    /// Of its bytes. The file may have been edited in a way that its stamp does not show.
    hash: u64,
}

impl Span {
    fn end(&self) -> u64 {
        self.start.offset + u64::from(self.length)
    }

    /// Its rows, from bytes that were read at `offset` and cover it.
    fn parse<'a, F: Syntax>(
        &self,
        survey: &Survey<F>,
        offset: u64,
        bytes: &'a [u8],
        budget: &mut Budget,
    ) -> Outcome<F::Block<'a>> {
        let bytes = &bytes[(self.start.offset - offset) as usize..][..self.length as usize];
        if xxh3_64(bytes) != self.hash {
            return Err(Trouble::Changed);
        }
        survey.format.parse(&survey.source.file, self.start, bytes, true, budget)
    }
}

impl<F: Syntax> Storage<F> for Lines {
    type Span = Span;
    /// An offset, and the bytes there.
    type Window = (u64, Vec<u8>);
    type Copier = copy::Copier;

    fn start(format: &F, _: &Source) -> Outcome<Lines> {
        let (digest, line) = format.head();
        Ok(Lines { digest: digest.clone(), line, buffer: Vec::new() })
    }

    fn next(
        &mut self,
        format: &F,
        source: &Source,
        budget: &mut Budget,
        take: impl FnOnce(&F::Block<'_>) -> bool,
    ) -> Outcome<bool> {
        let start = Place { offset: self.digest.length, line: self.line };
        let mut size = BLOCK;
        loop {
            let length = source.available(start.offset, size);
            if self.buffer.len() < length {
                self.buffer.resize(length, 0);
            }
            source.read_at(start.offset, &mut self.buffer[..length])?;
            source.check_stamp()?;
            let is_last = start.offset + length as u64 == source.stamp.size;
            let bytes = &self.buffer[..length];
            let whole = if is_last { length } else { format.whole_lines(bytes) };
            let block = format.parse(&source.file, start, &bytes[..whole], is_last, budget)?;
            let count = F::count(&block);
            if count > 0 {
                let is_taken = take(&block);
                if is_taken {
                    self.digest.add(F::bytes(&block, 0..count));
                    self.line = F::place(&block, count).line;
                }
                return Ok(is_taken);
            }
            if size > MAX_ROW {
                return Err(source.file.invalid(format!(
                    "line {} starts a row of more than {} MiB, which is the limit. {}",
                    start.line,
                    MAX_ROW >> 20,
                    F::TOO_LONG,
                )));
            }
            // The bytes beyond the limit tell a final CR from the start of a CRLF.
            size = (size * 2).min(MAX_ROW) + 2;
        }
    }

    fn hash(&self, source: &Source) -> Option<u128> {
        (self.digest.length >= source.stamp.size).then(|| self.digest.value())
    }

    fn progress(&self, source: &Source) -> (u64, u64) {
        (self.digest.length, source.stamp.size)
    }

    // If the bytes so far do differ, the hash will show it.
    fn resume(&mut self, _: &mut F, _: &Source) -> Outcome<()> {
        Ok(())
    }

    fn span(block: &F::Block<'_>, rows: Range<usize>) -> Span {
        let (start, bytes) = (F::place(block, rows.start), F::bytes(block, rows));
        Span { start, length: bytes.len() as u32, hash: xxh3_64(bytes) }
    }

    fn length(span: &Span) -> u64 {
        span.length.into()
    }

    fn reread<'s>(
        survey: &'s Survey<F>,
        span: &Span,
        ahead: impl Iterator<Item = &'s Span>,
        (offset, bytes): &mut Self::Window,
        budget: &mut Budget,
        see: impl FnOnce(&F::Block<'_>),
    ) -> Outcome<()> {
        if span.end() > *offset + bytes.len() as u64 {
            *offset = span.start.offset;
            let end = ahead.map(Span::end).take_while(|end| end - *offset <= WINDOW).last();
            bytes.resize((end.unwrap_or(span.end()) - *offset) as usize, 0);
            survey.source.read_at(*offset, bytes)?;
        }
        see(&span.parse(survey, *offset, bytes, budget)?);
        Ok(())
    }

    fn copier(_: &Survey<F>, editor: &dyn Editor, out: Replacement) -> Outcome<Self::Copier> {
        Ok(copy::Copier::new(editor.segments(), out))
    }

    fn copy(
        copier: &mut Self::Copier,
        survey: &Survey<F>,
        editor: &mut dyn Editor,
        budget: &mut Budget,
    ) -> Outcome<Option<Replacement>> {
        copier.advance(survey, editor, budget)
    }
}
