//! Keeps groups and relations true when an entry is renamed or deleted. Not every server does that by
//! itself: a person would drop out of their groups, or leave them to the next one of that name.

use std::collections::BTreeSet;

use esa_sdk::helper::{self, Level};
use esa_sdk::{Error, Result};

use crate::directory::Directory;
use crate::preset::{MEMBERSHIPS, is_membership};
use crate::protocol::Modification::{self, Add, Delete};
use crate::protocol::{Filter, Reply, Request, code};
use crate::scan::Scan;
use crate::subject::Form;

/// An entry, and its attribute that names another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    dn: String,
    attribute: String,
}

impl Directory {
    /// Adds the name that an entry is about to get to its groups, so that it is in them at every
    /// moment. It gives those that took the name.
    pub fn announce(&mut self, old: &str, new: &str) -> Result<Vec<Holder>> {
        let mut groups = Vec::new();
        // Whoever has that name now must not get into them.
        if self.at(new, Filter::any_entry(), &self.selection([]))?.is_some() {
            return Ok(groups);
        }
        for holder in self.holders(old)? {
            // A write to the entry itself would make its rename look stale.
            if is_membership(&holder.attribute)
                && holder.dn != old
                && self.edit(&holder, &[(Add, new)])?.code == code::SUCCESS
            {
                groups.push(holder);
            }
        }
        Ok(groups)
    }

    /// Lets what led to a name lead to the new one, or to none.
    pub fn repoint(&mut self, old: &str, new: Option<&str>) -> Result<()> {
        let holders = self.holders(old)?;
        self.replace(&holders, old, new)
    }

    pub fn replace(&mut self, holders: &[Holder], old: &str, new: Option<&str>) -> Result<()> {
        for holder in holders {
            let steps: Vec<_> =
                [(Delete, old)].into_iter().chain(new.map(|new| (Add, new))).collect();
            let reply = self.edit(holder, &steps)?;
            let reply = match (reply.code, new) {
                (code::VALUE_EXISTS, Some(_)) => self.edit(holder, &[(Delete, old)])?,
                // A group must have a member, and the empty name stands in for none.
                (code::CLASS_VIOLATION, None) => self.edit(holder, &[(Delete, old), (Add, "")])?,
                _ => reply,
            };
            if ![code::SUCCESS, code::NO_SUCH_VALUE].contains(&reply.code) {
                let Holder { dn, attribute } = holder;
                let warning = format!("`{attribute}` of `{dn}` still names `{old}`: {reply}");
                helper::log(Level::Warn, warning);
            }
        }
        Ok(())
    }

    fn edit(&mut self, holder: &Holder, steps: &[(Modification, &str)]) -> Result<Reply> {
        let step =
            |&(how, name): &(Modification, &str)| (how, &*holder.attribute, vec![name.into()]);
        let steps: Vec<_> = steps.iter().map(step).collect();
        self.client.write(Request::modify(&holder.dn, &steps))
    }

    /// Groups of any class below the server's base, and the relations of all structures.
    fn holders(&mut self, name: &str) -> Result<Vec<Holder>> {
        // It keeps its links by itself.
        if self.server.is_active_directory {
            return Ok(Vec::new());
        }
        let mut searches = Vec::new();
        for (at, source) in self.subjects.iter().enumerate() {
            let scan = |filter| Scan::new(self, source.clone(), filter, self.selection([]));
            for attribute in MEMBERSHIPS.into_iter().filter(|_| at == 0) {
                let mut scan = scan(Filter::equal(attribute, name));
                scan.base.clone_from(&self.server.base);
                searches.push((attribute.to_owned(), scan));
            }
            let is_relation = |form: &Form| matches!(form, Form::Relation { .. });
            for attribute in source.attributes.iter().filter(|it| is_relation(&it.form)) {
                let filter = source.filter.and(Filter::equal(attribute.name(), name));
                searches.push((attribute.name().to_owned(), scan(filter)));
            }
        }
        let mut holders = BTreeSet::new();
        for (attribute, mut scan) in searches {
            let gap = loop {
                match scan.next(self) {
                    Ok(Some(entries)) => holders.extend(
                        entries
                            .into_iter()
                            .map(|it| Holder { dn: it.dn, attribute: attribute.clone() }),
                    ),
                    Ok(None) => break scan.gap,
                    Err(Error::ConfigurationInvalid(_)) => {
                        break Some("it cannot be searched".into());
                    }
                    Err(error) => return Err(error),
                }
            };
            if let Some(gap) = gap {
                let base = &scan.base;
                let warning =
                    format!("`{attribute}` below `{base}` may still name `{name}`: {gap}");
                helper::log(Level::Warn, warning);
            }
        }
        Ok(holders.into_iter().collect())
    }
}
