//! The routes that make, show and reprocess requests.

use std::fs::File;
use std::io::Seek;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use esa_model::limits::Size;
use esa_model::process::{Mode, Reprocess};
use esa_model::request::{ItemFailure, Request, RequestReport, RequestStatus};
use esa_ops::requests::{Desk, Refusal};
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Routes, Shared, cut_page, page_length};
use crate::Daemon;
use crate::http::READ_TIMEOUT;
use crate::http::error::{Answer, ApiError};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(add_request))
        .routes(routes!(list_requests))
        .routes(routes!(get_request))
        .routes(routes!(list_item_failures))
        .routes(routes!(reprocess_request))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Named {
    process: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Numbered {
    request: u64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Add {
    /// In place of the process's own.
    #[param(inline)]
    mode: Option<Mode>,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
struct Again {
    /// All items, and not only what failed.
    all: bool,
    /// In place of the process's own.
    #[param(inline)]
    mode: Option<Mode>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Filter {
    process: Option<String>,
    /// The `next` of the page before.
    after: Option<u64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Paging {
    /// The `next` of the page before.
    after: Option<u64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Requests {
    requests: Vec<Request>,
    next: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct ItemFailures {
    failures: Vec<ItemFailure>,
    next: Option<u64>,
}

type Reported = Result<(StatusCode, Json<RequestReport>), ApiError>;

pub fn explained(error: anyhow::Error) -> ApiError {
    let status = match error.downcast_ref() {
        Some(Refusal::Unknown(_)) => StatusCode::NOT_FOUND,
        Some(Refusal::Unreadable(_)) => StatusCode::BAD_REQUEST,
        Some(Refusal::TooLarge(_)) => StatusCode::PAYLOAD_TOO_LARGE,
        Some(Refusal::NotAllowed(_)) => StatusCode::CONFLICT,
        None => return error.into(),
    };
    ApiError::new(status, error.to_string())
}

async fn look<T: Send + 'static>(
    State(daemon): Shared,
    read: impl FnOnce(&Desk) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, ApiError> {
    daemon.quickly(|daemon| daemon.at_desk(read)).await.map_err(explained)
}

async fn submit(
    State(daemon): Shared,
    make: impl FnOnce(&Desk) -> anyhow::Result<Request> + Send + 'static,
) -> Reported {
    let work = |daemon: &Daemon| daemon.at_desk(|desk| desk.report(make(desk)?));
    let report = daemon.at_length(work).await.map_err(explained)?;
    if report.request.status != RequestStatus::Pending {
        return Ok((StatusCode::OK, Json(report)));
    }
    daemon.request_workers.wake();
    Ok((StatusCode::ACCEPTED, Json(report)))
}

/// Takes a body into a temporary file, so that a slow client holds up no worker.
async fn spool(mut body: Body, most: Size) -> Result<File, ApiError> {
    let failed =
        |error| ApiError::from(anyhow::Error::new(error).context("cannot keep the payload"));
    let (mut file, mut size) =
        (tokio::fs::File::from_std(tempfile::tempfile().map_err(failed)?), 0);
    let late = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the payload did not come");
    while let Some(frame) = tokio::time::timeout(READ_TIMEOUT, body.frame()).await.map_err(late)? {
        let frame = frame.map_err(|_| ApiError::bad("the payload was broken off"))?;
        let Some(bytes) = frame.data_ref() else { continue };
        size += bytes.len() as u64;
        if size > most.0 {
            let error = format!("the payload is larger than the process's `max_payload` of {most}");
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, error));
        }
        file.write_all(bytes).await.map_err(failed)?;
    }
    file.flush().await.map_err(failed)?;
    let mut file = file.into_std().await;
    file.rewind().map(|()| file).map_err(failed)
}

/// Make a request
#[utoipa::path(post, path = "/processes/{process}/requests", security(("token" = ["run"])), params(Named, Add),
    request_body(description = "The payload, in the process's `format`", content_type = "text/plain", content = String),
    responses(
        (status = OK, description = "It has ended, well or not", body = RequestReport),
        (status = ACCEPTED, description = "It will be carried out", body = RequestReport)))]
async fn add_request(
    daemon: Shared,
    Path(Named { process }): Path<Named>,
    Query(Add { mode }): Query<Add>,
    body: Body,
) -> Reported {
    let name = process.clone();
    let most = look(daemon.clone(), move |desk| Ok(desk.process(&name)?.max_payload)).await?;
    let payload = spool(body, most).await?;
    submit(daemon, move |desk| desk.add(&process, payload, mode)).await
}

/// Do a finished request again
#[utoipa::path(post, path = "/requests/{request}/reprocess", security(("token" = ["run"])), params(Numbered, Again),
    responses(
        (status = OK, description = "It has ended, well or not", body = RequestReport),
        (status = ACCEPTED, description = "It will be carried out", body = RequestReport)))]
async fn reprocess_request(
    daemon: Shared,
    Path(Numbered { request }): Path<Numbered>,
    Query(Again { all, mode }): Query<Again>,
) -> Reported {
    let what = if all { Reprocess::All } else { Reprocess::Errors };
    submit(daemon, move |desk| desk.reprocess(request, what, mode)).await
}

/// The requests, newest first
#[utoipa::path(get, path = "/requests", security(("token" = ["read"])), params(Filter),
    responses((status = OK, description = "A page", body = Requests)))]
async fn list_requests(daemon: Shared, Query(filter): Query<Filter>) -> Answer<Requests> {
    let length = page_length(filter.limit)?;
    let read =
        move |desk: &Desk| desk.requests.list(filter.process.as_deref(), filter.after, length + 1);
    let mut requests = look(daemon, read).await?;
    let next = cut_page(&mut requests, length, |request| request.id);
    Ok(Json(Requests { requests, next }))
}

/// One request, with its first failures and its response
#[utoipa::path(get, path = "/requests/{request}", security(("token" = ["read"])), params(Numbered),
    responses((status = OK, description = "The request", body = RequestReport)))]
async fn get_request(
    daemon: Shared,
    Path(Numbered { request }): Path<Numbered>,
) -> Answer<RequestReport> {
    look(daemon, move |desk| desk.report(desk.get(request)?)).await.map(Json)
}

/// A request's failed items
#[utoipa::path(get, path = "/requests/{request}/failures", security(("token" = ["read"])), params(Numbered, Paging),
    responses((status = OK, description = "A page", body = ItemFailures)))]
async fn list_item_failures(
    daemon: Shared,
    Path(Numbered { request }): Path<Numbered>,
    Query(Paging { after, limit }): Query<Paging>,
) -> Answer<ItemFailures> {
    let (length, after) = (page_length(limit)?, after.unwrap_or(0));
    let read = move |desk: &Desk| desk.requests.failures(desk.get(request)?.id, after, length + 1);
    let mut failures = look(daemon, read).await?;
    let next = cut_page(&mut failures, length, |failure| failure.item);
    Ok(Json(ItemFailures { failures, next }))
}
