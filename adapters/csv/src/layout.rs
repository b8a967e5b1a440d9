//! A file's columns and key, read from its header, and what they make of each row.

use std::borrow::Cow;
use std::collections::HashMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::block::{Block, Format, Place, Scanner};
use crate::charset::Charset;
use crate::folder::CsvFile;
use crate::habit::Habit;
use crate::key::Keys;
use crate::source::{Digest, Source};
use crate::split::{Quotes, Row};
use crate::trouble::{Outcome, Trouble};
use crate::{header, key, names};

/// The header is looked for in this many bytes, and in the second size if they do not hold it.
const HEAD_SIZES: [usize; 2] = [32 << 10, 1 << 20];

pub struct Layout {
    pub format: Format,
    pub habit: Habit,
    /// For each cell of the header its name, which is empty if the column is no field.
    pub names: Vec<String>,
    /// The key's columns, in the order of the parameter.
    pub key: Vec<usize>,
    /// Where the rows below the header start.
    pub body: Place,
    columns: HashMap<String, usize>,
    /// A row may leave out the unnamed columns at its end.
    least_width: usize,
    /// Of all bytes before the body.
    digest: Digest,
    names_hash: u64,
}

/// What a row below the header is.
pub enum Kind<'a> {
    Blank,
    Record(Cow<'a, str>),
    Keyless,
    /// Its cells cannot be told apart with certainty, or its key is too long.
    Damaged,
}

impl Layout {
    pub fn read(source: &Source) -> Outcome<Layout> {
        let [small, large] = HEAD_SIZES;
        match Layout::read_within(source, small) {
            Err(Trouble::Failed(_)) if source.stamp.size > small as u64 => {
                Layout::read_within(source, large)
            }
            read => read,
        }
        .map_err(|trouble| source.explain(trouble))
    }

    fn read_within(source: &Source, size: usize) -> Outcome<Layout> {
        let file = &source.file;
        let mut head = vec![0; source.available(0, size)];
        source.read_at(0, &mut head)?;
        let (charset, mark) = Charset::marked(&head).unwrap_or((file.settings.charset, 0));
        let is_last = head.len() as u64 == source.stamp.size;
        let lines = &head[mark..];
        let lines = if is_last { lines } else { &lines[..charset.whole_lines(lines)] };
        let start = Place { offset: mark as u64, line: 1 };
        let Some((block, index)) = header::find(source, charset, start, lines, is_last)? else {
            return Err(file.invalid(match file.settings.header_line {
                Some(line) => {
                    format!("has no header on line {line}. Mend {}", file.setting("header_line"))
                }
                None if is_last => "is empty. It needs a line with its columns' names".into(),
                None => format!("has no header within its first {} KiB", size >> 10),
            }));
        };
        let header = &block.rows.list[index];
        let names = names::read(file, &block, header)?;
        let key = names::find_key(file, &names, block.line(header))?;
        let body = block.place(index + 1);
        let mut digest = Digest::default();
        digest.add(&head[..body.offset as usize]);
        let named = names.iter().cloned().zip(0..).filter(|(name, _)| !name.is_empty());
        Ok(Layout {
            format: Format { charset, dialect: block.dialect },
            habit: Habit::learn(&block, index),
            key,
            body,
            columns: named.collect(),
            least_width: names.iter().rposition(|name| !name.is_empty()).map_or(0, |at| at + 1),
            digest,
            names_hash: xxh3_64(names.join("\n").as_bytes()),
            names,
        })
    }

    /// A scanner at the first row below the header.
    pub fn scanner(&self) -> Scanner {
        Scanner::new(self.format, self.digest.clone(), self.body.line)
    }

    /// The named columns with their indexes.
    pub fn fields(&self) -> impl Iterator<Item = (usize, &str)> {
        self.names.iter().map(String::as_str).enumerate().filter(|(_, name)| !name.is_empty())
    }

    pub fn position(&self, field: &str) -> Option<usize> {
        self.columns.get(field).copied()
    }

    pub fn column(&self, file: &CsvFile, field: &str) -> Outcome<usize> {
        self.position(field).ok_or_else(|| self.no_column(file, field))
    }

    pub fn no_column(&self, file: &CsvFile, field: &str) -> Trouble {
        let columns = names::list(&self.names);
        file.invalid(format!("has no column {field:?}. Its columns are {columns}"))
    }

    #[inline(always)]
    pub fn kind<'a>(&self, block: &'a Block, row: &Row) -> Kind<'a> {
        let is_sound = row.quotes == Quotes::Sound;
        let fits = is_sound && self.fits(row);
        if fits && let Some(id) = self.id(block, row) {
            if id.len() <= key::MAX_ID { Kind::Record(id) } else { Kind::Damaged }
        } else if is_sound && block.values(row).all(|value| value.trim().is_empty()) {
            Kind::Blank
        } else if fits {
            Kind::Keyless
        } else {
            Kind::Damaged
        }
    }

    #[inline(always)]
    fn fits(&self, row: &Row) -> bool {
        (self.least_width..=self.names.len()).contains(&row.width())
    }

    /// The ID that a row spells. That of a damaged row may be any other cell.
    #[inline(always)]
    pub fn id<'a>(&self, block: &'a Block, row: &Row) -> Option<Cow<'a, str>> {
        if let [column] = self.key[..]
            && column < row.width()
        {
            return key::single(block.value(row, column));
        }
        let part = |&column: &usize| {
            if column < row.width() { block.value(row, column) } else { Cow::Borrowed("") }
        };
        key::join(self.key.iter().map(part))
    }

    /// The column that gets a new key.
    pub fn last_key(&self) -> usize {
        self.key[self.key.len() - 1]
    }

    /// Tells `keys` of the cell that a new key would stand in, for a row with this ID.
    #[inline(always)]
    pub fn note_key(&self, keys: &mut Keys, block: &Block, row: &Row, id: &str) {
        match self.key[..] {
            [_, .., last] if last < row.width() => keys.note(&block.value(row, last)),
            _ => keys.note(id),
        }
    }

    /// The version of a row with this text. Under another header the same text is another record.
    pub fn version(&self, content: &str) -> u64 {
        xxh3_64_with_seed(content.as_bytes(), self.names_hash)
    }

    /// Says what is wrong with a damaged row.
    pub fn damage(&self, file: &CsvFile, block: &Block, row: &Row) -> String {
        let cause = match row.quotes {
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
                self.names.len(),
                char::from(self.format.dialect.delimiter),
            ),
        };
        format!("{} line {} {cause}", file.name, block.line(row))
    }
}
