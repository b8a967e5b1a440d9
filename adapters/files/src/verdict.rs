//! What became of a read or a write of one record, in a form small enough to keep a million of.

use esa_sdk::{Error, Record};

use crate::{Columns, File, Format, MAX_ROW, Reason, Storage, Survey};

/// The row's version after a write.
pub type Verdict = Result<u64, Refusal>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NotFound,
    Stale,
    Taken,
    Twins {
        lines: [u32; 2],
    },
    /// The row that seems to have the ID cannot be read.
    Damaged {
        line: u64,
    },
    /// No row has the ID, unless one that cannot be read does.
    PerhapsDamaged {
        line: u64,
    },
    /// The row that spells the ID was taken for no record.
    Skipped {
        line: u64,
    },
    TooLong,
    /// The format protects the row, or the cell in this column of the write.
    Guarded {
        line: u32,
        column: Option<u16>,
        reason: Reason,
    },
}

impl Refusal {
    pub fn twins(first: u64, second: u64) -> Refusal {
        Refusal::Twins { lines: [first, second].map(|line| line.try_into().unwrap_or(u32::MAX)) }
    }

    /// Why no row was found for an ID. The host takes "not found" for a deletion, so it must be sure.
    pub fn missing(survey: &Survey<impl Format>, id: &str) -> Refusal {
        if let Some(line) = survey.storage.skipped(id) {
            return Refusal::Skipped { line };
        }
        survey.found.damaged.map_or(Refusal::NotFound, |line| Refusal::PerhapsDamaged { line })
    }

    pub fn word(self, file: &File, columns: &Columns, id: &str) -> Error {
        let unit = file.unit;
        let complaint = match self {
            Refusal::NotFound => return Error::NotFound,
            Refusal::Stale => return Error::OptimisticLockFailure,
            Refusal::Taken => format!("already has a row with the key {id:?}"),
            Refusal::Twins { lines: [first, second] } => format!(
                "has the key {id:?} on {unit} {first} and on {unit} {second}. Change or remove one"
            ),
            Refusal::Damaged { line } => {
                format!("{unit} {line} seems to have the key {id:?} and cannot be read. Mend it")
            }
            Refusal::PerhapsDamaged { line } => format!(
                "has no row with the key {id:?}, unless it is {unit} {line}, which cannot be read. \
                 Mend that {unit}"
            ),
            Refusal::Skipped { line } => format!(
                "{unit} {line} has the key {id:?}, but looks like a total or a heading. If it is \
                 a record, replace its sum by the value, or unmerge its cells"
            ),
            Refusal::TooLong => {
                format!("cannot take these values: the limit for a row is {} MiB", MAX_ROW >> 20)
            }
            Refusal::Guarded { line, column, reason } => {
                let message = format!("{} {reason}", file.place(line.into()));
                return match column.and_then(|column| columns.names.get(usize::from(column))) {
                    Some(name) => Error::field(name, message),
                    None => Error::record(message),
                };
            }
        };
        Error::record(format_args!("{file} {complaint}"))
    }
}

/// A record with its version, and no values yet.
pub fn record(id: &str, version: u64) -> Record {
    Record::new(id).version(format!("{version:016x}"))
}

/// The number behind a version's text, if this adapter wrote it.
pub fn parse_version(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}
