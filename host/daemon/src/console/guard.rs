//! What stands between a browser and every page: the checks of host, origin, session, form and scope,
//! and the policy that goes out with each answer.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use axum::extract::{RawPathParams, Request};
use axum::http::header::{
    ACCEPT_LANGUAGE, CONTENT_SECURITY_POLICY, COOKIE, HOST, ORIGIN, REFERRER_POLICY,
};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};

use super::visit::{Reply, Session, Site, Visit};
use super::{Kind, Route, frame, sessions};
use crate::api::explained;
use crate::http::READ_TIMEOUT;
use crate::http::access::{Gate, STRANGERS, require};
use crate::http::error::ApiError;
use crate::{Daemon, lock, tokens};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const LARGEST_FORM: usize = 1 << 20;
const MOST_KNOWN: usize = 1000;

pub struct Guard {
    daemon: Arc<Daemon>,
    gate: Arc<Gate>,
    listening: SocketAddr,
    /// For the sessions that were valid at the last look, the token whose allowance they spend.
    known: Mutex<HashMap<String, String>>,
}

fn header(head: &Parts, name: HeaderName) -> Option<&str> {
    head.headers.get(name)?.to_str().ok()
}

fn forbidden(why: &str) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, why)
}

fn locale(head: &Parts) -> String {
    let first = header(head, ACCEPT_LANGUAGE).and_then(|all| all.split([',', ';']).next());
    let is_tag = |tag: &&str| {
        (2..=35).contains(&tag.len()) && tag.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    first.map(str::trim).filter(is_tag).unwrap_or("en").to_owned()
}

/// As a browser writes it: without the scheme's usual port.
fn origin(scheme: &str, name: &str, port: Option<u16>) -> String {
    match (scheme, port) {
        (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{name}"),
        (_, Some(port)) => format!("{scheme}://{name}:{port}"),
    }
}

impl Guard {
    pub fn new(daemon: &Arc<Daemon>, gate: &Arc<Gate>, listening: SocketAddr) -> Guard {
        Guard { daemon: daemon.clone(), gate: gate.clone(), listening, known: Mutex::default() }
    }

    pub async fn serve(
        self: Arc<Self>,
        route: Route,
        path: RawPathParams,
        request: Request,
    ) -> Response {
        let mut response = self.answer(route, path, request).await.unwrap_or_else(frame::refusal);
        let headers = response.headers_mut();
        headers.entry(CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(POLICY));
        headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
        response
    }

    /// Another site can point its own name at this address, but cannot be an address or `localhost`.
    fn site(&self, head: &Parts) -> Result<Site, ApiError> {
        let url = self.daemon.project().config.serve.url.clone();
        let public = url.as_ref().and_then(|url| url.parse::<Uri>().ok());
        let given = header(head, HOST).and_then(|host| host.parse::<Authority>().ok());
        let given = given.ok_or_else(|| ApiError::bad("the request names no host"))?;
        let name = given.host().to_ascii_lowercase();
        let is_public = |url: &Uri| url.host().is_some_and(|host| host.eq_ignore_ascii_case(&name));
        let is_private = self.listening.ip().is_loopback() && url.is_none();
        let origin = match public.filter(is_public) {
            Some(url) => origin(url.scheme_str().unwrap_or("http"), &name, url.port_u16()),
            None if name == "localhost"
                || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() =>
            {
                origin("http", &name, given.port_u16())
            }
            None => {
                let why = "the console does not answer to this name; `serve.url` gives it one";
                return Err(ApiError::new(StatusCode::MISDIRECTED_REQUEST, why));
            }
        };
        Ok(Site { origin, cookie: format!("esa_{}", given.port_u16().unwrap_or(0)), is_private })
    }

    /// The database is asked each time, so that a session ends at once with its token.
    async fn session(&self, head: &Parts, site: &Site) -> Result<Option<Session>, ApiError> {
        let all = head.headers.get_all(COOKIE).into_iter().filter_map(|it| it.to_str().ok());
        let mut all =
            all.flat_map(|line| line.split(';')).filter_map(|it| it.trim().split_once('='));
        let Some((_, secret)) = all.find(|(name, _)| *name == site.cookie) else { return Ok(None) };
        let (secret, hash) = (secret.to_owned(), tokens::hash(secret));
        let caller = lock(&self.known).get(&hash).cloned();
        self.gate.throttle(caller.as_deref().unwrap_or(STRANGERS))?;
        let found = self.daemon.quickly(move |daemon| sessions::resume(&*daemon.store()?, secret));
        let found = found.await.map_err(ApiError::withheld)?;
        let mut known = lock(&self.known);
        if known.len() > MOST_KNOWN {
            known.clear();
        }
        match &found {
            Some(session) => known.insert(hash, session.token.hash.clone()),
            None => known.remove(&hash),
        };
        Ok(found)
    }

    async fn answer(
        &self,
        route: Route,
        path: RawPathParams,
        request: Request,
    ) -> Result<Response, ApiError> {
        let ((head, body), is_form) = (request.into_parts(), route.kind != Kind::Show);
        let site = self.site(&head)?;
        if is_form && head.headers.get(ORIGIN).is_some_and(|origin| *origin != site.origin) {
            return Err(forbidden(
                "this form came from another site. Behind a proxy, set `serve.url`",
            ));
        }
        let session = match route.scope {
            None => self.gate.throttle(STRANGERS).map(|()| None)?,
            Some(_) => match self.session(&head, &site).await? {
                None => {
                    let next = head.uri.path_and_query().filter(|_| !is_form);
                    return Ok(sessions::form(next.map_or("", |next| next.as_str()), None));
                }
                session => session,
            },
        };

        let mut fields: Vec<_> =
            path.iter().map(|(name, value)| (name.into(), value.into())).collect();
        if is_form {
            let read = tokio::time::timeout(READ_TIMEOUT, axum::body::to_bytes(body, LARGEST_FORM));
            let form = read.await.ok().and_then(Result::ok);
            let form =
                form.ok_or_else(|| ApiError::bad("the form is over 1 MiB, or did not come"))?;
            fields.extend(form_urlencoded::parse(&form).into_owned());
        }
        fields
            .extend(form_urlencoded::parse(head.uri.query().unwrap_or("").as_bytes()).into_owned());
        if fields.iter().any(|(_, value): &(String, String)| value.contains('\0')) {
            return Err(ApiError::bad("a form cannot hold a NUL"));
        }
        let visit =
            Visit { daemon: self.daemon.clone(), session, fields, locale: locale(&head), site };
        if let Some((session, scope)) = visit.session.as_ref().zip(route.scope) {
            // Comparing hashes tells nothing by how long it takes.
            if is_form && tokens::hash(visit.text("proof")) != tokens::hash(&session.proof()) {
                return Err(forbidden("this form is not of this session; load its page again"));
            }
            require(&session.token, scope)?;
            if is_form {
                let (token, path) = (&session.token.name, head.uri.path());
                tracing::info!(token, method = %head.method, path, "request");
            }
        }
        self.carry_out(route, Arc::new(visit)).await
    }

    async fn carry_out(&self, route: Route, visit: Arc<Visit>) -> Result<Response, ApiError> {
        let explain = if route.scope.is_some() { explained } else { ApiError::withheld };
        let mut work: Box<dyn FnOnce(&Visit) -> _ + Send> = Box::new(route.handler);
        loop {
            let visit = visit.clone();
            let render = move |_: &Daemon| {
                let page = match work(&visit) {
                    Ok(Reply::Page(page)) => page,
                    Err(error) if visit.session.is_some() => frame::trouble(explained(error)),
                    other => return other,
                };
                frame::around(&visit, page).map(Reply::Raw)
            };
            let reply = match route.kind {
                Kind::Wait => self.daemon.patiently(render).await,
                Kind::Show | Kind::Do => self.daemon.quickly(render).await,
            };
            match reply.map_err(explain)? {
                Reply::Raw(response) => return Ok(response),
                Reply::Redirect(address) => return Ok(Redirect::to(&address).into_response()),
                Reply::Page(page) => work = Box::new(|_| page.into()),
                Reply::After(reports, patience, sequel) => {
                    let reports = tokio::time::timeout(patience, reports).await;
                    work = Box::new(|visit| sequel(visit, reports.ok().and_then(Result::ok)));
                }
            }
        }
    }
}
