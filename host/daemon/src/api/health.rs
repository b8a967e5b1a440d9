//! The routes about the daemon itself.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Routes, Shared};
use crate::http::access::Gate;
use crate::http::error::{Answer, ApiError};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(health))
        .routes(routes!(readiness))
        .routes(routes!(metrics))
        .routes(routes!(document))
}

#[derive(Serialize, ToSchema)]
pub struct Done {
    status: &'static str,
}

pub const DONE: Json<Done> = Json(Done { status: "ok" });

/// Whether the process answers
#[utoipa::path(get, path = "/healthz", security(()),
    responses((status = OK, description = "It does", body = Done)))]
async fn health() -> Json<Done> {
    DONE
}

/// Whether the daemon reaches its database, and is not stopping
#[utoipa::path(get, path = "/readyz", security(()),
    responses((status = OK, description = "It is ready; otherwise the status is 503", body = Done)))]
async fn readiness(State(daemon): Shared) -> Answer<Done> {
    let error = "the daemon is stopping, or cannot reach its database";
    let unready = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, error);
    daemon.board.is_ready().then_some(DONE).ok_or_else(unready)
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", security(("token" = ["read"])),
    responses((status = OK, description = "The metrics", body = String,
        content_type = "application/openmetrics-text")))]
async fn metrics(State(daemon): Shared) -> Result<impl IntoResponse, ApiError> {
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], daemon.quickly(crate::metrics::render).await?))
}

/// This document
#[utoipa::path(get, path = "/openapi.json", security(("token" = ["read"])),
    responses((status = OK, description = "OpenAPI", body = Object)))]
async fn document(Extension(gate): Extension<Arc<Gate>>) -> Json<serde_json::Value> {
    Json(gate.document.clone())
}
