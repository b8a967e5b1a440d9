//! Makes a guest's text safe to show.

use std::borrow::Cow;

/// Characters that a terminal obeys, or that reorder the text around them.
pub(crate) fn is_command(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (c.is_control() && !matches!(c, '\n' | '\t'))
}

/// The text with each character that a terminal would obey replaced by U+FFFD. Tabs and line
/// breaks stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return text.into();
    }
    text.replace("\r\n", "\n").replace(is_command, "\u{fffd}").into()
}

/// Printable, and cut off with an ellipsis after `most` bytes.
pub(crate) fn excerpt(text: &str, most: usize) -> String {
    let end = text.floor_char_boundary(most);
    let ellipsis = if end < text.len() { "…" } else { "" };
    format!("{}{ellipsis}", printable(&text[..end]))
}

/// An excerpt on one line, so that it cannot pass for a line of the host's.
pub(crate) fn one_line(text: &str, most: usize) -> String {
    excerpt(text.trim_end(), most).replace('\n', " ")
}
