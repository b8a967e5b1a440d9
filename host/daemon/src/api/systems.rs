//! The routes that show, pause and stop systems, and reload their configuration.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::health::{DONE, Done};
use super::{Routes, Shared, cut_page, page_length};
use crate::Daemon;
use crate::http::error::Answer;
use crate::systems::SystemState;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_systems))
        .routes(routes!(get_system))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(cancel))
        .routes(routes!(reload))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Named {
    /// Its name in the configuration.
    pub system: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Paging {
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Systems {
    systems: Vec<SystemState>,
    next: Option<String>,
    /// Why the file was not reloaded, if it was not.
    config_error: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Cancelled {
    /// False if it was not running.
    cancelled: bool,
}

/// The systems, by name
#[utoipa::path(get, path = "/systems", security(("token" = ["read"])), params(Paging),
    responses((status = OK, description = "A page", body = Systems)))]
async fn list_systems(State(daemon): Shared, Query(paging): Query<Paging>) -> Answer<Systems> {
    let (length, after) = (page_length(paging.limit)?, paging.after.unwrap_or_default());
    let page = daemon.quickly(move |daemon| {
        let project = daemon.project();
        let all = project.config.systems.keys().filter(|name| **name > after);
        let mut names: Vec<&str> = all.map(String::as_str).collect();
        names.sort_unstable();
        let next = cut_page(&mut names, length, |name| (*name).to_owned());
        Ok(Systems { systems: daemon.systems(&names)?, next, config_error: daemon.reload_error() })
    });
    Ok(Json(page.await?))
}

/// One system, with the progress of its run
#[utoipa::path(get, path = "/systems/{system}", security(("token" = ["read"])), params(Named),
    responses((status = OK, description = "The system", body = SystemState)))]
async fn get_system(
    State(daemon): Shared,
    Path(Named { system }): Path<Named>,
) -> Answer<SystemState> {
    Ok(Json(daemon.quickly(move |daemon| daemon.system(&system)).await?))
}

/// Let only manual runs start, on every daemon
#[utoipa::path(post, path = "/systems/{system}/pause", security(("token" = ["run"])), params(Named),
    responses((status = OK, description = "The system", body = SystemState)))]
async fn pause(daemon: Shared, Path(Named { system }): Path<Named>) -> Answer<SystemState> {
    set_paused(daemon, system, true).await
}

/// End a pause
#[utoipa::path(post, path = "/systems/{system}/resume", security(("token" = ["run"])), params(Named),
    responses((status = OK, description = "The system", body = SystemState)))]
async fn resume(daemon: Shared, Path(Named { system }): Path<Named>) -> Answer<SystemState> {
    set_paused(daemon, system, false).await
}

async fn set_paused(State(daemon): Shared, system: String, paused: bool) -> Answer<SystemState> {
    let set =
        move |daemon: &Daemon| daemon.pause(&system, paused).and_then(|()| daemon.system(&system));
    Ok(Json(daemon.quickly(set).await?))
}

/// Stop its run, once what has been sent is settled
#[utoipa::path(post, path = "/systems/{system}/cancel", security(("token" = ["run"])), params(Named),
    responses((status = OK, description = "The run has been told", body = Cancelled)))]
async fn cancel(State(daemon): Shared, Path(Named { system }): Path<Named>) -> Answer<Cancelled> {
    Ok(Json(Cancelled { cancelled: daemon.quickly(move |daemon| daemon.cancel(&system)).await? }))
}

/// Read the configuration again
#[utoipa::path(post, path = "/reload", security(("token" = ["admin"])),
    responses((status = OK, description = "It is in force; with 409, the old one stays", body = Done)))]
async fn reload(State(daemon): Shared) -> Answer<Done> {
    daemon.patiently(Daemon::reload).await?;
    Ok(DONE)
}
