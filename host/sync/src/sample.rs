//! The first records of a listing, as an adapter gave them.

use anyhow::{Result, ensure};
use esa_model::page::{Page, Query};
use serde::Serialize;

use crate::cycle::Offer;
use crate::pull::listing::list;
use crate::session::Session;

#[derive(Debug, Default, Serialize)]
pub struct Sample {
    /// Of the structure.
    pub name: String,
    /// With its relations and collections.
    pub fields: Vec<String>,
    pub records: Vec<Shown>,
    pub unreadable: Vec<Unreadable>,
    /// Whether the listing goes on.
    pub more: bool,
}

#[derive(Debug, Serialize)]
pub struct Shown {
    pub id: String,
    /// Without the absent ones.
    pub values: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Serialize)]
pub struct Unreadable {
    pub id: Option<String>,
    pub error: String,
}

impl Sample {
    /// Stops listing once it has `limit` records, readable or not.
    pub(crate) fn take(session: &mut Session, offer: &Offer, limit: usize) -> Result<Sample> {
        let fields = offer.fields.iter().map(|field| &field.name);
        let relations = offer.relations.iter().map(|relation| &relation.name);
        let collections = offer.collections.iter().map(|collection| &collection.name);
        let fields: Vec<String> = fields.chain(relations).chain(collections).cloned().collect();
        let name = offer.structure.name.clone();
        let query = Query { structure: name.clone(), fields: fields.clone(), ..Query::default() };
        let mut sample = Sample { name, fields, ..Sample::default() };
        match list(session, &query, |page| page, |page| sample.add(&page, limit)) {
            Err(error) if !sample.more => Err(error),
            _ => Ok(sample),
        }
    }

    /// Fails when it is full, which ends the listing.
    fn add(&mut self, page: &Page, limit: usize) -> Result<()> {
        let room = limit - self.records.len() - self.unreadable.len();
        let unreadable = page.rejects.iter().take(room);
        let rows = page.ids().iter().enumerate().take(room - unreadable.len());
        self.unreadable.extend(
            unreadable.map(|it| Unreadable { id: it.id.clone(), error: it.problem.to_string() }),
        );
        self.records.extend(rows.map(|(row, id)| {
            let columns = page.columns().iter();
            let values = columns.filter_map(|it| Some((it.name().into(), it.flat(row)?.to_json())));
            Shown { id: id.to_owned(), values: values.collect() }
        }));
        self.more = page.len() + page.rejects.len() > room;
        ensure!(!self.more, "the sample is full");
        Ok(())
    }
}
