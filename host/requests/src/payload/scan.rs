//! Finds where the next item is, both while a payload is cut and when its lines are read.

use std::ops::Range;

use csv_core::ReadRecordResult;
use esa_model::process::Format;
use serde::de::IgnoredAny;

use super::{LARGEST_ITEM, MOST_FIELDS, json};

#[derive(Debug, PartialEq)]
pub enum Step {
    Item(Range<usize>),
    /// So many bytes hold nothing.
    Blank(usize),
    /// No item follows.
    End,
    /// What starts at this offset is no item, at least not without more bytes.
    Stuck(usize, String),
}

pub struct Scanner {
    format: Format,
    csv: csv_core::Reader,
    /// The last CSV row without its quoting, and where each of its cells ends.
    data: Vec<u8>,
    ends: Vec<usize>,
    width: usize,
}

impl Scanner {
    pub fn new(format: Format, delimiter: u8) -> Scanner {
        let csv = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Scanner { format, csv, data: Vec::new(), ends: vec![0; MOST_FIELDS + 1], width: 0 }
    }

    pub fn row(&self) -> (&[u8], &[usize]) {
        let ends = &self.ends[..self.width];
        (&self.data[..ends.last().copied().unwrap_or(0)], ends)
    }

    /// `is_all` says that nothing comes behind these bytes.
    pub fn next(&mut self, bytes: &[u8], is_all: bool) -> Step {
        let between = |byte: &u8| match self.format {
            Format::Json => b" \t\r\n,".contains(byte),
            Format::Jsonl => byte.is_ascii_whitespace(),
            Format::Csv => b"\r\n".contains(byte),
        };
        let start = bytes.iter().take_while(|byte| between(byte)).count();
        let rest = &bytes[start..bytes.len().min(start + LARGEST_ITEM)];
        let is_all = is_all && start + rest.len() == bytes.len();
        let found = match self.format {
            _ if rest.is_empty() && is_all => return Step::End,
            _ if rest.is_empty() => Err((0, String::new())),
            Format::Json if rest[0] == b']' => return Step::End,
            Format::Json => value(rest, is_all),
            Format::Jsonl => line(rest, is_all),
            Format::Csv => self.csv_row(rest, is_all),
        };
        match found {
            Ok(length) if self.format == Format::Csv && self.row().0.trim_ascii().is_empty() => {
                Step::Blank(start + length)
            }
            Ok(length) => Step::Item(start..start + length),
            Err((at, why)) => Step::Stuck(start + at, why),
        }
    }

    fn csv_row(&mut self, bytes: &[u8], is_all: bool) -> Found {
        if self.data.len() < bytes.len() + 2 {
            self.data.resize(bytes.len() + 2, 0);
        }
        self.csv.reset();
        let (mut result, length, written, mut width) =
            self.csv.read_record(bytes, &mut self.data, &mut self.ends);
        if result == ReadRecordResult::InputEmpty && is_all {
            // Told that the input has ended, the reader would close an open quote by itself.
            let (data, ends) = (&mut self.data[written..], &mut self.ends[width..]);
            let (ended, _, _, more) = self.csv.read_record(b"\n", data, ends);
            (result, width) = (ended, width + more);
        }
        self.width = width;
        match result {
            ReadRecordResult::Record if width <= MOST_FIELDS => Ok(length),
            ReadRecordResult::InputEmpty if is_all => Err((0, "a quote is never closed".into())),
            ReadRecordResult::InputEmpty => Err((0, format!("{TOO_LARGE}, or a quote is open"))),
            _ => Err((0, format!("a row has more than {MOST_FIELDS} cells"))),
        }
    }
}

const TOO_LARGE: &str = "an item is larger than 8 MiB";

/// An item's length, or where and why there is none.
type Found = Result<usize, (usize, String)>;

fn line(bytes: &[u8], is_all: bool) -> Found {
    let end = bytes.iter().position(|byte| b"\r\n".contains(byte));
    end.or(is_all.then_some(bytes.len())).ok_or_else(|| (0, TOO_LARGE.into()))
}

fn value(bytes: &[u8], is_all: bool) -> Found {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    match values.next() {
        // A number may go on.
        Some(Ok(_)) if is_all || values.byte_offset() < bytes.len() => Ok(values.byte_offset()),
        Some(Err(error)) if is_all || !error.is_eof() => {
            let lines = bytes.split_inclusive(|byte| *byte == b'\n');
            let at = lines.take(error.line().saturating_sub(1)).map(<[u8]>::len).sum();
            Err((at, format!("it is not JSON: {}", json::cause(&error))))
        }
        _ => Err((0, TOO_LARGE.into())),
    }
}
