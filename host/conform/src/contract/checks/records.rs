//! Checks that listed records are what the metadata announces.

use esa_model::convert::{self, Spelling};
use esa_model::metadata::{Field, Structure};
use esa_model::record::{Datum, NamedValue, Record, Scalar};

use super::Verdict;
use super::lifecycle::DAY;
use crate::contract::examples::{fits, length};
use crate::contract::outcome::{Outcome, failed, require, skipped};
use crate::contract::session::Session;
use crate::contract::shape::{Shape, field, show};

/// Calls `check` for every listed record, and skips the check if there is none.
fn each_record(
    session: &Session,
    shape: &Shape,
    check: impl FnMut(&Record) -> Outcome,
) -> Outcome<usize> {
    let original = session.rig.original(shape)?;
    original.listed.records.iter().try_for_each(check)?;
    match original.listed.records.len() {
        0 => Err(skipped("the structure has no records")),
        count => Ok(count),
    }
}

/// The values of a record and its children that are not null, with their fields. The host ignores
/// those that no field describes.
fn scalars<'a>(shape: &'a Shape, record: &'a Record) -> Vec<(&'a Field, &'a Scalar)> {
    let mut all = Vec::new();
    for NamedValue { name, value } in &record.values {
        match (value, shape.child_fields(name)) {
            (Datum::Scalar(scalar), _) => all.extend(field(&shape.fields, name).zip(Some(scalar))),
            (Datum::Collection(children), Some(fields)) => {
                let values = children.iter().flatten();
                all.extend(
                    values.filter_map(|(name, scalar)| Some((field(fields, name)?, scalar))),
                );
            }
            _ => {}
        }
    }
    all.retain(|(_, scalar)| !scalar.value.is_null());
    all
}

pub fn expect_declared(shape: &Shape, record: &Record) -> Outcome {
    let id = &record.id;
    for NamedValue { name, value } in &record.values {
        let relation = shape.relations.iter().find(|relation| relation.name == *name);
        let expected = match (value, relation) {
            (Datum::Scalar(scalar), _) if scalar.value.is_null() => continue,
            (Datum::Relation(ids), Some(relation)) if relation.multiple || ids.len() <= 1 => {
                continue;
            }
            (Datum::Relation(_), Some(_)) => "one ID at most",
            (_, Some(_)) => "a relation",
            (Datum::Scalar(_) | Datum::Relation(_), _) if shape.child_fields(name).is_some() => {
                "a collection"
            }
            (Datum::Relation(_) | Datum::Collection(_), _)
                if field(&shape.fields, name).is_some() =>
            {
                "a single value"
            }
            _ => continue,
        };
        return Err(failed(format!("`{name}` of record `{id}` is {expected}"), show(Some(value))));
    }
    for (field @ Field { name, kind, .. }, scalar) in scalars(shape, record) {
        require!(
            scalar.kind == *kind,
            "`{name}` of record `{id}` comes as {kind}",
            "{}",
            scalar.kind
        );
        let most = field.max_length.unwrap_or_default();
        require!(
            fits(field, &scalar.value),
            "`{name}` of record `{id}` has a length of {most} at most",
            "{}",
            length(&scalar.value)
        );
    }
    Ok(())
}

pub fn values_match_their_fields(session: &mut Session, shape: &Shape) -> Verdict {
    let mut values = 0;
    each_record(session, shape, |record| {
        values += record.values.len();
        expect_declared(shape, record)
    })?;
    Ok(format!("{values} values"))
}

pub fn values_are_well_spelled(session: &mut Session, shape: &Shape) -> Verdict {
    let mut values = 0;
    each_record(session, shape, |record| {
        for (Field { name, kind, .. }, scalar) in scalars(shape, record) {
            values += 1;
            let expected = || format!("`{name}` of record `{}` is spelled as a {kind}", record.id);
            convert::read(scalar.value.borrowed(), *kind, &Spelling::default())
                .map_err(|why| failed(expected(), why))?;
        }
        Ok(())
    })?;
    Ok(format!("{values} values"))
}

pub fn records_carry_revisions(session: &mut Session, shape: &Shape) -> Verdict {
    let Structure { timestamped, locks, .. } = shape.structure;
    if !timestamped && !locks {
        return Err(skipped("the structure promises neither times nor locks"));
    }
    let mut first = None;
    let count = each_record(session, shape, |Record { id, revision, .. }| {
        first.get_or_insert_with(|| id.clone());
        let has_time = revision.modified.is_some();
        require!(
            has_time || !timestamped,
            "record `{id}` is listed with a modification time",
            "none"
        );
        Ok(())
    })?;
    // A listing may leave versions out, as the host then reads a record before it writes it.
    if let Some(Record { id, revision, .. }) = first.and_then(|id| session.read(shape, &id).ok()) {
        let has_time = revision.modified.is_some();
        require!(has_time || !timestamped, "`read` gives `{id}` a modification time", "none");
        require!(has_time || revision.version.is_some(), "`read` gives `{id}` a revision", "none");
    }
    Ok(format!("{count} records"))
}

pub fn times_are_in_microseconds(session: &mut Session, shape: &Shape) -> Verdict {
    let now = session.clock.unwrap_or_else(|| jiff::Timestamp::now().as_microsecond());
    let original = session.rig.original(shape)?;
    let newest = original.listed.records.iter().max_by_key(|record| record.revision.modified);
    let newest = newest.and_then(|record| Some((&record.id, record.revision.modified?)));
    let (id, time) = newest.ok_or_else(|| skipped("no record has a modification time"))?;
    // Seconds and milliseconds both land in the first weeks of 1970.
    require!(
        (366 * DAY..now.saturating_add(DAY)).contains(&time),
        "the newest record, `{id}`, changed between 1971 and now, which is {now}",
        "{time}"
    );
    Ok(format!("the newest is {time}"))
}
