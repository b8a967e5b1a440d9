//! The fields, relations and collections that a configuration declares, and how their values are written.

use esa_sdk::json::{self, Json, Objects, Part, Pointer, Shape};
use esa_sdk::{Kind, Problem, Value, Values};
use serde::Deserialize;
use serde_json::{Map, Value as Given, json};

/// The largest float that fits 64 bits. Many servers keep every number as a float.
const LARGEST_INT: u64 = (1 << 63) - 1024;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    #[serde(alias = "boolean")]
    Bool,
    #[serde(alias = "integer")]
    Int,
    Float,
    Decimal,
    #[default]
    Text,
    Date,
    Time,
    Timestamp,
    Uuid,
    Json,
}

impl From<Type> for Kind {
    fn from(given: Type) -> Kind {
        match given {
            Type::Bool => Kind::Boolean,
            Type::Int => Kind::Integer,
            Type::Float => Kind::Float,
            Type::Decimal => Kind::Decimal,
            Type::Text => Kind::Text,
            Type::Date => Kind::Date,
            Type::Time => Kind::Time,
            Type::Timestamp => Kind::Timestamp,
            Type::Uuid => Kind::Uuid,
            Type::Json => Kind::Json,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GivenField {
    at: Option<Pointer>,
    r#type: Type,
    required: bool,
    read_only: bool,
    quoted: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenRelation {
    target: String,
    at: Option<Pointer>,
    #[serde(default)]
    id: Pointer,
    #[serde(default)]
    multiple: bool,
    #[serde(default)]
    required: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenCollection {
    fields: Map<String, Given>,
    at: Option<Pointer>,
    key: Option<String>,
}

/// A part of a record, with what its configuration adds.
#[derive(Clone)]
pub struct Declared {
    pub part: Part,
    pub required: bool,
    pub read_only: bool,
    /// Its numbers, or a relation's IDs, are written as strings.
    pub quoted: bool,
    /// It was discovered, and has only ever been null.
    pub untyped: bool,
    /// Of a relation.
    pub target: Option<String>,
    pub multiple: bool,
    /// Of a collection: its fields, and the one that tells which child is which.
    pub children: Vec<Declared>,
    child_key: Option<String>,
}

impl From<Part> for Declared {
    fn from(part: Part) -> Self {
        Declared {
            part,
            required: false,
            read_only: false,
            quoted: false,
            untyped: false,
            target: None,
            multiple: false,
            children: Vec::new(),
            child_key: None,
        }
    }
}

fn placed(name: &str, at: Option<Pointer>, shape: Shape) -> Result<Declared, String> {
    match at {
        Some(at) if at.steps().is_empty() => Err("`at` is empty".to_owned()),
        Some(at) => Ok(Part::new(name, shape).at(at).into()),
        None => Ok(Part::new(name, shape).into()),
    }
}

fn field(name: &str, given: &Given) -> Result<Declared, String> {
    let given = match given.as_str() {
        Some(at) if at.starts_with('/') => &json!({"at": at}),
        Some(kind) => &json!({"type": kind}),
        None => given,
    };
    let GivenField { at, r#type, required, read_only, quoted } = read(given)?;
    Ok(Declared { required, read_only, quoted, ..placed(name, at, Shape::Field(r#type.into()))? })
}

fn relation(name: &str, given: &Given) -> Result<Declared, String> {
    let GivenRelation { target, at, id, multiple, required } = read(given)?;
    let target = Some(target);
    Ok(Declared { target, multiple, required, ..placed(name, at, Shape::Relation(id))? })
}

fn collection(name: &str, given: &Given) -> Result<Declared, String> {
    let GivenCollection { fields, at, key } = read(given)?;
    if let Some(key) = key.as_ref().filter(|key| !fields.contains_key(*key)) {
        return Err(format!("its key `{key}` is not among its `fields`"));
    }
    let children = each("fields", &fields, field)?;
    let shape = Shape::Collection(children.iter().map(|child| child.part.clone()).collect());
    Ok(Declared { children, child_key: key, ..placed(name, at, shape)? })
}

fn read<'a, T: Deserialize<'a>>(given: &'a Given) -> Result<T, String> {
    T::deserialize(given).map_err(|why| why.to_string())
}

fn each(
    table: &str,
    given: &Map<String, Given>,
    make: fn(&str, &Given) -> Result<Declared, String>,
) -> Result<Vec<Declared>, String> {
    let made =
        |(name, one): (&String, _)| make(name, one).map_err(|e| format!("`{table}.{name}`: {e}"));
    given.iter().map(made).collect()
}

impl Declared {
    pub fn all(
        fields: &Map<String, Given>,
        relations: &Map<String, Given>,
        collections: &Map<String, Given>,
    ) -> Result<Vec<Declared>, String> {
        let mut names = fields.keys().filter(|name| relations.contains_key(*name));
        let mut others = collections.keys();
        let is_taken = |name: &&String| fields.contains_key(*name) || relations.contains_key(*name);
        if let Some(name) = names.next().or(others.find(is_taken)) {
            return Err(format!("`{name}` is declared twice"));
        }
        let all = [
            each("fields", fields, field)?,
            each("relations", relations, relation)?,
            each("collections", collections, collection)?,
        ];
        Ok(all.concat())
    }

    /// Whether writing it takes what the record holds now, which would otherwise be lost.
    pub fn needs_record(&self) -> bool {
        self.part.at.steps().len() > 1 || !self.children.is_empty()
    }

    /// The object with this value in its place.
    pub fn set(&self, object: &str, value: &Value) -> Result<String, Problem> {
        let Part { name, at, shape, .. } = &self.part;
        let text = match (value, shape) {
            (Value::Relation(ids), Shape::Relation(id)) => self.references(ids, id),
            (Value::Collection(children), _) => {
                self.array(children, Json::parse(object).ok().and_then(|json| json.at(at)))
            }
            (Value::Integer(_) | Value::Float(_) | Value::Decimal(_), _) if self.quoted => {
                json::spell(value).map(|number| format!("\"{number}\""))
            }
            (Value::Integer(number), _) if number.unsigned_abs() > LARGEST_INT => {
                Err(Problem::new(
                    "a server that rounds it would hold no `int`; declare it as `decimal` or `quoted`",
                ))
            }
            _ => json::spell(value),
        };
        let set = text.and_then(|text| json::set(object, at, &text));
        set.map_err(|problem| Problem::in_field(name, problem.message))
    }

    fn references(&self, ids: &[String], at: &Pointer) -> Result<String, Problem> {
        let reference = |id: &String| match Json::parse(id) {
            Ok(number) if number.is_number() && !self.quoted => json::set("null", at, id),
            _ => json::set("null", at, &json::spell(&id.as_str().into())?),
        };
        let mut all = ids.iter().map(reference).collect::<Result<Vec<_>, _>>()?;
        Ok(match self.multiple {
            true => format!("[{}]", all.join(",")),
            false => all.pop().unwrap_or("null".to_owned()),
        })
    }

    /// The children as an array. One that stays keeps the members that are not declared.
    fn array(&self, children: &[Values], held: Option<Json>) -> Result<String, Problem> {
        let mut held = held.and_then(Json::items).unwrap_or_default();
        let agrees = |old: Json, child: &Values, only: Option<&String>| {
            let fields = self.children.iter().map(|field| &field.part);
            fields.filter(|part| only.is_none_or(|key| *key == part.name)).all(|part| {
                let was = part.read(old.at(&part.at).unwrap_or(Json::NULL));
                was.is_ok_and(|was| was == *child.get(&part.name).unwrap_or(&Value::Null))
            })
        };
        let mut take = |child: &Values| {
            let index = held.iter().position(|old| agrees(*old, child, self.child_key.as_ref()))?;
            Some(held.remove(index))
        };
        let olds: Vec<Option<Json>> = children.iter().map(&mut take).collect();
        // Without a key, an edited child looks like one that went and one that came.
        if self.child_key.is_none()
            && olds.contains(&None)
            && let Some(member) = held.iter().find_map(|old| self.undeclared_in(*old))
        {
            return Err(Problem::new(format_args!(
                "a child would lose its member {member}; declare that, or give the collection a `key`"
            )));
        }
        let object = |(child, old): (&Values, Option<Json>)| {
            let mut text = old.map_or("{}", Json::raw).to_owned();
            for field in &self.children {
                let is_new = old.is_none_or(|old| !agrees(old, child, Some(&field.part.name)));
                if let Some(value) = child.get(&field.part.name).filter(|_| is_new) {
                    text = field.set(&text, value)?;
                }
            }
            Ok(text)
        };
        let objects = children.iter().zip(olds).map(object);
        Ok(format!("[{}]", objects.collect::<Result<Vec<_>, Problem>>()?.join(",")))
    }

    fn undeclared_in(&self, child: Json) -> Option<String> {
        let is_declared = |name: &Json| {
            let mut places = self.children.iter().map(|field| field.part.at.steps());
            places.any(|steps| steps.len() == 1 && name.text().is_some_and(|name| name == steps[0]))
        };
        let mut objects = Objects::default();
        let mut names = objects.load(child.raw()).ok()?.members().map(|(name, _)| name);
        names.find(|name| !is_declared(name)).map(|name| name.to_string())
    }
}
