//! One ESA cycle: from `start-sync`, through each mapping, to `end-sync`.

use std::collections::HashMap;

use anyhow::{Context, Result};
use esa_model::mapping::Mapping;
use esa_model::metadata::{Collection, Field, Relation, Structure};
use esa_model::names::{find, fold, suggest};
use esa_model::report::{RunId, RunReport, TableReport};
use esa_model::setting::SettingError;
use esa_model::store::Lease;
use serde::Serialize;

use crate::bind::{Binding, Bound};
use crate::execute::{Membership, Outcome, sync_table};
use crate::job::{Job, Options};
use crate::session::Session;

/// A structure with all that its adapter says of it.
#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    #[serde(flatten)]
    pub structure: Structure,
    pub fields: Vec<Field>,
    pub relations: Vec<Relation>,
    pub collections: Vec<Collection>,
}

impl Offer {
    pub fn read(session: &mut Session, structure: &Structure) -> Result<Offer> {
        let (name, locale) = (structure.name.as_str(), session.locale);
        let doing = &format!("read the fields of `{name}`");
        Ok(Offer {
            structure: structure.clone(),
            fields: session.must(doing, |a| a.get_field_list(name, locale))?,
            relations: session.may(doing, |a| a.get_relations(name, locale))?,
            collections: session.may(doing, |a| a.get_collections(name, locale))?,
        })
    }
}

pub fn structures(session: &mut Session) -> Result<Vec<Structure>> {
    let locale = session.locale;
    session.must("list the structures", |a| a.get_structure_list(locale))
}

pub struct Cycle<'a> {
    pub job: &'a Job<'a>,
    pub options: &'a Options,
    /// None in a dry run.
    pub writing: Option<(&'a Lease, RunId)>,
    /// By table, for a member of a pool.
    pub pool: &'a HashMap<String, Membership>,
}

impl Cycle<'_> {
    /// Answers with each table's outcome.
    pub fn run(
        &self,
        session: &mut Session,
        report: &mut RunReport,
    ) -> Result<Vec<(String, Outcome)>> {
        session.start(self.options.access())?;
        // Every mapping is checked before any is written.
        let offers = self.offers(session)?;
        for (table, mapping, offer) in &offers {
            let rules = self.bind(table, mapping, offer)?.rules;
            if self.writing.is_some() {
                self.job.store.check_rights(&rules.layout, mapping)?;
            }
            session.helper.map(&rules, self.job.store.links(None, session.name, table)?);
        }
        let mut outcomes = Vec::new();
        for (index, (table, mapping, offer)) in offers.iter().enumerate() {
            if report.tables.len() == index {
                report
                    .tables
                    .push(TableReport { table: (*table).to_owned(), ..TableReport::default() });
            }
            session.lease()?;
            let creating =
                if mapping.creates_rows() { self.lease_if_missing(table)? } else { None };
            let bound = self.bind(table, mapping, offer)?;
            let pulled = report.tables[index].pulled;
            let mut outcome = sync_table(self, session, bound, creating, &mut report.tables[index])
                .with_context(|| format!("table `{table}`"))?;
            outcome.wrote_rows = report.tables[index].pulled != pulled;
            outcomes.push(((*table).to_owned(), outcome));
        }
        session.end()?;
        Ok(outcomes)
    }

    /// Each mapping with its structure.
    pub fn offers(&self, session: &mut Session) -> Result<Vec<(&str, &Mapping, Offer)>> {
        let structures = structures(session)?;
        let mut offers = Vec::new();
        for (table, mapping) in &self.job.system.tables {
            let wanted = mapping.structure.as_ref().unwrap_or(table);
            let structure =
                find(&structures, |structure| &structure.name, wanted).ok_or_else(|| {
                    let known =
                        suggest(wanted, structures.iter().map(|structure| &*structure.name));
                    let path = ["systems", session.name, "tables", table, "structure"];
                    SettingError::new(
                        &path,
                        format!("the system has no structure `{wanted}`; {known}"),
                    )
                })?;
            offers.push((table.as_str(), mapping, Offer::read(session, structure)?));
        }
        Ok(offers)
    }

    pub fn bind(&self, table: &str, mapping: &Mapping, offer: &Offer) -> Result<Bound> {
        let Job { system, store, .. } = self.job;
        let on_table =
            store.mappings()?.into_iter().filter(|stored| fold(&stored.table) == fold(table));
        let (stored, mut others): (Vec<_>, Vec<_>) =
            on_table.partition(|stored| stored.system == system.name);
        let existing = store.table(table)?;
        others.retain(|_| existing.is_some());
        let binding = Binding {
            system,
            table,
            mapping,
            structure: &offer.structure,
            fields: &offer.fields,
            existing: existing.as_ref(),
            stored: stored.first().map(|stored| &stored.state),
            others: &others,
            confirmed: self.options.confirm,
        };
        Ok(binding.bind()?)
    }

    pub fn lease_table(&self, table: &str) -> Result<Lease> {
        let name = format!("table.{}", fold(table));
        self.job.store.lease(&name, &|| self.job.observer.waiting(table))
    }

    /// The right to create a table, unless it exists or another system has just created it.
    fn lease_if_missing(&self, table: &str) -> Result<Option<Lease>> {
        if self.writing.is_none() || self.job.store.table(table)?.is_some() {
            return Ok(None);
        }
        let lease = self.lease_table(table)?;
        Ok(self.job.store.table(table)?.is_none().then_some(lease))
    }
}
