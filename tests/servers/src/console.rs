//! A session of the web console, without a browser.

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Daemon, Response};

pub struct Session<'a> {
    daemon: &'a Daemon,
    /// A whole header.
    pub cookie: String,
    pub proof: String,
}

impl Response {
    /// What stands between `start` and the next `end`, in the head or the body.
    pub fn between(&self, start: &str, end: &str) -> Result<String> {
        let all = format!("{}\r\n{}", self.head, self.body);
        let found = all.split_once(start).and_then(|(_, rest)| rest.split_once(end));
        Ok(found.with_context(|| format!("no {start:?} in {all}"))?.0.to_owned())
    }

    /// A page's words, without its markup.
    pub fn text(&self) -> String {
        let is_inline = |tag: &str| ["bdi", "mark", "code"].contains(&tag.trim_start_matches('/'));
        let pieces = self.body.split('<').filter_map(|piece| piece.split_once('>'));
        let text: String =
            pieces.flat_map(|(tag, text)| [if is_inline(tag) { "" } else { " " }, text]).collect();
        text.split_whitespace().collect::<Vec<_>>().join(" ").replace("&quot;", "\"")
    }
}

impl Session<'_> {
    pub fn start<'a>(daemon: &'a Daemon, token: &str) -> Result<Session<'a>> {
        let entered = daemon.send("POST /console/sign-in", &[], &format!("token={token}"))?;
        let cookie = format!("Cookie: {}", entered.between("set-cookie: ", ";")?);
        let mut session = Session { daemon, cookie, proof: String::new() };
        session.proof = session.get("/records")?.between("name=\"proof\" value=\"", "\"")?;
        Ok(session)
    }

    /// `target` is below `/console`. It follows a redirection.
    pub fn get(&self, target: &str) -> Result<Response> {
        self.send(&format!("GET /console{target}"), "")
    }

    pub fn post(&self, target: &str, fields: &[(&str, &str)]) -> Result<Response> {
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let fields =
            fields.iter().map(|(name, value)| format!("&{}={}", encode(name), encode(value)));
        let body = format!("proof={}{}", self.proof, fields.collect::<String>());
        self.send(&format!("POST /console{target}"), &body)
    }

    fn send(&self, request: &str, body: &str) -> Result<Response> {
        let response = self.daemon.send(request, std::slice::from_ref(&self.cookie), body)?;
        match response.status {
            303 => self.get(&response.between("location: /console", "\r")?),
            _ => Ok(response),
        }
    }
}
