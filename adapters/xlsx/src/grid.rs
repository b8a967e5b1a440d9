//! A sheet's rows and cells as its XML has them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use quick_xml::events::{BytesStart, Event};

use crate::area::{self, Area, MAX_COLUMN, MAX_ROW};
use crate::fault::{Parsed, malformed};
use crate::{formula, xml};

/// What a cell's `t` says its value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Number,
    Shared,
    Text,
    Boolean,
    Error,
    Date,
}

pub struct Formula<'a> {
    pub tag: BytesStart<'a>,
    /// Empty where it is shared with an earlier cell.
    pub text: Cow<'a, str>,
    /// Its number among the shared ones.
    pub shared: Option<String>,
    /// The cells that it fills, if it is an array formula or a data table.
    pub fills: Option<Area>,
}

pub struct Cell<'a> {
    /// Counted from 0.
    pub column: usize,
    pub style: u32,
    pub kind: Type,
    pub value: Option<Cow<'a, str>>,
    pub formula: Option<Box<Formula<'a>>>,
    /// It has a formula, or one elsewhere fills it.
    pub is_computed: bool,
    pub tag: BytesStart<'a>,
    /// What is between its tags.
    pub inner: &'a str,
}

pub struct Row<'a> {
    pub number: u32,
    pub tag: BytesStart<'a>,
    pub xml: &'a str,
    /// The last row of an array formula that spans this one and others.
    pub array_end: Option<u32>,
    cells: Range<usize>,
}

pub struct Grid<'a> {
    rows: Vec<Row<'a>>,
    cells: Vec<Cell<'a>>,
}

impl<'a> Grid<'a> {
    pub fn rows(&self) -> impl Iterator<Item = (&Row<'a>, &[Cell<'a>])> {
        self.rows.iter().map(|row| (row, &self.cells[row.cells.clone()]))
    }
}

/// Reads a sheet's pieces, in order.
#[derive(Default)]
pub struct Parser {
    last_row: u32,
    /// The areas of several cells that formulas fill, and that reach this far down.
    arrays: Vec<Area>,
}

impl Parser {
    pub fn parse<'a>(&mut self, source: &'a str) -> Parsed<Grid<'a>> {
        let mut reader = xml::reader(source);
        let mut grid = Grid { rows: Vec::new(), cells: Vec::with_capacity(source.len() / 32) };
        loop {
            let start = reader.buffer_position() as usize;
            let (tag, has_cells) = match reader.read_event()? {
                Event::Start(tag) => (tag, true),
                Event::Empty(tag) => (tag, false),
                Event::Eof => return Ok(grid),
                _ => continue,
            };
            if tag.local_name().as_ref() != "row" {
                return Err(malformed(format!("an unknown element follows row {}", self.last_row)));
            }
            let number = self.number(&tag)?;
            self.arrays.retain(|area| area.bottom() >= number);
            let first = grid.cells.len();
            if has_cells {
                self.cells(&mut reader, source, &mut grid.cells)?;
            }
            let tall = self.arrays.iter().filter(|area| area.top() < area.bottom());
            grid.rows.push(Row {
                number,
                tag,
                xml: &source[start..reader.buffer_position() as usize],
                array_end: tall.map(Area::bottom).max(),
                cells: first..grid.cells.len(),
            });
        }
    }

    fn number(&mut self, tag: &BytesStart) -> Parsed<u32> {
        let next = self.last_row + 1;
        let number = xml::attribute(tag, "r").map_or(Some(next), |text| text.parse().ok());
        self.last_row =
            number.filter(|number| (next..=MAX_ROW).contains(number)).ok_or_else(|| {
                malformed(format!(
                    "the row behind row {} is out of order or of bounds",
                    self.last_row
                ))
            })?;
        Ok(self.last_row)
    }

    fn cells<'a>(
        &mut self,
        reader: &mut xml::Reader<'a>,
        source: &'a str,
        cells: &mut Vec<Cell<'a>>,
    ) -> Parsed<()> {
        let mut next = 0;
        loop {
            let mut cell = match reader.read_event()? {
                Event::Start(tag) if tag.local_name().as_ref() == "c" => {
                    let mut cell = self.cell(tag, next)?;
                    fill(&mut cell, reader, source)?;
                    cell
                }
                Event::Empty(tag) if tag.local_name().as_ref() == "c" => self.cell(tag, next)?,
                Event::Start(other) => {
                    reader.read_to_end(other.name())?;
                    continue;
                }
                Event::End(_) => return Ok(()),
                Event::Eof => return Err(malformed(format!("row {} is cut short", self.last_row))),
                _ => continue,
            };
            let fills = cell.formula.as_ref().and_then(|formula| formula.fills);
            self.arrays.extend(fills.filter(|area| area.to.is_some()));
            cell.is_computed = cell.formula.is_some()
                || self.arrays.iter().any(|area| area.columns().contains(&cell.column));
            next = cell.column + 1;
            cells.push(cell);
        }
    }

    /// Without a name of its own, a cell is in the column `next`.
    fn cell<'a>(&self, tag: BytesStart<'a>, next: usize) -> Parsed<Cell<'a>> {
        let wrong = |what| malformed(format!("a cell of row {} has {what}", self.last_row));
        let (mut column, mut style, mut kind) = (next, 0, Type::Number);
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            let value = &*attribute.value;
            match attribute.key.into_inner() {
                "r" => column = (area::split_column(value).0 as usize).wrapping_sub(1),
                "s" => style = value.parse().map_err(|_| wrong("no valid style"))?,
                "t" => {
                    kind = match value {
                        "n" => Type::Number,
                        "s" => Type::Shared,
                        "str" | "inlineStr" => Type::Text,
                        "b" => Type::Boolean,
                        "e" => Type::Error,
                        "d" => Type::Date,
                        _ => return Err(wrong("an unknown type")),
                    }
                }
                _ => {}
            }
        }
        if !(next..MAX_COLUMN as usize).contains(&column) {
            return Err(wrong("a column that is out of order or of bounds"));
        }
        let (value, formula, is_computed) = (None, None, false);
        Ok(Cell { column, style, kind, value, formula, is_computed, tag, inner: "" })
    }
}

/// Reads what is between a cell's tags.
fn fill<'a>(cell: &mut Cell<'a>, reader: &mut xml::Reader<'a>, source: &'a str) -> Parsed<()> {
    let start = reader.buffer_position() as usize;
    loop {
        let before = reader.buffer_position() as usize;
        let (tag, has_text) = match reader.read_event()? {
            Event::Start(tag) => (tag, true),
            Event::Empty(tag) => (tag, false),
            Event::End(_) => {
                cell.inner = &source[start..before];
                return Ok(());
            }
            Event::Eof => return Err(malformed("a cell is cut short")),
            _ => continue,
        };
        let mut text = || if has_text { xml::text(reader) } else { Ok("".into()) };
        match tag.local_name().as_ref() {
            "v" if cell.kind == Type::Text => {
                cell.value.get_or_insert(xml::unescape_codes(text()?));
            }
            "v" => cell.value = Some(text()?).filter(|text| !text.is_empty()),
            "f" => {
                let [kind, shared, area] =
                    ["t", "si", "ref"].map(|name| xml::attribute(&tag, name));
                let is_shared = kind.as_deref() == Some("shared");
                let fills = area.filter(|_| !is_shared).and_then(|area| Area::parse(&area));
                let shared = shared.filter(|_| is_shared);
                cell.formula = Some(Box::new(Formula { text: text()?, shared, fills, tag }));
            }
            "is" if has_text => {
                (cell.kind, cell.value) = (Type::Text, Some(xml::rich_text(reader)?))
            }
            _ if has_text => _ = reader.read_to_end(tag.name())?,
            _ => {}
        }
    }
}

/// The shared formulas of a sheet so far, each with the row and column that it is spelled for.
#[derive(Default)]
pub struct SharedFormulas(HashMap<String, (u32, usize, String)>);

impl SharedFormulas {
    /// A cell's formula, spelled out. It must be asked for each cell that has one, in order.
    pub fn text(&mut self, formula: &Formula, row: u32, column: usize) -> Parsed<String> {
        let Some(number) = &formula.shared else { return Ok(formula.text.to_string()) };
        if !formula.text.is_empty() {
            self.0.insert(number.clone(), (row, column, formula.text.to_string()));
        }
        let (first_row, first_column, text) = self.0.get(number).ok_or_else(|| {
            malformed(format!("{} shares a formula that is missing", area::cell_name(column, row)))
        })?;
        let rows = i64::from(row) - i64::from(*first_row);
        Ok(formula::copied(text, rows, column as i64 - *first_column as i64))
    }
}
