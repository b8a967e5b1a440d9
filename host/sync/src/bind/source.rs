//! A structure's fields, relations and collections as one list: all that a column can be mapped to.

use esa_model::metadata::{Field, Relation};
use esa_model::value::Kind;

use crate::cycle::Offer;
use crate::rules::Wire;

#[derive(Clone, Debug)]
pub struct Source {
    pub field: Field,
    pub wire: Wire,
    pub relation: Option<Relation>,
    /// Of a collection's children.
    pub members: Vec<Source>,
}

/// A field that can be set at any time, and has no limits.
pub fn plain_field(name: &str, kind: Kind) -> Field {
    Field {
        name: name.to_owned(),
        label: name.to_owned(),
        kind,
        required: false,
        identifying: false,
        settable_on_create: true,
        settable_on_update: true,
        max_length: None,
        empty_is_null: false,
        untyped: false,
    }
}

impl Source {
    pub fn of(field: Field) -> Source {
        Source { wire: Wire::Field(field.kind), field, relation: None, members: Vec::new() }
    }

    pub fn name(&self) -> &str {
        &self.field.name
    }

    /// Fields and relations. A relation that has a field's name describes that field.
    fn list(fields: &[Field], relations: &[Relation]) -> Vec<Source> {
        let mut sources: Vec<Source> = fields.iter().cloned().map(Source::of).collect();
        for relation in relations {
            let kind = if relation.multiple { Kind::Json } else { Kind::Text };
            let field = Field { required: relation.required, ..plain_field(&relation.name, kind) };
            let at = sources.iter().position(|source| source.name() == relation.name);
            let source = match at {
                Some(at) => &mut sources[at],
                None => sources.push_mut(Source { wire: Wire::Relation, ..Source::of(field) }),
            };
            source.relation = Some(relation.clone());
        }
        sources
    }

    pub fn all(offer: &Offer) -> Vec<Source> {
        let mut sources = Source::list(&offer.fields, &offer.relations);
        for (collection, (fields, relations)) in offer.collections.iter().zip(&offer.children) {
            let mut members = Source::list(fields, relations);
            // A child has only scalars, so its relation is an ID.
            members.iter_mut().for_each(|member| member.wire = Wire::Field(member.field.kind));
            let wire =
                Wire::Collection(members.iter().map(|member| member.field.clone()).collect());
            sources.push(Source {
                wire,
                members,
                ..Source::of(plain_field(&collection.name, Kind::Json))
            });
        }
        sources
    }
}
