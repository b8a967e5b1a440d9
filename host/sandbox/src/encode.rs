//! Converts the host's values to the types of the interface.

use esa_model::metadata::ParameterValue;
use esa_model::page::Query;
use esa_model::record::{Child, Datum, NamedValue, NewRecord, Revision, Scalar};
use esa_model::value::{Kind, Value};

use crate::wit::{metadata, pages, types};

pub(crate) fn query(query: &Query) -> pages::Query {
    let Query { structure, fields, since, checkpoint } = query.clone();
    pages::Query { structure, fields, since, checkpoint }
}

pub(crate) fn revision(revision: &Revision) -> types::Revision {
    types::Revision { version: revision.version.clone(), modified: revision.modified }
}

pub(crate) fn new_record(new: &NewRecord) -> types::NewRecord {
    types::NewRecord {
        id: new.id.clone(),
        idempotency_key: new.idempotency_key.clone(),
        values: values(&new.values),
    }
}

pub(crate) fn values(values: &[NamedValue]) -> Vec<types::NamedValue> {
    let named = |NamedValue { name, value }: &NamedValue| types::NamedValue {
        name: name.clone(),
        value: match value {
            Datum::Scalar(one) => types::Value::Scalar(scalar(one)),
            Datum::Relation(ids) => types::Value::Relation(ids.clone()),
            Datum::Collection(all) => types::Value::Collection(all.iter().map(child).collect()),
        },
    };
    values.iter().map(named).collect()
}

pub(crate) fn child(child: &Child) -> Vec<types::ChildField> {
    let field = |(name, value): &(String, Scalar)| types::ChildField {
        name: name.clone(),
        value: scalar(value),
    };
    child.iter().map(field).collect()
}

fn scalar(Scalar { kind, value }: &Scalar) -> types::Scalar {
    use types::Scalar as Wit;
    match value {
        Value::Null => Wit::Null,
        Value::Bool(boolean) => Wit::Boolean(*boolean),
        Value::Int(integer) => Wit::Integer(*integer),
        Value::Float(float) => Wit::Float(*float),
        Value::Bytes(bytes) => Wit::Bytes(bytes.to_vec()),
        Value::Text(text) => {
            let case = match kind {
                Kind::Decimal => Wit::Decimal,
                Kind::Date => Wit::Date,
                Kind::Time => Wit::Time,
                Kind::Timestamp => Wit::Timestamp,
                Kind::Uuid => Wit::Uuid,
                Kind::Json => Wit::Json,
                Kind::Text | Kind::Bool | Kind::Int | Kind::Float | Kind::Bytes => Wit::Text,
            };
            case(text.to_string())
        }
    }
}

pub(crate) fn parameter_value(value: ParameterValue) -> metadata::ParameterValue {
    use metadata::ParameterValue as Wit;
    match value {
        ParameterValue::Text(text) => Wit::Text(text),
        ParameterValue::Int(integer) => Wit::Integer(integer),
        ParameterValue::Float(float) => Wit::Float(float),
        ParameterValue::Bool(boolean) => Wit::Boolean(boolean),
        ParameterValue::Table(json) => Wit::Table(json),
    }
}
