//! Learns how a file's writer quotes cells and ends lines, and writes rows in that manner.

use crate::block::Block;
use crate::cell;
use crate::split::{Dialect, Quotes, Row};

/// How many rows below the header show the habit.
const SAMPLE: usize = 100;

#[derive(Debug)]
pub struct Habit {
    dialect: Dialect,
    pub line_end: String,
    /// For each column, whether its values are quoted even without need.
    quoted: Vec<bool>,
    quotes_empty: bool,
}

impl Habit {
    pub fn learn(block: &Block, header_index: usize) -> Habit {
        let (dialect, header) = (block.dialect, &block.rows.list[header_index]);
        let is_whole = |row: &&Row| row.quotes == Quotes::Sound && row.width() == header.width();
        let has_values = |row: &&Row| block.values(row).any(|value| !value.is_empty());
        let below = block.rows.list[header_index + 1..].iter();
        let sample: Vec<&Row> = below.filter(is_whole).filter(has_values).take(SAMPLE).collect();
        let choices = |column: usize, is_empty: bool| {
            let rows =
                sample.iter().filter(move |row| block.value(row, column).is_empty() == is_empty);
            rows.filter_map(move |row| cell::is_quoted_freely(block.cell(row, column), dialect))
        };
        let all = |one, other| one && other;
        let quoted: Vec<bool> = (0..header.width())
            .map(|column| {
                let in_header = || cell::is_quoted_freely(block.cell(header, column), dialect);
                choices(column, false).reduce(all).or_else(in_header).unwrap_or(false)
            })
            .collect();
        let empties = (0..header.width()).flat_map(|column| choices(column, true));
        let quotes_empty = empties.reduce(all).unwrap_or_else(|| !quoted.contains(&false));
        let ends = block.rows.list[..=header_index].iter().map(|row| block.line_end(row));
        let line_end = ends.rev().find(|end| !end.is_empty()).unwrap_or("\n").to_owned();
        Habit { dialect, line_end, quoted, quotes_empty }
    }

    fn prefers_quotes(&self, column: usize, value: &str) -> bool {
        if value.is_empty() { self.quotes_empty } else { self.quoted[column] }
    }

    /// Appends a new row, without a line end. `values` has an entry for each column.
    pub fn write_new(&self, out: &mut String, values: &[Option<&str>]) {
        for (column, value) in values.iter().enumerate() {
            let value = value.unwrap_or_default();
            if column > 0 {
                out.push(self.dialect.delimiter.into());
                out.extend(self.dialect.padded.then_some(' '));
            }
            cell::write(out, value, self.dialect, self.prefers_quotes(column, value));
        }
    }

    /// Appends a row with some values set, without its line end. Every other cell keeps its text.
    pub fn write_edited(
        &self,
        out: &mut String,
        block: &Block,
        row: &Row,
        values: &[Option<&str>],
    ) {
        for (column, value) in values.iter().enumerate().take(row.width()) {
            if column > 0 {
                out.push(self.dialect.delimiter.into());
            }
            let old = block.cell(row, column);
            let Some(value) = value.filter(|&value| value != block.value(row, column)) else {
                out.push_str(old);
                continue;
            };
            let unpadded = cell::unpadded(old, self.dialect);
            out.push_str(&old[..old.len() - unpadded.len()]);
            let is_alike = !value.is_empty() && !block.value(row, column).is_empty();
            let as_before = cell::is_quoted_freely(old, self.dialect).filter(|_| is_alike);
            let prefers_quotes = as_before.unwrap_or(self.prefers_quotes(column, value));
            cell::write(out, value, self.dialect, prefers_quotes);
        }
    }
}
