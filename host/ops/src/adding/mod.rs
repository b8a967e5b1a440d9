//! Adding a system: asks an adapter what it needs and offers, proposes mappings, and writes them
//! behind the configuration's text, which stays as it is.

mod file_key;
pub mod text;
pub mod usual;

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use esa_config::Config;
use esa_model::adapter::Access;
use esa_model::grants::Grants;
use esa_model::mapping::{Direction, System};
use esa_model::metadata::{Parameter, ParameterKind, Structure};
use esa_model::names::fold;
use esa_model::report::RunReport;
use esa_model::store::Store;
use esa_model::table::TableInfo;
use esa_sandbox::{Source, describe_imports};
use esa_sync::survey::{self, Offer, Survey};
use esa_sync::{Job, Options};
use serde_json::Value as Json;

pub use self::file_key::set_key;
use self::text::{Draft, Pairing};
use crate::project::Project;
use crate::running;

/// Structures that a test of the connection tries.
const TRIED: usize = 3;

/// Puts a question, with its default, to whoever is adding the system.
pub type Ask<'a> = &'a dyn Fn(&str, &str) -> Result<String>;

/// A system that is not in the configuration yet.
pub struct Newcomer<'a> {
    pub project: &'a Project,
    /// Opened for reading.
    pub store: &'a dyn Store,
    pub system: System,
    /// For the adapter's labels.
    pub locale: &'a str,
}

/// What an adapter says of itself before it is granted anything.
pub struct Introduction {
    pub parameters: Vec<Parameter>,
    /// Each follows "It asks for".
    pub asks_for: Vec<String>,
}

/// A structure as it is found, and a first mapping for it.
pub struct Study {
    pub offer: Offer,
    /// The table, if the application made it.
    pub existing: Option<TableInfo>,
    pub draft: Draft,
}

impl Newcomer<'_> {
    /// It also pins an adapter that is a file.
    pub fn introduce(&mut self) -> Result<Introduction> {
        let bare = self.project.ready(&self.system)?;
        let (parameters, _) =
            survey::requirements(&Job { locale: self.locale, ..bare.job(self.store) })?;
        let is_file = matches!(self.project.source(&self.system)?, Source::File { .. });
        self.system.sha256 = is_file.then(|| bare.prepared.sha256());
        Ok(Introduction { parameters, asks_for: describe_imports(&bare.prepared.imports()) })
    }

    /// Checks the system's parameters against those that its adapter declares. This uses no grant.
    pub fn check_parameters(&self, declared: &[Parameter]) -> Result<()> {
        let ungranted = System { allow: Grants::default(), ..self.system.clone() };
        esa_sync::parameters::resolve(&self.project.ready(&ungranted)?.job(self.store), declared)?;
        Ok(())
    }

    fn survey<T>(&self, told: Access, work: impl FnOnce(&mut Survey) -> Result<T>) -> Result<T> {
        let ready = self.project.ready(&self.system)?;
        survey::with_system(&Job { locale: self.locale, ..ready.job(self.store) }, told, work)
    }

    /// This is the first call that may reach the system.
    pub fn structures(&self) -> Result<Vec<Structure>> {
        self.survey(Access::ReadOnly, |survey| survey.structures())
    }

    /// Reads a record, since an adapter may know its structures without asking the system. It fails
    /// with the first error if none of the first few can be read.
    pub fn test(&self, structures: &[Structure]) -> Result<()> {
        let mut first = None;
        for structure in structures.iter().take(TRIED) {
            let read = self.survey(Access::ReadOnly, |survey| {
                let offer = survey.offer(structure)?;
                survey.sample(&offer, 1)
            });
            // A file that only lacks a key has been read.
            match read.err().filter(|error| file_key::candidates(&self.system, error).is_none()) {
                None => return Ok(()),
                error => first = first.or(error),
            }
        }
        first.map_or(Ok(()), Err)
    }

    /// Proposes how one of the `chosen` structures maps to `table`. It may set a file's key.
    pub fn study(
        &mut self,
        (structure, table): (&Structure, &str),
        chosen: &[&Structure],
        direction: Direction,
        ask: Ask,
    ) -> Result<Study> {
        let attempt = self.look(structure, table, chosen, direction);
        let error = attempt.as_ref().err();
        match error.and_then(|error| file_key::candidates(&self.system, error)) {
            Some(columns) if file_key::choose(self, structure, &columns, ask)? => {
                self.look(structure, table, chosen, direction)
            }
            _ => attempt,
        }
    }

    fn look(
        &self,
        structure: &Structure,
        table: &str,
        chosen: &[&Structure],
        direction: Direction,
    ) -> Result<Study> {
        self.survey(Access::ReadOnly, |survey| {
            let (offer, mut draft) = (survey.offer(structure)?, Draft::new(direction));
            let existing = self.store.table(table)?;
            match &existing {
                None => draft.types = survey.profile(&offer)?.types,
                Some(existing) if existing.is_own() => {}
                Some(existing) => {
                    let is_mapped = |target: &str| chosen.iter().any(|one| one.name == target);
                    let found = esa_sync::propose::propose(existing, &offer, is_mapped);
                    let pairing = |(column, field)| Pairing { column, field, ids: false };
                    draft.fields = Some(found.pairs.into_iter().map(pairing).collect());
                    (draft.unmapped, draft.unfilled) = (found.unmapped, found.unfilled);
                }
            }
            Ok(Study { offer, existing: existing.filter(|table| !table.is_own()), draft })
        })
    }
}

/// The value that a person means by `text`, for a parameter that is no secret.
pub fn parameter_value(kind: Option<&ParameterKind>, text: &str) -> Json {
    match kind {
        Some(ParameterKind::Text | ParameterKind::Choice(_)) => text.into(),
        _ => text.parse().unwrap_or_else(|_| text.into()),
    }
}

/// A name that needs no quotes in SQL.
pub fn table_name(structure: &str) -> String {
    let name = fold(structure).replace(|c: char| !c.is_alphanumeric(), "_");
    let reserved = name.starts_with("esa_")
        || name.starts_with("sqlite_")
        || !name.starts_with(char::is_alphabetic);
    if reserved { format!("t_{name}") } else { name }
}

/// The project as it would be with `added` at the end of its configuration.
pub fn extended(project: &Project, added: &str) -> Result<Project> {
    let Config { path, text, .. } = &project.config;
    Ok(project.succeeded_by(Config::parse(path, format!("{text}{added}"))?))
}

/// What the first sync of a system would do.
pub fn dry_run(project: &Project, system: &System, store: &dyn Store) -> Result<Vec<RunReport>> {
    let (ready, options) =
        (project.ready(system)?, Options { dry_run: true, ..Options::default() });
    let runs = running::together(&project.config, &[ready.job(store)], &options, &mut |_| {});
    Ok(runs.into_iter().map(|run| run.report).collect())
}

/// Adds to the file that `config` was read from, or creates it with both texts.
pub fn save(config: &Config, added: &str) -> Result<()> {
    let Config { path, text, .. } = config;
    Config::parse(path, format!("{text}{added}"))?;
    let write = || {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        file.lock()?;
        let before = std::io::read_to_string(&file)?;
        let missing = if before.is_empty() { text.as_str() } else { "" };
        ensure!(before.is_empty() || before == *text, "it has changed meanwhile; try again");
        let written = file.write_all([missing, added].concat().as_bytes());
        written.and_then(|()| file.sync_all()).or_else(|error| {
            // Half a system would leave the whole file wrong.
            file.set_len(before.len() as u64)?;
            Err(error.into())
        })
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
