//! Every error has one shape, whether a route or the framework gave it.

use axum::Json;
use axum::extract::Request;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use esa_config::ConfigError;
use esa_model::setting::SettingError;
use esa_ops::Missing;
use serde::Serialize;
use utoipa::ToSchema;

const LONGEST_REJECTION: usize = 4096;

pub type Answer<T> = Result<Json<T>, ApiError>;

#[derive(Debug, Serialize, ToSchema)]
pub struct ApiError {
    #[serde(skip)]
    pub status: StatusCode,
    /// What went wrong, for a person.
    pub error: String,
}

impl ApiError {
    pub fn new(status: StatusCode, error: impl Into<String>) -> ApiError {
        ApiError { status, error: error.into() }
    }

    pub fn bad(error: impl Into<String>) -> ApiError {
        ApiError::new(StatusCode::BAD_REQUEST, error)
    }

    /// For a caller who may be anyone: the cause can name the database and its host.
    pub fn withheld(error: anyhow::Error) -> ApiError {
        tracing::error!(error = format!("{error:#}"), "a request failed");
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the request failed; the log says why")
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> ApiError {
        let status = if error.is::<Missing>() {
            StatusCode::NOT_FOUND
        } else if error.is::<ConfigError>() || error.is::<SettingError>() {
            StatusCode::CONFLICT
        } else {
            tracing::error!(error = format!("{error:#}"), "a request failed");
            StatusCode::INTERNAL_SERVER_ERROR
        };
        ApiError::new(status, format!("{error:#}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        let headers = response.headers_mut();
        match self.status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::TOO_MANY_REQUESTS => headers.insert(RETRY_AFTER, 1.into()),
            _ => None,
        };
        response
    }
}

/// Puts the framework's plain rejections in that shape, and keeps answers out of caches.
pub async fn dress(request: Request, next: Next) -> Response {
    let mut response = match request.uri().to_string().contains("%00") {
        // PostgreSQL cannot even compare a text that has one.
        true => ApiError::bad("an address cannot hold a NUL").into_response(),
        false => next.run(request).await,
    };
    let (status, kind) = (response.status(), response.headers().get(CONTENT_TYPE));
    if status.is_client_error()
        && kind.is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"))
    {
        let (mut head, body) = response.into_parts();
        let said = axum::body::to_bytes(body, LONGEST_REJECTION).await.unwrap_or_default();
        let error = match said.is_empty() {
            true => status.canonical_reason().unwrap_or_default().to_lowercase(),
            false => String::from_utf8_lossy(&said).into_owned(),
        };
        head.headers.remove(CONTENT_LENGTH);
        head.headers.remove(CONTENT_TYPE);
        response = (head, ApiError::new(status, error)).into_response();
    }
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
