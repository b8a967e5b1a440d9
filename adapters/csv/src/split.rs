//! Finds the rows and cells of CSV text.
//!
//! The CSV crates repair bad quoting without a word, and either lose where a cell stood or take no
//! lone CR as a line end. A sync must report the first and needs the others.

use std::ops::Range;

use wide::u8x16;

/// Bounds the memory that a block of very short lines takes.
const MAX_ROWS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    /// An ASCII character other than a quote or a line break.
    pub delimiter: u8,
    /// Spaces at the start of a cell are layout, as in `id, name`.
    pub padded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quotes {
    Sound,
    /// Text follows a closing quote, as in `"Big" Joe`.
    Stray,
    /// A quote is never closed. The row is cut at the end of that line, so that it swallows no other.
    Unclosed,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Where the row's entries start in `Rows::bounds`.
    first: u32,
    cells: u32,
    /// The offset behind its line end.
    end: u32,
    /// How many lines of the text come before it.
    pub line: u32,
    pub quotes: Quotes,
    /// No quote is doubled, and no space follows a closing one.
    pub has_simple_quotes: bool,
}

impl Row {
    pub fn width(&self) -> usize {
        self.cells as usize
    }

    pub fn end(&self) -> usize {
        self.end as usize
    }
}

#[derive(Debug, Default)]
pub struct Rows {
    pub list: Vec<Row>,
    /// For each row the start of every cell, and of one more as if a delimiter ended the last.
    bounds: Vec<u32>,
    /// How many lines the rows take.
    pub lines: u32,
    /// How many delimiters, quotes and line breaks were looked at.
    pub marks: usize,
}

impl Rows {
    /// Splits text of under 4 GiB that starts with a row. Unless it `is_last`, a row that may go on
    /// in the text that follows is left out.
    pub fn split(text: &str, dialect: Dialect, is_last: bool) -> Rows {
        let bytes = text.as_bytes();
        let mut marks = Marks::new(bytes, dialect.delimiter);
        let mut list = Vec::with_capacity((bytes.len() / 64).min(MAX_ROWS));
        let mut bounds: Vec<u32> = Vec::with_capacity((bytes.len() / 8).min(MAX_ROWS));
        let (mut start, mut lines) = (0, 0);
        'rows: while start < bytes.len() && list.len() < MAX_ROWS {
            let first = bounds.len();
            let (mut cell, mut quotes, mut inner_lines) = (start, Quotes::Sound, 0);
            marks.has_simple_quotes = true;
            bounds.push(start as u32);
            let stop = loop {
                let Some((at, byte)) = marks.next() else {
                    if is_last {
                        break bytes.len();
                    }
                    break 'rows;
                };
                if byte == dialect.delimiter {
                    cell = at + 1;
                    bounds.push(cell as u32);
                } else if byte != b'"' {
                    break at;
                } else if at == cell || (dialect.padded && is_spaces(&bytes[cell..at])) {
                    match marks.pass_quoted() {
                        Quoted::Closed { lines } => inner_lines += lines,
                        Quoted::Stray { lines: 0 } => quotes = Quotes::Stray,
                        Quoted::Open if !is_last => break 'rows,
                        Quoted::Stray { .. } | Quoted::Open => {
                            quotes = Quotes::Unclosed;
                            let rest = memchr::memchr2(b'\r', b'\n', &bytes[at..]);
                            let stop = rest.map_or(bytes.len(), |rest| at + rest);
                            marks.seek(stop + 1);
                            break stop;
                        }
                    }
                }
            };
            start = (stop + 1).min(bytes.len());
            if bytes[stop..].starts_with(b"\r\n") {
                marks.next();
                start += 1;
            }
            let cells = (bounds.len() - first) as u32;
            bounds.push(stop as u32 + 1);
            let (first, end, has_simple_quotes) =
                (first as u32, start as u32, marks.has_simple_quotes);
            list.push(Row { first, cells, end, line: lines, quotes, has_simple_quotes });
            lines += 1 + inner_lines;
        }
        Rows { list, bounds, lines, marks: marks.count }
    }

    /// Where a cell stands, quotes included. The row must have that column.
    #[inline(always)]
    pub fn cell(&self, row: &Row, column: usize) -> Range<usize> {
        let at = row.first as usize + column;
        self.bounds[at] as usize..self.bounds[at + 1] as usize - 1
    }

    /// Where a row stands, without its line end.
    pub fn content(&self, row: &Row) -> Range<usize> {
        self.bounds[row.first as usize] as usize..self.cell(row, row.width() - 1).end
    }
}

fn is_spaces(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == b' ')
}

/// How a quoted cell ends, and how many line ends it holds.
enum Quoted {
    Closed { lines: u32 },
    Stray { lines: u32 },
    Open,
}

/// Walks the delimiters, quotes and line breaks of a text, finding them 64 bytes at a time.
struct Marks<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    /// The offset that the lowest bit of `pending` stands for.
    base: usize,
    pending: u64,
    count: usize,
    /// Cleared by each quoted cell that is not simple.
    has_simple_quotes: bool,
}

impl<'a> Marks<'a> {
    fn new(bytes: &'a [u8], delimiter: u8) -> Self {
        let mut marks =
            Marks { bytes, delimiter, base: 0, pending: 0, count: 0, has_simple_quotes: true };
        marks.seek(0);
        marks
    }

    #[inline(always)]
    fn seek(&mut self, base: usize) {
        self.base = base;
        let rest = self.bytes.get(base..).unwrap_or_default();
        self.pending = match rest.first_chunk() {
            Some(chunk) => find_marks(chunk, self.delimiter),
            None => find_last_marks(rest, self.delimiter),
        };
        self.count += self.pending.count_ones() as usize;
    }

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, u8)> {
        while self.pending == 0 {
            if self.base + 64 >= self.bytes.len() {
                return None;
            }
            self.seek(self.base + 64);
        }
        let at = self.base + self.pending.trailing_zeros() as usize;
        self.pending &= self.pending - 1;
        Some((at, self.bytes[at]))
    }

    /// Moves behind the quote that closes the one just passed.
    #[inline(always)]
    fn pass_quoted(&mut self) -> Quoted {
        let (bytes, delimiter) = (self.bytes, self.delimiter);
        let mut lines = 0;
        while let Some((at, byte)) = self.next() {
            match (byte, bytes.get(at + 1)) {
                (b'"', Some(b'"')) => {
                    self.has_simple_quotes = false;
                    self.next();
                }
                (b'"', Some(&next)) if next == delimiter => return Quoted::Closed { lines },
                (b'"', next) => {
                    self.has_simple_quotes &= next != Some(&b' ');
                    let next = bytes[at + 1..].iter().find(|&&b| b == delimiter || b != b' ');
                    return match next {
                        Some(&b) if b != delimiter && b != b'\r' && b != b'\n' => {
                            Quoted::Stray { lines }
                        }
                        _ => Quoted::Closed { lines },
                    };
                }
                (b'\r', Some(b'\n')) => {}
                (b'\r' | b'\n', _) => lines += 1,
                _ => {}
            }
        }
        Quoted::Open
    }
}

#[inline(always)]
fn find_marks(chunk: &[u8; 64], delimiter: u8) -> u64 {
    let find = |lane: &[u8; 16]| {
        let is = |byte| u8x16::from_array(*lane).simd_eq(u8x16::splat(byte));
        u64::from((is(delimiter) | is(b'"') | is(b'\r') | is(b'\n')).to_bitmask())
    };
    let lanes = chunk.as_chunks().0;
    find(&lanes[0]) | find(&lanes[1]) << 16 | find(&lanes[2]) << 32 | find(&lanes[3]) << 48
}

#[cold]
fn find_last_marks(rest: &[u8], delimiter: u8) -> u64 {
    let mut chunk = [u8::MAX; 64];
    chunk[..rest.len()].copy_from_slice(rest);
    find_marks(&chunk, delimiter)
}
