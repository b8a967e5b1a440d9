//! Checks what an adapter says about itself and its system.

use esa_model::metadata::{
    Collection, Field, Operations, Parameter, ParameterKind, ParameterValue, Relation, RunMode,
    Structure,
};
use esa_model::page::Malformed;
use esa_model::value::Kind;

use super::record::{self, Checked, distinct, each, message, name};
use crate::text;
use crate::wit::{metadata as wit, types};

const MOST_ITEMS: usize = 20_000;

/// Checks a list of things that are told apart by their names.
fn list<W, T>(
    all: Vec<W>,
    name_of: fn(&T) -> &String,
    check: impl Fn(W) -> Checked<T>,
) -> Checked<Vec<T>> {
    if all.len() > MOST_ITEMS {
        return Err(Malformed(format!("a list of {} items, where 20,000 are allowed", all.len())));
    }
    let all = each(all, check)?;
    distinct(all.iter().map(name_of))?;
    Ok(all)
}

pub(crate) fn run_modes(modes: wit::RunModes) -> Checked<Vec<RunMode>> {
    let known = [
        (wit::RunModes::MANUAL, RunMode::Manual),
        (wit::RunModes::SYNC_ACTIONS, RunMode::SyncActions),
        (wit::RunModes::EXTERNAL_TRIGGERED, RunMode::ExternalTriggered),
    ];
    Ok(known.into_iter().filter(|(flag, _)| modes.contains(*flag)).map(|(_, mode)| mode).collect())
}

pub(crate) fn structures(all: Vec<wit::Structure>) -> Checked<Vec<Structure>> {
    let structure = |given: wit::Structure| {
        Ok(Structure {
            name: name(given.name)?,
            label: message(&given.label),
            origin: text::printable(record::token("an origin", &given.origin)?).into_owned(),
            operations: Operations {
                create: given.operations.contains(wit::Operations::CREATE),
                update: given.operations.contains(wit::Operations::UPDATE),
                delete: given.operations.contains(wit::Operations::DELETE),
            },
            locks: given.locks,
            idempotent_create: given.idempotent_create,
            timestamped: given.timestamped,
        })
    };
    list(all, |structure: &Structure| &structure.name, structure)
}

pub(crate) fn fields(all: Vec<wit::Field>) -> Checked<Vec<Field>> {
    let field = |given: wit::Field| {
        Ok(Field {
            name: name(given.name)?,
            label: message(&given.label),
            kind: kind(given.kind),
            required: given.required,
            identifying: given.identifying,
            settable_on_create: given.settable_on_create,
            settable_on_update: given.settable_on_update,
            max_length: given.max_length,
            empty_is_null: given.empty_is_null,
            untyped: given.untyped,
        })
    };
    list(all, |field: &Field| &field.name, field)
}

pub(crate) fn relations(all: Vec<wit::Relation>) -> Checked<Vec<Relation>> {
    let relation = |given: wit::Relation| {
        Ok(Relation {
            name: name(given.name)?,
            label: message(&given.label),
            target: name(given.target)?,
            multiple: given.multiple,
            required: given.required,
            postponable: given.postponable,
        })
    };
    list(all, |relation: &Relation| &relation.name, relation)
}

pub(crate) fn collections(all: Vec<wit::Collection>) -> Checked<Vec<Collection>> {
    let collection = |given: wit::Collection| {
        Ok(Collection { name: name(given.name)?, label: message(&given.label) })
    };
    list(all, |collection: &Collection| &collection.name, collection)
}

pub(crate) fn parameters(all: Vec<wit::Parameter>) -> Checked<Vec<Parameter>> {
    let parameter = |given: wit::Parameter| {
        Ok(Parameter {
            name: setting_word(given.name)?,
            label: message(&given.label),
            hint: message(&given.hint),
            kind: match given.kind {
                wit::ParameterKind::Text => ParameterKind::Text,
                wit::ParameterKind::Integer => ParameterKind::Int,
                wit::ParameterKind::Float => ParameterKind::Float,
                wit::ParameterKind::Boolean => ParameterKind::Bool,
                wit::ParameterKind::Choice(all) => ParameterKind::Choice(each(all, setting_word)?),
                wit::ParameterKind::Table => ParameterKind::Table,
            },
            repeated: given.repeated,
            required: given.required,
            secret: given.secret,
            default: each(given.default, parameter_value)?,
        })
    };
    list(all, |parameter: &Parameter| &parameter.name, parameter)
}

/// `esa init` writes these into comments, where a line break could start a grant.
fn setting_word(word: String) -> Checked<String> {
    if word.contains(['\n', '\r']) {
        return Err(Malformed(format!("the name `{word}` holds a line break")));
    }
    name(word)
}

fn parameter_value(value: wit::ParameterValue) -> Checked<ParameterValue> {
    Ok(match value {
        wit::ParameterValue::Text(text) => ParameterValue::Text(record::token("a default", text)?),
        wit::ParameterValue::Integer(integer) => ParameterValue::Int(integer),
        wit::ParameterValue::Float(float) => ParameterValue::Float(record::float(float)?),
        wit::ParameterValue::Boolean(boolean) => ParameterValue::Bool(boolean),
        wit::ParameterValue::Table(json) => {
            serde_json::from_str::<serde_json::Map<_, _>>(record::token("a default", &json)?)
                .map_err(|error| Malformed(format!("a default is not a JSON object: {error}")))?;
            ParameterValue::Table(json)
        }
    })
}

fn kind(kind: types::Kind) -> Kind {
    match kind {
        types::Kind::Boolean => Kind::Bool,
        types::Kind::Integer => Kind::Int,
        types::Kind::Float => Kind::Float,
        types::Kind::Decimal => Kind::Decimal,
        types::Kind::Text => Kind::Text,
        types::Kind::Bytes => Kind::Bytes,
        types::Kind::Date => Kind::Date,
        types::Kind::Time => Kind::Time,
        types::Kind::Timestamp => Kind::Timestamp,
        types::Kind::Uuid => Kind::Uuid,
        types::Kind::Json => Kind::Json,
    }
}
