//! Resolves a configured mapping against what the system offers and what the table has.

use esa_model::convert::{Formats, Spelling, share_marks};
use esa_model::mapping::{ConflictPolicy, Deletes, Direction, Mapping, Matching, System};
use esa_model::metadata::{Field, Structure};
use esa_model::names::{find, fold, suggest};
use esa_model::setting::SettingError;
use esa_model::state::{MappingState, Slot};
use esa_model::table::{Column, ColumnInfo, Layout, OWN_KEY, TableInfo};
use esa_model::value::Kind;
use xxhash_rust::xxh3::xxh3_64;

use crate::rules::{Pair, Rules};

/// Best match tries every subset of the identifying columns.
const MOST_BEST_MATCH_COLUMNS: usize = 6;
/// A baseline counts its slots in 16 bits.
const MOST_SLOTS: usize = 10_000;

/// All that a mapping is resolved from.
pub struct Binding<'a> {
    pub system: &'a System,
    pub table: &'a str,
    pub mapping: &'a Mapping,
    pub structure: &'a Structure,
    pub fields: &'a [Field],
    pub existing: Option<&'a TableInfo>,
    pub stored: Option<&'a MappingState>,
    /// The administrator has confirmed a change that would otherwise stop the run.
    pub confirmed: bool,
}

pub struct Bound {
    pub rules: Rules,
    pub state: MappingState,
    /// A hash of all that decides what a comparison finds.
    pub settings: u64,
}

type Checked<T> = Result<T, SettingError>;

impl Binding<'_> {
    pub fn bind(&self) -> Checked<Bound> {
        // A table that was dropped starts afresh.
        let mut state = self.existing.and(self.stored).cloned().unwrap_or_default();
        self.check_endpoint(&mut state)?;
        let named = match &self.mapping.fields {
            Some(_) => self.listed_fields()?,
            None => self.all_fields(&state)?,
        };
        let mut pairs = Vec::new();
        for (column, field) in named {
            pairs.push(self.pair(&column, field, &mut state)?);
        }
        for (index, slot) in state.slots.iter_mut().enumerate() {
            slot.active = pairs.iter().any(|pair| pair.column.slot == index);
        }
        self.check_pairs(&pairs, &state)?;
        let identify = self.identify(&pairs)?;

        let formats = Formats {
            decimal: self.mapping.formats.decimal.or(self.system.formats.decimal),
            date: self.mapping.formats.date.clone().or(self.system.formats.date.clone()),
        };
        let mut spellings: Vec<Spelling> =
            pairs.iter().map(|pair| state.slots[pair.column.slot].spelling.clone()).collect();
        spellings.iter_mut().for_each(|spelling| spelling.formats = formats.clone());
        share_marks(&mut spellings);

        let is_reused_key = |index: &usize| {
            let column = &pairs[*index].column.name;
            self.existing.is_some_and(|table| table.reuses_keys && table.key.contains(column))
        };
        let uses: Vec<_> = pairs.iter().map(|pair| (pair.column.slot, pair.flow)).collect();
        let Mapping { direction, deletes, conflict, create, matching, .. } = self.mapping;
        let settings = (&uses, &identify, &formats, &self.system.params);
        let settings =
            format!("{settings:?}{direction:?}{deletes:?}{conflict:?}{create}{matching:?}");
        let rules = Rules {
            layout: Layout {
                system: self.system.name.clone(),
                table: self.table.to_owned(),
                columns: pairs.iter().map(|pair| pair.column.clone()).collect(),
                flag: self.flag(&pairs)?,
            },
            structure: self.structure.clone(),
            mapping: self.mapping.clone(),
            stable_identity: !identify.iter().all(is_reused_key),
            pairs,
            spellings,
            identify,
            restore: false,
            pooled: false,
        };
        Ok(Bound { rules, state, settings: xxh3_64(settings.as_bytes()) })
    }

    fn wrong(&self, keys: &[&str], message: String) -> SettingError {
        let path = [&["systems", &self.system.name, "tables", self.table], keys].concat();
        SettingError::new(&path, message)
    }

    fn confirm(&self) -> String {
        format!("`esa sync {} --confirm`", self.system.name)
    }

    fn check_endpoint(&self, state: &mut MappingState) -> Checked<()> {
        let Structure { name, origin, .. } = self.structure;
        let places = self.system.allow.places().join(", ");
        let endpoint = format!("`{}` at `{places}` ({origin})", fold(name));
        if !state.endpoint.is_empty() && state.endpoint != endpoint && !self.confirmed {
            return Err(self.wrong(
                &[],
                format!(
                    "`{}` is linked to {}, and the configuration now points at {endpoint}. \
                 If these are the same records, run {}; if not, `esa detach {}` drops the links",
                    self.table,
                    state.endpoint,
                    self.confirm(),
                    self.system.name
                ),
            ));
        }
        if state.endpoint != endpoint {
            state.compared_under = None;
        }
        state.endpoint = endpoint;
        Ok(())
    }

    fn column_info(&self, name: &str) -> Option<&ColumnInfo> {
        find(&self.existing?.columns, |column| &column.name, name)
    }

    fn listed_fields(&self) -> Checked<Vec<(String, &Field)>> {
        let resolve = |(column, wanted): (&String, &String)| {
            let field = find(self.fields, |field| &field.name, wanted).ok_or_else(|| {
                let known = suggest(wanted, self.fields.iter().map(|field| &*field.name));
                let message = format!("`{}` has no field `{wanted}`; {known}", self.structure.name);
                self.wrong(&["fields", column], message)
            })?;
            Ok((column.clone(), field))
        };
        self.mapping.fields.iter().flatten().map(resolve).collect()
    }

    /// Every field under its own name, or the name that it had when it was first seen.
    fn all_fields(&self, state: &MappingState) -> Checked<Vec<(String, &Field)>> {
        let (structure, table) = (&self.structure.name, self.table);
        if self.existing.is_some_and(|table| !table.is_own()) {
            return Err(self.wrong(&[], format!(
                "esa did not create the table `{table}`, so the mapping has to say which columns \
                 it may use: add `fields = {{ COLUMN = \"FIELD\", … }}`"
            )));
        }
        let offered = |slot: &Slot| find(self.fields, |field| &field.name, &slot.field).is_some();
        let lost = |slot: &&Slot| {
            slot.active && !offered(slot) && self.column_info(&slot.column).is_some()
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
        let mut named = Vec::new();
        for field in self.fields {
            let known =
                state.slots.iter().rev().find(|slot| fold(&slot.field) == fold(&field.name));
            let column = known.map_or(field.name.trim(), |slot| &slot.column);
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

    fn pair(&self, column: &str, field: &Field, state: &mut MappingState) -> Checked<Pair> {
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
        let renamed = |slot: &Slot| find(self.fields, |field| &field.name, &slot.field).is_none();
        let slot = state.slots.iter().position(|slot| {
            same(slot) && (fold(&slot.field) == fold(&field.name) || renamed(slot))
        });
        let slot = slot.unwrap_or_else(|| {
            let (column, field, spelling) = (name.to_owned(), String::new(), Spelling::default());
            state.slots.push(Slot { column, field, kind, active: false, spelling });
            state.slots.len() - 1
        });
        state.slots[slot].field = field.name.clone();

        let direction = self.mapping.direction;
        let pulls = direction.pulls() && !info.is_some_and(|info| info.generated);
        let pushes = direction.pushes() && (field.settable_on_create || field.settable_on_update);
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

    fn check_pairs(&self, pairs: &[Pair], state: &MappingState) -> Checked<()> {
        let (Structure { name: structure, operations, .. }, mapping) =
            (self.structure, self.mapping);
        let refuse = |keys: &[&str], message: String| Err(self.wrong(keys, message));
        if pairs.is_empty() || state.slots.len() > MOST_SLOTS {
            return refuse(&["fields"], format!("a mapping takes from 1 to {MOST_SLOTS} fields"));
        }
        let (mut columns, mut fields) =
            (std::collections::HashMap::new(), std::collections::HashMap::new());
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
                    format!(
                        "there is no table `{}`, and no mapping would fill one",
                        self.table
                    ),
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

    fn identify(&self, pairs: &[Pair]) -> Checked<Vec<usize>> {
        let position = |name: &String| {
            pairs.iter().position(|pair| fold(&pair.column.name) == fold(name)).ok_or_else(|| {
                let known = suggest(name, pairs.iter().map(|pair| &*pair.column.name));
                self.wrong(&["identify"], format!("`{name}` is not a mapped column; {known}"))
            })
        };
        let identify: Vec<usize> = match &self.mapping.identify {
            Some(names) => names.iter().map(position).collect::<Checked<_>>()?,
            None => (0..pairs.len()).filter(|index| pairs[*index].field.identifying).collect(),
        };
        if self.mapping.matching == Matching::Best && identify.len() > MOST_BEST_MATCH_COLUMNS {
            let message =
                format!("best match takes at most {MOST_BEST_MATCH_COLUMNS} identifying columns");
            return Err(self.wrong(&["identify"], message));
        }
        Ok(identify)
    }

    fn flag(&self, pairs: &[Pair]) -> Checked<Option<String>> {
        let Some(flag) = &self.mapping.deleted_flag else { return Ok(None) };
        let info = self.column_info(flag);
        let fault = match info.map(|info| info.kind) {
            _ if pairs.iter().any(|pair| fold(&pair.column.name) == fold(flag)) => {
                "is mapped to a field"
            }
            None if self.existing.is_some_and(|table| !table.is_own()) => {
                "is not a column of the table"
            }
            Some(Some(kind)) if kind != Kind::Bool && kind != Kind::Int => {
                "is not a boolean column"
            }
            _ => return Ok(Some(info.map_or(flag, |info| &info.name).clone())),
        };
        Err(self.wrong(&["deleted_flag"], format!("`{flag}` {fault}")))
    }
}
