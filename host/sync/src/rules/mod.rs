//! A mapping once its names are resolved: what the planner decides by.

mod pair;
mod value_table;
mod wire;

use esa_model::convert::Spelling;
use esa_model::link::Row;
use esa_model::mapping::Mapping;
use esa_model::metadata::{Field, Structure};
use esa_model::notes::Unmapped;
use esa_model::record::{Datum, NamedValue, Problem, Scalar};
use esa_model::table::{Form, Layout};
use esa_model::value::Value;

pub use pair::{Items, Pair, Reference};
pub use value_table::ValueTable;
pub use wire::Wire;

#[derive(Clone, Debug)]
pub struct Rules {
    pub layout: Layout,
    pub structure: Structure,
    pub mapping: Mapping,
    pub pairs: Vec<Pair>,
    /// For each pair.
    pub spellings: Vec<Spelling>,
    /// What is read of a record: each pair's field, which is nameless if it has none, and then those
    /// that only hooks see.
    pub fields: Vec<Field>,
    /// The fields that a new record can have, and that no column has as they are. Undo keeps their values.
    pub unmapped: std::collections::HashMap<String, Wire>,
    /// For a new record's fields that would otherwise be empty.
    pub defaults: Vec<Unmapped>,
    /// The pairs that match unlinked records.
    pub identify: Vec<usize>,
    /// What agrees in those is the same thing, and not a new one that was given an old number.
    pub stable_identity: bool,
    /// Tables that this one's rows refer to, whose mappings should run first.
    pub parents: Vec<String>,
    /// Every value gets from its field to its column by conversion alone.
    pub is_direct: bool,
    /// Its table exists, and has been synced with this system.
    pub is_linked: bool,
    /// A one-way mapping overwrites all that differs, not only what its source changed.
    pub restore: bool,
    /// It imports items that are known by their identifying values alone.
    pub upserts: bool,
    /// Flagging is the pool's decision, not this mapping's.
    pub pooled: bool,
}

impl Rules {
    /// Where a row has its flag.
    pub fn flag(&self) -> Option<usize> {
        self.layout.flag.as_ref().map(|_| self.pairs.len())
    }

    /// Whether a row fails the mapping's filter.
    pub fn excludes(&self, row: &Row) -> bool {
        self.layout.filter.is_some() && row.0.last() != Some(&Value::Bool(true))
    }

    pub fn index_of(&self, slot: usize) -> Option<usize> {
        self.pairs.iter().position(|pair| pair.column.slot == slot)
    }

    /// The pairs that have no column, as a hook works their values out from the row.
    pub fn computed(&self) -> impl Iterator<Item = (usize, &Pair)> {
        self.pairs.iter().enumerate().filter(|(_, pair)| pair.column.form == Form::Computed)
    }

    /// Whether a new table can be filled straight from a listing.
    pub fn streams(&self) -> bool {
        self.mapping.hooks.is_empty()
            && self.pairs.iter().all(|pair| pair.pulls() && pair.default.is_none())
    }

    pub fn field_names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    /// Each field that the adapter is asked for, once.
    pub fn wanted(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let names = self.fields.iter().map(|field| &field.name);
        names.filter(|name| !name.is_empty() && seen.insert(*name)).cloned().collect()
    }

    /// A value that goes to its field without passing through a column.
    pub fn verbatim(
        &self,
        Unmapped { name, kind, value }: Unmapped,
    ) -> Result<NamedValue, Problem> {
        let wire = self.unmapped.get(&name).filter(|wire| !matches!(wire, Wire::Field(_)));
        let value = wire.unwrap_or(&Wire::Field(kind)).datum(value);
        Ok(NamedValue { value: value.map_err(|why| Problem::in_field(&name, why))?, name })
    }

    /// A direct pair's value as it is sent.
    pub fn outward(&self, index: usize, value: &Value) -> Result<NamedValue, Problem> {
        let Pair { field, .. } = &self.pairs[index];
        let value = self.pairs[index].outward(value, &self.spellings[index])?;
        let value = Datum::Scalar(Scalar { kind: field.kind, value });
        Ok(NamedValue { name: field.name.clone(), value })
    }
}
