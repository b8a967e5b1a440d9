//! Recognises unchanged records by their digests, so that they cost no SQL.
//!
//! It holds a window of the links' digests, in the order in which their records first came. A system
//! that lists in much the same order every time needs only a small one. The window grows, to a fixed
//! size, while records turn up that it should have known; the rest are looked up by ID.

use anyhow::Result;
use esa_model::link::LinkNo;
use esa_model::store::Links;
use foldhash::HashMap;
use roaring::RoaringTreemap;

const CHUNK: usize = 16_384;
const LARGEST_WINDOW: usize = 900_000;

#[derive(Default)]
pub struct Sieve {
    window: HashMap<u64, LinkNo>,
    size: usize,
    last_loaded: LinkNo,
    exhausted: bool,
    /// Links with a living record, as far as they are loaded.
    known: RoaringTreemap,
    /// Links whose record was listed as it had been.
    unchanged: RoaringTreemap,
    /// Links whose record was listed otherwise.
    changed: RoaringTreemap,
}

impl Sieve {
    /// Makes the window ready for a page of `records`.
    pub fn advance(&mut self, links: &dyn Links, records: usize) -> Result<()> {
        self.size = self.size.max(4 * records).clamp(2 * CHUNK, LARGEST_WINDOW);
        while self.window.len() < self.size && !self.exhausted {
            for (no, digest) in self.load(links)? {
                if let Some(digest) =
                    digest.filter(|_| !self.unchanged.contains(no) && !self.changed.contains(no))
                {
                    self.window.insert(digest, no);
                }
            }
        }
        Ok(())
    }

    fn load(&mut self, links: &dyn Links) -> Result<Vec<(LinkNo, Option<u64>)>> {
        let chunk = links.digests(self.last_loaded, CHUNK)?;
        self.exhausted = chunk.is_empty();
        self.last_loaded = chunk.last().map_or(self.last_loaded, |(no, _)| *no);
        self.known.append(chunk.iter().map(|(no, _)| *no))?;
        Ok(chunk)
    }

    /// Whether a listed record is known to be unchanged.
    #[inline]
    pub fn catches(&mut self, digest: u64) -> bool {
        self.window.remove(&digest).map(|no| self.unchanged.insert(no)).is_some()
    }

    /// Notes what a lookup found for a record that was not caught.
    pub fn looked_up(&mut self, no: LinkNo, stored_digest: Option<u64>, unchanged: bool) {
        stored_digest.map(|digest| self.window.remove(&digest));
        if unchanged {
            self.size += 64;
            self.unchanged.insert(no);
        } else {
            self.changed.insert(no);
        }
    }

    pub fn was_unchanged(&self, no: LinkNo) -> bool {
        self.unchanged.contains(no)
    }

    /// The links whose records were not listed.
    pub fn unlisted(mut self, links: &dyn Links) -> Result<RoaringTreemap> {
        while !self.exhausted {
            self.load(links)?;
        }
        Ok(self.known - self.unchanged - self.changed)
    }
}
