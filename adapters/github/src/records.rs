//! Reads single records, and whole lists.

use std::collections::BTreeMap;

use esa_sdk::http::Response;
use esa_sdk::json::Objects;
use esa_sdk::{Context, Error, Listing, ListingEnd, PageBuilder, Query, Record, Result, Scope};
use jiff::Timestamp;

use crate::repository::{Forge, Repository, alone};
use crate::subject::{Reader, Subject};

/// The path of one record. Every ID is a number, and Gitea would take any other text for a name.
pub fn path(subject: Subject, id: &str) -> Result<String> {
    let number: u64 = id.parse().map_err(|_| Error::NotFound)?;
    Ok(format!("{}/{number}", subject.path()))
}

impl Repository {
    pub fn list(&self, subject: Subject, query: &Query) -> Result<Listing> {
        let mut walk = self.walk(subject);
        if let Some(since) = query.since.filter(|_| subject.is_timestamped()) {
            // GitHub's filter may leave out the second itself.
            let since =
                Timestamp::from_second((since / 1_000_000 - 1).max(1)).context("`since`")?;
            walk = walk.changes(subject.name(), "since", &since.to_string());
        }
        let reader = Reader::new(subject, self.forge);
        Ok(Listing::paged(move |page: &mut PageBuilder| {
            let scope = walk.fill(page, |page, id, object| match reader.record(object) {
                _ if reader.is_of_pull_request(object) => {}
                Ok(record) => page.push(record),
                Err(problem) => page.reject(Some(id.to_owned()), problem),
            });
            Ok(scope?.map(ListingEnd::new))
        }))
    }

    /// Every label by its ID. GitHub finds a label only by its name, which can change.
    pub fn labels(&self) -> Result<BTreeMap<String, Record>> {
        let (mut walk, reader) =
            (self.walk(Subject::Labels), Reader::new(Subject::Labels, self.forge));
        let mut labels = BTreeMap::new();
        loop {
            let end = walk.fill(&mut PageBuilder::default(), |_, id, object| {
                labels.extend(reader.record(object).map(|label| (id.to_owned(), label)));
            });
            match end? {
                Some(Scope::Complete) => return Ok(labels),
                Some(_) => return Err(Error::try_again("the labels keep changing", None)),
                None => {}
            }
        }
    }

    /// The record in an answer.
    pub fn record(&self, subject: Subject, response: &Response) -> Result<Record> {
        let (reader, mut objects) = (Reader::new(subject, self.forge), Objects::default());
        let object = response.text().ok().and_then(|text| objects.load(text).ok());
        let object = object.ok_or_else(|| Error::record(response.summary()))?;
        if reader.is_of_pull_request(object) {
            return Err(Error::NotFound);
        }
        Ok(reader.record(object)?)
    }

    pub fn read(&self, subject: Subject, id: &str) -> Result<Record> {
        if (subject, self.forge) == (Subject::Labels, Forge::GitHub) {
            return self.labels()?.remove(id).ok_or(Error::NotFound);
        }
        let response = alone(self.request("GET", &path(subject, id)?).send()?)?.found()?;
        // Gitea's answer for an event in an issue's timeline, which has a comment's kind of ID.
        if response.status == 204 {
            return Err(Error::NotFound);
        }
        // For a milestone that is gone, Gitea gives one that has its number as a title.
        Some(self.record(subject, &response)?).filter(|it| it.id == id).ok_or(Error::NotFound)
    }
}
