//! Applies one write to the store.

use esa_sdk::{Error, NewRecord, Record, Result, Revision, Value, Values, Write};

use crate::is;
use crate::store::{Store, Thing, now};

fn number(id: &str) -> Result<u64> {
    id.parse().map_err(|_| Error::NotFound)
}

pub fn apply(store: &mut Store, write: &Write) -> Result<Record> {
    store.step += 1;
    match write {
        Write::Create(new) => create(store, new),
        Write::Update { id, last_seen, changes } => {
            if is("update-resurrects") && store.deleted.remove(&number(id)?).is_some() {
                store.things.insert(number(id)?, Thing::default());
            } else {
                lock(store, id, last_seen, "update-ignores-lock")?;
            }
            set(store, number(id)?, changes)
        }
        Write::Delete { id, last_seen } => {
            lock(store, id, last_seen, "delete-ignores-lock")?;
            if !is("delete-does-nothing") {
                store.things.remove(&number(id)?);
                store.deleted.insert(number(id)?, store.step);
            }
            Ok(Record::new(id))
        }
    }
}

fn lock(store: &Store, id: &str, last_seen: &Revision, unless: &str) -> Result<()> {
    let revision = store.record(id)?.revision;
    if is(unless) { Ok(()) } else { revision.ensure_is(last_seen) }
}

fn create(store: &mut Store, new: &NewRecord) -> Result<Record> {
    if is("create-answers-an-old-record") {
        return store.record("1");
    }
    let earlier =
        store.things.iter().find(|(_, thing)| thing.idempotency_key == new.idempotency_key);
    if let Some((id, _)) = earlier.filter(|_| !is("forgets-idempotency-keys")) {
        return store.record(&id.to_string());
    }
    let id = match &new.id {
        Some(id) if !is("ignores-chosen-id") => number(id)?,
        _ => store.last_id + 100,
    };
    if store.things.contains_key(&id) && !is("create-overwrites") {
        return Err(Error::record("the ID is taken"));
    }
    let idempotency_key = new.idempotency_key.clone();
    store.things.insert(id, Thing { idempotency_key, created: store.step, ..Thing::default() });
    store.last_id = store.last_id.max(id);
    set(store, id, &new.values)
}

fn set(store: &mut Store, id: u64, values: &Values) -> Result<Record> {
    let thing = store.things.get_mut(&id).ok_or(Error::NotFound)?;
    if is("update-replaces-the-record") {
        thing.texts.clear();
    }
    for (name, value) in values.iter() {
        match value {
            Value::Null if is("null-is-ignored") => {}
            Value::Null => drop(thing.texts.remove(name)),
            Value::Relation(ids) if ids.is_empty() && is("relation-cannot-be-cleared") => {}
            Value::Relation(ids) => thing.parent.clone_from(ids),
            Value::Collection(parts) => {
                if !is("children-are-appended") {
                    thing.parts.clear();
                }
                thing
                    .parts
                    .extend(parts.iter().filter_map(|part| Some(part.text("label")?.to_owned())));
            }
            other => drop(thing.texts.insert(name.to_owned(), stored_text(other))),
        }
    }
    thing.version = if is("constant-version") { 1 } else { thing.version + 1 };
    (thing.modified, thing.changed) = (now(), store.step);
    // It claims that all was stored as sent.
    Ok(Record { values: Values::new(), ..store.record(&id.to_string())? })
}

fn stored_text(value: &Value) -> String {
    match value {
        Value::Decimal(text) if is("decimal-through-float") => {
            text.parse::<f64>().unwrap_or_default().to_string()
        }
        Value::Text(text) if is("normalises-in-silence") => text.to_uppercase(),
        other => other.as_text().unwrap_or_default().to_owned(),
    }
}
