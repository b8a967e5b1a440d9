//! Resolves a configured mapping against what the system offers and what the table has.

mod check;
mod collections;
mod columns;
mod extras;
mod losses;
mod shape;
mod source;

use anyhow::Result;
use esa_model::convert::{Spelling, share_marks};
use esa_model::filter::Filter;
use esa_model::mapping::{Mapping, Matching, System};
use esa_model::metadata::Structure;
use esa_model::names::{find, fold, suggest};
use esa_model::setting::SettingError;
use esa_model::state::MappingState;
use esa_model::store::{Store, StoredMapping};
use esa_model::table::{ColumnInfo, Layout, TableInfo, Ties};
use esa_model::value::Kind;
use xxhash_rust::xxh3::xxh3_64;

use self::columns::Draft;
pub use self::losses::losses;
pub use self::source::Source;
use crate::rules::{Pair, Rules, Wire};

/// Best match tries every subset of the identifying columns.
const MOST_BEST_MATCH_COLUMNS: usize = 6;

/// All that a mapping is resolved from.
pub struct Binding<'a> {
    pub system: &'a System,
    pub table: &'a str,
    pub mapping: &'a Mapping,
    pub structure: &'a Structure,
    pub sources: &'a [Source],
    /// For the other tables that the mapping names.
    pub store: &'a dyn Store,
    pub existing: Option<&'a TableInfo>,
    pub ties: &'a Ties,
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
    /// What will work, and may disappoint.
    pub warnings: Vec<String>,
}

impl Binding<'_> {
    pub fn bind(&self) -> Result<Bound> {
        // A table that was dropped starts afresh.
        let mut state = self.existing.and(self.stored).cloned().unwrap_or_default();
        self.check_endpoint(&mut state)?;
        let (mut drafts, mut warnings) = (self.drafts(&state)?, Vec::new());
        for (table, rule) in &self.mapping.collections {
            let (pair, spelling) =
                (self.collection(table, rule, &mut warnings)?, Spelling::default());
            drafts.push(Draft {
                pair,
                spelling,
                direction: self.direction(rule.direction, &["collections", table])?,
            });
        }
        self.add_column_defaults(&mut drafts)?;
        self.add_hooks(&mut drafts)?;
        let (mut pairs, mut spellings) = (Vec::new(), Vec::new());
        for Draft { pair, spelling, direction } in drafts {
            let pair = pairs.push_mut(self.enrol(pair, direction, &mut state)?);
            spellings.push_mut(state.slots[pair.column.slot].spelling.clone()).formats =
                spelling.formats;
        }
        for (index, slot) in state.slots.iter_mut().enumerate() {
            slot.active = pairs.iter().any(|pair| pair.column.slot == index);
        }
        let defaults = self.field_defaults(&pairs)?;
        self.check_pairs(&pairs, &defaults, &state)?;
        self.check_columns(&pairs, &mut warnings)?;
        let identify = self.identify(&pairs)?;
        share_marks(&mut spellings);

        if self.mapping.filter.is_some()
            && self.mapping.match_outside_filter.is_none()
            && self.mapping.creates_rows()
            && !identify.is_empty()
        {
            return Err(self.wrong(&["filter"], "say whether a record may be matched to a row outside the filter: \
                `match_outside_filter = true` if such rows are only old or inactive, and `false` if they are \
                somebody else's, and the record should get a row of its own".into()));
        }
        let is_reused_key = |index: &usize| {
            let column = &pairs[*index].column.name;
            self.existing.is_some_and(|table| table.reuses_keys && table.key.contains(column))
        };
        let uses: Vec<_> = pairs.iter().map(|pair| (pair.column.slot, pair.flow)).collect();
        let Mapping {
            direction,
            deletes,
            conflict,
            create,
            matching,
            fields,
            collections,
            hooks,
            ..
        } = self.mapping;
        let (filter, formats) = (self.filter()?, self.mapping.formats.or(&self.system.formats));
        let component = self.system.hooks.as_ref().filter(|_| !hooks.is_empty());
        let settings = (
            &uses,
            &identify,
            &formats,
            &self.system.params,
            fields,
            collections,
            (&filter, self.mapping.match_outside_filter),
            hooks,
            component,
        );
        let settings =
            format!("{settings:?}{direction:?}{deletes:?}{conflict:?}{create}{matching:?}");
        let mut fields: Vec<_> = pairs
            .iter()
            .map(|pair| match pair.wire {
                Wire::Field(kind) => esa_model::metadata::Field { kind, ..pair.field.clone() },
                _ => source::plain_field(&pair.field.name, Kind::Json),
            })
            .collect();
        fields.extend(self.hook_fields()?);
        let unmapped = self.sources.iter().filter(|source| {
            let is_direct = |pair: &Pair| pair.field.name == source.name() && pair.is_direct();
            source.field.settable_on_create && !pairs.iter().any(is_direct)
        });
        let references = pairs.iter().flat_map(Pair::references).map(|reference| &reference.table);
        let parents = references.chain(self.ties.foreign_keys.iter().map(|tie| &tie.table));
        let rules = Rules {
            unmapped: unmapped
                .map(|source| (source.name().to_owned(), source.wire.clone()))
                .collect(),
            parents: parents.map(|table| fold(table)).collect(),
            is_direct: hooks.is_empty() && pairs.iter().all(Pair::is_direct),
            fields,
            defaults,
            layout: Layout {
                system: self.system.name.clone(),
                table: self.table.to_owned(),
                columns: pairs.iter().map(|pair| pair.column.clone()).collect(),
                flag: self.flag(&pairs)?,
                filter,
            },
            structure: self.structure.clone(),
            mapping: self.mapping.clone(),
            stable_identity: !identify.iter().all(is_reused_key),
            pairs,
            spellings,
            identify,
            is_linked: self.existing.and(self.stored).is_some(),
            restore: false,
            upserts: false,
            pooled: false,
        };
        Ok(Bound { rules, state, settings: xxh3_64(settings.as_bytes()), warnings })
    }

    fn wrong(&self, keys: &[&str], message: String) -> anyhow::Error {
        let path = [&["systems", &self.system.name, "tables", self.table], keys].concat();
        SettingError::new(&path, message).into()
    }

    fn filter(&self) -> Result<Option<Filter>> {
        let Some(condition) = &self.mapping.filter else { return Ok(None) };
        let params = self.mapping.filter_params.iter().chain(&self.system.filter_params);
        let params: Vec<_> =
            params.map(|(name, values)| (name.as_str(), values.0.as_slice())).collect();
        let filter =
            Filter::parse(condition, &params).map_err(|why| self.wrong(&["filter"], why))?;
        match self
            .existing
            .map(|_| self.store.filter_fault(self.table, &filter))
            .transpose()?
            .flatten()
        {
            Some(why) => {
                Err(self.wrong(&["filter"], format!("the database refuses the filter: {why}")))
            }
            None => Ok(Some(filter)),
        }
    }

    fn confirm(&self) -> String {
        format!("`esa sync {} --confirm`", self.system.name)
    }

    fn check_endpoint(&self, state: &mut MappingState) -> Result<()> {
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

    fn identify(&self, pairs: &[Pair]) -> Result<Vec<usize>> {
        let position = |name: &String| {
            pairs.iter().position(|pair| fold(&pair.column.name) == fold(name)).ok_or_else(|| {
                let known = suggest(name, pairs.iter().map(|pair| &*pair.column.name));
                self.wrong(&["identify"], format!("`{name}` is not a mapped column; {known}"))
            })
        };
        let identify: Vec<usize> = match &self.mapping.identify {
            Some(names) => names.iter().map(position).collect::<Result<_>>()?,
            None => (0..pairs.len()).filter(|index| pairs[*index].field.identifying).collect(),
        };
        if self.mapping.matching == Matching::Best && identify.len() > MOST_BEST_MATCH_COLUMNS {
            let message =
                format!("best match takes at most {MOST_BEST_MATCH_COLUMNS} identifying columns");
            return Err(self.wrong(&["identify"], message));
        }
        Ok(identify)
    }

    fn flag(&self, pairs: &[Pair]) -> Result<Option<String>> {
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
