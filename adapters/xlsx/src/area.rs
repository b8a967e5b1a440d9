//! References such as `B2`, `$A$1:D9`, `C:C` and `3:4`.

use std::fmt::{self, Display, Write};
use std::ops::RangeInclusive;

/// The last of a sheet. Both count from 1 here, as people do.
pub const MAX_ROW: u32 = 1_048_576;
pub const MAX_COLUMN: u32 = 16_384;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coordinate {
    pub at: u32,
    /// It has a `$`, and so stays as it is when its formula is copied.
    pub is_fixed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Corner {
    pub column: Option<Coordinate>,
    pub row: Option<Coordinate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub from: Corner,
    pub to: Option<Corner>,
}

/// The number of the column that a text starts with, or 0, and the rest.
#[inline]
pub fn split_column(text: &str) -> (u32, &str) {
    let (mut column, mut length) = (0, 0);
    for letter in text.bytes().take(4).take_while(u8::is_ascii_alphabetic) {
        column = column * 26 + u32::from(letter & 31);
        length += 1;
    }
    (column, &text[length..])
}

pub fn write_column(out: &mut impl Write, column: u32) -> fmt::Result {
    if column > 26 {
        write_column(out, (column - 1) / 26)?;
    }
    out.write_char(char::from(b'A' + ((column - 1) % 26) as u8))
}

/// The name of a cell whose column is counted from 0.
pub fn cell_name(column: usize, row: u32) -> String {
    let mut name = String::with_capacity(10);
    // Writing to a string cannot fail.
    let _ = write_column(&mut name, column as u32 + 1).and_then(|()| write!(name, "{row}"));
    name
}

impl Corner {
    fn parse(text: &str) -> Option<Corner> {
        let (at, rest) = split_column(text.strip_prefix('$').unwrap_or(text));
        let column = (at > 0).then_some(Coordinate { at, is_fixed: text.starts_with('$') });
        let rest = if at > 0 { rest } else { text };
        let row = match rest {
            "" => None,
            _ => Some(Coordinate {
                at: rest.strip_prefix('$').unwrap_or(rest).parse().ok()?,
                is_fixed: rest.starts_with('$'),
            }),
        };
        let fits = at <= MAX_COLUMN && row.is_none_or(|row| (1..=MAX_ROW).contains(&row.at));
        (fits && !text.is_empty()).then_some(Corner { column, row })
    }

    fn shape(self) -> (bool, bool) {
        (self.column.is_some(), self.row.is_some())
    }
}

impl Area {
    pub fn parse(text: &str) -> Option<Area> {
        let (from, to) = match text.split_once(':') {
            Some((from, to)) => (Corner::parse(from)?, Some(Corner::parse(to)?)),
            None => (Corner::parse(text)?, None),
        };
        (from.shape() == to.map_or((true, true), Corner::shape)).then_some(Area { from, to })
    }

    pub fn rows(&self) -> RangeInclusive<u32> {
        between(self.from.row, self.to.unwrap_or(self.from).row, MAX_ROW)
    }

    /// Counted from 0.
    pub fn columns(&self) -> RangeInclusive<usize> {
        let all = between(self.from.column, self.to.unwrap_or(self.from).column, MAX_COLUMN);
        *all.start() as usize - 1..=*all.end() as usize - 1
    }

    pub fn top(&self) -> u32 {
        *self.rows().start()
    }

    pub fn bottom(&self) -> u32 {
        *self.rows().end()
    }

    /// What it becomes in a formula that is copied so far. As in a spreadsheet, it wraps at the edges.
    pub fn copied(mut self, rows: i64, columns: i64) -> Area {
        for corner in [Some(&mut self.from), self.to.as_mut()].into_iter().flatten() {
            let axes =
                [(&mut corner.row, rows, MAX_ROW), (&mut corner.column, columns, MAX_COLUMN)];
            for (coordinate, distance, last) in axes {
                if let Some(Coordinate { at, is_fixed: false }) = coordinate {
                    *at = (i64::from(*at) - 1 + distance).rem_euclid(last.into()) as u32 + 1;
                }
            }
        }
        self
    }

    /// The same columns in other rows.
    pub fn with_rows(mut self, top: u32, bottom: u32) -> Area {
        let mut to = self.to.unwrap_or(self.from);
        if let (Some(one), Some(other)) = (&mut self.from.row, &mut to.row) {
            (one.at, other.at) = if one.at <= other.at { (top, bottom) } else { (bottom, top) };
        }
        Area { to: (self.to.is_some() || to != self.from).then_some(to), ..self }
    }
}

fn between(one: Option<Coordinate>, other: Option<Coordinate>, last: u32) -> RangeInclusive<u32> {
    one.zip(other).map_or(1..=last, |(one, other)| one.at.min(other.at)..=one.at.max(other.at))
}

impl Display for Area {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sign = |coordinate: Coordinate| if coordinate.is_fixed { "$" } else { "" };
        for (separator, corner) in [("", Some(self.from)), (":", self.to)] {
            let Some(Corner { column, row }) = corner else { continue };
            out.write_str(separator)?;
            if let Some(column) = column {
                out.write_str(sign(column))?;
                write_column(out, column.at)?;
            }
            row.iter().try_for_each(|&row| write!(out, "{}{}", sign(row), row.at))?;
        }
        Ok(())
    }
}
