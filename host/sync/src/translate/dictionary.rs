//! Keys for IDs and codes, and the reverse, for one batch.
//!
//! A batch is translated twice. The first time only collects what it asks, so that each reference
//! costs one lookup for all of it.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::convert::{self, Spelling, quoted};
use esa_model::link::{Key, Link, Side, Standing};
use esa_model::value::{Owned, Value};

use super::Translator;
use crate::rules::Reference;

/// Why a reference leads nowhere.
#[derive(Clone, Debug)]
pub enum Miss {
    /// What it refers to may still be synced.
    NotYet(String),
    /// Its record's row has been deleted.
    Rowless(String),
    Wrong(String),
}

/// The value on the other side, and then the columns to embed.
type Found = Result<Vec<Owned>, Miss>;

struct Section<'r> {
    reference: &'r Reference,
    /// Where the asked values come from.
    side: Side,
    asked: Vec<Owned>,
    entries: HashMap<String, Found>,
}

#[derive(Default)]
pub struct Dictionary<'r>(Vec<Section<'r>>);

impl<'r> Dictionary<'r> {
    /// What a value that is not null stands for on the other side.
    pub fn get(&mut self, reference: &'r Reference, side: Side, value: &Value) -> Found {
        let is_it = |one: &Section| std::ptr::eq(one.reference, reference) && one.side == side;
        let section = match self.0.iter().position(is_it) {
            Some(at) => &mut self.0[at],
            None => self.0.push_mut(Section {
                reference,
                side,
                asked: Vec::new(),
                entries: HashMap::new(),
            }),
        };
        let entry = section.entries.entry(value.to_string()).or_insert_with(|| {
            section.asked.push(value.clone().into_owned());
            Err(Miss::NotYet(String::new()))
        });
        entry.clone()
    }

    /// Looks up all that has been asked.
    pub fn fill(&mut self, translator: &Translator) -> Result<()> {
        for Section { reference, side, asked, entries } in &mut self.0 {
            let found = translator.look_up(reference, *side, asked)?;
            for (value, found) in asked.drain(..).zip(found) {
                let found = match found {
                    Err(Miss::NotYet(_)) if translator.pretends => Ok(vec![value.clone()]),
                    found => found,
                };
                entries.insert(value.to_string(), found);
            }
        }
        Ok(())
    }
}

impl Translator<'_> {
    fn look_up(&self, reference: &Reference, side: Side, asked: &[Owned]) -> Result<Vec<Found>> {
        let Reference { key, by, embed, .. } = reference;
        let embedded = embed.iter().flatten().map(|(column, _)| &*column.name);
        match (by, side) {
            (Some(by), Side::Remote) => self.rows(reference, &by.name, asked, &[&key.name]),
            (Some(by), Side::Local) => {
                let columns: Vec<&str> = [&*by.name].into_iter().chain(embedded).collect();
                self.rows(reference, &key.name, asked, &columns)
            }
            (None, Side::Remote) => self.keys(reference, asked),
            (None, Side::Local) if embed.as_ref().is_none_or(Vec::is_empty) => {
                self.ids(reference, asked)
            }
            (None, Side::Local) => {
                let columns: Vec<&str> = embedded.collect();
                let rows = self.rows(reference, &key.name, asked, &columns)?;
                let ids = self.ids(reference, asked)?.into_iter();
                Ok(ids.zip(rows).map(|(id, row)| Ok([id?, row?].concat())).collect())
            }
        }
    }

    fn rows(
        &self,
        reference: &Reference,
        by: &str,
        asked: &[Owned],
        columns: &[&str],
    ) -> Result<Vec<Found>> {
        let table = &reference.table;
        let found = self.store.look_up(table, by, asked, columns, 2)?.into_iter().zip(asked);
        let one =
            |(mut rows, value): (Vec<esa_model::link::Row>, &Owned)| match (rows.pop(), rows.len())
            {
                (Some(row), 0) if row.0[0].is_null() && reference.by.is_some() => {
                    Err(Miss::Wrong(format!(
                        "the row of `{table}` whose `{by}` is {} has no `{}`",
                        quoted(value),
                        columns[0]
                    )))
                }
                (Some(row), 0) => Ok(row.0),
                (Some(_), _) => Err(Miss::Wrong(format!(
                    "more than one row of `{table}` has the `{by}` {}",
                    quoted(value)
                ))),
                (None, _) => Err(Miss::NotYet(format!(
                    "no row of `{table}` has the `{by}` {}",
                    quoted(value)
                ))),
            };
        Ok(found.map(one).collect())
    }

    fn links(
        &self,
        reference: &Reference,
        count: usize,
        find: impl FnOnce(&dyn esa_model::store::Links) -> Result<Vec<Option<Link>>>,
    ) -> Result<Vec<Option<Link>>> {
        let links = self.store.links(None, &self.rules.layout.system, &reference.table)?;
        links.map_or_else(|| Ok(vec![None; count]), |links| find(&*links))
    }

    fn keys(&self, reference: &Reference, ids: &[Owned]) -> Result<Vec<Found>> {
        let table = &reference.table;
        let ids: Vec<String> = ids.iter().map(Value::to_string).collect();
        let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
        let one = |(link, id): (Option<Link>, &&str)| match link {
            Some(Link { key: Some(key), .. }) => Ok(key.0),
            Some(link) if link.standing != Standing::Single => Err(Miss::Rowless(format!(
                "it refers to the record {}, whose row in `{table}` was deleted",
                quoted(id)
            ))),
            _ => Err(Miss::NotYet(format!(
                "it refers to the record {}, which has not reached `{table}`",
                quoted(id)
            ))),
        };
        let links = self.links(reference, ids.len(), |links| links.by_id(&ids))?;
        Ok(links.into_iter().zip(&ids).map(one).collect())
    }

    fn ids(&self, reference: &Reference, keys: &[Owned]) -> Result<Vec<Found>> {
        let table = &reference.table;
        let typed = |key: &Owned| {
            let typed = convert::read(key.clone(), reference.key.kind, &Spelling::default());
            Key(vec![typed.unwrap_or_else(|_| key.clone())])
        };
        let keys: Vec<Key> = keys.iter().map(typed).collect();
        let one = |(link, key): (Option<Link>, &Key)| match link.as_ref().and_then(Link::living_id)
        {
            Some(id) => Ok(vec![id.to_owned().into()]),
            None => Err(Miss::NotYet(format!(
                "it refers to the row {} of `{table}`, which has no record in this system",
                quoted(key)
            ))),
        };
        let links = self
            .links(reference, keys.len(), |links| links.by_key(&keys.iter().collect::<Vec<_>>()))?;
        Ok(links.into_iter().zip(&keys).map(one).collect())
    }
}
