//! HTTP requests to the URLs in `allow.http`.
//!
//! The host adds credentials, undoes gzip, keeps to the grant's rate, and follows the redirects of
//! safe requests and repeats them when that may help. An adapter needs to do none of it.
//!
//! ```
//! use esa_sdk::http::{self, Request, Response};
//!
//! // In a native test, a function stands in for the server.
//! http::serve(|request| match request.url.as_str() {
//!     "https://example.com/people?name=A%20B" => Response::new(200, r#"["ab"]"#),
//!     _ => Response::new(404, ""),
//! });
//!
//! let found = Request::get("https://example.com/people").query("name", "A B").send()?;
//! assert_eq!(found.success()?.json::<Vec<String>>()?, ["ab"]);
//! let missing = Request::get("https://example.com/people/7").send()?;
//! assert_eq!(missing.success(), Err(esa_sdk::Error::NotFound));
//! # Ok::<(), esa_sdk::Error>(())
//! ```

#[cfg_attr(target_arch = "wasm32", path = "http/wasi.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "http/native.rs")]
mod transport;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Context, Error, Result};
pub use transport::Pending;
#[cfg(not(target_arch = "wasm32"))]
pub use transport::serve;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// Spells a text so that it is one path segment or one query value.
pub fn escape(text: &str) -> String {
    let spell = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Request { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    pub fn get(url: impl Into<String>) -> Self {
        Request::new("GET", url)
    }

    /// Adds a query parameter.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        let joint = if self.url.contains('?') { '&' } else { '?' };
        self.url += &format!("{joint}{}={}", escape(name), escape(value));
        self
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Request { body: body.into(), ..self.header("content-type", content_type) }
    }

    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.body("application/json", serde_json::to_vec(value)?))
    }

    /// Sends it and waits. Any status is an answer; see [`Response::success`].
    ///
    /// If a write may have arrived and its answer is lost, the error is `OutcomeUnknown`.
    pub fn send(&self) -> Result<Response> {
        self.start()?.wait()
    }

    /// Sends it without waiting, so that several can be under way.
    pub fn start(&self) -> Result<Pending> {
        transport::start(self)
    }
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Response { status, headers: Vec::new(), body: body.into() }
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Where the answer came from, if the host followed a redirect.
    pub fn redirected_to(&self) -> Option<&str> {
        self.header("esa-final-url")
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).context("the server's answer is not the JSON expected")
    }

    /// The response if its status is 2xx, else the error that the status means for one record.
    pub fn success(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(300)]);
        let message = format!("the server answered {} {start}", self.status).trim_end().to_owned();
        let asked_wait = self.header("retry-after");
        let after = asked_wait.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        Err(match self.status {
            403 if asked_wait.is_some() => Error::try_again(message, after),
            408 | 429 | 503 => Error::try_again(message, after),
            401 => Error::AuthenticationFailed(message),
            404 | 410 => Error::NotFound,
            412 => Error::OptimisticLockFailure,
            // A server that failed may have done so after it wrote.
            500.. => Error::OutcomeUnknown(message),
            _ => Error::record(message),
        })
    }
}
