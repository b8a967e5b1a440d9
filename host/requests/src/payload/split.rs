//! Cuts a payload into lines as it arrives, and refuses one whose items cannot be told apart.

use std::io::Read;

use anyhow::{Context, Result};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use esa_model::limits::Size;
use esa_model::process::{Format, Process, Work};
use esa_model::request::Line;

use super::{LARGEST_ITEM, MOST_FIELDS, Scanner, Shape, Step, header, json};
use crate::Refusal;

const BLOCK: usize = 1 << 20;
/// A line ends with the item that takes it past this.
const LINE_BYTES: usize = 4 << 20;
/// With all that is blank around its items.
const LARGEST_LINE: usize = 48 << 20;
const MOST_LINES: u64 = 100_000;
const MOST_ITEMS: u64 = 10_000_000;

/// The bytes that have been read and are in no line yet.
struct Window<'a, R> {
    input: R,
    process: &'a Process,
    bytes: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    is_all: bool,
    read: u64,
    /// The line feeds before `bytes`.
    passed: usize,
}

fn line_feeds(bytes: &[u8]) -> usize {
    let count = |some: &[u8]| some.iter().map(|byte| u8::from(*byte == b'\n')).sum::<u8>();
    bytes.chunks(255).map(|some| usize::from(count(some))).sum()
}

impl<R: Read> Window<'_, R> {
    /// Reads on, and answers with how far the bytes have moved to the front.
    fn refill(&mut self) -> Result<usize> {
        let moved = std::mem::take(&mut self.start);
        self.passed += line_feeds(&self.bytes[..moved]);
        self.bytes.drain(..moved);
        self.bytes.reserve(BLOCK);
        let count = (&mut self.input).take(BLOCK as u64).read_to_end(&mut self.bytes);
        let count = count.context("cannot read the payload")?;
        (self.is_all, self.read) = (count < BLOCK, self.read + count as u64);
        let Process { max_payload: Size(most), name, .. } = self.process;
        if self.read > *most {
            return Err(too_large(format!(
                "is larger than {}; raise `max_payload` under [processes.{name}]",
                Size(*most)
            )));
        }
        if self.bytes.len() > LARGEST_LINE {
            return Err(too_large("has tens of megabytes without an item".into()));
        }
        Ok(moved)
    }

    fn unreadable(&self, at: usize, why: &str) -> anyhow::Error {
        let line = self.passed + line_feeds(&self.bytes[..at]) + 1;
        Refusal::Unreadable(format!("the payload cannot be read at line {line}: {why}")).into()
    }

    fn cut(&mut self, end: usize) -> Vec<u8> {
        self.bytes[std::mem::replace(&mut self.start, end)..end].to_vec()
    }

    /// Reads what comes before the items, and says whether they are in a JSON array.
    fn head(&mut self, known: &[String]) -> Result<(Shape, bool)> {
        let Process { format, delimiter, .. } = *self.process;
        let blank = self.bytes.len() - self.bytes.trim_ascii_start().len();
        let plain = |head| Shape { format, head, ..Shape::default() };
        Ok(match (format, self.bytes.get(blank)) {
            (_, None) => return Err(Refusal::Unreadable("the payload is empty".into()).into()),
            (Format::Jsonl, Some(b'[')) if !matches!(self.process.work(), Work::Processor) => {
                let why = "it is a JSON array, and the process has `format = \"jsonl\"`";
                return Err(self.unreadable(blank, why));
            }
            (Format::Jsonl, _) => (plain(0), false),
            (Format::Json, Some(b'[')) => (plain(blank + 1), true),
            (Format::Json, Some(b'{')) => (plain(0), false),
            (Format::Json, _) => {
                let why = "it is no JSON array or object; is the process's `format` right?";
                return Err(self.unreadable(blank, why));
            }
            (Format::Csv, _) => {
                let delimiter = delimiter.map(|sign| sign as u8);
                let wrong = |why| Refusal::Unreadable(format!("the payload cannot be read: {why}"));
                (header::read(&self.bytes, self.is_all, delimiter, known).map_err(wrong)?, false)
            }
        })
    }

    /// Fails unless JSON has exactly this sign between two offsets.
    fn expect(&self, from: usize, to: usize, sign: &str) -> Result<()> {
        let gap = &self.bytes[from..to];
        if self.process.format != Format::Json || gap.trim_ascii() == sign.as_bytes() {
            return Ok(());
        }
        let why = match sign {
            "" => "it is not one JSON document; for one on each line, set `format = \"jsonl\"`",
            "," => "one comma has to stand between two items",
            _ => "the array does not end with `]` behind its last item",
        };
        Err(self.unreadable(to - gap.trim_ascii_start().len(), why))
    }
}

fn too_large(how: String) -> anyhow::Error {
    Refusal::TooLarge(format!("the payload {how}")).into()
}

/// Passes on each line. There is one at least. `known` are names that a CSV header is likely to have.
pub fn split(
    input: impl Read,
    process: &Process,
    known: &[String],
    mut emit: impl FnMut(Line) -> Result<()>,
) -> Result<Shape> {
    let encoding =
        process.encoding.as_ref().and_then(|label| Encoding::for_label(label.as_bytes()));
    // UTF-8 passes unchecked, so that a wrong byte fails its item and is not replaced.
    let input = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|encoding| *encoding != UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut window =
        Window { input, process, bytes: Vec::new(), start: 0, is_all: false, read: 0, passed: 0 };
    window.refill()?;
    let (mut shape, is_array) = window.head(known)?;
    let surveys = process.format != Format::Csv && matches!(process.work(), Work::Import(..));

    let mut scanner = Scanner::new(shape.format, shape.delimiter);
    let (mut at, mut items, mut lines) = (shape.head, 1..1, 1);
    loop {
        let found = match scanner.next(&window.bytes[at..], window.is_all) {
            Step::Item(found) => at + found.start..at + found.end,
            Step::Blank(length) => {
                at += length;
                continue;
            }
            Step::End if window.is_all => break,
            Step::Stuck(offset, why)
                if window.is_all || window.bytes.len() - at > offset + LARGEST_ITEM =>
            {
                return Err(window.unreadable(at + offset, &why));
            }
            Step::End | Step::Stuck(..) => {
                at -= window.refill()?;
                continue;
            }
        };
        match (items.end, is_array) {
            (1, _) => window.expect(at, found.start, "")?,
            (_, true) => window.expect(at, found.start, ",")?,
            (_, false) => window.expect(at, found.end, "")?,
        }
        // A full line waits for the next item, so that the payload's end has a line to go in.
        let count = items.end - items.start;
        if count >= process.batch_size.0 || (count > 0 && at - window.start > LINE_BYTES) {
            emit(Line { items: items.clone(), bytes: window.cut(at) })?;
            (items.start, lines) = (items.end, lines + 1);
        }
        if items.end > MOST_ITEMS {
            return Err(too_large("has more than 10,000,000 items; send it in parts".into()));
        }
        if lines > MOST_LINES {
            return Err(too_large("has more than 100,000 lines; raise `batch_size`".into()));
        }
        if surveys {
            survey(&window.bytes[found.clone()], &mut shape)?;
        }
        (at, items.end) = (found.end, items.end + 1);
    }
    let end = window.bytes.len();
    window.expect(at, end, if is_array { "]" } else { "" })?;
    emit(Line { items, bytes: window.cut(end) })?;
    Ok(shape)
}

/// Notes an item's names and types. What is wrong with the item is said when it is imported.
fn survey(item: &[u8], shape: &mut Shape) -> Result<()> {
    let members = super::utf8(item).and_then(json::members).unwrap_or_default();
    for (name, value) in members {
        match shape.members.get_mut(&*name) {
            Some(kind) => *kind = json::widen(*kind, value),
            // No column could have such a name.
            None if name.is_empty() || name.len() > 1024 || name.contains(char::is_control) => {}
            None => drop(shape.members.insert(name.into_owned(), json::widen(None, value))),
        }
    }
    match shape.members.len() > MOST_FIELDS {
        true => Err(too_large(format!("has objects with more than {MOST_FIELDS} different names"))),
        false => Ok(()),
    }
}
