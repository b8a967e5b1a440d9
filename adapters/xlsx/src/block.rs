//! Some rows of a sheet as values, and the packed form in which a survey keeps them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::book::{Book, Content};
use crate::fault::{Parsed, malformed};

/// What is to be known of a cell besides its text.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks(u8);

impl Marks {
    pub const COMPUTED: Marks = Marks(1);
    pub const UNKNOWN: Marks = Marks(2);
    pub const ERROR: Marks = Marks(4);
    /// It is merged with others so that it cannot be set alone.
    pub const MERGED: Marks = Marks(8);
    /// Its text is that of the merged cell above it.
    pub const INHERITED: Marks = Marks(16);

    pub const fn and(self, other: Marks) -> Marks {
        Marks(self.0 | other.0)
    }

    pub fn has_any(self, other: Marks) -> bool {
        self.0 & other.0 != 0
    }
}

#[derive(Clone)]
pub struct Cell {
    pub column: usize,
    pub marks: Marks,
    text: Range<usize>,
    shared: Option<u32>,
}

pub struct Row {
    pub number: u32,
    /// A merged cell or an array formula ties it to other rows.
    pub is_tied: bool,
    cells: Range<usize>,
}

/// It holds only the cells that have a text or a mark.
#[derive(Default)]
pub struct Block {
    pub rows: Vec<Row>,
    cells: Vec<Cell>,
    text: String,
}

#[derive(Serialize, Deserialize)]
enum Packed<'a> {
    Text(u16, Marks, &'a str),
    Shared(u16, Marks, u32),
    EndOfRow(u32, bool),
}

impl Block {
    /// Adds a cell to the row that is being built. They come in order.
    #[inline]
    pub fn push(
        &mut self,
        book: &Book,
        column: usize,
        marks: Marks,
        content: Content,
    ) -> Parsed<()> {
        let (start, mut shared) = (self.text.len(), None);
        let marks = match content {
            Content::Text(text) => {
                self.text.push_str(&text);
                marks
            }
            Content::Shared(index) => {
                self.text.push_str(book.strings.borrow_mut().get(index as usize)?);
                shared = Some(index);
                marks
            }
            Content::Error(text) => {
                self.text.push_str(&text);
                marks.and(Marks::ERROR)
            }
            Content::Unknown => marks.and(Marks::UNKNOWN),
        };
        if self.text.len() > start || marks != Marks::default() {
            self.cells.push(Cell { column, marks, text: start..self.text.len(), shared });
        }
        Ok(())
    }

    pub fn end_row(&mut self, number: u32, is_tied: bool) {
        let cells = self.rows.last().map_or(0, |last| last.cells.end)..self.cells.len();
        if !cells.is_empty() {
            self.rows.push(Row { number, is_tied, cells });
        }
    }

    pub fn cells(&self, index: usize) -> &[Cell] {
        &self.cells[self.rows[index].cells.clone()]
    }

    #[inline]
    pub fn cell(&self, index: usize, column: usize) -> Option<&Cell> {
        let cells = self.cells(index);
        let in_full_row = cells.get(column).filter(|cell| cell.column == column);
        in_full_row.or_else(|| cells.get(cells.binary_search_by_key(&column, |c| c.column).ok()?))
    }

    #[inline]
    pub fn text(&self, cell: &Cell) -> &str {
        &self.text[cell.text.clone()]
    }

    pub fn pack(&self, rows: Range<usize>) -> Box<[u8]> {
        let pack = |cell: &Cell| match cell.shared {
            Some(index) => Packed::Shared(cell.column as u16, cell.marks, index),
            None => Packed::Text(cell.column as u16, cell.marks, self.text(cell)),
        };
        let mut items = Vec::new();
        for index in rows {
            items.extend(self.cells(index).iter().map(pack));
            items.push(Packed::EndOfRow(self.rows[index].number, self.rows[index].is_tied));
        }
        // These types always pack, and what is empty would not unpack.
        postcard::to_stdvec(&items).unwrap_or_default().as_slice().into()
    }

    pub fn unpack(book: &Book, bytes: &[u8]) -> Parsed<Block> {
        let mut block = Block::default();
        for item in postcard::from_bytes::<Vec<Packed>>(bytes).map_err(malformed)? {
            match item {
                Packed::Text(column, marks, text) => {
                    block.push(book, column.into(), marks, Content::Text(text.into()))?;
                }
                Packed::Shared(column, marks, index) => {
                    block.push(book, column.into(), marks, Content::Shared(index))?;
                }
                Packed::EndOfRow(number, is_tied) => block.end_row(number, is_tied),
            }
        }
        Ok(block)
    }
}
