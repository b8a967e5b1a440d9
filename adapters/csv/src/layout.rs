//! A file's columns and key, read from its header, and what they make of each row.

use std::borrow::Cow;

use esa_adapter_files::lines::{Lines, Place};
use esa_adapter_files::{
    Columns, Digest, File, Format, Guards, Outcome, RowKind, Source, Trouble, key,
};
use esa_sdk::{Error, PageBuilder, Result, TextColumn, Value};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::block::{Block, Spelling};
use crate::charset::Charset;
use crate::habit::Habit;
use crate::settings::Settings;
use crate::split::{Quotes, Row};
use crate::{cell, header};

/// The header is looked for in this many bytes, and in the second size if they do not hold it.
const HEAD_SIZES: [usize; 2] = [32 << 10, 1 << 20];

pub struct Layout {
    pub spelling: Spelling,
    pub habit: Habit,
    columns: Columns,
    /// Of all bytes before the rows below the header.
    pub head: Digest,
    /// The line on which those rows start.
    pub body_line: u64,
    /// A row may leave out the unnamed columns at its end.
    least_width: usize,
    names_hash: u64,
}

impl Layout {
    fn read_within(source: &Source, settings: &Settings, size: usize) -> Outcome<Layout> {
        let file = &source.file;
        let mut bytes = vec![0; source.available(0, size)];
        source.read_at(0, &mut bytes)?;
        let (charset, mark) = Charset::marked(&bytes).unwrap_or((settings.charset, 0));
        let is_last = bytes.len() as u64 == source.stamp.size;
        let lines = &bytes[mark..];
        let lines = if is_last { lines } else { &lines[..charset.whole_lines(lines)] };
        let start = Place { offset: mark as u64, line: 1 };
        let Some((block, index)) = header::find(file, settings, charset, start, lines, is_last)?
        else {
            return Err(file.invalid(match settings.header_line {
                Some(line) => {
                    format!("has no header on line {line}. Mend {}", file.setting("header_line"))
                }
                None if is_last => "is empty. It needs a line with its columns' names".into(),
                None => format!("has no header within its first {} KiB", size >> 10),
            }));
        };
        let columns = header::columns(file, &block, &block.rows.list[index])?;
        let body = block.place(index + 1);
        let mut head = Digest::default();
        head.add(&bytes[..body.offset as usize]);
        Ok(Layout {
            spelling: Spelling { charset, dialect: block.dialect },
            habit: Habit::learn(&block, index),
            head,
            body_line: body.line,
            least_width: columns.fields().last().map_or(0, |(at, _)| at + 1),
            names_hash: xxh3_64(columns.names.join("\n").as_bytes()),
            columns,
        })
    }

    #[inline(always)]
    fn fits(&self, row: &Row) -> bool {
        (self.least_width..=self.columns.names.len()).contains(&row.width())
    }

    /// The version of a row with this text. Under another header the same text is another record.
    pub fn version_of(&self, content: &str) -> u64 {
        xxh3_64_with_seed(content.as_bytes(), self.names_hash)
    }
}

impl Format for Layout {
    type Options = Settings;
    type Storage = Lines;
    type Block<'a> = Block<'a>;

    const EXTENSIONS: &[&str] = &["csv", "tsv"];

    fn open(source: &Source, settings: &Settings) -> Outcome<Layout> {
        let [small, large] = HEAD_SIZES;
        match Layout::read_within(source, settings, small) {
            Err(Trouble::Failed(_)) if source.stamp.size > small as u64 => {
                Layout::read_within(source, settings, large)
            }
            read => read,
        }
    }

    fn columns(&self) -> &Columns {
        &self.columns
    }

    fn count(block: &Block) -> usize {
        block.rows.list.len()
    }

    fn line(block: &Block, index: usize) -> u64 {
        block.line(&block.rows.list[index])
    }

    #[inline(always)]
    fn kind<'a>(&self, block: &'a Block, index: usize) -> RowKind<'a> {
        let row = &block.rows.list[index];
        let is_sound = row.quotes == Quotes::Sound;
        let fits = is_sound && self.fits(row);
        if fits && let Some(id) = key::of(self, block, index) {
            if id.len() <= key::MAX_ID { RowKind::Record(id) } else { RowKind::Damaged }
        } else if is_sound && block.values(row).all(|value| value.trim().is_empty()) {
            RowKind::Blank
        } else if fits {
            RowKind::Keyless
        } else {
            RowKind::Damaged
        }
    }

    #[inline(always)]
    fn key_part<'a>(&self, block: &'a Block, index: usize, column: usize) -> Cow<'a, str> {
        let row = &block.rows.list[index];
        if column < row.width() { block.value(row, column) } else { Cow::Borrowed("") }
    }

    fn damage(&self, block: &Block, index: usize) -> String {
        let row = &block.rows.list[index];
        match row.quotes {
            Quotes::Unclosed => "opens a quote that is never closed. Close it".into(),
            Quotes::Stray => "has text behind a closing quote. Put the whole value in quotes and \
                              double each quote within it"
                .into(),
            Quotes::Sound if self.fits(row) => format!("has {}", key::too_long()),
            Quotes::Sound => format!(
                "has {} cell{} where the header has {}. Add what is missing, or put a value that \
                 holds {:?} in quotes",
                row.width(),
                if row.width() == 1 { "" } else { "s" },
                self.columns.names.len(),
                char::from(self.spelling.dialect.delimiter),
            ),
        }
    }

    fn value(&self, block: &Block, index: usize, column: usize) -> Option<Value> {
        Some(self.spelled(column, &block.value(&block.rows.list[index], column)))
    }

    fn push(
        &self,
        block: &Block,
        rows: &[(usize, Cow<str>)],
        columns: &[usize],
        page: &mut PageBuilder,
    ) {
        rows.iter().for_each(|(_, id)| page.push_id(id.as_bytes()));
        let rows: Vec<Row> = rows.iter().map(|&(index, _)| block.rows.list[index]).collect();
        for (out, &column) in page.columns().iter_mut().zip(columns) {
            push_cells(out, block, &rows, column);
        }
    }

    fn version(&self, block: &Block, index: usize) -> u64 {
        self.version_of(block.content(&block.rows.list[index]))
    }

    fn length(&self, block: &Block, index: usize) -> usize {
        block.bytes_of(index..index + 1).len()
    }

    fn guards(&self, block: &Block, index: usize) -> Option<Guards> {
        let reason =
            &"spells a character in a way that cannot be written back. Save the file as UTF-8";
        let guards = || Guards { edit: Some(reason), ..Guards::default() };
        (!block.is_reproducible(index, self.spelling.charset)).then(guards)
    }

    // A quote in a new value could close an open one, which would swallow the rows between.
    fn hazard(&self, block: &Block) -> Option<(usize, String)> {
        let index = block.rows.list.iter().position(|row| row.quotes == Quotes::Unclosed)?;
        Some((index, self.damage(block, index)))
    }

    fn growth(&self, file: &File, column: usize, cell: &str) -> Result<usize> {
        let charset = self.spelling.charset;
        let bytes = charset.encode(cell).ok_or_else(|| {
            let is_lacking = |c: &char| charset.encode(c.encode_utf8(&mut [0; 4])).is_none();
            Error::field(
                &self.columns.names[column],
                format_args!(
                    "{file} is {} text, which has no {:?}. Save the file as UTF-8 and remove {}",
                    charset.name(),
                    cell.chars().filter(is_lacking).take(1).collect::<String>(),
                    file.setting("encoding"),
                ),
            )
        })?;
        // Its quotes are doubled, and it may get two more and an apostrophe, all in UTF-16.
        Ok(bytes.len() + 2 * (memchr::memchr_iter(b'"', &bytes).count() + 3))
    }
}

// Apart from its caller, the loop's values stay in registers.
#[inline(never)]
fn push_cells(out: &mut TextColumn, block: &Block, rows: &[Row], column: usize) {
    let text = block.text.as_bytes();
    for row in rows {
        let span = block.rows.cell(row, column);
        if span.is_empty() {
            out.push_null();
        } else if cell::starts_plainly(text[span.start]) {
            out.push_span(text, span);
        } else if row.has_simple_quotes && cell::starts_quoted_plainly(&text[span.start..]) {
            out.push_span(text, span.start + 1..span.end - 1);
        } else {
            out.push_or_null(block.value(row, column).as_bytes());
        }
    }
}
