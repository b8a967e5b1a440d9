//! The texts that a workbook's cells share, read only as far as they are asked for.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use quick_xml::events::Event;

use crate::fault::{Parsed, malformed};
use crate::package::Part;
use crate::pieces::Pieces;
use crate::xml;

/// Texts are kept in small allocations, as one that doubles would need twice the room.
const SHELF: usize = 1_024;

#[derive(Default)]
struct Shelf {
    text: String,
    ends: Vec<u32>,
}

#[derive(Default)]
pub struct Strings {
    shelves: Vec<Shelf>,
    count: usize,
    /// Until its end is reached.
    rest: Option<Pieces>,
    /// The bytes of XML that were read since this was last taken.
    pub unpaid: usize,
}

pub type SharedStrings = Rc<RefCell<Strings>>;

thread_local! {
    /// A listing and a survey of one workbook hold its texts once.
    static IN_USE: RefCell<(String, Weak<RefCell<Strings>>)> = RefCell::default();
}

impl Strings {
    /// Texts that have all been read outlast a rewrite, which copies their part.
    pub fn open(part: Part, file: &str) -> Parsed<SharedStrings> {
        let identity = format!("{file} {} {}", part.size, part.crc);
        IN_USE.with_borrow_mut(|(known, strings)| {
            let fits =
                |strings: &SharedStrings| *known == identity && strings.borrow().rest.is_none();
            if let Some(strings) = strings.upgrade().filter(fits) {
                return Ok(strings);
            }
            let rest = Some(Pieces::open(part, "sst", "si")?);
            let fresh = Rc::new(RefCell::new(Strings { rest, ..Strings::default() }));
            (*known, *strings) = (identity, Rc::downgrade(&fresh));
            Ok(fresh)
        })
    }

    pub fn get(&mut self, index: usize) -> Parsed<&str> {
        while index >= self.count {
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
        let Some(rest) = &mut self.rest else { return Ok(false) };
        let Some(piece) = rest.next()? else {
            rest.tail()?;
            self.rest = None;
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
                Event::Eof => return Ok(true),
                _ => {}
            }
        }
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
