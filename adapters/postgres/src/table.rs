//! A table that can be synced: its fields, its relations and the SQL for its key.

use esa_sdk::{Field, Relation};

use crate::column::Column;
use crate::relations::Reference;
use crate::wire::Statement;

pub struct Table {
    pub oid: u32,
    /// Its name as SQL.
    pub sql: String,
    /// Its rows as SQL, under the name `t`.
    pub from: String,
    pub columns: Vec<Column>,
    /// Indexes of `columns`.
    pub key: Vec<usize>,
    pub references: Vec<Reference>,
    pub send_serials: bool,
}

impl Table {
    pub fn key_columns(&self) -> impl ExactSizeIterator<Item = &Column> {
        self.key.iter().map(|place| &self.columns[*place])
    }

    /// The key's values, as a list in SQL.
    pub fn key_list(&self) -> String {
        list(self.key_columns().map(Column::value))
    }

    /// SQL that compares a row's key with these parts of an ID.
    pub fn key_is(&self, operator: &str, parts: &[String], statement: &mut Statement) -> String {
        let bind =
            |(column, part): (&Column, &String)| column.parsed(&statement.bind(part.clone()));
        let values = list(self.key_columns().zip(parts).map(bind));
        format!("({}) {operator} ({values})", self.key_list())
    }

    /// Whether a write may set it. A number that did not come from the column's sequence could make
    /// one of the application's own inserts fail later.
    fn is_ours(&self, column: &Column, is_key: bool) -> bool {
        let is_numbered = column.identity || is_key && column.sequence.is_some();
        !column.generated && (!is_numbered || self.send_serials)
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |(place, column): (usize, &Column)| {
            let is_key = self.key.contains(&place);
            let is_ours = self.is_ours(column, is_key);
            // Either the field or the relation will do.
            let is_related = self.references.iter().any(|one| one.columns.contains(&place));
            Field {
                required: column.is_required() && column.may_insert && !is_related,
                identifying: is_key,
                settable_on_create: is_ours && column.may_insert,
                settable_on_update: is_ours && column.may_update && !is_key,
                max_length: column.ty.longest(),
                ..Field::new(&column.name, column.ty.kind())
            }
        };
        self.columns.iter().enumerate().map(field).collect()
    }

    /// None is required, as a mapping may fill its columns through their fields instead.
    pub fn relations(&self) -> Vec<Relation> {
        let relation = |reference: &Reference| Relation {
            postponable: reference.columns.iter().any(|place| !self.columns[*place].not_null),
            ..Relation::new(&reference.name, &reference.target)
        };
        self.references.iter().map(relation).collect()
    }
}

pub fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
