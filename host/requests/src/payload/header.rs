//! Finds a CSV payload's header and delimiter.

use std::collections::HashSet;

use esa_model::names::{find_heading, fold};
use esa_model::process::Format;

use super::{Scanner, Shape, Step};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many rows may be titles.
const ROWS: usize = 20;

struct Candidate {
    cells: Vec<String>,
    delimiter: u8,
    end: usize,
    /// How many of the known names it has, and how many cells are filled.
    score: (usize, usize),
}

/// The header is the first row with the most `known` names, or else the first that is not empty.
pub fn read(
    bytes: &[u8],
    is_all: bool,
    delimiter: Option<u8>,
    known: &[String],
) -> Result<Shape, String> {
    let (start, delimiter) = match bytes {
        [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] => (5, delimiter.or(Some(*named))),
        _ => (0, delimiter),
    };
    let (mut best, mut trouble): (Option<Candidate>, _) = (None, None);
    for delimiter in delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given]) {
        let (mut scanner, mut end, mut rows) = (Scanner::new(Format::Csv, delimiter), start, 0);
        let mut own: Option<Candidate> = None;
        while rows < ROWS {
            match scanner.next(&bytes[end..], is_all) {
                Step::Item(found) => (end, rows) = (end + found.end, rows + 1),
                Step::Blank(length) => {
                    end += length;
                    continue;
                }
                Step::Stuck(_, why) => {
                    trouble.get_or_insert(why);
                    break;
                }
                Step::End => break,
            }
            let (data, ends) = scanner.row();
            let cell =
                |(start, end): (&usize, &usize)| String::from_utf8_lossy(&data[*start..*end]);
            let cells: Vec<String> =
                [0].iter().chain(ends).zip(ends).map(cell).map(Into::into).collect();
            let named = known.iter().filter(|name| find_heading(&cells, |it| it, name).is_some());
            let score = (named.count(), cells.iter().filter(|it| !it.trim().is_empty()).count());
            if own.as_ref().is_none_or(|own| score.0 > own.score.0) {
                own = Some(Candidate { cells, delimiter, end, score });
            }
        }
        let is_better = |own: &Candidate| best.as_ref().is_none_or(|best| own.score > best.score);
        best = own.filter(is_better).or(best);
    }
    let no_header = || trouble.unwrap_or_else(|| "it has no header".into());
    shape(best.ok_or_else(no_header)?)
}

fn shape(Candidate { cells, delimiter, end, score }: Candidate) -> Result<Shape, String> {
    let padded = cells.len() > 1 && cells[1..].iter().all(|cell| cell.starts_with(' '));
    let columns: Vec<String> = cells.iter().map(|cell| cell.trim().to_owned()).collect();
    let mut seen = HashSet::new();
    for name in columns.iter().filter(|name| !name.is_empty()) {
        if name.contains(['\u{fffd}', '\0']) {
            return Err("its header is not UTF-8; give the process its `encoding`".into());
        }
        if !seen.insert(fold(name)) {
            return Err(format!("its header has two columns called `{name}`"));
        }
    }
    // With no name to go by, a title would pass for a header, and the other columns be lost.
    if score == (0, 1) && columns.len() > 1 {
        return Err("its first row names only one of its columns; it has to be the header".into());
    }
    Ok(Shape { format: Format::Csv, head: end, delimiter, padded, columns, ..Shape::default() })
}
