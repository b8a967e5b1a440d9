//! The adapter for LDAP directories: a structure is a class of entries, and its fields are attributes.

mod change;
mod directory;
mod listing;
mod preset;
mod protocol;
mod references;
mod scan;
mod schema;
mod server;
mod settings;
mod subject;
mod syntax;
mod writes;

use std::cell::RefCell;
use std::rc::Rc;

use esa_sdk::{
    Adapter, Deletions, Error, Field, Listing, NewRecord, Parameter, Query, Record, Relation,
    Result, Revision, Session, Structure, Values,
};

use crate::directory::Directory;
use crate::listing::{Lister, Missing};
use crate::subject::Subject;

/// Entries in one answer to `read_many`, which may each hold a photo.
const READ_AT_ONCE: usize = 64;

#[derive(Default)]
pub struct Ldap {
    /// Shared with the listings that are open.
    directory: Option<Rc<RefCell<Directory>>>,
    /// Of the last listing.
    missing: Missing,
}

esa_sdk::export!(Ldap);

impl Ldap {
    fn directory(&self) -> Result<&Rc<RefCell<Directory>>> {
        self.directory.as_ref().ok_or_else(|| Error::fatal("no cycle has been started"))
    }

    fn with<T>(
        &self,
        structure: &str,
        act: impl FnOnce(&mut Directory, &Subject) -> Result<T>,
    ) -> Result<T> {
        let mut directory = self.directory()?.borrow_mut();
        let subject = directory.subject(structure)?;
        act(&mut directory, &subject)
    }
}

impl Adapter for Ldap {
    fn parameters(&mut self, _: &str) -> Result<Vec<Parameter>> {
        Ok(settings::parameters())
    }

    fn start_sync(&mut self, _: &Session) -> Result<()> {
        self.directory = Some(Rc::new(RefCell::new(Directory::open()?)));
        Ok(())
    }

    fn structures(&mut self, _: &str) -> Result<Vec<Structure>> {
        let directory = self.directory()?.borrow();
        Ok(directory.subjects.iter().map(|subject| subject.structure(&directory.server)).collect())
    }

    fn fields(&mut self, structure: &str, _: &str) -> Result<Vec<Field>> {
        self.with(structure, |_, subject| Ok(subject.fields()))
    }

    fn relations(&mut self, structure: &str, _: &str) -> Result<Vec<Relation>> {
        self.with(structure, |_, subject| Ok(subject.relations()))
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        self.missing = Missing::default();
        Ok(Listing::paged(Lister::new(self.directory()?.clone(), query, self.missing.clone())?))
    }

    fn deleted(&mut self, _: &Query) -> Result<Deletions> {
        Ok(Deletions::new(self.missing.take()))
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        self.read_many(structure, &[id.to_owned()])?.remove(0)
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        self.with(structure, |directory, subject| {
            let selection = directory.selection(&subject.attributes);
            let entries =
                directory.find_all(subject, &ids[..ids.len().min(READ_AT_ONCE)], &selection)?;
            let record = |entry: Result<_>| directory.record(&mut entry?, &subject.attributes);
            Ok(entries.into_iter().map(record).collect())
        })
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        self.with(structure, |directory, subject| directory.create(subject, new.values))
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        last_seen: &Revision,
        changes: Values,
    ) -> Result<Record> {
        self.with(structure, |directory, subject| directory.update(subject, id, last_seen, changes))
    }

    fn delete(&mut self, structure: &str, id: &str, last_seen: &Revision) -> Result<()> {
        self.with(structure, |directory, subject| directory.delete(subject, id, last_seen))
    }
}
