//! OAuth 2 access tokens, from client credentials or from a refresh token that may rotate.
//!
//! A renewal runs on a thread of its own and cannot be cancelled: once the server has spent a
//! refresh token, its successor must reach the store whatever the guest does.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use esa_model::grants::{ClientAuth, OAuth2, quoted};
use esa_model::tokens::TokenStore;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode};
use jiff::{SignedDuration, Timestamp};
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use wasmtime_wasi_http::Error;

use super::Caller;
use super::client::{Client, Failure, Transport};
use super::credential::{Reader, sensitive};
use super::route::{shown, web_url};
use super::vault::Vault;
use crate::ledger::lock;
use crate::secrets::{Secret, Secrets, URL_COMPONENT};
use crate::text;

const LARGEST_ANSWER: usize = 1 << 20;
/// A token is renewed this long before it expires, or at half its life if that is later.
const MARGIN: Duration = Duration::from_secs(60);

pub(super) struct OAuth {
    url: Url,
    client: Client,
    authorization: Option<HeaderValue>,
    form: Vec<(&'static str, String)>,
    /// What its access tokens are for: the endpoint, scope and audience.
    purpose: String,
    rotation: Option<Rotation>,
    secrets: Arc<Secrets>,
    current: Mutex<Option<Tokens>>,
}

struct Rotation {
    first: String,
    vault: Vault,
    store: Option<Arc<dyn TokenStore>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Tokens {
    access: String,
    /// Grants that share a refresh token must not share an access token that was made for one.
    #[serde(default)]
    purpose: String,
    renew_at: Option<Timestamp>,
    refresh: Option<String>,
}

impl Tokens {
    fn is_good(&self, rejected: Option<&str>) -> bool {
        rejected != Some(&self.access) && self.renew_at.is_none_or(|time| Timestamp::now() < time)
    }
}

impl OAuth {
    pub fn read(
        given: &OAuth2,
        reader: &Reader,
        transport: &Transport,
        store: Option<Arc<dyn TokenStore>>,
    ) -> Result<Self, String> {
        let url = web_url(&given.token_url)?;
        let read = |secret: &Option<_>| secret.as_ref().map(|it| reader.secret(it, "")).transpose();
        let (secret, first) = (read(&given.client_secret)?, read(&given.refresh_token)?);
        if secret.is_none() && first.is_none() {
            return Err("`oauth2` needs a `client_secret`, a `refresh_token` or both".into());
        }
        let id = reader.text(&given.client_id)?;
        let flow = if first.is_some() { "refresh_token" } else { "client_credentials" };
        let mut form = vec![("grant_type", flow.to_owned())];
        form.extend(given.scope.clone().map(|scope| ("scope", scope)));
        form.extend(given.audience.clone().map(|audience| ("audience", audience)));
        let mut authorization = None;
        match (secret, given.client_auth) {
            (Some(secret), ClientAuth::Basic) => {
                let encode = |text| utf8_percent_encode(text, URL_COMPONENT).to_string();
                authorization = Some(sensitive(&reader.basic(&encode(&id), &encode(&secret)))?);
            }
            (secret, _) => {
                form.push(("client_id", id));
                form.extend(secret.map(|secret| ("client_secret", secret)));
            }
        }
        let rotation = first.map(|first| Rotation { vault: Vault::new(&first), first, store });
        let (client, secrets) = (Client::new(transport.clone()), reader.secrets.clone());
        let purpose = serde_json::json!([url.as_str(), given.scope, given.audience]).to_string();
        Ok(OAuth {
            url,
            client,
            authorization,
            form,
            purpose,
            rotation,
            secrets,
            current: Mutex::new(None),
        })
    }

    /// A token that has not expired, and is not the one that the server has just `rejected`.
    pub async fn token(
        self: &Arc<Self>,
        caller: &Arc<Caller>,
        rejected: Option<String>,
    ) -> Result<String, Failure> {
        if let Ok(current) = self.current.try_lock()
            && let Some(good) = current.as_ref().filter(|it| it.is_good(rejected.as_deref()))
        {
            return Ok(good.access.clone());
        }
        let (oauth, caller) = (self.clone(), caller.clone());
        // A guest that abandons its requests must not leave a thread behind for each.
        let turn = caller.renewal.clone().lock_owned().await;
        let renewal = tokio::task::spawn_blocking(move || {
            let (_turn, is_alive) = (turn, lock(&caller.is_alive));
            if *is_alive {
                oauth.renew(&caller, rejected.as_deref())
            } else {
                Err(Failure::Stopped)
            }
        });
        renewal.await.unwrap_or(Err(Failure::Stopped))
    }

    fn renew(&self, caller: &Caller, rejected: Option<&str>) -> Result<String, Failure> {
        let mut current = lock(&self.current);
        let tokens = match (current.take().filter(|it| it.is_good(rejected)), &self.rotation) {
            (Some(renewed_meanwhile), _) => renewed_meanwhile,
            (None, Some(rotation)) => self.rotate(rotation, caller, rejected)?,
            (None, None) => self.fetch(caller, None)?,
        };
        Ok(current.insert(tokens).access.clone())
    }

    /// Another process may have renewed already, so the store is asked first, under its lock.
    fn rotate(
        &self,
        Rotation { first, vault, store }: &Rotation,
        caller: &Caller,
        rejected: Option<&str>,
    ) -> Result<Tokens, Failure> {
        let unsaved = |why| Failure::Network(Error::ConfigurationError, format!("OAuth: {why}"));
        let store =
            store.as_ref().ok_or_else(|| unsaved("no database to save tokens in".into()))?;
        let mut outcome = Err(Failure::Stopped);
        let saved = store.update(&vault.name, &mut |sealed| {
            let open = |sealed| anyhow::Ok(serde_json::from_slice::<Tokens>(&vault.open(sealed)?)?);
            let saved = sealed.map(open).transpose()?.inspect(|saved| self.note(saved));
            let is_usable = |it: &&Tokens| it.purpose == self.purpose && it.is_good(rejected);
            if let Some(good) = saved.as_ref().filter(is_usable) {
                outcome = Ok(good.clone());
                return Ok(None);
            }
            let refresh = saved.and_then(|saved| saved.refresh).unwrap_or_else(|| first.clone());
            outcome = self.fetch(caller, Some(refresh));
            outcome.as_ref().ok().map(|tokens| vault.seal(serde_json::to_vec(tokens)?)).transpose()
        });
        saved.map_err(|why| unsaved(format!("{why:#}")))?;
        outcome
    }

    fn note(&self, tokens: &Tokens) {
        self.secrets.add_token(Secret::new("Bearer ", &tokens.access));
        tokens.refresh.iter().for_each(|token| self.secrets.add_token(Secret::new("", token)));
    }

    fn fetch(&self, caller: &Caller, refresh: Option<String>) -> Result<Tokens, Failure> {
        let endpoint = shown(&self.url);
        caller.ledger.count_request(&endpoint).map_err(|_| Failure::Stopped)?;
        let asked = tokio::runtime::Handle::current().block_on(async {
            let timeout = caller.ledger.limits().request_timeout;
            tokio::time::timeout(timeout, self.ask(refresh.as_deref())).await
        });
        // Whatever went wrong here, the guest's own request was not sent.
        let unavailable = |why| {
            Failure::Network(
                Error::DestinationUnavailable,
                format!("no token from {endpoint}: {why}"),
            )
        };
        let (status, answer) = match asked {
            Ok(Ok(answered)) => answered,
            Ok(Err(Failure::Network(_, why))) => return Err(unavailable(why)),
            Ok(Err(other)) => return Err(other),
            Err(_) => return Err(unavailable("it did not answer within `request_timeout`".into())),
        };
        let text =
            |key: &str| answer[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let Some(access) = text("access_token").filter(|_| status.is_success()) else {
            let code = text::one_line(&self.secrets.hide(text("error").unwrap_or_default()), 100);
            return Err(
                match status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
                    true => unavailable(status.to_string()),
                    false => Failure::Unauthorized(format!(
                        "{endpoint} gave no token ({status}, {}); check the grant's `oauth2`",
                        quoted(&code)
                    )),
                },
            );
        };
        // Some servers write the number as a text.
        let seconds = answer["expires_in"].as_u64().or_else(|| text("expires_in")?.parse().ok());
        let renew_at = seconds.map(Duration::from_secs).and_then(|life| {
            let early = SignedDuration::try_from(life - MARGIN.min(life / 2)).ok()?;
            Timestamp::now().checked_add(early).ok()
        });
        let refresh = text("refresh_token").or(refresh);
        let tokens = Tokens { access, purpose: self.purpose.clone(), renew_at, refresh };
        self.note(&tokens);
        Ok(tokens)
    }

    async fn ask(&self, refresh: Option<&str>) -> Result<(StatusCode, Value), Failure> {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.form)
            .extend_pairs(refresh.map(|token| ("refresh_token", token)))
            .finish();
        let mut request = reqwest::Request::new(Method::POST, self.url.clone());
        *request.body_mut() = Some(form.into());
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        headers.extend(self.authorization.clone().map(|value| (AUTHORIZATION, value)));

        let (mut response, mut body) = (self.client.send(request).await?, Vec::new());
        while body.len() <= LARGEST_ANSWER
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
    }
}
