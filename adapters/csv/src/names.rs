//! Reads the columns' names from the header, and finds the key among them.

use std::collections::HashMap;

use crate::block::Block;
use crate::folder::CsvFile;
use crate::settings::fold;
use crate::split::{Quotes, Row};
use crate::trouble::Outcome;

/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;

/// The most bytes that the host takes in a name.
const MAX_NAME: usize = 1_024;

/// Leaves room for the remedy in a message that lists the columns.
const MAX_LIST: usize = 1_200;

/// Whether the host refuses a character in a name, as it could steer a terminal.
pub fn is_command(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One odd header cell, such as a survey's long question, must not keep a file from being synced.
fn field_name(cell: &str) -> String {
    let name = cell.replace(is_command, "");
    let name = name.trim();
    name[..name.floor_char_boundary(MAX_NAME)].trim_end().to_owned()
}

/// For each cell of the header its name, which may be empty.
pub fn read(file: &CsvFile, block: &Block, header: &Row) -> Outcome<Vec<String>> {
    let refuse = |cause: String| Err(file.invalid(format!("line {} {cause}", block.line(header))));
    if block.content(header).contains('\0') {
        return refuse(format!(
            "holds NUL bytes, as UTF-16 without a byte-order mark does. Set {} to \"utf-16le\" or \
             \"utf-16be\", or save the file as UTF-8",
            file.setting("encoding"),
        ));
    }
    if header.quotes != Quotes::Sound {
        return refuse(format!(
            "is taken for the header, and its quotes do not pair up. Mend them, or set {}",
            file.setting("delimiter"),
        ));
    }
    if header.width() > MAX_COLUMNS {
        return refuse(format!("has {} columns, and the limit is {MAX_COLUMNS}", header.width()));
    }
    let names: Vec<String> = block.values(header).map(|cell| field_name(&cell)).collect();
    let mut seen = HashMap::new();
    for (at, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        if let Some(first) = seen.insert(fold(name), at) {
            return refuse(format!(
                "names column {} {:?} and column {} {name:?}, which cannot be told apart. Rename \
                 one, or set {} if that line is not the header",
                first + 1,
                names[first],
                at + 1,
                file.setting("header_line"),
            ));
        }
    }
    Ok(names)
}

pub fn find_key(file: &CsvFile, names: &[String], line: u64) -> Outcome<Vec<usize>> {
    let find = |key: &String| {
        names.iter().position(|name| fold(name) == *key).ok_or_else(|| {
            file.invalid(format!(
                "has no column {key:?} for its key. Its columns are {}. Set {} to the one that \
                 tells the rows apart, or add the column. If line {line} is not the header or is \
                 split wrongly, set params.header_line or params.delimiter",
                list(names),
                file.setting("key"),
            ))
        })
    };
    file.settings.key.iter().map(find).collect()
}

pub fn list(names: &[String]) -> String {
    let mut named = names.iter().filter(|name| !name.is_empty());
    let mut shown = String::new();
    while shown.len() < MAX_LIST
        && let Some(name) = named.next()
    {
        let separator = if shown.is_empty() { "" } else { ", " };
        shown += &format!("{separator}{:?}", &name[..name.floor_char_boundary(200)]);
    }
    match named.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
