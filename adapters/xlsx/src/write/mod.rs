//! Writes the edited copy of a workbook. Parts that need no change are copied without being unpacked.
//!
//! `inspection` first finds what depends on the rows. `rows` then rewrites sheets through `cells`,
//! and `references` and `calculation` the other parts.

mod calculation;
mod cells;
mod inspection;
mod references;
mod rows;
mod shift;
mod staleness;

use std::collections::BTreeMap;
use std::io::Write;
use std::mem::take;

use esa_adapter_files::{Budget, Editor, File, Format, Survey};
use esa_sdk::folder::Replacement;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use self::cells::Pen;
use self::inspection::Inspection;
use self::references::Owner;
use self::rows::Rows;
use self::shift::Shift;
use self::staleness::Staleness;
use crate::area::MAX_ROW;
use crate::fault::{Fault, Parsed};
use crate::layout::Layout;
use crate::pieces::Pieces;
use crate::scan::PARSING;

/// In instructions for a byte of XML that is spelled and packed.
const WRITING: u64 = 700;

/// Higher levels take twice the time for a tenth less.
const COMPRESSION: i64 = 3;

/// What a write does to the workbook as a whole.
struct Changes {
    shift: Shift,
    staleness: Staleness,
    /// The parts besides sheets that may name the edited sheet's rows.
    dependents: BTreeMap<String, Owner>,
    /// The last record's row.
    template_row: Option<u32>,
    /// The rows without a key, in order.
    keyless: Vec<u32>,
}

/// A sheet that is being rewritten.
struct Sheet {
    pieces: Pieces,
    owner: Owner,
    rows: Rows,
    /// Old rows that wait for the new ones above them.
    held_back: String,
}

pub struct Copier {
    changes: Changes,
    inspection: Option<Inspection>,
    /// Those still to be copied, last first.
    parts: Vec<String>,
    sheet: Option<Sheet>,
    pen: Pen,
    /// Until it is whole.
    out: Option<ZipWriter<Replacement>>,
}

impl Copier {
    pub fn new(survey: &Survey<Layout>, editor: &dyn Editor, out: Replacement) -> Parsed<Copier> {
        let (layout, scan) = (&survey.format, &survey.storage);
        let book = &layout.book;
        let shift = Shift {
            sheet: survey.source.file.sheet.as_deref().unwrap_or_default().to_lowercase(),
            removed: editor.removals().into_iter().map(|row| row as u32).collect(),
            first: scan.records.map(|records| records.first),
            last: scan.records.map_or(layout.header_row, |records| records.end),
            added: editor.additions() as u32,
            needed: scan.annotated.clone(),
        };
        let staleness = match editor.only_gives_keys() {
            true => Staleness::of_column(&shift.sheet, layout.columns().last_key()),
            false => Staleness::default(),
        };
        let changes = Changes {
            shift,
            staleness,
            dependents: inspection::dependents(layout)?,
            template_row: scan.records.map(|records| records.last),
            keyless: scan.keyless.clone(),
        };
        let mut parts = book.package.parts();
        // Which styles are needed shows while the sheet is written.
        parts.sort_by_key(|part| book.workbook.linked("styles") == Some(part));
        parts.reverse();
        let (inspection, out) = (Some(Inspection::default()), Some(ZipWriter::new(out)));
        Ok(Copier { changes, inspection, parts, sheet: None, pen: Pen::default(), out })
    }

    pub fn advance(
        &mut self,
        survey: &Survey<Layout>,
        editor: &mut dyn Editor,
        budget: &mut Budget,
    ) -> Parsed<Option<Replacement>> {
        let (layout, file) = (&survey.format, &survey.source.file);
        while !budget.is_spent() {
            if let Some(inspection) = &mut self.inspection {
                if inspection.advance(layout, &mut self.changes, budget)? {
                    self.inspection = None;
                    let shift = &self.changes.shift;
                    if shift.first_new() + shift.added - 1 > MAX_ROW {
                        return Err(rows::full());
                    }
                }
            } else if let Some(sheet) = self.sheet.take() {
                self.sheet = self.go_on(sheet, layout, editor, budget)?;
            } else if let Some(part) = self.parts.pop() {
                self.begin(&part, layout, file)?;
            } else {
                let finished = self.out.take().map(ZipWriter::finish).transpose();
                return finished.map_err(|error| unwritten(file, error));
            }
            budget.spend(self.pen.out.len(), WRITING);
            if let Some(out) = &mut self.out
                && !self.pen.out.is_empty()
            {
                out.write_all(self.pen.out.as_bytes()).map_err(|error| unwritten(file, error))?;
            }
            self.pen.out.clear();
        }
        Ok(None)
    }

    /// Starts a member of the archive, with its first or all of its text in the pen.
    fn begin(&mut self, part: &str, layout: &Layout, file: &File) -> Parsed<()> {
        let (book, changes) = (&layout.book, &mut self.changes);
        let sheet = book.workbook.sheets.iter().find(|sheet| sheet.part == part);
        let name = sheet.map(|sheet| sheet.name.to_lowercase());
        let text = if let Some(name) = name.filter(|name| changes.staleness.touches(name)) {
            let pieces = Pieces::of_sheet(book.package.part(part)?)?;
            let owner = if part == layout.part { Owner::EditedSheet } else { Owner::Other };
            let head = references::follow(&pieces.head, owner, &mut changes.shift)?;
            self.pen.prefix = pieces.prefix.clone();
            self.sheet =
                Some(Sheet { pieces, owner, rows: Rows::new(name), held_back: String::new() });
            Some(head)
        } else if book.workbook.linked("styles") == Some(part) && !self.pen.new_styles.is_empty() {
            Some(self.pen.new_styles.add_to(&book.styles, &book.package.text(part)?)?)
        } else if calculation::is_dropped(part, book, changes) {
            return Ok(());
        } else {
            calculation::edit(part, book, changes)?
        };

        let mut archive = book.package.archive.clone();
        let member = archive.by_index_raw(book.package.index(part)?)?;
        let Some(out) = &mut self.out else { return Ok(()) };
        let started = match text {
            None => out.raw_copy_file(member),
            Some(text) => {
                self.pen.out = text;
                let options = SimpleFileOptions::default()
                    .compression_method(CompressionMethod::Deflated)
                    .compression_level(Some(COMPRESSION));
                out.start_file(member.name()?, options)
            }
        };
        started.map_err(|error| unwritten(file, error))
    }

    /// Puts more of a sheet in the pen, and gives the sheet back unless that was its end.
    fn go_on(
        &mut self,
        mut sheet: Sheet,
        layout: &Layout,
        editor: &mut dyn Editor,
        budget: &mut Budget,
    ) -> Parsed<Option<Sheet>> {
        let Copier { changes, pen, .. } = self;
        let Sheet { pieces, owner, rows, held_back } = &mut sheet;
        if held_back.is_empty()
            && let Some(piece) = pieces.next()?
        {
            budget.spend(piece.len(), PARSING);
            rows.copy(&piece, layout, changes, editor, pen, held_back)?;
        } else if rows.has_more_to_add(changes) {
            while rows.has_more_to_add(changes) && pen.out.len() < 64 << 10 {
                rows.add(layout, changes, editor, pen)?;
            }
        } else if !held_back.is_empty() {
            pen.out = take(held_back);
        } else {
            pen.out = references::follow(&pieces.tail()?, *owner, &mut changes.shift)?;
            return Ok(None);
        }
        Ok(Some(sheet))
    }
}

fn unwritten(file: &File, error: impl Into<std::io::Error>) -> Fault {
    file.failed("write")(error.into()).into()
}
