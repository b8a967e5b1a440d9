//! Keeps a guest's headers from steering a request elsewhere, and credentials out of its answer.

use http::header::{
    ACCEPT_CHARSET, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, IF_RANGE, RANGE, SET_COOKIE,
    TRANSFER_ENCODING,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::body::{Buffer, TooLarge};
use crate::secrets::{DISTINCTIVE, Secrets};

/// With these a proxy or framework would serve another host or path than the one checked.
const STEERING: [&str; 4] = ["forwarded", "x-forwarded-", "x-original-", "x-rewrite-"];

pub(super) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Buffer,
}

pub(super) enum Withheld {
    /// Why, as the end of a sentence.
    Because(String),
    TooLarge,
}

pub(super) fn request(headers: &mut HeaderMap, secrets: &Secrets) {
    let steers = |name: &&HeaderName| STEERING.iter().any(|start| name.as_str().starts_with(start));
    let mut unwanted: Vec<HeaderName> = headers.keys().filter(steers).cloned().collect();
    // The host frames the body, and asks for the one compression that it can undo.
    unwanted.extend([CONTENT_LENGTH, ACCEPT_ENCODING]);
    // An echo could otherwise be fetched in slices, or in an alphabet that is not searched.
    if !secrets.is_empty() {
        let in_bytes = |range: &HeaderValue| {
            range.as_bytes().windows(5).any(|word| word.eq_ignore_ascii_case(b"bytes"))
        };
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
}

/// Every secret of the system is looked for, as one grant may show what another has stored.
pub(super) fn answer(answer: &mut Answer, secrets: &Secrets) -> Result<(), Withheld> {
    if secrets.is_empty() {
        return Ok(());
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

    let (finder, mut is_doubtful) = (secrets.finder(), false);
    let mut headers = HeaderMap::with_capacity(answer.headers.len());
    // A session cookie is as good as the credential that earned it.
    for (name, value) in answer.headers.iter().filter(|(name, _)| *name != SET_COOKIE) {
        if finder.redact(name.as_ref()).is_some_and(|found| !found.is_doubtful) {
            continue;
        }
        let redacted = finder.redact(value.as_bytes());
        let value = redacted.map_or(Ok(value.clone()), |it| HeaderValue::from_bytes(&it.bytes));
        headers.extend(value.ok().map(|value| (name.clone(), value)));
    }
    if let Some(redacted) = finder.redact(answer.body.as_ref()) {
        is_doubtful = redacted.is_doubtful;
        answer.body.replace(&redacted.bytes).map_err(|TooLarge| Withheld::TooLarge)?;
        headers.insert(CONTENT_LENGTH, redacted.bytes.len().into());
    }
    answer.headers = headers;

    // Passing it on could leak the secret, and redacting it could damage a record.
    if is_doubtful && answer.status.is_success() {
        return Err(Withheld::Because(format!(
            "holds a word that is also a credential; one of {DISTINCTIVE} characters or more \
             cannot be mistaken for data"
        )));
    }
    Ok(())
}
