//! Moves a block's rows into a page, column by column. A listing spends most of its time here.

use esa_sdk::{PageBuilder, Problem, TextColumn};

use crate::block::Block;
use crate::cell;
use crate::folder::CsvFile;
use crate::key::{self, Keys};
use crate::keying::Keying;
use crate::layout::{Kind, Layout};
use crate::split::Row;
use crate::trouble::Outcome;

/// A file with more bad rows has one cause for them, and the rest are only counted.
const MAX_REJECTS: u64 = 1_000;

/// What becomes of a row without a key.
pub enum Keyless {
    Undecided,
    /// The file was rewritten with keys, so there should be no such row.
    Given,
    /// It is listed with the key that it would get.
    Previewed(Keying),
    /// It is rejected, as it cannot get a key for this reason.
    Refused(String),
}

pub struct Filler {
    pub keyless: Keyless,
    /// Of the rows listed.
    pub keys: Keys,
    /// The file's column for each of the page's.
    columns: Vec<usize>,
    is_declared: bool,
    rejects: u64,
}

impl Filler {
    pub fn new(file: &CsvFile, layout: &Layout, fields: &[String]) -> Outcome<Filler> {
        let columns = fields.iter().map(|field| layout.column(file, field));
        let mut columns = columns.collect::<Outcome<Vec<_>>>()?;
        columns.sort_unstable();
        columns.dedup();
        let (keyless, keys) = (Keyless::Undecided, Keys::default());
        Ok(Filler { keyless, keys, columns, is_declared: false, rejects: 0 })
    }

    pub fn declare(&mut self, layout: &Layout, page: &mut PageBuilder) {
        if !std::mem::replace(&mut self.is_declared, true) {
            for &column in &self.columns {
                page.declare(&layout.names[column], esa_sdk::Kind::Text);
            }
        }
    }

    /// Adds all rows of a block, or none if one has no key and nothing is decided for such rows.
    pub fn add(
        &mut self,
        file: &CsvFile,
        layout: &Layout,
        block: &Block,
        page: &mut PageBuilder,
    ) -> bool {
        let mut records = Vec::with_capacity(block.rows.list.len());
        let mut ids = Vec::with_capacity(block.rows.list.len());
        let mut others = Vec::new();
        for row in &block.rows.list {
            match (layout.kind(block, row), &self.keyless) {
                (Kind::Record(id), _) => {
                    records.push(*row);
                    ids.push(id);
                }
                (Kind::Blank, _) => {}
                (Kind::Keyless, Keyless::Undecided | Keyless::Given) => return false,
                (kind, _) => others.push((row, kind)),
            }
        }
        for (row, id) in records.iter().zip(&ids) {
            layout.note_key(&mut self.keys, block, row, id);
            page.push_id(id.as_bytes());
        }
        for (out, &column) in page.columns().iter_mut().zip(&self.columns) {
            push_cells(out, block, &records, column);
        }
        for (row, kind) in others {
            match (kind, &mut self.keyless) {
                (Kind::Keyless, Keyless::Previewed(keying)) => {
                    let key = keying.next_key();
                    self.preview(layout, block, row, &key, page);
                }
                (Kind::Keyless, Keyless::Refused(reason)) => {
                    let (name, line) = (&file.name, block.line(row));
                    let message = format!(
                        "{name} line {line} has no key. Fill one in, or let it be given one: {reason}"
                    );
                    self.reject(page, Problem::in_field(&layout.names[layout.last_key()], message));
                }
                _ => self.reject(page, Problem::new(layout.damage(file, block, row))),
            }
        }
        true
    }

    fn preview(
        &self,
        layout: &Layout,
        block: &Block,
        row: &Row,
        key: &str,
        page: &mut PageBuilder,
    ) {
        let value = |column| match column == layout.last_key() {
            true => key.into(),
            false => block.value(row, column),
        };
        let id = key::join(layout.key.iter().copied().map(value));
        page.push_id(id.as_deref().unwrap_or(key));
        for (out, &column) in page.columns().iter_mut().zip(&self.columns) {
            out.push_or_null(value(column).as_bytes());
        }
    }

    /// No reject has an ID. A bad row may be two that lost their line end, or lack the very key.
    fn reject(&mut self, page: &mut PageBuilder, problem: Problem) {
        self.rejects += 1;
        if self.rejects <= MAX_REJECTS {
            page.reject(None, problem);
        }
    }

    /// Ends the listing, and answers whether it showed every row as the file has it.
    pub fn finish(&self, file: &CsvFile, page: &mut PageBuilder) -> bool {
        if self.rejects > MAX_REJECTS {
            let (name, more) = (&file.name, self.rejects - MAX_REJECTS);
            page.reject(None, Problem::new(format_args!("{name} has {more} more such rows")));
        }
        self.rejects == 0 && !matches!(self.keyless, Keyless::Previewed(_))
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
