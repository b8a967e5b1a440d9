//! Keeps a guest's headers from steering a request elsewhere, and credentials out of its answer.

use http::header::{
    ACCEPT_CHARSET, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, IF_RANGE, RANGE, SET_COOKIE,
    TRANSFER_ENCODING,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::body::{Buffer, TooLarge};
use crate::secrets::{DISTINCTIVE, Found, Secrets};

/// With these a proxy or framework would serve another host or path than the one checked.
const STEERING: [&str; 4] = ["forwarded", "x-forwarded-", "x-original-", "x-rewrite-"];

pub(super) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Buffer,
}

pub(super) enum Screened {
    /// Nothing was taken out, or only an error's text or an echo of the request.
    DataIntact,
    DataMayDiffer,
}

pub(super) enum Withheld {
    /// Why, as the end of a sentence.
    Because(String),
    TooLarge,
}

/// A header's name as many frameworks read it, to which `_` and `-` are the same.
pub(super) fn as_read(name: &HeaderName) -> String {
    name.as_str().replace('_', "-")
}

pub(super) fn request(headers: &mut HeaderMap, secrets: &Secrets) {
    let steers = |name: &&HeaderName| STEERING.iter().any(|start| as_read(name).starts_with(start));
    let mut unwanted: Vec<HeaderName> = headers.keys().filter(steers).cloned().collect();
    // The host frames the body.
    unwanted.push(CONTENT_LENGTH);
    let in_bytes = |range: &HeaderValue| {
        range.as_bytes().windows(5).any(|word| word.eq_ignore_ascii_case(b"bytes"))
    };
    // An echo could otherwise be fetched in slices, or in an alphabet that is not searched.
    if !secrets.is_empty() {
        if headers.get_all(RANGE).iter().any(in_bytes) {
            unwanted.extend([RANGE, IF_RANGE]);
        }
        unwanted.extend([
            ACCEPT_CHARSET,
            HeaderName::from_static("request-range"),
            http::header::TE,
        ]);
    }
    for name in unwanted {
        headers.remove(name);
    }
    // The one compression that the host can undo, though not on a slice of it.
    let coding = if headers.get_all(RANGE).iter().any(in_bytes) { "identity" } else { "gzip" };
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(coding));
}

/// Every secret of the system is looked for, as one grant may show what another has stored.
pub(super) fn answer(answer: &mut Answer, secrets: &Secrets) -> Result<Screened, Withheld> {
    if secrets.is_empty() {
        return Ok(Screened::DataIntact);
    }
    let codings = [CONTENT_ENCODING, TRANSFER_ENCODING];
    let mut codings = codings.iter().flat_map(|name| answer.headers.get_all(name));
    let is_plain = |coding: &HeaderValue| {
        [&b"identity"[..], b"chunked"].iter().any(|it| coding.as_bytes().eq_ignore_ascii_case(it))
    };
    if !answer.body.as_ref().is_empty() && !codings.all(is_plain) {
        return Err(Withheld::Because(
            "is compressed in a way that the host cannot look into".into(),
        ));
    }

    let (finder, mut found) = (secrets.finder(), Found::AsSent);
    let mut headers = HeaderMap::with_capacity(answer.headers.len());
    // A session cookie is as good as the credential that earned it.
    for (name, value) in answer.headers.iter().filter(|(name, _)| *name != SET_COOKIE) {
        if finder.redact(name.as_ref()).is_some_and(|it| it.found != Found::AsAWord) {
            continue;
        }
        let redacted = finder.redact(value.as_bytes());
        let value = redacted.map_or(Ok(value.clone()), |it| HeaderValue::from_bytes(&it.bytes));
        headers.extend(value.ok().map(|value| (name.clone(), value)));
    }
    if let Some(redacted) = finder.redact(answer.body.as_ref()) {
        found = redacted.found;
        answer.body.replace(&redacted.bytes).map_err(|TooLarge| Withheld::TooLarge)?;
        headers.insert(CONTENT_LENGTH, redacted.bytes.len().into());
    }
    answer.headers = headers;

    match found {
        _ if !answer.status.is_success() => Ok(Screened::DataIntact),
        Found::AsSent => Ok(Screened::DataIntact),
        Found::Alone => Ok(Screened::DataMayDiffer),
        // Passing it on could leak the secret, and redacting it could damage a record.
        Found::AsAWord => Err(Withheld::Because(format!(
            "holds a word that is also a credential; one of {DISTINCTIVE} characters or more \
             cannot be mistaken for data"
        ))),
    }
}
