//! Checks writes against the schema, and applies them to a copy of a file's records.

use esa_sdk::{Error, Field, NewRecord, Problem, Result, Revision, Value, Values, Write};
use serde_json::Value as Json;

use crate::file::{self, MODIFIED, RecordFile, id_of, parse_id};
use crate::json::{self, Object};
use crate::language::Language;
use crate::schema::{self, CUSTOMER, CUSTOMER_NAME, FULL_NAME, ID, NOTES, Subject};
use crate::settings::Settings;

/// Kept in the record, so that one rename stores both.
const CREATED_BY: &str = "_idempotency_key";

/// What became of a write, with the record's ID.
#[derive(Clone, Copy)]
pub enum Done {
    Created(i64),
    /// An earlier create had the same idempotency key.
    Repeated(i64),
    Updated(i64),
    Deleted(i64),
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Create,
    Update,
}

pub struct Edit<'a> {
    pub subject: Subject,
    pub objects: Vec<Object>,
    /// The highest ID that was ever used or promised.
    pub highest_id: i64,
    /// Where customers are looked up; none while contacts are edited.
    pub contacts: Option<&'a RecordFile>,
    pub settings: &'a Settings,
}

pub fn next_id(highest: i64) -> Result<i64> {
    highest.checked_add(1).ok_or_else(|| Error::record("no higher ID is left"))
}

impl Edit<'_> {
    /// Changes nothing if it fails.
    pub fn apply(&mut self, write: &Write) -> Result<Done> {
        match write {
            Write::Create(new) => self.create(new),
            Write::Update { id, last_seen, changes } => {
                let (id, place) = self.find(id, last_seen)?;
                let mut object = self.objects[place].clone();
                self.set_all(&mut object, changes, Moment::Update)?;
                object.shift_remove(MODIFIED);
                // What is stored must be readable, or the write could not be answered.
                json::read_record(self.subject, &object)?;
                self.objects[place] = object;
                Ok(Done::Updated(id))
            }
            Write::Delete { id, last_seen } => {
                let (id, place) = self.find(id, last_seen)?;
                self.objects.remove(place);
                Ok(Done::Deleted(id))
            }
        }
    }

    fn create(&mut self, new: &NewRecord) -> Result<Done> {
        let key = self.settings.idempotent_create.then(|| Json::from(new.idempotency_key.as_str()));
        let has_key = |object: &&Object| key.is_some() && object.get(CREATED_BY) == key.as_ref();
        if let Some(id) = self.objects.iter().find(has_key).and_then(id_of) {
            return Ok(Done::Repeated(id));
        }
        let id = match &new.id {
            Some(id) => parse_id(id).ok_or_else(|| Error::field(ID, "it is not a whole number"))?,
            None => next_id(self.highest_id)?,
        };
        if self.objects.iter().any(|object| id_of(object) == Some(id)) {
            return Err(Error::field(ID, format_args!("{id} is taken")));
        }
        let mut object = Object::from_iter([(ID.to_owned(), id.into())]);
        self.set_all(&mut object, &new.values, Moment::Create)?;
        json::put(&mut object, CREATED_BY, key.into());
        self.objects.push(object);
        self.highest_id = self.highest_id.max(id);
        Ok(Done::Created(id))
    }

    fn find(&self, id: &str, last_seen: &Revision) -> Result<(i64, usize)> {
        let id = parse_id(id).ok_or(Error::NotFound)?;
        let mut found = self.objects.iter().enumerate().filter(|(_, o)| id_of(o) == Some(id));
        let (place, object) = found.next().ok_or(Error::NotFound)?;
        if found.next().is_some() {
            return Err(file::twins(self.subject).into());
        }
        if self.settings.locks {
            Revision { version: Some(file::version(object)), modified: None }
                .ensure_is(last_seen)?;
        }
        Ok((id, place))
    }

    fn set_all(&self, object: &mut Object, values: &Values, moment: Moment) -> Result<()> {
        let mut values = values.clone();
        let linked = self.contacts.map(|all| (all, values.remove(CUSTOMER), values.remove(NOTES)));
        self.set_fields(object, &self.subject.fields(Language::English), &values, moment)?;
        let Some((contacts, customer, notes)) = linked else { return Ok(()) };
        if let Some(customer) = customer {
            set_customer(object, find_customer(contacts, &customer)?);
        }
        if let Some(notes) = notes {
            json::put(object, NOTES, self.spell_notes(&notes)?);
        }
        Ok(())
    }

    fn set_fields(
        &self,
        object: &mut Object,
        fields: &[Field],
        values: &Values,
        moment: Moment,
    ) -> Result<(), Problem> {
        for (name, value) in values.iter() {
            let field = fields.iter().find(|field| field.name == name);
            let field = field.ok_or_else(|| Problem::in_field(name, "there is no such field"))?;
            check(field, value, moment).map_err(|fault| Problem::in_field(name, fault))?;
            let spelled = match value {
                Value::Text(text) if self.settings.trim => text.trim().into(),
                value => json::spell(value),
            };
            json::put(object, name, spelled);
        }
        match fields.iter().find(|field| field.required && !object.contains_key(&field.name)) {
            Some(field) if moment == Moment::Create => {
                Err(Problem::in_field(&field.name, REQUIRED))
            }
            _ => Ok(()),
        }
    }

    fn spell_notes(&self, notes: &Value) -> Result<Json, Problem> {
        let fields = schema::note_fields(Language::English);
        let spell = |note| {
            let mut object = Object::new();
            self.set_fields(&mut object, &fields, note, Moment::Create).map_err(json::in_notes)?;
            Ok(Json::Object(object))
        };
        match notes {
            Value::Null => Ok(Json::Null),
            Value::Collection(notes) => notes.iter().map(spell).collect(),
            _ => Err(Problem::in_field(NOTES, "it takes child records")),
        }
    }
}

const REQUIRED: &str = "a value is required";

fn check(field: &Field, value: &Value, moment: Moment) -> Result<(), String> {
    let length = value.as_text().map_or(0, |text| text.chars().count());
    match (moment, field.max_length) {
        (Moment::Create, _) if !field.settable_on_create => Err("it cannot be set".into()),
        (Moment::Update, _) if !field.settable_on_update => Err("it cannot be changed".into()),
        _ if value.is_null() && field.required => Err(REQUIRED.into()),
        _ if !value.is_null() && value.kind() != Some(field.kind) => {
            Err("the value is of another type".into())
        }
        (_, Some(most)) if length > most as usize => {
            Err(format!("it takes {most} characters at most"))
        }
        _ => Ok(()),
    }
}

fn find_customer<'a>(contacts: &'a RecordFile, customer: &Value) -> Result<Option<&'a Object>> {
    let id = match customer {
        Value::Null => None,
        Value::Relation(ids) if ids.len() <= 1 => ids.first(),
        _ => return Err(Error::field(CUSTOMER, "it takes one contact's ID")),
    };
    let unknown = |id| Error::field(CUSTOMER, format_args!("there is no single contact {id}"));
    id.map(|id| contacts.object(id).map_err(|_| unknown(id))).transpose()
}

/// Points a case at a contact, and copies the contact's name into it.
pub fn set_customer(case: &mut Object, contact: Option<&Object>) {
    let copy = |key| contact.and_then(|contact| contact.get(key)).cloned().unwrap_or_default();
    json::put(case, CUSTOMER, copy(ID));
    json::put(case, CUSTOMER_NAME, copy(FULL_NAME));
}
