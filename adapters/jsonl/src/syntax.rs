//! Turns a file's lines into objects, and spells new and edited ones as the file's writer would.

use std::borrow::Cow;
use std::ops::Range;

use esa_adapter_files::lines::{Place, Syntax};
use esa_adapter_files::{Budget, Digest, File, Format, Outcome, Source};
use esa_sdk::json::{self, Pointer};
use xxhash_rust::xxh3::xxh3_64;

use crate::block::Block;
use crate::layout::Layout;

const MARK: &[u8] = "\u{feff}".as_bytes();

/// How much of a file shows its habits.
const SAMPLE: usize = 64 << 10;

/// In instructions for a byte of JSON, and for a line.
const PRICES: (u64, u64) = (150, 2_000);

pub struct Habit {
    /// Of the byte-order mark, if there is one.
    head: Digest,
    line_end: &'static str,
    /// What follows each colon and comma.
    space: &'static str,
}

impl Habit {
    pub fn learn(source: &Source) -> Outcome<Habit> {
        let mut start = vec![0; source.available(0, SAMPLE)];
        source.read_at(0, &mut start)?;
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = start[..] {
            return Err(source
                .file
                .invalid("is UTF-16, which JSON Lines never is. Save it as UTF-8"));
        }
        let mut head = Digest::default();
        head.add(if start.starts_with(MARK) { MARK } else { &[] });
        let first_end = memchr::memchr(b'\n', &start);
        let is_crlf = first_end.is_some_and(|at| start[..at].ends_with(b"\r"));
        let is_spaced =
            memchr::memmem::find(&start, b"\":").is_some_and(|at| start.get(at + 2) == Some(&b' '));
        let (line_end, space) =
            (if is_crlf { "\r\n" } else { "\n" }, if is_spaced { " " } else { "" });
        Ok(Habit { head, line_end, space })
    }
}

pub fn version(line: &[u8]) -> u64 {
    xxh3_64(line.trim_ascii())
}

impl Syntax for Layout {
    const TOO_LONG: &str = "Each record needs a line of its own";

    fn head(&self) -> (&Digest, u64) {
        (&self.habit.head, 1)
    }

    fn whole_lines(&self, bytes: &[u8]) -> usize {
        memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)
    }

    fn parse<'a>(
        &self,
        _: &File,
        start: Place,
        bytes: &'a [u8],
        _is_last: bool,
        budget: &mut Budget,
    ) -> Outcome<Block<'a>> {
        let block = Block::parse(start, bytes);
        budget.spend(bytes.len(), PRICES.0);
        budget.spend(block.count(), PRICES.1);
        Ok(block)
    }

    fn place(block: &Block, index: usize) -> Place {
        block.place(index)
    }

    fn bytes<'a>(block: &'a Block, rows: Range<usize>) -> &'a [u8] {
        block.bytes(rows)
    }

    fn write_edited(
        &self,
        out: &mut String,
        block: &Block,
        index: usize,
        cells: &[Option<&str>],
    ) -> u64 {
        // Only a line with an object is edited, and a member can always be set in one.
        let mut line = block.text(index).unwrap_or_default().to_owned();
        for (name, cell) in self.columns().names.iter().zip(cells) {
            if let Some(cell) = cell {
                line = json::set(&line, &Pointer::member(name), cell).unwrap_or(line);
            }
        }
        out.push_str(&line);
        version(line.as_bytes())
    }

    fn write_new(&self, out: &mut String, cells: &[Option<&str>]) -> u64 {
        let space = self.habit.space;
        let member = |(name, cell): (&String, &Option<&str>)| {
            Some(format!("{}:{space}{}", serde_json::Value::from(name.as_str()), (*cell)?))
        };
        let members: Vec<String> =
            self.columns().names.iter().zip(cells).filter_map(member).collect();
        let line = format!("{{{}}}", members.join(&format!(",{space}")));
        out.push_str(&line);
        version(line.as_bytes())
    }

    fn line_end(&self) -> &str {
        self.habit.line_end
    }

    fn ends_line(&self, bytes: &[u8]) -> bool {
        bytes.ends_with(b"\n") || bytes == MARK
    }

    fn encode<'a>(&self, _: &File, text: &'a str) -> Outcome<Cow<'a, [u8]>> {
        Ok(text.as_bytes().into())
    }
}
