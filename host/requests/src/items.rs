//! Walks through the items of a claim, with one line in memory at a time.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use esa_model::request::{Claim, Requests, StoredLine};

use crate::payload::{Item, Scanner, Shape, Step};

/// A place between two items.
#[derive(Clone, Default)]
pub struct Place {
    /// Among the claim's lines.
    index: usize,
    line: Option<Arc<StoredLine>>,
    offset: usize,
    /// Of the next item in that line.
    number: u64,
    /// How many more may be taken before a commit.
    left: u64,
}

pub struct Items {
    requests: Arc<dyn Requests>,
    claim: Arc<Claim>,
    pub shape: Arc<Shape>,
    scanner: Scanner,
    pub place: Place,
}

impl Items {
    pub fn new(requests: Arc<dyn Requests>, claim: Arc<Claim>) -> Result<Items> {
        let shape: Shape = serde_json::from_str(&claim.shape)?;
        let scanner = Scanner::new(shape.format, shape.delimiter);
        Ok(Items { requests, claim, shape: Arc::new(shape), scanner, place: Place::default() })
    }

    /// Lets so many more items be taken.
    pub fn allow(&mut self, count: u64) {
        self.place.left = count;
    }

    /// The number of the first item that has not been passed.
    pub fn reached(&self) -> u64 {
        let lines = &self.claim.lines;
        match lines.get(self.place.index) {
            Some((_, left)) => self.place.number.max(left.start),
            None => lines.last().map_or(1, |(_, left)| left.end),
        }
    }

    pub fn is_through(&self) -> bool {
        self.claim.lines.last().is_none_or(|(_, left)| self.reached() >= left.end)
    }

    pub fn next(&mut self) -> Result<Option<Item<'_>>> {
        Ok(self.advance(false)?.map(|(item, _)| item))
    }

    /// The next item that is due, or with `also_done` any, and whether it is due.
    pub fn advance(&mut self, also_done: bool) -> Result<Option<(Item<'_>, bool)>> {
        let place = &mut self.place;
        let (found, is_due) = loop {
            let Some((first, left)) = self.claim.lines.get(place.index).filter(|_| place.left > 0)
            else {
                return Ok(None);
            };
            if place.number >= left.end || left.is_empty() {
                (place.index, place.line) = (place.index + 1, None);
                continue;
            }
            let Some(line) = &place.line else {
                let line = self.requests.line(self.claim.request, *first)?;
                place.line = Some(Arc::new(line.context("a line of the payload has gone")?));
                (place.number, place.offset) =
                    (*first, if *first == 1 { self.shape.head } else { 0 });
                continue;
            };
            let (offset, number) = (place.offset, place.number);
            match self.scanner.next(line.bytes.get(offset..).unwrap_or_default(), true) {
                Step::Item(found) => {
                    (place.offset, place.number) = (offset + found.end, number + 1);
                    let is_due =
                        number >= line.fresh_from || line.failed.binary_search(&number).is_ok();
                    if number >= left.start && (is_due || also_done) {
                        place.left -= u64::from(is_due);
                        break (offset + found.start..offset + found.end, is_due);
                    }
                }
                Step::Blank(length) => place.offset += length,
                Step::End | Step::Stuck(..) => bail!("item {number} has gone from its line"),
            }
        };
        let bytes = place.line.as_ref().map(|line| &line.bytes[found]);
        Ok(bytes
            .map(|bytes| (Item::new(place.number - 1, bytes, &self.shape, &self.scanner), is_due)))
    }

    /// An item that was put aside.
    pub fn again<'a>(&'a mut self, number: u64, bytes: &'a [u8]) -> Item<'a> {
        self.scanner.next(bytes, true);
        Item::new(number, bytes, &self.shape, &self.scanner)
    }
}
