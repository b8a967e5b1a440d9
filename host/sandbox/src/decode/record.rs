//! Checks single records and their parts: IDs, names, times and values.

use std::collections::HashSet;

use esa_model::page::Malformed;
use esa_model::record::{Child, Datum, Micros, NamedValue, Problem, Record, Revision, Scalar};
use esa_model::value::{Kind, Value};

use crate::text;
use crate::wit::types;

pub(crate) type Checked<T> = Result<T, Malformed>;

const NAME_LENGTH: usize = 1024;
const MESSAGE_LENGTH: usize = 2048;
/// Of IDs, versions, cursors, checkpoints and tokens, all of which the host keeps.
const TOKEN_LENGTH: usize = 64 * 1024;
/// The years 1 to 9999, less a margin, so that adding a clock shift cannot overflow.
const CONTROL_TIMES: std::ops::RangeInclusive<Micros> =
    -62_135_596_800_000_000..=253_402_000_000_000_000;

pub(crate) fn each<W, T>(all: Vec<W>, check: impl Fn(W) -> Checked<T>) -> Checked<Vec<T>> {
    all.into_iter().map(check).collect()
}

pub(crate) fn message(message: &str) -> String {
    text::one_line(message, MESSAGE_LENGTH)
}

pub(crate) fn name(name: String) -> Checked<String> {
    // A header cell with a line break in it is a fair name.
    let fault = if name.is_empty() {
        "is empty"
    } else if name.len() > NAME_LENGTH {
        "is longer than 1,024 bytes"
    } else if name.contains(|c| c != '\r' && text::is_command(c)) {
        "holds a control character"
    } else {
        return Ok(name);
    };
    Err(Malformed(format!("the name `{}` {fault}", text::one_line(&name, 60))))
}

pub(crate) fn distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Checked<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(twin) => Err(Malformed(format!("the name `{twin}` comes twice"))),
        None => Ok(()),
    }
}

pub(crate) fn token<S: AsRef<str>>(what: &str, token: S) -> Checked<S> {
    if token.as_ref().len() > TOKEN_LENGTH {
        return Err(Malformed(format!("{what} is longer than 64 KiB")));
    }
    Ok(token)
}

pub(crate) fn id<S: AsRef<str>>(id: S) -> Checked<S> {
    if id.as_ref().is_empty() {
        return Err(Malformed("a record has an empty ID".into()));
    }
    token("an ID", id)
}

pub(crate) fn ids(all: Vec<String>) -> Checked<Vec<String>> {
    each(all, id)
}

pub(crate) fn control_time(time: Option<Micros>) -> Checked<Option<Micros>> {
    match time {
        Some(micros) if !CONTROL_TIMES.contains(&micros) => {
            Err(Malformed(format!("the time {micros} is outside the years 1 to 9999")))
        }
        _ => Ok(time),
    }
}

pub(crate) fn float(float: f64) -> Checked<f64> {
    if float.is_nan() {
        return Err(Malformed("a float is NaN".into()));
    }
    Ok(float)
}

pub(crate) fn problem(problem: types::Problem) -> Problem {
    let field = problem.field.map(|field| text::excerpt(&field, NAME_LENGTH));
    Problem { field, message: message(&problem.message) }
}

pub(crate) fn external(record: types::ExternalRecord) -> Checked<Record> {
    let types::Revision { version, modified } = record.revision;
    let revision = Revision {
        version: version.map(|version| token("a version", version)).transpose()?,
        modified: control_time(modified)?,
    };
    let values = each(record.values, named_value)?;
    distinct(values.iter().map(|value| &value.name))?;
    Ok(Record { id: id(record.id)?, revision, values })
}

pub(crate) fn written(types::Written { id, revision, values }: types::Written) -> Checked<Record> {
    external(types::ExternalRecord { id, revision, values })
}

fn named_value(named: types::NamedValue) -> Checked<NamedValue> {
    let value = match named.value {
        types::Value::Scalar(one) => Datum::Scalar(scalar(one)?),
        types::Value::Relation(targets) => Datum::Relation(ids(targets)?),
        types::Value::Collection(all) => Datum::Collection(children(all)?),
    };
    Ok(NamedValue { name: name(named.name)?, value })
}

pub(crate) fn children(all: Vec<Vec<types::ChildField>>) -> Checked<Vec<Child>> {
    each(all, |fields| {
        let child = each(fields, |field| Ok((name(field.name)?, scalar(field.value)?)))?;
        distinct(child.iter().map(|(name, _)| name))?;
        Ok(child)
    })
}

pub(crate) fn scalar(scalar: types::Scalar) -> Checked<Scalar> {
    use types::Scalar as Wit;
    let (kind, value) = match scalar {
        Wit::Null => (Kind::Text, Value::Null),
        Wit::Boolean(boolean) => (Kind::Bool, Value::Bool(boolean)),
        Wit::Integer(integer) => (Kind::Int, Value::Int(integer)),
        Wit::Float(number) => (Kind::Float, Value::Float(float(number)?)),
        Wit::Bytes(bytes) => (Kind::Bytes, Value::Bytes(bytes.into())),
        Wit::Decimal(text) => (Kind::Decimal, text.into()),
        Wit::Text(text) => (Kind::Text, text.into()),
        Wit::Date(text) => (Kind::Date, text.into()),
        Wit::Time(text) => (Kind::Time, text.into()),
        Wit::Timestamp(text) => (Kind::Timestamp, text.into()),
        Wit::Uuid(text) => (Kind::Uuid, text.into()),
        Wit::Json(text) => (Kind::Json, text.into()),
    };
    Ok(Scalar { kind, value })
}
