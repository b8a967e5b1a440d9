//! Tells from the start of a file how its cells are separated and which row is its header.

use std::cmp::Reverse;

use esa_adapter_files::lines::Place;
use esa_adapter_files::names::fold;
use esa_adapter_files::{Columns, File, Outcome};

use crate::block::{Block, Spelling};
use crate::charset::Charset;
use crate::settings::{self, Settings};
use crate::split::{Dialect, Quotes, Row};

/// How many rows that are not empty are looked at.
const SAMPLE: usize = 100;

/// Finds the header in the file's first lines. It gives their rows, and the header's index.
pub fn find<'a>(
    file: &File,
    settings: &Settings,
    charset: Charset,
    start: Place,
    bytes: &'a [u8],
    is_last: bool,
) -> Outcome<Option<(Block<'a>, usize)>> {
    let parse = |delimiter, padded| {
        let spelling = Spelling { charset, dialect: Dialect { delimiter, padded } };
        Block::parse(file, spelling, start, bytes, is_last)
    };
    let usual = if file.name.to_lowercase().ends_with(".tsv") { b"\t,;|" } else { b",;\t|" };
    let hint = announced(&parse(usual[0], false)?);
    let delimiters = settings.delimiter.or(hint).map_or(usual.to_vec(), |given| vec![given]);

    let mut best: Option<(Fit, u8, usize)> = None;
    for delimiter in delimiters {
        let block = parse(delimiter, delimiter != b' ')?;
        if let Some((fit, index)) = best_row(file, settings, &block, usize::from(hint.is_some()))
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

/// The columns that a header names.
pub fn columns(file: &File, block: &Block, header: &Row) -> Outcome<Columns> {
    let line = block.line(header);
    if block.content(header).contains('\0') {
        return Err(file.invalid(format!(
            "line {line} holds NUL bytes, as UTF-16 without a byte-order mark does. Set {} to \
             \"utf-16le\" or \"utf-16be\", or save the file as UTF-8",
            file.setting("encoding"),
        )));
    }
    if header.quotes != Quotes::Sound {
        return Err(file.invalid(format!(
            "line {line} is taken for the header, and its quotes do not pair up. Mend them, or set {}",
            file.setting("delimiter"),
        )));
    }
    let advice = format!(
        ". If line {line} is not the header or is split wrongly, set params.header_line or \
         params.delimiter"
    );
    Columns::of_header(file, block.values(header), line, &advice)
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

fn best_row(
    file: &File,
    settings: &Settings,
    block: &Block,
    skipped: usize,
) -> Option<(Fit, usize)> {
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
        let has_key = row.quotes == Quotes::Sound && file.key.iter().all(|key| names.contains(key));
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
