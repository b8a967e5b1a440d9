//! Adds, modifies, renames and deletes entries.

use esa_sdk::{Error, Record, Result, Revision, Value, Values};

use crate::change::{Change, same};
use crate::directory::Directory;
use crate::protocol::{Entry, Filter, Request, code, dn};
use crate::subject::Subject;

/// Once something is written, no other error may promise that nothing was.
fn in_doubt(error: Error) -> Error {
    Error::OutcomeUnknown(match error {
        Error::RecordFailed(problem) => problem.message,
        Error::OutcomeUnknown(message) | Error::Fatal(message) => message,
        _ => "the entry was written, and what had to follow failed".to_owned(),
    })
}

impl Directory {
    pub fn create(&mut self, subject: &Subject, mut values: Values) -> Result<Record> {
        for attribute in subject.attributes.iter().filter(|attribute| attribute.mandatory) {
            if values.get(attribute.name()).is_none() {
                values.set(attribute.name(), Value::Null);
            }
        }
        let changes = Change::all(self, subject, &Entry::default(), values)?;
        let naming = changes.iter().find(|change| change.attribute.name() == subject.naming);
        let naming = naming.and_then(|change| change.after.first());
        let naming = naming.ok_or_else(|| nameless(&subject.naming))?;
        let dn = dn::join(&vec![(subject.naming.clone(), naming.clone())], &subject.base);
        let mut attributes: Vec<_> =
            changes.iter().map(|change| (&*change.description, change.after.clone())).collect();
        if attributes.iter().all(|(name, _)| *name != "objectClass") {
            let classes = subject.classes.iter().map(|class| class.clone().into_bytes());
            attributes.push(("objectClass", classes.collect()));
        }
        let reply = self.client.write(Request::add(&dn, &attributes))?;
        if reply.code != code::SUCCESS {
            return Err(reply.refusal(format!("add `{dn}`"), Error::record));
        }
        self.forget_names();
        if let Some(record) = self.read_back(subject, &dn, subject.filter.clone())? {
            return Ok(record);
        }
        // The next listing would lack it, and its row would count as deleted.
        self.change(Request::delete(&dn), "take back", &dn).map_err(in_doubt)?;
        let name = &subject.name;
        Err(Error::record(format!("`{dn}` would not pass the filter of `{name}`, or be readable")))
    }

    pub fn update(
        &mut self,
        subject: &Subject,
        id: &str,
        last_seen: &Revision,
        values: Values,
    ) -> Result<Record> {
        let mut entry = self.find(subject, id)?;
        self.server.revision_of(&entry).ensure_is(last_seen)?;
        let changes = Change::all(self, subject, &entry, values)?;
        let undo = changes.iter().map(Change::reversed).collect();
        self.apply(subject, id, &mut entry, changes)?;
        let having_id = self.server.having_id(id);
        let listed = subject.filter.and(having_id.clone());
        if let Some(record) = self.read_back(subject, &entry.dn, listed)? {
            return Ok(record);
        }
        // The next listing would lack it, and its row would count as deleted.
        let written = self.at(&entry.dn, having_id, &self.selection([]));
        let mut entry = written.and_then(|it| it.ok_or(Error::NotFound)).map_err(in_doubt)?;
        self.apply(subject, id, &mut entry, undo).map_err(in_doubt)?;
        let (dn, name) = (&entry.dn, &subject.name);
        Err(Error::record(format!(
            "`{dn}` would not pass the filter of `{name}` with these values"
        )))
    }

    /// Modifies an entry, or renames it and sets its `dn`.
    fn apply(
        &mut self,
        subject: &Subject,
        id: &str,
        entry: &mut Entry,
        changes: Vec<Change>,
    ) -> Result<()> {
        let Some(rdn) = new_name(entry, &changes)? else { return self.modify(entry, &changes) };
        let moved = dn::join(&rdn, dn::split(&entry.dn).1);
        let groups = self.announce(&entry.dn, &moved)?;
        let rename = Request::rename(&entry.dn, &dn::spell(&rdn));
        let rename = rename.only_if(self.server.unchanged(entry));
        if let Err(error) = self.change(rename, "rename", &entry.dn) {
            if !matches!(error, Error::OutcomeUnknown(_)) {
                self.replace(&groups, &moved, None)?;
            }
            return Err(error);
        }
        let old = std::mem::replace(&mut entry.dn, moved);
        self.after_rename(subject, id, &old, &entry.dn, changes).map_err(in_doubt)
    }

    pub fn delete(&mut self, subject: &Subject, id: &str, last_seen: &Revision) -> Result<()> {
        let entry = self.find_all(subject, &[id.to_owned()], &self.selection([]))?.remove(0)?;
        self.server.revision_of(&entry).ensure_is(last_seen)?;
        self.forget_names();
        let delete = Request::delete(&entry.dn).only_if(self.server.unchanged(&entry));
        self.change(delete, "delete", &entry.dn)?;
        self.repoint(&entry.dn, None).map_err(in_doubt)
    }

    fn change(&mut self, request: Request, verb: &str, dn: &str) -> Result<()> {
        let reply = self.client.write(request)?;
        match reply.code {
            code::SUCCESS => Ok(()),
            // It was there a moment ago, and may only have moved.
            code::NO_SUCH_OBJECT => Err(Error::OptimisticLockFailure),
            _ => Err(reply.refusal(format!("{verb} `{dn}`"), Error::record)),
        }
    }

    fn modify(&mut self, entry: &Entry, changes: &[Change]) -> Result<()> {
        let modifications: Vec<_> = changes.iter().flat_map(Change::modifications).collect();
        if modifications.is_empty() {
            return Ok(());
        }
        let modify = Request::modify(&entry.dn, &modifications);
        self.change(modify.only_if(self.server.unchanged(entry)), "modify", &entry.dn)
    }

    fn read_back(&mut self, subject: &Subject, dn: &str, filter: Filter) -> Result<Option<Record>> {
        let entry = self.at(dn, filter, &self.selection(&subject.attributes)).map_err(in_doubt)?;
        let record = entry.map(|mut entry| self.record(&mut entry, &subject.attributes));
        record.transpose().map_err(in_doubt)
    }

    /// Makes the changes that the rename did not, unless someone else has been at them meanwhile.
    fn after_rename(
        &mut self,
        subject: &Subject,
        id: &str,
        old: &str,
        new: &str,
        mut changes: Vec<Change>,
    ) -> Result<()> {
        self.forget_names();
        let selection = self.selection(&subject.attributes);
        let entry = self.at(new, self.server.having_id(id), &selection)?;
        let mut entry = entry.ok_or(Error::NotFound)?;
        self.complete(&mut entry)?;
        changes.retain(|change| !same(&change.attribute.held(&entry), &change.after));
        let (own, _) = dn::split(new);
        let is_untouched = |Change { attribute, before, .. }: &Change| {
            own.iter().any(|(name, _)| name.eq_ignore_ascii_case(attribute.name()))
                || same(&attribute.held(&entry), before)
        };
        let modified = match changes.iter().all(is_untouched) {
            true => self.modify(&entry, &changes),
            false => Err(Error::OptimisticLockFailure),
        };
        self.repoint(old, Some(&entry.dn)).and(modified)
    }
}

fn nameless(attribute: &str) -> Error {
    Error::field(attribute, "it names the entry, so it needs a value")
}

/// The entry's own name after these changes, if they take away a value that it is named by.
fn new_name(entry: &Entry, changes: &[Change]) -> Result<Option<dn::Rdn>> {
    let (mut rdn, mut is_new) = (dn::split(&entry.dn).0, false);
    for (name, value) in &mut rdn {
        let change = changes.iter().find(|it| it.attribute.name().eq_ignore_ascii_case(name));
        let Some(Change { before, after, .. }) = change else { continue };
        if before.first().is_some_and(|naming| !after.contains(naming)) {
            *value = after.first().ok_or_else(|| nameless(name))?.clone();
            is_new = true;
        }
    }
    Ok(is_new.then_some(rdn))
}
