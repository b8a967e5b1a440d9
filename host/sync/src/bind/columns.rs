//! Decides which column goes with which field, and notices when either has gone.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::convert::Spelling;
use esa_model::mapping::Direction;
use esa_model::names::{find_heading, fold, suggest};
use esa_model::rule::FieldRule;
use esa_model::state::{MappingState, Slot};
use esa_model::table::ColumnInfo;

use super::Binding;
use super::shape::Place;
use super::source::Source;
use crate::rules::Pair;

/// A pair that has no slot or flow yet.
pub struct Draft {
    pub pair: Pair,
    pub spelling: Spelling,
    /// None if the column has no field.
    pub direction: Option<Direction>,
}

impl Binding<'_> {
    fn field(&self, name: &str) -> Option<&Source> {
        find_heading(self.sources, Source::name, name)
    }

    /// What the setting at `keys` names.
    pub(super) fn source(&self, name: &str, keys: &[&str]) -> Result<&Source> {
        self.field(name).ok_or_else(|| {
            let known = suggest(name, self.sources.iter().map(Source::name));
            self.wrong(keys, format!("`{}` has no field `{name}`; {known}", self.structure.name))
        })
    }

    /// None if esa is to add it.
    pub(super) fn known_column(&self, name: &str, keys: &[&str]) -> Result<Option<&ColumnInfo>> {
        match (self.column_info(name), self.existing) {
            (None, Some(table)) if !table.is_own() => {
                let known = suggest(name, table.columns.iter().map(|column| &*column.name));
                Err(self.wrong(
                    keys,
                    format!("the table `{}` has no column `{name}`; {known}", self.table),
                ))
            }
            (info, _) => Ok(info),
        }
    }

    /// A field's own direction, which the mapping's has to allow.
    pub(super) fn direction(
        &self,
        own: Option<Direction>,
        keys: &[&str],
    ) -> Result<Option<Direction>> {
        match (own, self.mapping.direction) {
            (None, wider) => Ok(Some(wider)),
            (Some(own), wider) if wider == Direction::Both || wider == own => Ok(Some(own)),
            _ => Err(self.wrong(
                &[keys, &["direction"]].concat(),
                "the mapping itself does not go that way".into(),
            )),
        }
    }

    pub(super) fn drafts(&self, state: &MappingState) -> Result<Vec<Draft>> {
        let rules = match &self.mapping.fields {
            Some(fields) => fields.clone().into_iter().collect(),
            None => self.all_fields(state)?,
        };
        let draft = |(column, rule): &(String, FieldRule)| {
            let keys = ["fields", column];
            let source = self.source(rule.field.as_ref().unwrap_or(column), &keys)?;
            self.known_column(column, &keys)?;
            let place = Place { table: self.existing, ties: self.ties, keys: &keys };
            let (pair, spelling) = self.shape(place, column, (source, true), rule, None)?;
            Ok(Draft { pair, spelling, direction: self.direction(rule.direction, &keys)? })
        };
        rules.iter().map(draft).collect()
    }

    /// Every field under its own name, or the name that it had when it was first seen.
    fn all_fields(&self, state: &MappingState) -> Result<Vec<(String, FieldRule)>> {
        let (structure, table) = (&self.structure.name, self.table);
        if self.existing.is_some_and(|table| !table.is_own()) {
            return Err(self.wrong(&[], format!(
                "esa did not create the table `{table}`, so the mapping has to say which columns \
                 it may use: add `fields = {{ COLUMN = \"FIELD\", … }}`"
            )));
        }
        let slot_of: HashMap<&str, &Slot> = state
            .slots
            .iter()
            .filter_map(|slot| Some((self.field(&slot.field)?.name(), slot)))
            .collect();
        let lost = |slot: &&Slot| {
            slot.active
                && !slot.field.is_empty()
                && self.field(&slot.field).is_none()
                && self.column_info(&slot.column).is_some()
        };
        if let Some(Slot { field, column, .. }) =
            state.slots.iter().find(lost).filter(|_| !self.confirmed)
        {
            return Err(self.wrong(&[], format!(
                "`{structure}` no longer has the field `{field}`. If it was renamed, map `{column}` to \
                 the new name in `fields`; if it was removed, {} leaves the column as it is",
                self.confirm()
            )));
        }
        // `types` may spell a new column's name more plainly than the field does.
        let typed_as: HashMap<&str, &str> = self
            .mapping
            .types
            .keys()
            .filter_map(|column| Some((self.field(column)?.name(), &**column)))
            .collect();
        let mut named = Vec::new();
        let children = self
            .mapping
            .collections
            .iter()
            .map(|(table, rule)| rule.field.as_ref().unwrap_or(table));
        let claimed: Vec<&str> =
            children.filter_map(|name| Some(self.field(name)?.name())).collect();
        for Source { field, relation, .. } in
            self.sources.iter().filter(|one| !claimed.contains(&one.name()))
        {
            let known = slot_of.get(&*field.name);
            let column = known
                .map(|slot| &*slot.column)
                .or(typed_as.get(&*field.name).copied())
                .unwrap_or(field.name.trim());
            // Otherwise an adapter could read any column by naming a new field after it.
            let reaches_further =
                known.is_none() && !state.slots.is_empty() && self.mapping.direction.pushes();
            if reaches_further && self.column_info(column).is_some() && !self.confirmed {
                return Err(self.wrong(&[], format!(
                    "`{structure}` has a new field `{column}`, and `{table}` already has such a column. \
                     To send its values to this system, run {}; to keep them, list the others in `fields`",
                    self.confirm()
                )));
            }
            // A column that holds the system's IDs goes on doing so when their structure is mapped.
            let is_translated = |relation: &esa_model::metadata::Relation| {
                self.tables_of(&relation.target).len() == 1
                    && known.is_none_or(|slot| slot.refers_to.is_some())
            };
            let ids = !relation.as_ref().is_some_and(is_translated);
            named.push((column.to_owned(), FieldRule { ids, ..FieldRule::named(&field.name) }));
        }
        Ok(named)
    }

    /// Gives a pair its slot and its flow.
    pub(super) fn enrol(
        &self,
        mut pair: Pair,
        direction: Option<Direction>,
        state: &mut MappingState,
    ) -> Result<Pair> {
        let (name, kind, field) = (&pair.column.name, pair.column.kind, &pair.field);
        let info = self.column_info(name).filter(|_| pair.column.is_real());
        let exists = info.is_some() || !pair.column.is_real();
        let was_synced =
            state.slots.iter().any(|slot| slot.active && fold(&slot.column) == fold(name));
        if !exists && was_synced && !self.confirmed {
            return Err(self.wrong(&["fields", name], format!(
                "the table `{}` no longer has the column `{name}`. If it was renamed, say so in \
                 `fields`; {} adds it again and fills it",
                self.table, self.confirm()
            )));
        }
        let refers_to = match pair.column.children() {
            Some(children) => Some(
                children
                    .columns
                    .iter()
                    .map(|column| fold(&column.name))
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            None => pair.references().next().map(|one| fold(&one.table)),
        };

        // Only a slot that is in use has a baseline that is up to date with an existing column.
        let same = |slot: &Slot| {
            slot.active
                && exists
                && slot.kind == kind
                && slot.refers_to == refers_to
                && fold(&slot.column) == fold(name)
        };
        // A field that has gone under its old name is this one, renamed.
        let is_field = |slot: &Slot| {
            self.field(&slot.field).is_none_or(|known| known.name() == field.name)
                && slot.field.is_empty() == field.name.is_empty()
        };
        let slot = state.slots.iter().position(|slot| same(slot) && is_field(slot));
        let slot = slot.unwrap_or_else(|| {
            let (column, field, spelling) = (name.to_owned(), String::new(), Spelling::default());
            state.slots.push(Slot {
                column,
                field,
                kind,
                active: false,
                assigned: false,
                spelling,
                refers_to: refers_to.clone(),
            });
            state.slots.len() - 1
        });
        state.slots[slot].field = field.name.clone();

        let (may_pull, may_push) =
            (direction.is_some_and(Direction::pulls), direction.is_some_and(Direction::pushes));
        let pulls = may_pull && !info.is_some_and(|info| info.generated);
        let pushes = may_push && (field.settable_on_create || field.settable_on_update);
        let assigned = pulls && may_push && !pushes;
        state.slots[slot].assigned = assigned;
        let clashes = |other: &Slot| {
            other.active
                && fold(&other.column) == fold(name)
                && (assigned || (pulls && other.assigned))
        };
        let rival = self.others.iter().find(|other| other.state.slots.iter().any(clashes));
        if let Some(rival) = rival.filter(|_| !was_synced && self.mapping.fields.is_none()) {
            return Err(self.wrong(&[], format!(
                "`{}` also has the column `{name}`, and one of the two systems assigns those values \
                 itself, so each would overwrite the other's; give the field a column of its own in `fields`",
                rival.system
            )));
        }
        (pair.column.slot, pair.flow) = (slot, Direction::of(pulls, pushes));
        Ok(pair)
    }
}
