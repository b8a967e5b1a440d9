//! Pieces of SQL text. Every name from a user or an adapter passes through [`quote`].

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// What `part` makes of each item and its index, joined by `separator`.
pub fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    part: impl Fn(usize, T) -> String,
) -> String {
    let parts: Vec<String> = items.into_iter().enumerate().map(|(i, item)| part(i, item)).collect();
    parts.join(separator)
}

/// `?, ?, ?`
pub fn placeholders(count: usize) -> String {
    vec!["?"; count].join(", ")
}
