//! Works on a finished page row by row, which only faults, searches and tests need.

use std::collections::BTreeMap;
use std::mem::take;

use super::columns::any_texts;
use crate::bindings::pages::{ColumnData, Page, Texts};
use crate::{Problem, Reject};

/// Turns the rows at fault into rejects.
pub(super) fn reject(page: &mut Page, faults: BTreeMap<usize, Problem>) {
    if faults.is_empty() {
        return;
    }
    let sound = Sound(&faults);
    let ids: Vec<_> = page.ids.iter().collect();
    page.rejects.extend(faults.iter().map(|(row, problem)| Reject {
        id: Some(ids[*row].to_owned()).filter(|id| !id.is_empty()),
        problem: problem.clone(),
    }));
    sound.keep_texts(&mut page.ids);
    sound.keep_texts(&mut page.versions);
    sound.keep(&mut page.modified);
    for column in &mut page.columns {
        sound.keep(&mut column.marks);
        match &mut column.data {
            ColumnData::Boolean(all) => sound.keep(all),
            ColumnData::Integer(all) => sound.keep(all),
            ColumnData::Float(all) => sound.keep(all),
            ColumnData::Bytes(all) => sound.of(take(all).iter()).for_each(|bytes| all.push(bytes)),
            any_texts!(all) => sound.keep_texts(all),
            ColumnData::Relation(all) => sound.keep(all),
            ColumnData::Collection(all) => sound.keep(all),
        }
    }
}

/// The rows without a fault.
struct Sound<'a>(&'a BTreeMap<usize, Problem>);

impl Sound<'_> {
    fn of<T>(&self, entries: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        entries.enumerate().filter(|(row, _)| !self.0.contains_key(row)).map(|(_, entry)| entry)
    }

    fn keep<T>(&self, entries: &mut Vec<T>) {
        *entries = self.of(take(entries).into_iter()).collect();
    }

    fn keep_texts(&self, texts: &mut Texts) {
        *texts = self.of(texts.iter()).collect();
    }
}

/// The records of a page, as the host would see them.
pub(crate) fn records(page: &Page) -> Vec<crate::Record> {
    use super::columns::{ABSENT, NULL};
    use crate::bindings::types::Value::Collection;
    use crate::{Record, Value};

    let mut records: Vec<_> = page.ids.iter().map(Record::new).collect();
    for (record, version) in records.iter_mut().zip(page.versions.iter()) {
        record.revision.version = (!version.is_empty()).then(|| version.to_owned());
    }
    for (record, modified) in records.iter_mut().zip(&page.modified) {
        record.revision.modified = *modified;
    }
    for column in &page.columns {
        let spelled = |all: &Texts, make: fn(String) -> Value| {
            all.iter().map(|text| make(text.to_owned())).collect()
        };
        let values: Vec<Value> = match &column.data {
            ColumnData::Boolean(all) => all.iter().map(|flag| (*flag == 1).into()).collect(),
            ColumnData::Integer(all) => all.iter().copied().map(Value::Integer).collect(),
            ColumnData::Float(all) => all.iter().copied().map(Value::Float).collect(),
            ColumnData::Bytes(all) => all.iter().map(Value::from).collect(),
            ColumnData::Decimal(all) => spelled(all, Value::Decimal),
            ColumnData::Text(all) => spelled(all, Value::Text),
            ColumnData::Date(all) => spelled(all, Value::Date),
            ColumnData::Time(all) => spelled(all, Value::Time),
            ColumnData::Timestamp(all) => spelled(all, Value::Timestamp),
            ColumnData::Uuid(all) => spelled(all, Value::Uuid),
            ColumnData::Json(all) => spelled(all, Value::Json),
            ColumnData::Relation(all) => all.iter().cloned().map(Value::Relation).collect(),
            ColumnData::Collection(all) => {
                all.iter().map(|c| Collection(c.clone()).into()).collect()
            }
        };
        for (row, (record, value)) in records.iter_mut().zip(values).enumerate() {
            match column.marks.get(row) {
                Some(&ABSENT) => {}
                Some(&NULL) => record.values.set(&column.name, Value::Null),
                _ => record.values.set(&column.name, value),
            }
        }
    }
    records
}
