//! Some whole lines of a file, and the objects that they hold.

use std::borrow::Cow;
use std::ops::Range;

use esa_adapter_files::lines::Place;
use esa_sdk::json::{Object, Objects};

pub struct Block<'a> {
    start: Place,
    bytes: &'a [u8],
    /// Where each line ends, behind its line end.
    ends: Vec<usize>,
    objects: Objects,
    is_utf_8: bool,
}

impl<'a> Block<'a> {
    pub fn parse(start: Place, bytes: &'a [u8]) -> Block<'a> {
        let mut ends: Vec<usize> = memchr::memchr_iter(b'\n', bytes).map(|at| at + 1).collect();
        ends.extend(bytes.last().filter(|&&last| last != b'\n').map(|_| bytes.len()));
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
        let is_utf_8 = matches!(text, Cow::Borrowed(_));
        Block { start, bytes, ends, objects: Objects::lines(text.into_owned()), is_utf_8 }
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    fn offset(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    pub fn place(&self, index: usize) -> Place {
        let Place { offset, line } = self.start;
        Place { offset: offset + self.offset(index) as u64, line: line + index as u64 }
    }

    /// With their line ends.
    pub fn bytes(&self, lines: Range<usize>) -> &'a [u8] {
        &self.bytes[self.offset(lines.start)..self.offset(lines.end)]
    }

    /// With its line end, unless it is not UTF-8.
    pub fn text(&self, index: usize) -> Option<&'a str> {
        str::from_utf8(self.bytes(index..index + 1)).ok()
    }

    pub fn is_blank(&self, index: usize) -> bool {
        self.bytes(index..index + 1).trim_ascii().is_empty()
    }

    #[inline]
    pub fn object(&self, index: usize) -> Option<Object<'_>> {
        self.objects.get(index).filter(|_| self.is_utf_8 || self.text(index).is_some())
    }

    /// Why a line that is not blank has no object.
    pub fn flaw(&self, index: usize) -> Option<String> {
        let Some(text) = self.text(index) else { return Some("is not UTF-8".into()) };
        let error = Objects::default().load(text.trim_ascii_end()).err()?.to_string();
        Some(format!("is not one JSON object: {}", error.replace("line 1 column", "byte")))
    }
}
