//! An error with the line of the configuration that it is about.

use std::ops::Range;
use std::path::Path;

use toml::de::{DeTable, DeValue};

#[derive(Debug, thiserror::Error)]
#[error("{message}{excerpt}")]
pub struct ConfigError {
    pub message: String,
    /// Counted from 1.
    pub line: Option<usize>,
    excerpt: String,
}

impl ConfigError {
    /// A mistake that has no line, such as one in a command's arguments.
    pub fn plain(message: impl Into<String>) -> Self {
        ConfigError { message: message.into(), line: None, excerpt: String::new() }
    }

    pub(crate) fn at(path: &Path, text: &str, span: Option<Range<usize>>, message: &str) -> Self {
        let message = message
            .trim_end()
            .replace("unknown field", "unknown key")
            .replace("missing field", "missing key");
        let Some((before, span)) = span.and_then(|span| Some((text.get(..span.start)?, span)))
        else {
            return ConfigError::plain(format!("{}: {message}", path.display()));
        };
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let (line, column) = (before.matches('\n').count() + 1, before[start..].chars().count());
        let source = text[start..].lines().next().unwrap_or_default();
        let marked = text.get(span).and_then(|marked| marked.lines().next()).unwrap_or_default();
        let (gutter, indent) = (" ".repeat(line.to_string().len()), " ".repeat(column));
        let mut excerpt = format!("\n{gutter}--> {}:{line}:{}", path.display(), column + 1);
        if !may_hold_secret(source, &message) {
            let marks = "^".repeat(marked.chars().count().max(1));
            excerpt += &format!("\n{line} | {source}\n{gutter} | {indent}{marks}");
        }
        ConfigError { message, line: Some(line), excerpt }
    }
}

/// A secret that was written into the file by mistake is not repeated into a log.
fn may_hold_secret(source: &str, message: &str) -> bool {
    let source = source.to_lowercase();
    let suspect = ["password", "secret", "token", "bearer", "@", "postgres"];
    message.contains("secret") || suspect.iter().any(|word| source.contains(word))
}

/// Where the deepest of these keys that the text has is written.
pub(crate) fn span_of(text: &str, keys: &[String]) -> Option<Range<usize>> {
    let document = DeTable::parse(text).ok()?;
    let (mut table, mut span) = (Some(document.get_ref()), None);
    for wanted in keys {
        let Some((key, value)) =
            table.and_then(|table| table.iter().find(|(key, _)| key.get_ref() == wanted))
        else {
            break;
        };
        span = Some(key.span());
        table = match value.get_ref() {
            DeValue::Table(inner) => Some(inner),
            _ => None,
        };
    }
    span
}
