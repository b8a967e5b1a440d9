//! Goes through a sheet's rows once. A packed sheet cannot be entered midway, so a survey keeps its
//! values.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;

use esa_adapter_files::{
    Budget, Digest, Editor, Format, Outcome, RowKind, Source, Storage, Survey, Trouble, key,
};
use esa_sdk::folder::Replacement;
use esa_sdk::helper::{self, Level};

use crate::area::{Area, cell_name};
use crate::block::{Block, Marks};
use crate::fault::Parsed;
use crate::grid::{Cell, Parser};
use crate::layout::Layout;
use crate::merges::Merges;
use crate::pieces::Pieces;
use crate::write::Copier;
use crate::{totals, xml};

/// In instructions for a byte of XML.
pub const UNPACKING: u64 = 40;
pub const PARSING: u64 = 350;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Hashing,
    Strings,
    /// The merged cells are listed behind the rows.
    Skimming,
    Reading,
    Done,
}

/// The rows that have entries.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: u32,
    pub last: u32,
    /// The last row that is tied to one of them.
    pub end: u32,
}

pub struct Scan {
    stage: Stage,
    digest: Digest,
    pieces: Pieces,
    parser: Parser,
    merges: Merges,
    /// Shown, and not taken.
    waiting: Option<Block>,
    /// The last row that was passed, and a hash of those so far.
    passed: (u32, u64),
    /// The same of an earlier scan, whose rows are not shown again.
    resumed: Option<(u32, u64)>,
    pub records: Option<Extent>,
    /// The rows that lack a key.
    pub keyless: Vec<u32>,
    /// The rows with something outside the fields, which must outlast their records.
    pub annotated: Vec<u32>,
    /// The rows that were taken for totals or headings, by the IDs that they spell.
    skipped: HashMap<String, u32>,
    has_warned: bool,
}

impl Scan {
    fn open(layout: &Layout) -> Parsed<Scan> {
        let (digest, parser, merges, waiting, passed, resumed, records) = Default::default();
        let (keyless, annotated, skipped) = Default::default();
        let pieces = Pieces::of_sheet(layout.book.package.part(&layout.part)?)?;
        let (stage, has_warned) = (Stage::Hashing, false);
        Ok(Scan {
            stage,
            digest,
            pieces,
            parser,
            merges,
            waiting,
            passed,
            resumed,
            records,
            keyless,
            annotated,
            skipped,
            has_warned,
        })
    }

    fn step(&mut self, layout: &Layout, source: &Source, budget: &mut Budget) -> Parsed<()> {
        let strings = &layout.book.strings;
        self.stage = match self.stage {
            Stage::Hashing if self.digest.advance(source, budget)?.is_none() => Stage::Hashing,
            Stage::Hashing => Stage::Strings,
            Stage::Strings if strings.borrow_mut().advance()? => Stage::Strings,
            Stage::Strings => Stage::Skimming,
            Stage::Skimming => self.skim(layout, budget)?,
            Stage::Reading | Stage::Done => match self.pieces.next()? {
                Some(piece) => {
                    budget.spend(piece.len(), UNPACKING + PARSING);
                    self.waiting = Some(self.read(layout, &piece)?);
                    Stage::Reading
                }
                None if self.resumed.is_some_and(|before| before != self.passed) => {
                    return Err(Trouble::Changed.into());
                }
                None => self.pieces.tail().map(|_| Stage::Done)?,
            },
        };
        budget.spend(take(&mut strings.borrow_mut().unpaid), UNPACKING + PARSING);
        Ok(())
    }

    fn skim(&mut self, layout: &Layout, budget: &mut Budget) -> Parsed<Stage> {
        if let Some(piece) = self.pieces.next()? {
            budget.spend(piece.len(), UNPACKING);
            return Ok(Stage::Skimming);
        }
        let mut areas = Vec::new();
        xml::walk(&self.pieces.tail()?, |element| {
            if element.name == "mergeCell" {
                areas.extend(element.get("ref").and_then(|text| Area::parse(&text)));
            }
        })?;
        self.merges = Merges::new(areas);
        self.pieces = Pieces::of_sheet(layout.book.package.part(&layout.part)?)?;
        Ok(Stage::Reading)
    }

    fn read(&mut self, layout: &Layout, piece: &str) -> Parsed<Block> {
        let (book, mut block) = (&layout.book, Block::default());
        for (row, cells) in self.parser.parse(piece)?.rows() {
            let number = row.number;
            if number <= layout.header_row {
                continue;
            }
            if layout.totals.contains(&number)
                || totals::is_total(book, &layout.habits, number, cells)?
            {
                self.skip(layout, number, cells)?;
                continue;
            }
            if !self.merges.enter(number) {
                for cell in cells {
                    let marks = if cell.is_computed { Marks::COMPUTED } else { Marks::default() };
                    block.push(book, cell.column, marks, book.content(cell))?;
                }
            } else if self.merges.is_heading(layout, cells) {
                self.skip(layout, number, cells)?;
            } else {
                self.merges.push_row(layout, number, cells, &mut block)?;
            }
            let (count, end) = (block.rows.len(), row.array_end.max(self.merges.end()));
            block.end_row(number, end.is_some());
            if block.rows.len() > count && layout.has_entries(&block, count) {
                let (first, before) = self.records.map_or((number, 0), |all| (all.first, all.end));
                let end = end.unwrap_or(number).max(before);
                self.records = Some(Extent { first, last: number, end });
                if matches!(layout.kind(&block, count), RowKind::Keyless) {
                    self.keyless.push(number);
                }
                if block.cells(count).iter().any(|cell| {
                    !layout.is_field(cell.column) && !cell.marks.has_any(Marks::INHERITED)
                }) {
                    self.annotated.push(number);
                }
            }
        }
        Ok(block)
    }

    /// The row may have been a record until now, which must not pass for deleted.
    fn skip(&mut self, layout: &Layout, row: u32, cells: &[Cell]) -> Parsed<()> {
        let part = |&column: &usize| {
            // A count in the key's column would spell some record's ID by chance.
            let typed = cells.iter().find(|cell| cell.column == column && !cell.is_computed);
            typed.map_or(Ok(String::new()), |cell| layout.book.text(cell))
        };
        let parts = layout.columns().key.iter().map(part).collect::<Parsed<Vec<_>>>()?;
        let id = key::join(parts.into_iter().map(Cow::Owned));
        self.skipped.extend(id.map(|id| (id.into_owned(), row)));
        Ok(())
    }

    /// Drops the rows that an earlier scan passed, which must not have changed.
    fn skip_passed(&mut self, layout: &Layout, block: &mut Block) -> Outcome<()> {
        let Some(before) = self.resumed else { return Ok(()) };
        let count = block.rows.partition_point(|row| row.number <= before.0);
        self.pass(layout, block, count);
        block.rows.drain(..count);
        if !block.rows.is_empty() && self.resumed.take() != Some(self.passed) {
            return Err(Trouble::Changed);
        }
        Ok(())
    }

    fn pass(&mut self, layout: &Layout, block: &Block, count: usize) {
        for (index, row) in block.rows[..count].iter().enumerate() {
            self.passed = (row.number, self.passed.1.rotate_left(1) ^ layout.version(block, index));
        }
    }

    fn warn_of_formulas(&mut self, layout: &Layout, source: &Source, block: &Block) {
        for (index, row) in block.rows.iter().enumerate() {
            let mut cells = block.cells(index).iter();
            if !self.has_warned
                && let Some(cell) = cells.find(|cell| cell.marks.has_any(Marks::UNKNOWN))
                && layout.is_field(cell.column)
                && layout.has_entries(block, index)
            {
                let (file, first) = (&source.file, cell_name(cell.column, row.number));
                let message = format_args!(
                    "{file} has formulas whose results are not stored, first in {first}. The table \
                     keeps what it has for them until a spreadsheet opens and saves the workbook"
                );
                helper::log(Level::Warn, message);
                self.has_warned = true;
            }
        }
    }
}

impl Storage<Layout> for Scan {
    type Span = Box<[u8]>;
    type Window = ();
    type Copier = Copier;

    fn start(layout: &Layout, source: &Source) -> Outcome<Scan> {
        Scan::open(layout).map_err(|fault| fault.word(&source.file))
    }

    fn next(
        &mut self,
        layout: &Layout,
        source: &Source,
        budget: &mut Budget,
        take: impl FnOnce(&Block) -> bool,
    ) -> Outcome<bool> {
        if self.waiting.is_none() {
            self.step(layout, source, budget).map_err(|fault| fault.word(&source.file))?;
        }
        let Some(mut block) = self.waiting.take() else { return Ok(true) };
        self.skip_passed(layout, &mut block)?;
        if !take(&block) {
            self.waiting = Some(block);
            return Ok(false);
        }
        self.pass(layout, &block, block.rows.len());
        self.warn_of_formulas(layout, source, &block);
        Ok(true)
    }

    fn hash(&self, _: &Source) -> Option<u128> {
        (self.stage == Stage::Done).then(|| self.digest.value())
    }

    fn skipped(&self, id: &str) -> Option<u64> {
        self.skipped.get(id).map(|&row| row.into())
    }

    fn progress(&self, _: &Source) -> (u64, u64) {
        let part = &self.pieces.part;
        (if self.stage == Stage::Skimming { 0 } else { part.done }, part.size)
    }

    fn resume(&mut self, layout: &mut Layout, source: &Source) -> Outcome<()> {
        let fresh: Layout = source.format()?;
        if fresh.columns().names != layout.columns().names {
            return Err(Trouble::Changed);
        }
        *layout = fresh;
        *self = Scan { resumed: Some(self.passed), ..Scan::start(layout, source)? };
        Ok(())
    }

    fn span(block: &Block, rows: Range<usize>) -> Box<[u8]> {
        block.pack(rows)
    }

    fn length(span: &Box<[u8]>) -> u64 {
        span.len() as u64
    }

    fn reread<'s>(
        survey: &'s Survey<Layout>,
        span: &Box<[u8]>,
        _ahead: impl Iterator<Item = &'s Box<[u8]>>,
        (): &mut (),
        budget: &mut Budget,
        see: impl FnOnce(&Block),
    ) -> Outcome<()> {
        budget.spend(span.len(), PARSING);
        let block = Block::unpack(&survey.format.book, span);
        see(&block.map_err(|fault| fault.word(&survey.source.file))?);
        Ok(())
    }

    fn copier(survey: &Survey<Layout>, editor: &dyn Editor, out: Replacement) -> Outcome<Copier> {
        Copier::new(survey, editor, out).map_err(|fault| fault.word(&survey.source.file))
    }

    fn copy(
        copier: &mut Copier,
        survey: &Survey<Layout>,
        editor: &mut dyn Editor,
        budget: &mut Budget,
    ) -> Outcome<Option<Replacement>> {
        copier.advance(survey, editor, budget).map_err(|fault| fault.word(&survey.source.file))
    }
}
