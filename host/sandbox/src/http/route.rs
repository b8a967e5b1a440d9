//! One HTTP grant, checked; and the decision whether any grant covers a request.

use std::sync::Arc;

use esa_model::adapter::Access;
use esa_model::grants::{HttpGrant, amended};
use http::{HeaderMap, Method};
use percent_encoding::{percent_decode, percent_decode_str};
use url::Url;

use super::client::{Client, Transport};
use super::credential::{Credentials, Reader};
use super::pace::Pace;
use super::{Routes, screen};
use crate::Confinement;
use crate::network::address::Lookup;
use crate::network::tls::Trust;
use crate::secrets::Secrets;

const DEFAULT_RETRIES: u32 = 3;
/// With these, many servers take a request for one with another method.
const METHOD_OVERRIDES: [&str; 3] =
    ["x-http-method-override", "x-http-method", "x-method-override"];

pub(super) struct Route {
    pub grant: HttpGrant,
    url: Url,
    /// The segments that a path must start with, decoded.
    prefix: Vec<Vec<u8>>,
    pub credentials: Credentials,
    pub client: Client,
    pub pace: Pace,
}

/// What was refused, and the line that would allow it.
pub(super) struct Refusal(pub String, pub Option<String>);

/// Parses a URL that the configuration spells out.
pub(super) fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|why| format!("`{text}` is not a URL: {why}"))?;
    if has_login(&url) {
        return Err("a URL must not hold a login: give it as `basic`".into());
    }
    if !["http", "https"].contains(&url.scheme()) || url.host_str().is_none_or(|h| h.contains('*'))
    {
        return Err(format!("`{text}` must start with https:// or http:// and name one host"));
    }
    Ok(url)
}

fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

fn segments(url: &Url) -> impl Iterator<Item = Vec<u8>> {
    url.path_segments().into_iter().flatten().map(|segment| percent_decode_str(segment).collect())
}

/// Whether a server might find a `..` in a path that has none left by the rules of URLs.
fn hides_a_way_up(url: &Url) -> bool {
    let mut path = url.path().as_bytes().to_vec();
    for _ in 0..3 {
        path = percent_decode(&path).collect();
    }
    let parts = path.split(|byte| b"/\\;?#\0".contains(byte));
    parts.map(<[u8]>::trim_ascii).any(|part| part == b"..")
}

/// Whether the request only reads, so that it is allowed without `write` and can be repeated.
pub(super) fn is_safe(method: &Method, url: &Url, headers: &HeaderMap) -> bool {
    let reads = ["GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT", "SEARCH", "QUERY"];
    reads.contains(&method.as_str())
        && !headers.keys().any(|name| METHOD_OVERRIDES.contains(&screen::as_read(name).as_str()))
        && !url.query_pairs().any(|(name, _)| name == "_method")
}

/// A URL for messages. Its query is left out, as data and keys travel there.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

impl Route {
    pub fn prepare(
        grant: &HttpGrant,
        confinement: &Confinement,
        secrets: &Arc<Secrets>,
    ) -> Result<Self, String> {
        let url = web_url(&grant.url)?;
        if url.query().is_some() || url.fragment().is_some() {
            let advice = "a key goes in `query`";
            return Err(format!("the grant for {} must end with its path; {advice}", shown(&url)));
        }
        let mut prefix: Vec<_> = segments(&url).collect();
        prefix.pop_if(|last| last.is_empty());

        let reader = Reader { base: &confinement.base, secrets };
        let transport = Transport {
            lookup: Lookup {
                resolver: confinement.resolver.clone(),
                allows_private: grant.private,
            },
            trust: Trust::read(grant.roots.as_deref(), &confinement.base)?,
            proxy: grant.proxy.as_ref().map(|proxy| reader.proxy(proxy)).transpose()?,
        };
        let credentials =
            Credentials::read(grant, &reader, &transport, confinement.tokens.clone())?;
        let (client, pace) = (Client::new(transport), Pace::new(grant.rate));
        Ok(Route { grant: grant.clone(), url, prefix, credentials, client, pace })
    }

    pub fn retries(&self) -> u32 {
        self.grant.retries.unwrap_or(DEFAULT_RETRIES)
    }

    fn covers(&self, url: &Url) -> bool {
        url.origin() == self.url.origin()
            && segments(url).take(self.prefix.len()).eq(self.prefix.iter().cloned())
    }
}

impl Routes {
    /// The whole line, so that setting it loses no credential and no other grant.
    pub(super) fn line_with(&self, old: Option<&HttpGrant>, new: &HttpGrant) -> String {
        let all: Vec<_> = self.all.iter().map(|route| route.grant.clone()).collect();
        format!("allow.http = {}", amended(&all, old, new))
    }

    /// Grants add up. Of those that allow a request, the one with the longest path carries it.
    pub(super) fn find(
        &self,
        (method, url, headers): (&Method, &Url, &HeaderMap),
        access: Access,
    ) -> Result<Arc<Route>, Refusal> {
        let attempt = |why: &str| format!("send {method} {}{why}", shown(url));
        let is_method = |name: &&str| method.as_str().eq_ignore_ascii_case(name);
        if ["TRACE", "TRACK", "CONNECT"].iter().any(is_method) {
            return Err(Refusal(attempt(", as no grant allows that method"), None));
        }
        if has_login(url) || hides_a_way_up(url) {
            return Err(Refusal(attempt(", as the URL is ambiguous"), None));
        }
        let is_safe = is_safe(method, url, headers);
        let covering = self.all.iter().filter(|route| route.covers(url));
        let best = covering.max_by_key(|route| (is_safe || route.grant.write, route.prefix.len()));
        match best {
            None => {
                let folder = url.join(".").map_or_else(|_| shown(url), |folder| shown(&folder));
                let new = HttpGrant { url: folder, write: !is_safe, ..HttpGrant::default() };
                Err(Refusal(attempt(""), Some(self.line_with(None, &new))))
            }
            Some(route) if is_safe => Ok(route.clone()),
            Some(route) if !route.grant.write => {
                let wider = HttpGrant { write: true, ..route.grant.clone() };
                Err(Refusal(attempt(""), Some(self.line_with(Some(&route.grant), &wider))))
            }
            Some(_) if access == Access::ReadOnly => Err(Refusal(attempt(" in a dry run"), None)),
            Some(route) => Ok(route.clone()),
        }
    }
}
