//! The list of runs.

use anyhow::Result;
use esa_model::report::{Counts, RunReport, TableReport};
use maud::{Markup, html};

use super::frame::Section;
use super::parts;
use super::visit::{Page, Reply, Visit, to};
use crate::api::cut_page;

const PAGE: usize = 50;

pub fn list(visit: &Visit) -> Result<Reply> {
    let (system, before) = (visit.get("system"), visit.number("before")?);
    let mut runs =
        visit.daemon.store()?.runs_before(system, before.unwrap_or(u64::MAX), PAGE as u64 + 1)?;
    let next = cut_page(&mut runs, PAGE, |run| run.id.unwrap_or_default().to_string());
    let next = next.map(|id| to("/runs", &[("system", visit.text("system")), ("before", &id)]));
    let project = visit.daemon.project();
    let filter = parts::system_filter(
        "/runs",
        project.config.systems.keys().collect(),
        visit.text("system"),
    );
    let body = html! {
        (parts::top(html! { "Runs" }, html! { "The latest first." }, filter))
        @if runs.is_empty() {
            (parts::empty("No runs yet", html! { "A run starts on its schedule, on a commit, or when you ask for it." }))
        } @else { (table(&runs)) }
        (parts::more(next, "Earlier runs"))
    };
    Page::new(Section::Runs, "Runs", body).live(before.is_none()).into()
}

fn sum(run: &RunReport, counts: fn(&TableReport) -> Counts) -> Markup {
    parts::counts(run.tables.iter().map(counts).fold(Counts::default(), |sum, one| Counts {
        created: sum.created + one.created,
        updated: sum.updated + one.updated,
        deleted: sum.deleted + one.deleted,
    }))
}

pub fn table(runs: &[RunReport]) -> Markup {
    let rows = html! {
        @for run in runs {
            tr {
                th scope="row" {
                    (parts::run_link(run.id.unwrap_or_default()))
                    @if let Some(past) = run.undoes { " " small { "undoes " (past) } }
                }
                td { (parts::system_link(&run.system)) }
                td { (parts::run_badge(run.status)) }
                td { (parts::when(run.started)) }
                td.figure data-label="Took" { @if run.seconds > 0.0 { (parts::span(run.seconds)) } }
                td data-label="Pulled" { (sum(run, |table| table.pulled)) }
                td data-label="Pushed" { (sum(run, |table| table.pushed)) }
            }
        }
    };
    parts::table(&["Run", "System", "Status", "Started", "Took", "Pulled", "Pushed"], rows)
}
