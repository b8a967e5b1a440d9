//! Foreign keys as relations. Their columns remain fields too.

use serde::Deserialize;

use crate::catalog::Entry;
use crate::column::Column;

/// A row of `foreign_keys.sql`.
#[derive(Deserialize)]
pub struct ForeignKey {
    name: String,
    target: u32,
    /// Each column with the one that it refers to.
    pairs: Vec<(String, String)>,
    alike: bool,
}

/// A foreign key whose columns spell the ID of a record.
pub struct Reference {
    pub name: String,
    /// The structure.
    pub target: String,
    /// In the order of the target's key.
    pub columns: Vec<usize>,
}

pub fn references<'e>(
    foreign: &[ForeignKey],
    columns: &[Column],
    entry: impl Fn(u32) -> Option<&'e Entry>,
) -> Vec<Reference> {
    let resolve = |key: &ForeignKey| {
        let target = entry(key.target).filter(|to| key.alike && to.key.len() == key.pairs.len())?;
        let place = |referenced: &String| {
            let (own, _) = key.pairs.iter().find(|(_, other)| other == referenced)?;
            columns.iter().position(|column| column.name == *own)
        };
        let name = match key.pairs.as_slice() {
            [(only, _)] => stem(only).map_or_else(|| format!("{only}_ref"), str::to_owned),
            _ => target.table.clone(),
        };
        let columns = target.key.iter().map(place).collect::<Option<_>>()?;
        Some(Reference { name, target: target.name(), columns })
    };
    let resolved: Vec<_> = foreign.iter().filter_map(|key| Some((key, resolve(key)?))).collect();
    let is_column = |name: &str| columns.iter().any(|column| column.name == name);
    let wanted: Vec<String> = resolved.iter().map(|(_, one)| one.name.clone()).collect();
    let mut all: Vec<Reference> = Vec::new();
    for (key, mut reference) in resolved {
        // Neither of two keeps a name that both want, or a mapping could come to mean the other.
        let rivals = wanted.iter().filter(|name| **name == reference.name).count();
        if rivals > 1 || is_column(&reference.name) {
            reference.name.clone_from(&key.name);
        }
        if !is_column(&reference.name) && all.iter().all(|other| other.name != reference.name) {
            all.push(reference);
        }
    }
    all
}

fn stem(column: &str) -> Option<&str> {
    let stem = ["_id", "_ID", "Id", "ID"].iter().find_map(|suffix| column.strip_suffix(suffix));
    stem.filter(|stem| !stem.is_empty())
}
