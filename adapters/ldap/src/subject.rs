//! A structure: which entries it has, and which of their attributes it offers.

use std::collections::{BTreeMap, BTreeSet};

use esa_sdk::{Error, Field, Kind, Relation, Result, Structure};

use crate::preset::{self, Preset};
use crate::protocol::{Entry, Filter, dn};
use crate::schema::AttributeType;
use crate::server::Server;
use crate::settings::Declared;
use crate::syntax::Syntax;

/// The field that holds an entry's distinguished name.
pub const DN: &str = "dn";

#[derive(Clone, PartialEq)]
pub enum Form {
    /// The first value. A write leaves the others.
    First,
    /// All values, as a JSON array.
    List,
    Relation {
        target: String,
        multiple: bool,
    },
}

pub struct Attribute {
    pub of_type: AttributeType,
    pub form: Form,
    /// The classes demand a value.
    pub mandatory: bool,
}

pub struct Subject {
    pub name: String,
    pub base: String,
    pub filter: Filter,
    /// Those of a new entry.
    pub classes: Vec<String>,
    /// The attribute that names a new entry.
    pub naming: String,
    pub attributes: Vec<Attribute>,
    identifying: String,
    origin: String,
}

impl Attribute {
    pub fn name(&self) -> &str {
        &self.of_type.name
    }

    /// How a write names it.
    pub fn description(&self) -> String {
        let option = if self.of_type.syntax == Syntax::Certificate { ";binary" } else { "" };
        format!("{}{option}", self.name())
    }

    /// It changes only by a write to its own entry, which sets the modification time.
    pub fn is_timed(&self) -> bool {
        !self.of_type.operational && self.of_type.syntax != Syntax::Name
    }

    /// Its values in an entry. If one of them names the entry, that comes first.
    pub fn held(&self, entry: &Entry) -> Vec<Vec<u8>> {
        let mut values = entry.values(self.name()).to_vec();
        if values.len() > 1 {
            let own = dn::split(&entry.dn).0.into_iter();
            for (_, naming) in own.filter(|(name, _)| name.eq_ignore_ascii_case(self.name())) {
                values.sort_by_key(|value| dn::fold(value) != dn::fold(&naming));
            }
        }
        values
    }
}

impl Subject {
    /// The declared structures, and the usual ones whose class the server knows.
    pub fn all(server: &Server) -> Result<Vec<Subject>> {
        let mut declared = server.settings.structures.clone();
        let presets = preset::all(server.is_active_directory);
        for preset in presets.iter().filter(|preset| server.schema.has_class(preset.class)) {
            declared.entry(preset.name.to_owned()).or_default();
        }
        let names: BTreeSet<String> = declared.keys().cloned().collect();
        let subject = |(name, declared): (String, Declared)| {
            let preset = presets.iter().find(|preset| preset.name == name);
            Subject::new(server, &name, declared, preset, &names)
                .map_err(|why| Error::configuration(format!("`params.structures.{name}`: {why}")))
        };
        declared.into_iter().map(subject).collect()
    }

    fn new(
        server: &Server,
        name: &str,
        declared: Declared,
        preset: Option<&Preset>,
        structures: &BTreeSet<String>,
    ) -> Result<Self, String> {
        let schema = &server.schema;
        let classes = declared.classes.or(preset.map(|preset| vec![preset.class.to_owned()]));
        let classes = classes.filter(|all| !all.is_empty()).ok_or("`classes` is missing")?;
        if let Some(class) = classes.iter().find(|class| !schema.has_class(class)) {
            return Err(format!("the server has no object class `{class}`"));
        }
        let preset = preset.filter(|preset| preset.class.eq_ignore_ascii_case(&classes[0]));
        let find = |name: &str| match name.eq_ignore_ascii_case(DN) {
            true => Ok(name_of_entry()),
            false => schema.attribute(name).ok_or(format!("the server has no attribute `{name}`")),
        };
        let spelled = |name: &str| find(name).map(|attribute| attribute.name);

        let mut conditions = vec![Filter::equal("objectClass", &classes[0])];
        for text in preset.and_then(|it| it.filter).into_iter().chain(declared.filter.as_deref()) {
            conditions.push(Filter::parse(text).ok_or(format!(
                "`{text}` is not a filter, as `(&(mail=*)(!(l=Oslo)))` is; in a value, write \
                 \\28, \\29, \\2a and \\5c for (, ), * and \\"
            ))?);
        }
        let naming = declared.naming.as_deref().or(preset.map(|preset| preset.naming));
        let naming = spelled(naming.unwrap_or("cn"))?;
        // Active Directory lists as mandatory much that it fills in by itself.
        let mut mandatory = schema.members(&classes, "MUST");
        mandatory.retain(|_| !server.is_active_directory);
        let usual = || match preset.and_then(|preset| preset.attributes) {
            Some(names) => names.split_whitespace().filter_map(|it| spelled(it).ok()).collect(),
            None => [&mandatory[..], &schema.members(&classes, "MAY"), &[DN.to_owned()]].concat(),
        };
        let offered = declared.attributes.unwrap_or_else(|| {
            usual().into_iter().filter(|name| preset::is_offered_unasked(name)).collect()
        });
        let relations = declared.relations.unwrap_or_else(|| {
            let allowed = [&mandatory[..], &schema.members(&classes, "MAY")].concat();
            preset::relations(&allowed).filter(|(_, target)| structures.contains(target)).collect()
        });
        let mut targets = BTreeMap::new();
        for (attribute, target) in relations {
            if !structures.contains(&target) {
                return Err(format!("`{attribute}` leads to `{target}`, which is no structure"));
            }
            if find(&attribute)?.syntax != Syntax::Name {
                return Err(format!("`{attribute}` holds no distinguished names to follow"));
            }
            targets.insert(spelled(&attribute)?, target);
        }
        let lists =
            declared.lists.iter().map(|name| spelled(name)).collect::<Result<Vec<_>, _>>()?;

        let mut attributes: Vec<Attribute> = Vec::new();
        for name in [&naming].into_iter().chain(&offered).chain(&lists).chain(targets.keys()) {
            let of_type = find(name)?;
            let (name, is_list) = (&of_type.name, lists.contains(&of_type.name));
            let form = match targets.get(name).cloned() {
                Some(target) => {
                    Form::Relation { target, multiple: is_list || preset::is_membership(name) }
                }
                None if is_list => Form::List,
                None => Form::First,
            };
            if attributes.iter().all(|other| other.name() != name) {
                attributes.push(Attribute { mandatory: mandatory.contains(name), of_type, form });
            }
        }
        // The plain attributes make the first columns of a new table.
        attributes.sort_by_key(|attribute| !attribute.is_timed());
        let base = declared.base.unwrap_or_else(|| server.base.clone());
        let filter = declared.filter.unwrap_or_default();
        Ok(Subject {
            name: name.to_owned(),
            origin: format!("{} {filter} below {base}, by {}", classes[0], server.id),
            identifying: preset.and_then(|it| it.identifying).unwrap_or(&naming).to_owned(),
            filter: Filter::all(conditions),
            base,
            classes,
            naming,
            attributes,
        })
    }

    pub fn attribute(&self, name: &str) -> Result<&Attribute> {
        let found = self.attributes.iter().find(|attribute| attribute.name() == name);
        found.ok_or_else(|| Error::field(name, format!("`{}` has no such field", self.name)))
    }

    pub fn structure(&self, server: &Server) -> Structure {
        let structure = Structure::new(&self.name).origin(&self.origin).writable().timestamped();
        Structure { locks: server.locks, ..structure }
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |attribute: &Attribute| {
            let (name, read_only) = (attribute.name(), attribute.of_type.read_only);
            let kind = match attribute.form {
                Form::First => attribute.of_type.syntax.kind(),
                Form::List => Kind::Json,
                Form::Relation { .. } => return None,
            };
            let field = Field {
                required: (attribute.mandatory || name == self.naming) && !read_only,
                identifying: name == self.identifying,
                empty_is_null: kind == Kind::Text,
                ..Field::new(name, kind)
            };
            Some(if read_only { field.read_only() } else { field })
        };
        self.attributes.iter().filter_map(field).collect()
    }

    pub fn relations(&self) -> Vec<Relation> {
        let relation = |attribute: &Attribute| match &attribute.form {
            Form::Relation { target, multiple } => {
                Some(Relation { multiple: *multiple, ..Relation::new(attribute.name(), target) })
            }
            _ => None,
        };
        self.attributes.iter().filter_map(relation).collect()
    }
}

fn name_of_entry() -> AttributeType {
    AttributeType {
        name: DN.to_owned(),
        syntax: Syntax::Name,
        single_valued: true,
        operational: true,
        read_only: true,
    }
}
