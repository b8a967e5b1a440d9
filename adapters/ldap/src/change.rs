//! What a field's new value does to the values of its attribute.

use std::collections::HashSet;

use esa_sdk::{Error, Result, Value, Values};

use crate::directory::Directory;
use crate::protocol::{Entry, Modification, Octets};
use crate::subject::{Attribute, Form, Subject};

pub struct Change<'s> {
    pub attribute: &'s Attribute,
    pub description: String,
    pub before: Octets,
    pub after: Octets,
}

/// Those of `values` that are not among `others`, each once.
pub fn without(values: &[Vec<u8>], others: &[Vec<u8>]) -> Octets {
    let mut met: HashSet<_> = others.iter().collect();
    values.iter().filter(|value| met.insert(*value)).cloned().collect()
}

pub fn same(one: &[Vec<u8>], other: &[Vec<u8>]) -> bool {
    one.len() == other.len() && without(one, other).is_empty()
}

impl<'s> Change<'s> {
    /// The changes that give the entry these values; none for what it has already.
    pub fn all(
        directory: &mut Directory,
        subject: &'s Subject,
        entry: &Entry,
        values: Values,
    ) -> Result<Vec<Self>> {
        let mut changes = Vec::new();
        for (name, value) in values {
            let attribute = subject.attribute(&name)?;
            let before = attribute.held(entry);
            let encode = |value| {
                attribute.of_type.syntax.write(value).map_err(|why| Error::field(&name, why))
            };
            let after = match (&attribute.form, value) {
                (Form::First, value) => {
                    let first = encode(value)?;
                    let others = without(before.get(1..).unwrap_or_default(), &first);
                    [first, others].concat()
                }
                (Form::List, value) => {
                    // Values that stay keep their order, by which other clients pick the main one.
                    let all = encode(value)?;
                    [without(&before, &without(&before, &all)), without(&all, &before)].concat()
                }
                (_, Value::Relation(ids)) => related(directory, attribute, &before, ids)?,
                (_, Value::Null) => related(directory, attribute, &before, Vec::new())?,
                _ => return Err(Error::field(&name, "it takes the IDs of records")),
            };
            if before != after {
                changes.push(Change {
                    attribute,
                    description: attribute.description(),
                    before,
                    after,
                });
            }
        }
        Ok(changes)
    }

    /// The change that takes this one back.
    pub fn reversed(&self) -> Self {
        let (before, after) = (self.after.clone(), self.before.clone());
        Change { attribute: self.attribute, description: self.description.clone(), before, after }
    }

    /// A relation is written as a difference, since a group may be too large to send whole.
    pub fn modifications(&self) -> Vec<(Modification, &str, Octets)> {
        let Change { attribute, description, before, after } = self;
        let Form::Relation { multiple: true, .. } = attribute.form else {
            return vec![(Modification::Replace, description, after.clone())];
        };
        let mut both = vec![
            (Modification::Delete, &**description, without(before, after)),
            (Modification::Add, &**description, without(after, before)),
        ];
        both.retain(|(_, _, values)| !values.is_empty());
        both
    }
}

/// The names that make the relation these IDs. Names that it does not show, such as those of nested
/// groups, stay.
fn related(
    directory: &mut Directory,
    attribute: &Attribute,
    before: &Octets,
    mut ids: Vec<String>,
) -> Result<Octets> {
    let Form::Relation { target, multiple } = &attribute.form else { return Ok(before.clone()) };
    let (wanted, mut present): (HashSet<_>, _) = (ids.iter().cloned().collect(), HashSet::new());
    let (mut kept, mut has_shown) = (Vec::new(), false);
    for (name, id) in before.iter().zip(directory.identify(target, before)?) {
        let is_shown = id.is_some() && (*multiple || !std::mem::replace(&mut has_shown, true));
        let is_wanted = id.as_ref().is_some_and(|id| wanted.contains(id));
        if is_wanted || !(is_shown || name.is_empty()) {
            kept.push(name.clone());
            present.extend(id);
        }
    }
    ids.retain(|id| present.insert(id.clone()));
    let (target, selection) = (directory.subject(target)?, directory.selection([]));
    let mut names = Vec::new();
    for (id, entry) in ids.iter().zip(directory.find_all(&target, &ids, &selection)?) {
        let gone = |_| Error::field(attribute.name(), format!("`{}` has no `{id}`", target.name));
        names.push(entry.map_err(gone)?.dn.into_bytes());
    }
    if names.is_empty() || !attribute.of_type.single_valued {
        names.extend(kept);
    }
    // A `groupOfNames` must have a member, and the empty name is the usual stand-in for none.
    if names.is_empty() && attribute.mandatory {
        names.push(Vec::new());
    }
    Ok(names)
}
