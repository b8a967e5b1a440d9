//! Tells the rows that sum up those above them from records that merely have such a formula.

use crate::book::Book;
use crate::fault::Parsed;
use crate::formula;
use crate::grid::{Cell, Type};
use crate::header::Habit;

const LABELS: [&str; 5] = ["total", "totals", "subtotal", "sum", "average"];

/// What stands where a row's key would.
#[derive(Clone, Copy, PartialEq)]
pub enum Lead {
    Key,
    /// Text among numbers, which is a label or an odd key.
    Stray,
    /// Nothing, a sum, or a word such as "Total".
    NoKey,
}

fn has(cell: &Cell, row: u32, test: fn(&str, u32, usize) -> bool) -> bool {
    cell.formula.as_ref().is_some_and(|one| test(&one.text, row, cell.column))
}

pub fn lead(book: &Book, habits: &[Habit], row: u32, cells: &[Cell]) -> Parsed<Lead> {
    let mut lead = Lead::NoKey;
    for cell in cells.iter().filter(|cell| book.key.contains(&cell.column)) {
        let (text, habit) = (book.text(cell)?, &habits[cell.column]);
        let is_label = |word: &str| LABELS.iter().any(|label| word.eq_ignore_ascii_case(label));
        if text.split([' ', ':']).any(is_label) {
            return Ok(Lead::NoKey);
        }
        if text.trim().is_empty() && !cell.is_computed || has(cell, row, formula::is_total) {
            continue;
        }
        let is_stray = matches!(cell.kind, Type::Shared | Type::Text)
            && text.contains(char::is_alphabetic)
            && (habit.texts == 0 || habit.texts < habit.numbers);
        lead = if is_stray && lead != Lead::Key { Lead::Stray } else { Lead::Key };
    }
    Ok(lead)
}

pub fn is_total(book: &Book, habits: &[Habit], row: u32, cells: &[Cell]) -> Parsed<bool> {
    if cells.iter().all(|cell| cell.formula.is_none()) {
        return Ok(false);
    }
    let sums = || cells.iter().any(|cell| has(cell, row, formula::is_total));
    let concludes = |cell: &Cell| {
        habits.get(cell.column).is_some_and(|habit| !habit.is_running)
            && has(cell, row, formula::reads_above)
    };
    Ok(match lead(book, habits, row, cells)? {
        Lead::Key => false,
        Lead::Stray => sums(),
        Lead::NoKey => sums() || cells.iter().any(concludes),
    })
}
