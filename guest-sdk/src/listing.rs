//! What an author returns to list records or deletions.

use std::mem::take;

use crate::bindings::pages::{IdPage, Page};
use crate::helper::{self, IdOrder};
use crate::{Checkpoint, ListingEnd, PageBuilder, Query, Record, Reject, Result, Scope};

impl Query {
    /// Asks for every record of a structure. It names no fields; add them with [`Self::wanting`].
    pub fn all(structure: impl Into<String>) -> Self {
        Query { structure: structure.into(), fields: Vec::new(), since: None, checkpoint: None }
    }

    /// Asks for these fields too.
    pub fn wanting(mut self, fields: &[&str]) -> Self {
        self.fields.extend(fields.iter().map(|field| (*field).to_owned()));
        self
    }

    /// Whether the host will look at this field.
    pub fn wants(&self, field: &str) -> bool {
        self.fields.iter().any(|wanted| wanted == field)
    }
}

impl ListingEnd {
    /// An end without a checkpoint.
    pub fn new(scope: Scope) -> Self {
        ListingEnd { scope, checkpoint: None }
    }

    /// Sets where the next listing starts.
    pub fn checkpoint(self, checkpoint: Checkpoint) -> Self {
        ListingEnd { checkpoint: Some(checkpoint), ..self }
    }
}

/// Fills the pages of a listing. A closure with the signature of `fill` is one.
pub trait Pager {
    /// Adds some records, stopping once [`PageBuilder::is_full`], and answers with the end when there
    /// are no more. It is called again while the page has room. After [`Error::TryAgain`] the page
    /// keeps what it holds, so go on where you stopped.
    ///
    /// [`Error::TryAgain`]: crate::Error::TryAgain
    fn fill(&mut self, page: &mut PageBuilder) -> Result<Option<ListingEnd>>;
}

impl<F: FnMut(&mut PageBuilder) -> Result<Option<ListingEnd>>> Pager for F {
    fn fill(&mut self, page: &mut PageBuilder) -> Result<Option<ListingEnd>> {
        self(page)
    }
}

/// What a listing's iterator may yield: a [`Record`], a [`Reject`], or a `Result` of entries. So
/// `Result<Record, Reject>` goes on past a bad record, and `Result<Record>` fails the call.
pub trait Entry {
    fn add_to(self, page: &mut PageBuilder) -> Result<()>;
}

impl Entry for Record {
    fn add_to(self, page: &mut PageBuilder) -> Result<()> {
        page.push(self);
        Ok(())
    }
}

impl Entry for Reject {
    fn add_to(self, page: &mut PageBuilder) -> Result<()> {
        page.reject(self.id, self.problem);
        Ok(())
    }
}

impl Entry for crate::Error {
    fn add_to(self, _: &mut PageBuilder) -> Result<()> {
        Err(self)
    }
}

impl<T: Entry, E: Entry> Entry for Result<T, E> {
    fn add_to(self, page: &mut PageBuilder) -> Result<()> {
        match self {
            Ok(entry) => entry.add_to(page),
            Err(entry) => entry.add_to(page),
        }
    }
}

/// The records that answer a query. They are drawn a page at a time, so an iterator can be lazy.
pub struct Listing {
    pager: Box<dyn Pager>,
    page: PageBuilder,
    checkpoint: Option<Checkpoint>,
    pub(crate) estimate: Option<u64>,
}

impl Listing {
    /// Every record of the structure. The host finds changes and deletions by itself.
    pub fn complete(records: impl IntoIterator<Item: Entry, IntoIter: 'static>) -> Self {
        Listing::new(Scope::Complete, records)
    }

    /// What changed at or after the query's time or checkpoint.
    pub fn changes(records: impl IntoIterator<Item: Entry, IntoIter: 'static>) -> Self {
        Listing::new(Scope::Changes, records)
    }

    /// Nothing changed since the query's checkpoint, and nothing was deleted.
    pub fn unchanged() -> Self {
        Listing::new(Scope::Unchanged, None::<Record>)
    }

    /// A listing of any scope.
    pub fn new(scope: Scope, records: impl IntoIterator<Item: Entry, IntoIter: 'static>) -> Self {
        let mut records = records.into_iter().peekable();
        let (least, most) = records.size_hint();
        let listing = Listing::paged(move |page: &mut PageBuilder| {
            while !page.is_full() {
                let Some(entry) = records.next() else { return Ok(Some(ListingEnd::new(scope))) };
                entry.add_to(page)?;
            }
            Ok(records.peek().is_none().then(|| ListingEnd::new(scope)))
        });
        Listing { estimate: (Some(least) == most).then_some(least as u64), ..listing }
    }

    /// A listing that fills pages itself: for speed, or when its scope or checkpoint shows only at the end.
    pub fn paged(pager: impl Pager + 'static) -> Self {
        let page = PageBuilder::default();
        Listing { pager: Box::new(pager), page, checkpoint: None, estimate: None }
    }

    /// Sets where the next listing starts, unless the pager ends with a checkpoint of its own.
    pub fn checkpoint(self, checkpoint: Checkpoint) -> Self {
        Listing { checkpoint: Some(checkpoint), ..self }
    }

    /// Says how many records will come, for the progress bar.
    pub fn estimate(self, records: u64) -> Self {
        Listing { estimate: Some(records), ..self }
    }

    /// Limits a page to this many records, besides its size in bytes.
    pub fn page_size(mut self, records: usize) -> Self {
        self.page.limit(records);
        self
    }

    pub(crate) fn next_page(&mut self) -> Result<Page> {
        let mut end = None;
        while end.is_none() && !self.page.is_full() {
            end = self.pager.fill(&mut self.page)?;
        }
        if let Some(end) = &mut end {
            end.checkpoint = end.checkpoint.take().or(self.checkpoint.take());
        }
        self.page.finish(end)
    }
}

/// The IDs of deleted records. The SDK answers with a list if they fit one page, and otherwise
/// through a cursor.
pub struct Deletions {
    ids: std::iter::Peekable<Box<dyn Iterator<Item = Result<String>>>>,
    page_size: usize,
    /// Survives an error, so that a repeated call goes on where it stopped.
    page: Vec<String>,
    pub(crate) cursor_only: bool,
}

impl Deletions {
    pub fn new(ids: impl IntoIterator<Item = String, IntoIter: 'static>) -> Self {
        Deletions::fallible(ids.into_iter().map(Ok))
    }

    /// IDs from a source that can fail on the way.
    pub fn fallible(ids: impl IntoIterator<Item = Result<String>, IntoIter: 'static>) -> Self {
        let ids: Box<dyn Iterator<Item = _>> = Box::new(ids.into_iter());
        Deletions { ids: ids.peekable(), page_size: 10_000, page: Vec::new(), cursor_only: false }
    }

    /// Lets the host find them by bisection over [`count_range`](crate::Adapter::count_range).
    pub fn detect(structure: &str, order: IdOrder) -> Result<Self> {
        helper::detect_deleted(structure, order)?;
        Ok(Deletions::new([]))
    }

    /// Limits a page to this many IDs.
    pub fn page_size(self, ids: usize) -> Self {
        Deletions { page_size: ids.max(1), ..self }
    }

    /// Sends them through a cursor however few they are.
    pub fn always_paged(self) -> Self {
        Deletions { cursor_only: true, ..self }
    }

    /// Some IDs, and whether they are the last.
    pub(crate) fn next_ids(&mut self) -> Result<(Vec<String>, bool)> {
        let room = self.page_size - self.page.len();
        for id in self.ids.by_ref().take(room) {
            self.page.push(id?);
        }
        let last = self.page.len() < self.page_size || self.ids.peek().is_none();
        Ok((take(&mut self.page), last))
    }
}

impl IdPage {
    pub(crate) fn new(ids: &[String], last: bool) -> Self {
        IdPage { ids: ids.iter().collect(), last }
    }
}
