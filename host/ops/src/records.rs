//! Finds a record by any of its keys, and gathers what every system has of it.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::convert::{self, Spelling};
use esa_model::link::{Key, Link};
use esa_model::names::fold;
use esa_model::store::{Links, NoteId, StoredMapping};
use esa_model::table::{Column, Layout};
use esa_model::value::{Kind, Owned};
use esa_store::roster::{Mention, Roster};
use serde_json::Value as Json;

use crate::attention::Entry;
use crate::changes::{self, Change};

/// Changes that are shown at once, of each system.
const CHANGES: usize = 25;

/// How a record is asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Name {
    /// The canonical key, as [`Key`] prints it.
    Key(String),
    /// One system's ID, for a record that has no row.
    Id { system: String, id: String },
}

#[derive(Debug)]
pub struct Hit {
    /// A table, or the object of a cross-reference.
    pub table: String,
    pub name: Name,
    /// The system or application whose ID it was. None if it was the key.
    pub known_to: Option<String>,
}

#[derive(Debug, Default)]
pub struct Record {
    pub key: Option<String>,
    /// The key and the mapped columns of its row. The other columns are the application's alone.
    pub row: Vec<(String, Owned)>,
    /// By system.
    pub links: Vec<(String, Link)>,
    /// The applications outside any mapping.
    pub xrefs: Vec<Mention>,
    /// The systems and applications whose latch on it is closed.
    pub latched: Vec<String>,
    /// The latest first.
    pub history: Vec<Change>,
    /// Where the history goes on.
    pub earlier: Option<u64>,
}

/// The keys that print as `text`. Only the table knows which is meant.
fn spellings(text: &str, parts: usize) -> Vec<Key> {
    let texts: Vec<String> = match serde_json::from_str::<Vec<Json>>(text) {
        Ok(all) if parts > 1 => {
            all.iter().map(|part| part.as_str().map_or(part.to_string(), str::to_owned)).collect()
        }
        _ => vec![text.to_owned()],
    };
    let read = |text: &String, kind| {
        let value = match kind {
            Kind::Bytes => hex::decode(text).ok().map(|bytes| Owned::Bytes(bytes.into())),
            _ => convert::read(text.clone().into(), kind, &Spelling::default()).ok(),
        };
        value.filter(|value| value.to_string() == *text).unwrap_or_else(|| text.clone().into())
    };
    let key = |kind| Key(texts.iter().map(|text| read(text, kind)).collect());
    let mut keys: Vec<Key> = [Kind::Int, Kind::Text, Kind::Bytes].map(key).into();
    keys.retain(|key| key.0.len() == parts);
    keys.dedup();
    keys
}

fn link_of(links: &dyn Links, keys: &[Key]) -> Result<Option<Link>> {
    Ok(links.by_key(&Vec::from_iter(keys))?.into_iter().flatten().next())
}

/// Whatever has `text` as its row's key, or as its ID in any system or application.
pub fn search(roster: &Roster, text: &str) -> Result<Vec<Hit>> {
    let mut hits: Vec<Hit> = Vec::new();
    let mut add = |table: &str, name: Name, known_to: Option<&str>| {
        if !hits.iter().any(|hit| hit.name == name && fold(&hit.table) == fold(table)) {
            hits.push(Hit { table: table.to_owned(), name, known_to: known_to.map(str::to_owned) });
        }
    };
    for StoredMapping { system, table, .. } in &roster.mappings()? {
        let Some(links) = roster.links(None, system, table)? else { continue };
        let parts = roster.table(table)?.map_or(0, |table| table.key.len());
        if let Some(key) = link_of(&*links, &spellings(text, parts))?.and_then(|link| link.key) {
            add(table, Name::Key(key.to_string()), None);
        }
        for Link { key, .. } in links.by_id(&[text])?.into_iter().flatten() {
            let rowless = Name::Id { system: system.clone(), id: text.to_owned() };
            add(table, key.map_or(rowless, |key| Name::Key(key.to_string())), Some(system));
        }
    }
    for mention in roster.xrefs_with(text)?.into_iter().chain(roster.latches_on(text)?) {
        let known_to = (mention.key != text).then_some(&*mention.application);
        add(&mention.object, Name::Key(mention.key.clone()), known_to);
    }
    Ok(hits)
}

/// With its changes from `before` a place in the history. None if nothing is known of it.
pub fn get(roster: &Roster, table: &str, name: &Name, before: u64) -> Result<Option<Record>> {
    let mut mappings = roster.mappings()?;
    mappings.retain(|mapping| fold(&mapping.table) == fold(table));
    // A table that nothing syncs is none of the console's business.
    let info = mappings.first().map(|it| roster.table(&it.table)).transpose()?.flatten();
    let (mut record, mut rowless) = (Record::default(), None);
    match name {
        Name::Key(key) => record.key = Some(key.clone()),
        Name::Id { system, id } => {
            let links = roster.links(None, system, table)?;
            let found = links.map(|links| links.by_id(&[id])).transpose()?;
            match found.into_iter().flatten().flatten().next() {
                Some(Link { key: Some(key), .. }) => record.key = Some(key.to_string()),
                link => rowless = link.map(|link| (system, link)),
            }
        }
    }
    let parts = info.as_ref().map_or(0, |info| info.key.len());
    let keys = record.key.as_ref().map(|key| spellings(key, parts)).unwrap_or_default();
    let mut linked_key = None;
    for mapping in &mappings {
        let Some(links) = roster.links(None, &mapping.system, &mapping.table)? else { continue };
        let own = rowless.take_if(|(system, _)| **system == mapping.system).map(|(_, link)| link);
        let Some(link) = own.or(link_of(&*links, &keys)?) else { continue };
        let no = link.no.unwrap_or_default();
        let (history, earlier) = changes::of_link(roster, mapping, no, before, CHANGES)?;
        record.history.extend(history);
        record.earlier = record.earlier.max(earlier);
        linked_key = linked_key.or(link.key.clone());
        record.links.push((mapping.system.clone(), link));
    }
    // Further back, some system's changes have not been read yet.
    record.history.retain(|change| Some(change.seq) >= record.earlier);
    record.history.sort_by_key(|change| std::cmp::Reverse(change.seq));

    if let Some((info, key)) = info.zip(linked_key) {
        let is_mapped = |name: &String| {
            let mut slots = mappings.iter().flat_map(|mapping| &mapping.state.slots);
            info.key.contains(name) || slots.any(|slot| fold(&slot.column) == fold(name))
        };
        let columns = info.columns.iter().filter(|column| is_mapped(&column.name));
        let columns = columns.map(|it| Column::new(&it.name, it.kind.unwrap_or(Kind::Text)));
        let layout = Layout::bare(&mappings[0].table, columns.collect());
        let values = roster.rows_by_key(&layout, &[&key])?.pop().flatten().map(|row| row.0);
        let named = layout.columns.iter().zip(values.iter().flatten());
        record.row =
            named.map(|(it, value)| (it.name.clone(), it.canonical(value).into_owned())).collect();
    }
    if let Some(key) = &record.key {
        let is_meant = |it: &Mention| it.key == *key && fold(&it.object) == fold(table);
        record.xrefs = roster.xrefs_with(key)?.into_iter().filter(is_meant).collect();
        let latches = roster.latches_on(key)?.into_iter().filter(is_meant);
        record.latched = latches.map(|latch| latch.application).collect();
    }
    let is_known = record.links.len() + record.xrefs.len() + record.latched.len() > 0;
    Ok(is_known.then_some(record))
}

/// For each entry that has a row, its first texts: a person knows a record by those, and not by its key.
pub fn glimpses(roster: &Roster, entries: &[Entry]) -> Result<HashMap<NoteId, String>> {
    let mut glimpses = HashMap::new();
    for StoredMapping { system, table, state } in roster.mappings()? {
        let own = entries.iter().filter(|it| it.system == system && it.table == table);
        let (own, keys): (Vec<&Entry>, Vec<&Key>) =
            own.filter_map(|entry| Some((entry, entry.row.as_ref()?))).unzip();
        let slots = state.slots.iter().filter(|slot| slot.active && slot.kind == Kind::Text);
        let columns: Vec<_> = slots.map(|it| Column::new(&it.column, it.kind)).take(5).collect();
        if keys.is_empty() || columns.is_empty() {
            continue;
        }
        let rows = roster.rows_by_key(&Layout::bare(&table, columns), &keys)?;
        for (entry, row) in own.into_iter().zip(rows) {
            let texts = row.iter().flat_map(|row| &row.0).filter_map(|value| value.as_text());
            let texts = texts.filter(|it| !it.is_empty() && entry.record.as_deref() != Some(it));
            glimpses.insert(entry.id, texts.take(2).collect::<Vec<_>>().join(" · "));
        }
    }
    Ok(glimpses)
}
