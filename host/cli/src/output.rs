//! Everything that is printed passes through here, so that no value or name can steer a terminal.

use std::borrow::Cow;
use std::io::Write;

pub use esa_ops::words::{inline, word};
use esa_sandbox::printable;
use serde::Serialize;

/// Characters of a value that a table shows.
const CELL: usize = 60;

/// Prints lines to standard output. A reader that has gone, as `head` does, is no error.
pub fn say(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", printable(text));
}

pub fn warn(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(text));
}

pub fn json(document: &impl Serialize) {
    let text = serde_json::to_string_pretty(document).unwrap_or_default();
    if matches!(printable(&text), Cow::Borrowed(_)) {
        return say(&text);
    }
    // JSON lets some characters stand that a terminal obeys.
    let escape = |c: char| match printable(c.encode_utf8(&mut [0; 4])) {
        Cow::Borrowed(plain) => plain.to_owned(),
        Cow::Owned(_) => format!("\\u{:04x}", u32::from(c)),
    };
    say(&text.chars().map(escape).collect::<String>());
}

/// A value as a cell: quoted if it is text, and cut short.
pub fn cell(value: &serde_json::Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(CELL) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Rows in aligned columns.
pub fn table(indent: usize, rows: impl IntoIterator<Item = Vec<String>>) {
    let rows: Vec<Vec<String>> =
        rows.into_iter().map(|row| row.iter().map(|text| inline(text)).collect()).collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| Some(console::measure_text_width(row.get(column)?)))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    for row in &rows {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(text, width)| console::pad_str(text, *width, console::Alignment::Left, None));
        say(format!("{}{}", " ".repeat(indent), padded.collect::<Vec<_>>().join("  ")).trim_end());
    }
}

/// A table's first row.
pub fn headings(names: &[&str]) -> std::iter::Once<Vec<String>> {
    std::iter::once(names.iter().map(|name| (*name).to_owned()).collect())
}

/// "1 conflict", "2,000 conflicts".
pub fn count(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// A moment in the local time zone.
pub fn moment(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
