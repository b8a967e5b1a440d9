//! Cuts a long part into its start, runs of whole items, and its end.

use std::io::Read;

use memchr::memmem;
use quick_xml::events::Event;

use crate::fault::{Fault, Parsed, malformed};
use crate::package::{MAX_HELD, Part};
use crate::xml;

const STEP: usize = 64 << 10;

pub struct Pieces {
    pub part: Part,
    /// All up to the first item. It ends with the container's start tag, even if that was empty.
    pub head: String,
    /// That of the container, with its colon.
    pub prefix: String,
    /// How an item's start tag begins, and the container's end tag.
    opener: String,
    closer: String,
    buffer: Vec<u8>,
    /// The buffer starts with the container's end tag.
    is_over: bool,
}

impl Pieces {
    pub fn of_sheet(part: Part) -> Parsed<Pieces> {
        Pieces::open(part, "sheetData", "row")
    }

    pub fn open(part: Part, container: &str, item: &str) -> Parsed<Pieces> {
        let (head, prefix, opener, closer, buffer) = Default::default();
        let mut pieces = Pieces { part, head, prefix, opener, closer, buffer, is_over: false };
        let (end, name, is_empty) = loop {
            let has_more = pieces.fill()?;
            if pieces.buffer.starts_with("\u{feff}".as_bytes()) {
                pieces.buffer.drain(..3);
            }
            match find_start(&pieces.buffer, container) {
                Some(found) => break found,
                None if has_more => {}
                None => {
                    return Err(malformed(format!("a part has no {container}, or is not UTF-8")));
                }
            }
        };
        pieces.head = xml::decode(pieces.buffer.drain(..end).collect())?;
        pieces.prefix = name[..name.len() - container.len()].to_owned();
        (pieces.opener, pieces.closer) = (format!("<{}{item}", pieces.prefix), format!("</{name}"));
        if is_empty {
            pieces.head.remove(end - 2);
            pieces.buffer.splice(..0, format!("</{name}>").bytes());
        }
        Ok(pieces)
    }

    /// Reads on, and answers whether there was more. Doubling keeps the searches linear.
    fn fill(&mut self) -> Parsed<bool> {
        let held = self.buffer.len();
        if held as u64 > MAX_HELD {
            return Err(Fault::Refused(format!(
                "has a row, a text or a sheet's settings of more than {} MiB, which is the limit",
                MAX_HELD >> 20
            )));
        }
        let wanted = STEP.max(held).min(MAX_HELD as usize + 1 - held);
        self.buffer.reserve_exact(wanted);
        Ok(self.part.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? > 0)
    }

    /// Some whole items, unless all have been given.
    pub fn next(&mut self) -> Parsed<Option<String>> {
        while !self.is_over {
            let end = memmem::find(&self.buffer, self.closer.as_bytes());
            self.is_over = end.is_some();
            let is_whole_name = |at: &usize| {
                let next = self.buffer.get(at + self.opener.len());
                next.is_some_and(|next| next.is_ascii_whitespace() || b"/>".contains(next))
            };
            let last = || memmem::rfind_iter(&self.buffer, &self.opener).find(is_whole_name);
            if let Some(cut) = end.or_else(last).filter(|&cut| cut > 0) {
                let rest = self.buffer.split_off(cut);
                return xml::decode(std::mem::replace(&mut self.buffer, rest)).map(Some);
            }
            if !self.is_over && !self.fill()? {
                return Err(malformed("a part is cut short"));
            }
        }
        Ok(None)
    }

    /// All behind the items, once they have been given. It proves the part's checksum.
    pub fn tail(&mut self) -> Parsed<String> {
        while self.fill()? {}
        xml::decode(std::mem::take(&mut self.buffer))
    }
}

/// Where the container's start tag ends, its full name, and whether it is empty.
fn find_start(bytes: &[u8], container: &str) -> Option<(usize, String, bool)> {
    let mut reader = xml::reader(bytes.utf8_chunks().next()?.valid());
    loop {
        let (tag, is_empty) = match reader.read_event().ok()? {
            Event::Start(tag) => (tag, false),
            Event::Empty(tag) => (tag, true),
            Event::Eof => return None,
            _ => continue,
        };
        if tag.local_name().as_ref() == container {
            let name = tag.name().into_inner().to_owned();
            return Some((reader.buffer_position() as usize, name, is_empty));
        }
    }
}
