//! Text for people, spelled alike by every front end.

use esa_sandbox::printable;
use serde::Serialize;

/// A text on one line, so that it cannot pass for other output.
pub fn inline(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// The word that an enum has in JSON.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|json| Some(json.as_str()?.to_owned()))
        .unwrap_or_default()
}
