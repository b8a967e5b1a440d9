//! The parameters: where each structure is, and how its API behaves.

use std::collections::BTreeMap;

use esa_sdk::http::{Paging, Request, Style, escape};
use esa_sdk::json::Pointer;
use esa_sdk::{Error, Operations, Parameter, ParameterKind, Result, params};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::declared::Declared;
use crate::time::Spelling;

pub fn parameters() -> Vec<Parameter> {
    vec![
        Parameter::new("base_url", ParameterKind::Text)
            .required()
            .hint("What every path starts with, such as https://api.example.com/v2."),
        Parameter::new("structures", ParameterKind::Table)
            .required()
            .hint("Each structure with its path, as in structures.people.path=/people."),
        Parameter::new("headers", ParameterKind::Table)
            .hint("Headers for every request. Credentials belong in the grant."),
        Parameter::new("concurrency", ParameterKind::Integer)
            .default(8)
            .hint("How many records are read or written at a time."),
    ]
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Update {
    #[default]
    Patch,
    MergePatch,
    Post,
    Put,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Absent {
    #[default]
    Keep,
    Null,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Operation {
    Create,
    Update,
    Delete,
}

/// One entry of `structures`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { path = \"/people\" }")]
pub struct Endpoint {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    base_url: String,
    #[serde(skip)]
    headers: Vec<(String, String)>,
    #[serde(skip)]
    pub declared: Vec<Declared>,

    path: String,
    list_path: Option<String>,
    record_path: Option<String>,
    query: Map<String, Json>,
    /// The list is asked for by a POST of this.
    body: Option<Map<String, Json>>,
    pub paging: Paging,
    pub records: Pointer,
    pub record: Pointer,
    pub wrap: Pointer,

    #[serde(rename = "key")]
    given_key: Option<Pointer>,
    #[serde(skip)]
    pub key: Pointer,
    pub client_key: bool,
    pub modified: Option<Pointer>,
    pub since_param: Option<String>,
    pub since_format: Spelling,

    fields: Map<String, Json>,
    relations: Map<String, Json>,
    collections: Map<String, Json>,
    discover: Option<bool>,
    pub absent: Absent,

    operations: Option<Vec<Operation>>,
    pub update: Update,
    etags: Option<bool>,
    pub idempotency_header: Option<String>,
}

pub fn endpoints() -> Result<Vec<Endpoint>> {
    let base_url: String = params::get("base_url")?;
    if !["http://", "https://"].iter().any(|scheme| base_url.starts_with(scheme)) {
        return Err(Error::configuration(
            "`params.base_url` has to start with https:// or http://",
        ));
    }
    let given: BTreeMap<String, String> = params::optional("headers")?.unwrap_or_default();
    let mut headers: Vec<_> = given.into_iter().collect();
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("accept")) {
        headers.push(("accept".into(), "application/json".into()));
    }
    let read = |(name, json): (String, Json)| {
        let wrong = |why| Error::configuration(format_args!("`params.structures.{name}`: {why}"));
        let mut endpoint = Endpoint::deserialize(json).map_err(|why| wrong(why.to_string()))?;
        endpoint.complete().map_err(wrong)?;
        let base_url = base_url.trim_end_matches('/').to_owned();
        Ok(Endpoint { name, base_url, headers: headers.clone(), ..endpoint })
    };
    params::get::<Map<String, Json>>("structures")?.into_iter().map(read).collect()
}

impl Endpoint {
    fn complete(&mut self) -> Result<(), String> {
        self.key = self.given_key.take().unwrap_or(Pointer::member("id"));
        self.declared = Declared::all(&self.fields, &self.relations, &self.collections)?;
        let Paging { style, size, next, in_body, .. } = &self.paging;
        let faults = [
            (self.path.is_empty(), "`path` is missing"),
            (self.key.steps().is_empty(), "`key` is empty"),
            (
                self.record_path.as_ref().is_some_and(|path| !path.contains("{id}")),
                "`record_path` needs `{id}`, as in \"/people/{id}.json\"",
            ),
            (
                self.since_param.is_some() && self.modified.is_none(),
                "`since_param` needs `modified`",
            ),
            (*size == Some(0), "`paging.size` cannot be 0"),
            (*style == Style::None && size.is_some(), "`paging.size` needs `paging.style`"),
            (
                *style == Style::Cursor && next.is_none(),
                "`paging.next` has to say where an answer has the next cursor, as in \"/next_cursor\"",
            ),
            (*in_body && self.body.is_none(), "`paging.in_body` needs `body`"),
        ];
        if let Some((_, why)) = faults.into_iter().find(|(is_fault, _)| *is_fault) {
            return Err(why.to_owned());
        }
        // Each page repeats one record of the last.
        if matches!(style, Style::Offset | Style::Keyset) {
            self.paging.size = size.map(|size| size.max(2));
        }
        Ok(())
    }

    pub fn discovers(&self) -> bool {
        self.discover.unwrap_or(self.fields.is_empty())
    }

    pub fn uses_etags(&self) -> bool {
        self.etags.unwrap_or(true)
    }

    pub fn operations(&self) -> Operations {
        let flag = |operation: &Operation| match operation {
            Operation::Create => Operations::CREATE,
            Operation::Update => Operations::UPDATE,
            Operation::Delete => Operations::DELETE,
        };
        self.operations.as_ref().map_or(Operations::all(), |all| all.iter().map(flag).collect())
    }

    pub fn origin(&self) -> String {
        format!("{} by {}", self.plain("GET", &self.path).url, self.key)
    }

    fn plain(&self, method: &str, path: &str) -> Request {
        let url = format!("{}/{}", self.base_url, path.trim_start_matches('/'));
        Request { headers: self.headers.clone(), ..Request::new(method, url) }
    }

    /// The request for the list, without paging.
    pub fn list(&self) -> Result<Request> {
        let path = self.list_path.as_ref().unwrap_or(&self.path);
        let mut request = match &self.body {
            Some(body) => self.plain("POST", path).json(body)?,
            None => self.plain("GET", path),
        };
        for (name, values) in &self.query {
            for value in values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice) {
                request =
                    request.query(name, &value.as_str().map_or(value.to_string(), Into::into));
            }
        }
        Ok(request)
    }

    /// A request to `path` itself.
    pub fn all(&self, method: &str) -> Request {
        self.plain(method, self.path.split('?').next().unwrap_or_default())
    }

    /// A request for one record.
    pub fn one(&self, method: &str, id: &str) -> Result<Request> {
        // No spelling keeps these from meaning the list, or what lies above it.
        if matches!(id, "" | "." | "..") {
            return Err(Error::record(format_args!("no URL can name the ID `{id}`")));
        }
        let Some(template) = &self.record_path else {
            let mut request = self.all(method);
            request.url += &match request.url.ends_with('/') {
                true => format!("{}/", escape(id)),
                false => format!("/{}", escape(id)),
            };
            return Ok(request);
        };
        Ok(self.plain(method, &template.replace("{id}", &escape(id))))
    }

    /// The ID of the record that has this URL.
    pub fn id_in(&self, url: &str) -> Option<String> {
        const MARK: &str = "esa-id";
        let pattern = self.one("GET", MARK).ok()?.url;
        let (before, after) = pattern.rsplit_once(MARK)?;
        // A server behind a proxy may not know its own origin.
        let before = before.get(self.base_url.len()..)?;
        let id = url.rsplit_once(before)?.1;
        let id = id.strip_suffix(after).unwrap_or(id);
        let id = percent_encoding::percent_decode_str(id)
            .decode_utf8()
            .ok()
            .filter(|_| !id.is_empty() && !id.contains(['/', '?', '#']));
        id.map(Into::into)
    }
}
