//! A structure with all its metadata, and the comparison of its values as the host makes it.

use esa_model::convert::{self, Spelling};
use esa_model::fingerprint::Print;
use esa_model::metadata::{Field, Relation, Structure};
use esa_model::page::Query;
use esa_model::record::{Child, Datum, NamedValue, Record, Revision, Scalar};
use esa_model::value::Value;

use super::outcome::{Outcome, require};

#[derive(Clone, Debug)]
pub struct Shape {
    pub structure: Structure,
    pub fields: Vec<Field>,
    pub relations: Vec<Relation>,
    /// Each one's name and fields.
    pub collections: Vec<(String, Vec<Field>)>,
}

pub fn field<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
    fields.iter().find(|field| field.name == name)
}

pub fn value<'a>(values: &'a [NamedValue], name: &str) -> Option<&'a Datum> {
    values.iter().find(|named| named.name == name).map(|named| &named.value)
}

impl Shape {
    pub fn name(&self) -> &str {
        &self.structure.name
    }

    /// Of its fields, relations and collections.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let fields = self.fields.iter().map(|field| &field.name);
        let relations = self.relations.iter().map(|relation| &relation.name);
        fields.chain(relations).chain(self.collections.iter().map(|c| &c.0)).map(String::as_str)
    }

    pub fn child_fields(&self, name: &str) -> Option<&[Field]> {
        self.collections.iter().find(|c| c.0 == name).map(|c| c.1.as_slice())
    }

    /// Asks for everything of every record.
    pub fn query(&self) -> Query {
        let fields = self.names().map(str::to_owned).collect();
        Query { structure: self.name().to_owned(), fields, ..Query::default() }
    }

    /// Whether the host would see no edit between two values. Absent counts as null here.
    pub fn same(&self, name: &str, one: Option<&Datum>, other: Option<&Datum>) -> bool {
        self.essence(name, one) == self.essence(name, other)
    }

    fn essence(&self, name: &str, datum: Option<&Datum>) -> Vec<String> {
        let mut parts = match datum {
            None => Vec::new(),
            Some(Datum::Scalar(scalar)) => print(&self.fields, name, scalar).into_iter().collect(),
            Some(Datum::Relation(ids)) => ids.clone(),
            Some(Datum::Collection(children)) => {
                let fields = self.child_fields(name).unwrap_or_default();
                children.iter().map(|child| child_essence(fields, child)).collect()
            }
        };
        parts.sort();
        parts
    }

    /// Fails if two accounts of one record differ in a value that both give, or in revision.
    pub fn expect_agreement(&self, one: (&str, &Record), other: (&str, &Record)) -> Outcome {
        let ((source, record), (witness, again), id) = (one, other, &one.1.id);
        require!(again.id == *id, "{witness} gives the ID `{id}`", "`{}`", again.id);
        for name in self.names() {
            let (Some(first), Some(second)) =
                (value(&record.values, name), value(&again.values, name))
            else {
                continue;
            };
            let shown = show(Some(first));
            require!(
                self.same(name, Some(first), Some(second)),
                "{witness} gives `{name}` of record `{id}` as {source} did: {shown}",
                "{}",
                show(Some(second))
            );
        }
        let shown = show_revision(&record.revision);
        require!(
            agree(&record.revision, &again.revision),
            "{witness} gives record `{id}` the revision that {source} did: {shown}",
            "{}",
            show_revision(&again.revision)
        );
        Ok(())
    }
}

/// None for null.
fn print(fields: &[Field], name: &str, scalar: &Scalar) -> Option<String> {
    let is_blank = field(fields, name).is_some_and(|field| field.empty_is_null)
        && scalar.value.as_text() == Some("");
    let canonical = convert::read(scalar.value.borrowed(), scalar.kind, &Spelling::default());
    let value = canonical.unwrap_or_else(|_| scalar.value.borrowed());
    (!is_blank && !value.is_null()).then(|| format!("{:?}", Print::of(&value, scalar.kind)))
}

fn child_essence(fields: &[Field], child: &Child) -> String {
    let prints =
        child.iter().filter_map(|(name, scalar)| Some((name, print(fields, name, scalar)?)));
    format!("{:?}", prints.collect::<std::collections::BTreeMap<_, _>>())
}

/// Whether the parts that both revisions have are equal.
fn agree(one: &Revision, other: &Revision) -> bool {
    one.version.as_ref().zip(other.version.as_ref()).is_none_or(|(one, other)| one == other)
        && one.modified.zip(other.modified).is_none_or(|(one, other)| one == other)
}

pub fn show_revision(revision: &Revision) -> String {
    let version =
        revision.version.as_ref().map_or("no version".into(), |v| format!("version {v:?}"));
    let time = revision.modified.map_or("no time".into(), |time| format!("modified {time}"));
    format!("{version}, {time}")
}

/// A value for a message, cut short.
pub fn show(datum: Option<&Datum>) -> String {
    let scalar = |scalar: &Scalar| match &scalar.value {
        Value::Text(text) => format!("{text:?}"),
        other => other.to_string(),
    };
    let child = |child: &Child| {
        let fields: Vec<_> =
            child.iter().map(|(name, v)| format!("{name}: {}", scalar(v))).collect();
        format!("{{{}}}", fields.join(", "))
    };
    let text = match datum {
        None => "no value (absent)".to_owned(),
        Some(Datum::Scalar(value)) => scalar(value),
        Some(Datum::Relation(ids)) => format!("the IDs {ids:?}"),
        Some(Datum::Collection(all)) => {
            format!("[{}]", all.iter().map(child).collect::<Vec<_>>().join(", "))
        }
    };
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
