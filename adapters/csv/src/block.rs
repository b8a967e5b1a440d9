//! A block of whole rows, known both as text and as the bytes that it came from.

use std::borrow::Cow;
use std::ops::Range;

use esa_adapter_files::lines::Place;
use esa_adapter_files::{File, Outcome};

use crate::cell;
use crate::charset::Charset;
use crate::split::{Dialect, Row, Rows};

/// How a file's bytes spell rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spelling {
    pub charset: Charset,
    pub dialect: Dialect,
}

pub struct Block<'a> {
    pub start: Place,
    pub bytes: &'a [u8],
    pub text: Cow<'a, str>,
    pub rows: Rows,
    pub dialect: Dialect,
    /// Where each row ends in `bytes`, unless that is where it ends in `text`.
    byte_ends: Option<Vec<usize>>,
}

impl<'a> Block<'a> {
    /// Splits whole lines that begin with a row. Unless they are the last, a row that goes on
    /// behind them is left out.
    pub fn parse(
        file: &File,
        spelling: Spelling,
        start: Place,
        bytes: &'a [u8],
        is_last: bool,
    ) -> Outcome<Block<'a>> {
        let Spelling { charset, dialect } = spelling;
        let text = charset.decode(bytes).ok_or_else(|| {
            file.invalid(format!(
                "line {} is not {} text. Set {} to the file's encoding, such as \"windows-1252\" \
                 for a file from Excel in Western Europe or America, or save it as UTF-8",
                start.line + charset.sound_lines(bytes),
                charset.name(),
                file.setting("encoding"),
            ))
        })?;
        let rows = Rows::split(&text, dialect, is_last);
        let byte_ends = matches!(text, Cow::Owned(_)).then(|| {
            // Decoding keeps every line break, so the two run in step.
            let in_text = memchr::memchr2_iter(b'\r', b'\n', text.as_bytes());
            let mut breaks = in_text.zip(charset.breaks(bytes));
            let end = |row: &Row| breaks.find(|(at, _)| at + 1 == row.end()).map(|(_, end)| end.0);
            rows.list.iter().map(end).map(|end| end.unwrap_or(bytes.len())).collect()
        });
        Ok(Block { start, bytes, text, rows, dialect, byte_ends })
    }

    pub fn is_transcoded(&self) -> bool {
        self.byte_ends.is_some()
    }

    /// How many bytes the first `count` rows take.
    fn length_of(&self, count: usize) -> usize {
        match (count.checked_sub(1), &self.byte_ends) {
            (None, _) => 0,
            (Some(last), Some(ends)) => ends[last],
            (Some(last), None) => self.rows.list[last].end(),
        }
    }

    /// The bytes of some rows, with their line ends.
    pub fn bytes_of(&self, rows: Range<usize>) -> &'a [u8] {
        &self.bytes[self.length_of(rows.start)..self.length_of(rows.end)]
    }

    /// Where the row with this index starts, which may be the one behind the block.
    pub fn place(&self, index: usize) -> Place {
        let lines = self.rows.list.get(index).map_or(self.rows.lines, |row| row.line);
        Place {
            offset: self.start.offset + self.length_of(index) as u64,
            line: self.start.line + u64::from(lines),
        }
    }

    /// Whether a row's text encodes to its bytes. Some legacy encodings spell a character in two ways.
    pub fn is_reproducible(&self, index: usize, charset: Charset) -> bool {
        let row = &self.rows.list[index];
        let text = &self.text[self.rows.content(row).start..row.end()];
        !self.is_transcoded()
            || charset.encode(text).as_deref() == Some(self.bytes_of(index..index + 1))
    }

    pub fn line(&self, row: &Row) -> u64 {
        self.start.line + u64::from(row.line)
    }

    /// A row's text without its line end.
    pub fn content(&self, row: &Row) -> &str {
        &self.text[self.rows.content(row)]
    }

    pub fn line_end(&self, row: &Row) -> &str {
        &self.text[self.rows.content(row).end..row.end()]
    }

    /// A cell as it is written.
    #[inline(always)]
    pub fn cell(&self, row: &Row, column: usize) -> &str {
        &self.text[self.rows.cell(row, column)]
    }

    #[inline(always)]
    pub fn value(&self, row: &Row, column: usize) -> Cow<'_, str> {
        cell::value(self.cell(row, column), self.dialect)
    }

    pub fn values(&self, row: &Row) -> impl Iterator<Item = Cow<'_, str>> {
        (0..row.width()).map(move |column| self.value(row, column))
    }
}
