//! Checks that what is written comes back: fields, nulls, relations and collections.

use std::collections::{BTreeSet, HashMap};

use esa_model::adapter::CallError;
use esa_model::metadata::Field;
use esa_model::record::{Child, Datum, NamedValue, Record, Scalar};
use esa_model::value::Value;

use super::Verdict;
use crate::contract::examples::{awkward, fits, named, plain};
use crate::contract::outcome::{Answer, Outcome, failed, require, skipped, some_of};
use crate::contract::rig::Rig;
use crate::contract::session::Session;
use crate::contract::shape::{Shape, show, value};
use crate::contract::writing::Write;

/// Reads a record, and fails unless it holds what was sent or what the write said it stored.
pub fn expect_stored(
    session: &mut Session,
    shape: &Shape,
    sent: &[NamedValue],
    written: &Record,
) -> Outcome<Record> {
    let stored = session.read(shape, &written.id).of("read")?;
    shape.expect_agreement(("the write", written), ("`read`", &stored))?;
    for NamedValue { name, value: sent } in sent {
        let (promised, held) =
            (value(&written.values, name).or(Some(sent)), value(&stored.values, name));
        let shown = show(promised);
        require!(
            shape.same(name, promised, held),
            "`{name}` comes back as {shown}",
            "{}",
            show(held)
        );
    }
    Ok(stored)
}

fn update(
    session: &mut Session,
    shape: &Shape,
    record: &Record,
    change: NamedValue,
) -> Outcome<Record> {
    let sent = vec![change];
    let written = session.write(shape, Write::update(record, sent.clone()))?;
    expect_stored(session, shape, &sent, &written)
}

/// Fails unless the record holds exactly this, whatever the write said.
fn expect_value(
    shape: &Shape,
    record: &Record,
    NamedValue { name, value: sent }: &NamedValue,
) -> Outcome {
    let (shown, held) = (show(Some(sent)), value(&record.values, name));
    require!(
        shape.same(name, Some(sent), held),
        "`{name}` comes back as {shown}",
        "{}",
        show(held)
    );
    Ok(())
}

fn plain_values(rig: &Rig, fields: &[&Field]) -> Outcome<Vec<NamedValue>> {
    fields.iter().map(|field| Ok(named(field, plain(rig, field)?))).collect()
}

pub fn update_sets_the_given_fields(session: &mut Session, shape: &Shape) -> Verdict {
    let fields = session.rig.editable(shape)?;
    let before = session.make(shape, plain_values(session.rig, &fields[..fields.len().min(2)])?)?;
    let change = session.change(shape, &before)?;
    let (changed, shown) = (change.name.clone(), show(Some(&change.value)));
    let after = update(session, shape, &before, change)?;
    let values = |name| (value(&before.values, name), value(&after.values, name));
    let (old, new) = values(&changed);
    require!(
        !shape.same(&changed, old, new),
        "`{changed}` becomes {shown}",
        "it is still {}",
        show(new)
    );
    // Fields that no write can set are the system's to change.
    let others =
        shape.fields.iter().filter(|field| field.settable_on_create && field.name != changed);
    for Field { name, .. } in others {
        let (old, new) = values(name);
        let shown = show(old);
        require!(
            shape.same(name, old, new),
            "an update of `{changed}` leaves `{name}` as {shown}",
            "{}",
            show(new)
        );
    }
    Ok(format!("`{changed}` changed alone"))
}

pub fn null_clears_a_field(session: &mut Session, shape: &Shape) -> Verdict {
    let field = session.rig.editable(shape)?.into_iter().find(|f| !f.required && !f.identifying);
    let field = field.ok_or_else(|| skipped("every field is required or identifying"))?;
    let before = session.make(shape, plain_values(session.rig, &[field])?)?;
    let after = update(session, shape, &before, named(field, Value::Null))?;
    let name = &field.name;
    let (old, new) = (value(&before.values, name), value(&after.values, name));
    // A system may put a default in its place. Absent, though, tells the host to keep the old value.
    require!(
        new.is_some() && !shape.same(name, old, new),
        "`{name}` becomes null",
        "{}",
        show(new)
    );
    Ok(format!("`{name}` became {}", show(new)))
}

pub fn values_survive(session: &mut Session, shape: &Shape) -> Verdict {
    let rig = session.rig;
    let is_free = |field: &&Field| {
        field.settable_on_create
            && !field.identifying
            && !rig.options.values.contains_key(&field.name)
    };
    let (mut tried, mut sent, mut creates) = (HashMap::new(), Vec::new(), Vec::new());
    for field in shape.fields.iter().filter(is_free) {
        // Two fields of each kind, as one may have rules of its own.
        if *tried.entry(field.kind).and_modify(|count| *count += 1).or_insert(1) > 2 {
            continue;
        }
        let examples = [plain(rig, field)?].into_iter().chain(awkward(field.kind));
        for example in examples.filter(|example| fits(field, example)).map(|e| named(field, e)) {
            creates.push(Write::Create(session.draft(shape, vec![example.clone()])?));
            sent.push((field.kind, example));
        }
    }
    if sent.is_empty() {
        return Err(skipped("no field takes a free value"));
    }
    let answers = session.write_all(shape, &creates)?;
    let listed = session.list_all(shape)?;
    let (mut exact, mut stored_kinds, mut refusals) = (0, BTreeSet::new(), Vec::new());
    for ((kind, example), answer) in sent.iter().zip(answers) {
        if let Err(CallError::RecordFailed(problem)) = answer {
            refusals.push((kind.name(), problem));
            continue;
        }
        let stored =
            expect_stored(session, shape, std::slice::from_ref(example), &answer.of("create")?)?;
        if let Some(listed) = listed.record(&stored.id) {
            shape.expect_agreement(("`read`", &stored), ("the listing", listed))?;
        }
        exact += usize::from(expect_value(shape, &stored, example).is_ok());
        stored_kinds.insert(kind.name());
    }
    if let Some((kind, problem)) = refusals.iter().find(|(kind, _)| !stored_kinds.contains(kind)) {
        return Err(failed(
            format!("some {kind} value is accepted"),
            format!("all were refused: {problem}"),
        ));
    }
    let (refused, normalised) = (refusals.len(), sent.len() - exact - refusals.len());
    Ok(format!("{exact} exact, {normalised} normalised and reported, {refused} refused"))
}

pub fn relations_survive(session: &mut Session, shape: &Shape) -> Verdict {
    if shape.relations.is_empty() {
        return Err(skipped("the structure has no relations"));
    }
    for relation in &shape.relations {
        let targets = |session: &mut Session| -> Outcome<NamedValue> {
            let count = 1 + usize::from(relation.multiple);
            let ids =
                (0..count).map(|_| session.target(&relation.target, 0)).collect::<Outcome<_>>()?;
            Ok(NamedValue { name: relation.name.clone(), value: Datum::Relation(ids) })
        };
        let first = targets(session)?;
        let mut later = Vec::new();
        if relation.postponable && shape.structure.operations.update {
            later.push(targets(session)?);
            let none = NamedValue { value: Datum::Relation(Vec::new()), ..first.clone() };
            later.extend((!relation.required).then_some(none));
        }
        let mut record = session.make(shape, vec![first.clone()])?;
        expect_value(shape, &record, &first)?;
        for change in later {
            record = update(session, shape, &record, change.clone())?;
            expect_value(shape, &record, &change)?;
        }
    }
    Ok(some_of(shape.relations.iter().map(|relation| &relation.name)))
}

pub fn collections_are_replaced(session: &mut Session, shape: &Shape) -> Verdict {
    if shape.collections.is_empty() {
        return Err(skipped("the structure has no collections"));
    }
    let rig = session.rig;
    for (name, fields) in &shape.collections {
        let child = |_| -> Outcome<Child> {
            let scalar = |field: &Field| {
                Ok((field.name.clone(), Scalar { kind: field.kind, value: plain(rig, field)? }))
            };
            fields.iter().filter(|field| field.settable_on_create).map(scalar).collect()
        };
        let mut record = None;
        let counts = if shape.structure.operations.update { &[2, 1, 0][..] } else { &[2] };
        for &count in counts {
            let children = Datum::Collection((0..count).map(child).collect::<Outcome<_>>()?);
            let sent = vec![NamedValue { name: name.clone(), value: children }];
            let write = match &record {
                None => Write::Create(session.draft(shape, sent.clone())?),
                Some(record) => Write::update(record, sent.clone()),
            };
            let written = session.write(shape, write)?;
            let stored = expect_stored(session, shape, &sent, &written)?;
            let held = match value(&stored.values, name) {
                Some(Datum::Collection(children)) => children.len(),
                _ => 0,
            };
            require!(held == count, "`{name}` holds the {count} children that were sent", "{held}");
            record = Some(stored);
        }
    }
    Ok(some_of(shape.collections.iter().map(|collection| &collection.0)))
}
