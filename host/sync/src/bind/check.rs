//! Refuses a mapping that its table or its structure cannot serve.

use std::collections::HashMap;

use esa_model::mapping::{ConflictPolicy, Deletes};
use esa_model::metadata::{Field, Structure};
use esa_model::names::{fold, suggest};
use esa_model::state::MappingState;
use esa_model::table::OWN_KEY;

use super::{Binding, Checked};
use crate::rules::Pair;

/// A baseline counts its slots in 16 bits.
const MOST_SLOTS: usize = 10_000;

impl Binding<'_> {
    pub(super) fn check_pairs(&self, pairs: &[Pair], state: &MappingState) -> Checked<()> {
        let (Structure { name: structure, operations, .. }, mapping) =
            (self.structure, self.mapping);
        let refuse = |keys: &[&str], message: String| Err(self.wrong(keys, message));
        if pairs.is_empty() || state.slots.len() > MOST_SLOTS {
            return refuse(&["fields"], format!("a mapping takes from 1 to {MOST_SLOTS} fields"));
        }
        let (mut columns, mut fields) = (HashMap::new(), HashMap::new());
        for Pair { column, field, .. } in pairs {
            let (name, field) = (&column.name, &field.name);
            if let Some(other) = columns.insert(fold(name), field) {
                return refuse(
                    &["fields"],
                    format!(
                        "the fields `{other}` and `{field}` would both be the column `{name}`; \
                         give them columns of their own in `fields`"
                    ),
                );
            }
            if let Some(other) = fields.insert(field, name) {
                return refuse(
                    &["fields", name],
                    format!("`{other}` and `{name}` both map the field `{field}`"),
                );
            }
            if fold(name) == OWN_KEY && (self.existing.is_none() || mapping.fields.is_none()) {
                return refuse(
                    &["fields"],
                    format!(
                        "`{OWN_KEY}` is the table's own key; give the field `{field}` another column in `fields`"
                    ),
                );
            }
        }
        if let Some(unknown) =
            mapping.types.keys().find(|typed| !columns.contains_key(&fold(typed)))
        {
            let known = suggest(unknown, pairs.iter().map(|pair| &*pair.column.name));
            return refuse(
                &["types", unknown],
                format!("`{unknown}` is not a mapped column; {known}"),
            );
        }
        match self.existing {
            Some(table) if table.key.is_empty() => {
                return refuse(&[], format!("the table `{}` needs a primary key", self.table));
            }
            None if !mapping.creates_rows() && !mapping.table_gets_filled => {
                return refuse(
                    &[],
                    format!("there is no table `{}`, and no mapping would fill one", self.table),
                );
            }
            _ => {}
        }
        if mapping.conflict == ConflictPolicy::Newest && !self.structure.timestamped {
            return refuse(
                &["conflict"],
                format!("`newest` needs modification times, and `{structure}` has none"),
            );
        }
        if !mapping.direction.pushes() {
            return Ok(());
        }
        if !operations.create && !operations.update {
            return refuse(
                &["direction"],
                format!(
                    "`{structure}` cannot be written; give its grant `write = true`, or use `direction = \"pull\"`"
                ),
            );
        }
        if mapping.deletes == Deletes::Propagate && !operations.delete {
            return refuse(&["deletes"], format!("`{structure}` does not allow deleting"));
        }
        let unfilled = |field: &&Field| {
            field.required && field.settable_on_create && !fields.contains_key(&field.name)
        };
        match self.fields.iter().find(unfilled).filter(|_| mapping.create && operations.create) {
            Some(Field { name, .. }) => refuse(
                &["fields"],
                format!(
                    "a new record of `{structure}` needs the field `{name}`; map it, or set `create = false`"
                ),
            ),
            None => Ok(()),
        }
    }
}
