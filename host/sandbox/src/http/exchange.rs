//! Takes a guest's request to its answer, through checks, repeats and redirects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use esa_model::grants::HttpGrant;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use url::Url;
use wasmtime_wasi_http::{Error, WasiBody};

use super::body::TooLarge;
use super::client::Failure;
use super::credential::sensitive;
use super::route::{self, Refusal, Route, shown};
use super::screen::{self, Answer, Screened, Withheld};
use super::{Caller, body, pace};

const MOST_REDIRECTS: usize = 10;
/// Tells the guest where an answer came from, after a redirect.
const FINAL_URL: &str = "esa-final-url";
/// What a guest is left to deal with an answer, once the host stops repeating.
const GUEST_TIME: Duration = Duration::from_secs(1);

/// A request as the guest made it. Credentials go only onto the copies that are sent.
struct Exchange {
    caller: Arc<Caller>,
    deadline: Instant,
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

/// Decides at once, so that a refusal is on record even if the guest never asks for the answer.
pub(super) fn start(
    caller: Arc<Caller>,
    request: http::Request<WasiBody>,
    deadline: Instant,
) -> impl Future<Output = Result<http::Response<WasiBody>, Error>> + Send {
    let (http::request::Parts { method, uri, mut headers, .. }, body) = request.into_parts();
    screen::request(&mut headers, &caller.routes.secrets);
    let url = Url::parse(&uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid);
    let admitted = url.and_then(|url| {
        let exchange = Exchange { caller, deadline, method, url, headers, body: Bytes::new() };
        Ok((exchange.admit(&exchange.url).ok_or(Error::HttpRequestDenied)?, exchange))
    });
    async move {
        let (route, mut exchange) = admitted?;
        exchange.body = exchange.read_body(body).await?;
        let Answer { status, headers, body } = exchange.follow_redirects(route).await?;
        let body = Full::new(body.into_bytes()).map_err(Error::from).boxed_unsync();
        let mut response = http::Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

impl From<TooLarge> for Failure {
    fn from(_: TooLarge) -> Self {
        Failure::Stopped
    }
}

impl Exchange {
    fn is_safe(&self) -> bool {
        route::is_safe(&self.method, &self.url, &self.headers)
    }

    fn admit(&self, url: &Url) -> Option<Arc<Route>> {
        let Caller { routes, access, ledger, .. } = &*self.caller;
        let found = routes.find((&self.method, url, &self.headers), *access);
        found.map_err(|Refusal(attempt, remedy)| ledger.deny(&attempt, remedy)).ok()
    }

    async fn read_body(&self, mut body: WasiBody) -> Result<Bytes, Error> {
        let mut buffer = self.caller.budget.buffer();
        while let Some(frame) = body.frame().await {
            if let Some(chunk) = frame?.data_ref() {
                buffer.push(chunk).map_err(|TooLarge| Error::HttpRequestBodySize(None))?;
            }
        }
        Ok(buffer.into_bytes())
    }

    /// A redirect that is not followed is the guest's answer. That of a write never is followed:
    /// only the adapter knows whether the new address is the same record.
    async fn follow_redirects(&mut self, mut route: Arc<Route>) -> Result<Answer, Error> {
        for redirects in 0..=MOST_REDIRECTS {
            let mut answer = self.screened_answer(&route).await?;
            answer.headers.remove(FINAL_URL);
            if let Some(url) =
                HeaderValue::from_str(self.url.as_str()).ok().filter(|_| redirects > 0)
            {
                answer.headers.insert(FINAL_URL, url);
            }
            let moved = matches!(answer.status.as_u16(), 301..=303 | 307 | 308) && self.is_safe();
            let location = answer.headers.get(LOCATION).filter(|_| moved);
            let target =
                location.and_then(|to| self.url.join(str::from_utf8(to.as_bytes()).ok()?).ok());
            let Some((next, url)) = target.and_then(|url| Some((self.admit(&url)?, url))) else {
                return Ok(answer);
            };
            if answer.status == StatusCode::SEE_OTHER && self.method != Method::HEAD {
                (self.method, self.body) = (Method::GET, Bytes::new());
                self.headers.remove(CONTENT_TYPE);
            }
            if !Arc::ptr_eq(&next, &route) {
                self.headers.remove(AUTHORIZATION);
                self.headers.remove(COOKIE);
            }
            (route, self.url) = (next, url);
        }
        Err(Error::LoopDetected)
    }

    async fn screened_answer(&self, route: &Route) -> Result<Answer, Error> {
        let Caller { routes, ledger, budget, slots, .. } = &*self.caller;
        let _slot = slots.acquire().await;
        let what = || format!("{} {}", self.method, shown(&self.url));
        let mut answer = match self.send_with_repeats(route).await {
            Ok(answer) => answer,
            Err(Failure::Unauthorized(why)) => {
                ledger.explain(&routes.secrets.hide(why));
                let (status, headers) = (StatusCode::UNAUTHORIZED, HeaderMap::new());
                Answer { status, headers, body: budget.buffer() }
            }
            Err(Failure::Network(code, why)) => {
                ledger.explain(&format!("{}: {}", what(), routes.secrets.hide(why)));
                return Err(code);
            }
            Err(Failure::Private(why)) => {
                let wider = HttpGrant { private: true, ..route.grant.clone() };
                let line = routes.line_with(Some(&route.grant), &wider);
                ledger.deny(&format!("send {}, as {why}", what()), Some(line));
                return Err(Error::DestinationIpProhibited);
            }
            Err(Failure::TimedOut) => {
                ledger.deny_more_time(&what());
                return Err(Error::HttpResponseTimeout);
            }
            Err(Failure::Stopped) => return Err(Error::InternalError(None)),
        };
        match screen::answer(&mut answer, &routes.secrets) {
            Ok(Screened::DataIntact) => return Ok(answer),
            Ok(Screened::DataMayDiffer) => {
                ledger.note_redaction(&what());
                return Ok(answer);
            }
            Err(Withheld::Because(why)) => {
                ledger.deny(&format!("see the answer to {}, which {why}", what()), None);
            }
            Err(Withheld::TooLarge) => {}
        }
        // Not `HttpRequestDenied`: the request was sent, and may have taken effect.
        Err(Error::HttpResponseIncomplete)
    }

    async fn send_with_repeats(&self, route: &Route) -> Result<Answer, Failure> {
        let mut repeats = 0;
        loop {
            let started = Instant::now();
            let outcome = self.send_authorized(route).await;
            let wait = match &outcome {
                Ok(answer) => pace::wait_after(answer.status, &answer.headers, repeats),
                Err(failure) => failure.may_pass().then(|| pace::backoff(repeats)),
            };
            // A longer wait is left to the guest, whose `try-again` is not a call's time.
            let left = self.deadline.saturating_duration_since(Instant::now());
            let left = left.saturating_sub(started.elapsed() + GUEST_TIME);
            match wait.filter(|wait| self.is_safe() && repeats < route.retries() && *wait < left) {
                Some(wait) => route.pace.pause(wait),
                None => return outcome,
            }
            repeats += 1;
        }
    }

    /// A request that is refused for its token was not carried out, so any can be sent again.
    async fn send_authorized(&self, route: &Route) -> Result<Answer, Failure> {
        route.pace.wait_for_turn().await;
        let Some(oauth) = &route.credentials.oauth else { return self.send(route, None).await };
        let token = oauth.token(&self.caller, None).await?;
        let answer = self.send(route, Some(&token)).await?;
        if answer.status != StatusCode::UNAUTHORIZED {
            return Ok(answer);
        }
        route.pace.wait_for_turn().await;
        self.send(route, Some(&oauth.token(&self.caller, Some(token)).await?)).await
    }

    async fn send(&self, route: &Route, token: Option<&str>) -> Result<Answer, Failure> {
        let Caller { ledger, budget, .. } = &*self.caller;
        ledger.count_request(&route.grant.url).map_err(|_| Failure::Stopped)?;
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        if !self.body.is_empty() {
            *request.body_mut() = Some(self.body.clone().into());
        } else if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) {
            request.headers_mut().insert(CONTENT_LENGTH, 0.into());
        }
        route.credentials.add_to(&mut request);
        if let Some(token) = token {
            let value = sensitive(&format!("Bearer {token}")).map_err(Failure::Unauthorized)?;
            request.headers_mut().insert(AUTHORIZATION, value);
        }

        let answered = async {
            let mut response = route.client.send(request).await?;
            let body = body::receive(&mut response, budget.buffer()).await?;
            let headers = std::mem::take(response.headers_mut());
            Ok(Answer { status: response.status(), headers, body })
        };
        let timed = tokio::time::timeout(ledger.limits().request_timeout, answered);
        timed.await.unwrap_or(Err(Failure::TimedOut))
    }
}
