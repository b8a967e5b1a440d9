//! What every page has around it: the head, the navigation, and word of what was just done.

use std::sync::LazyLock;

use anyhow::Result;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::parts::{self, count, number};
use super::visit::{Page, Visit, to};
use super::{HOME, ICON, SCRIPT, STYLE, asset};
use crate::http::error::ApiError;
use crate::tokens::Scope;

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Overview,
    Runs,
    Conflicts,
    Failures,
    Deletes,
    Requests,
    Records,
    Add,
    Elsewhere,
}

/// Each with its path, its name, and its icon as an SVG path.
const SECTIONS: [(Section, &str, &str, &str); 8] = [
    (Section::Overview, "", "Overview", "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z"),
    (Section::Runs, "/runs", "Runs", "M2 10h3.5l2.5-6 4 12 2.5-6H18"),
    (Section::Conflicts, "/conflicts", "Conflicts", "M10 17v-6L4 5m6 6 6-6M4 9V5h4m8 4V5h-4"),
    (Section::Failures, "/failures", "Failed records", "M10 3 2.5 16.5h15zM10 8.5V12m0 2.2v.1"),
    (
        Section::Deletes,
        "/deletes",
        "Held deletions",
        "M3 6h14M8 6V3h4v3M5 6l1 11h8l1-11M8.5 9.5v4m3-4v4",
    ),
    (Section::Requests, "/requests", "Requests", "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4"),
    (
        Section::Records,
        "/records",
        "Find a record",
        "M9 3a6 6 0 1 0 0 12A6 6 0 0 0 9 3zm4.5 10.5L17 17",
    ),
    (Section::Add, "/add", "Add a system", "M10 4v12M4 10h12"),
];

static ASSETS: LazyLock<[String; 3]> = LazyLock::new(|| [STYLE, SCRIPT, ICON].map(asset));

fn document(status: StatusCode, title: &str, is_live: bool, body: Markup) -> Response {
    let [style, script, icon] = &*ASSETS;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · esa" }
                link rel="stylesheet" href=(style);
                link rel="icon" href=(icon);
                script src=(script) defer {}
                @if is_live { noscript { meta http-equiv="refresh" content="15"; } }
            }
            body { (body) }
        }
    };
    (status, Html(page.into_string())).into_response()
}

fn brand() -> Markup {
    html! { a.brand href=(HOME) { img src=(ASSETS[2]) alt="" width="26" height="26"; "esa" } }
}

/// An address can only choose among these sentences, so a link cannot make the console say anything.
fn done(visit: &Visit) -> Option<String> {
    let many = visit.number("count").ok().flatten().unwrap_or(1);
    let noted =
        |thing, verb| format!("{} {verb}. The next run carries that out.", count(many, thing));
    Some(match visit.get("done")? {
        "asked" => "A run has been asked for.".into(),
        "paused" => "Paused. Only a run that you ask for will start.".into(),
        "resumed" => "Resumed.".into(),
        "cancelled" => "The run has been told to stop.".into(),
        "idle" => "The run had ended already.".into(),
        "added" => "The system has been added to the configuration.".into(),
        "reprocessed" => "The request is being done again.".into(),
        "local" | "remote" | "fields" => noted("conflict", "decided"),
        "retry" => noted("record", "to be tried again"),
        "dismiss" => format!("{} dismissed.", count(many, "failure")),
        "approve" => noted("deletion", "approved"),
        "reject" => noted("deletion", "rejected"),
        _ => return None,
    })
}

pub fn around(visit: &Visit, page: Page) -> Result<Response> {
    let [conflicts, failures, deletes] = visit.daemon.store()?.waiting()?;
    let waiting = |section| match section {
        Section::Conflicts => conflicts,
        Section::Failures => failures,
        Section::Deletes => deletes,
        _ => 0,
    };
    let sections = SECTIONS.iter().filter(|it| it.0 != Section::Add || visit.may(Scope::Admin));
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.side {
            (brand())
            nav #sections aria-label="Sections" {
                @for &(section, path, name, icon) in sections {
                    a href=(to(path, &[])) aria-current=[(section == page.section).then_some("page")] {
                        svg viewBox="0 0 20 20" aria-hidden="true" { path d=(icon) {} }
                        (name)
                        @if waiting(section) > 0 { " " span.count { (number(waiting(section))) } }
                    }
                }
            }
            @if let Some(session) = &visit.session {
                div.who {
                    span { b { (session.token.name) } small { (session.token.scope.name()) } }
                    (visit.button(Scope::Read, &to("/sign-out", &[]), "quiet", "Sign out"))
                }
            }
        }
        div.page {
            div #offline hidden { (parts::alert("warn", "The daemon does not answer, so this page is out of date.")) }
            @if let Some(done) = done(visit) { p.alert.good role="status" { (done) } }
            main #main tabindex="-1" data-live[page.is_live] { (page.body) }
        }
    };
    Ok(document(page.status, &page.title, page.is_live, body))
}

/// A page for a browser that has no session, or that may not use it.
pub fn alone(status: StatusCode, title: &str, body: Markup) -> Response {
    document(status, title, false, html! { main.alone { (brand()) div.card.padded { (body) } } })
}

pub fn trouble(ApiError { status, error }: ApiError) -> Page {
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        _ if status.is_server_error() => "Something went wrong",
        _ => "That cannot be done",
    };
    let body = html! {
        header.top { h1 { (title) } }
        (parts::alert("bad", &error))
        p { a.button href=(HOME) { "To the overview" } }
    };
    Page { status, ..Page::new(Section::Elsewhere, title, body) }
}

pub fn refusal(error: ApiError) -> Response {
    let Page { status, title, body, .. } = trouble(error);
    alone(status, &title, body)
}
