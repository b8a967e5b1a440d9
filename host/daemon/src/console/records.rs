//! Finding a record, and all that is known of it.

use anyhow::Result;
use esa_model::link::{Link, Standing};
use esa_ops::Missing;
use esa_ops::records::{self, Hit, Name, Record};
use maud::{Markup, html};

use super::frame::Section;
use super::parts::{self, badge};
use super::visit::{Page, Reply, Visit, to};

fn address(table: &str, name: &Name, before: &str) -> String {
    match name {
        Name::Key(key) => to("/record", &[("table", table), ("key", key), ("before", before)]),
        Name::Id { system, id } => {
            to("/record", &[("table", table), ("system", system), ("id", id), ("before", before)])
        }
    }
}

pub fn search(visit: &Visit) -> Result<Reply> {
    let (roster, wanted) = (visit.daemon.store()?, visit.text("q"));
    let mut hits = if wanted.is_empty() { Vec::new() } else { records::search(&roster, wanted)? };
    if hits.is_empty() && wanted.trim() != wanted {
        hits = records::search(&roster, wanted.trim())?;
    }
    if let [only] = hits.as_slice() {
        return Ok(Reply::Redirect(address(&only.table, &only.name, "")));
    }
    let rows = html! {
        @for Hit { table, name, known_to } in &hits {
            tr {
                th scope="row" {
                    a href=(address(table, name, "")) {
                        @match name {
                            Name::Key(key) => (parts::record_name(Some(key.clone()), None)),
                            Name::Id { id, .. } => (parts::record_name(None, Some(id))),
                        }
                    }
                }
                td { (parts::text(table)) }
                td.wide {
                    @if let Some(system) = known_to { "its ID in " b { (parts::text(system)) } }
                    @else { "its key" }
                }
            }
        }
    };
    let body = html! {
        (parts::top(html! { "Find a record" }, html! { "By its row's key, or by its ID in any system." }, html! {}))
        form.search role="search" action=(to("/records", &[])) {
            input type="search" name="q" value=(wanted) aria-label="Key or ID" placeholder="Key or ID" required autofocus;
            button.primary { "Find" }
        }
        @if !hits.is_empty() { (parts::table(&["Record", "Table", "Found by"], rows)) }
        @else if wanted.is_empty() {
            (parts::empty("Follow one record", html! {
                "See what each system calls it, what holds it up, and what each run did to it. "
                "A key of several columns is written " code { "[\"north\", 7]" } "."
            }))
        } @else {
            (parts::empty("Nothing found", html! {
                "No synced row has the key " code { (parts::text(wanted)) } ", and no system has that ID."
            }))
        }
    };
    Page::new(Section::Records, "Find a record", body).into()
}

fn standing(link: &Link) -> Markup {
    match (link.standing, link.key.is_some()) {
        (Standing::Paired, true) => badge("good", "Linked"),
        (Standing::Single, true) => badge("idle", "Only the row"),
        (Standing::Single, false) => badge("idle", "Only the record"),
        (Standing::Paired | Standing::RowDeleted, _) => badge("idle", "Row deleted"),
        (Standing::RecordDeleted, _) => badge("idle", "Record deleted"),
    }
}

fn notes(system: &str, table: &str, Link { notes, .. }: &Link) -> Markup {
    let list = |path| to(path, &[("system", system), ("table", table)]);
    html! {
        @if let Some(conflict) = &notes.conflict {
            @let columns: Vec<&str> = conflict.fields.iter().map(|it| &*it.column).collect();
            p {
                @if conflict.is_decided() { (badge("idle", "Conflict decided")) }
                @else { a.badge.warn href=(list("/conflicts")) { "Conflict" } }
                " " (parts::text(&columns.join(", ")))
            }
        }
        @if let Some(failure) = &notes.failure {
            p { a.badge.bad href=(list("/failures")) { "Failed" } " " (parts::prose(&failure.to_string())) }
        }
        @if let Some(hold) = &notes.hold {
            p { a.badge.warn href=(list("/deletes")) { "Held" } " " (parts::prose(&hold.reason)) }
        }
        @if notes.intent.is_some() { p { "A write to the system is not settled yet." } }
        @if notes.outside { p { "Its row is outside the mapping's filter." } }
        @if notes.overruled { p { "An earlier member of the pool overrules it." } }
    }
}

pub fn show(visit: &Visit) -> Result<Reply> {
    let table = visit.text("table");
    let name = match visit.get("id") {
        Some(id) => Name::Id { system: visit.text("system").to_owned(), id: id.to_owned() },
        None => Name::Key(visit.text("key").to_owned()),
    };
    let before = visit.number("before")?.unwrap_or(u64::MAX);
    let found = records::get(&*visit.daemon.store()?, table, &name, before)?;
    let Record { key, row, links, xrefs, latched, history, earlier } = found.ok_or_else(|| {
        Missing("no system has this record. One that both sides have deleted is forgotten".into())
    })?;
    let latch = |system: &String| {
        html! { @if latched.contains(system) { (badge("warn", "Closed")) } @else { span.none { "open" } } }
    };
    let is_listed = |system: &&String| {
        links
            .iter()
            .map(|it| &it.0)
            .chain(xrefs.iter().map(|it| &it.application))
            .any(|it| it == *system)
    };
    let id = |id: &Option<String>| {
        html! { @if let Some(id) = id { code { (parts::text(id)) } } @else { span.nothing { "–" } } }
    };
    let rows = html! {
        @for (system, link) in &links {
            tr {
                th scope="row" { (parts::system_link(system)) }
                td { (id(&link.id)) } td { (standing(link)) } td data-label="Latch" { (latch(system)) }
                td.wide { (notes(system, table, link)) }
            }
        }
        @for xref in &xrefs {
            tr {
                th scope="row" { (parts::text(&xref.application)) }
                td { (id(&xref.id)) } td { (badge("idle", "Cross-reference")) } td data-label="Latch" { (latch(&xref.application)) } td {}
            }
        }
        @for system in latched.iter().filter(|system| !is_listed(system)) {
            tr { th scope="row" { (parts::text(system)) } td { (id(&None)) } td {} td data-label="Latch" { (latch(system)) } td {} }
        }
    };
    let title = parts::record_name(key.clone(), visit.get("id").filter(|_| key.is_none()));
    let body = html! {
        (parts::top(title, html! { "In " (parts::text(table)) }, html! {}))
        @if !row.is_empty() {
            dl.card.padded.facts.row {
                @for (column, value) in &row { div { dt { (parts::text(column)) } dd { (parts::value(&value.to_json())) } } }
            }
        }
        section { h2 { "Links" } (parts::table(&["System", "ID", "Standing", "Latch", "Notes"], rows)) }
        section #history {
            h2 { "History" }
            @if history.is_empty() {
                p.card.padded.none {
                    @if earlier.is_some() { "These runs did not change it." }
                    @else { "No run that can still be undone has changed it." }
                }
            } @else { (super::changes::of_record(&history)) }
            (parts::more(earlier.map(|seq| address(table, &name, &seq.to_string()) + "#history"), "Look further back"))
        }
    };
    Page::new(Section::Records, "Record", body).into()
}
