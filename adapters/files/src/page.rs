//! Sorts a block's rows into a page's records and rejects. A listing spends most of its time here.

use esa_sdk::{PageBuilder, Problem, Value};

use crate::key::{self, Keys};
use crate::keying::Keying;
use crate::{File, Format, Outcome, RowKind};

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
    /// The file's columns that are wanted, in order.
    columns: Vec<usize>,
    is_declared: bool,
    rejects: u64,
}

impl Filler {
    pub fn new(file: &File, format: &impl Format, fields: &[String]) -> Outcome<Filler> {
        let columns = fields.iter().map(|field| format.columns().column(file, field));
        let mut columns = columns.collect::<Outcome<Vec<_>>>()?;
        columns.sort_unstable();
        columns.dedup();
        let (keyless, keys) = (Keyless::Undecided, Keys::default());
        Ok(Filler { keyless, keys, columns, is_declared: false, rejects: 0 })
    }

    pub fn declare(&mut self, format: &impl Format, page: &mut PageBuilder) {
        if !std::mem::replace(&mut self.is_declared, true) {
            let fields = self.columns.iter().map(|&column| format.field(column));
            for field in fields.filter(|field| Value::spelled(field.kind, "").is_some()) {
                page.declare(&field.name, field.kind);
            }
        }
    }

    /// Adds all rows of a block, or none if one has no key and nothing is decided for such rows.
    pub fn add<F: Format>(
        &mut self,
        file: &File,
        format: &F,
        block: &F::Block<'_>,
        page: &mut PageBuilder,
    ) -> bool {
        let mut records = Vec::with_capacity(F::count(block));
        let mut others = Vec::new();
        for index in 0..F::count(block) {
            match (format.kind(block, index), &self.keyless) {
                (RowKind::Record(id), _) => records.push((index, id)),
                (RowKind::Blank, _) => {}
                (RowKind::Keyless, Keyless::Undecided | Keyless::Given) => return false,
                (kind, _) => others.push((index, kind)),
            }
        }
        records.retain(|(index, id)| {
            self.keys.note_row(format, block, *index, id);
            let fault = (!F::PUSH_FINDS_FAULTS).then(|| format.fault(block, *index, &self.columns));
            let Some(problem) = fault.flatten() else { return true };
            self.reject(page, Some(id.to_string()), problem);
            false
        });
        format.push(block, &records, &self.columns, page);
        // These rejects have no ID. A bad row may be two that lost their line end, or lack the very key.
        for (index, kind) in others {
            let place = file.place(F::line(block, index));
            let problem = match (kind, &mut self.keyless) {
                (RowKind::Keyless, Keyless::Previewed(keying)) => {
                    let key = keying.next_key();
                    self.preview(format, block, index, &key, page);
                    continue;
                }
                (RowKind::Keyless, Keyless::Refused(reason)) => Problem::in_field(
                    &format.columns().names[format.columns().last_key()],
                    format!("{place} has no key. Fill one in, or let it be given one: {reason}"),
                ),
                _ => Problem::new(format!("{place} {}", format.damage(block, index))),
            };
            self.reject(page, None, problem);
        }
        true
    }

    fn preview<F: Format>(
        &self,
        format: &F,
        block: &F::Block<'_>,
        index: usize,
        key: &str,
        page: &mut PageBuilder,
    ) {
        let columns = format.columns();
        let is_new = |column| column == columns.last_key();
        let parts = columns.key.iter().map(|&column| if is_new(column) { key } else { "" }.into());
        page.push_id(key::join(parts).as_deref().unwrap_or(key));
        for &column in &self.columns {
            let name = &columns.names[column];
            let value = match is_new(column) {
                true => Some(format.spelled(column, key)),
                false => format.value(block, index, column),
            };
            match (page.columns().iter_mut().find(|out| out.name() == name), value) {
                (Some(out), None) => out.push_absent(),
                (Some(out), Some(Value::Null)) => out.push_null(),
                (Some(out), Some(value)) => out.push(value.as_text().unwrap_or_default()),
                (None, Some(value)) => page.set(name, value),
                (None, None) => {}
            }
        }
    }

    fn reject(&mut self, page: &mut PageBuilder, id: Option<String>, problem: Problem) {
        self.rejects += 1;
        if self.rejects <= MAX_REJECTS {
            page.reject(id, problem);
        }
    }

    /// Ends the listing, and answers whether it showed every row as the file has it.
    pub fn finish(&self, file: &File, page: &mut PageBuilder) -> bool {
        if self.rejects > MAX_REJECTS {
            let more = self.rejects - MAX_REJECTS;
            page.reject(None, Problem::new(format_args!("{file} has {more} more such rows")));
        }
        self.rejects == 0 && !matches!(self.keyless, Keyless::Previewed(_))
    }
}
