//! The routes for cross-references and latches. Keys and IDs can be any text, so they are not in paths.

use axum::Json;
use axum::extract::{Path, Query, State};
use esa_model::reference::Service;
use esa_ops::references::{self, Reply};
use esa_sync::Silent;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Routes, Shared};
use crate::Daemon;
use crate::http::error::{Answer, ApiError};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_xref, delete_xref))
        .routes(routes!(find_key))
        .routes(routes!(find_id))
        .routes(routes!(delete_object))
        .routes(routes!(test_latch, close_latch, open_latch))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Place {
    /// A system, or any other application.
    application: String,
    /// A table, or any other kind of thing.
    object: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Keyed {
    /// The canonical key: for a synced table, the row's primary key.
    key: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Identified {
    /// The application's own ID.
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct OfObject {
    object: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewXref {
    id: String,
    /// Without it, the ID's key if it has one, and otherwise a new one.
    key: Option<String>,
}

async fn serve(State(daemon): Shared, Path(place): Path<Place>, service: Service) -> Answer<Reply> {
    if service.arguments().iter().any(|text| text.contains('\0')) {
        return Err(ApiError::bad("a key or ID cannot hold a NUL"));
    }
    let writes = service.writes();
    let work = move |daemon: &Daemon| {
        references::serve(&*daemon.store()?, &Silent, (&place.application, &place.object), &service)
    };
    Ok(Json(if writes { daemon.patiently(work).await? } else { daemon.quickly(work).await? }))
}

/// Tie an ID to a canonical key
#[utoipa::path(post, path = "/xrefs/{application}/{object}", security(("token" = ["admin"])),
    params(Place), request_body = NewXref,
    responses((status = OK, description = "Its `key`", body = Reply)))]
async fn create_xref(
    daemon: Shared,
    place: Path<Place>,
    Json(new): Json<NewXref>,
) -> Answer<Reply> {
    serve(daemon, place, Service::Create { id: new.id, key: new.key }).await
}

/// Delete one cross-reference; rows and records stay
#[utoipa::path(delete, path = "/xrefs/{application}/{object}", security(("token" = ["admin"])),
    params(Place, Keyed), responses((status = OK, description = "How many were `deleted`", body = Reply)))]
async fn delete_xref(daemon: Shared, place: Path<Place>, Query(of): Query<Keyed>) -> Answer<Reply> {
    serve(daemon, place, Service::Delete { key: of.key }).await
}

/// An ID's canonical key
#[utoipa::path(get, path = "/xrefs/{application}/{object}/key", security(("token" = ["read"])),
    params(Place, Identified), responses((status = OK, description = "Its `key`, or null", body = Reply)))]
async fn find_key(
    daemon: Shared,
    place: Path<Place>,
    Query(of): Query<Identified>,
) -> Answer<Reply> {
    serve(daemon, place, Service::KeyOf { id: of.id }).await
}

/// A canonical key's ID
#[utoipa::path(get, path = "/xrefs/{application}/{object}/id", security(("token" = ["read"])),
    params(Place, Keyed), responses((status = OK, description = "Its `id`, or null", body = Reply)))]
async fn find_id(daemon: Shared, place: Path<Place>, Query(of): Query<Keyed>) -> Answer<Reply> {
    serve(daemon, place, Service::IdOf { key: of.key }).await
}

/// Delete every application's cross-references for an object
#[utoipa::path(delete, path = "/xrefs", security(("token" = ["admin"])), params(OfObject),
    responses((status = OK, description = "How many were `deleted`", body = Reply)))]
async fn delete_object(State(daemon): Shared, Query(of): Query<OfObject>) -> Answer<Reply> {
    let work =
        move |daemon: &Daemon| references::delete_object(&*daemon.store()?, &Silent, &of.object);
    Ok(Json(daemon.patiently(work).await?))
}

/// Whether a latch is closed
#[utoipa::path(get, path = "/latches/{application}/{object}", security(("token" = ["read"])),
    params(Place, Keyed), responses((status = OK, description = "Whether it is `closed`", body = Reply)))]
async fn test_latch(daemon: Shared, place: Path<Place>, Query(of): Query<Keyed>) -> Answer<Reply> {
    serve(daemon, place, Service::IsLatchClosed { key: of.key }).await
}

/// Keep a row from being pushed to a system
#[utoipa::path(put, path = "/latches/{application}/{object}", security(("token" = ["admin"])),
    params(Place, Keyed), responses((status = OK, description = "It is `closed`", body = Reply)))]
async fn close_latch(daemon: Shared, place: Path<Place>, Query(of): Query<Keyed>) -> Answer<Reply> {
    serve(daemon, place, Service::CloseLatch { key: of.key }).await
}

/// Let it be pushed again
#[utoipa::path(delete, path = "/latches/{application}/{object}", security(("token" = ["admin"])),
    params(Place, Keyed), responses((status = OK, description = "It is not `closed`", body = Reply)))]
async fn open_latch(daemon: Shared, place: Path<Place>, Query(of): Query<Keyed>) -> Answer<Reply> {
    serve(daemon, place, Service::OpenLatch { key: of.key }).await
}
