//! The sample adapter: contacts and cases in JSON files. Between its settings it uses every optional
//! part of the interface.

mod edit;
mod file;
mod history;
mod json;
mod language;
mod listing;
mod reports;
mod schema;
mod settings;
mod system;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use esa_sdk::helper::{self, Level};
use esa_sdk::{
    Adapter, Batch, Collection, ControlTime, Deletions, Error, Field, Listing, NewRecord,
    Parameter, Query, Record, Relation, Result, Revision, RunModes, Session, Structure, Values,
    Write,
};

use crate::language::Language;
use crate::reports::Trace;
use crate::schema::Subject;
use crate::settings::Settings;
use crate::system::System;

const SHORT_WAIT: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Sample {
    system: System,
    batches: BTreeMap<Subject, Batch>,
    /// How often each delayed write was checked.
    checks: BTreeMap<(Subject, String), u32>,
    refusals: u32,
    extra_cycles: u32,
    trace: Trace,
}

esa_sdk::export!(Sample);

impl Sample {
    /// Looks up a structure, unless the system is to play busy.
    fn admit(&mut self, structure: &str) -> Result<Subject> {
        if self.refusals < self.system.settings.busy {
            self.refusals += 1;
            return Err(Error::try_again("`params.busy` is set", Some(SHORT_WAIT)));
        }
        Subject::named(structure)
    }

    fn write(&mut self, structure: &str, write: Write) -> Result<Record> {
        let subject = self.admit(structure)?;
        if self.system.settings.delay > 0 {
            return Err(self.batches.entry(subject).or_default().delay(write));
        }
        self.system.write(subject, &[write])?.remove(0)
    }
}

impl Adapter for Sample {
    fn parameters(&mut self, locale: &str) -> Result<Vec<Parameter>> {
        Ok(settings::parameters(Language::of(locale)))
    }

    fn run_modes(&mut self) -> Result<RunModes> {
        settings::run_modes()
    }

    fn configure(&mut self, system: &str, force: bool) -> Result<bool> {
        self.system.settings = Settings::read()?;
        let accepted = force || self.system.rival(system)?.is_none();
        if accepted && self.system.settings.exclusive {
            self.system.claim(system)?;
        }
        Ok(accepted)
    }

    fn start_sync(&mut self, session: &Session) -> Result<()> {
        self.trace.system.clone_from(&session.system);
        self.system.settings = Settings::read()?;
        self.system.ensure_owner(&session.system)
    }

    fn end_sync(&mut self) -> Result<()> {
        match self.batches.values().map(|batch| batch.queued().len()).sum() {
            0_usize => Ok(()),
            count => Err(Error::fatal(format_args!("{count} delayed writes were never checked"))),
        }
    }

    fn need_sync_again(&mut self) -> Result<bool> {
        let extra = self.extra_cycles < self.system.settings.extra_cycles;
        self.extra_cycles += u32::from(extra);
        Ok(std::mem::take(&mut self.system.unsettled) || extra)
    }

    fn sync_error_notify(&mut self, message: &str) {
        self.trace.failure = Some(message.to_owned());
    }

    fn release(&mut self) -> Result<()> {
        // The reports have been fetched by now, so only the log can show this call.
        helper::log(Level::Debug, "released");
        Ok(())
    }

    fn current_time(&mut self) -> Result<Option<ControlTime>> {
        Ok(Some(file::micros(SystemTime::now()) + self.system.settings.clock_shift))
    }

    fn structures(&mut self, locale: &str) -> Result<Vec<Structure>> {
        let describe =
            |subject: Subject| subject.structure(&self.system.settings, Language::of(locale));
        Ok(Subject::ALL.map(describe).into())
    }

    fn fields(&mut self, structure: &str, locale: &str) -> Result<Vec<Field>> {
        match structure {
            schema::NOTES => Ok(schema::note_fields(Language::of(locale))),
            _ => Ok(Subject::named(structure)?.fields(Language::of(locale))),
        }
    }

    fn relations(&mut self, structure: &str, locale: &str) -> Result<Vec<Relation>> {
        Ok(schema::relations(structure, Language::of(locale)))
    }

    fn collections(&mut self, structure: &str, locale: &str) -> Result<Vec<Collection>> {
        Ok(schema::collections(structure, Language::of(locale)))
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        let (subject, settings) = (self.admit(&query.structure)?, self.system.settings);
        listing::records(self.system.file(subject)?, query, &settings)
    }

    fn deleted(&mut self, query: &Query) -> Result<Deletions> {
        let (subject, settings) = (self.admit(&query.structure)?, self.system.settings);
        listing::deletions(self.system.file(subject)?, &settings)
    }

    fn count_range(&mut self, structure: &str, min: &str, max: &str) -> Result<u64> {
        listing::count_range(self.system.file(Subject::named(structure)?)?, min, max)
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        let (subject, settings) = (self.admit(structure)?, self.system.settings);
        self.system.file(subject)?.read(id, &settings)
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        if !self.system.settings.read_many {
            return Err(Error::Unsupported);
        }
        let (subject, settings) = (self.admit(structure)?, self.system.settings);
        let file = self.system.file(subject)?;
        Ok(ids.iter().take(settings.page_size).map(|id| file.read(id, &settings)).collect())
    }

    fn choose_id(&mut self, structure: &str, _: &Values) -> Result<Option<String>> {
        if !self.system.settings.choose_id {
            return Ok(None);
        }
        Ok(Some(self.system.promise_id(Subject::named(structure)?)?.to_string()))
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        self.write(structure, Write::Create(new))
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        seen: &Revision,
        changes: Values,
    ) -> Result<Record> {
        self.write(structure, Write::Update { id: id.to_owned(), last_seen: seen.clone(), changes })
    }

    fn delete(&mut self, structure: &str, id: &str, seen: &Revision) -> Result<()> {
        self.write(structure, Write::Delete { id: id.to_owned(), last_seen: seen.clone() })
            .map(drop)
    }

    fn check_delayed(&mut self, structure: &str, token: &str) -> Result<Record> {
        let subject = Subject::named(structure)?;
        let checks = self.checks.entry((subject, token.to_owned())).or_default();
        *checks += 1;
        if *checks < self.system.settings.delay {
            return Err(Error::delayed(token, SHORT_WAIT));
        }
        let batch = self.batches.entry(subject).or_default();
        batch.check(token, |writes| self.system.write(subject, writes))
    }

    fn progress_report(&mut self) -> Result<Option<String>> {
        Ok(Some(self.trace.html()))
    }

    fn detailed_report(&mut self) -> Result<Option<String>> {
        Ok(Some(self.trace.text()))
    }

    fn on_call(&mut self, method: &'static str, subject: &str) {
        self.trace.record(method, subject);
    }
}
