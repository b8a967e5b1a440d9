//! Looks at an adapter and its system without changing anything: for `inspect`, `init` and `check`.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::convert::{self, Spelling};
use esa_model::metadata::{Parameter, RunMode, Structure};
use esa_model::page::{Page, Query};
use esa_model::value::{Kind, Value};
use serde::Serialize;

use crate::bind::Bound;
pub use crate::cycle::Offer;
use crate::cycle::{self, Cycle};
use crate::job::{Job, Options};
use crate::pull::listing::list;
pub use crate::sample::Sample;
use crate::session::Session;

/// Types to propose for a text field, the most telling first.
const PROPOSALS: [Kind; 5] = [Kind::Int, Kind::Decimal, Kind::Bool, Kind::Date, Kind::Timestamp];

/// Runs `work` on a read-only instance, and releases it.
fn with_instance<T>(job: &Job, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    let mut session =
        Session::launch(job, &job.store.system_state(&job.system.name)?, Access::ReadOnly)?;
    let result = work(&mut session);
    session.close(result.is_err().then_some("the host stopped the run"));
    result
}

/// Runs `work` inside a cycle whose grants are read-only. `told` is what the adapter hears of that:
/// in a dry run it may show what it would have written.
pub fn with_system<T>(
    job: &Job,
    told: Access,
    work: impl FnOnce(&mut Survey) -> Result<T>,
) -> Result<T> {
    with_instance(job, |session| {
        session.introduce(job)?;
        session.start(told)?;
        let result = work(&mut Survey { job, session })?;
        session.end()?;
        Ok(result)
    })
}

/// The adapter's parameters and run modes. This needs no grants.
pub fn requirements(job: &Job) -> Result<(Vec<Parameter>, Vec<RunMode>)> {
    with_instance(job, |session| {
        session.requirements(job).map(|(declared, _, modes)| (declared, modes))
    })
}

/// The adapter's run modes, if the configured parameters are right. This does not reach its system.
pub fn run_modes(job: &Job) -> Result<Vec<RunMode>> {
    with_instance(job, |session| session.introduce(job))
}

/// A mapping that is fit to run.
#[derive(Debug, Serialize)]
pub struct Checked {
    pub table: String,
    pub structure: String,
    /// Otherwise the first sync creates it.
    pub exists: bool,
    pub columns: Vec<CheckedColumn>,
    pub identify: Vec<String>,
    /// What will work, and may disappoint: types that cannot hold every value, say.
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct CheckedColumn {
    pub column: String,
    pub field: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub pulled: bool,
    pub pushed: bool,
    /// The table whose keys it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refers_to: Option<String>,
}

pub struct Survey<'a, 's> {
    job: &'a Job<'a>,
    session: &'a mut Session<'s>,
}

impl Survey<'_, '_> {
    pub fn structures(&mut self) -> Result<Vec<Structure>> {
        cycle::structures(self.session)
    }

    pub fn offer(&mut self, structure: &Structure) -> Result<Offer> {
        Offer::read(self.session, structure)
    }

    /// The first records of a structure.
    pub fn sample(&mut self, offer: &Offer, limit: usize) -> Result<Sample> {
        Sample::take(self.session, offer, limit)
    }

    /// Resolves every mapping, as a run would.
    pub fn check(&mut self) -> Result<Vec<Checked>> {
        let cycle = Cycle {
            job: self.job,
            options: &Options::default(),
            writing: None,
            pool: &HashMap::new(),
        };
        let (mut checked, mut all) = (Vec::new(), Vec::new());
        for (table, mapping, offer) in cycle.offers(self.session)? {
            let Bound { rules, mut warnings, .. } = cycle.bind(table, mapping, &offer)?;
            self.job.store.check_rights(&rules.layout, mapping)?;
            warnings.extend(crate::bind::losses(&rules.pairs, self.job.system));
            let columns = rules.pairs.iter().map(|pair| CheckedColumn {
                column: pair.column.name.clone(),
                field: pair.field.name.clone(),
                kind: pair.column.kind,
                pulled: pair.pulls(),
                pushed: pair.pushes(),
                refers_to: pair.references().next().map(|reference| reference.table.clone()),
            });
            checked.push(Checked {
                table: table.to_owned(),
                structure: offer.structure.name,
                exists: self.job.store.table(table)?.is_some(),
                columns: columns.collect(),
                identify: rules
                    .identify
                    .iter()
                    .map(|index| rules.pairs[*index].column.name.clone())
                    .collect(),
                warnings,
            });
            all.push(rules);
        }
        crate::order::parents_first(&all.iter().collect::<Vec<_>>())?;
        Ok(checked)
    }

    /// Lists a structure, to propose a type for each text field whose values would all survive it.
    pub fn profile(&mut self, offer: &Offer) -> Result<Profile> {
        let texts = offer.fields.iter().filter(|field| field.kind == Kind::Text);
        let fields: Vec<String> = texts.map(|field| field.name.clone()).collect();
        let query = Query { structure: offer.structure.name.clone(), fields, ..Query::default() };
        let mut trials: Vec<Trial> = query.fields.iter().map(|_| Trial::new()).collect();
        let (mut seen, mut profile) = (self.job.store.shelf()?, Profile::default());
        list(
            self.session,
            &query,
            |page| page,
            |page| {
                query
                    .fields
                    .iter()
                    .zip(&mut trials)
                    .for_each(|(field, trial)| trial.take(&page, field));
                profile.unreadable += page.rejects.len() as u64;
                for id in page.ids().iter() {
                    profile.records += 1;
                    profile.distinct = profile.distinct.max(seen.put(id.as_bytes(), &[])?);
                }
                Ok(())
            },
        )?;
        let proposed = query.fields.into_iter().zip(trials);
        profile.types =
            proposed.filter_map(|(field, trial)| Some((field, trial.verdict()?))).collect();
        Ok(profile)
    }
}

#[derive(Debug, Default)]
pub struct Profile {
    pub records: u64,
    /// Different IDs among them.
    pub distinct: u64,
    pub unreadable: u64,
    /// By field.
    pub types: Vec<(String, Kind)>,
}

/// The types that one field's values have survived so far.
struct Trial {
    kinds: Vec<(Kind, Spelling)>,
    has_value: bool,
}

impl Trial {
    fn new() -> Self {
        Trial { kinds: PROPOSALS.map(|kind| (kind, Spelling::default())).into(), has_value: false }
    }

    fn take(&mut self, page: &Page, field: &str) {
        let Some(column) = page.columns().iter().find(|column| column.name() == field) else {
            return;
        };
        let values: Vec<Value> = (0..page.len()).filter_map(|row| column.get(row)).collect();
        let texts = || values.iter().filter_map(Value::as_text).filter(|text| !text.is_empty());
        self.has_value |= texts().next().is_some();
        self.kinds.retain_mut(|(kind, spelling)| {
            // Most fields fail most types at once, and need not be learned from.
            let plausible =
                |text: &str| *kind == Kind::Bool || text.contains(|c: char| c.is_ascii_digit());
            if !texts().all(plausible) {
                return false;
            }
            texts().for_each(|text| spelling.learn(text, *kind));
            texts().all(|text| {
                let written = convert::read(text.into(), *kind, spelling)
                    .and_then(|value| convert::write(&value, *kind, Kind::Text, spelling));
                written.is_ok_and(|written| written.as_text() == Some(text))
            })
        });
    }

    fn verdict(self) -> Option<Kind> {
        self.kinds.first().filter(|_| self.has_value).map(|(kind, _)| *kind)
    }
}
