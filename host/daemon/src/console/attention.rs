//! The lists of conflicts, failed records and held deletions, and deciding many at once.

use anyhow::{Result, bail, ensure};
use esa_model::link::Side;
use esa_model::store::Attention;
use esa_ops::attention::{self, Decision, Entry, Matter, Selection, Total};
use esa_ops::project::usage;
use esa_ops::records;
use esa_sync::Silent;
use maud::{Markup, html};

use super::frame::Section;
use super::parts::{self, count, number};
use super::visit::{Page, Reply, Visit, to};
use crate::api::cut_page;
use crate::tokens::Scope;

const PAGE: usize = 25;

/// What tells the three pages apart.
struct List {
    attention: Attention,
    section: Section,
    path: &'static str,
    title: &'static str,
    thing: &'static str,
    advice: &'static str,
    when_empty: &'static str,
    /// Each decision's name, label and class.
    decisions: [(&'static str, &'static str, &'static str); 2],
}

const CONFLICTS: List = List {
    attention: Attention::Conflict,
    section: Section::Conflicts,
    path: "/conflicts",
    title: "Conflicts",
    thing: "conflict",
    advice: "Neither version is overwritten until you choose.",
    when_empty: "When both sides change the same field, the two versions wait here.",
    decisions: [("local", "Keep the table's", ""), ("remote", "Keep the system's", "")],
};
const FAILURES: List = List {
    attention: Attention::Failure,
    section: Section::Failures,
    path: "/failures",
    title: "Failed records",
    thing: "failed record",
    advice: "Mend the cause and retry, or dismiss one until it changes again.",
    when_empty: "A record that cannot be converted or written waits here, with the cause.",
    decisions: [("retry", "Retry", ""), ("dismiss", "Dismiss", "")],
};
const DELETES: List = List {
    attention: Attention::Hold,
    section: Section::Deletes,
    path: "/deletes",
    title: "Held deletions",
    thing: "held deletion",
    advice: "Approving lets them happen. Rejecting keeps the records.",
    when_empty: "When a run would delete or empty many records at once, they wait here for approval.",
    decisions: [("approve", "Approve", "danger"), ("reject", "Reject", "")],
};

pub fn conflicts(visit: &Visit) -> Result<Reply> {
    show(visit, &CONFLICTS)
}

pub fn failures(visit: &Visit) -> Result<Reply> {
    show(visit, &FAILURES)
}

pub fn deletes(visit: &Visit) -> Result<Reply> {
    show(visit, &DELETES)
}

fn narrowed(visit: &Visit) -> Selection {
    let given = |name| visit.get(name).map(str::to_owned);
    Selection { system: given("system"), table: given("table"), ..Selection::default() }
}

/// An address that keeps the list narrowed as it is.
pub fn within(visit: &Visit, path: &str, more: &[(&str, &str)]) -> String {
    to(path, &[&[("system", visit.text("system")), ("table", visit.text("table"))], more].concat())
}

fn show(visit: &Visit, list: &List) -> Result<Reply> {
    let selection = Selection { after: visit.id("after")?, ..narrowed(visit) };
    let (mut entries, all) =
        attention::list(&**visit.daemon.store()?, list.attention, &selection, PAGE + 1)?;
    let total = all.count;
    let next = cut_page(&mut entries, PAGE, |entry| entry.id.to_string());
    let glimpses = records::glimpses(&*visit.daemon.store()?, &entries)?;
    let name = |entry: &Entry| name(visit, entry, glimpses.get(&entry.id));
    let project = visit.daemon.project();
    let systems = project.config.systems.keys().collect();
    let subtitle = html! {
        @if total > 0 {
            (count(total, list.thing))
            @if let Some(table) = visit.get("table") { " in " (parts::text(table)) }
            ". " (list.advice)
        }
    };
    let body = html! {
        (parts::top(html! { (list.title) }, subtitle, parts::system_filter(list.path, systems, visit.text("system"))))
        @if total == 0 {
            (parts::empty(&format!("No {}s", list.thing), html! { (list.when_empty) }))
        } @else {
            @if visit.may(Scope::Admin) { (bulk(visit, list, &all)) }
            @if list.attention == Attention::Conflict {
                @for entry in &entries { (super::conflicts::card(visit, entry, name(entry))) }
            } @else { (table(visit, list, &entries, name)) }
        }
        (parts::more(next.map(|id| within(visit, list.path, &[("after", &id)])), "Next page"))
    };
    Page::new(list.section, list.title, body).into()
}

fn bulk(visit: &Visit, list: &List, all: &Total) -> Markup {
    html! {
        form #bulk .card.bulk method="post" action=(within(visit, list.path, &[])) {
            (visit.proof())
            @for digest in &all.digests { input type="hidden" name="all" value=(digest); }
            label.check data-every hidden { input type="checkbox"; "Select this page" }
            div.actions {
                select name="which" aria-label="Which ones" {
                    option value="selected" { "The selected ones" }
                    option value="all" { "All " (number(all.count)) }
                }
                @for (name, label, class) in list.decisions {
                    button.(class) name="decision" value=(name) { (label) }
                }
            }
        }
    }
}

/// Names an entry as the page shows it, since it keeps its ID when its matter changes.
fn as_seen(entry: &Entry) -> String {
    format!("{}:{}", entry.id, entry.digest)
}

/// Says which record an entry is about, and lets it be selected.
fn name(visit: &Visit, entry: &Entry, glimpse: Option<&String>) -> Markup {
    let (key, id) = (entry.key.as_ref().map(parts::plain), entry.record.as_deref());
    html! {
        div.check {
            @if visit.may(Scope::Admin) {
                input type="checkbox" form="bulk" name="entry" value=(as_seen(entry))
                    aria-label={ "Select " (key.as_deref().or(id).unwrap_or_default()) };
            }
            div {
                (parts::record_link(&entry.system, &entry.table, key, id))
                @if let Some(glimpse) = glimpse { small.record { (parts::text(glimpse)) } }
            }
        }
    }
}

fn table(visit: &Visit, list: &List, entries: &[Entry], name: impl Fn(&Entry) -> Markup) -> Markup {
    let rows = html! {
        @for entry in entries {
            tr {
                th scope="row" { (name(entry)) }
                td { (parts::system_link(&entry.system)) " " small { (entry.table) } }
                @match &entry.matter {
                    Matter::Failure { field, error } => {
                        td { @if let Some(field) = field { code { (parts::text(field)) } } }
                        td.wide { (parts::prose(error)) }
                    }
                    Matter::Hold { action, reason } => {
                        td { (parts::prose(action)) }
                        td.wide { (parts::prose(reason)) }
                    }
                    Matter::Conflict { .. } => {}
                }
                td {
                    @if visit.may(Scope::Admin) {
                        form.inline method="post" action=(within(visit, list.path, &[("entry", &as_seen(entry))])) {
                            (visit.proof())
                            @for (name, label, class) in list.decisions {
                                button.small.(class) name="decision" value=(name) { (label) }
                            }
                        }
                    }
                }
            }
        }
    };
    match list.attention {
        Attention::Failure => parts::table(&["Record", "In", "Field", "Cause", ""], rows),
        _ => parts::table(&["Record", "In", "It would", "Why it is held", ""], rows),
    }
}

pub fn decide(visit: &Visit) -> Result<Reply> {
    let keep = |side| Decision::Keep { side, fields: Vec::new() };
    let (list, decision) = match visit.text("decision") {
        "local" => (&CONFLICTS, keep(Side::Local)),
        "remote" => (&CONFLICTS, keep(Side::Remote)),
        "retry" => (&FAILURES, Decision::Retry),
        "dismiss" => (&FAILURES, Decision::Dismiss),
        "approve" => (&DELETES, Decision::Approve),
        "reject" => (&DELETES, Decision::Reject),
        _ => bail!(usage("the form names no decision")),
    };
    let (roster, mut selection) = (visit.daemon.store()?, narrowed(visit));
    if visit.text("which") == "all" {
        selection.seen = Some(visit.all("all").iter().filter_map(|it| it.parse().ok()).collect());
    } else {
        let read = |entry: &str| {
            let (id, digest) = entry.split_once(':')?;
            id.parse::<u64>().ok().zip(digest.parse::<u64>().ok())
        };
        let (ids, seen) = visit.all("entry").into_iter().filter_map(read).unzip();
        (selection.ids, selection.seen) = (ids, Some(seen));
        ensure!(!selection.ids.is_empty(), usage("nothing is selected; go back, and tick some"));
    }
    let decided = attention::decide(&roster, &Silent, &selection, &decision)?.to_string();
    let done = [("done", visit.text("decision")), ("count", &decided)];
    Ok(Reply::Redirect(within(visit, list.path, &done)))
}
