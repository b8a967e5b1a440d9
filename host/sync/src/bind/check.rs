//! Refuses a mapping that its table or its structure cannot serve.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::mapping::{ConflictPolicy, Deletes};
use esa_model::metadata::Structure;
use esa_model::names::{fold, suggest};
use esa_model::notes::Unmapped;
use esa_model::state::MappingState;
use esa_model::table::{ColumnInfo, OWN_KEY};

use super::{Binding, Source};
use crate::rules::Pair;

/// A baseline counts its slots in 16 bits.
const MOST_SLOTS: usize = 10_000;

/// Whether two pairs of one field would write the same part of it.
fn overlap(a: &Pair, b: &Pair) -> bool {
    let part = |pair: &Pair| {
        let pointer = pair.pointer.clone().unwrap_or_default();
        let embeds = pair.references().any(|reference| reference.embed.is_some());
        pointer.split_last().filter(|_| embeds).map(|(object, _)| object).unwrap_or(pointer)
    };
    a.pushes() && b.pushes() && part(a).overlaps(&part(b))
}

impl Binding<'_> {
    pub(super) fn check_pairs(
        &self,
        pairs: &[Pair],
        defaults: &[Unmapped],
        state: &MappingState,
    ) -> Result<()> {
        let (Structure { name: structure, operations, .. }, mapping) =
            (self.structure, self.mapping);
        let refuse = |keys: &[&str], message: String| Err(self.wrong(keys, message));
        if pairs.is_empty() || state.slots.len() > MOST_SLOTS {
            return refuse(&["fields"], format!("a mapping takes from 1 to {MOST_SLOTS} fields"));
        }
        let (mut columns, mut fields) = (HashMap::new(), HashMap::<_, Vec<&Pair>>::new());
        for pair in pairs {
            let (name, field) = (&pair.column.name, &pair.field.name);
            if let Some(other) = columns.insert(fold(name), field) {
                return refuse(
                    &["fields"],
                    format!(
                        "the fields `{other}` and `{field}` would both be the column `{name}`; \
                         give them columns of their own in `fields`"
                    ),
                );
            }
            let rivals = fields.entry(field).or_default();
            let rival = rivals.iter().find(|other| !field.is_empty() && overlap(pair, other));
            let rival = rival.map(|other| &other.column.name);
            rivals.push(pair);
            if let Some(other) = rival {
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
        let unfilled = |Source { field, .. }: &&Source| {
            let is_sent =
                fields.get(&field.name).is_some_and(|pairs| pairs.iter().any(|pair| pair.pushes()));
            field.required
                && field.settable_on_create
                && !is_sent
                && defaults.iter().all(|one| one.name != field.name)
        };
        match self.sources.iter().find(unfilled).filter(|_| mapping.create && operations.create) {
            Some(source) => refuse(
                &["fields"],
                format!(
                    "a new record of `{structure}` needs the field `{}`; map it, give it a value in \
                     `on_create.fields`, or set `create = false`",
                    source.name()
                ),
            ),
            None => Ok(()),
        }
    }

    /// Names a column that no new row would get. Once a mapping runs, that need not stop the rest.
    pub(super) fn check_columns(&self, pairs: &[Pair], warnings: &mut Vec<String>) -> Result<()> {
        let mapping = self.mapping;
        let is_filled = |column: &ColumnInfo| {
            let is_named = |name: &String| fold(name) == fold(&column.name);
            let fills = |pair: &Pair| {
                is_named(&pair.column.name) && (pair.pulls() || pair.default.is_some())
            };
            pairs.iter().any(fills)
                || mapping.hooks.initialise.iter().chain(&mapping.deleted_flag).any(is_named)
        };
        // A trigger may fill it.
        let table = self.existing.filter(|_| mapping.creates_rows() && !self.ties.has_triggers);
        let mut columns = table.into_iter().flat_map(|table| &table.columns);
        if let Some(ColumnInfo { name, .. }) =
            columns.find(|one| one.not_null && !one.has_default && !is_filled(one))
        {
            let message = format!(
                "a new row of `{}` needs the column `{name}`; map it, give it a value in \
                 `on_create.columns`, or set `create = false`",
                self.table
            );
            match self.stored {
                Some(_) => warnings.push(message),
                None => return Err(self.wrong(&["fields"], message)),
            }
        }
        Ok(())
    }
}
