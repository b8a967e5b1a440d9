//! Checks that what an adapter says about itself can all be true.

use std::collections::HashSet;

use esa_model::adapter::Access;
use esa_model::metadata::{Field, Parameter, ParameterKind, ParameterValue};

use super::Verdict;
use crate::contract::outcome::{Outcome, failed, require, skipped, some_of};
use crate::contract::rig::Rig;
use crate::contract::session::Session;
use crate::contract::shape::Shape;

pub fn parameters_are_consistent(rig: &Rig) -> Verdict {
    let parameters = Session::launch(rig, rig.subject.ungranted, Access::ReadOnly)?.parameters;
    if parameters.is_empty() {
        return Err(skipped("the adapter has no parameters"));
    }
    for Parameter { name, kind, repeated, secret, default, .. } in &parameters {
        let count = default.len();
        require!(*repeated || count <= 1, "`{name}` has one default at most", "{count}");
        require!(!secret || count == 0, "the secret `{name}` has no default", "one");
        for value in default {
            require!(accepts(kind, value), "the default of `{name}` fits {kind:?}", "{value:?}");
        }
        require!(*kind != ParameterKind::Choice(Vec::new()), "`{name}` offers a choice", "none");
    }
    Ok(format!("{} parameters", parameters.len()))
}

fn accepts(kind: &ParameterKind, value: &ParameterValue) -> bool {
    use {ParameterKind as K, ParameterValue as V};
    match (kind, value) {
        (K::Choice(choices), V::Text(text)) => choices.contains(text),
        (K::Text, V::Text(_))
        | (K::Int, V::Int(_))
        | (K::Float, V::Float(_))
        | (K::Bool, V::Bool(_))
        | (K::Table, V::Table(_)) => true,
        _ => false,
    }
}

pub fn structures_are_described(rig: &Rig) -> Verdict {
    let shapes = rig.chosen()?;
    require!(!shapes.is_empty(), "at least one structure", "none, so there is nothing to check");
    Ok(some_of(shapes.iter().map(|shape| shape.name())))
}

pub fn metadata_is_consistent(rig: &Rig) -> Verdict {
    let offered: HashSet<_> = rig.shapes()?.iter().map(Shape::name).collect();
    let mut described = offered.clone();
    for shape in rig.chosen()? {
        let (structure, mut names) = (shape.name(), HashSet::new());
        for name in shape.names() {
            require!(names.insert(name), "`{structure}` uses the name `{name}` once", "twice");
        }
        for (name, _) in &shape.collections {
            require!(
                described.insert(name),
                "no other structure or collection is called `{name}`",
                "`get-field-list` cannot tell two of that name apart"
            );
        }
        for relation in &shape.relations {
            let (name, target) = (&relation.name, relation.target.as_str());
            require!(
                offered.contains(target),
                "the relation `{name}` of `{structure}` leads to a structure",
                "`{target}`, which is not offered"
            );
        }
        for Field { name, required, settable_on_create, .. } in &shape.fields {
            require!(
                !(shape.structure.operations.create && *required && !settable_on_create),
                "a create can set `{name}` of `{structure}`, as it is required",
                "it is not settable on create, so no create is possible"
            );
        }
    }
    Ok(format!("{} structures", rig.chosen()?.len()))
}

pub fn metadata_is_stable(rig: &Rig) -> Verdict {
    const LOCALES: [&str; 2] = ["de-CH", "ja"];
    for locale in LOCALES {
        let others = rig.run(Access::ReadOnly, |session| session.shapes(locale))?;
        for shape in rig.chosen()? {
            let expected = format!("`{}` is the same in a new run in `{locale}`", shape.name());
            let other = others.iter().find(|other| other.name() == shape.name());
            compare(shape, other.ok_or_else(|| failed(&expected, "it is missing"))?, &expected)?;
        }
    }
    Ok(format!("the same in en, {}", LOCALES.join(", ")))
}

fn compare(shape: &Shape, other: &Shape, expected: &str) -> Outcome {
    let (first, second) = (facts(shape), facts(other));
    match first.symmetric_difference(&second).next() {
        Some(fact) => Err(failed(expected, format!("only one of the runs has {fact}"))),
        None => Ok(()),
    }
}

/// All of a structure's metadata but its labels.
fn facts(shape: &Shape) -> std::collections::BTreeSet<String> {
    let Shape { mut structure, mut fields, mut relations, collections } = shape.clone();
    let names: Vec<_> = collections.iter().map(|c| format!("the collection `{}`", c.0)).collect();
    fields.extend(collections.into_iter().flat_map(|collection| collection.1));
    structure.label.clear();
    fields.iter_mut().for_each(|field| field.label.clear());
    relations.iter_mut().for_each(|relation| relation.label.clear());
    let fields = fields.iter().map(|field| format!("{field:?}"));
    let relations = relations.iter().map(|relation| format!("{relation:?}"));
    fields.chain(relations).chain(names).chain([format!("{structure:?}")]).collect()
}
