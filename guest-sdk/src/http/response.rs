//! What an answer's status and headers mean.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;

use super::Response;
use crate::json::{Json, Objects};
use crate::{Context, ControlTime, Error, Result};

/// For a server that speaks of a rate limit and names no time.
const UNSTATED_WAIT: Duration = Duration::from_secs(60);

/// Whether a member of an envelope says anything.
pub(super) fn is_set(json: Json) -> bool {
    !["null", "false", "0", "\"\"", "[]", "{}"].contains(&&*json.compact())
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Response { status, headers: Vec::new(), body: body.into() }
    }

    /// Adds a header.
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let found = self.headers.iter().filter(move |(given, _)| given.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// Where the answer came from, if the host followed a redirect.
    pub fn redirected_to(&self) -> Option<&str> {
        self.header("esa-final-url")
    }

    /// The target of a `Link` header with this relation (RFC 8288); see [`resolve`](super::resolve).
    pub fn link(&self, relation: &str) -> Option<&str> {
        let links = self.all("link").flat_map(|header| header.split('<').skip(1));
        let is_wanted = |parameter: &str| {
            let (name, value) = parameter.split_once('=').unwrap_or_default();
            name.trim().eq_ignore_ascii_case("rel")
                && value.split(['"', ' ', ',']).any(|one| one.eq_ignore_ascii_case(relation))
        };
        let mut links = links.filter_map(|link| link.split_once('>'));
        links.find(|(_, parameters)| parameters.split(';').any(is_wanted)).map(|(url, _)| url)
    }

    fn time(&self, header: &str) -> Option<SystemTime> {
        httpdate::parse_http_date(self.header(header)?).ok()
    }

    /// The server's clock, to the second.
    pub fn date(&self) -> Option<ControlTime> {
        self.time("date")?.duration_since(UNIX_EPOCH).ok()?.as_micros().try_into().ok()
    }

    /// How long the server asks us to wait: by `Retry-After`, or by an exhausted `X-RateLimit`.
    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = |name| self.header(name)?.trim().parse().ok().map(Duration::from_secs);
        // Its times are on its own clock.
        let now = self.time("date").unwrap_or_else(SystemTime::now);
        let until = |time: SystemTime| time.duration_since(now).unwrap_or_default();
        let reset = || {
            seconds("x-ratelimit-remaining").filter(Duration::is_zero)?;
            // Some give a time, and some a number of seconds.
            let reset = seconds("x-ratelimit-reset")?;
            let time = UNIX_EPOCH.checked_add(reset).filter(|_| reset.as_secs() > 1_000_000_000);
            Some(time.map_or(reset, until).saturating_add(Duration::from_secs(1)))
        };
        seconds("retry-after").or_else(|| self.time("retry-after").map(until)).or_else(reset)
    }

    pub fn text(&self) -> Result<&str> {
        simdutf8::basic::from_utf8(&self.body).context("the server's answer is not UTF-8")
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).context("the server's answer is not the JSON expected")
    }

    /// The status and the start of the body, for a message.
    pub fn summary(&self) -> String {
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(300)]);
        let words: Vec<&str> = start.split_whitespace().collect();
        format!("the server answered {} {}", self.status, words.join(" ")).trim_end().to_owned()
    }

    /// Whether, whatever its status, the body is something else than JSON or reports an error. A
    /// record may have such members as its own, so a caller that expects one has to allow for that.
    pub fn complains(&self) -> bool {
        match self.text().ok().and_then(|text| Json::parse(text).ok()) {
            Some(json) => Objects::default().load(json.raw()).is_ok_and(|object| {
                let is_failure = |status: &str| {
                    ["error", "fail", "failed", "failure"].contains(&&*status.to_lowercase())
                };
                ["error", "errors"].iter().any(|name| object.get(name).is_some_and(is_set))
                    || ["success", "ok"]
                        .iter()
                        .any(|n| object.get(n).map(Json::raw) == Some("false"))
                    || object.get("status").and_then(Json::text).is_some_and(|it| is_failure(&it))
            }),
            None => !self.body.trim_ascii().is_empty(),
        }
    }

    /// The response if its status is 2xx, else the error that the status means for a write.
    pub fn success(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let (message, after) = (self.summary(), self.retry_after());
        Err(match self.status {
            403 | 503 if after.is_some() => Error::try_again(message, after),
            403 if message.contains("rate limit") => Error::try_again(message, Some(UNSTATED_WAIT)),
            408 | 429 => Error::try_again(message, after),
            401 => Error::AuthenticationFailed(message),
            404 | 410 => Error::NotFound,
            412 => Error::OptimisticLockFailure,
            // A server that failed may have done so after it wrote, and a gateway answers 503 then.
            303 | 500.. => Error::OutcomeUnknown(message),
            _ => Error::record(message),
        })
    }

    /// Like [`success`](Self::success), for a delete or another write whose answer has no record.
    /// If it was only queued (202), or the body [complains](Self::complains), the outcome is unknown.
    pub fn done(self) -> Result<()> {
        let response = self.success()?;
        response.confirm(response.complains())
    }

    pub(super) fn confirm(&self, is_doubtful: bool) -> Result<()> {
        if is_doubtful || self.status == 202 {
            let message = format!("the write is not confirmed; {}", self.summary());
            return Err(Error::OutcomeUnknown(message));
        }
        Ok(())
    }

    /// Like [`success`](Self::success), for reading one record, which then fails alone.
    pub fn found(self) -> Result<Self> {
        let status = self.status;
        self.success().map_err(|error| match error {
            Error::OutcomeUnknown(message) if status == 503 => Error::try_again(message, None),
            Error::OutcomeUnknown(message) => Error::record(message),
            other => other,
        })
    }

    /// Like [`success`](Self::success), for a request that the run cannot do without.
    pub fn needed(self, what: &str) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let message = format!("{what}: {}", self.summary());
        self.found().map_err(|error| match error {
            Error::TryAgain(_) | Error::AuthenticationFailed(_) => error,
            _ => Error::Fatal(message),
        })
    }
}
