//! A record's mapped values as the adapter gave them, from a page or on its own.

use esa_model::fingerprint::hash;
use esa_model::page::{Column, Page};
use esa_model::record::Record;
use esa_model::value::{Owned, Value};

/// A page's column for each mapped field.
pub struct View<'a> {
    pub page: &'a Page,
    pub columns: Vec<Option<&'a Column>>,
}

impl<'a> View<'a> {
    pub fn new(page: &'a Page, fields: &[String]) -> Self {
        let by_name: std::collections::HashMap<_, _> =
            page.columns().iter().map(|column| (column.name(), column)).collect();
        let column =
            |field: &String| by_name.get(field.as_str()).copied().filter(|_| !field.is_empty());
        View { page, columns: fields.iter().map(column).collect() }
    }

    #[inline]
    pub fn values(&self, row: usize) -> impl Iterator<Item = Option<Value<'a>>> {
        self.columns.iter().map(move |column| column.and_then(|column| column.flat(row)))
    }

    /// Each record's [`digest`]. Column by column, the hashes do not wait for each other.
    pub fn digests(&self) -> Vec<u64> {
        let mut digests: Vec<u64> = self.page.ids().iter().map(start).collect();
        for column in &self.columns {
            for (row, digest) in digests.iter_mut().enumerate() {
                *digest = match column.and_then(|column| column.text(row)) {
                    Some(text) => hash(&text.into(), *digest),
                    None => add(*digest, column.and_then(|column| column.flat(row)).as_ref()),
                };
            }
        }
        digests
    }
}

pub fn values(record: Record, fields: &[String]) -> Vec<Option<Owned>> {
    let flat = record.values.into_iter().map(|named| (named.name, named.value.flatten()));
    let by_name: std::collections::HashMap<_, _> =
        flat.filter(|(name, _)| !name.is_empty()).collect();
    fields.iter().map(|field| by_name.get(field).cloned()).collect()
}

/// Stands for a record's ID and mapped values.
pub fn digest(id: &str, values: &[Option<Owned>]) -> u64 {
    values.iter().fold(start(id), |digest, value| add(digest, value.as_ref()))
}

fn start(id: &str) -> u64 {
    hash(&id.into(), 0)
}

#[inline]
fn add(digest: u64, value: Option<&Value>) -> u64 {
    value.map_or(digest.rotate_left(1) ^ 1, |value| hash(value, digest))
}
