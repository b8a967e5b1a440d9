//! Signing in and out. A session, and a link that starts one, stand for a token of the API: they have
//! its scope, and end when it is revoked.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use esa_config::Serve;
use esa_store::roster::{Pass, Roster};
use jiff::Timestamp;
use maud::html;

use super::visit::{Reply, Session, Visit, to};
use super::{HOME, frame, parts};
use crate::tokens::{self, Token};

const LINK_LASTS: Duration = Duration::from_secs(10 * 60);
const SESSION_LASTS: Duration = Duration::from_secs(12 * 3600);

fn issue(roster: &Roster, kind: Pass, token: &Token, lasts: Duration) -> Result<String> {
    let (secret, expires) = (tokens::random()?, Timestamp::now() + lasts);
    roster.add_pass(kind, &tokens::hash(&secret), &token.hash, expires.as_microsecond())?;
    Ok(secret)
}

fn token_with(roster: &Roster, hash: Option<String>) -> Result<Option<Token>> {
    let Some(hash) = hash else { return Ok(None) };
    Ok(tokens::list(roster)?.into_iter().find(|token| token.hash == hash))
}

/// An address that signs a browser in as `token`, once and within ten minutes.
pub fn link(
    roster: &Roster,
    token: &Token,
    serve: &Serve,
    mut listening: SocketAddr,
) -> Result<String> {
    if listening.ip().is_unspecified() {
        listening.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let origin = serve.url.clone().unwrap_or_else(|| format!("http://{listening}"));
    let code = issue(roster, Pass::Link, token, LINK_LASTS)?;
    Ok(format!("{}{}", origin.trim_end_matches('/'), to("/enter", &[("code", &code)])))
}

pub(super) fn resume(roster: &Roster, secret: String) -> Result<Option<Session>> {
    let token = token_with(roster, roster.pass(Pass::Session, &tokens::hash(&secret))?)?;
    Ok(token.map(|token| Session { token, secret }))
}

/// Sets the cookie, and goes on to the page that was asked for.
fn leave(visit: &Visit, secret: &str, lasts: Duration) -> Reply {
    let secure = if visit.site.origin.starts_with("https:") { "; Secure" } else { "" };
    let (name, seconds) = (&visit.site.cookie, lasts.as_secs());
    let cookie =
        format!("{name}={secret}; Path={HOME}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    let is_ours =
        |next: &&str| next.starts_with(HOME) && next.bytes().all(|b| b.is_ascii_graphic());
    let next = visit.get("next").filter(is_ours).unwrap_or(HOME);
    Reply::Raw(([(SET_COOKIE, cookie)], Redirect::to(next)).into_response())
}

fn begin(visit: &Visit, roster: &Roster, token: Option<Token>, refusal: &str) -> Result<Reply> {
    let Some(token) = token else { return Ok(Reply::Raw(form(visit.text("next"), Some(refusal)))) };
    tracing::info!(token = token.name, "signed in to the console");
    Ok(leave(visit, &issue(roster, Pass::Session, &token, SESSION_LASTS)?, SESSION_LASTS))
}

pub(super) fn enter(visit: &Visit) -> Result<Reply> {
    let (roster, hash) = (visit.daemon.store()?, tokens::hash(visit.text("code")));
    let mut token = token_with(&roster, roster.pass(Pass::Link, &hash)?)?;
    if token.is_some() && !roster.end_pass(&hash)? {
        token = None;
    }
    begin(visit, &roster, token, "This link has been used, or is over ten minutes old.")
}

pub(super) fn sign_in(visit: &Visit) -> Result<Reply> {
    let roster = visit.daemon.store()?;
    let token = token_with(&roster, Some(tokens::hash(visit.text("token").trim())))?;
    begin(visit, &roster, token, "This token is unknown or revoked.")
}

pub(super) fn sign_out(visit: &Visit) -> Result<Reply> {
    if let Some(session) = &visit.session {
        visit.daemon.store()?.end_pass(&tokens::hash(&session.secret))?;
    }
    Ok(leave(visit, "", Duration::ZERO))
}

/// Stands in for the page `next` until the browser has a session.
pub(super) fn form(next: &str, refusal: Option<&str>) -> Response {
    let body = html! {
        h1 { "Sign in" }
        @if let Some(refusal) = refusal { (parts::alert("bad", refusal)) }
        form.stack method="post" action=(to("/sign-in", &[])) {
            input type="hidden" name="next" value=(next);
            label.field {
                span { "Token" }
                input type="password" name="token" required autofocus autocomplete="current-password";
            }
            button.primary { "Sign in" }
        }
        p.hint {
            "The first token is in " code { "esa.token" } ", beside the configuration. "
            code { "esa token link NAME" } " prints a link that signs you in once."
        }
    };
    frame::alone(StatusCode::UNAUTHORIZED, "Sign in", body)
}
