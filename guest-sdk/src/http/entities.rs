//! Lists, reads and writes an [`Entity`]'s records as JSON objects with members of the same names.

use super::{Paging, Request, Response, Walk, escape};
use crate::json::{self, Layout, Objects, Part, Pointer};
use crate::{Entity, Error, Listing, ListingEnd, PageBuilder, Problem, Record, Result, Values};

fn parts<E: Entity>() -> impl Iterator<Item = Part> {
    E::fields().into_iter().map(|field| Part::field(&field.name, field.kind))
}

fn layout<E: Entity>() -> Layout {
    Layout::new(parts::<E>().map(|part| Part { absent_is_null: E::ABSENT_IS_NULL, ..part }))
}

impl Response {
    /// The record that the body is, whatever the status.
    pub fn record<E: Entity>(&self) -> Result<Record, Problem> {
        self.record_in(&layout::<E>(), E::KEY)
    }

    fn record_in(&self, layout: &Layout, key: &str) -> Result<Record, Problem> {
        let none = || Problem::new(format_args!("no record with `{key}` came; {}", self.summary()));
        let mut objects = Objects::default();
        let text = self.text().map_err(|_| none())?.trim_start_matches('\u{feff}');
        let object = objects.load(text).map_err(|_| none())?;
        let record = Record::new(object.id(&Pointer::member(key)).ok_or_else(none)?);
        Ok(Record { values: layout.values(object)?, ..record })
    }
}

impl Request {
    /// Adds a record's ID to the URL's path, as one segment.
    pub fn segment(mut self, id: &str) -> Result<Self> {
        // No spelling keeps these from meaning the list, or what lies above it.
        if matches!(id, "" | "." | "..") {
            return Err(Error::record(format_args!("no URL can name the ID `{id}`")));
        }
        let end = self.url.find(['?', '#']).unwrap_or(self.url.len());
        let joint = if self.url[..end].ends_with('/') { "" } else { "/" };
        self.url.insert_str(end, &format!("{joint}{}", escape(id)));
        Ok(self)
    }

    /// Every record, page by page as a [`Walk`] reads them. `records` is the member or pointer at
    /// which each answer has its array, or empty if it is one. An object that does not fit fails
    /// alone.
    pub fn list<E: Entity>(self, records: &str, paging: Paging) -> Listing {
        let mut walk = Walk::new(self, paging, records.into(), Pointer::member(E::KEY));
        let mut layout = layout::<E>();
        Listing::paged(move |page: &mut PageBuilder| {
            let scope = walk.fill(page, |page, id, object| layout.push(page, id, object))?;
            Ok(scope.map(ListingEnd::new))
        })
    }

    /// Sends it, and takes the answer as one record.
    pub fn read<E: Entity>(&self) -> Result<Record> {
        Ok(self.send()?.found()?.record::<E>()?)
    }

    /// Sends the values as an object, and takes the answer as the record that was stored. That needs
    /// its key at least. If the answer does not show that the write is done, the outcome is unknown.
    pub fn write<E: Entity>(self, values: &Values) -> Result<Record> {
        let body = values.iter().try_fold("{}".to_owned(), |object, (name, value)| {
            E::check(name, value)?;
            let value = json::spell(value).map_err(|why| Problem::in_field(name, why.message))?;
            Ok::<_, Error>(json::set(&object, &Pointer::member(name), &value)?)
        })?;
        let response = self.body("application/json", body).send()?.success()?;
        // Here a member that is left out was stored as sent.
        let record = response.record_in(&Layout::new(parts::<E>()), E::KEY);
        // A value that does not fit is for the next listing to report. The ID must not be lost.
        let record = record.or_else(|_| response.record_in(&Layout::default(), E::KEY));
        let record = record.map_err(|why| Error::OutcomeUnknown(why.message))?;
        // What looks like a complaint is none in a record that has all that was sent.
        let is_whole = values.iter().all(|(name, _)| record.values.get(name).is_some());
        response.confirm(response.complains() && !is_whole)?;
        Ok(record)
    }
}
