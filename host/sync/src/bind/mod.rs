//! Resolves a configured mapping against what the system offers and what the table has.

mod check;
mod columns;

use esa_model::convert::{Formats, Spelling, share_marks};
use esa_model::mapping::{Mapping, Matching, System};
use esa_model::metadata::{Field, Structure};
use esa_model::names::{find, fold, suggest};
use esa_model::setting::SettingError;
use esa_model::state::MappingState;
use esa_model::store::StoredMapping;
use esa_model::table::{ColumnInfo, Layout, TableInfo};
use esa_model::value::Kind;
use xxhash_rust::xxh3::xxh3_64;

use crate::rules::{Pair, Rules};

/// Best match tries every subset of the identifying columns.
const MOST_BEST_MATCH_COLUMNS: usize = 6;

/// All that a mapping is resolved from.
pub struct Binding<'a> {
    pub system: &'a System,
    pub table: &'a str,
    pub mapping: &'a Mapping,
    pub structure: &'a Structure,
    pub fields: &'a [Field],
    pub existing: Option<&'a TableInfo>,
    pub stored: Option<&'a MappingState>,
    /// Other systems' mappings of the table.
    pub others: &'a [StoredMapping],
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
        let is_mapped = |field: &&Field| pairs.iter().any(|pair| pair.field.name == field.name);
        let unmapped =
            self.fields.iter().filter(|field| field.settable_on_create && !is_mapped(field));
        let rules = Rules {
            unmapped: unmapped.map(|field| field.name.clone()).collect(),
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
