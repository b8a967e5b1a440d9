//! Writes as the host does, delays included, and keeps account of the records that result.

use esa_model::adapter::{Access, Call, CallError};
use esa_model::metadata::Field;
use esa_model::record::{Datum, NamedValue, NewRecord, Record, Revision};
use esa_model::value::Kind;

use super::examples::{named, plain};
use super::outcome::{Answer, Outcome, skipped};
use super::rig::Rig;
use super::session::Session;
use super::shape::{Shape, value};

/// How far a chain of required relations is followed.
const DEEPEST: usize = 4;

#[derive(Clone)]
pub enum Write {
    Create(NewRecord),
    Update { id: String, last_seen: Revision, values: Vec<NamedValue> },
    Delete { id: String, last_seen: Revision },
}

impl Write {
    pub fn update(seen: &Record, values: Vec<NamedValue>) -> Self {
        Write::Update { id: seen.id.clone(), last_seen: seen.revision.clone(), values }
    }

    pub fn delete(seen: &Record) -> Self {
        Write::Delete { id: seen.id.clone(), last_seen: seen.revision.clone() }
    }

    pub fn method(&self) -> &'static str {
        match self {
            Write::Create(_) => "create",
            Write::Update { .. } => "update",
            Write::Delete { .. } => "delete",
        }
    }
}

fn deleted(id: &str) -> Record {
    Record { id: id.to_owned(), revision: Revision::default(), values: Vec::new() }
}

impl Rig<'_> {
    /// Skips the check unless the suite can make records here, tell them from others and remove them.
    pub fn ensure_writable(&self, shape: &Shape) -> Outcome {
        let (name, operations) = (shape.name(), shape.structure.operations);
        if !self.options.write {
            return Err(skipped("it needs `--write`"));
        }
        if !operations.create || !operations.delete {
            return Err(skipped(format!("records of `{name}` cannot be both created and deleted")));
        }
        self.original(shape)?.listed.whole().map(drop)
    }

    /// The fields that checks may vary, plain ones first. Changing a key could move the record.
    pub fn editable<'s>(&self, shape: &'s Shape) -> Outcome<Vec<&'s Field>> {
        let is_free = |field: &&Field| {
            field.settable_on_create
                && field.settable_on_update
                && !self.options.values.contains_key(&field.name)
        };
        let mut fields: Vec<_> = shape.fields.iter().filter(is_free).collect();
        fields.sort_by_key(|field| (field.identifying, field.kind != Kind::Text));
        if fields.is_empty() || !shape.structure.operations.update {
            return Err(skipped("no field can be updated"));
        }
        Ok(fields)
    }

    /// Deletes the records that the suite made, newest first. Those that resist stay in the account.
    pub fn clean_up(&self) {
        let made = self.made.borrow().clone();
        for batch in made.chunk_by(|one, other| one.0 == other.0).rev() {
            let Ok(shape) = self.shape(&batch[0].0) else { continue };
            // The last check reports what is left, whatever the reason.
            let _ = self.run_on(shape, Access::AsGranted, |session| {
                let ids: Vec<_> = batch.iter().rev().map(|made| made.1.as_str()).collect();
                session.remove(shape, &ids)
            });
        }
    }
}

impl Session<'_> {
    /// Makes the call, and no more: its answer may be `delayed`.
    pub fn submit(&mut self, shape: &Shape, write: &Write) -> Call<Record> {
        let name = shape.name();
        if let Write::Create(_) = write {
            *self.rig.creates.borrow_mut().entry(name.to_owned()).or_default() += 1;
        }
        self.call(|a| match write {
            Write::Create(new) => a.create(name, new),
            Write::Update { id, last_seen, values } => a.update(name, id, last_seen, values),
            Write::Delete { id, last_seen } => a.delete(name, id, last_seen).map(|()| deleted(id)),
        })
    }

    /// Checks on delayed answers until each is final or patience runs out. The last goes first: a
    /// token, not the order of checks, must decide whose result comes.
    pub fn settle(
        &mut self,
        shape: &Shape,
        writes: &[Write],
        answers: &mut [Call<Record>],
    ) -> Outcome {
        let (name, patience) = (shape.name(), self.patience());
        let wait = |answer: &Call<Record>| match answer {
            Err(CallError::Delayed { after, .. }) => Some(*after),
            _ => None,
        };
        while answers.iter().filter_map(wait).max().is_some_and(|after| patience.wait(after)) {
            for (write, answer) in writes.iter().zip(&mut *answers).rev() {
                let Err(CallError::Delayed { token, .. }) = answer.clone() else { continue };
                *answer = self.call(|a| match write {
                    Write::Create(_) => a.check_delayed_create(name, &token),
                    Write::Update { .. } => a.check_delayed_update(name, &token),
                    Write::Delete { id, .. } => {
                        a.check_delayed_delete(name, &token).map(|()| deleted(id))
                    }
                });
            }
        }
        // Every record is accounted for before the first fault is raised.
        let accounted: Vec<_> = (writes.iter().zip(answers))
            .map(|(write, answer)| match (write, answer) {
                (Write::Delete { .. }, _) | (_, Err(_)) => Ok(()),
                (_, Ok(written)) => self.rig.adopt(shape, &written.id),
            })
            .collect();
        accounted.into_iter().collect()
    }

    /// The final answers to a batch of writes.
    pub fn write_all(&mut self, shape: &Shape, writes: &[Write]) -> Outcome<Vec<Call<Record>>> {
        let mut answers: Vec<_> = writes.iter().map(|write| self.submit(shape, write)).collect();
        self.settle(shape, writes, &mut answers)?;
        Ok(answers)
    }

    pub fn try_write(&mut self, shape: &Shape, write: Write) -> Outcome<Call<Record>> {
        Ok(self.write_all(shape, &[write])?.remove(0))
    }

    pub fn write(&mut self, shape: &Shape, write: Write) -> Outcome<Record> {
        let method = write.method();
        self.try_write(shape, write)?.of(method)
    }

    /// A record to create: `values`, and made-up ones where the structure needs them.
    pub fn draft(&mut self, shape: &Shape, values: Vec<NamedValue>) -> Outcome<NewRecord> {
        self.draft_at(shape, values, 0)
    }

    fn draft_at(
        &mut self,
        shape: &Shape,
        mut values: Vec<NamedValue>,
        depth: usize,
    ) -> Outcome<NewRecord> {
        let rig = self.rig;
        let settable = || shape.fields.iter().filter(|field| field.settable_on_create);
        let is_needed = |field: &Field| {
            field.required || field.identifying || rig.options.values.contains_key(&field.name)
        };
        // One text carries the marker, by which a record is found if its ID never came.
        let text = settable().find(|field| field.kind == Kind::Text);
        for field in settable().filter(|field| is_needed(field) || Some(*field) == text) {
            if value(&values, &field.name).is_none() {
                values.push(named(field, plain(rig, field)?));
            }
        }
        for relation in shape.relations.iter().filter(|one| one.required || !one.postponable) {
            if value(&values, &relation.name).is_none() {
                let target = self.target(&relation.target, depth + 1)?;
                values.push(NamedValue {
                    name: relation.name.clone(),
                    value: Datum::Relation(vec![target]),
                });
            }
        }
        let id = self.call(|a| a.choose_id(shape.name(), &values)).of_optional("choose-id")?;
        if let Some(id) = &id {
            // An adapter that overwrites must not be handed somebody's record.
            rig.expect_new(shape, id)?;
        }
        let idempotency_key = format!("{}-key-{}", rig.marker, rig.next_serial());
        Ok(NewRecord { id, idempotency_key, values })
    }

    /// The ID of a new record that a relation can point at.
    pub fn target(&mut self, structure: &str, depth: usize) -> Outcome<String> {
        if depth > DEEPEST {
            return Err(skipped("required relations lead in a circle, or too far"));
        }
        let rig = self.rig;
        if !rig.chosen()?.iter().any(|shape| shape.name() == structure) {
            return Err(skipped(format!(
                "it would write to `{structure}`, which is not being checked"
            )));
        }
        let shape = rig.shape(structure)?;
        rig.ensure_writable(shape)?;
        self.turn_to(shape)?;
        let new = self.draft_at(shape, Vec::new(), depth)?;
        Ok(self.write(shape, Write::Create(new))?.id)
    }

    /// Creates a record with these values, and reads it.
    pub fn make(&mut self, shape: &Shape, values: Vec<NamedValue>) -> Outcome<Record> {
        let new = self.draft(shape, values)?;
        let written = self.write(shape, Write::Create(new))?;
        self.read(shape, &written.id).of("read")
    }

    /// A made-up value that differs from the record's, in the first field that checks may vary.
    pub fn change(&mut self, shape: &Shape, record: &Record) -> Outcome<NamedValue> {
        let field = self.rig.editable(shape)?[0];
        let held = value(&record.values, &field.name);
        // Some kinds have few plain values.
        let both = [named(field, plain(self.rig, field)?), named(field, plain(self.rig, field)?)];
        let other = both.into_iter().find(|new| !shape.same(&field.name, held, Some(&new.value)));
        other.ok_or_else(|| skipped(format!("`{}` has room for one value only", field.name)))
    }

    /// Changes one field, and reads the record again.
    pub fn touch(&mut self, shape: &Shape, record: &Record) -> Outcome<Record> {
        let change = self.change(shape, record)?;
        let written = self.write(shape, Write::update(record, vec![change]))?;
        self.read(shape, &written.id).of("read")
    }

    /// Deletes records of the suite's, and strikes those that are gone from the account.
    pub fn remove(&mut self, shape: &Shape, ids: &[&str]) -> Outcome {
        let living: Vec<_> =
            ids.iter().filter_map(|id| Some((id, self.read(shape, id).ok()?))).collect();
        // By the ID in the account, whichever one `read` answered with.
        let delete = |(id, record): (&&str, Record)| Write::Delete {
            id: (*id).to_owned(),
            last_seen: record.revision,
        };
        self.write_all(shape, &living.into_iter().map(delete).collect::<Vec<_>>())?;
        for id in ids {
            if self.read(shape, id) == Err(CallError::NotFound) {
                self.rig.forget(shape, id);
            }
        }
        Ok(())
    }
}
