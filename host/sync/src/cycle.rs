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

use crate::bind::{Binding, Bound, Source};
use crate::execute::{Deletions, Membership, Outcome, sync_table};
use crate::job::{Job, Options};
use crate::order;
use crate::rules::Rules;
use crate::session::Session;

/// A structure with all that its adapter says of it.
#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    #[serde(flatten)]
    pub structure: Structure,
    pub fields: Vec<Field>,
    pub relations: Vec<Relation>,
    pub collections: Vec<Collection>,
    /// The fields and relations of each collection.
    #[serde(skip)]
    pub children: Vec<(Vec<Field>, Vec<Relation>)>,
}

impl Offer {
    pub fn read(session: &mut Session, structure: &Structure) -> Result<Offer> {
        let (name, locale) = (structure.name.as_str(), session.locale);
        let describe = |session: &mut Session, name: &str| {
            let doing = &format!("read the fields of `{name}`");
            let fields = session.must(doing, |a| a.get_field_list(name, locale))?;
            anyhow::Ok((fields, session.may(doing, |a| a.get_relations(name, locale))?))
        };
        let (fields, relations) = describe(session, name)?;
        let doing = &format!("read the collections of `{name}`");
        let collections = session.may(doing, |a| a.get_collections(name, locale))?;
        let children =
            collections.iter().map(|one| describe(session, &one.name)).collect::<Result<_>>()?;
        Ok(Offer { structure: structure.clone(), fields, relations, collections, children })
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
        let mut bounds = Vec::new();
        for (table, mapping, offer) in &offers {
            let Bound { rules, .. } = bounds.push_mut(self.bind(table, mapping, offer)?);
            // A commit's run is in a hurry, and an earlier run has checked them.
            if self.writing.is_some() && !(self.options.push_only && rules.is_linked) {
                self.job.store.check_rights(&rules.layout, mapping)?;
            }
            session.helper.map(rules, self.job.store.links(None, session.name, table)?);
        }
        let all: Vec<&Rules> = bounds.iter().map(|bound| &bound.rules).collect();
        let order = order::parents_first(&all)?;
        let is_parent = |(place, index): (usize, &usize)| {
            order[place..].iter().any(|child| order::refers(&all, *child, *index))
        };
        let are_parents: Vec<bool> = order.iter().enumerate().map(is_parent).collect();
        // A binding is made anew if its table, or one that it names, may have been created or altered since.
        let all_exist = all.iter().all(|rules| rules.is_linked);
        let mut bounds: Vec<_> = bounds.into_iter().map(Some).collect();
        let mut outcomes = Vec::new();
        for (place, &index) in order.iter().enumerate() {
            let waits = are_parents[place] && self.writing.is_some();
            let deletions = if waits { Deletions::Later } else { Deletions::Now };
            let is_fresh = all_exist && (place == 0 || self.options.push_only);
            let bound = bounds[index].take().filter(|_| is_fresh);
            outcomes.push(self.sync(session, &offers[index], bound, deletions, report)?);
        }
        // A child is deleted before its parent, or a cascade would take it unasked.
        let follow = Options { full: false, ..self.options.clone() };
        for (place, &index) in order.iter().enumerate().rev() {
            if outcomes[place].1.deferred {
                let cycle = Cycle { options: &follow, ..*self };
                outcomes.push(cycle.sync(session, &offers[index], None, Deletions::Now, report)?);
            }
        }
        report
            .tables
            .sort_by_key(|done| offers.iter().position(|(table, ..)| *table == done.table));
        session.end()?;
        Ok(outcomes)
    }

    fn sync(
        &self,
        session: &mut Session,
        (table, mapping, offer): &(&str, &Mapping, Offer),
        bound: Option<Bound>,
        deletions: Deletions,
        report: &mut RunReport,
    ) -> Result<(String, Outcome)> {
        let report = match report.tables.iter().position(|done| done.table == *table) {
            Some(at) => &mut report.tables[at],
            None => report
                .tables
                .push_mut(TableReport { table: (*table).to_owned(), ..TableReport::default() }),
        };
        session.lease()?;
        let may_create = bound.is_none() && mapping.creates_rows();
        let creating = if may_create { self.lease_if_missing(table)? } else { None };
        let bound = bound.map_or_else(|| self.bind(table, mapping, offer), Ok)?;
        let (before, warnings) = ((report.pulled, report.pushed), bound.warnings.clone());
        let mut outcome = sync_table(self, session, bound, creating, deletions, report)
            .with_context(|| format!("table `{table}`"))?;
        outcome.wrote = (report.pulled, report.pushed) != before;
        outcome.warnings.extend(warnings);
        Ok(((*table).to_owned(), outcome))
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
        let on_table = store.mappings_of(table)?.into_iter();
        let (stored, mut others): (Vec<_>, Vec<_>) =
            on_table.partition(|stored| stored.system == system.name);
        let existing = store.table(table)?;
        others.retain(|_| existing.is_some());
        let ties = existing.as_ref().map(|_| store.ties(table)).transpose()?.unwrap_or_default();
        let binding = Binding {
            system,
            table,
            mapping,
            structure: &offer.structure,
            sources: &Source::all(offer),
            store: *store,
            ties: &ties,
            existing: existing.as_ref(),
            stored: stored.first().map(|stored| &stored.state),
            others: &others,
            confirmed: self.options.confirm,
        };
        binding.bind()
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
