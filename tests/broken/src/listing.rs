//! Lists records, two to a page, and deletions.

use esa_sdk::helper::IdOrder;
use esa_sdk::{Checkpoint, Deletions, Listing, PageBuilder, Query, Result, Scope};

use crate::store::{Store, Thing, now};
use crate::{fail_if, is};

fn step(query: &Query) -> Option<u64> {
    query.checkpoint.as_ref()?.parse().ok()
}

fn is_due(thing: &Thing, query: &Query) -> bool {
    match (step(query), query.since) {
        (Some(step), _) if is("lists-only-creations") => thing.created > step,
        (Some(step), _) => thing.changed > step,
        (None, Some(since)) if is("exclusive-since") => thing.modified > since,
        (None, since) => Some(thing.modified) >= since,
    }
}

pub fn records(store: &Store, query: &Query) -> Result<Listing> {
    if query.checkpoint.is_some() {
        fail_if("forgets-its-checkpoint")?;
    }
    if is("endless-listing") {
        return Ok(Listing::paged(|page: &mut PageBuilder| {
            page.close();
            Ok(None)
        }));
    }
    if is("always-unchanged") {
        return Ok(Listing::unchanged());
    }
    let due = store.things.iter().filter(|(_, thing)| is_due(thing, query));
    let mut records =
        due.map(|(id, _)| store.record(&id.to_string())).collect::<Result<Vec<_>>>()?;
    if is("overlapping-pages") && records.len() > 2 {
        records.insert(2, records[1].clone());
    }
    if is("gap-between-pages") && records.len() > 8 {
        records.remove(8);
    }
    for record in &mut records {
        if is("random-versions") {
            record.revision.version = Some(now().to_string());
        }
        if is("version-of-wanted-fields") && !query.wants("name") {
            record.revision.version = Some("narrow".into());
        }
    }
    let is_filtered = query.since.is_some() || query.checkpoint.is_some();
    let scope = if is_filtered && !is("changes-called-complete") {
        Scope::Changes
    } else {
        Scope::Complete
    };
    Ok(Listing::new(scope, records)
        .page_size(2)
        .checkpoint(Checkpoint::Position(store.step.to_string())))
}

pub fn deletions(store: &Store, query: &Query) -> Result<Deletions> {
    if is("range-without-its-end") {
        return Deletions::detect(&query.structure, IdOrder::Integer);
    }
    let since = step(query).unwrap_or_default();
    let mut ids: Vec<_> =
        store.deleted.iter().filter(|(_, at)| **at > since).map(|(id, _)| id).collect();
    if is("hides-deletions") {
        ids.clear();
    }
    if is("calls-the-living-deleted") {
        ids.extend(store.things.keys());
    }
    Ok(Deletions::new(ids.iter().map(ToString::to_string).collect::<Vec<_>>()))
}
