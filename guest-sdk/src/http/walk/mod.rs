//! Reads a list of JSON objects, page by page, and knows whether it has had them all.

mod advance;
mod paging;
mod source;

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt::Display;
use std::time::{Duration, Instant};

use self::advance::Previous;
pub use self::paging::{Paging, Style};
use self::paging::{Place, START};
use self::source::{Source, hash};
use super::Request;
use crate::helper::{self, Level};
use crate::json::{Object, Objects, Pointer};
use crate::{PageBuilder, Problem, Result, Scope};

/// After this long a page goes to the host as it is, so that the call ends in time.
const PAGE_TIME: Duration = Duration::from_secs(5);

/// A page, and those of its items that are yet to be handed on.
struct Batch {
    objects: Objects,
    items: std::vec::IntoIter<usize>,
}

/// One reading of a paged list.
///
/// No record is skipped when pages shift, whatever page size the server really uses. A list that
/// repeats itself, does not stand still or falls short of its own count ends as [`Scope::Partial`].
pub struct Walk {
    source: Source,
    /// None at the end.
    next: Option<Place>,
    previous: Option<Previous>,
    batches: VecDeque<Batch>,
    /// The marks of records, and the hashes of places.
    seen: HashMap<u64, u32>,
    visited: HashSet<u64>,
    /// The records taken, and the fewest that the server has counted.
    count: usize,
    total: Option<usize>,
    /// The length of the longest page.
    widest: usize,
    /// Pages in a row without a new record.
    idle: usize,
    disturbances: usize,
    doubt: Option<String>,
    unless: Option<String>,
    etag: Option<String>,
    prefetches: bool,
    page_begun: Option<Instant>,
    scope: Scope,
    /// For a list of changes: the structure, and the request for all its records.
    whole: Option<(String, Request)>,
}

impl Walk {
    /// `first` lacks the paging parameters. `records` leads to each answer's array, and `key` from
    /// each of its objects to the ID. Nothing is sent yet.
    pub fn new(first: Request, paging: Paging, records: Pointer, key: Pointer) -> Self {
        Walk {
            source: Source { first, paging, records, key, stamp: None, early: VecDeque::new() },
            next: Some(START),
            previous: None,
            batches: VecDeque::new(),
            seen: HashMap::new(),
            visited: HashSet::new(),
            count: 0,
            total: None,
            widest: 0,
            idle: 0,
            disturbances: 0,
            doubt: None,
            unless: None,
            etag: None,
            prefetches: true,
            page_begun: None,
            scope: Scope::Complete,
            whole: None,
        }
    }

    /// Says where an object has its modification time, as the list may be ordered by that.
    pub fn stamped(mut self, stamp: Option<Pointer>) -> Self {
        self.source.stamp = stamp;
        self
    }

    /// Lists only the changes of a structure, by a query parameter. Such a list shows no deletions,
    /// so if the server's count of all records is not the one expected, the whole list follows.
    pub fn changes(mut self, structure: &str, parameter: &str, since: &str) -> Self {
        let whole = self.source.first.clone();
        self.source.first = whole.clone().query(parameter, since);
        Walk { scope: Scope::Changes, whole: Some((structure.to_owned(), whole)), ..self }
    }

    /// Asks for no page before it is needed, as the first may be enough.
    pub fn lazy(self) -> Self {
        Walk { prefetches: false, ..self }
    }

    /// Has a list without pages sent only if its [`etag`](Self::etag) is another one now.
    pub fn unless(self, etag: Option<String>) -> Self {
        Walk { unless: etag, ..self }
    }

    /// The entity tag of a list without pages, once it has been read.
    pub fn etag(&self) -> Option<&str> {
        self.etag.as_deref()
    }

    fn doubt(&mut self, why: impl Display) {
        self.doubt.get_or_insert_with(|| why.to_string());
    }

    /// Reads one more page, shows its objects and keeps them for [`fill`](Self::fill). At the end
    /// it answers false.
    pub fn peek(&mut self, see: impl FnMut(Object)) -> Result<bool> {
        let held = self.batches.len();
        self.advance()?;
        let new = self.batches.range(held..);
        new.flat_map(|batch| batch.objects.iter().flatten()).for_each(see);
        Ok(self.next.is_some())
    }

    /// The memory that the pages kept take.
    pub fn bytes(&self) -> usize {
        self.batches.iter().map(|batch| batch.objects.bytes()).sum()
    }

    /// Whether a record with this ID has come.
    pub fn has_seen(&self, id: &str) -> bool {
        self.seen.contains_key(&hash(id))
    }

    /// Does the work of [`Pager::fill`](crate::Pager::fill), with `add` for each ID and object. At
    /// the end it answers with the scope, and logs why if that is partial.
    pub fn fill(
        &mut self,
        page: &mut PageBuilder,
        mut add: impl FnMut(&mut PageBuilder, &str, Object),
    ) -> Result<Option<Scope>> {
        if self.batches.is_empty() {
            let begun = *self.page_begun.get_or_insert_with(Instant::now);
            self.advance()?;
            if begun.elapsed() > PAGE_TIME {
                page.close();
            }
        }
        if let Some(Batch { objects, items }) = self.batches.front_mut() {
            let key = &self.source.key;
            while !page.is_full()
                && let Some(item) = items.next()
            {
                match objects.get(item).and_then(|object| Some((object.id(key)?, object))) {
                    Some((id, object)) => add(page, &id, object),
                    None => {
                        page.reject(None, Problem::new(format!("a record has no ID at `{key}`")))
                    }
                }
            }
            if items.len() == 0 {
                self.batches.pop_front();
            }
        }
        if page.is_full() {
            self.page_begun = None;
        }
        if self.next.is_some() || !self.batches.is_empty() {
            return Ok(None);
        }
        if let Some((structure, whole)) = self.whole.as_ref().filter(|_| self.doubt.is_none())
            && self.misses_some(structure, whole)?
        {
            *self = self.sibling(whole.clone());
            return Ok(None);
        }
        let Some(why) = &self.doubt else { return Ok(Some(self.scope)) };
        let url = &self.source.first.url;
        helper::log(Level::Warn, format_args!("the list at {url} may be incomplete: {why}"));
        Ok(Some(Scope::Partial))
    }

    /// Whether the server counts other records than the host knows and this walk has brought.
    fn misses_some(&self, structure: &str, whole: &Request) -> Result<bool> {
        if self.total.is_none() {
            return Ok(false);
        }
        let mut probe = self.sibling(whole.clone()).source;
        probe.paging.size = probe.paging.size.map(|_| 1);
        let total = probe.fetch(&START, None, &[])?.and_then(|sheet| sheet.total);
        let mut expected = self.seen.len();
        for id in helper::known_ids(structure) {
            expected += usize::from(!self.has_seen(&id?));
        }
        Ok(total.is_some_and(|total| total != expected))
    }

    fn sibling(&self, first: Request) -> Walk {
        let Source { paging, records, key, stamp, .. } = &self.source;
        Walk::new(first, paging.clone(), records.clone(), key.clone()).stamped(stamp.clone())
    }
}
