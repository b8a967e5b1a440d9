//! Lists an address book: its index first, then the cards in that.

use std::cell::RefCell;
use std::rc::Rc;

use esa_sdk::{Error, ListingEnd, PageBuilder, Pager, Query, Result, helper};

use crate::book::Book;
use crate::index::Index;
use crate::settings::Settings;

/// Multigets under way at a time. Each may be as large as the host allows a body to be.
const SIDE_BY_SIDE: usize = 3;

pub struct Lister {
    pub book: Rc<Book>,
    pub settings: Rc<Settings>,
    pub query: Query,
    /// The adapter takes the deletions from it afterwards.
    pub index: Rc<RefCell<Index>>,
    pub fetched: usize,
}

impl Pager for Lister {
    fn fill(&mut self, page: &mut PageBuilder) -> Result<Option<ListingEnd>> {
        let (index, size) = (&mut *self.index.borrow_mut(), self.settings.page_size);
        if index.end.is_none() {
            index.advance(&self.book)?;
        }
        let ids: Vec<_> = index.present.iter().take(size * SIDE_BY_SIDE).cloned().collect();
        if index.end.is_some() {
            for (stored, id) in self.book.cards(&ids, size)?.into_iter().zip(ids) {
                index.present.remove(&id);
                self.fetched += 1;
                let is_wanted = |field: &str| self.query.wants(field);
                match stored.and_then(|it| self.settings.record(id.clone(), &it, is_wanted)) {
                    Ok(record) => page.push(record),
                    Err(Error::RecordFailed(problem)) => page.reject(Some(id), problem),
                    Err(Error::NotFound) => drop(index.deleted.insert(id)),
                    Err(error) => return Err(error),
                }
            }
        }
        helper::progress(self.fetched as u64, Some((self.fetched + index.present.len()) as u64));
        // One round of requests to a call, so that a slow server does not run into the call's limit.
        page.close();
        Ok(index.end.clone().filter(|_| index.present.is_empty()))
    }
}
