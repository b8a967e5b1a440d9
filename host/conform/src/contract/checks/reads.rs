//! Checks of reading records by their IDs.

use esa_model::adapter::CallError;
use esa_model::record::Record;

use super::Verdict;
use super::records::expect_declared;
use crate::contract::examples::unused_id;
use crate::contract::outcome::{Answer, Outcome, failed, require, skipped};
use crate::contract::session::Session;
use crate::contract::shape::{Shape, show, value};

/// The first few records and the last.
fn some_records(session: &Session, shape: &Shape) -> Outcome<Vec<Record>> {
    let original = session.rig.original(shape)?;
    let (last, others) = original
        .listed
        .records
        .split_last()
        .ok_or_else(|| skipped("the structure has no records"))?;
    Ok(others.iter().take(9).chain([last]).cloned().collect())
}

fn unknown_id(session: &Session, shape: &Shape) -> Outcome<String> {
    let original = session.rig.original(shape)?;
    let like = original.listed.records.first().map(|record| record.id.as_str());
    let id = unused_id(session.rig, like);
    let candidates = [id.clone(), format!("{}{id}", session.rig.marker)];
    let unknown = candidates.into_iter().find(|id| !original.ids.contains(id));
    unknown.ok_or_else(|| skipped("the IDs that the suite made up are in use"))
}

pub fn read_agrees_with_listing(session: &mut Session, shape: &Shape) -> Verdict {
    let records = some_records(session, shape)?;
    for listed in &records {
        let (id, read) = (&listed.id, session.read(shape, &listed.id).of("read")?);
        shape.expect_agreement(("the listing", listed), ("`read`", &read))?;
        for name in shape.names().filter(|name| value(&read.values, name).is_none()) {
            let held = value(&listed.values, name);
            let shown = show(held);
            require!(
                shape.same(name, held, None),
                "`read` gives `{name}` of `{id}`: {shown}",
                "no value"
            );
        }
        // A fault that the listing has too belongs to another check.
        if expect_declared(shape, listed).is_ok() && !listed.values.is_empty() {
            expect_declared(shape, &read)?;
        }
    }
    Ok(format!("{} records", records.len()))
}

pub fn unknown_id_is_not_found(session: &mut Session, shape: &Shape) -> Verdict {
    let id = unknown_id(session, shape)?;
    let answer = session.read(shape, &id);
    require!(
        answer == Err(CallError::NotFound),
        "`not-found` for the ID `{id}`",
        "{}",
        answer.shown()
    );
    Ok(format!("`{id}` was not found"))
}

pub fn read_many_agrees_with_read(session: &mut Session, shape: &Shape) -> Verdict {
    let mut ids: Vec<_> = some_records(session, shape)?.into_iter().rev().map(|r| r.id).collect();
    ids.insert(1, unknown_id(session, shape)?);
    let mut answers = Vec::new();
    while answers.len() < ids.len() {
        let rest = &ids[answers.len()..];
        match session.call(|a| a.read_many(shape.name(), rest)) {
            Err(CallError::Unsupported) => return Err(skipped("the adapter has no `read-many`")),
            Ok(none) if none.is_empty() => return Err(failed("one answer at least", "none")),
            some => answers.extend(some.of("read-many")?),
        }
    }
    for (id, answer) in ids.iter().zip(answers) {
        match (session.read(shape, id), answer) {
            (Ok(one), Ok(many)) => {
                shape.expect_agreement(("`read`", &one), ("`read-many`", &many))?
            }
            (one, many) => {
                let shown = one.shown();
                require!(
                    one == many,
                    "for `{id}` what `read` answers: {shown}",
                    "{}",
                    many.shown()
                );
            }
        }
    }
    Ok(format!("{} IDs", ids.len()))
}
