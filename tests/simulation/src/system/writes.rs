//! Carries out the core's writes on a model system, and shows each to the oracle.

use esa_model::adapter::{Call, CallError};
use esa_model::link::Side;
use esa_model::record::{Datum, NamedValue, NewRecord, Problem, Record, Revision};

use super::Stored;
use crate::oracle::Write;
use crate::thing::{FIELDS, TAG, Tag, Values, parse_tag};
use crate::world::World;

#[derive(Clone)]
pub enum Request {
    Create(NewRecord),
    Change {
        id: String,
        last_seen: Revision,
        /// The version that this run was last given by a read.
        last_read: Option<u64>,
        /// None for a delete.
        values: Option<Vec<NamedValue>>,
    },
}

fn text<'a>(values: &'a [NamedValue], name: &str) -> Option<Option<&'a str>> {
    match &values.iter().find(|named| named.name == name)?.value {
        Datum::Scalar(scalar) => Some(scalar.value.as_text()),
        other => panic!("{other:?} is not a value of `{name}`"),
    }
}

pub fn tag_in(values: &[NamedValue]) -> Tag {
    parse_tag(text(values, TAG).flatten().expect("a new record has its tag"))
}

impl World {
    pub(super) fn carry_out(&mut self, system: usize, request: &Request) -> Call<Record> {
        match request {
            Request::Create(new) => self.create_record(system, new),
            Request::Change { id, last_seen, last_read, values } => {
                let model = &self.systems[system];
                let Some(Stored { tag, values: Some(before), version, .. }) =
                    model.records.get(id).cloned()
                else {
                    return Err(CallError::NotFound);
                };
                // A write without a version is unconditional, and the oracle does not excuse it.
                if last_seen.version.as_ref().is_some_and(|seen| *seen != version.to_string()) {
                    self.count("lock failure");
                    return Err(CallError::OptimisticLockFailure);
                }
                let raced = !model.traits.locks && last_read.is_some_and(|read| read != version);
                if values.as_ref().is_some_and(|values| text(values, TAG).is_some()) {
                    self.judge(Err(format!("the tag of t{tag} was written")));
                }
                let after = values.as_ref().map(|sent| self.stored_form(system, &before, sent));
                let (before, side) = (Some(&before), Side::Remote);
                self.core_wrote(Write { system, side, tag, before, after: after.as_ref(), raced });

                let model = &mut self.systems[system];
                let mut id = id.clone();
                if model.moves && after.is_some() {
                    model.store(&id, tag, None);
                    id = model.new_id(tag);
                }
                model.store(&id, tag, after);
                Ok(self.answer(system, id, values.as_deref().unwrap_or_default()))
            }
        }
    }

    fn create_record(&mut self, system: usize, new: &NewRecord) -> Call<Record> {
        let (model, tag) = (&mut self.systems[system], tag_in(&new.values));
        if let Some(answer) = model.answers.get(&new.idempotency_key).cloned() {
            self.count("repeated create");
            return Ok(answer);
        }
        let id = new.id.clone().unwrap_or_else(|| model.new_id(tag));
        if model.record(&id).is_some() {
            return Err(CallError::RecordFailed(Problem::new("the ID is taken")));
        }
        let after = self.stored_form(system, &Values::default(), &new.values);
        let side = Side::Remote;
        self.core_wrote(Write {
            system,
            side,
            tag,
            before: None,
            after: Some(&after),
            raced: false,
        });
        self.systems[system].store(&id, tag, Some(after));
        let answer = self.answer(system, id, &new.values);
        let model = &mut self.systems[system];
        if model.traits.idempotent {
            model.answers.insert(new.idempotency_key.clone(), answer.clone());
        }
        Ok(answer)
    }

    fn stored_form(&self, system: usize, before: &Values, sent: &[NamedValue]) -> Values {
        let spelling = self.systems[system].traits.spelling;
        std::array::from_fn(|field| match text(sent, FIELDS[field]) {
            Some(value) => value.map(|text| spelling.apply(text)),
            None => before[field].clone(),
        })
    }

    fn answer(&self, system: usize, id: String, sent: &[NamedValue]) -> Record {
        let model = &self.systems[system];
        let nothing =
            || Record { id: id.clone(), revision: Revision::default(), values: Vec::new() };
        let mut record = model.record(&id).unwrap_or_else(nothing);
        record.values.retain(|stored| {
            let differs = |sent: &NamedValue| sent.name == stored.name && sent != stored;
            model.traits.answers_in_full || sent.iter().any(differs)
        });
        record
    }
}
