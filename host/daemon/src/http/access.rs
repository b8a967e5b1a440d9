//! Lets a request through if its token has the scope that the OpenAPI document gives its route. So
//! the two cannot disagree, and a route that names no scope is for administrators.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use serde_json::{Value as Json, json};

use super::error::ApiError;
use super::rate::Rate;
use crate::tokens::{self, Scope, Token};
use crate::{Daemon, lock};

/// The caller that stands for all who are not known.
pub const STRANGERS: &str = "strangers";

pub struct Gate {
    daemon: Arc<Daemon>,
    pub document: Json,
    rate: Rate,
    /// The hashes that were valid at the last look. All other tokens share one allowance, so that
    /// guessing neither loads the database nor locks anybody out.
    known: Mutex<HashSet<String>>,
}

impl Gate {
    pub fn new(daemon: &Arc<Daemon>, document: Json) -> Result<Gate> {
        let known = tokens::list(&*daemon.store()?)?.into_iter().map(|token| token.hash).collect();
        Ok(Gate {
            daemon: daemon.clone(),
            document,
            rate: Rate::default(),
            known: Mutex::new(known),
        })
    }

    /// None, for a route that is open to all.
    fn scope_of(&self, method: &Method, path: &str) -> Option<Scope> {
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let security = &self.document["paths"][path][method.as_str().to_lowercase()]["security"];
        let named = security[0]["token"][0].as_str().and_then(|scope| scope.parse().ok());
        (*security != json!([{}])).then_some(named.unwrap_or(Scope::Admin))
    }

    pub fn throttle(&self, caller: &str) -> Result<(), ApiError> {
        let most = self.daemon.project().config.serve.requests_per_second;
        match self.rate.admits(caller, most.0) {
            true => Ok(()),
            false => Err(ApiError::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("over {most} requests a second; `serve.requests_per_second` raises that"),
            )),
        }
    }

    /// The database is asked each time, so that a revoked token ends at once on every daemon.
    pub async fn identify(&self, secret: &str) -> Result<Token, ApiError> {
        let hash = tokens::hash(secret);
        let is_known = lock(&self.known).contains(&hash);
        self.throttle(if is_known { &hash } else { STRANGERS })?;
        let all = self.daemon.quickly(|daemon| tokens::list(&*daemon.store()?)).await;
        let all = all.map_err(ApiError::withheld)?;
        *lock(&self.known) = all.iter().map(|token| token.hash.clone()).collect();
        let refusal =
            || ApiError::new(StatusCode::UNAUTHORIZED, "this token is unknown or revoked");
        all.into_iter().find(|token| token.hash == hash).ok_or_else(refusal)
    }
}

pub fn require(token: &Token, needed: Scope) -> Result<(), ApiError> {
    if token.scope >= needed {
        return Ok(());
    }
    let (needed, has) = (needed.name(), token.scope.name());
    let error = format!("this needs the scope `{needed}`, and the token has `{has}`");
    Err(ApiError::new(StatusCode::FORBIDDEN, error))
}

/// Hands the [`Token`] on to the route.
pub async fn guard(
    State(gate): State<Arc<Gate>>,
    path: MatchedPath,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let method = request.method().clone();
    let Some(needed) = gate.scope_of(&method, path.as_str()) else {
        return Ok(next.run(request).await);
    };
    let given = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let given = given.and_then(|value| value.split_once(' '));
    let Some((_, secret)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        let error = "this needs `Authorization: Bearer TOKEN`; `esa token add` makes one";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, error));
    };
    let token = gate.identify(secret.trim()).await?;
    require(&token, needed)?;
    if !method.is_safe() {
        tracing::info!(token = token.name, %method, path = request.uri().path(), "request");
    }
    request.extensions_mut().insert(token);
    Ok(next.run(request).await)
}
