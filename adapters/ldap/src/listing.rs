//! Lists all of a structure, or what was modified and then a roll call of all IDs.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use esa_sdk::helper::{self, Level};
use esa_sdk::{ControlTime, Error, ListingEnd, PageBuilder, Pager, Query, Result, Scope};
use jiff::Timestamp;

use crate::directory::Directory;
use crate::protocol::{Entry, Filter};
use crate::scan::Scan;
use crate::server::{MODIFIED, modified};
use crate::subject::{Attribute, Form, Subject};
use crate::syntax::write_time;

/// Well within the host's limit for one call.
const LONGEST_CALL: Duration = Duration::from_secs(5);

/// The known IDs that a roll call has not met.
pub type Missing = Rc<RefCell<HashSet<String>>>;

/// Finds what modification times cannot show: deletions, entries that came into the structure with
/// their parent or by a change of rights, and those whose time cannot be searched.
struct RollCall {
    scan: Scan,
    since: ControlTime,
    listed: HashSet<String>,
    missing: Missing,
}

pub struct Lister {
    directory: Rc<RefCell<Directory>>,
    subject: Rc<Subject>,
    fields: Vec<String>,
    scan: Scan,
    waiting: VecDeque<Entry>,
    roll_call: Option<RollCall>,
    last_break: Instant,
}

fn wanted<'s>(subject: &'s Subject, fields: &[String]) -> Vec<&'s Attribute> {
    let is_wanted = |it: &&Attribute| fields.iter().any(|field| field == it.name());
    subject.attributes.iter().filter(is_wanted).collect()
}

impl Lister {
    pub fn new(shared: Rc<RefCell<Directory>>, query: &Query, missing: Missing) -> Result<Self> {
        let directory = shared.borrow();
        let subject = directory.subject(&query.structure)?;
        let attributes = wanted(&subject, &query.fields);
        let times_tell =
            directory.server.settings.incremental && attributes.iter().all(|it| it.is_timed());
        let since = query.since.filter(|_| times_tell).map(|since| since.div_euclid(1_000_000));
        let (mut filter, mut roll_call) = (subject.filter.clone(), None);
        if let Some(since) = since.and_then(|second| Timestamp::from_second(second).ok()) {
            let scan =
                Scan::new(&directory, subject.clone(), filter.clone(), directory.selection([]));
            filter = filter.and(Filter::at_least(MODIFIED, write_time(since)));
            *missing.borrow_mut() = helper::known_ids(&subject.name).collect::<Result<_>>()?;
            let (since, listed) = (since.as_microsecond(), HashSet::new());
            roll_call = Some(RollCall { scan, since, listed, missing });
        }
        let scan = Scan::new(&directory, subject.clone(), filter, directory.selection(attributes));
        drop(directory);
        let (fields, waiting, last_break) = (query.fields.clone(), VecDeque::new(), Instant::now());
        Ok(Lister { directory: shared, subject, fields, scan, waiting, roll_call, last_break })
    }

    fn end(&self) -> ListingEnd {
        let mut scans = [&self.scan].into_iter().chain(self.roll_call.iter().map(|it| &it.scan));
        if let Some(gap) = scans.find_map(|scan| scan.gap.as_ref()) {
            let name = &self.subject.name;
            helper::log(Level::Warn, format_args!("`{name}` is not listed in full: {gap}"));
            return ListingEnd::new(Scope::Partial);
        }
        ListingEnd::new(if self.roll_call.is_some() { Scope::Changes } else { Scope::Complete })
    }
}

impl Pager for Lister {
    fn fill(&mut self, page: &mut PageBuilder) -> Result<Option<ListingEnd>> {
        let shared = self.directory.clone();
        let (directory, attributes) =
            (&mut *shared.borrow_mut(), wanted(&self.subject, &self.fields));
        if self.last_break.elapsed() > LONGEST_CALL {
            page.close();
            self.last_break = Instant::now();
        }
        if let Some(entry) = self.waiting.front_mut() {
            let id = directory.server.id_of(entry);
            match directory.record(entry, attributes) {
                Ok(record) => page.push(record),
                Err(Error::RecordFailed(problem)) => page.reject(id.clone(), problem),
                Err(error) => return Err(error),
            }
            self.roll_call.iter_mut().for_each(|roll_call| roll_call.listed.extend(id.clone()));
            self.waiting.pop_front();
        } else if let Some(entries) = self.scan.next(directory)? {
            self.waiting = entries.into();
            // Together, the names of a whole reply take few round trips.
            for attribute in attributes {
                if let Form::Relation { target, multiple: false } = &attribute.form {
                    let names = self.waiting.iter().flat_map(|entry| attribute.held(entry));
                    match directory.identify(target, &names.collect::<Vec<_>>()) {
                        Ok(_) | Err(Error::RecordFailed(_)) => {}
                        Err(error) => return Err(error),
                    }
                }
            }
        } else {
            let goes_on = self.roll_call.as_mut().map(|it| it.advance(directory, &self.subject));
            return Ok((goes_on.transpose()? != Some(true)).then(|| self.end()));
        }
        Ok(None)
    }
}

impl RollCall {
    /// Answers false at the end.
    fn advance(&mut self, directory: &mut Directory, subject: &Subject) -> Result<bool> {
        let Some(entries) = self.scan.next(directory)? else { return Ok(false) };
        let mut overlooked = Vec::new();
        for entry in entries {
            let Some(id) = directory.server.id_of(&entry) else {
                self.scan.gap = Some(format!("the ID of `{}` cannot be read", entry.dn));
                continue;
            };
            directory.remember(&id, &entry.dn);
            let is_known = self.missing.borrow_mut().remove(&id);
            let is_old = modified(&entry).is_some_and(|time| time < self.since);
            if !(self.listed.contains(&id) || (is_known && is_old)) {
                overlooked.push(id);
            }
        }
        helper::notice_changed(&subject.name, &overlooked).map(|_| true)
    }
}
