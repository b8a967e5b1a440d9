//! The requests that create, update and delete a record, and what their answers prove.

use std::rc::Rc;

use esa_sdk::http::{Request, Response, Step};
use esa_sdk::json::{self, Json, Pointer};
use esa_sdk::{Error, NewRecord, Record, Result, Revision, Value, Values};

use crate::schema::Schema;
use crate::settings::Update;

type Write = Result<Step<Record>>;

fn with_body(schema: &Schema, request: Request, object: &str) -> Result<Request> {
    let is_merge = schema.endpoint.update == Update::MergePatch && request.method == "PATCH";
    let content_type = if is_merge { "application/merge-patch+json" } else { "application/json" };
    Ok(request.body(content_type, json::set("null", &schema.endpoint.wrap, object)?))
}

fn if_match(request: Request, etag: Option<&str>) -> Request {
    etag.into_iter().fold(request, |request, etag| request.header("if-match", etag))
}

/// The record in the answer to a write, which has happened even if its values cannot be read.
fn written(schema: &Schema, response: &Response) -> Option<Record> {
    schema.record(response, |_| false).ok()
}

fn is_whole(record: &Record, sent: &Values) -> bool {
    sent.iter().all(|(name, _)| record.values.get(name).is_some())
}

/// An untyped field gives back as text whatever it was sent.
fn holds(record: &Record, sent: &Values) -> bool {
    sent.iter().all(|(name, sent)| match record.values.get(name).unwrap_or(&Value::Null) {
        stored if stored == sent => true,
        Value::Text(text) => !sent.is_null() && json::spell(sent).is_ok_and(|sent| sent == *text),
        _ => false,
    })
}

/// Whether an answer says that the write is done. What looks like a complaint is none in a record
/// that has all that was sent, such as a job whose `status` is "error".
fn agrees(schema: &Schema, response: &Response, sent: &Values) -> bool {
    let is_record = || {
        schema.is_bare(response) && written(schema, response).is_some_and(|it| is_whole(&it, sent))
    };
    response.status != 202 && (!response.complains() || is_record())
}

/// Reads a record after a write whose answer lacked it. `judge` gets none if that fails.
fn read_back(
    schema: &Rc<Schema>,
    id: &str,
    judge: impl Fn(Option<Record>) -> Result<Record> + 'static,
) -> Write {
    let (schema, id) = (schema.clone(), id.to_owned());
    let Ok(request) = schema.endpoint.one("GET", &id) else { return judge(None).map(Step::Done) };
    Ok(request.then(move |answer| {
        let record = answer.and_then(Response::found).ok().and_then(|it| written(&schema, &it));
        judge(record.filter(|record| record.id == id)).map(Step::Done)
    }))
}

pub fn create(schema: Rc<Schema>, new: NewRecord) -> Write {
    let Some(id) = &new.id else { return send_create(schema, new) };
    // Some servers take a POST with a key as an order to overwrite.
    Ok(schema.endpoint.one("GET", id)?.then(move |answer| match answer?.found() {
        Err(Error::NotFound) => send_create(schema.clone(), new.clone()),
        Ok(_) => Err(Error::record("another record has this key")),
        Err(error) => Err(error),
    }))
}

fn send_create(schema: Rc<Schema>, new: NewRecord) -> Write {
    let endpoint = &schema.endpoint;
    let mut request = with_body(&schema, endpoint.all("POST"), &schema.apply("{}", &new.values)?)?;
    if let Some(header) = &endpoint.idempotency_header {
        request = request.header(header, new.idempotency_key);
    }
    Ok(request.then(move |answer| {
        let answer = answer?;
        let summary = answer.summary();
        let response = answer.success().map_err(|error| match error {
            Error::NotFound | Error::OptimisticLockFailure => Error::record(&summary),
            other => other,
        })?;
        let (answered, agreed) =
            (written(&schema, &response), agrees(&schema, &response, &new.values));
        if let Some(record) = answered.clone().filter(|it| agreed && is_whole(it, &new.values)) {
            return Ok(Step::Done(record));
        }
        let located = || schema.endpoint.id_in(response.header("location")?);
        let given = answered.map(|record| record.id).or_else(located);
        // Without a yes, the ID that came may be that of a job or a request.
        let id = if agreed { given.or(new.id.clone()) } else { new.id.clone().or(given) };
        let Some(id) = id else {
            return Err(Error::OutcomeUnknown(format!("no ID came for the new record; {summary}")));
        };
        let sent = new.values.clone();
        read_back(&schema, &id.clone(), move |record| match agreed {
            true => Ok(record.unwrap_or(Record::new(&id))),
            false => record.filter(|record| holds(record, &sent)).ok_or_else(|| {
                Error::OutcomeUnknown(format!("the create is not confirmed; {summary}"))
            }),
        })
    }))
}

pub fn update(schema: Rc<Schema>, id: &str, last_seen: &Revision, changes: Values) -> Write {
    let needs_record = |(name, _)| schema.part(name).is_some_and(|part| part.needs_record());
    if schema.endpoint.update != Update::Put && !changes.iter().any(needs_record) {
        let object = schema.apply("{}", &changes)?;
        return send_update(schema, id, last_seen.version.as_deref(), &object, changes);
    }
    let (id, last_seen) = (id.to_owned(), last_seen.clone());
    Ok(schema.endpoint.one("GET", &id)?.then(move |answer| {
        let response = answer?.found()?;
        let now = schema.record(&response, |_| false)?;
        if now.id != id {
            return Err(Error::record(format_args!(
                "reading it gave another record, `{}`",
                now.id
            )));
        }
        now.revision.ensure_is(&last_seen)?;
        let mut object = schema.apply(schema.find(&response)?.0.raw(), &changes)?;
        if schema.endpoint.update != Update::Put {
            object = changed_members(&schema, Json::parse(&object)?, &changes)?;
        }
        send_update(schema.clone(), &id, schema.etag(&response), &object, changes.clone())
    }))
}

/// Each of them whole, as many servers merge only the outermost object.
fn changed_members(schema: &Schema, object: Json, changes: &Values) -> Result<String> {
    let mut parts = changes.iter().filter_map(|(name, _)| schema.part(name));
    parts.try_fold("{}".to_owned(), |patch, declared| {
        let member = Pointer::member(&declared.part.at.steps()[0]);
        Ok(json::set(&patch, &member, object.at(&member).unwrap_or(Json::NULL).raw())?)
    })
}

fn send_update(
    schema: Rc<Schema>,
    id: &str,
    etag: Option<&str>,
    object: &str,
    changes: Values,
) -> Write {
    let method = match schema.endpoint.update {
        Update::Patch | Update::MergePatch => "PATCH",
        Update::Post => "POST",
        Update::Put => "PUT",
    };
    let request = with_body(&schema, if_match(schema.endpoint.one(method, id)?, etag), object)?;
    let id = id.to_owned();
    Ok(request.then(move |answer| {
        let answer = answer?;
        if (answer.status, method) == (405, "PATCH") {
            return Err(Error::record(format_args!(
                "the API takes no PATCH, so try `update = \"put\"`; {}",
                answer.summary()
            )));
        }
        let response = answer.success()?;
        // Other values than those sent are the server's spelling only if it has said yes.
        let agreed = agrees(&schema, &response, &changes);
        let answered = written(&schema, &response).filter(|_| agreed);
        if let Some(record) = answered.as_ref().filter(|record| is_whole(record, &changes)) {
            return Ok(Step::Done(record.clone()));
        }
        let moved = || schema.endpoint.id_in(response.header("location")?);
        let id = answered.map(|record| record.id).or_else(moved).unwrap_or(id.clone());
        let (changes, summary) = (changes.clone(), response.summary());
        read_back(&schema, &id, move |record| {
            let record = record.filter(|record| agreed || holds(record, &changes));
            record.ok_or_else(|| {
                Error::OutcomeUnknown(format!("the update is not confirmed; {summary}"))
            })
        })
    }))
}

pub fn delete(schema: Rc<Schema>, id: &str, last_seen: &Revision) -> Write {
    let request = if_match(schema.endpoint.one("DELETE", id)?, last_seen.version.as_deref());
    let (check, gone) = (schema.endpoint.one("GET", id)?, Record::new(id));
    Ok(request.then(move |answer| {
        let (response, gone) = (answer?.success()?, gone.clone());
        let is_queued = response.status == 202;
        if !is_queued && !response.complains() {
            return Ok(Step::Done(gone));
        }
        Ok(check.clone().then(move |answer| match answer.and_then(Response::found) {
            Err(Error::NotFound) => Ok(Step::Done(gone.clone())),
            Ok(_) if !is_queued => {
                Err(Error::record(format_args!("it is still there; {}", response.summary())))
            }
            _ => Err(Error::OutcomeUnknown(response.summary())),
        }))
    }))
}
