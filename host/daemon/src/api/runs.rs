//! The routes that start, show and undo runs.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use esa_model::report::{RunId, RunReport};
use esa_ops::running::undoable;
use esa_ops::runs::{self, brief};
use esa_sync::Options;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::systems::Named;
use super::{Routes, Shared, cut_page, page_length};
use crate::Daemon;
use crate::http::access::require;
use crate::http::error::{Answer, ApiError};
use crate::systems::SystemState;
use crate::tokens::{Scope, Token};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_run))
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(undo))
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
struct Start {
    /// Answer when the run has ended.
    wait: bool,
    /// Plan, and change nothing. It implies `wait`.
    dry_run: bool,
    /// Compare everything.
    full: bool,
    /// Insist, if the adapter declines its configuration. It needs the scope `admin`.
    force: bool,
    /// Accept a changed endpoint or schema. It needs the scope `admin`.
    confirm: bool,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
struct Undo {
    /// Answer when the run has ended.
    wait: bool,
    /// Show what would be taken back. It implies `wait`.
    dry_run: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Numbered {
    run: u64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Filter {
    system: Option<String>,
    /// The `next` of the page before.
    after: Option<u64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Runs {
    runs: Vec<RunReport>,
    next: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Ended {
    /// Several, if the first left work for another.
    runs: Vec<RunReport>,
}

/// Start a run
#[utoipa::path(post, path = "/systems/{system}/runs", security(("token" = ["run"])), params(Named, Start),
    responses(
        (status = OK, description = "It has ended, well or not", body = Ended),
        (status = ACCEPTED, description = "It will run", body = SystemState)))]
async fn start_run(
    State(daemon): Shared,
    Extension(token): Extension<Token>,
    Path(Named { system }): Path<Named>,
    Query(Start { wait, dry_run, full, force, confirm }): Query<Start>,
) -> Result<Response, ApiError> {
    if force || confirm {
        require(&token, Scope::Admin)?;
    }
    if wait || dry_run || full || force || confirm {
        let options = Options { dry_run, full, force, confirm, ..Options::default() };
        return order(&daemon, system, options, wait).await;
    }
    let name = system.clone();
    daemon.patiently(move |daemon| daemon.ask(&name)).await?;
    accepted(&daemon, system).await
}

/// Take back what a run changed
#[utoipa::path(post, path = "/runs/{run}/undo", security(("token" = ["admin"])), params(Numbered, Undo),
    responses(
        (status = OK, description = "It has ended, well or not", body = Ended),
        (status = ACCEPTED, description = "It will run", body = SystemState)))]
async fn undo(
    State(daemon): Shared,
    Path(Numbered { run }): Path<Numbered>,
    Query(Undo { wait, dry_run }): Query<Undo>,
) -> Result<Response, ApiError> {
    let system = daemon.quickly(move |daemon| {
        Ok(undoable(&daemon.project(), &**daemon.store()?, run)?.name.clone())
    });
    let options = Options { dry_run, undo: Some(run), ..Options::default() };
    order(&daemon, system.await?, options, wait).await
}

async fn order(
    daemon: &Arc<Daemon>,
    system: String,
    options: Options,
    wait: bool,
) -> Result<Response, ApiError> {
    let (name, wait) = (system.clone(), wait || options.dry_run);
    let reports = daemon.patiently(move |daemon| daemon.order(&name, options)).await?;
    if !wait {
        return accepted(daemon, system).await;
    }
    let error = "the run did not start, as the daemon is stopping or the system was removed";
    let runs = reports.await.map_err(|_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, error))?;
    Ok(Json(Ended { runs: runs.into_iter().map(brief).collect() }).into_response())
}

async fn accepted(daemon: &Arc<Daemon>, system: String) -> Result<Response, ApiError> {
    let state = daemon.quickly(move |daemon| daemon.system(&system)).await?;
    Ok((StatusCode::ACCEPTED, Json(state)).into_response())
}

/// The runs, newest first
#[utoipa::path(get, path = "/runs", security(("token" = ["read"])), params(Filter),
    responses((status = OK, description = "A page", body = Runs)))]
async fn list_runs(State(daemon): Shared, Query(filter): Query<Filter>) -> Answer<Runs> {
    let (length, before) = (page_length(filter.limit)?, filter.after.unwrap_or(RunId::MAX));
    let read = move |daemon: &Daemon| {
        daemon.store()?.runs_before(filter.system.as_deref(), before, length as u64 + 1)
    };
    let mut runs = daemon.quickly(read).await?;
    let next = cut_page(&mut runs, length, |run| run.id).flatten();
    Ok(Json(Runs { runs, next }))
}

/// One run, with its adapter's own reports
#[utoipa::path(get, path = "/runs/{run}", security(("token" = ["read"])), params(Numbered),
    responses((status = OK, description = "The run", body = RunReport)))]
async fn get_run(
    State(daemon): Shared,
    Path(Numbered { run }): Path<Numbered>,
) -> Answer<RunReport> {
    Ok(Json(daemon.quickly(move |daemon| runs::get(&**daemon.store()?, run)).await?))
}
