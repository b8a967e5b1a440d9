//! HTTP requests to the URLs in `allow.http`.
//!
//! The host adds credentials, undoes gzip, keeps to the grant's rate, and follows the redirects of
//! safe requests and repeats them when that may help. An adapter needs to do none of it.
//! [`Walk`] reads the pages of a JSON API, and [`all`] and [`Writes`] keep several requests under way.
//! [`Request::list`], [`read`](Request::read) and [`write`](Request::write) do all that an
//! [`Entity`](crate::Entity) needs.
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

mod concurrent;
mod entities;
mod response;
mod walk;

use serde::Serialize;

use crate::Result;
pub use concurrent::{Step, Writes, all};
pub use transport::Pending;
#[cfg(not(target_arch = "wasm32"))]
pub use transport::serve;
pub use walk::{Paging, Style, Walk};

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

/// The URL that a reference, such as a `Location`, means in an answer from `base`. The host
/// resolves its dot segments.
pub fn resolve(base: &str, reference: &str) -> String {
    let path = base.split(['?', '#']).next().unwrap_or(base);
    let authority = path.find("//").map_or(0, |scheme| scheme + 2);
    let root = path[authority..].find('/').map_or(path.len(), |slash| authority + slash);
    let has_scheme = reference.split(['/', '?']).next().is_some_and(|first| first.contains(':'));
    match reference.as_bytes() {
        _ if has_scheme => reference.to_owned(),
        [] => base.to_owned(),
        [b'/', b'/', ..] => format!("{}{reference}", &path[..authority.saturating_sub(2)]),
        [b'/', ..] => format!("{}{reference}", &path[..root]),
        [b'?', ..] => format!("{path}{reference}"),
        _ => format!("{}/{reference}", &path[..path.rfind('/').unwrap_or(0).max(root)]),
    }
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
