//! What is synced: things with a tag that never changes, and two fields that people edit.

use std::fmt;

use esa_model::link::Side;

/// Tells the oracle which thing a row or record is. It is a mapped field like the others.
pub type Tag = u32;

pub const TABLE: &str = "things";
pub const TAG: &str = "tag";
pub const FIELDS: [&str; 2] = ["x", "y"];
pub const SYSTEMS: [&str; 3] = ["a", "b", "c"];

pub type Values = [Option<String>; FIELDS.len()];

pub fn tag_text(tag: Tag) -> String {
    format!("t{tag}")
}

pub fn parse_tag(text: &str) -> Tag {
    let number = text.strip_prefix('t').and_then(|number| number.parse().ok());
    number.unwrap_or_else(|| panic!("{text:?} is not a tag"))
}

/// The column that flags the rows whose record this system has lost.
pub fn flag_column(system: usize) -> String {
    format!("gone_{}", SYSTEMS[system])
}

/// A place that can hold a copy of a thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    Table,
    System(usize),
}

impl Site {
    /// One side of a system's mapping.
    pub fn of(system: usize, side: Side) -> Site {
        if side == Side::Local { Site::Table } else { Site::System(system) }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Site::Table => "the table",
            Site::System(system) => SYSTEMS[*system],
        })
    }
}

/// What a field says, however it is spelled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meaning {
    Null,
    Text(String),
    /// The whole copy was deleted.
    Gone,
}

impl Meaning {
    pub fn of(text: Option<&str>) -> Meaning {
        text.map_or(Meaning::Null, |text| Meaning::Text(text.trim().to_lowercase()))
    }

    pub fn in_copy(copy: Option<&Values>, field: usize) -> Meaning {
        copy.map_or(Meaning::Gone, |values| Meaning::of(values[field].as_deref()))
    }
}

pub fn show(copy: Option<&Values>) -> String {
    let value = |value: &Option<String>| value.as_ref().map_or("null".into(), |v| format!("{v:?}"));
    copy.map_or("nothing".into(), |values| format!("({})", values.each_ref().map(value).join(", ")))
}
