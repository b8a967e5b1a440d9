//! Tells from the start of a file how its cells are separated and which row is its header.

use std::cmp::Reverse;

use crate::block::{Block, Format, Place};
use crate::charset::Charset;
use crate::settings::{self, fold};
use crate::source::Source;
use crate::split::{Dialect, Quotes, Row};
use crate::trouble::Outcome;

/// How many rows that are not empty are looked at.
const SAMPLE: usize = 100;

/// Finds the header in the file's first lines. It gives their rows, and the header's index.
pub fn find<'a>(
    source: &Source,
    charset: Charset,
    start: Place,
    bytes: &'a [u8],
    is_last: bool,
) -> Outcome<Option<(Block<'a>, usize)>> {
    let parse = |delimiter, padded| {
        let format = Format { charset, dialect: Dialect { delimiter, padded } };
        Block::parse(source, format, start, bytes, is_last)
    };
    let file = &source.file;
    let usual = if file.name.to_lowercase().ends_with(".tsv") { b"\t,;|" } else { b",;\t|" };
    let hint = announced(&parse(usual[0], false)?);
    let delimiters = file.settings.delimiter.or(hint).map_or(usual.to_vec(), |given| vec![given]);

    let mut best: Option<(Fit, u8, usize)> = None;
    for delimiter in delimiters {
        let block = parse(delimiter, delimiter != b' ')?;
        if let Some((fit, index)) = best_row(source, &block, usize::from(hint.is_some()))
            && best.is_none_or(|(best, ..)| fit > best)
        {
            best = Some((fit, delimiter, index));
        }
    }
    let Some((_, delimiter, index)) = best else { return Ok(None) };

    let loose = parse(delimiter, delimiter != b' ')?;
    let header = loose.rows.list[index];
    if is_padded(&loose, &header) {
        return Ok(Some((loose, index)));
    }
    let block = parse(delimiter, false)?;
    let index = block.rows.list.iter().position(|row| row.line == header.line);
    Ok(index.map(|index| (block, index)))
}

/// The delimiter of a first line such as `sep=;`, which Excel reads.
fn announced(block: &Block) -> Option<u8> {
    let line = block.content(block.rows.list.first()?).trim_matches('"');
    let (word, sign) = line.split_once('=')?;
    // A program that does not know the line pads it to the table's width.
    let first = sign.get(..1).filter(|first| sign.trim_start_matches(first).is_empty())?;
    settings::delimiter(first).filter(|_| word.eq_ignore_ascii_case("sep"))
}

/// Whether a space follows every delimiter of the header. Only then is it layout in the rows too.
fn is_padded(block: &Block, header: &Row) -> bool {
    let cells = (1..header.width()).map(|column| block.cell(header, column));
    let mut named = cells.filter(|cell| !cell.trim().is_empty()).peekable();
    named.peek().is_some() && named.all(|cell| cell.starts_with(' '))
}

/// How much a row looks like the header, most telling sign first.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
struct Fit {
    has_key: bool,
    /// It has several cells, and as many as most rows.
    is_usual: bool,
    names: usize,
    line: Reverse<u32>,
}

fn best_row(source: &Source, block: &Block, skipped: usize) -> Option<(Fit, usize)> {
    let settings = &source.file.settings;
    let count_filled = |row| block.values(row).filter(|value| !value.trim().is_empty()).count();
    let from = settings.header_line.map_or(1, |line| u64::from(line.get()));
    let sample: Vec<(usize, &Row, usize)> = (block.rows.list.iter().enumerate().skip(skipped))
        .filter(|(_, row)| block.line(row) >= from)
        .map(|(index, row)| (index, row, count_filled(row)))
        .filter(|&(.., filled)| filled > 0)
        .take(SAMPLE)
        .collect();
    let rows_as_wide = |width| sample.iter().filter(|(_, row, _)| row.width() == width).count();
    let widths = sample.iter().map(|(_, row, _)| row.width());
    let usual = widths.max_by_key(|&width| (rows_as_wide(width), width))?;

    let mut best: Option<(Fit, usize)> = None;
    let mut fullest = 0;
    for &(index, row, filled) in &sample {
        if settings.header_line.is_some() && block.line(row) != from {
            break;
        }
        // A title has fewer cells filled than the header. Without this rule, data that happens to
        // spell the key's name would pass for the header, and the rows above it would be lost.
        if filled <= fullest {
            continue;
        }
        fullest = filled;
        let names: Vec<String> = block.values(row).map(|name| fold(&name)).collect();
        let has_key =
            row.quotes == Quotes::Sound && settings.key.iter().all(|key| names.contains(key));
        let is_usual = usual > 1 && row.width() == usual;
        let fit = Fit { has_key, is_usual, names: filled, line: Reverse(row.line) };
        // Among the rows of one reading, the first that will do is the header.
        let signs = |fit: Fit| (fit.has_key, fit.is_usual, fit.has_key || fit.names * 2 > usual);
        if best.is_none_or(|(best, _)| signs(fit) > signs(best)) {
            best = Some((fit, index));
        }
    }
    best
}
