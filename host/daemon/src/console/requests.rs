//! Requests, with their lines, failed items and outputs.

use anyhow::{Result, ensure};
use axum::response::IntoResponse;
use esa_model::process::{Mode, Reprocess};
use esa_model::request::{Request, RequestStatus};
use esa_ops::Missing;
use esa_ops::requests::Desk;
use esa_sandbox::printable;
use esa_store::roster::LineState;
use maud::{Markup, html};

use super::frame::Section;
use super::parts::{self, badge, number};
use super::visit::{Page, Reply, Visit, to};
use crate::api::cut_page;
use crate::tokens::Scope;

const PAGE: usize = 50;
/// In bytes.
const RESPONSE_SHOWN: usize = 16 * 1024;

fn status(status: RequestStatus) -> Markup {
    match status {
        RequestStatus::Pending => badge("busy", "Pending"),
        RequestStatus::Ok => badge("good", "OK"),
        RequestStatus::Attention => badge("warn", "Items failed"),
        RequestStatus::Failed => badge("bad", "Failed"),
    }
}

/// Looking would add the requests' tables to a database that has no use for them.
fn has_processes(visit: &Visit) -> bool {
    !visit.daemon.project().config.processes.is_empty()
}

fn at_desk<T>(visit: &Visit, work: impl FnOnce(&Desk, u64) -> Result<T>) -> Result<T> {
    let id = visit.id("request")?;
    ensure!(has_processes(visit), Missing(format!("there is no request {id}")));
    visit.daemon.at_desk(|desk| work(desk, id))
}

pub fn list(visit: &Visit) -> Result<Reply> {
    let (before, mut requests) = (visit.number("before")?, Vec::new());
    if has_processes(visit) {
        requests = visit.daemon.at_desk(|desk| desk.requests.list(None, before, PAGE + 1))?;
    }
    let next = cut_page(&mut requests, PAGE, |request| request.id.to_string());
    let rows = html! {
        @for request in &requests {
            tr {
                th scope="row" { a href=(to(&format!("/requests/{}", request.id), &[])) { "Request " (request.id) } }
                td { (parts::text(&request.process)) }
                td { (status(request.status)) }
                td { (parts::when(request.created)) }
                td.figure data-label="Done" { (number(request.done)) " of " (number(request.items)) }
                td.figure data-label="Failed" { @if request.failed > 0 { (number(request.failed)) } @else { span.nothing { "–" } } }
                td { (parts::counts(request.written)) }
            }
        }
    };
    let body = html! {
        (parts::top(html! { "Requests" }, html! { "Payloads that were handed to a process, the latest first." }, html! {}))
        @if requests.is_empty() {
            (parts::empty("No requests", html! {
                @if has_processes(visit) { code { "esa request add" } " makes one, as does the API." }
                @else { "A request needs a process, which " code { "[processes.NAME]" } " in the configuration defines." }
            }))
        } @else {
            (parts::table(&["Request", "Process", "Status", "Made", "Items done", "Failed", "Written"], rows))
        }
        (parts::more(next.map(|id| to("/requests", &[("before", &id)])), "Earlier requests"))
    };
    let is_live = requests.iter().any(|request| request.status == RequestStatus::Pending);
    Page::new(Section::Requests, "Requests", body).live(is_live).into()
}

fn lines(visit: &Visit, request: &Request, lines: &[LineState]) -> Markup {
    let rows = html! {
        @for &LineState { first, items, done, failed } in lines {
            tr {
                th scope="row" { (number(first)) " to " (number(first + items.saturating_sub(1))) }
                td {
                    @if done < items && request.status == RequestStatus::Pending { (badge("busy", "Open")) }
                    @else if done < items { (badge("bad", "Not finished")) }
                    @else if failed > 0 { (badge("warn", "Items failed")) }
                    @else { (badge("good", "Done")) }
                }
                td.figure data-label="Done" { (number(done)) }
                td.figure data-label="Failed" { (number(failed)) }
                td {
                    @if visit.may(Scope::Admin) {
                        a href=(to(&format!("/requests/{}/lines/{first}", request.id), &[])) { "Payload" }
                    }
                }
            }
        }
    };
    parts::table(&["Items", "State", "Done", "Failed", ""], rows)
}

pub fn show(visit: &Visit) -> Result<Reply> {
    let (request, mut failures, response, allowed) = at_desk(visit, |desk, id| {
        let request = desk.get(id)?;
        let allowed = desk.process(&request.process).map_or(Reprocess::None, |it| it.reprocess);
        let failures = desk.requests.failures(id, visit.id("item")?, PAGE + 1)?;
        Ok((request, failures, desk.requests.response(id)?, allowed))
    })?;
    let (id, path) = (request.id, format!("/requests/{}", request.id));
    let mut states = visit.daemon.store()?.request_lines(id, visit.id("line")?, PAGE as u64 + 1)?;
    let later = |name, after: Option<u64>| Some(to(&path, &[(name, &after?.to_string())]));
    let later_items = later("item", cut_page(&mut failures, PAGE, |failure| failure.item));
    let later_lines = later("line", cut_page(&mut states, PAGE, |line| line.first));
    let is_pending = request.status == RequestStatus::Pending;
    let again = |all, class, label| {
        visit.button(Scope::Run, &to(&format!("{path}/reprocess"), &[("all", all)]), class, label)
    };
    let actions = html! {
        @if !is_pending && allowed >= Reprocess::Errors && request.status != RequestStatus::Ok {
            (again("", "primary", "Reprocess what failed"))
        }
        @if !is_pending && allowed == Reprocess::All { (again("true", "", "Reprocess all")) }
    };
    let body = html! {
        (parts::top(
            html! { "Request " (id) " " (status(request.status)) },
            html! { "For the process " code { (parts::text(&request.process)) } ", made " (parts::exactly(request.created)) },
            actions,
        ))
        @if let Some(error) = &request.error { (parts::alert("bad", error)) }
        div.card.padded.stack {
            (parts::facts(&[
                ("Items", html! { (number(request.items)) }),
                ("Done", html! { (number(request.done)) }),
                ("Failed", html! { (number(request.failed)) }),
                ("Written", parts::counts(request.written)),
                ("Finished", request.finished.map_or(html! { span.none { "not yet" } }, parts::when)),
            ]))
            @if is_pending { progress aria-label="Progress" max=(request.items.max(1)) value=(request.done) {} }
        }
        @if !failures.is_empty() {
            section {
                h2 { "Failed items" }
                (parts::table(&["Item", "Cause"], html! {
                    @for it in &failures { tr { th scope="row" data-label="Item" { (number(it.item)) } td.wide { (parts::prose(&it.message)) } } }
                }))
                (parts::more(later_items, "More items"))
            }
        }
        @if !states.is_empty() {
            section { h2 { "Lines" } (lines(visit, &request, &states)) (parts::more(later_lines, "More lines")) }
        }
        @if !request.outputs.is_empty() {
            section {
                h2 { "Outputs" }
                (parts::table(&["Output", "Status", "Attempts", "Last reply"], html! {
                    @for it in &request.outputs {
                        tr {
                            th scope="row" { (it.name) } td { (status(it.status)) } td.figure data-label="Attempts" { (it.attempts) }
                            td.wide { (parts::text(it.reply.as_deref().unwrap_or_default())) }
                        }
                    }
                }))
            }
        }
        @if !response.is_empty() {
            @let end = response.floor_char_boundary(RESPONSE_SHOWN);
            section { h2 { "Response" } pre.card { (printable(&response[..end])) @if end < response.len() { "…" } } }
        }
    };
    Page::new(Section::Requests, format!("Request {id}"), body).live(is_pending).into()
}

pub fn line(visit: &Visit) -> Result<Reply> {
    let line = at_desk(visit, |desk, id| desk.requests.line(id, visit.id("line")?))?;
    let line = line.ok_or_else(|| Missing("this line's payload is not kept".into()))?;
    Ok(Reply::Raw(String::from_utf8_lossy(&line.bytes).into_owned().into_response()))
}

/// It is left to a worker, and its page shows the progress.
pub fn reprocess(visit: &Visit) -> Result<Reply> {
    let what = if visit.get("all").is_some() { Reprocess::All } else { Reprocess::Errors };
    let request = at_desk(visit, |desk, id| desk.reprocess(id, what, Some(Mode::Async)))?;
    visit.daemon.request_workers.wake();
    Ok(Reply::Redirect(to(&format!("/requests/{}", request.id), &[("done", "reprocessed")])))
}
