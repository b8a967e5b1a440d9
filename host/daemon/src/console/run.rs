//! One run: its progress, what it changed, what it cost, and what its adapter has to say.

use anyhow::Result;
use esa_model::adapter::Usage;
use esa_model::names::fold;
use esa_model::report::{RunId, RunReport, RunStatus};
use esa_ops::{changes, runs};
use esa_store::roster::Roster;
use indicatif::HumanBytes;
use maud::{Markup, html};

use super::frame::Section;
use super::parts::{self, number};
use super::visit::{Page, Reply, Visit, to};
use super::{report, system};
use crate::tokens::Scope;

const CHANGES: usize = 25;

pub fn show(visit: &Visit) -> Result<Reply> {
    let id = visit.id("run")?;
    let run = runs::get(&**visit.daemon.store()?, id)?;
    let is_running = run.status == RunStatus::Running;
    let is_configured = visit.daemon.project().system(&run.system).is_ok();
    let state =
        (is_running && is_configured).then(|| visit.daemon.system(&run.system)).transpose()?;
    let state = state.filter(|state| state.running.is_some());
    let roster = visit.daemon.store()?;
    let is_kept = !is_running && roster.has_history(id)?;
    let actions = html! {
        @if state.is_some() {
            (visit.button(Scope::Run, &to(&format!("/systems/{}/cancel", run.system), &[]), "danger", "Cancel"))
        }
        @if is_kept && is_configured {
            (visit.button(Scope::Admin, &to(&format!("/runs/{id}/preview-undo"), &[]), "", "Undo…"))
        }
    };
    let subtitle = html! {
        (parts::system_link(&run.system)) ", started " (parts::exactly(run.started))
        @if let Some(past) = run.undoes { ". It undoes " (parts::run_link(past)) }
    };
    let body = html! {
        (parts::top(html! { "Run " (id) " " (parts::run_badge(run.status)) }, subtitle, actions))
        (remarks(&run))
        @if let Some(state) = &state {
            div.card.padded { (system::progress(state)) }
        } @else if is_running {
            (parts::alert("idle", "The scheduler did not start this run, so its progress is not known. If its process has died, the next run settles it."))
        } @else {
            div.card.padded { (cost(&run)) }
            (tables(&run))
            @if is_kept { (changed(visit, &roster, id, &run)?) } @else if run.written() > 0 {
                (parts::alert("idle", "Its changes are no longer kept: it has been undone, or is older than `retention.undo`."))
            }
            (traffic(&run.usage))
            (report::sections(id, &run))
        }
    };
    Page::new(Section::Runs, format!("Run {id}"), body).live(is_running).into()
}

pub fn remarks(run: &RunReport) -> Markup {
    html! {
        @if let Some(error) = &run.error { (parts::alert("bad", error)) }
        @for warning in &run.warnings { (parts::alert("warn", warning)) }
    }
}

fn cost(run: &RunReport) -> Markup {
    let Usage { calls, fuel, peak_memory, requests, denials } = &run.usage;
    parts::facts(&[
        ("Took", html! { (parts::span(run.seconds)) }),
        ("Calls to the adapter", html! { (number(*calls)) }),
        ("Fuel", html! { (number(*fuel)) }),
        ("Peak memory", html! { (HumanBytes(*peak_memory)) }),
        ("Requests", html! { (number(requests.values().sum())) }),
        ("Denials", html! { (number(denials.iter().map(|denial| denial.count).sum())) }),
    ])
}

pub fn tables(run: &RunReport) -> Markup {
    let rows = html! {
        @for table in &run.tables {
            @let waiting = [table.conflicts, table.failed, table.held_deletes];
            tr {
                th scope="row" { (table.table) }
                td data-label="Pull" { (parts::counts(table.pulled)) }
                td data-label="Push" { (parts::counts(table.pushed)) }
                td { (parts::waiting(run.id.map(|_| &*run.system), &table.table, waiting)) }
            }
        }
    };
    let headings = match run.dry_run {
        true => ["Table", "Would pull", "Would push", "Would wait"],
        false => ["Table", "Pulled", "Pushed", "Waiting afterwards"],
    };
    html! { @if !run.tables.is_empty() { section { h2 { "Tables" } (parts::table(&headings, rows)) } } }
}

/// The first changes of each table, or the later ones of the table that the address names.
fn changed(visit: &Visit, roster: &Roster, id: RunId, run: &RunReport) -> Result<Markup> {
    let place = (visit.id("page")?, visit.id("skip")? as usize);
    let mut mappings = roster.mappings()?;
    mappings.retain(|it| {
        it.system == run.system
            && visit.get("table").is_none_or(|only| fold(only) == fold(&it.table))
    });
    let mut sections = Vec::new();
    for mapping in &mappings {
        let (found, next) = changes::of_run(roster, mapping, id, place, CHANGES)?;
        let next = next.map(|(page, skip)| {
            let (page, skip) = (page.to_string(), skip.to_string());
            let query = [("table", &*mapping.table), ("page", &page), ("skip", &skip)];
            to(&format!("/runs/{id}"), &query) + "#changes"
        });
        if !found.is_empty() {
            sections.push(html! {
                section id=[sections.is_empty().then_some("changes")] {
                    h2 { "What changed in " (mapping.table) }
                    (super::changes::of_run(&mapping.table, &found))
                    (parts::more(next, "More changes"))
                }
            });
        }
    }
    Ok(html! { @for section in sections { (section) } })
}

fn traffic(Usage { requests, denials, .. }: &Usage) -> Markup {
    html! {
        @if !denials.is_empty() {
            section {
                h2 { "Denied by the sandbox" }
                (parts::table(&["It tried to", "Times", "What would allow it"], html! {
                    @for denial in denials {
                        tr {
                            td.wide { (parts::text(&denial.attempt)) }
                            td.figure data-label="Times" { (number(denial.count)) }
                            td.wide {
                                @if let Some(line) = &denial.remedy { code { (parts::text(line)) } }
                                @else { span.none { "nothing" } }
                            }
                        }
                    }
                }))
            }
        }
        @if !requests.is_empty() {
            section {
                h2 { "Requests" }
                (parts::table(&["Grant", "Requests or connections"], html! {
                    @for (grant, many) in requests { tr { td { code { (grant) } } td.figure { (number(*many)) } } }
                }))
            }
        }
    }
}
