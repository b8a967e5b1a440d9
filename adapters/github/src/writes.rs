//! Creates, updates and deletes, one at a time as GitHub asks.

use esa_sdk::http::escape;
use esa_sdk::json::Objects;
use esa_sdk::{Error, Record, Result, Value, Values};
use serde_json::{Map, Value as Json, json};

use crate::records::path;
use crate::repository::{Forge, Repository, alone};
use crate::subject::{Subject, organisation_labels};

/// Gitea needs one for a new label.
const COLOR: &str = "ededed";

fn numbers(name: &str, ids: &[String]) -> Result<Vec<u64>> {
    let number =
        |id: &String| id.parse().map_err(|_| Error::field(name, format!("`{id}` is no ID")));
    ids.iter().map(number).collect()
}

impl Repository {
    /// The members of a request that sets these values.
    fn body(&self, values: &Values) -> Result<Map<String, Json>> {
        let member = |(name, value)| Ok((String::from(name), self.member(name, value)?));
        values.iter().filter(|(name, _)| *name != "issue").map(member).collect()
    }

    /// Gitea takes null as "leave it", and both forges pass over some values without a word.
    fn member(&self, name: &str, value: &Value) -> Result<Json> {
        let (text, is_gitea) = (value.as_text().unwrap_or_default(), self.forge == Forge::Gitea);
        let refuse = |why: &str| Err(Error::field(name, why));
        Ok(match (name, value) {
            ("milestone", Value::Relation(ids)) => {
                json!(numbers(name, ids)?.first().copied().or(is_gitea.then_some(0)))
            }
            ("labels", Value::Relation(ids)) if is_gitea || ids.is_empty() => {
                json!(numbers(name, ids)?)
            }
            ("labels", Value::Relation(ids)) => {
                let labels = self.labels()?;
                let named = |id| labels.get(id).and_then(|label| label.values.text("name"));
                match ids.iter().map(named).collect::<Option<Vec<_>>>() {
                    Some(names) => json!(names),
                    None => return refuse("one of the labels no longer exists"),
                }
            }
            ("assignees", Value::Null) => json!([]),
            ("assignees", _) => match serde_json::from_str::<Vec<String>>(text) {
                Ok(logins) => json!(logins),
                Err(_) => return refuse("it has to be a JSON array of logins"),
            },
            ("state", _) if !["open", "closed"].contains(&text) => {
                return refuse("it has to be `open` or `closed`");
            }
            ("title" | "name" | "color", _) if text.trim().is_empty() => {
                return refuse("it cannot be empty");
            }
            ("color", _) => json!(text.trim_start_matches('#')),
            ("due_on", Value::Null) => Json::Null,
            // It is the same day in nearly every zone that a server may be in.
            ("due_on", _) => json!(format!("{text}T09:00:00Z")),
            _ => json!(text),
        })
    }

    pub fn create(&mut self, subject: Subject, values: &Values) -> Result<Record> {
        let mut body = self.body(values)?;
        let mut list = subject.path().to_owned();
        match (subject, values.get("issue")) {
            (Subject::Comments, Some(Value::Relation(ids))) if ids.len() == 1 => {
                list = format!("/issues/{}/comments", numbers("issue", ids)?[0]);
            }
            (Subject::Comments, _) => {
                return Err(Error::field("issue", "a comment needs its issue"));
            }
            (Subject::Labels, _) => drop(body.entry("color").or_insert(COLOR.into())),
            (Subject::Issues, _) if body.remove("state").is_some_and(|state| state == "closed") => {
                body.insert("closed".into(), true.into());
            }
            _ => {}
        }
        let response = self.write("POST", &list, body.into()).map_err(|error| match error {
            Error::NotFound => Error::record(format!("{list} is not found, or may not be written")),
            other => other,
        })?;
        let record = self.record(subject, &response);
        let record = record.map_err(|_| Error::OutcomeUnknown(response.summary()))?;
        Ok(self.as_stored(subject, record))
    }

    /// Gitea answers a write with the record as it was midway.
    fn as_stored(&self, subject: Subject, answered: Record) -> Record {
        match self.forge {
            Forge::Gitea => self.read(subject, &answered.id).unwrap_or(answered),
            Forge::GitHub => answered,
        }
    }

    /// Where to write a record, once a read has shown that it is there and is not a pull request.
    fn place(&self, subject: Subject, now: &Record) -> Result<String> {
        match (subject, self.forge, now.values.text("name")) {
            (Subject::Labels, Forge::GitHub, Some("." | "..")) => {
                Err(Error::record("no URL can name it"))
            }
            (Subject::Labels, Forge::GitHub, Some(name)) => Ok(format!("/labels/{}", escape(name))),
            _ => path(subject, &now.id),
        }
    }

    /// A record that has just been read exists, so a 404 says that the token may not write it.
    fn change(&mut self, method: &str, path: &str, body: Json) -> Result<esa_sdk::http::Response> {
        self.write(method, path, body).map_err(|error| match error {
            Error::NotFound => Error::record(format!("{path} can be read, but not written")),
            other => other,
        })
    }

    /// Gitea replaces all of an issue's labels, also those that the table knows nothing of.
    fn labels_to_keep(&self, issue: &str) -> Result<Vec<u64>> {
        let response = alone(self.request("GET", issue).send()?)?.found()?;
        let mut objects = Objects::default();
        let issue = objects.load(response.text()?).map_err(Error::record)?;
        numbers("labels", &organisation_labels(issue))
    }

    pub fn update(&mut self, subject: Subject, id: &str, changes: &Values) -> Result<Record> {
        let mut record = self.read(subject, id)?;
        if changes.get("issue").is_some_and(|issue| Some(issue) != record.values.get("issue")) {
            return Err(Error::field("issue", "a comment cannot move to another issue"));
        }
        let (place, mut body) = (self.place(subject, &record)?, self.body(changes)?);
        // Gitea clears a due date that an update does not repeat.
        if let Some(due) = record.values.get("due_on").filter(|_| self.forge == Forge::Gitea) {
            body.entry("due_on").or_insert(self.member("due_on", due)?);
        }
        let labels = if self.forge == Forge::Gitea { body.remove("labels") } else { None };
        if let Some(name) = body.remove("name") {
            body.insert(if self.forge == Forge::GitHub { "new_name" } else { "name" }.into(), name);
        }
        let is_twofold = labels.is_some() && !body.is_empty();
        let unknown =
            |error: Error| Error::OutcomeUnknown(format!("the update is not confirmed: {error}"));
        if let Some(Json::Array(mut labels)) = labels {
            labels.extend(self.labels_to_keep(&place)?.into_iter().map(Json::from));
            self.change("PUT", &format!("{place}/labels"), json!({"labels": labels}))?;
        }
        if !body.is_empty() {
            let response = self.change("PATCH", &place, body.into());
            let response =
                response.map_err(|error| if is_twofold { unknown(error) } else { error })?;
            record = self.record(subject, &response).map_err(unknown)?;
        }
        if self.forge == Forge::Gitea {
            record = self.read(subject, id).map_err(unknown)?;
        }
        match changes.iter().find(|(name, sent)| was_dropped(name, sent, &record)) {
            Some((name, _)) => {
                Err(Error::field(name, "the server left it out; the token may lack write access"))
            }
            None => Ok(record),
        }
    }

    pub fn delete(&mut self, subject: Subject, id: &str) -> Result<()> {
        let place = self.place(subject, &self.read(subject, id)?)?;
        self.change("DELETE", &place, Json::Null).map(drop)
    }
}

/// The host would take it for the server's spelling, and undo the edit in the table.
fn was_dropped(name: &str, sent: &Value, stored: &Record) -> bool {
    let members = |value: &Value| {
        let mut all = match value {
            Value::Relation(ids) => ids.clone(),
            Value::Json(logins) => serde_json::from_str(&logins.to_lowercase()).unwrap_or_default(),
            _ => Vec::new(),
        };
        all.sort();
        all.dedup();
        all
    };
    stored.values.get(name).is_some_and(|stored| members(stored) != members(sent))
}
