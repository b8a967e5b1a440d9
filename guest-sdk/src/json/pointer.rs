//! JSON pointers (RFC 6901), and edits at one that leave the rest of a document as it was written.

use std::fmt;

use serde::Deserialize;

use super::Json;
use super::scalar::quote;
use crate::Problem;

/// A place in a document. The default is the whole of it. In a parameter, a text that does not start
/// with `/` is the name of one member.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub struct Pointer(Vec<String>);

impl Pointer {
    /// None unless the text is empty or starts with `/`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut steps = text.split('/').map(|step| step.replace("~1", "/").replace("~0", "~"));
        steps.next()?.is_empty().then(|| Pointer(steps.collect()))
    }

    /// A member of the outermost object.
    pub fn member(name: impl Into<String>) -> Self {
        Pointer(vec![name.into()])
    }

    pub fn steps(&self) -> &[String] {
        &self.0
    }
}

impl From<String> for Pointer {
    fn from(text: String) -> Self {
        Pointer::parse(&text).unwrap_or_else(|| Pointer::member(text))
    }
}

impl From<&str> for Pointer {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|s| write!(out, "/{}", s.replace('~', "~0").replace('/', "~1")))
    }
}

/// The document with the JSON text `value` at a pointer. Missing or null objects on the way are made.
pub fn set(document: &str, at: &Pointer, value: &str) -> Result<String, Problem> {
    let mut json = Json::parse(document).map_err(Problem::new)?;
    let mut steps = at.steps();
    while let Some(inner) = steps.get(..1).filter(|_| !json.is_null()).and_then(|s| json.descend(s))
    {
        (json, steps) = (inner, &steps[1..]);
    }
    let nested = |steps: &[String]| {
        steps.iter().rfold(value.to_owned(), |inner, step| format!("{{{}:{inner}}}", quote(step)))
    };
    let span = json.span_in(document);
    let (span, text) = match (steps, json.first()) {
        ([], _) | (_, b'n') => (span, nested(steps)),
        ([step, rest @ ..], b'{') => {
            let members = document[..span.end - 1].trim_ascii_end();
            let comma = if members.ends_with('{') { "" } else { "," };
            (members.len()..members.len(), format!("{comma}{}:{}", quote(step), nested(rest)))
        }
        _ => return Err(Problem::new(format_args!("`{at}` cannot be set inside {json}"))),
    };
    Ok([&document[..span.start], &text, &document[span.end..]].concat())
}
