//! Reads a grant's credentials, and adds them to its requests.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use esa_model::grants::{HttpGrant, Login, MaybeSecret, NamedSecret, SecretRef};
use esa_model::tokens::TokenStore;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};
use percent_encoding::{percent_decode_str, utf8_percent_encode};
use url::Url;

use super::client::Transport;
use super::oauth::OAuth;
use super::route::web_url;
use crate::secrets::{Secret, Secrets, URL_COMPONENT, is_placeholder, read_secret};

/// Few user names are this long, and few keys are shorter.
const KEY_LENGTH: usize = 20;

pub(super) struct Credentials {
    headers: Vec<(HeaderName, HeaderValue)>,
    /// A parameter's name, and the whole pair as it is sent.
    query: Option<(String, String)>,
    pub oauth: Option<Arc<OAuth>>,
}

/// Reads secrets, and notes each so that it is recognised in answers.
pub(super) struct Reader<'a> {
    pub base: &'a Path,
    pub secrets: &'a Arc<Secrets>,
}

impl Reader<'_> {
    /// `lead` is what stands before the secret when it is sent.
    pub fn secret(&self, reference: &SecretRef, lead: &str) -> Result<String, String> {
        let value = read_secret(reference, self.base)?;
        self.secrets.add(Secret::new(lead, &value));
        Ok(value)
    }

    /// A name, such as a client's ID. It is not searched for, as a server's records may hold it.
    pub fn text(&self, given: &MaybeSecret) -> Result<String, String> {
        match given {
            MaybeSecret::Plain(text) => Ok(text.clone()),
            MaybeSecret::Secret(reference) => read_secret(reference, self.base),
        }
    }

    /// The value of an `Authorization` header.
    pub fn basic(&self, user: &str, password: &str) -> String {
        let pair = STANDARD.encode(format!("{user}:{password}"));
        self.secrets.add(Secret::new("Basic ", &pair));
        format!("Basic {pair}")
    }

    pub fn proxy(&self, given: &MaybeSecret) -> Result<Url, String> {
        let MaybeSecret::Secret(reference) = given else {
            let advice = "a proxy's URL with a login is a secret: give it as { env = \"NAME\" }";
            let text = self.text(given)?;
            return if text.contains('@') { Err(advice.into()) } else { web_url(&text) };
        };
        let url = Url::parse(&read_secret(reference, self.base)?).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("the proxy's URL must start with http:// or https://")?;
        if let Some(password) = url.password() {
            let plain = |text| percent_decode_str(text).decode_utf8_lossy();
            self.basic(&plain(url.username()), &plain(password));
            self.secrets.add(Secret::new("", plain(password)));
        }
        Ok(url)
    }

    fn login(&self, Login { user, password }: &Login) -> Result<String, String> {
        let name = self.text(user)?;
        let password = password.as_ref().map(|reference| read_secret(reference, self.base));
        let password = password.transpose()?.unwrap_or_default();
        // Some services take their key as the user. A real user's name stands in their records.
        let is_key = is_placeholder(&password) || (name.len() >= KEY_LENGTH && !name.contains('@'));
        if user.secret().is_some() && is_key {
            self.secrets.add(Secret::new("", &name));
        }
        // A password that is the user's name is in every other answer, and no secret from anyone.
        if password != name && !password.is_empty() {
            self.secrets.add(Secret::new(format!("{name}:"), &password));
        }
        Ok(self.basic(&name, &password))
    }
}

pub(super) fn sensitive(text: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| "a credential holds a line break or another control character")?;
    value.set_sensitive(true);
    Ok(value)
}

impl Credentials {
    pub fn read(
        grant: &HttpGrant,
        reader: &Reader,
        transport: &Transport,
        tokens: Option<Arc<dyn TokenStore>>,
    ) -> Result<Self, String> {
        let mut headers = Vec::new();
        if let Some(token) = &grant.bearer {
            let token = reader.secret(token, "Bearer ")?;
            headers.push((AUTHORIZATION, sensitive(&format!("Bearer {token}"))?));
        }
        if let Some(login) = &grant.basic {
            headers.push((AUTHORIZATION, sensitive(&reader.login(login)?)?));
        }
        if let Some(NamedSecret { name, prefix, value }) = &grant.header {
            let name: HeaderName =
                name.parse().map_err(|_| format!("`{name}` is no header name"))?;
            let lead = if prefix.is_empty() { &format!("{name}: ") } else { prefix };
            headers.push((name, sensitive(&format!("{prefix}{}", reader.secret(value, lead)?))?));
        }
        let authorizations = headers.iter().filter(|(name, _)| name == AUTHORIZATION).count();
        if authorizations + usize::from(grant.oauth2.is_some()) > 1 {
            return Err(format!("the grant for {} has two ways to authorize; keep one", grant.url));
        }

        let parameter = |NamedSecret { name, prefix, value }: &NamedSecret| {
            let value = format!("{prefix}{}", reader.secret(value, &format!("{name}={prefix}"))?);
            let encode = |text| utf8_percent_encode(text, URL_COMPONENT);
            Ok::<_, String>((name.clone(), format!("{}={}", encode(name), encode(&value))))
        };
        let query = grant.query.as_ref().map(parameter).transpose()?;
        let oauth =
            grant.oauth2.as_ref().map(|given| OAuth::read(given, reader, transport, tokens));
        Ok(Credentials { headers, query, oauth: oauth.transpose()?.map(Arc::new) })
    }

    /// Adds all but an OAuth token, in place of whatever the guest put under the same names.
    pub fn add_to(&self, request: &mut reqwest::Request) {
        for (name, value) in &self.headers {
            request.headers_mut().insert(name, value.clone());
        }
        if let Some((name, pair)) = &self.query {
            // The guest's other parameters stay byte for byte, as a signed URL needs them.
            let is_other = |given: &&str| {
                let given = url::form_urlencoded::parse(given.as_bytes()).next();
                given.is_some_and(|(given, _)| given != *name)
            };
            let others = request.url().query().unwrap_or("").split('&').filter(is_other);
            let query = others.chain([pair.as_str()]).collect::<Vec<_>>().join("&");
            request.url_mut().set_query(Some(&query));
        }
    }
}
