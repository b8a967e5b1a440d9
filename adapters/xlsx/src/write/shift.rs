//! Where rows go when some are removed and others added, and what that makes of a reference.

use crate::area::{Area, MAX_ROW};
use crate::formula;

/// Whether an area that ends with the last record takes in the new ones.
#[derive(Clone, Copy, PartialEq)]
pub enum Growth {
    Never,
    IfItHasAll,
    Always,
}

/// Where a formula stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// In another sheet, a chart or a name.
    Elsewhere,
    /// In this row of the edited sheet.
    Row(u32),
    /// In the edited sheet, where it is applied to many rows as if it were copied to each.
    Rule,
}

pub struct Shift {
    /// The edited sheet's name, in lower case.
    pub sheet: String,
    /// In order.
    pub removed: Vec<u32>,
    /// The first record's row, if there is one.
    pub first: Option<u32>,
    /// The new rows go behind this one.
    pub last: u32,
    pub added: u32,
    /// Rows that something would have lost all its cells with. They are to be emptied instead.
    pub needed: Vec<u32>,
}

impl Shift {
    pub fn moves_rows(&self) -> bool {
        self.added > 0 || !self.removed.is_empty()
    }

    /// Where a row goes. For one that is removed, that is where the next one goes.
    pub fn row(&self, row: u32) -> u32 {
        let gone = self.removed.partition_point(|&removed| removed < row) as u32;
        row - gone + if row > self.last { self.added } else { 0 }
    }

    pub fn is_removed(&self, row: u32) -> bool {
        self.removed.binary_search(&row).is_ok()
    }

    /// The number of the first new row.
    pub fn first_new(&self) -> u32 {
        self.row(self.last + 1) - self.added
    }

    /// An area afterwards, unless all its rows are removed.
    pub fn area(&self, area: Area, growth: Growth) -> Option<Area> {
        let (top, bottom) = (area.top(), area.bottom());
        let (mut start, mut end) =
            (self.row(top), self.row(bottom) - u32::from(self.is_removed(bottom)));
        if end < start {
            return None;
        }
        let has_all = self.first.is_some_and(|first| top <= first) && area.to.is_some();
        if bottom == self.last && (growth == Growth::Always || growth != Growth::Never && has_all) {
            end += self.added;
        }
        // It was made ready for the records to come, or is what the last ones left of it.
        let is_ready = self.first.is_none() && top == self.last + 1 && area.to.is_some();
        if is_ready && growth != Growth::Never {
            start = top;
        }
        let end = if bottom == MAX_ROW { MAX_ROW } else { end.min(MAX_ROW) };
        Some(area.with_rows(start.min(end), end))
    }

    /// The same for an area that must not vanish.
    pub fn keep(&mut self, area: Area, growth: Growth) -> Area {
        self.area(area, growth).unwrap_or_else(|| {
            self.needed.push(area.top());
            area
        })
    }

    pub fn formula(&mut self, text: &str, site: Site) -> String {
        formula::rewrite(text, |sheet, area| {
            if sheet.map_or(site == Site::Elsewhere, |sheet| sheet != self.sheet) {
                return area;
            }
            let is_loose = area.to.unwrap_or(area.from).row.is_some_and(|row| !row.is_fixed);
            match site {
                Site::Rule if is_loose => {
                    let row = |row| match self.first.is_none() && row == self.last + 1 {
                        true => row,
                        false => self.row(row).min(MAX_ROW),
                    };
                    area.with_rows(row(area.top()), row(area.bottom()))
                }
                // A running total ends with its own row, and goes when that does.
                Site::Row(own) if area.rows().contains(&own) => {
                    let is_running = is_loose && area.bottom() == own;
                    let growth = if is_running { Growth::Never } else { Growth::IfItHasAll };
                    self.area(area, growth).unwrap_or(area)
                }
                _ => self.keep(area, Growth::IfItHasAll),
            }
        })
    }
}
