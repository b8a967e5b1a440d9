//! The make-believe external system: two files, and what a write to one does to the other.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use esa_sdk::helper::{self, Level};
use esa_sdk::{Error, Record, Result, Write};

use crate::edit::{self, Done, Edit};
use crate::file::{self, RecordFile, id_of};
use crate::schema::{CUSTOMER, Subject};
use crate::settings::{Cascade, Settings};

const OWNER_FILE: &str = "owner.txt";

#[derive(Default)]
pub struct System {
    pub settings: Settings,
    /// A cascade asks for another cycle.
    pub unsettled: bool,
    files: BTreeMap<Subject, RecordFile>,
    /// The highest IDs that `choose-id` has given.
    promised: BTreeMap<Subject, i64>,
    /// The system that this instance accepted. A dry run cannot write that down.
    claimed: Option<String>,
}

impl System {
    /// A structure's file as it is now.
    pub fn file(&mut self, subject: Subject) -> Result<&mut RecordFile> {
        let file = match self.files.entry(subject) {
            Entry::Occupied(file) => file.into_mut(),
            Entry::Vacant(place) => place.insert(RecordFile::new(subject)?),
        };
        file.refresh()?;
        Ok(file)
    }

    /// The other system that the folder belongs to, if it is exclusive and there is one.
    pub fn rival(&self, system: &str) -> Result<Option<String>> {
        if !self.settings.exclusive || self.claimed.as_deref() == Some(system) {
            return Ok(None);
        }
        let owner = file::read(OWNER_FILE)?.unwrap_or_default();
        let owner = String::from_utf8_lossy(&owner).trim().to_owned();
        Ok(Some(owner).filter(|owner| !owner.is_empty() && owner != system))
    }

    pub fn ensure_owner(&self, system: &str) -> Result<()> {
        let Some(owner) = self.rival(system)? else { return Ok(()) };
        Err(Error::configuration(format_args!(
            "the folder now belongs to the system `{owner}`; to take it back, write `{system}` into {OWNER_FILE}"
        )))
    }

    pub fn claim(&mut self, system: &str) -> Result<()> {
        self.claimed = Some(system.to_owned());
        match file::replace(OWNER_FILE, format!("{system}\n").as_bytes()) {
            Err(error) if file::is_denial(&error) => {
                helper::log(
                    Level::Info,
                    format_args!("{OWNER_FILE} is read-only, and stays as it is"),
                );
                Ok(())
            }
            written => Ok(written?),
        }
    }

    fn highest_id(&mut self, subject: Subject) -> Result<i64> {
        let promised = self.promised.get(&subject).copied().unwrap_or_default();
        Ok(self.file(subject)?.history.highest_id.max(promised))
    }

    pub fn promise_id(&mut self, subject: Subject) -> Result<i64> {
        let id = edit::next_id(self.highest_id(subject)?)?;
        self.promised.insert(subject, id);
        Ok(id)
    }

    /// Makes these writes in one replacement of the file, and answers for each.
    pub fn write(&mut self, subject: Subject, writes: &[Write]) -> Result<Vec<Result<Record>>> {
        let settings = self.settings;
        let highest_id = self.highest_id(subject)?;
        let objects = self.files[&subject].objects.clone();
        let contacts = match subject {
            Subject::Contacts => None,
            Subject::Cases => Some(&*self.file(Subject::Contacts)?),
        };
        let mut edit = Edit { subject, objects, highest_id, contacts, settings: &settings };
        let outcomes: Vec<_> = writes.iter().map(|write| edit.apply(write)).collect();
        let objects = edit.objects;
        if let Some(file) = self.files.get_mut(&subject).filter(|file| file.objects != objects) {
            file.save(&objects)?;
        }
        if subject == Subject::Contacts {
            // The contacts are written, so no error may promise otherwise.
            self.cascade(&outcomes).map_err(|error| match error {
                Error::Fatal(_) => error,
                other => Error::fatal(format_args!("passing a change on to the cases: {other}")),
            })?;
        }
        let file = &self.files[&subject];
        let answer = |outcome| match outcome? {
            Done::Created(_) if settings.lose_replies => {
                Err(Error::OutcomeUnknown("`params.lose_replies` is set".into()))
            }
            Done::Deleted(id) => Ok(Record::new(id.to_string())),
            Done::Created(id) | Done::Repeated(id) | Done::Updated(id) => {
                // A later write of the batch may have deleted it.
                let id = id.to_string();
                Ok(file.read(&id, &settings).unwrap_or_else(|_| Record::new(id)))
            }
        };
        Ok(outcomes.into_iter().map(answer).collect())
    }

    /// Gives cases their customers' new names, and clears the customers that were deleted.
    fn cascade(&mut self, outcomes: &[Result<Done>]) -> Result<()> {
        let id = |done: &Done| match *done {
            Done::Updated(id) | Done::Deleted(id) => Some(id),
            Done::Created(_) | Done::Repeated(_) => None,
        };
        let touched: BTreeSet<_> = outcomes.iter().flatten().filter_map(id).collect();
        if touched.is_empty() {
            return Ok(());
        }
        let mut cases = self.file(Subject::Cases)?.objects.clone();
        let mut changed = Vec::new();
        for case in &mut cases {
            let customer = case.get(CUSTOMER).and_then(|id| id.as_i64());
            let Some(customer) = customer.filter(|id| touched.contains(id)) else { continue };
            let before = case.clone();
            let contact = self.files[&Subject::Contacts].object(&customer.to_string());
            edit::set_customer(case, contact.ok());
            if *case != before {
                changed.extend(id_of(case).map(|id| id.to_string()));
            }
        }
        let Some(file) = self.files.get_mut(&Subject::Cases).filter(|_| !changed.is_empty()) else {
            return Ok(());
        };
        file.save(&cases)?;
        match self.settings.cascade {
            Cascade::Again => self.unsettled = true,
            Cascade::Notice => drop(helper::notice_changed(Subject::Cases.name(), &changed)?),
            Cascade::Run => helper::start_sync(),
            Cascade::Silent => {}
        }
        Ok(())
    }
}
