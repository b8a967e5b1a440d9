//! One request as a page sees it, and what a page can answer.

use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use axum::response::Response;
use esa_model::report::RunReport;
use esa_ops::Missing;
use maud::{Markup, html};
use tokio::sync::oneshot;

use super::HOME;
use super::frame::Section;
use crate::Daemon;
use crate::tokens::{self, Scope, Token};

pub struct Visit {
    pub daemon: std::sync::Arc<Daemon>,
    pub session: Option<Session>,
    /// The path's parameters, then those of the query or the form.
    pub fields: Vec<(String, String)>,
    /// The browser's first language.
    pub locale: String,
    pub site: Site,
}

#[derive(Clone)]
pub struct Session {
    pub token: Token,
    /// The cookie's value.
    pub secret: String,
}

impl Session {
    /// What a form has to send back. Only the cookie's holder can work it out.
    pub fn proof(&self) -> String {
        tokens::hash(&format!("form {}", self.secret))
    }
}

/// How the browser reached the daemon.
pub struct Site {
    pub origin: String,
    /// Browsers share cookies between ports, so each daemon's has its own name.
    pub cookie: String,
    /// The daemon can be reached from this machine alone.
    pub is_private: bool,
}

pub struct Page {
    pub title: String,
    pub section: Section,
    pub status: StatusCode,
    /// It changes by itself.
    pub is_live: bool,
    pub body: Markup,
}

/// Is given no reports if the run has not ended in time, or will never start.
pub type Sequel = Box<dyn FnOnce(&Visit, Option<Vec<RunReport>>) -> Result<Reply> + Send>;

pub enum Reply {
    Page(Page),
    Raw(Response),
    Redirect(String),
    /// Waits for a run, for at most so long, without holding a thread.
    After(oneshot::Receiver<Vec<RunReport>>, Duration, Sequel),
}

impl Page {
    pub fn new(section: Section, title: impl Into<String>, body: Markup) -> Page {
        Page { title: title.into(), section, status: StatusCode::OK, is_live: false, body }
    }

    pub fn live(self, is_live: bool) -> Page {
        Page { is_live, ..self }
    }
}

impl From<Page> for Result<Reply> {
    fn from(page: Page) -> Self {
        Ok(Reply::Page(page))
    }
}

/// An address in the console. Parameters without a value are left out.
pub fn to(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => format!("{HOME}{path}"),
        query => format!("{HOME}{path}?{query}"),
    }
}

impl Visit {
    pub fn all<'a>(&'a self, name: &str) -> Vec<&'a str> {
        let named = self.fields.iter().filter(|(given, _)| given == name);
        named.map(|(_, value)| value.as_str()).collect()
    }

    /// Also if it is empty.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.given(name).filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> &str {
        self.given(name).unwrap_or_default()
    }

    /// Both databases take it as a signed number.
    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        let read = |text| i64::from_str(text).ok().and_then(|number| u64::try_from(number).ok());
        let wrong = || Missing(format!("`{name}` has to be a number"));
        Ok(self.get(name).map(|text| read(text).ok_or_else(wrong)).transpose()?)
    }

    /// A number in the path.
    pub fn id(&self, name: &str) -> Result<u64> {
        Ok(self.number(name)?.unwrap_or_default())
    }

    pub fn may(&self, scope: Scope) -> bool {
        self.session.as_ref().is_some_and(|session| session.token.scope >= scope)
    }

    /// The field that every form needs.
    pub fn proof(&self) -> Markup {
        html! { input type="hidden" name="proof" value=[self.session.as_ref().map(Session::proof)]; }
    }

    /// A form of one button, if the session may use it.
    pub fn button(&self, scope: Scope, action: &str, class: &str, label: &str) -> Markup {
        html! {
            @if self.may(scope) {
                form method="post" action=(action) { (self.proof()) button.(class) { (label) } }
            }
        }
    }
}
