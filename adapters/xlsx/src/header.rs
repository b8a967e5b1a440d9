//! Finds a sheet's header, and learns from the rows below it what each column holds.

use std::num::NonZeroU32;

use esa_adapter_files::names::fold;
use esa_adapter_files::settings::Options;
use esa_adapter_files::{Columns, File};
use esa_sdk::{Parameter, ParameterKind};
use serde::Deserialize;

use crate::book::Book;
use crate::fault::{Fault, Parsed};
use crate::grid::{Cell, Parser, Type};
use crate::pieces::Pieces;
use crate::totals::{self, Lead};
use crate::{formula, xml};

/// How many rows that are not empty are looked at, for the header and then for the habits.
const SAMPLE: usize = 100;

/// How much XML is gone through for them.
const MAX_SAMPLE_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    header_row: Option<NonZeroU32>,
}

impl Options for Settings {
    type Given = Settings;

    fn describe() -> Vec<Parameter> {
        let hint = "The row with the columns' names, counted from 1, if it cannot be told.";
        vec![Parameter::new("header_row", ParameterKind::Integer).label("Header row").hint(hint)]
    }

    fn with(self, given: Settings) -> Result<Settings, String> {
        Ok(Settings { header_row: given.header_row.or(self.header_row) })
    }
}

/// What a column's first cells are like.
#[derive(Clone, Default)]
pub struct Habit {
    /// That of its last number, or else its last value, or else the column's own.
    pub style: u32,
    pub texts: usize,
    pub numbers: usize,
    /// Every row has a formula here.
    pub is_computed: bool,
    /// Its records build on the cells above them, as a balance does.
    pub is_running: bool,
}

/// Shows the rows that hold a value, for as long as `see` answers true.
fn sample(mut pieces: Pieces, mut see: impl FnMut(u32, &[Cell]) -> Parsed<bool>) -> Parsed<()> {
    let mut parser = Parser::default();
    while pieces.part.done < MAX_SAMPLE_BYTES
        && let Some(piece) = pieces.next()?
    {
        for (row, cells) in parser.parse(&piece)?.rows() {
            if cells.iter().any(|cell| cell.value.is_some()) && !see(row.number, cells)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The header is the first row that names the key and has more cells filled than any above it.
/// Without that rule, data that happens to spell the key's name would pass for it.
pub fn find(file: &File, settings: &Settings, book: &Book, part: &str) -> Parsed<(u32, Columns)> {
    let given = settings.header_row.map(NonZeroU32::get);
    let (mut best, mut fullest, mut seen) = (None, 0, 0);
    sample(Pieces::of_sheet(book.package.part(part)?)?, |row, cells| {
        if let Some(given) = given.filter(|&given| given != row) {
            return Ok(row < given);
        }
        let mut names = vec![String::new(); cells.last().map_or(0, |last| last.column + 1)];
        for cell in cells {
            names[cell.column] = book.text(cell)?;
        }
        let filled = names.iter().filter(|name| !name.trim().is_empty()).count();
        let has_key = file.key.iter().all(|key| names.iter().any(|name| fold(name) == *key));
        // If no row names the key, the message is to list the likeliest header.
        let is_text =
            |cell: &Cell| cell.value.is_none() || matches!(cell.kind, Type::Shared | Type::Text);
        if filled > fullest && (has_key || fullest == 0 || cells.iter().all(is_text)) {
            best = Some((row, names));
        }
        let is_found = has_key && filled > fullest;
        (fullest, seen) = (fullest.max(filled), seen + 1);
        Ok(!is_found && seen < SAMPLE)
    })?;
    let (row, names) = best.ok_or_else(|| {
        Fault::Refused(match given {
            Some(row) => format!("has no header in row {row}. Mend {}", file.setting("header_row")),
            None => "is empty. It needs a row with its columns' names".into(),
        })
    })?;
    let advice = format!(". If row {row} is not the header, set params.header_row");
    Ok((row, Columns::of_header(file, names.iter(), row.into(), &advice)?))
}

/// `is_below` tells the rows that may be records.
pub fn habits(
    book: &Book,
    part: &str,
    width: usize,
    is_below: impl Fn(u32) -> bool,
) -> Parsed<Vec<Habit>> {
    let pieces = Pieces::of_sheet(book.package.part(part)?)?;
    let mut habits = vec![Habit::default(); width];
    xml::walk(&pieces.head, |element| {
        if let ("col", [Some(first), Some(last), Some(style)]) =
            (element.name, ["min", "max", "style"].map(|name| element.number(name)))
        {
            let spanned = habits.iter_mut().take(last as usize).skip(first.max(1) as usize - 1);
            spanned.for_each(|habit| habit.style = style);
        }
    })?;
    let (mut rows, mut formulas) = (0, vec![0; width]);
    let (mut keyed, mut running, mut reads_above) = (0, vec![0; width], vec![false; width]);
    sample(pieces, |row, cells| {
        if !is_below(row) || totals::is_total(book, &habits, row, cells)? {
            return Ok(true);
        }
        let has_key = totals::lead(book, &habits, row, cells)? != Lead::NoKey;
        keyed += usize::from(has_key);
        for cell in cells.iter().take_while(|cell| cell.column < width) {
            let habit = &mut habits[cell.column];
            formulas[cell.column] += usize::from(cell.is_computed);
            if let Some(formula) = &cell.formula {
                // One without a text is shared with the one above.
                if !formula.text.is_empty() {
                    reads_above[cell.column] =
                        formula::reads_above(&formula.text, row, cell.column);
                }
                running[cell.column] += usize::from(has_key && reads_above[cell.column]);
            }
            match cell.kind {
                _ if cell.value.is_none() => continue,
                Type::Shared | Type::Text => habit.texts += 1,
                Type::Number | Type::Date => {
                    (habit.numbers, habit.style) = (habit.numbers + 1, cell.style)
                }
                Type::Boolean | Type::Error => {}
            }
            if habit.numbers == 0 {
                habit.style = cell.style;
            }
        }
        rows += 1;
        Ok(rows < SAMPLE)
    })?;
    for ((habit, formulas), running) in habits.iter_mut().zip(formulas).zip(running) {
        habit.is_computed = rows > 0 && formulas == rows;
        // The first record has nothing above it, so it takes two to tell.
        habit.is_running = if keyed < 2 { habit.is_computed } else { 2 * running >= keyed };
    }
    Ok(habits)
}
