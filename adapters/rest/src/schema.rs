//! A structure's parts, declared or discovered, and its records as objects hold them.

use std::rc::Rc;

use esa_sdk::http::Response;
use esa_sdk::json::{Discovery, Json, Layout, Object, Objects, Part, Shape};
use esa_sdk::{
    Collection, ControlTime, Error, Field, Kind, Record, Relation, Result, Value, Values,
};

use crate::declared::Declared;
use crate::settings::{Absent, Endpoint};
use crate::time;

#[derive(Clone)]
pub struct Schema {
    pub endpoint: Rc<Endpoint>,
    pub parts: Vec<Declared>,
    layout: Layout,
}

fn field(declared: &Declared) -> Option<Field> {
    let Shape::Field(kind) = declared.part.shape else { return None };
    let Declared { required, untyped, .. } = *declared;
    let field = Field { required, untyped, ..Field::new(&declared.part.name, kind) };
    Some(if declared.read_only { field.read_only() } else { field })
}

fn body(response: &Response) -> Option<Json<'_>> {
    Json::parse(response.text().ok()?.trim_start_matches('\u{feff}')).ok()
}

impl Schema {
    pub fn new(endpoint: Rc<Endpoint>, discovery: &Discovery) -> Self {
        let declared = &endpoint.declared;
        // Two parts that write one member would undo each other.
        let is_free = |part: &Part| {
            let clashes =
                |other: &Part| other.name == part.name || other.at.steps()[0] == part.name;
            !declared.iter().any(|other| clashes(&other.part))
        };
        let mut found: Vec<Part> = discovery.parts().collect();
        if let ([key], true) = (endpoint.key.steps(), found.is_empty() && endpoint.discovers()) {
            found.push(Part::field(key, Kind::Text));
        }
        let mut parts: Vec<Declared> = found.into_iter().filter(is_free).map(Into::into).collect();
        parts.iter_mut().for_each(|found| found.untyped = discovery.is_untyped(&found.part.name));
        parts.extend(declared.iter().cloned());
        for Declared { part, read_only, required, .. } in &mut parts {
            part.absent_is_null = endpoint.absent == Absent::Null;
            let is_key = part.at == endpoint.key;
            *required |= is_key && endpoint.client_key;
            *read_only |=
                (is_key && !endpoint.client_key) || endpoint.modified.as_ref() == Some(&part.at);
        }
        let layout = Layout::new(parts.iter().map(|declared| declared.part.clone()));
        Schema { endpoint, parts, layout }
    }

    pub fn part(&self, name: &str) -> Option<&Declared> {
        self.parts.iter().find(|declared| declared.part.name == name)
    }

    pub fn key(&self) -> Option<&Declared> {
        self.parts.iter().find(|declared| declared.part.at == self.endpoint.key)
    }

    pub fn fields(&self) -> Vec<Field> {
        let described = |declared: &Declared| match declared.part.at == self.endpoint.key {
            true => Some(field(declared)?.identifying().create_only()),
            false => field(declared),
        };
        self.parts.iter().filter_map(described).collect()
    }

    pub fn relations(&self) -> Vec<Relation> {
        let relation = |declared: &Declared| {
            let relation = Relation::new(&declared.part.name, declared.target.as_ref()?);
            let relation = Relation { multiple: declared.multiple, ..relation };
            Some(if declared.required { relation.required() } else { relation })
        };
        self.parts.iter().filter_map(relation).collect()
    }

    pub fn collections(&self) -> Vec<Collection> {
        let is_one = |declared: &&Declared| matches!(declared.part.shape, Shape::Collection(_));
        self.parts.iter().filter(is_one).map(|one| Collection::new(&one.part.name)).collect()
    }

    pub fn child_fields(collection: &Declared) -> Vec<Field> {
        collection.children.iter().filter_map(field).collect()
    }

    pub fn modified(&self, object: Object) -> Option<ControlTime> {
        time::read(object.at(self.endpoint.modified.as_ref()?)?)
    }

    /// The record in an answer, as JSON, and its ID.
    pub fn find<'a>(&self, response: &'a Response) -> Result<(Json<'a>, String)> {
        let Endpoint { record, records, key, .. } = &*self.endpoint;
        let at = |place| {
            let json = body(response)?.at(place)?;
            Some((json, json.at(key)?.id()?.into_owned()))
        };
        // One record often comes in the same envelope as a list.
        let found = at(record).or_else(|| at(records).filter(|_| record.steps().is_empty()));
        found.ok_or_else(|| {
            Error::record(format_args!(
                "no record with an ID at `{record}{key}` came; if it is elsewhere in the answer, \
                 set `record`; {}",
                response.summary()
            ))
        })
    }

    /// Whether the whole answer is a record, with no envelope around it.
    pub fn is_bare(&self, response: &Response) -> bool {
        self.find(response).is_ok_and(|(record, _)| Some(record) == body(response))
    }

    /// The record in an answer. Values that do not fit are left out, so that one field that nobody
    /// maps fails no record, unless they are `wanted`.
    pub fn record(&self, response: &Response, wanted: impl Fn(&str) -> bool) -> Result<Record> {
        let (json, id) = self.find(response)?;
        let mut objects = Objects::default();
        let object = objects.load(json.raw()).map_err(Error::record)?;
        let mut record = Record::new(id);
        record.values = self.layout.values(object).or_else(|_| {
            let parts = self.layout.parts().iter().filter(|part| wanted(&part.name));
            Layout::new(parts.cloned()).values(object)
        })?;
        record.revision.modified = self.modified(object);
        record.revision.version = self.etag(response).map(Into::into);
        Ok(record)
    }

    /// A weak one can never satisfy `If-Match`.
    pub fn etag<'a>(&self, response: &'a Response) -> Option<&'a str> {
        response.header("etag").filter(|tag| self.endpoint.uses_etags() && tag.starts_with('"'))
    }

    /// The object with these values set.
    pub fn apply(&self, object: &str, values: &Values) -> Result<String> {
        values.iter().try_fold(object.to_owned(), |object, (name, value): (&str, &Value)| {
            let part =
                self.part(name).ok_or_else(|| Error::field(name, "there is no such field"))?;
            Ok(part.set(&object, value)?)
        })
    }
}
