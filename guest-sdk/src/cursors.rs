//! Answers small listings at once, and keeps the cursors of large ones.

use std::collections::BTreeMap;

use crate::bindings::pages::{Cursor, DataPage, IdPage, Page};
use crate::{Adapter, Deletions, Error, Listing, Query, Result};

enum Source {
    Records(Box<Listing>),
    Deleted(Deletions),
}

struct Open {
    query: Query,
    source: Source,
    /// The page that was drawn to learn that the listing is large.
    first: Option<DataPage>,
    /// The index that the host must ask for; none after the last page.
    next: Option<u32>,
}

impl Open {
    fn new(query: Query, source: Source, first: Option<DataPage>) -> Self {
        Open { query, source, first, next: Some(0) }
    }
}

#[derive(Default)]
pub(crate) struct Cursors {
    /// Begun by an unpaged call, for the paged call that follows it.
    begun: Option<Open>,
    open: BTreeMap<String, Open>,
    opened: u64,
}

impl Cursors {
    pub fn modified(&mut self, adapter: &mut dyn Adapter, query: Query) -> Result<Option<Page>> {
        self.begun = None;
        let mut listing = adapter.list(&query)?;
        let page = listing.next_page()?;
        if page.end.is_some() {
            return Ok(Some(page));
        }
        let source = Source::Records(Box::new(listing));
        self.begun = Some(Open::new(query, source, Some(DataPage::Records(page))));
        Ok(None)
    }

    pub fn deleted(
        &mut self,
        adapter: &mut dyn Adapter,
        query: Query,
    ) -> Result<Option<Vec<String>>> {
        self.begun = None;
        let mut deletions = adapter.deleted(&query)?;
        let (ids, last) = deletions.next_ids()?;
        if last && !deletions.cursor_only {
            return Ok(Some(ids));
        }
        let first = DataPage::Deleted(IdPage::new(&ids, last));
        self.begun = Some(Open::new(query, Source::Deleted(deletions), Some(first)));
        Ok(None)
    }

    pub fn open_modified(&mut self, adapter: &mut dyn Adapter, query: Query) -> Result<Cursor> {
        let open = match self.begun.take() {
            Some(open @ Open { source: Source::Records(_), .. }) if open.query == query => open,
            _ => {
                let source = Source::Records(Box::new(adapter.list(&query)?));
                Open::new(query, source, None)
            }
        };
        Ok(self.keep(open))
    }

    pub fn open_deleted(&mut self, adapter: &mut dyn Adapter, query: Query) -> Result<Cursor> {
        let open = match self.begun.take() {
            Some(open @ Open { source: Source::Deleted(_), .. }) if open.query == query => open,
            _ => {
                let source = Source::Deleted(adapter.deleted(&query)?);
                Open::new(query, source, None)
            }
        };
        Ok(self.keep(open))
    }

    fn keep(&mut self, open: Open) -> Cursor {
        self.opened += 1;
        let id = format!("{}#{}", open.query.structure, self.opened);
        let estimate = match &open.source {
            Source::Records(listing) => listing.estimate,
            Source::Deleted(_) => None,
        };
        self.open.insert(id.clone(), open);
        Cursor { id, estimate }
    }

    pub fn page(&mut self, cursor: &str, index: u32) -> Result<DataPage> {
        let open = self.open.get_mut(cursor).ok_or_else(|| not_open(cursor))?;
        if open.next != Some(index) {
            return Err(Error::Fatal(format!("page {index} of cursor `{cursor}` is not the next")));
        }
        let page = match (open.first.take(), &mut open.source) {
            (Some(page), _) => page,
            (None, Source::Records(listing)) => DataPage::Records(listing.next_page()?),
            (None, Source::Deleted(deletions)) => {
                let (ids, last) = deletions.next_ids()?;
                DataPage::Deleted(IdPage::new(&ids, last))
            }
        };
        let last = match &page {
            DataPage::Records(page) => page.end.is_some(),
            DataPage::Deleted(page) => page.last,
        };
        open.next = index.checked_add(1).filter(|_| !last);
        Ok(page)
    }

    pub fn query(&self, cursor: &str) -> Result<&Query> {
        self.open.get(cursor).map(|open| &open.query).ok_or_else(|| not_open(cursor))
    }

    pub fn close(&mut self, cursor: &str) -> Result<Query> {
        self.open.remove(cursor).map(|open| open.query).ok_or_else(|| not_open(cursor))
    }
}

fn not_open(cursor: &str) -> Error {
    Error::Fatal(format!("cursor `{cursor}` is not open"))
}
