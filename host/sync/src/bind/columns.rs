//! Decides which column goes with which field, and notices when either has gone.

use std::collections::HashMap;

use esa_model::convert::Spelling;
use esa_model::mapping::Direction;
use esa_model::metadata::Field;
use esa_model::names::{find_heading, fold, suggest};
use esa_model::state::{MappingState, Slot};
use esa_model::table::Column;

use super::{Binding, Checked};
use crate::rules::Pair;

impl Binding<'_> {
    fn field(&self, name: &str) -> Option<&Field> {
        find_heading(self.fields, |field| &field.name, name)
    }

    pub(super) fn listed_fields(&self) -> Checked<Vec<(String, &Field)>> {
        let resolve = |(column, wanted): (&String, &String)| {
            let field = self.field(wanted).ok_or_else(|| {
                let known = suggest(wanted, self.fields.iter().map(|field| &*field.name));
                let message = format!("`{}` has no field `{wanted}`; {known}", self.structure.name);
                self.wrong(&["fields", column], message)
            })?;
            Ok((column.clone(), field))
        };
        self.mapping.fields.iter().flatten().map(resolve).collect()
    }

    /// Every field under its own name, or the name that it had when it was first seen.
    pub(super) fn all_fields(&self, state: &MappingState) -> Checked<Vec<(String, &Field)>> {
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
            .filter_map(|slot| Some((&*self.field(&slot.field)?.name, slot)))
            .collect();
        let lost = |slot: &&Slot| {
            slot.active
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
            .filter_map(|column| Some((&*self.field(column)?.name, &**column)))
            .collect();
        let mut named = Vec::new();
        for field in self.fields {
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
            named.push((column.to_owned(), field));
        }
        Ok(named)
    }

    pub(super) fn pair(
        &self,
        column: &str,
        field: &Field,
        state: &mut MappingState,
    ) -> Checked<Pair> {
        let info = self.column_info(column);
        let name = info.map_or(column, |info| &info.name);
        let was_synced =
            state.slots.iter().any(|slot| slot.active && fold(&slot.column) == fold(name));
        if let Some(table) = self.existing.filter(|table| info.is_none() && !table.is_own()) {
            let known = suggest(name, table.columns.iter().map(|column| &*column.name));
            let message = format!("the table `{}` has no column `{name}`; {known}", self.table);
            return Err(self.wrong(&["fields", column], message));
        }
        if info.is_none() && was_synced && !self.confirmed {
            return Err(self.wrong(&["fields", column], format!(
                "the table `{}` no longer has the column `{name}`. If it was renamed, say so in \
                 `fields`; {} adds it again and fills it",
                self.table, self.confirm()
            )));
        }
        let typed = self.mapping.types.iter().find(|(typed, _)| fold(typed) == fold(name));
        let kind =
            typed.map(|(_, kind)| *kind).or(info.and_then(|info| info.kind)).unwrap_or(field.kind);

        // Only a slot that is in use has a baseline that is up to date with an existing column.
        let same = |slot: &Slot| {
            slot.active && info.is_some() && slot.kind == kind && fold(&slot.column) == fold(name)
        };
        // A field that has gone under its old name is this one, renamed.
        let is_field =
            |slot: &Slot| self.field(&slot.field).is_none_or(|known| known.name == field.name);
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
            });
            state.slots.len() - 1
        });
        state.slots[slot].field = field.name.clone();

        let direction = self.mapping.direction;
        let pulls = direction.pulls() && !info.is_some_and(|info| info.generated);
        let pushes = direction.pushes() && (field.settable_on_create || field.settable_on_update);
        let assigned = pulls && direction.pushes() && !pushes;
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
        Ok(Pair {
            column: Column {
                name: name.to_owned(),
                kind,
                slot,
                empty_is_null: field.empty_is_null,
            },
            field: field.clone(),
            flow: match (pulls, pushes) {
                (true, true) => Some(Direction::Both),
                (true, false) => Some(Direction::Pull),
                (false, true) => Some(Direction::Push),
                (false, false) => None,
            },
            not_null: info.is_some_and(|info| info.not_null),
            has_default: info.is_some_and(|info| info.has_default),
        })
    }
}
