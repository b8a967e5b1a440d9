//! Lets a system ask for a run, by a signed request. Its body is only checked, and never read as data.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, Path, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use esa_config::ConfigError;
use esa_model::mapping::Signing;
use esa_sandbox::read_secret;
use ring::hmac::{self, HMAC_SHA256, Key};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::systems::Named;
use super::{Routes, Shared};
use crate::http::READ_TIMEOUT;
use crate::http::access::Gate;
use crate::http::error::{Answer, ApiError};
use crate::tokens;

/// How far a signed time may be from ours, either way.
const TOLERANCE: Duration = Duration::from_secs(5 * 60);
/// GitHub signs no time, so nothing but our memory makes an old delivery stale.
const GITHUB_MEMORY: Duration = Duration::from_secs(24 * 3600);
/// A sender offers one for each secret that it is rotating through.
const MOST_SIGNATURES: usize = 8;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(webhook))
}

#[derive(Serialize, ToSchema)]
struct Delivered {
    /// False if this delivery has come before, and then it starts nothing.
    accepted: bool,
}

/// What names a delivery, of what was signed, and how long a replay of it could pass.
type Delivery = (String, Duration);

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn standard(secret: &str, headers: &HeaderMap, body: &[u8], now: i64) -> Option<Delivery> {
    let key = match secret.strip_prefix("whsec_") {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok().filter(|key| !key.is_empty())?,
        None => secret.as_bytes().to_vec(),
    };
    let (id, time) = (header(headers, "webhook-id")?, header(headers, "webhook-timestamp")?);
    if time.parse::<i64>().ok()?.abs_diff(now) > TOLERANCE.as_secs() {
        return None;
    }
    let (key, signed) =
        (Key::new(HMAC_SHA256, &key), [format!("{id}.{time}.").as_bytes(), body].concat());
    let offered = header(headers, "webhook-signature")?.split(' ').take(MOST_SIGNATURES);
    let mut tags = offered.filter_map(|one| BASE64_STANDARD.decode(one.strip_prefix("v1,")?).ok());
    let is_signed = tags.any(|tag| hmac::verify(&key, &signed, &tag).is_ok());
    is_signed.then(|| (tokens::hash(id), 2 * TOLERANCE + Duration::from_secs(1)))
}

fn github(secret: &str, headers: &HeaderMap, body: &[u8]) -> Option<Delivery> {
    let tag = hex::decode(header(headers, "x-hub-signature-256")?.strip_prefix("sha256=")?).ok()?;
    hmac::verify(&Key::new(HMAC_SHA256, secret.as_bytes()), body, &tag).ok()?;
    Some((hex::encode(tag), GITHUB_MEMORY))
}

/// Ask for a run, with the system's signature in place of a token
#[utoipa::path(post, path = "/webhooks/{system}", security(()), params(Named),
    responses((status = OK, description = "The signature is good", body = Delivered)))]
async fn webhook(
    State(daemon): Shared,
    Extension(gate): Extension<Arc<Gate>>,
    Path(Named { system }): Path<Named>,
    request: Request,
) -> Answer<Delivered> {
    // The same whether or not there is such a system.
    let refusal =
        || ApiError::new(StatusCode::UNAUTHORIZED, "the signature is missing, wrong or old");
    let (project, headers) = (daemon.project(), request.headers().clone());
    let body = tokio::time::timeout(READ_TIMEOUT, Bytes::from_request(request, &())).await;
    let body =
        body.map_err(|_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body did not come"))?;
    let body = body.map_err(|wrong| ApiError::new(wrong.status(), wrong.body_text()))?;
    let settings = project.config.systems.get(&system).and_then(|system| system.webhook.as_ref());
    let settings = settings.ok_or_else(refusal)?;
    let secret = read_secret(&settings.secret, project.config.folder())
        .map_err(|why| ApiError::withheld(anyhow::anyhow!("the webhook of `{system}`: {why}")))?;
    let delivery = match settings.scheme {
        Signing::Standard => standard(&secret, &headers, &body, jiff::Timestamp::now().as_second()),
        Signing::GitHub => github(&secret, &headers, &body),
    };
    let (delivery, memory) = delivery.ok_or_else(refusal)?;
    gate.throttle(&format!("webhook {system}"))?;
    match daemon.patiently(move |daemon| daemon.deliver(&system, &delivery, memory)).await {
        Ok(accepted) => Ok(Json(Delivered { accepted })),
        Err(refused) if refused.is::<ConfigError>() => Err(refused.into()),
        Err(error) => Err(ApiError::withheld(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    /// The example of the Standard Webhooks libraries.
    #[test]
    fn a_standard_signature_holds_for_its_body_and_for_five_minutes() {
        let (secret, time) = ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", 1_614_265_330);
        let body = br#"{"test": 2432232314}"#;
        let headers = headers(&[
            ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
            ("webhook-timestamp", "1614265330"),
            ("webhook-signature", "v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
        ]);
        let holds = |body: &[u8], now| standard(secret, &headers, body, now).is_some();
        assert!(holds(body, time - 300) && holds(body, time + 300));
        assert!(!holds(body, time - 301) && !holds(body, time + 301) && !holds(b"{}", time));
    }

    /// The example of GitHub's manual.
    #[test]
    fn a_github_signature_holds_for_its_body_and_is_one_delivery_in_either_case() {
        let tag = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let check = |tag: &str, body: &[u8]| {
            let headers = headers(&[("x-hub-signature-256", &format!("sha256={tag}"))]);
            github("It's a Secret to Everybody", &headers, body).map(|(delivery, _)| delivery)
        };
        assert_eq!(check(&tag.to_uppercase(), b"Hello, World!").as_deref(), Some(tag));
        assert_eq!(check(tag, b"Hello, World?"), None);
    }
}
