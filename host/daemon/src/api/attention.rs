//! The routes that show and decide conflicts, failed records and held deletions.

use axum::Json;
use axum::extract::{Query, State};
use esa_model::link::Side;
use esa_model::store::Attention;
use esa_ops::attention::{self, Decision, Entry, Selection};
use esa_sync::Silent;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{LONGEST_PAGE, Routes, Shared, cut_page, page_length};
use crate::Daemon;
use crate::http::error::{Answer, ApiError};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_conflicts))
        .routes(routes!(list_failures))
        .routes(routes!(list_deletes))
        .routes(routes!(resolve))
        .routes(routes!(retry))
        .routes(routes!(dismiss))
        .routes(routes!(approve))
        .routes(routes!(reject))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Filter {
    system: Option<String>,
    table: Option<String>,
    /// The `next` of the page before.
    after: Option<u64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Entries {
    entries: Vec<Entry>,
    /// On all pages together.
    total: u64,
    next: Option<u64>,
}

/// Either `ids` or `all`.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Chosen {
    #[schema(max_items = 1000)]
    ids: Vec<u64>,
    all: bool,
    /// Only this system's.
    system: Option<String>,
    /// Only this table's.
    table: Option<String>,
}

/// Either `ids` or `all`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Resolution {
    // Not a flattened `Chosen`, which would let a misspelt `system` widen the choice.
    #[serde(default)]
    #[schema(max_items = 1000)]
    ids: Vec<u64>,
    #[serde(default)]
    all: bool,
    system: Option<String>,
    table: Option<String>,
    keep: Side,
    /// Decide only these columns.
    #[serde(default)]
    fields: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Decided {
    decided: u64,
}

async fn list(State(daemon): Shared, attention: Attention, filter: Filter) -> Answer<Entries> {
    let Filter { system, table, after, limit } = filter;
    let (length, after) = (page_length(limit)?, after.unwrap_or(0).min(i64::MAX as u64));
    let selection = Selection { system, table, after, ..Selection::default() };
    let read = move |daemon: &Daemon| {
        attention::list(&**daemon.store()?, attention, &selection, length + 1)
    };
    let (mut entries, total) = daemon.quickly(read).await?;
    let next = cut_page(&mut entries, length, |entry| entry.id);
    Ok(Json(Entries { entries, total: total.count, next }))
}

async fn decide(State(daemon): Shared, chosen: Chosen, decision: Decision) -> Answer<Decided> {
    let Chosen { ids, all, system, table } = chosen;
    if ids.is_empty() != all || ids.len() as u64 > LONGEST_PAGE {
        return Err(ApiError::bad(format!("give up to {LONGEST_PAGE} `ids`, or `\"all\": true`")));
    }
    let selection =
        Selection { ids: ids.into_iter().collect(), system, table, ..Selection::default() };
    let note =
        move |daemon: &Daemon| attention::decide(&*daemon.store()?, &Silent, &selection, &decision);
    Ok(Json(Decided { decided: daemon.patiently(note).await? }))
}

/// The conflicts, with both versions
#[utoipa::path(get, path = "/conflicts", security(("token" = ["read"])), params(Filter),
    responses((status = OK, description = "A page", body = Entries)))]
async fn list_conflicts(daemon: Shared, Query(filter): Query<Filter>) -> Answer<Entries> {
    list(daemon, Attention::Conflict, filter).await
}

/// The failed records
#[utoipa::path(get, path = "/failures", security(("token" = ["read"])), params(Filter),
    responses((status = OK, description = "A page", body = Entries)))]
async fn list_failures(daemon: Shared, Query(filter): Query<Filter>) -> Answer<Entries> {
    list(daemon, Attention::Failure, filter).await
}

/// The held deletions and blanked fields
#[utoipa::path(get, path = "/deletes", security(("token" = ["read"])), params(Filter),
    responses((status = OK, description = "A page", body = Entries)))]
async fn list_deletes(daemon: Shared, Query(filter): Query<Filter>) -> Answer<Entries> {
    list(daemon, Attention::Hold, filter).await
}

/// Choose a side
#[utoipa::path(post, path = "/conflicts/resolve", security(("token" = ["admin"])),
    request_body = Resolution, responses((status = OK, description = "Noted", body = Decided)))]
async fn resolve(daemon: Shared, Json(resolution): Json<Resolution>) -> Answer<Decided> {
    let Resolution { ids, all, system, table, keep, fields } = resolution;
    decide(daemon, Chosen { ids, all, system, table }, Decision::Keep { side: keep, fields }).await
}

/// Try again, even a create that may have got through
#[utoipa::path(post, path = "/failures/retry", security(("token" = ["admin"])),
    request_body = Chosen, responses((status = OK, description = "Noted", body = Decided)))]
async fn retry(daemon: Shared, Json(chosen): Json<Chosen>) -> Answer<Decided> {
    decide(daemon, chosen, Decision::Retry).await
}

/// Stop trying until the row or record changes
#[utoipa::path(post, path = "/failures/dismiss", security(("token" = ["admin"])),
    request_body = Chosen, responses((status = OK, description = "Noted", body = Decided)))]
async fn dismiss(daemon: Shared, Json(chosen): Json<Chosen>) -> Answer<Decided> {
    decide(daemon, chosen, Decision::Dismiss).await
}

/// Let held deletions happen
#[utoipa::path(post, path = "/deletes/approve", security(("token" = ["admin"])),
    request_body = Chosen, responses((status = OK, description = "Noted", body = Decided)))]
async fn approve(daemon: Shared, Json(chosen): Json<Chosen>) -> Answer<Decided> {
    decide(daemon, chosen, Decision::Approve).await
}

/// Keep the records
#[utoipa::path(post, path = "/deletes/reject", security(("token" = ["admin"])),
    request_body = Chosen, responses((status = OK, description = "Noted", body = Decided)))]
async fn reject(daemon: Shared, Json(chosen): Json<Chosen>) -> Answer<Decided> {
    decide(daemon, chosen, Decision::Reject).await
}
