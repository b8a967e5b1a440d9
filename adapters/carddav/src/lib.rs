//! The adapter for CardDAV servers: a structure is an address book, and a record is a contact's vCard.

mod book;
mod contact;
mod dav;
mod discovery;
mod form;
mod index;
mod listing;
mod settings;
#[cfg(test)]
mod tests;
mod vcard;
mod writes;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use esa_sdk::{
    Adapter, Batch, Deletions, Error, Field, Listing, NewRecord, Parameter, Query, Record, Result,
    Revision, Session, Structure, Values, Write, helper,
};

use crate::book::Book;
use crate::index::Index;
use crate::listing::Lister;
use crate::settings::Settings;
use crate::writes::{BATCH, CHOOSES_ADDRESSES, Writer};

#[derive(Default)]
pub struct CardDav {
    settings: Option<Rc<Settings>>,
    books: Vec<Rc<Book>>,
    /// Of the last listing.
    index: Rc<RefCell<Index>>,
    /// By structure.
    batches: BTreeMap<String, Batch>,
}

esa_sdk::export!(CardDav);

impl CardDav {
    fn open(&self, structure: &str) -> Result<(Rc<Book>, Rc<Settings>)> {
        let book = self.books.iter().find(|book| book.name == structure).cloned();
        let missing = || Error::configuration(format!("there is no address book `{structure}`"));
        book.zip(self.settings.clone()).ok_or_else(missing)
    }

    /// Queues a write, and sends the queue each time that it has grown by a batch.
    fn delay(&mut self, structure: &str, write: Write) -> Result<Record> {
        let (book, settings) = self.open(structure)?;
        let batch = self.batches.entry(structure.to_owned()).or_default();
        let delayed = batch.delay(write);
        if batch.queued().len().is_multiple_of(BATCH) {
            batch.flush(|all| Writer { book: &book, settings: &settings }.write_all(all));
        }
        Err(delayed)
    }
}

impl Adapter for CardDav {
    fn parameters(&mut self, _: &str) -> Result<Vec<Parameter>> {
        Ok(settings::parameters())
    }

    fn start_sync(&mut self, _: &Session) -> Result<()> {
        let settings = Settings::read()?;
        self.books = discovery::books(&settings.url)?.into_iter().map(Rc::new).collect();
        self.settings = Some(Rc::new(settings));
        Ok(())
    }

    fn structures(&mut self, _: &str) -> Result<Vec<Structure>> {
        let idempotent_create = helper::state(CHOOSES_ADDRESSES).is_none();
        let structure = |book: &Rc<Book>| Structure {
            idempotent_create,
            ..Structure::new(&book.name).origin(&book.url).writable().locks()
        };
        Ok(self.books.iter().map(structure).collect())
    }

    fn fields(&mut self, structure: &str, _: &str) -> Result<Vec<Field>> {
        Ok(self.open(structure)?.1.layout.fields())
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        let (book, settings) = self.open(&query.structure)?;
        self.index = Rc::new(RefCell::new(Index::new(&book, query.checkpoint.clone())));
        let (query, index) = (query.clone(), self.index.clone());
        Ok(Listing::paged(Lister { book, settings, query, index, fetched: 0 }))
    }

    fn deleted(&mut self, _: &Query) -> Result<Deletions> {
        Ok(Deletions::new(std::mem::take(&mut self.index.borrow_mut().deleted)))
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        self.read_many(structure, &[id.to_owned()])?.remove(0)
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        let (book, settings) = self.open(structure)?;
        let cards = book.cards(&ids[..ids.len().min(settings.page_size)], settings.page_size)?;
        let records = cards.into_iter().zip(ids);
        Ok(records.map(|(stored, id)| settings.record(id.clone(), &stored?, |_| true)).collect())
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        self.delay(structure, Write::Create(new))
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        seen: &Revision,
        changes: Values,
    ) -> Result<Record> {
        let write = Write::Update { id: id.to_owned(), last_seen: seen.clone(), changes };
        self.delay(structure, write)
    }

    fn delete(&mut self, structure: &str, id: &str, seen: &Revision) -> Result<()> {
        self.delay(structure, Write::Delete { id: id.to_owned(), last_seen: seen.clone() })
            .map(drop)
    }

    fn check_delayed(&mut self, structure: &str, token: &str) -> Result<Record> {
        let (book, settings) = self.open(structure)?;
        let writer = Writer { book: &book, settings: &settings };
        self.batches
            .entry(structure.to_owned())
            .or_default()
            .check(token, |all| writer.write_all(all))
    }
}
