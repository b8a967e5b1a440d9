//! The JSON API. Each route's `security` is both its documentation and what the gate enforces.

mod attention;
mod health;
mod references;
mod requests;
mod runs;
mod systems;
mod webhooks;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::{Extension, Router};
use serde_json::{Value as Json, json};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

pub use self::requests::explained;
use crate::Daemon;
use crate::http::access::{self, Gate};
use crate::http::error::{self, ApiError};

/// In bytes, unless a route sets its own.
const LARGEST_BODY: usize = 1 << 20;
const USUAL_PAGE: u64 = 100;
const LONGEST_PAGE: u64 = 1000;

type Routes = OpenApiRouter<Arc<Daemon>>;
type Shared = axum::extract::State<Arc<Daemon>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "esa", description = "Runs and watches the syncs of one `esa serve`."),
    components(schemas(ApiError))
)]
struct Document;

pub fn router(daemon: &Arc<Daemon>, listening: SocketAddr) -> Result<Router> {
    let versioned = Routes::new()
        .merge(systems::routes())
        .merge(runs::routes())
        .merge(attention::routes())
        .merge(references::routes())
        .merge(requests::routes())
        .merge(webhooks::routes());
    let all = Routes::with_openapi(Document::openapi()).merge(health::routes());
    let (router, document) = all.nest("/api/v1", versioned).split_for_parts();
    let gate = Arc::new(Gate::new(daemon, complete(serde_json::to_value(document)?))?);
    Ok(router
        .route_layer(from_fn_with_state(gate.clone(), access::guard))
        .merge(crate::console::router(daemon, &gate, listening))
        .layer(Extension(gate))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(from_fn(error::dress))
        .with_state(daemon.clone()))
}

/// Adds what holds for every route.
fn complete(mut document: Json) -> Json {
    document["components"]["securitySchemes"]["token"] = json!({
        "type": "http",
        "scheme": "bearer",
        "description": "From `esa token add`. The scope `admin` includes `run`, and that `read`."
    });
    let failure = json!({
        "description": "The request was refused, or failed",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ApiError"}}}
    });
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operations in paths.filter_map(Json::as_object_mut) {
        operations.values_mut().for_each(|one| one["responses"]["default"] = failure.clone());
    }
    document
}

fn page_length(limit: Option<u64>) -> Result<usize, ApiError> {
    match limit.unwrap_or(USUAL_PAGE) {
        length @ 1..=LONGEST_PAGE => Ok(length as usize),
        _ => Err(ApiError::bad(format!("`limit` is from 1 to {LONGEST_PAGE}"))),
    }
}

/// Cuts a list that was read with one entry to spare. Answers with where the next page starts.
pub fn cut_page<T, C>(entries: &mut Vec<T>, length: usize, cursor: impl Fn(&T) -> C) -> Option<C> {
    let has_more = entries.len() > length;
    entries.truncate(length);
    entries.last().filter(|_| has_more).map(cursor)
}
