//! Turns a file's lines into rows, and rows into lines.

use std::borrow::Cow;
use std::ops::Range;

use esa_adapter_files::lines::{Place, Syntax};
use esa_adapter_files::{Budget, Digest, File, Outcome};
use esa_sdk::Error;

use crate::block::Block;
use crate::layout::Layout;

impl Syntax for Layout {
    const TOO_LONG: &str = "Look there for a quote that is never closed";

    fn head(&self) -> (&Digest, u64) {
        (&self.head, self.body_line)
    }

    fn whole_lines(&self, bytes: &[u8]) -> usize {
        self.spelling.charset.whole_lines(bytes)
    }

    fn parse<'a>(
        &self,
        file: &File,
        start: Place,
        bytes: &'a [u8],
        is_last: bool,
        budget: &mut Budget,
    ) -> Outcome<Block<'a>> {
        let block = Block::parse(file, self.spelling, start, bytes, is_last)?;
        budget.spend(bytes.len(), if block.is_transcoded() { 40 } else { 12 });
        budget.spend(block.rows.marks, 50);
        budget.spend(block.rows.list.len(), 600);
        Ok(block)
    }

    fn place(block: &Block, index: usize) -> Place {
        block.place(index)
    }

    fn bytes<'a>(block: &'a Block, rows: Range<usize>) -> &'a [u8] {
        block.bytes_of(rows)
    }

    fn write_edited(
        &self,
        out: &mut String,
        block: &Block,
        index: usize,
        cells: &[Option<&str>],
    ) -> u64 {
        let (row, start) = (&block.rows.list[index], out.len());
        self.habit.write_edited(out, block, row, cells);
        let version = self.version_of(&out[start..]);
        out.push_str(block.line_end(row));
        version
    }

    fn write_new(&self, out: &mut String, cells: &[Option<&str>]) -> u64 {
        let start = out.len();
        self.habit.write_new(out, cells);
        self.version_of(&out[start..])
    }

    fn line_end(&self) -> &str {
        &self.habit.line_end
    }

    fn ends_line(&self, bytes: &[u8]) -> bool {
        self.spelling.charset.ends_line(bytes)
    }

    fn encode<'a>(&self, file: &File, text: &'a str) -> Outcome<Cow<'a, [u8]>> {
        let charset = self.spelling.charset;
        // Each value was tried when it came, but the file may have been saved otherwise since.
        charset.encode(text).ok_or_else(|| {
            let name = charset.name();
            Error::record(format_args!("{file} is now {name}, which lacks a character")).into()
        })
    }
}
