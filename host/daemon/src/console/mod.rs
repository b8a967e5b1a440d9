//! The web console: pages that are rendered here, and forms that call what the API calls.
//! `docs/console.md` is its manual.

mod adding;
mod attention;
mod changes;
mod conflicts;
mod frame;
mod guard;
mod overview;
mod parts;
mod plan;
mod records;
mod report;
mod requests;
mod run;
mod runs;
pub mod sessions;
mod system;
mod visit;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{RawPathParams, Request};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::Redirect;
use axum::routing::{MethodFilter, get, on};
use esa_ops::Missing;

use self::guard::Guard;
use self::visit::{Reply, Visit};
use crate::Daemon;
use crate::http::access::Gate;
use crate::tokens::Scope::{self, Admin, Read, Run};

const HOME: &str = "/console";
const STYLE: &str = include_str!("assets/console.css");
const SCRIPT: &str = include_str!("assets/console.js");
const ICON: &str = include_str!("assets/icon.svg");

type Handler = fn(&Visit) -> Result<Reply>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A `GET`.
    Show,
    /// A `POST`.
    Do,
    /// A `POST` that may wait for a run or an adapter.
    Wait,
}

#[derive(Clone, Copy)]
struct Route {
    kind: Kind,
    /// What the API asks for the same. None, for signing in.
    scope: Option<Scope>,
    handler: Handler,
}

const ROUTES: &[(Kind, &str, Option<Scope>, Handler)] = {
    use Kind::{Do, Show, Wait};
    &[
        (Show, "/enter", None, sessions::enter),
        (Do, "/sign-in", None, sessions::sign_in),
        (Do, "/sign-out", Some(Read), sessions::sign_out),
        (Show, "", Some(Read), overview::show),
        (Show, "/", Some(Read), overview::show),
        (Show, "/systems/{system}", Some(Read), system::show),
        (Wait, "/systems/{system}/sync", Some(Run), system::sync),
        (Wait, "/systems/{system}/full", Some(Run), system::compare),
        (Wait, "/systems/{system}/confirm", Some(Admin), system::confirm),
        (Wait, "/systems/{system}/dry-run", Some(Run), plan::dry_run),
        (Do, "/systems/{system}/pause", Some(Run), system::pause),
        (Do, "/systems/{system}/resume", Some(Run), system::resume),
        (Do, "/systems/{system}/cancel", Some(Run), system::cancel),
        (Show, "/runs", Some(Read), runs::list),
        (Show, "/runs/{run}", Some(Read), run::show),
        (Show, "/runs/{run}/report", Some(Read), report::framed),
        (Show, "/runs/{run}/log", Some(Read), report::log),
        (Wait, "/runs/{run}/preview-undo", Some(Admin), plan::preview_undo),
        (Wait, "/runs/{run}/undo", Some(Admin), plan::undo),
        (Show, "/conflicts", Some(Read), attention::conflicts),
        (Wait, "/conflicts", Some(Admin), attention::decide),
        (Wait, "/conflicts/{id}", Some(Admin), conflicts::settle),
        (Show, "/failures", Some(Read), attention::failures),
        (Wait, "/failures", Some(Admin), attention::decide),
        (Show, "/deletes", Some(Read), attention::deletes),
        (Wait, "/deletes", Some(Admin), attention::decide),
        (Show, "/requests", Some(Read), requests::list),
        (Show, "/requests/{request}", Some(Read), requests::show),
        (Show, "/requests/{request}/lines/{line}", Some(Admin), requests::line),
        (Do, "/requests/{request}/reprocess", Some(Run), requests::reprocess),
        (Show, "/records", Some(Read), records::search),
        (Show, "/record", Some(Read), records::show),
        (Show, "/add", Some(Admin), adding::start),
        (Wait, "/add", Some(Admin), adding::step),
        (Show, "/{*unknown}", Some(Read), |_| Err(Missing("there is no such page".into()).into())),
    ]
};

pub fn router(
    daemon: &Arc<Daemon>,
    gate: &Arc<Gate>,
    listening: SocketAddr,
) -> Router<Arc<Daemon>> {
    let guard = Arc::new(Guard::new(daemon, gate, listening));
    let mut router = Router::new().route("/", get(async || Redirect::to(HOME)));
    // A browser asks for it beside plain text.
    router = router.route("/favicon.ico", get(async || Redirect::to(&asset(ICON))));
    for &(kind, path, scope, handler) in ROUTES {
        let (guard, route) = (guard.clone(), Route { kind, scope, handler });
        let method = if kind == Kind::Show { MethodFilter::GET } else { MethodFilter::POST };
        let serve =
            move |params: RawPathParams, request: Request| guard.serve(route, params, request);
        router = router.route(&format!("{HOME}{path}"), on(method, serve));
    }
    for (text, kind) in [(STYLE, "text/css"), (SCRIPT, "text/javascript"), (ICON, "image/svg+xml")]
    {
        let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")];
        router = router.route(&asset(text), get(move || async move { (headers, text) }));
    }
    router
}

/// An asset's address, which changes with it so that a browser may keep it.
fn asset(text: &str) -> String {
    format!("{HOME}/assets/{}", &crate::tokens::hash(text)[..16])
}
