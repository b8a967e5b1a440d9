//! The texts that a workbook's cells share, read only as far as they are asked for.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use esa_adapter_files::{Source, Trouble};
use esa_sdk::Error;
use quick_xml::events::Event;

use crate::fault::{Parsed, malformed};
use crate::package::Part;
use crate::pieces::Pieces;
use crate::xml;

/// Texts are kept in small allocations, as one that doubles would need twice the room.
const SHELF: usize = 1_024;

/// How much XML one call may read for a header, whose texts can be the last of a large workbook.
const MAX_UNPAID: usize = 16 << 20;

#[derive(Default)]
struct Shelf {
    text: String,
    ends: Vec<u32>,
}

#[derive(Default)]
pub struct Strings {
    shelves: Vec<Shelf>,
    count: usize,
    /// Until its end is reached, or a fault.
    rest: Option<Pieces>,
    is_whole: bool,
    /// The state of the file that `rest` reads.
    stamp: String,
    /// The bytes of XML that were read since this was last taken.
    pub unpaid: usize,
}

pub type SharedStrings = Rc<RefCell<Strings>>;

thread_local! {
    /// The texts that were last opened, and what tells their part from others.
    static LAST: RefCell<(String, SharedStrings)> = RefCell::default();
}

impl Strings {
    /// All that read one workbook hold its texts once. If those have all been read they outlast a
    /// rewrite, which copies their part.
    pub fn open(part: Part, source: &Source) -> Parsed<SharedStrings> {
        let identity = format!("{} {} {}", source.file.name, part.size, part.crc);
        let stamp = format!("{:?}", source.stamp);
        LAST.with_borrow_mut(|(known, shared)| {
            let is_usable =
                |last: &Strings| last.is_whole || (last.rest.is_some() && last.stamp == stamp);
            if *known != identity || !is_usable(&shared.borrow()) {
                let rest = Some(Pieces::open(part, "sst", "si")?);
                *shared = Rc::new(RefCell::new(Strings { rest, stamp, ..Strings::default() }));
                *known = identity;
            }
            shared.borrow_mut().unpaid = 0;
            Ok(shared.clone())
        })
    }

    pub fn get(&mut self, index: usize) -> Parsed<&str> {
        while index >= self.count {
            if self.unpaid > MAX_UNPAID {
                let pause =
                    Error::try_again("the workbook's texts are being read", Some(Duration::ZERO));
                return Err(Trouble::from(pause).into());
            }
            if !self.advance()? {
                return Err(malformed(format!("a cell has the text {index}, which is missing")));
            }
        }
        let (Shelf { text, ends }, at) = (&self.shelves[index / SHELF], index % SHELF);
        let start = at.checked_sub(1).map_or(0, |before| ends[before]);
        Ok(&text[start as usize..ends[at] as usize])
    }

    /// Reads on, and answers whether there was more.
    pub fn advance(&mut self) -> Parsed<bool> {
        let Some(mut rest) = self.rest.take() else { return Ok(false) };
        let Some(piece) = rest.next()? else {
            rest.tail()?;
            self.is_whole = true;
            return Ok(false);
        };
        self.unpaid += piece.len();
        let mut reader = xml::reader(&piece);
        loop {
            match reader.read_event()? {
                Event::Start(tag) if tag.local_name().as_ref() == "si" => {
                    self.push(&xml::rich_text(&mut reader)?);
                }
                Event::Empty(tag) if tag.local_name().as_ref() == "si" => self.push(""),
                Event::Eof => break,
                _ => {}
            }
        }
        self.rest = Some(rest);
        Ok(true)
    }

    fn push(&mut self, text: &str) {
        if self.count.is_multiple_of(SHELF) {
            self.shelves.last_mut().into_iter().for_each(|full| full.text.shrink_to_fit());
            self.shelves.push(Shelf::default());
        }
        let shelf = &mut self.shelves[self.count / SHELF];
        shelf.text.push_str(text);
        shelf.ends.push(shelf.text.len() as u32);
        self.count += 1;
    }
}
