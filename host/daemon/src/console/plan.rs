//! Runs with options: dry runs and their plans, and undo.

use std::time::Duration;

use anyhow::Result;
use esa_model::report::{PlannedStep, RunReport};
use esa_ops::project::usage;
use esa_ops::running::undoable;
use esa_sync::Options;
use maud::{Markup, html};
use serde_json::Value as Json;

use super::frame::Section;
use super::visit::{Page, Reply, Visit, to};
use super::{parts, run};
use crate::tokens::Scope;

/// A run that takes longer is watched on its system's page.
const A_MOMENT: Duration = Duration::from_secs(2);
const FOR_EVER: Duration = Duration::from_secs(365 * 86_400);

pub fn direction(pulls: bool, pushes: bool) -> &'static str {
    match (pulls, pushes) {
        (true, true) => "↔ both ways",
        (true, false) => "← pull",
        (false, true) => "→ push",
        (false, false) => "neither way",
    }
}

fn step(PlannedStep { action, key, id, detail }: &PlannedStep) -> Markup {
    let class = match action.split_once(' ') {
        Some((_, "create")) => "tally new",
        Some((_, "update")) => "tally updated",
        Some(_) => "tally deleted",
        None => "badge warn",
    };
    html! {
        tr {
            th.record scope="row" { (parts::record_name(key.as_ref().map(parts::plain), id.as_deref())) }
            td { span class=(class) { b { (action) } } }
            td.wide {
                @match detail {
                    Json::Object(values) => {
                        @let said = values.iter().filter(|(_, it)| !(it.is_null() && action.ends_with("create")));
                        (parts::values(said.map(|(column, value)| (column, value.clone()))))
                    }
                    Json::Array(columns) => {
                        (parts::text(&columns.iter().map(parts::plain).collect::<Vec<_>>().join(", ")))
                    }
                    other => (parts::prose(&parts::plain(other))),
                }
            }
        }
    }
}

/// What dry runs found, with at most `most` steps of each table.
pub fn show(reports: &[RunReport], most: usize) -> Markup {
    html! {
        @for report in reports {
            (run::remarks(report))
            (run::tables(report))
            @for table in report.tables.iter().filter(|table| !table.plan.is_empty()) {
                @let shown = &table.plan[..table.plan.len().min(most)];
                @let all = table.pulled.total() + table.pushed.total();
                section {
                    h2 { "The plan for " (table.table) }
                    (parts::table(&["Record", "Step", "Values"], html! { @for one in shown { (step(one)) } }))
                    @if all > shown.len() as u64 {
                        p.hint { "These are the first " (shown.len()) " of " (parts::count(all, "step")) "." }
                    }
                }
            }
        }
    }
}

/// `action` is offered if the plan holds.
fn preview(
    visit: &Visit,
    system: &str,
    undo: Option<u64>,
    title: String,
    action: Markup,
) -> Result<Reply> {
    let reports =
        visit.daemon.order(system, Options { dry_run: true, undo, ..Options::default() })?;
    let back = undo.map_or(format!("/systems/{system}"), |run| format!("/runs/{run}"));
    let sequel = move |_: &Visit, reports: Option<Vec<RunReport>>| {
        let reports =
            reports.ok_or_else(|| usage("the daemon is stopping, or the system was removed"))?;
        let actions = html! {
            a.button href=(to(&back, &[])) { "Back" }
            @if reports.iter().all(|report| report.error.is_none()) { (action) }
        };
        let subtitle = html! {
            "Nothing has been changed. This is what would happen."
            @if undo.is_some() { " A field that was edited since becomes a conflict." }
        };
        let body = html! { (parts::top(html! { (title) }, subtitle, actions)) (show(&reports, usize::MAX)) };
        Page::new(Section::Runs, title, body).into()
    };
    Ok(Reply::After(reports, FOR_EVER, Box::new(sequel)))
}

pub fn dry_run(visit: &Visit) -> Result<Reply> {
    let system = visit.text("system");
    let sync = to(&format!("/systems/{system}/sync"), &[]);
    let action = visit.button(Scope::Run, &sync, "primary", "Sync now");
    preview(visit, system, None, format!("Dry run of {system}"), action)
}

fn to_undo(visit: &Visit) -> Result<(u64, String)> {
    let (run, project) = (visit.id("run")?, visit.daemon.project());
    Ok((run, undoable(&project, &**visit.daemon.store()?, run)?.name.clone()))
}

pub fn preview_undo(visit: &Visit) -> Result<Reply> {
    let (run, system) = to_undo(visit)?;
    let undo = to(&format!("/runs/{run}/undo"), &[]);
    let action = visit.button(Scope::Admin, &undo, "primary danger", "Undo this run");
    preview(visit, &system, Some(run), format!("Undo run {run}"), action)
}

pub fn undo(visit: &Visit) -> Result<Reply> {
    let (run, system) = to_undo(visit)?;
    order(visit, &system, Options { undo: Some(run), ..Options::default() })
}

/// Has the daemon make a run, and leads to it.
pub fn order(visit: &Visit, system: &str, options: Options) -> Result<Reply> {
    let reports = visit.daemon.order(system, options)?;
    let meanwhile = to(&format!("/systems/{system}"), &[("done", "asked")]);
    let sequel = |_: &Visit, reports: Option<Vec<RunReport>>| {
        let run = reports.and_then(|reports| reports.first()?.id);
        Ok(Reply::Redirect(run.map_or(meanwhile, |run| to(&format!("/runs/{run}"), &[]))))
    };
    Ok(Reply::After(reports, A_MOMENT, Box::new(sequel)))
}
