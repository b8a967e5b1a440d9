//! Finds what a formula refers to. It evaluates nothing.

use std::ops::Range;

use crate::area::Area;
use crate::xml;

/// Their results depend on cells that they do not name, or on where they stand.
const ROAMING: [&str; 4] = ["INDIRECT", "OFFSET", "ROW", "CELL"];

const TOTALS: [&str; 5] = ["SUM(", "SUBTOTAL(", "AVERAGE(", "COUNT(", "COUNTA("];

#[derive(Debug, PartialEq)]
pub enum Mention {
    Cells {
        /// In lower case. Without one it is the formula's own.
        sheet: Option<String>,
        area: Area,
        span: Range<usize>,
    },
    /// Cells of a table in the formula's own row.
    OwnRow,
    /// A defined name, a table's column, several sheets, or the like.
    Unknown,
}

pub fn mentions(formula: &str) -> Vec<Mention> {
    let (mut found, mut at, mut sheet) = (Vec::new(), 0, None::<String>);
    while let Some(&first) = formula.as_bytes().get(at) {
        let start = at;
        at = match first {
            b'"' | b'\'' => end_of_quotes(formula, at),
            b'#' => end_of_word(formula, at + 1),
            b'[' => end_of_word(formula, end_of_brackets(formula, at)),
            _ => end_of_word(formula, at).max(at + 1),
        };
        let (token, rest) = formula[start..].split_at(at - start);
        // What follows `First:` is the last of several sheets, unless `First` is a cell.
        if let Some(last) = rest.strip_prefix(':')
            && last[end_of_word(last, 0)..].starts_with('!')
            && Area::parse(token).is_none()
        {
            at = end_of_word(formula, at + 1);
        }
        let qualifier = sheet.take();
        if formula[at..].starts_with('!') && first != b'#' {
            let name = &formula[start..at];
            let bare = name.strip_prefix('\'').and_then(|name| name.strip_suffix('\''));
            sheet = Some(bare.unwrap_or(name).replace("''", "'").to_lowercase());
            found.extend(name.contains(':').then_some(Mention::Unknown));
            at += 1;
        } else if first == b'[' {
            let is_own = token.starts_with("[@") || token.contains("#This Row");
            found.push(if is_own { Mention::OwnRow } else { Mention::Unknown });
        } else if rest.starts_with('(') {
            let roams = ROAMING.iter().any(|name| token.eq_ignore_ascii_case(name));
            found.extend(roams.then_some(Mention::Unknown));
        } else if is_word(first) && !rest.starts_with('[') {
            let far = if rest.starts_with(':') { end_of_word(formula, at + 1) } else { at };
            let ends = [far, at].into_iter().filter(|&end| !formula[end..].starts_with(['(', '!']));
            match ends.filter_map(|end| Some((Area::parse(&formula[start..end])?, end))).next() {
                Some((area, end)) => {
                    found.push(Mention::Cells { sheet: qualifier, area, span: start..end });
                    at = end;
                }
                None if is_constant(token) => {}
                None => found.push(Mention::Unknown),
            }
        }
    }
    found
}

fn is_constant(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        || ["TRUE", "FALSE"].iter().any(|truth| word.eq_ignore_ascii_case(truth))
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$\\?".contains(&byte) || !byte.is_ascii()
}

fn end_of_word(text: &str, at: usize) -> usize {
    at + text.as_bytes()[at..].iter().take_while(|&&byte| is_word(byte)).count()
}

fn end_of_quotes(text: &str, start: usize) -> usize {
    let (bytes, mut at) = (text.as_bytes(), start + 1);
    while let Some(length) = memchr::memchr(bytes[start], &bytes[at..]) {
        at += length + 1;
        if bytes.get(at) != Some(&bytes[start]) {
            return at;
        }
        at += 1;
    }
    text.len()
}

/// Within brackets, an apostrophe takes the meaning from the sign behind it.
fn end_of_brackets(text: &str, start: usize) -> usize {
    let (mut depth, mut is_escaped) = (0, false);
    for (at, byte) in text.bytes().enumerate().skip(start) {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\'' => is_escaped = true,
            b'[' => depth += 1,
            b']' if depth == 1 => return at + 1,
            b']' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// The formula with each area replaced by what `change` makes of it and its sheet.
pub fn rewrite(formula: &str, mut change: impl FnMut(Option<&str>, Area) -> Area) -> String {
    let edit = |mention| {
        let Mention::Cells { sheet, area, span } = mention else { return None };
        let changed = change(sheet.as_deref(), area);
        (changed != area).then(|| (span, changed.to_string()))
    };
    xml::splice(formula, mentions(formula).into_iter().filter_map(edit).collect())
}

/// What a formula becomes when it is copied so far.
pub fn copied(formula: &str, rows: i64, columns: i64) -> String {
    rewrite(formula, |_, area| area.copied(rows, columns))
}

/// Whether a formula does nothing but sum up cells above it in its own column.
pub fn is_total(formula: &str, row: u32, column: usize) -> bool {
    let starts =
        |name: &&str| formula.get(..name.len()).is_some_and(|s| s.eq_ignore_ascii_case(name));
    TOTALS.iter().any(starts)
        && matches!(
            &mentions(formula)[..],
            [Mention::Cells { sheet: None, area, span }]
                if area.columns() == (column..=column)
                    && area.bottom() < row
                    && &formula[span.end..] == ")"
        )
}

/// Whether a formula reads cells above it, in its own column and no other.
pub fn reads_above(formula: &str, row: u32, column: usize) -> bool {
    mentions(formula).iter().any(|mention| {
        matches!(mention, Mention::Cells { sheet: None, area, .. }
            if area.columns() == (column..=column) && area.bottom() < row)
    })
}
