//! The structure that a payload is offered as, and how its records get their IDs.

use std::borrow::Cow;
use std::fmt::Write;

use anyhow::Result;
use esa_model::convert::{self, Spelling};
use esa_model::json::Pointer;
use esa_model::mapping::Mapping;
use esa_model::metadata::{Field, Structure};
use esa_model::names::{find, find_heading, fold, suggest};
use esa_model::process::{Format, Process};
use esa_model::store::Store;
use esa_model::value::{Kind, Value};

use crate::payload::{Given, Shape};

pub struct Offer {
    pub structure: Structure,
    pub fields: Vec<Field>,
    identity: Vec<Identifying>,
}

struct Identifying {
    /// Among the offer's fields.
    field: usize,
    pointer: Option<Pointer>,
    kind: Kind,
    spelling: Spelling,
    /// Each code of a value table, with the column's value.
    codes: Vec<(String, String)>,
}

/// A field that a mapping reads.
struct Use<'a> {
    field: &'a str,
    column: Option<&'a str>,
    pointer: Option<&'a str>,
    /// It is taken apart further.
    is_nested: bool,
}

fn uses(mapping: &Mapping) -> Vec<Use<'_>> {
    let whole = |field, is_nested| Use { field, column: None, pointer: None, is_nested };
    let fields = mapping.fields.iter().flatten().map(|(column, rule)| Use {
        field: rule.field.as_deref().unwrap_or(column),
        column: Some(column),
        pointer: rule.pointer.as_deref(),
        is_nested: rule.pointer.is_some() || rule.embed.is_some(),
    });
    let collections = mapping.collections.iter();
    let collections =
        collections.map(|(table, rule)| whole(rule.field.as_deref().unwrap_or(table), true));
    let read = mapping.hooks.read_fields.iter().map(|field| whole(field.as_str(), false));
    let same_name = mapping.identify.iter().flatten().filter(|_| mapping.fields.is_none());
    let same_name =
        same_name.map(|column| Use { column: Some(column), ..whole(column.as_str(), false) });
    fields.chain(collections).chain(read).chain(same_name).collect()
}

pub fn known_names(store: &dyn Store, table: &str, mapping: &Mapping) -> Result<Vec<String>> {
    let mut names: Vec<String> = uses(mapping).iter().map(|it| it.field.to_owned()).collect();
    if mapping.fields.is_none() {
        names.extend(mapping.types.keys().cloned());
        names.extend(store.table(table)?.into_iter().flat_map(|it| it.columns).map(|it| it.name));
    }
    Ok(names)
}

impl Offer {
    pub fn new(
        store: &dyn Store,
        process: &Process,
        table: &str,
        mapping: &Mapping,
        shape: &Shape,
    ) -> Result<Offer> {
        let is_csv = shape.format == Format::Csv;
        let field = |name: &str, kind: Option<Kind>| Field {
            name: name.to_owned(),
            label: name.to_owned(),
            kind: kind.unwrap_or(Kind::Text),
            required: false,
            identifying: false,
            settable_on_create: false,
            settable_on_update: false,
            max_length: None,
            empty_is_null: is_csv,
            untyped: false,
        };
        let named = shape.columns.iter().filter(|name| !name.is_empty());
        let mut fields: Vec<Field> = (named.map(|name| field(name, None)))
            .chain(shape.members.iter().map(|(name, kind)| field(name, *kind)))
            .collect();
        let position = |fields: &[Field], name: &str| {
            let found = find_heading(fields, |field| &field.name, name)?;
            fields.iter().position(|field| field.name == found.name)
        };

        let (info, mut uses) = (store.table(table)?, uses(mapping));
        let system = process.system().name;
        let stored = store.mappings()?.into_iter().filter(|_| mapping.fields.is_none());
        let mut stored = stored.filter(|it| it.system == system && fold(&it.table) == fold(table));
        let slots = stored.next().map(|it| it.state.slots).unwrap_or_default();
        // What earlier payloads had stays on offer, and in their order, or all rows would be compared.
        for (index, slot) in slots.iter().filter(|slot| slot.active).enumerate() {
            let known = position(&fields[index..], &slot.field).map(|at| fields.remove(index + at));
            fields.insert(index, known.unwrap_or_else(|| field(&slot.field, None)));
            let column = Some(&*slot.column);
            uses.push(Use { field: &slot.field, column, pointer: None, is_nested: false });
        }

        let kind_of = |column: &str| {
            let typed = mapping.types.iter().find(|(typed, _)| fold(typed) == fold(column));
            let stored = || find(&info.as_ref()?.columns, |it| &it.name, column)?.kind;
            typed.map(|(_, kind)| *kind).or_else(stored)
        };
        for used in &uses {
            let index = match position(&fields, used.field) {
                Some(index) => index,
                // A JSON object may leave out any member, and a header may not.
                None if is_csv => {
                    let known = suggest(used.field, fields.iter().map(|field| &*field.name));
                    let why = format!("the payload has no column `{}`; {known}", used.field);
                    return Err(process.wrong(&["tables", table, "fields"], why).into());
                }
                None => {
                    fields.push(field(used.field, None));
                    fields.len() - 1
                }
            };
            match used.column.and_then(kind_of) {
                _ if used.is_nested => fields[index].kind = Kind::Json,
                Some(Kind::Json) if !is_csv => fields[index].kind = Kind::Json,
                _ => {}
            }
        }

        let identifying = |column: &String| {
            let used = uses.iter().find(|it| it.column.is_some_and(|it| fold(it) == fold(column)));
            let found = used.and_then(|used| Some((used, position(&fields, used.field)?)));
            let (used, field) = found.ok_or_else(|| {
                let why = format!("an import identifies by mapped columns, and `{column}` is none");
                process.wrong(&["tables", table, "identify"], why)
            })?;
            if mapping.hooks.compute_columns.iter().any(|computed| fold(computed) == fold(column)) {
                let why = format!("an import cannot identify by `{column}`, which a hook computes");
                return Err(process.wrong(&["tables", table, "identify"], why).into());
            }
            let mut rules = mapping.fields.iter().flatten();
            let rule = rules
                .find(|(own, _)| fold(own) == fold(column))
                .map(|(_, rule)| rule.clone())
                .unwrap_or_default();
            let kind = match () {
                _ if rule.stored_uuid.is_some() => Kind::Uuid,
                _ if rule.by.is_some() || !rule.values.is_empty() => Kind::Text,
                _ => kind_of(column).unwrap_or(fields[field].kind),
            };
            // An ID has to be the same in every payload, whatever that one's other values prove.
            let mut spelling = Spelling::default();
            spelling.provisional = true;
            spelling.formats =
                rule.formats.or(&mapping.formats).or(&super::system(process, shape).formats);
            let codes = rule.values.iter().flat_map(|(own, codes)| {
                codes.0.iter().map(|code| (code.to_string(), own.clone()))
            });
            let pointer = used.pointer.and_then(Pointer::parse);
            anyhow::Ok(Identifying { field, pointer, kind, spelling, codes: codes.collect() })
        };
        let identity = mapping.identify.iter().flatten().map(identifying).collect::<Result<_>>()?;
        let name = mapping.structure.clone().unwrap_or_else(|| table.to_owned());
        let structure = Structure { name, origin: "payload".into(), ..Structure::default() };
        Ok(Offer { structure, fields, identity })
    }

    /// Spells a record's ID from its values, of which there is one for each field. It writes nothing
    /// if the mapping identifies by none.
    pub fn identify(&self, values: &[Option<Cow<str>>], id: &mut String) -> Result<(), String> {
        for Identifying { field, pointer, kind, spelling, codes } in &self.identity {
            let missing =
                || format!("it has no `{}`, which identifies it", self.fields[*field].name);
            let mut text = Cow::from(values[*field].as_deref().ok_or_else(missing)?);
            if let Some(pointer) = pointer {
                let part = pointer.get(&text).ok_or_else(missing)?;
                text = Given::Json(&part).text(false)?.ok_or_else(missing)?.into_owned().into();
            }
            if let Some((_, own)) = find(codes, |(code, _)| code, &text) {
                text = own.clone().into();
            }
            let value = convert::read((*text).into(), *kind, spelling);
            let value = match value
                .map_err(|why| format!("field `{}`: {why}", self.fields[*field].name))?
            {
                Value::Text(digits) if *kind == Kind::Decimal => {
                    convert::trim_fraction(&digits).to_owned().into()
                }
                value => value,
            };
            let _ = match (&value, self.identity.len()) {
                (Value::Null, _) => return Err(missing()),
                (Value::Text(text), _) if text.is_empty() => return Err(missing()),

                (_, 1) => write!(id, "{value}"),
                _ => write!(id, "{};", serde_json::Value::from(value.to_string())),
            };
        }
        match id.len() > 1024 || id.contains('\0') {
            true => Err("its identifying values hold a NUL, or more than 1,024 bytes".into()),
            false => Ok(()),
        }
    }
}
