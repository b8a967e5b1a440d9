//! The small pieces that pages are made of. All text is escaped on its way in.

use esa_model::report::{Counts, RunStatus};
use esa_sandbox::printable;
use indicatif::HumanCount;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use serde_json::Value as Json;

use super::visit::to;

/// Characters of a value that are shown.
const LONGEST_VALUE: usize = 600;
/// Bytes that are shown before a difference.
const CONTEXT: usize = 120;

pub fn number(number: u64) -> String {
    HumanCount(number).to_string()
}

/// "1 conflict", "2,000 conflicts".
pub fn count(many: u64, thing: &str) -> String {
    format!("{} {thing}{}", number(many), if many == 1 { "" } else { "s" })
}

/// In its largest unit.
pub fn span(seconds: f64) -> String {
    match seconds {
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..9.95 => format!("{seconds:.1} s"),
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

pub fn exactly(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

pub fn when(at: Timestamp) -> Markup {
    let ahead = (at.as_second() - Timestamp::now().as_second()) as f64;
    let words = match ahead {
        ..-10.0 => format!("{} ago", span(-ahead)),
        ..=0.0 => "just now".to_owned(),
        ..10.0 => "in a moment".to_owned(),
        _ => format!("in {}", span(ahead)),
    };
    html! { time datetime=(format!("{at:.0}")) title=(exactly(at)) { (words) } }
}

/// `tone` is `good`, `warn`, `bad`, `busy` or `idle`.
pub fn badge(tone: &str, words: &str) -> Markup {
    html! { span.badge.(tone) { (words) } }
}

pub fn run_status(status: RunStatus) -> (&'static str, &'static str) {
    match status {
        RunStatus::Running => ("busy", "Running"),
        RunStatus::Ok => ("good", "OK"),
        RunStatus::Attention => ("warn", "Needs attention"),
        RunStatus::Failed => ("bad", "Failed"),
    }
}

pub fn run_badge(status: RunStatus) -> Markup {
    let (tone, words) = run_status(status);
    badge(tone, words)
}

/// Text from outside: cut short, and unable to reorder what stands around it.
pub fn text(text: &str) -> Markup {
    let end = text.char_indices().nth(LONGEST_VALUE).map_or(text.len(), |(end, _)| end);
    html! { bdi { (printable(&text[..end])) @if end < text.len() { "…" } } }
}

/// A message of esa's, which has names between backticks.
pub fn prose(message: &str) -> Markup {
    let message = printable(message);
    html! {
        @if message.matches('`').count() % 2 == 1 { (message) } @else {
            @for (index, part) in message.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        }
    }
}

pub fn alert(tone: &str, message: &str) -> Markup {
    html! { p.alert.(tone) role=[(tone == "bad").then_some("alert")] { (prose(message)) } }
}

/// A value without its quotes.
pub fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn value(value: &Json) -> Markup {
    match value {
        Json::Null => html! { i.none { "null" } },
        Json::String(empty) if empty.is_empty() => html! { i.none { "empty" } },
        other => html! { span.value { (text(&plain(other))) } },
    }
}

pub fn values<'a>(all: impl Iterator<Item = (&'a String, Json)>) -> Markup {
    html! { dl.values { @for (column, one) in all { div { dt { (text(column)) } dd { (value(&one)) } } } } }
}

/// Words, and each character between them.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let pieces = text.split_inclusive(|c: char| !c.is_alphanumeric()).flat_map(|piece| {
        <[_; 2]>::from(piece.split_at(piece.trim_end_matches(|c: char| !c.is_alphanumeric()).len()))
    });
    pieces.filter(|piece| !piece.is_empty())
}

/// What two texts share at the start, what only the first has, and what they share at the end.
fn difference<'a>(own: &'a Json, other: &Json) -> Option<[&'a str; 3]> {
    let (ours, theirs) = (own.as_str().filter(|it| !it.is_empty())?, other.as_str()?);
    // Whole words read better than the letters that happen to differ.
    let same = |(a, b): (&str, &str)| (a == b).then_some(a.len());
    let start: usize = words(ours).zip(words(theirs)).map_while(same).sum();
    let (head, ours, theirs) = (&ours[..start], &ours[start..], &theirs[start..]);
    let end: usize = words(ours).rev().zip(words(theirs).rev()).map_while(same).sum();
    let (middle, tail) = ours.split_at(ours.len() - end);
    Some([head, middle, tail])
}

/// All of a value, folded away, if its [`version`] leaves something out.
pub fn whole(own: &Json, other: &Json) -> Markup {
    let (all, is_long) = (plain(own), |text: &str| text.chars().nth(LONGEST_VALUE).is_some());
    let is_cut = match difference(own, other) {
        Some([head, middle, tail]) => head.len() > CONTEXT || is_long(middle) || is_long(tail),
        None => is_long(&all),
    };
    html! {
        @if is_cut {
            details.whole { summary { "The whole value" } bdi.value { (printable(&all)) } }
        }
    }
}

/// One of two versions of a value, shown from just before what the other lacks, which is marked.
pub fn version(own: &Json, other: &Json) -> Markup {
    let Some([head, middle, tail]) = difference(own, other) else { return value(own) };
    let cut = head.floor_char_boundary(head.len().saturating_sub(CONTEXT));
    html! {
        span.value {
            @if cut > 0 { "…" }
            (printable(&head[cut..]))
            @if head.is_empty() && tail.is_empty() { (text(middle)) } @else if !middle.is_empty() { mark { (text(middle)) } }
            (text(tail))
        }
    }
}

pub fn counts(counts: Counts) -> Markup {
    let all = [(counts.created, "new"), (counts.updated, "updated"), (counts.deleted, "deleted")];
    html! {
        @if counts.total() == 0 { span.nothing { "–" } }
        @for (many, what) in all.into_iter().filter(|(many, _)| *many > 0) {
            span.tally.(what) { b { (number(many)) } " " (what) } " "
        }
    }
}

/// What waits in a table. With its system, each leads to its list.
pub fn waiting(system: Option<&str>, table: &str, [conflicts, failed, held]: [u64; 3]) -> Markup {
    let all = [
        (held, "held deletion", "/deletes"),
        (conflicts, "conflict", "/conflicts"),
        (failed, "failed record", "/failures"),
    ];
    html! {
        @if conflicts + failed + held == 0 { span.nothing { "–" } }
        @for (many, thing, path) in all.into_iter().filter(|(many, ..)| *many > 0) {
            @let address = system.map(|system| to(path, &[("system", system), ("table", table)]));
            a.badge.warn href=[address] { (count(many, thing)) } " "
        }
    }
}

pub fn system_link(system: &str) -> Markup {
    html! {
        // A process has runs too, and no page.
        @if esa_config::toml_key(system) == system {
            a href=(to(&format!("/systems/{system}"), &[])) { (system) }
        } @else { (system) }
    }
}

pub fn run_link(run: u64) -> Markup {
    html! { a href=(to(&format!("/runs/{run}"), &[])) { "Run " (run) } }
}

/// Names a record by its row's key and its ID, and leads to its page.
pub fn record_link(system: &str, table: &str, key: Option<String>, id: Option<&str>) -> Markup {
    let address = match (&key, id) {
        (Some(key), _) => to("/record", &[("table", table), ("key", key)]),
        (None, Some(id)) => to("/record", &[("table", table), ("system", system), ("id", id)]),
        (None, None) => return html! { i.none { "no longer linked" } },
    };
    html! { a.record href=(address) { (record_name(key, id)) } }
}

pub fn record_name(key: Option<String>, id: Option<&str>) -> Markup {
    html! {
        @match (key, id) {
            (Some(key), Some(id)) => { "Row " (text(&key)) " " small { "ID " (text(id)) } }
            (Some(key), None) => { "Row " (text(&key)) }
            (None, Some(id)) => { "ID " (text(id)) }
            (None, None) => { i.none { "new" } }
        }
    }
}

pub fn top(title: Markup, subtitle: Markup, actions: Markup) -> Markup {
    html! { header.top { div { h1 { (title) } p { (subtitle) } } div.actions { (actions) } } }
}

pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { div.card.empty { h2 { (title) } p { (advice) } } }
}

/// A narrow screen stacks its cells and hides its headings, so a cell that needs one has `data-label`.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.card.scroll { table {
            thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
            tbody { (rows) }
        } }
    }
}

pub fn facts(all: &[(&str, Markup)]) -> Markup {
    html! { dl.facts { @for (name, fact) in all { div { dt { (name) } dd { (fact) } } } } }
}

pub fn more(address: Option<String>, label: &str) -> Markup {
    html! { @if let Some(address) = address { p.more { a.button href=(address) { (label) } } } }
}

/// `options` are values with their labels.
pub fn options<V: AsRef<str>, L: AsRef<str>>(
    options: impl IntoIterator<Item = (V, L)>,
    chosen: &str,
) -> Markup {
    html! {
        @for (value, label) in options {
            option value=(value.as_ref()) selected[value.as_ref() == chosen] { (label.as_ref()) }
        }
    }
}

/// Narrows a list to one system.
pub fn system_filter(path: &str, systems: Vec<&String>, chosen: &str) -> Markup {
    html! {
        @if systems.len() > 1 || !chosen.is_empty() {
            form.inline action=(to(path, &[])) {
                select name="system" aria-label="System" {
                    option value="" { "All systems" }
                    (options(systems.iter().map(|name| (name, name)), chosen))
                }
                button { "Show" }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_that_differ_are_marked_however_late_they_come() {
        let marked = |own: &str, other: &str| version(&own.into(), &other.into()).into_string();
        assert!(
            marked("ann@köln.example", "ann@kiel.example").contains("ann@<mark><bdi>köln</bdi>")
        );
        assert!(!marked("a b", "a a b").contains("<mark>"));
        let long = "é ".repeat(5000);
        let late = marked(&format!("{long}<one>"), &format!("{long}two"));
        assert!(late.len() < 300 && late.contains("<mark><bdi>&lt;one&gt;"), "{late}");
    }
}
