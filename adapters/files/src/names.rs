//! A structure's columns: their names, and the key among them.

use std::collections::HashMap;

use crate::{File, Outcome, Trouble};

/// As many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;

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
pub fn field_name(cell: &str) -> String {
    let name = cell.replace(is_command, "");
    let name = name.trim();
    name[..name.floor_char_boundary(MAX_NAME)].trim_end().to_owned()
}

/// The form in which column names are compared.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

pub struct Columns {
    /// For each column its name, which is empty if it is no field.
    pub names: Vec<String>,
    /// The key's columns, in the order of the parameter.
    pub key: Vec<usize>,
    positions: HashMap<String, usize>,
}

impl Columns {
    /// Finds the key among names that all differ. `advice` ends the message if it is not there.
    pub fn new(file: &File, names: Vec<String>, advice: &str) -> Outcome<Columns> {
        let find = |(key, given): (&String, &String)| {
            let mut alike = (0..names.len()).filter(|&at| fold(&names[at]) == *key);
            match (names.iter().position(|name| name == given), alike.next(), alike.next()) {
                (Some(at), ..) | (None, Some(at), None) => Ok(at),
                (None, Some(one), Some(other)) => Err(file.invalid(format!(
                    "has both {:?} and {:?}, and either could be its key. Set {} to one of them",
                    names[one],
                    names[other],
                    file.setting("key"),
                ))),
                (None, None, _) => Err(file.invalid(format!(
                    "has no column {key:?} for its key. Its columns are {}. Set {} to the one that \
                     tells the rows apart, or add the column{advice}",
                    list(&names),
                    file.setting("key"),
                ))),
            }
        };
        let key = file.key.iter().zip(&file.given_key).map(find).collect::<Outcome<_>>()?;
        let named = names.iter().cloned().zip(0..).filter(|(name, _)| !name.is_empty());
        Ok(Columns { key, positions: named.collect(), names })
    }

    /// The same for the cells of a header on `line`.
    pub fn of_header(
        file: &File,
        cells: impl Iterator<Item: AsRef<str>>,
        line: u64,
        advice: &str,
    ) -> Outcome<Columns> {
        let unit = file.unit;
        let refuse = |cause: String| Err(file.invalid(format!("{unit} {line} {cause}")));
        let names: Vec<String> = cells.map(|cell| field_name(cell.as_ref())).collect();
        if names.len() > MAX_COLUMNS {
            return refuse(format!("has {} columns, and the limit is {MAX_COLUMNS}", names.len()));
        }
        let mut seen = HashMap::new();
        for (at, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if let Some(first) = seen.insert(fold(name), at) {
                return refuse(format!(
                    "names column {} {:?} and column {} {name:?}, which cannot be told apart. \
                     Rename one, or set {} if that {unit} is not the header",
                    first + 1,
                    names[first],
                    at + 1,
                    file.setting(&format!("header_{unit}")),
                ));
            }
        }
        Columns::new(file, names, advice)
    }

    /// The named columns with their indexes.
    pub fn fields(&self) -> impl Iterator<Item = (usize, &str)> {
        self.names.iter().map(String::as_str).enumerate().filter(|(_, name)| !name.is_empty())
    }

    pub fn position(&self, field: &str) -> Option<usize> {
        self.positions.get(field).copied()
    }

    pub(crate) fn column(&self, file: &File, field: &str) -> Outcome<usize> {
        self.position(field).ok_or_else(|| self.no_column(file, field))
    }

    pub(crate) fn no_column(&self, file: &File, field: &str) -> Trouble {
        file.invalid(format!("has no column {field:?}. Its columns are {}", list(&self.names)))
    }

    /// The column that gets a new key.
    pub fn last_key(&self) -> usize {
        self.key[self.key.len() - 1]
    }
}

fn list(names: &[String]) -> String {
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
