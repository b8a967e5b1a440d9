//! A sheet's columns and key, and what they make of each row.

use std::borrow::Cow;

use esa_adapter_files::{Columns, File, Format, Guards, Outcome, RowKind, Source, folder, key};
use esa_sdk::{Error, Field, Kind, PageBuilder, Problem, Result, Value};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::area::{Area, cell_name};
use crate::block::{Block, Cell, Marks};
use crate::book::Book;
use crate::fault::Parsed;
use crate::header::{self, Habit, Settings};
use crate::look::Look;
use crate::scan::Scan;
use crate::{workbook, xml};

/// The most UTF-16 units in a cell.
const MAX_TEXT: usize = 32_767;

/// Such a cell was not typed in.
const DERIVED: Marks = Marks::COMPUTED.and(Marks::INHERITED);

pub struct Layout {
    pub book: Book,
    pub part: String,
    pub header_row: u32,
    columns: Columns,
    /// By column.
    pub habits: Vec<Habit>,
    /// The rows in which the sheet's tables show their totals.
    pub totals: Vec<u32>,
    names_hash: u64,
}

impl Layout {
    fn read(source: &Source, settings: &Settings) -> Parsed<Layout> {
        let (file, mut book) = (&source.file, Book::open(source)?);
        let sheet = book.workbook.sheets.iter().find(|one| Some(&one.name) == file.sheet.as_ref());
        let part = sheet.ok_or(esa_adapter_files::Trouble::Changed)?.part.clone();
        let (header_row, columns) = header::find(file, settings, &book, &part)?;
        book.key.clone_from(&columns.key);
        let mut totals = Vec::new();
        for table in book.package.links(&part)?.iter().filter(|link| link.kind == "table") {
            xml::walk(&book.package.text(&table.part)?, |element| {
                if element.name == "table" && element.number("totalsRowCount").unwrap_or(0) > 0 {
                    let area = element.get("ref").and_then(|text| Area::parse(&text));
                    let ours = area.filter(|area| area.columns().contains(&columns.last_key()));
                    totals.extend(ours.map(|area| area.bottom()));
                }
            })?;
        }
        let is_below = |row| row > header_row && !totals.contains(&row);
        let habits = header::habits(&book, &part, columns.names.len(), is_below)?;
        let names_hash = xxh3_64(columns.names.join("\n").as_bytes());
        Ok(Layout { book, part, header_row, columns, habits, totals, names_hash })
    }

    pub fn is_field(&self, column: usize) -> bool {
        self.columns.names.get(column).is_some_and(|name| !name.is_empty())
    }

    /// A row's version is the sum of this over the cells that were typed in, so that neither a
    /// recalculation nor a save by another program changes it.
    pub fn share_of_version(&self, column: usize, text: &str) -> u64 {
        let seed = self.names_hash.wrapping_add(column as u64);
        if text.is_empty() { 0 } else { xxh3_64_with_seed(text.as_bytes(), seed) }
    }

    /// Whether anything was typed into a field of the row.
    pub fn has_entries(&self, block: &Block, index: usize) -> bool {
        block.cells(index).iter().any(|cell| {
            self.is_field(cell.column)
                && !cell.marks.has_any(DERIVED)
                && !block.text(cell).trim().is_empty()
        })
    }

    fn unreadable_key<'a>(&self, block: &'a Block, index: usize) -> Option<&'a Cell> {
        let mut cells = self.columns.key.iter().filter_map(|&column| block.cell(index, column));
        cells.find(|cell| cell.marks.has_any(Marks::ERROR.and(Marks::UNKNOWN)))
    }
}

impl Format for Layout {
    type Options = Settings;
    type Storage = Scan;
    type Block<'a> = Block;

    // The last two are only looked at to say what to do with them.
    const EXTENSIONS: &[&str] = &["xlsx", "xlsm", "xls", "xlsb"];
    const UNIT: &str = "row";

    fn files() -> Outcome<Vec<File>> {
        workbook::structures()
    }

    fn open(source: &Source, settings: &Settings) -> Outcome<Layout> {
        Layout::read(source, settings).map_err(|fault| fault.word(&source.file))
    }

    fn columns(&self) -> &Columns {
        &self.columns
    }

    fn field(&self, column: usize) -> Field {
        let field = Field::new(&self.columns.names[column], Kind::Text).empty_is_null();
        if self.habits[column].is_computed { field.read_only() } else { field }
    }

    fn count(block: &Block) -> usize {
        block.rows.len()
    }

    fn line(block: &Block, index: usize) -> u64 {
        block.rows[index].number.into()
    }

    fn kind<'a>(&self, block: &'a Block, index: usize) -> RowKind<'a> {
        let is_computed = |&column: &usize| {
            block.cell(index, column).is_some_and(|cell| cell.marks.has_any(Marks::COMPUTED))
        };
        let id = key::of(self, block, index);
        let is_unreadable = self.unreadable_key(block, index).is_some();
        // A row of formulas alone is a record if they give it a key, and may be one if they might.
        let has_computed_key =
            (id.is_some() || is_unreadable) && self.columns.key.iter().any(is_computed);
        match id {
            _ if !self.has_entries(block, index) && !has_computed_key => RowKind::Blank,
            _ if is_unreadable => RowKind::Damaged,
            Some(id) if id.len() > key::MAX_ID => RowKind::Damaged,
            Some(id) => RowKind::Record(id),
            None => RowKind::Keyless,
        }
    }

    fn key_part<'a>(&self, block: &'a Block, index: usize, column: usize) -> Cow<'a, str> {
        block.cell(index, column).map_or("", |cell| block.text(cell)).into()
    }

    fn damage(&self, block: &Block, index: usize) -> String {
        match self.unreadable_key(block, index) {
            None => format!("has {}", key::too_long()),
            Some(cell) if cell.marks.has_any(Marks::ERROR) => {
                format!("has the error {:?} for its key. Mend it", block.text(cell))
            }
            Some(_) => "has a formula for its key, whose result is not stored. Open the workbook \
                        in a spreadsheet, and save it"
                .into(),
        }
    }

    fn fault(&self, block: &Block, index: usize, columns: &[usize]) -> Option<Problem> {
        let mut errors = block.cells(index).iter().filter(|cell| cell.marks.has_any(Marks::ERROR));
        let cell = errors.find(|cell| columns.contains(&cell.column))?;
        let name = cell_name(cell.column, block.rows[index].number);
        let message = format_args!("cell {name} holds the error {:?}. Mend it", block.text(cell));
        Some(Problem::in_field(&self.columns.names[cell.column], message))
    }

    fn value(&self, block: &Block, index: usize, column: usize) -> Option<Value> {
        let Some(cell) = block.cell(index, column) else { return Some(Value::Null) };
        let is_known = !cell.marks.has_any(Marks::ERROR.and(Marks::UNKNOWN));
        is_known.then(|| self.spelled(column, block.text(cell)))
    }

    fn push(
        &self,
        block: &Block,
        rows: &[(usize, Cow<str>)],
        columns: &[usize],
        page: &mut PageBuilder,
    ) {
        for (index, id) in rows {
            page.push_id(id.as_bytes());
            for (out, &column) in page.columns().iter_mut().zip(columns) {
                match block.cell(*index, column) {
                    None => out.push_null(),
                    Some(cell) if cell.marks.has_any(Marks::UNKNOWN) => out.push_absent(),
                    Some(cell) => out.push_or_null(block.text(cell)),
                }
            }
        }
    }

    fn version(&self, block: &Block, index: usize) -> u64 {
        let typed = block.cells(index).iter().filter(|cell| !cell.marks.has_any(DERIVED));
        let shares = typed.map(|cell| self.share_of_version(cell.column, block.text(cell)));
        shares.fold(0, u64::wrapping_add)
    }

    fn length(&self, block: &Block, index: usize) -> usize {
        block.cells(index).iter().map(|cell| block.text(cell).len()).sum()
    }

    fn guards(&self, block: &Block, index: usize) -> Option<Guards> {
        let guard = |cell: &Cell| match cell.marks {
            marks if marks.has_any(Marks::COMPUTED) => {
                Some((cell.column, &"has a formula in this column, which is never overwritten"))
            }
            marks if marks.has_any(Marks::MERGED) => {
                Some((cell.column, &"has a merged cell in this column. Unmerge it"))
            }
            _ => None,
        };
        let cells: Vec<_> = block.cells(index).iter().filter_map(guard).collect();
        let removal = block.rows[index].is_tied.then_some(
            &"shares a merged cell or an array formula with other rows. Delete it in a spreadsheet",
        );
        (removal.is_some() || !cells.is_empty()).then_some(Guards { edit: None, removal, cells })
    }

    fn hazard(&self, block: &Block) -> Option<(usize, String)> {
        let has_computed_key = |&index: &usize| {
            let mut cells = self.columns.key.iter().filter_map(|&column| block.cell(index, column));
            cells.any(|cell| cell.marks.has_any(Marks::COMPUTED))
        };
        let reason =
            "has a formula for its key, which any write could change. Replace it by its value";
        Some(((0..block.rows.len()).find(has_computed_key)?, reason.into()))
    }

    // Its next save would undo the write, and the next run would take that for an edit.
    fn check_writable(file: &File) -> Outcome<()> {
        let locks = [format!("~${}", file.name), format!(".~lock.{}#", file.name)];
        let Some(lock) = folder::entries()?.into_iter().find(|name| locks.contains(name)) else {
            return Ok(());
        };
        let message = format_args!(
            "{} is open in a spreadsheet, and is written by the first run after it is closed. If it \
             is not open, remove {lock}",
            file.name
        );
        Err(Error::record(message).into())
    }

    fn respell(&self, column: usize, cell: &str) -> Option<String> {
        let (habit, epoch) = (&self.habits[column], self.book.workbook.epoch);
        let look = self.book.styles.look(habit.style);
        let is_amount =
            matches!(look, Look::Plain | Look::Decimals(_) | Look::Date | Look::Timestamp);
        if habit.texts > 0 || habit.numbers == 0 || !is_amount {
            return None;
        }
        let stored = look.parse(cell, epoch)?;
        Some(look.read(&stored, epoch).filter(|read| read != cell)?.into_owned())
    }

    fn growth(&self, _: &File, column: usize, cell: &str) -> Result<usize> {
        if cell.len() > MAX_TEXT && cell.encode_utf16().count() > MAX_TEXT {
            let message = format_args!("a cell holds at most {MAX_TEXT} characters");
            return Err(Error::field(&self.columns.names[column], message));
        }
        Ok(cell.len())
    }
}
