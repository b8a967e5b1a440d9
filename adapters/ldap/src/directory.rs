//! Finds entries by ID or by name, and makes records of them.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use esa_sdk::{Error, Record, Result, Value, Values, params};

use crate::protocol::{Client, Entry, Filter, Reach, Reply, Request, code, dn};
use crate::server::{MODIFIED, Server};
use crate::settings::{self, Settings};
use crate::subject::{Attribute, DN, Form, Subject};

/// Of each cache.
const MOST_REMEMBERED: usize = 250_000;

pub struct Directory {
    pub client: Client,
    pub server: Server,
    pub subjects: Vec<Rc<Subject>>,
    /// Where each ID was last seen. A search for an ID reads the whole subtree unless it is indexed.
    places: HashMap<String, String>,
    /// By structure and name: the entry's ID, if it belongs to that structure.
    identities: HashMap<(String, String), Option<String>>,
}

impl Directory {
    pub fn open() -> Result<Self> {
        let (address, settings): (String, _) = (params::get("address")?, Settings::read()?);
        let mut client = Client::new(address.clone(), settings::login(&address)?);
        let server = Server::meet(&mut client, settings)?;
        let subjects = Subject::all(&server)?.into_iter().map(Rc::new).collect();
        Ok(Directory {
            client,
            server,
            subjects,
            places: HashMap::new(),
            identities: HashMap::new(),
        })
    }

    pub fn subject(&self, name: &str) -> Result<Rc<Subject>> {
        let found = self.subjects.iter().find(|subject| subject.name == name).cloned();
        found.ok_or_else(|| Error::configuration(format!("there is no structure `{name}`")))
    }

    /// What to ask for, to make a record with these attributes.
    pub fn selection<'a>(
        &self,
        attributes: impl IntoIterator<Item = &'a Attribute>,
    ) -> Vec<String> {
        let names = attributes.into_iter().map(Attribute::name).filter(|name| *name != DN);
        let marks = [&*self.server.id, self.server.version, MODIFIED];
        marks.map(str::to_owned).into_iter().chain(names.map(str::to_owned)).collect()
    }

    pub fn remember(&mut self, id: &str, dn: &str) {
        if self.places.len() < MOST_REMEMBERED {
            self.places.insert(id.to_owned(), dn.to_owned());
        }
    }

    /// A name has come, gone or changed hands.
    pub fn forget_names(&mut self) {
        self.identities = HashMap::new();
    }

    /// For each ID its entry, or why there is none.
    pub fn find_all(
        &mut self,
        subject: &Subject,
        ids: &[String],
        selection: &[String],
    ) -> Result<Vec<Result<Entry>>> {
        let search = |base: &str, reach, id: &str| {
            Request::search(base, reach, subject.filter.and(self.server.having_id(id)), selection)
        };
        let mut found: Vec<Result<Entry>> = vec![Err(Error::NotFound); ids.len()];
        let place = |id| self.places.get(id).filter(|place| dn::is_within(place, &subject.base));
        let guesses = ids.iter().enumerate();
        let (rows, guesses): (Vec<_>, Vec<_>) = guesses
            .filter_map(|(row, id)| Some((row, search(place(id)?, Reach::Entry, id))))
            .unzip();
        for (row, mut reply) in rows.into_iter().zip(self.client.ask_all(guesses)?) {
            found[row] = reply.entries.pop().ok_or(Error::NotFound);
        }
        let rows: Vec<usize> = (0..ids.len()).filter(|row| found[*row].is_err()).collect();
        let searches = rows.iter().map(|row| search(&subject.base, Reach::Subtree, &ids[*row]));
        for (row, reply) in rows.iter().zip(self.client.ask_all(searches)?) {
            if reply.code != code::SUCCESS {
                return Err(search_failure(subject, &reply));
            }
            found[*row] = self.only_entry(reply);
        }
        Ok(found)
    }

    fn only_entry(&self, mut reply: Reply) -> Result<Entry> {
        match (reply.entries.pop(), reply.entries.first(), self.server.elsewhere(&reply)) {
            (Some(one), Some(other), _) => {
                Err(Error::record(format!("`{}` and `{}` have the same ID", one.dn, other.dn)))
            }
            (Some(entry), None, _) => Ok(entry),
            (None, _, Some(url)) => {
                Err(Error::record(format!("it is not on this server, and may be at {url}")))
            }
            (None, _, None) => Err(Error::NotFound),
        }
    }

    /// The entry with all that its structure offers.
    pub fn find(&mut self, subject: &Subject, id: &str) -> Result<Entry> {
        let selection = self.selection(&subject.attributes);
        let mut entry = self.find_all(subject, &[id.to_owned()], &selection)?.remove(0)?;
        self.complete(&mut entry)?;
        Ok(entry)
    }

    /// The entry of this name, if there is one and it passes the filter.
    pub fn at(&mut self, dn: &str, filter: Filter, selection: &[String]) -> Result<Option<Entry>> {
        only_at(dn, self.client.ask(Request::search(dn, Reach::Entry, filter, selection))?)
    }

    /// Fetches the rest of each attribute that came in part, as `member;range=0-1499` does from Active
    /// Directory.
    pub fn complete(&mut self, entry: &mut Entry) -> Result<()> {
        while let Some(index) = entry.attributes.iter().position(|(it, _)| range(it).is_some()) {
            let (mut description, mut values) = entry.attributes[index].clone();
            let name = description.split(';').next().unwrap_or_default().to_owned();
            while range(&description).is_some_and(|(_, last)| last != "*") {
                let (from, version) = (values.len().to_string(), self.server.version);
                let selection = [format!("{name};range={from}-*"), version.to_owned()];
                let next = self.at(&entry.dn, Filter::any_entry(), &selection)?;
                // After a write the values may have shifted, and one would be skipped.
                let next = next.filter(|next| next.values(version) == entry.values(version));
                let more = next.into_iter().flat_map(|next| next.attributes).find(|(it, more)| {
                    range(it).is_some_and(|(first, _)| first == from) && !more.is_empty()
                });
                let changed =
                    || Error::field(&name, "its values changed while they were being read");
                let more = more.ok_or_else(changed)?;
                description = more.0;
                values.extend(more.1);
            }
            entry.attributes.remove(index);
            entry.attributes.retain(|(other, _)| !other.eq_ignore_ascii_case(&name));
            entry.attributes.push((name, values));
        }
        Ok(())
    }

    /// For each name the ID of its entry, if that belongs to the structure. The server compares the
    /// names, as it alone knows which spellings are the same.
    pub fn identify(&mut self, target: &str, names: &[Vec<u8>]) -> Result<Vec<Option<String>>> {
        if self.identities.len() > MOST_REMEMBERED {
            self.forget_names();
        }
        let target = self.subject(target)?;
        let key = |name: &Vec<u8>| (target.name.clone(), without_uid(name));
        let keys: Vec<_> = names.iter().map(key).collect();
        let is_new = |key: &&(_, String)| !key.1.is_empty() && !self.identities.contains_key(*key);
        let new: Vec<_> = keys.iter().filter(is_new).collect::<BTreeSet<_>>().into_iter().collect();
        let selection = [self.server.id.clone()];
        let search = |dn| Request::search(dn, Reach::Entry, target.filter.clone(), &selection);
        let replies = self.client.ask_all(new.iter().map(|(_, dn)| search(dn)))?;
        for (key, reply) in new.into_iter().zip(replies) {
            let entry = only_at(&key.1, reply)?.filter(|it| dn::is_within(&it.dn, &target.base));
            let id = entry.and_then(|entry| self.server.id_of(&entry));
            self.identities.insert(key.clone(), id);
        }
        Ok(keys.iter().map(|key| self.identities.get(key).cloned().flatten()).collect())
    }

    pub fn record<'a>(
        &mut self,
        entry: &mut Entry,
        attributes: impl IntoIterator<Item = &'a Attribute>,
    ) -> Result<Record> {
        let id = self.server.id_of(entry).ok_or_else(|| {
            let (dn, id) = (&entry.dn, &self.server.id);
            Error::record(format!("`{dn}` has no single `{id}` that this login may read"))
        })?;
        self.remember(&id, &entry.dn);
        self.complete(entry)?;
        let mut values = Vec::new();
        for attribute in attributes {
            let (name, syntax) = (attribute.name(), attribute.of_type.syntax);
            let held = attribute.held(entry);
            let value = match &attribute.form {
                _ if name == DN => Ok(entry.dn.as_str().into()),
                Form::First => held.first().map_or(Ok(Value::Null), |first| syntax.read(first)),
                Form::List => syntax.read_list(&held),
                Form::Relation { target, multiple } => {
                    let ids = self.identify(target, &held)?.into_iter().flatten();
                    let ids: BTreeSet<_> =
                        ids.take(if *multiple { usize::MAX } else { 1 }).collect();
                    Ok(Value::Relation(ids.into_iter().collect()))
                }
            };
            values.push((name.to_owned(), value.map_err(|why| Error::field(name, why))?));
        }
        Ok(Record {
            id,
            revision: self.server.revision_of(entry),
            values: Values::distinct(values),
        })
    }
}

pub fn search_failure(subject: &Subject, reply: &Reply) -> Error {
    let doing = format!("search `{}`, the base of `{}`", subject.base, subject.name);
    match reply.code {
        code::NO_SUCH_OBJECT | code::INVALID_DN | code::REFERRAL => {
            reply.refusal(doing, Error::configuration)
        }
        _ => reply.refusal(doing, Error::fatal),
    }
}

fn only_at(dn: &str, mut reply: Reply) -> Result<Option<Entry>> {
    match reply.code {
        code::SUCCESS => Ok(reply.entries.pop()),
        code::NO_SUCH_OBJECT | code::INVALID_DN | code::REFERRAL => Ok(None),
        _ => Err(reply.refusal(format!("read `{dn}`"), Error::record)),
    }
}

/// The first and last index of a ranged attribute; the last is `*` at its end.
fn range(description: &str) -> Option<(&str, &str)> {
    let mut options = description.split(';').skip(1).filter_map(|option| option.split_once('='));
    options.find(|(option, _)| option.eq_ignore_ascii_case("range"))?.1.split_once('-')
}

/// A `uniqueMember` may end in a bit string, as in `#'0101'B`.
fn without_uid(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    name.strip_suffix("'B").and_then(|it| it.rsplit_once("#'")).map_or(&*name, |it| it.0).to_owned()
}
