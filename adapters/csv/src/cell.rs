//! Reads a value from a cell, and spells a value as a cell that reads back the same.

use std::borrow::Cow;

use crate::split::Dialect;

/// Whether a cell that starts with this byte is its own value.
#[inline(always)]
pub fn starts_plainly(first: u8) -> bool {
    !matches!(first, b'"' | b'\'' | b' ')
}

/// Whether a cell with simple quotes that starts so has its value between them, and not an empty one.
#[inline(always)]
pub fn starts_quoted_plainly(start: &[u8]) -> bool {
    matches!(start, [b'"', first, ..] if starts_plainly(*first))
}

/// The value of a cell from a row whose quotes are sound.
#[inline(always)]
pub fn value(cell: &str, dialect: Dialect) -> Cow<'_, str> {
    if cell.bytes().next().is_none_or(starts_plainly) {
        cell.into()
    } else {
        unwrapped(cell, dialect)
    }
}

fn unwrapped(cell: &str, dialect: Dialect) -> Cow<'_, str> {
    let cell = unpadded(cell, dialect);
    let Some(opened) = cell.strip_prefix('"') else { return unguarded(cell).into() };
    let inner = unguarded(opened.trim_end_matches(' ').strip_suffix('"').unwrap_or(opened));
    match memchr::memchr(b'"', inner.as_bytes()) {
        Some(_) => inner.replace("\"\"", "\"").into(),
        None => inner.into(),
    }
}

pub fn unpadded(cell: &str, dialect: Dialect) -> &str {
    if dialect.padded { cell.trim_start_matches(' ') } else { cell }
}

/// Whether a cell is in quotes by its writer's choice. It says nothing where there was no choice.
pub fn is_quoted_freely(cell: &str, dialect: Dialect) -> Option<bool> {
    (!needs_quotes(&value(cell, dialect), dialect))
        .then(|| unpadded(cell, dialect).starts_with('"'))
}

/// Appends a value's cell, in quotes if it needs them or the file `prefers_quotes`.
pub fn write(out: &mut String, value: &str, dialect: Dialect, prefers_quotes: bool) {
    let guard = if needs_guard(value) { "'" } else { "" };
    if prefers_quotes || needs_quotes(value, dialect) {
        out.extend(["\"", guard]);
        for piece in value.split_inclusive('"') {
            out.extend([piece, if piece.ends_with('"') { "\"" } else { "" }]);
        }
        out.push('"');
    } else {
        out.extend([guard, value]);
    }
}

fn needs_quotes(value: &str, dialect: Dialect) -> bool {
    let bytes = value.as_bytes();
    memchr::memchr3(b'"', b'\r', b'\n', bytes).is_some()
        || memchr::memchr(dialect.delimiter, bytes).is_some()
        || (dialect.padded && value.starts_with(' '))
}

/// A formula is guarded by an apostrophe. So is text that looks guarded already, which keeps the
/// two apart.
fn needs_guard(value: &str) -> bool {
    let text = value.trim_start_matches('\'');
    match text.as_bytes().first() {
        Some(b'=' | b'@' | b'\t' | b'\r') => true,
        Some(b'+' | b'-') => !is_number(&text[1..]),
        _ => false,
    }
}

fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(text)
}

/// Digits with points, commas or other marks between thousands, and perhaps an exponent.
fn is_number(text: &str) -> bool {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let is_part = |c: char| c.is_ascii_digit() || matches!(c, '.' | ',' | '\u{a0}' | '\u{202f}');
    digits.chars().all(is_part)
        && digits.contains(|c: char| c.is_ascii_digit())
        && !exponent.is_empty()
        && exponent.bytes().all(|byte| byte.is_ascii_digit())
}
