//! One repository on GitHub or Gitea: its URLs, and its lists.

use std::time::{Duration, Instant};

use esa_sdk::http::{Paging, Request, Response, Style, Walk, escape};
use esa_sdk::json::Pointer;
use esa_sdk::{ControlTime, Error, Parameter, ParameterKind, Result, params};
use serde::Deserialize;

use crate::subject::Subject;

const GITHUB: &str = "https://api.github.com";
/// What github.com asks for between two writes.
const WRITE_PAUSE: Duration = Duration::from_secs(1);

pub fn parameters() -> Vec<Parameter> {
    vec![
        Parameter::new("repository", ParameterKind::Text).required().hint("As OWNER/NAME."),
        Parameter::new("base_url", ParameterKind::Text)
            .default(GITHUB)
            .hint("The API. Gitea's ends in /api/v1, and GitHub Enterprise Server's in /api/v3."),
    ]
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Forge {
    #[default]
    GitHub,
    Gitea,
}

#[derive(Default)]
pub struct Repository {
    pub forge: Forge,
    /// `owner/name`.
    pub name: String,
    pub url: String,
    /// The server's clock when it was reached.
    pub time: Option<ControlTime>,
    last_write: Option<Instant>,
}

impl Repository {
    /// Makes sure that it can be seen. Otherwise each record's 404 would pass for a deletion.
    pub fn open() -> Result<Self> {
        let (name, base_url): (String, String) =
            (params::get("repository")?, params::get("base_url")?);
        let is_name = |part: &str| !["", ".", ".."].contains(&part) && escape(part) == part;
        if !name.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)) {
            return Err(Error::configuration("`params.repository` has to be OWNER/NAME"));
        }
        let base_url = base_url.trim_end_matches('/');
        let forge = if base_url.ends_with("/api/v1") { Forge::Gitea } else { Forge::GitHub };
        let url = format!("{base_url}/repos/{name}");
        let repository = Repository { forge, name, url, ..Repository::default() };

        #[derive(Deserialize)]
        struct About {
            full_name: String,
        }
        let (name, response) = (&repository.name, repository.request("GET", "").send()?);
        let now = match response.status {
            301 | 307 => "another name".to_owned(),
            404 => {
                return Err(Error::configuration(format_args!(
                    "{base_url} has no repository `{name}`, or the grant's token may not see it"
                )));
            }
            _ => response.clone().needed(&repository.url)?.json::<About>()?.full_name,
        };
        if !now.eq_ignore_ascii_case(name) {
            let message = format!("`{name}` has moved to {now}; change `params.repository`");
            return Err(Error::configuration(message));
        }
        Ok(Repository { time: response.date(), ..repository })
    }

    /// `path` is below the repository's URL.
    pub fn request(&self, method: &str, path: &str) -> Request {
        let request =
            Request::new(method, format!("{}{path}", self.url)).header("user-agent", "esa");
        match self.forge {
            Forge::GitHub => request
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28"),
            Forge::Gitea => request.header("accept", "application/json"),
        }
    }

    /// Sends a write. A null body is none.
    pub fn write(&mut self, method: &str, path: &str, body: serde_json::Value) -> Result<Response> {
        if let Some(last) = self.last_write.filter(|_| self.url.starts_with(GITHUB)) {
            std::thread::sleep(WRITE_PAUSE.saturating_sub(last.elapsed()));
        }
        let request = self.request(method, path);
        let response = if body.is_null() { request.send() } else { request.json(&body)?.send() };
        self.last_write = Some(Instant::now());
        match response? {
            // Gitea's answer to closing an issue that another one blocks.
            response if response.status == 412 => Err(Error::record(response.summary())),
            response => alone(response)?.success(),
        }
    }

    pub fn walk(&self, subject: Subject) -> Walk {
        let mut first = self.request("GET", subject.path());
        let query: &[_] = match (subject, self.forge) {
            // New ones come last, and so shift no page.
            (Subject::Issues, Forge::GitHub) => {
                &[("state", "all"), ("sort", "created"), ("direction", "asc")]
            }
            (Subject::Issues, Forge::Gitea) => &[("state", "all"), ("type", "issues")],
            (Subject::Milestones, _) => &[("state", "all")],
            _ => &[],
        };
        first = query.iter().fold(first, |first, (name, value)| first.query(name, value));
        let paging = match self.forge {
            // Its links name the repository by number, which a narrow grant does not cover.
            Forge::GitHub => {
                first = first.query("per_page", "100");
                Paging { style: Style::Link, keep_path: true, ..Paging::default() }
            }
            // Not all of its lists have links.
            Forge::Gitea => {
                Paging { style: Style::Page, size: Some(50), first: Some(1), ..Paging::default() }
            }
        };
        let stamp = Some(Pointer::member("updated_at")).filter(|_| subject.is_timestamped());
        Walk::new(first, paging, Pointer::default(), subject.key(self.forge).into()).stamped(stamp)
    }
}

/// Fails one record whose answer says that it is elsewhere, or switched off. Neither is a deletion.
pub fn alone(response: Response) -> Result<Response> {
    let elsewhere = response.header("location").filter(|_| (300..400).contains(&response.status));
    match elsewhere.or(response.redirected_to()) {
        Some(url) => Err(Error::record(format_args!("it has been transferred, to {url}"))),
        None if response.status == 410 && response.summary().contains("disabled") => {
            Err(Error::record(response.summary()))
        }
        None => Ok(response),
    }
}
