//! Syncs the issues, comments, labels and milestones of a repository on GitHub or Gitea.
//! `docs/adapters/github.md` is its manual.

mod records;
mod repository;
mod subject;
mod writes;

use esa_sdk::{
    Adapter, ControlTime, Error, Field, Listing, NewRecord, Parameter, Query, Record, Relation,
    Result, Revision, Session, Structure, Values,
};

use repository::{Forge, Repository};
use subject::Subject;

#[derive(Default)]
pub struct GitHub(Repository);

impl Adapter for GitHub {
    fn parameters(&mut self, _locale: &str) -> Result<Vec<Parameter>> {
        Ok(repository::parameters())
    }

    fn start_sync(&mut self, _session: &Session) -> Result<()> {
        self.0 = Repository::open()?;
        Ok(())
    }

    fn current_time(&mut self) -> Result<Option<ControlTime>> {
        Ok(self.0.time)
    }

    fn structures(&mut self, _locale: &str) -> Result<Vec<Structure>> {
        Ok(Subject::ALL.map(|subject| subject.structure(self.0.forge, &self.0.url)).into())
    }

    fn fields(&mut self, structure: &str, _locale: &str) -> Result<Vec<Field>> {
        Ok(Subject::named(structure)?.fields(self.0.forge))
    }

    fn relations(&mut self, structure: &str, _locale: &str) -> Result<Vec<Relation>> {
        Ok(Subject::named(structure)?.relations())
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        self.0.list(Subject::named(&query.structure)?, query)
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        self.0.read(Subject::named(structure)?, id)
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        if (Subject::named(structure)?, self.0.forge) != (Subject::Labels, Forge::GitHub) {
            return Err(Error::Unsupported);
        }
        let labels = self.0.labels()?;
        Ok(ids.iter().map(|id| labels.get(id).cloned().ok_or(Error::NotFound)).collect())
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        self.0.create(Subject::named(structure)?, &new.values)
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        _: &Revision,
        changes: Values,
    ) -> Result<Record> {
        self.0.update(Subject::named(structure)?, id, &changes)
    }

    fn delete(&mut self, structure: &str, id: &str, _last_seen: &Revision) -> Result<()> {
        self.0.delete(Subject::named(structure)?, id)
    }
}

esa_sdk::export!(GitHub);
