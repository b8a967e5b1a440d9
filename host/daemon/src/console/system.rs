//! One system: its health, its tables and grants, and what can be done to it.

use anyhow::Result;
use esa_model::names::fold;
use esa_model::store::Backlog;
use esa_ops::status::TableStatus;
use esa_sandbox::describe_grants;
use esa_sync::Options;
use maud::{Markup, html};

use super::frame::Section;
use super::parts::{self, badge, number};
use super::visit::{Page, Reply, Visit, to};
use super::{plan, runs};
use crate::scheduler::Progress;
use crate::systems::{Running, SystemState};
use crate::tokens::Scope;

const RECENT_RUNS: u64 = 10;

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Failing,
    Waiting,
    Well,
}

impl Health {
    pub fn of(state: &SystemState) -> Health {
        match error(state) {
            Some(_) => Health::Failing,
            None if waiting(state) != [0; 3] => Health::Waiting,
            None => Health::Well,
        }
    }
}

/// A run that could not start is not recorded, and one of `esa sync` is not the daemon's.
pub fn error(state: &SystemState) -> Option<&str> {
    state.error.as_deref().or(state.status.last_run.as_ref().and_then(|run| run.error.as_deref()))
}

fn of_table(Backlog { conflicts, failed, held_deletes, .. }: Backlog) -> [u64; 3] {
    [conflicts, failed, held_deletes]
}

/// Its conflicts, failed records and held deletions.
pub fn waiting(state: &SystemState) -> [u64; 3] {
    [0, 1, 2].map(|kind| state.status.tables.iter().map(|it| of_table(it.backlog)[kind]).sum())
}

pub fn badges(state: &SystemState) -> Markup {
    html! {
        span.badges {
            @if state.paused { (badge("idle", "Paused")) }
            @match Health::of(state) {
                _ if state.running.is_some() => (badge("busy", "Running")),
                Health::Failing => (badge("bad", "Failing")),
                Health::Waiting => (badge("warn", "Needs attention")),
                Health::Well if state.status.last_run.is_none() => (badge("idle", "Never run")),
                Health::Well if state.paused => {}
                Health::Well => (badge("good", "Healthy")),
            }
        }
    }
}

pub fn facts(state: &SystemState) -> [(&'static str, Markup); 3] {
    let last = html! {
        @if let Some(run) = &state.status.last_run {
            a href=(to(&format!("/runs/{}", run.id.unwrap_or_default()), &[])) { (parts::when(run.started)) }
        } @else { span.none { "never" } }
    };
    let next = html! {
        @match state.next_run {
            Some(at) if at <= jiff::Timestamp::now() => "due now",
            Some(at) => (parts::when(at)),
            None if state.running.is_some() => span.none { "after this" },
            None if state.paused => span.none { "paused" },
            None => span.none { "not scheduled" },
        }
    };
    let lag = html! {
        @if state.lag_seconds > 0.0 { (parts::span(state.lag_seconds)) } @else { span.none { "none" } }
    };
    [("Last run", last), ("Next run", next), ("Lag", lag)]
}

pub fn progress(state: &SystemState) -> Markup {
    let Some(Running { started, progress, .. }) = &state.running else { return html! {} };
    let Progress { run, table, stage, done, total } = progress;
    html! {
        div.progress {
            p {
                span {
                    @if let Some(run) = run { (parts::run_link(*run)) ": " }
                    (stage.as_deref().unwrap_or("starting"))
                    @if let Some(table) = table { " " b { (table) } }
                    @match total.filter(|total| *total > 0) {
                        Some(total) => { ", " (done.min(&total) * 100 / total) "%" }
                        None if *done > 0 => { ", " (number(*done)) }
                        None => {}
                    }
                }
                small { "started " (parts::when(*started)) }
            }
            progress aria-label="Progress" max=[total] value=[total.map(|_| done)] {}
        }
    }
}

/// `from` names the page to come back to.
pub fn buttons(visit: &Visit, state: &SystemState, from: &str) -> Markup {
    let button = |action: &str, class, label| {
        let action = to(&format!("/systems/{}/{action}", state.status.system), &[("from", from)]);
        visit.button(Scope::Run, &action, class, label)
    };
    html! {
        @if state.running.is_some() { (button("cancel", "danger", "Cancel")) }
        @else { (button("sync", if from.is_empty() { "primary" } else { "" }, "Sync now")) }
        (button("dry-run", "", "Dry run"))
        @if state.paused { (button("resume", "", "Resume")) } @else { (button("pause", "", "Pause")) }
    }
}

pub fn show(visit: &Visit) -> Result<Reply> {
    let (name, project) = (visit.text("system"), visit.daemon.project());
    let (state, system) = (visit.daemon.system(name)?, project.system(name)?);
    let recent = visit.daemon.store()?.runs_before(Some(name), u64::MAX, RECENT_RUNS)?;
    let action = |action| to(&format!("/systems/{name}/{action}"), &[]);
    let schedule = match (&system.every, &system.cron) {
        (Some(period), _) => html! { "every " (parts::span(period.0.as_secs_f64())) },
        (_, Some(cron)) => html! { code { (cron) } },
        _ => html! { span.none { "none" } },
    };
    let success = state.last_success.map_or(html! { span.none { "never" } }, parts::when);
    let facts = [&facts(&state)[..], &[("Last success", success), ("Schedule", schedule)]].concat();
    let table = |TableStatus { table, synced, backlog, .. }: &TableStatus| {
        let mapping = system.tables.iter().find(|(mapped, _)| fold(mapped) == fold(table));
        html! {
            tr {
                th scope="row" { (table) }
                @if let Some((_, mapping)) = mapping {
                    td data-label="Structure" { (mapping.structure.as_ref().unwrap_or(table)) }
                    td { (plan::direction(mapping.direction.pulls(), mapping.direction.pushes())) }
                } @else { td.none colspan="2" { "no longer configured" } }
                td data-label="Pending" { @if *synced { (number(backlog.pending)) } @else { span.none { "not synced yet" } } }
                td { (parts::waiting(Some(name), table, of_table(*backlog))) }
            }
        }
    };
    let abilities = describe_grants(&system.allow);
    let body = html! {
        (parts::top(
            html! { (name) " " (badges(&state)) },
            html! { "Through the adapter " code { (state.adapter) } },
            html! { (buttons(visit, &state, "")) (visit.button(Scope::Run, &action("full"), "", "Compare everything")) },
        ))
        @if let Some(error) = error(&state) {
            div.alert.bad {
                @if state.failures > 1 { b { (state.failures) " runs in a row have failed. " } }
                (parts::prose(error))
                @if error.contains("--confirm") {
                    (visit.button(Scope::Admin, &action("confirm"), "danger", "Confirm the change, and sync"))
                }
            }
        }
        div.card.padded.stack { (parts::facts(&facts)) (progress(&state)) }
        section {
            h2 { "Tables" }
            (parts::table(
                &["Table", "Structure", "Direction", "Pending", "Waiting for you"],
                html! { @for status in &state.status.tables { (table(status)) } },
            ))
        }
        @if !recent.is_empty() {
            section {
                h2 { "Recent runs" a href=(to("/runs", &[("system", name)])) { "All runs" } }
                (runs::table(&recent))
            }
        }
        section {
            h2 { "What its adapter can do" }
            ul.card.grants {
                @for ability in &abilities { li { "It can " (parts::prose(ability)) "." } }
                li.none { @if abilities.is_empty() { "It can reach nothing." } @else { "It can reach nothing else." } }
            }
        }
    };
    Page::new(Section::Overview, name, body).live(true).into()
}

fn back(visit: &Visit, done: &str) -> Result<Reply> {
    let own = format!("/systems/{}", visit.text("system"));
    let path = if visit.text("from") == "overview" { "" } else { &own };
    Ok(Reply::Redirect(to(path, &[("done", done)])))
}

pub fn sync(visit: &Visit) -> Result<Reply> {
    visit.daemon.ask(visit.text("system"))?;
    back(visit, "asked")
}

pub fn compare(visit: &Visit) -> Result<Reply> {
    plan::order(visit, visit.text("system"), Options { full: true, ..Options::default() })
}

pub fn confirm(visit: &Visit) -> Result<Reply> {
    plan::order(visit, visit.text("system"), Options { confirm: true, ..Options::default() })
}

pub fn pause(visit: &Visit) -> Result<Reply> {
    visit.daemon.pause(visit.text("system"), true)?;
    back(visit, "paused")
}

pub fn resume(visit: &Visit) -> Result<Reply> {
    visit.daemon.pause(visit.text("system"), false)?;
    back(visit, "resumed")
}

pub fn cancel(visit: &Visit) -> Result<Reply> {
    back(visit, if visit.daemon.cancel(visit.text("system"))? { "cancelled" } else { "idle" })
}
