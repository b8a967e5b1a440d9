//! Turns one entry of `fields` into a pair: its type, its spelling, and what it refers to.

use anyhow::Result;
use esa_model::convert::{Formats, Mark, Spelling};
use esa_model::json::Pointer;
use esa_model::mapping::Mapping;
use esa_model::metadata::Field;
use esa_model::names::{find, fold, suggest};
use esa_model::rule::FieldRule;
use esa_model::table::{Column, ColumnInfo, Form, OWN_KEY, TableInfo, Ties};
use esa_model::value::{Kind, Value};

use super::Binding;
use super::source::{Source, plain_field};
use crate::rules::{Items, Pair, Reference, ValueTable, Wire};

/// The table that has an entry's column: the mapping's own, or a child table.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub table: Option<&'a TableInfo>,
    pub ties: &'a Ties,
    /// Leads from the mapping to the entry.
    pub keys: &'a [&'a str],
}

impl Place<'_> {
    fn foreign(&self, column: &str) -> Option<&String> {
        self.ties.foreign_keys.iter().find(|tie| tie.column == column).map(|tie| &tie.table)
    }

    pub fn column(&self, name: &str) -> Option<&ColumnInfo> {
        find(&self.table?.columns, |column| &column.name, name)
    }
}

/// A key is kept as its table spells it, so that a foreign key matches it.
fn as_key(kind: Option<Kind>) -> Kind {
    match kind {
        Some(kind @ (Kind::Int | Kind::Bytes)) => kind,
        _ => Kind::Text,
    }
}

fn kind_of(value: &Value) -> Kind {
    match value {
        Value::Bool(_) => Kind::Bool,
        Value::Int(_) => Kind::Int,
        _ => Kind::Text,
    }
}

/// The formats that apply to a field. One that has a type needs few.
fn formats_for(kind: Kind, all: Formats) -> Formats {
    match kind {
        Kind::Text => all,
        _ => Formats {
            decimal: Some(Mark::Point),
            timestamp: all
                .timestamp
                .clone()
                .filter(|_| kind != Kind::Timestamp && all.counts_time()),
            zone: all.zone,
            ..Formats::default()
        },
    }
}

/// The type in which an untyped field, or a JSON member that nobody declares, is written.
fn member_kind(pair: &Pair, rule: &FieldRule, formats: &Formats) -> Kind {
    match (&pair.reference, rule.values.first(), pair.column.kind) {
        (Some(reference), ..) => reference.by.as_ref().map_or(Kind::Text, |by| by.kind),
        (_, Some((_, codes)), _) => codes.0.first().map_or(Kind::Text, kind_of),
        (.., Kind::Timestamp) if formats.counts_time() => Kind::Int,
        (.., Kind::Bool) if formats.boolean.is_some() => Kind::Text,
        (.., Kind::Decimal | Kind::Float) if rule.formats.decimal.is_some() => Kind::Text,
        (.., Kind::Date | Kind::Time | Kind::Timestamp | Kind::Uuid) => Kind::Text,
        (.., kind) => kind,
    }
}

impl Binding<'_> {
    fn wrong_at(&self, place: Place, key: &str, message: String) -> anyhow::Error {
        self.wrong(&[place.keys, &[key]].concat(), message)
    }

    /// `member` names the source in a child's object, where it is one. The source is `declared` if
    /// the adapter gave its type.
    pub(super) fn shape(
        &self,
        place: Place,
        column: &str,
        (source, declared): (&Source, bool),
        rule: &FieldRule,
        member: Option<&str>,
    ) -> Result<(Pair, Spelling)> {
        let wrong = |key, message: &str| self.wrong_at(place, key, message.to_owned());
        let info = place.column(column);
        let name = info.map_or(column, |info| &info.name);
        let pointer = (rule.pointer.as_deref())
            .map(|text| {
                Pointer::parse(text).ok_or_else(|| wrong("pointer", "a pointer starts with `/`"))
            })
            .transpose()?;
        if pointer.is_some() && !matches!(source.wire, Wire::Field(Kind::Json | Kind::Text)) {
            return Err(wrong("pointer", "a pointer needs a field that holds JSON"));
        }
        let reference = self.reference(place, name, source, rule)?;
        let typed = self
            .mapping
            .types
            .iter()
            .find(|(typed, _)| member.is_none() && fold(typed) == fold(name));
        let given = typed.map(|(_, kind)| *kind).or(info.and_then(|info| info.kind));
        let is_many = source.relation.as_ref().map(|relation| relation.multiple);
        let is_set = is_many.unwrap_or(reference.is_some() && given == Some(Kind::Json));
        let kind = match &reference {
            _ if is_set && !matches!(given, None | Some(Kind::Json | Kind::Text)) => {
                return Err(wrong(
                    "",
                    "it holds several references, so it needs a JSON or array column, or a table in `collections`",
                ));
            }
            _ if is_set => Kind::Json,
            Some(reference) => as_key(given.or(Some(reference.key.kind))),
            None if rule.stored_uuid.is_some() => Kind::Text,
            None if pointer.is_some() || !rule.values.is_empty() => given.unwrap_or(Kind::Text),
            None => given.unwrap_or(source.field.kind),
        };
        let form = if is_set { Form::Set } else { Form::Plain };
        let empty_is_null = source.field.empty_is_null && pointer.is_none();
        let mut pair = Pair {
            wire: source.wire.clone(),
            not_null: info.is_some_and(|info| info.not_null),
            has_default: info.is_some_and(|info| info.has_default),
            stored_uuid: rule.stored_uuid,
            foreign: place.foreign(name).filter(|_| !rule.ids).cloned(),
            reference,
            ..Pair::new(
                Column { form, empty_is_null, ..Column::new(name, kind) },
                source.field.clone(),
            )
        };
        let formats = rule.formats.or(&self.mapping.formats).or(&self.system.formats);
        if let Some((key, why)) = rule.formats.fault() {
            return Err(self.wrong(&[place.keys, &["formats", key]].concat(), why));
        }
        if pointer.is_some() || !declared {
            let kind = member_kind(&pair, rule, &formats);
            pair.field =
                Field { kind, required: false, identifying: false, max_length: None, ..pair.field };
        } else if source.field.untyped && member.is_none() && !is_set && kind != Kind::Bytes {
            pair.field.kind = member_kind(&pair, rule, &formats);
            pair.wire = Wire::Field(pair.field.kind);
        }
        pair.pointer = match member {
            Some(member) => Some(pointer.unwrap_or_default().inside(member)),
            None => pointer,
        };
        if [!rule.values.is_empty(), rule.stored_uuid.is_some(), pair.reference.is_some() || is_set]
            .iter()
            .filter(|is| **is)
            .count()
            > 1
        {
            return Err(wrong(
                "",
                "a column takes only one of `values`, `stored_uuid` and a reference",
            ));
        }
        if !rule.values.is_empty() {
            let table = ValueTable::new(&rule.values, kind, pair.field.kind);
            pair.values = Some(table.map_err(|why| wrong("values", &why))?);
        }
        if is_set {
            let reference = pair.reference.take();
            let kind = reference.as_ref().map_or(Kind::Text, |reference| reference.key.kind);
            let by = reference.as_ref().and_then(|reference| reference.by.as_ref());
            let field = plain_field(&pair.field.name, by.map_or(Kind::Text, |by| by.kind));
            let item = Pair { reference, ..Pair::new(Column::new(name, kind), field) };
            pair.items = Some(Items { pairs: vec![(item, Spelling::default())], bare: true });
        }
        let mut spelling = Spelling::default();
        spelling.formats = formats_for(pair.field.kind, formats);
        Ok((pair, spelling))
    }

    /// This system's mapping of a table.
    fn mapping_of(&self, table: &str) -> Option<(&String, &Mapping)> {
        self.system.tables.iter().find(|(mapped, _)| fold(mapped) == fold(table))
    }

    /// The tables that this system maps a structure to.
    pub(super) fn tables_of(&self, structure: &str) -> Vec<&String> {
        let is_it = |(table, mapping): &(&String, &Mapping)| {
            fold(mapping.structure.as_ref().unwrap_or(table)) == fold(structure)
        };
        self.system.tables.iter().filter(is_it).map(|(table, _)| table).collect()
    }

    /// The table whose key a column holds, as it is said, or as a relation or a foreign key implies.
    fn target(
        &self,
        place: Place,
        column: &str,
        source: &Source,
        rule: &FieldRule,
    ) -> Result<Option<String>> {
        let foreign = place.foreign(column);
        Ok(match (&rule.table, &source.relation, foreign) {
            _ if rule.ids => None,
            (Some(table), ..) => Some(table.clone()),
            (None, _, Some(table)) if rule.by.is_some() => Some(table.clone()),
            (None, Some(relation), _) => match self.tables_of(&relation.target).as_slice() {
                [only] => Some((*only).clone()),
                several => {
                    let (name, target) = (&relation.name, &relation.target);
                    let advice = if several.is_empty() {
                        "map that to a table"
                    } else {
                        "name one of its tables in `table`"
                    };
                    return Err(self.wrong_at(place, "", format!(
                        "`{name}` refers to `{target}`; {advice}, or look the row up with `table` and `by`, \
                         or keep the system's own IDs with `ids = true`"
                    )));
                }
            },
            // Unless that table's keys are the system's own, its IDs would point at the wrong rows.
            (None, None, Some(table)) if rule.values.is_empty() => {
                let Some((table, mapping)) = self.mapping_of(table) else { return Ok(None) };
                let key = self.store.table(table)?.map(|info| info.key).unwrap_or_default();
                let is_key = |column: &String| key.iter().any(|part| fold(part) == fold(column));
                (!mapping.fields.iter().flat_map(|fields| fields.keys()).any(is_key))
                    .then(|| table.clone())
            }
            (None, None, _) => None,
        })
    }

    fn reference(
        &self,
        place: Place,
        column: &str,
        source: &Source,
        rule: &FieldRule,
    ) -> Result<Option<Reference>> {
        let wrong = |key, message: String| self.wrong_at(place, key, message);
        let Some(table) = self.target(place, column, source, rule)? else {
            return match rule.by.is_some() || rule.embed.is_some() {
                true => Err(wrong("", "say which table it refers to: `table = \"NAME\"`".into())),
                false => Ok(None),
            };
        };
        let mapped = self.mapping_of(&table).map(|(name, _)| name);
        let info = self.store.table(&table)?;
        if mapped.is_none() && (rule.by.is_none() || info.is_none()) {
            let known = suggest(&table, self.system.tables.keys().map(String::as_str));
            return Err(wrong(
                "table",
                match info {
                    Some(_) => format!(
                        "this system does not map `{table}`, so its records' IDs lead to no row; map it, or name the column to look up in `by`"
                    ),
                    None => format!("there is no table `{table}`; {known}"),
                },
            ));
        }
        // A table that this system is about to create may have any column.
        let column = |key, name: &str| match &info {
            None => Ok(Column::new(name, if name == OWN_KEY { Kind::Int } else { Kind::Text })),
            Some(info) => match find(&info.columns, |column| &column.name, name) {
                Some(found) => Ok(Column::new(&found.name, found.kind.unwrap_or(Kind::Text))),
                None => {
                    let known = suggest(name, info.columns.iter().map(|column| &*column.name));
                    Err(wrong(key, format!("the table `{table}` has no column `{name}`; {known}")))
                }
            },
        };
        let key = match info.as_ref().map(|info| info.key.as_slice()) {
            None => column("table", OWN_KEY)?,
            Some([only]) => column("table", only)?,
            Some(_) => {
                return Err(wrong(
                    "table",
                    format!("a reference needs `{table}` to have a primary key of one column"),
                ));
            }
        };
        if rule.embed.is_some() && rule.pointer.is_none() {
            return Err(wrong(
                "embed",
                "`embed` needs a `pointer` to the member that identifies the object".into(),
            ));
        }
        let embedded = |(name, member): (&String, &String)| {
            let mapping = self.mapping_of(&table).map(|(_, mapping)| mapping);
            let mut rules = mapping.iter().flat_map(|mapping| mapping.fields.iter().flatten());
            let field = rules
                .find(|(own, _)| fold(own) == fold(name))
                .and_then(|(_, rule)| rule.field.as_ref())
                .unwrap_or(name);
            if mapping.is_some_and(|mapping| {
                mapping.hooks.is_exported.iter().any(|one| fold(one) == fold(field))
            }) {
                return Err(wrong(
                    "embed",
                    format!(
                        "a hook decides whether `{name}` is exported, so it cannot be embedded"
                    ),
                ));
            }
            Ok((column("embed", name)?, member.clone()))
        };
        Ok(Some(Reference {
            key: Column { kind: as_key(Some(key.kind)), ..key },
            by: rule.by.as_ref().map(|by| column("by", by)).transpose()?,
            embed: rule
                .embed
                .as_ref()
                .map(|embed| embed.iter().map(embedded).collect::<Result<_>>())
                .transpose()?,
            postponable: source.relation.as_ref().is_none_or(|relation| relation.postponable)
                && source.field.settable_on_update,
            table: mapped.unwrap_or(&table).clone(),
        }))
    }
}
