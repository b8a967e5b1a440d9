//! What an administrator allows an adapter to reach: the `allow` table of a system.

mod spelling;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, Deserializer, value::MapAccessDeserializer};

use crate::limits::Period;
pub use spelling::{amended, quoted};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with `dir`, `http` or `tcp`")]
pub struct Grants {
    /// A folder.
    pub dir: Option<DirGrant>,
    /// URLs, each with its credential.
    pub http: Vec<HttpGrant>,
    /// Connections, which the host opens.
    pub tcp: Vec<TcpGrant>,
}

impl Grants {
    /// The places granted, as configured. When they change, the system may be another one.
    pub fn places(&self) -> Vec<String> {
        let folder = |dir: &DirGrant| dir.path.components().collect::<PathBuf>();
        let folders = self.dir.iter().map(|dir| folder(dir).display().to_string());
        let urls = self.http.iter().map(|grant| grant.url.trim_end_matches('/').to_owned());
        folders.chain(urls).chain(self.tcp.iter().map(|grant| grant.address.clone())).collect()
    }

    /// The files that hold the grants' secrets and trusted certificates.
    pub fn files(&self) -> Vec<PathBuf> {
        let secrets = self.http.iter().flat_map(HttpGrant::secrets).filter_map(SecretRef::file);
        let http_roots = self.http.iter().filter_map(|grant| grant.roots.as_ref());
        let tcp_roots = self.tcp.iter().filter_map(|grant| grant.roots.as_ref());
        secrets.chain(http_roots).chain(tcp_roots).cloned().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { path = \"data\", write = true }")]
pub struct DirGrant {
    /// Relative to the configuration's folder.
    pub path: PathBuf,
    /// Allows changing, adding and removing files.
    #[serde(default)]
    pub write: bool,
    /// Patterns that narrow the grant to some files.
    pub files: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { url = \"https://example.com/api/\" }")]
pub struct HttpGrant {
    /// An origin and a path prefix.
    pub url: String,
    /// Allows methods that change things.
    #[serde(default)]
    pub write: bool,
    /// Allows the name to resolve to a loopback, private or link-local address.
    #[serde(default)]
    pub private: bool,
    /// A token for `Authorization: Bearer`.
    pub bearer: Option<SecretRef>,
    /// A login for `Authorization: Basic`.
    pub basic: Option<Login>,
    /// A secret that is sent as a header.
    pub header: Option<NamedSecret>,
    /// A secret that is sent as a query parameter.
    pub query: Option<NamedSecret>,
    /// A client that fetches bearer tokens.
    pub oauth2: Option<OAuth2>,
    /// A PEM file of certificates to trust beside the system's.
    pub roots: Option<PathBuf>,
    /// An HTTP proxy's URL, as a secret if it holds a login.
    pub proxy: Option<MaybeSecret>,
    /// Requests in a period, such as `"100/5m"`.
    pub rate: Option<Rate>,
    /// How often a safe request is repeated.
    pub retries: Option<u32>,
}

impl HttpGrant {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let (basic, oauth2) = (self.basic.as_ref(), self.oauth2.as_ref());
        let all = [
            self.bearer.as_ref(),
            basic.and_then(|login| login.user.secret()),
            basic.and_then(|login| login.password.as_ref()),
            self.header.as_ref().map(|header| &header.value),
            self.query.as_ref().map(|parameter| &parameter.value),
            oauth2.and_then(|client| client.client_id.secret()),
            oauth2.and_then(|client| client.client_secret.as_ref()),
            oauth2.and_then(|client| client.refresh_token.as_ref()),
            self.proxy.as_ref().and_then(MaybeSecret::secret),
        ];
        all.into_iter().flatten()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `user` and `password`")]
pub struct Login {
    /// Some services take their key as the user, with no password.
    pub user: MaybeSecret,
    /// The user's password.
    pub password: Option<SecretRef>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `name` and `value`")]
pub struct NamedSecret {
    /// Of the header or the query parameter.
    pub name: String,
    /// Goes before the secret, as `"token "` does.
    #[serde(default)]
    pub prefix: String,
    /// The secret.
    pub value: SecretRef,
}

/// With `refresh_token` that flow is used, and otherwise client credentials.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `token_url` and `client_id`")]
pub struct OAuth2 {
    /// Where tokens are fetched.
    pub token_url: String,
    /// The client's name there.
    pub client_id: MaybeSecret,
    /// The client's password.
    pub client_secret: Option<SecretRef>,
    /// The first one. Its successors are kept in the database.
    pub refresh_token: Option<SecretRef>,
    /// Sent with each request for a token.
    pub scope: Option<String>,
    /// Sent with each request for a token.
    pub audience: Option<String>,
    /// Whether the client's login goes in a header or in the body.
    #[serde(default)]
    pub client_auth: ClientAuth,
}

/// Where the token endpoint wants the client's ID and secret.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

/// So many requests in a period, written as `"10/s"` or `"100/5m"`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Rate {
    pub count: u32,
    pub per: Duration,
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = || {
            let (count, per) = text.split_once('/')?;
            let per = Period::parse(per.trim()).or(Period::parse(&format!("1{}", per.trim())))?;
            Some(Rate { count: count.trim().parse().ok().filter(|count| *count > 0)?, per: per.0 })
        };
        parse().ok_or_else(|| format!("`{text}` is not a rate such as \"10/s\" or \"100/5m\""))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { address = \"example.com:636\" }")]
pub struct TcpGrant {
    /// A host and a port.
    pub address: String,
    /// Whether the host does TLS: from the start, or with `"upgrade"` when the adapter asks.
    #[serde(default)]
    pub tls: Tls,
    /// Allows the name to resolve to a loopback, private or link-local address.
    #[serde(default)]
    pub private: bool,
    /// A PEM file of certificates to trust beside the system's.
    pub roots: Option<PathBuf>,
}

/// Written as `false`, `true` or `"upgrade"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub enum Tls {
    #[default]
    Off,
    On,
    /// When the adapter asks for it, as with STARTTLS.
    Upgrade,
}

impl TryFrom<serde_json::Value> for Tls {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        match (value.as_bool(), value.as_str()) {
            (Some(false), _) => Ok(Tls::Off),
            (Some(true), _) => Ok(Tls::On),
            (_, Some("upgrade")) => Ok(Tls::Upgrade),
            _ => Err("expected true, false or \"upgrade\""),
        }
    }
}

/// Where a secret is kept. The configuration never holds the secret itself.
#[derive(Clone, Debug, PartialEq)]
pub enum SecretRef {
    Env(String),
    /// Relative to the configuration's folder.
    File(PathBuf),
}

impl SecretRef {
    pub fn file(&self) -> Option<&PathBuf> {
        match self {
            SecretRef::File(path) => Some(path),
            SecretRef::Env(_) => None,
        }
    }
}

/// A text that may be written out, or kept as a secret.
#[derive(Clone, Debug, PartialEq)]
pub enum MaybeSecret {
    Plain(String),
    Secret(SecretRef),
}

impl MaybeSecret {
    pub fn secret(&self) -> Option<&SecretRef> {
        match self {
            MaybeSecret::Secret(reference) => Some(reference),
            MaybeSecret::Plain(_) => None,
        }
    }
}

const REFERENCE: &str = "{ env = \"NAME\" } or { file = \"PATH\" }";

impl<'de> Deserialize<'de> for MaybeSecret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Places {
            env: Option<String>,
            file: Option<PathBuf>,
        }

        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = MaybeSecret;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(REFERENCE)
            }

            fn visit_str<E>(self, text: &str) -> Result<MaybeSecret, E> {
                Ok(MaybeSecret::Plain(text.to_owned()))
            }

            fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<MaybeSecret, M::Error> {
                let Places { env, file } = Places::deserialize(MapAccessDeserializer::new(map))?;
                let reference = env.map(SecretRef::Env).xor(file.map(SecretRef::File));
                let missing = || de::Error::custom(format!("expected {REFERENCE}"));
                reference.map(MaybeSecret::Secret).ok_or_else(missing)
            }
        }

        input.deserialize_any(Visitor)
    }
}

impl<'de> Deserialize<'de> for SecretRef {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match MaybeSecret::deserialize(input)? {
            MaybeSecret::Secret(reference) => Ok(reference),
            // serde's own message would quote the secret.
            MaybeSecret::Plain(_) => Err(de::Error::custom(format!(
                "a secret is not written in the configuration: give {REFERENCE}"
            ))),
        }
    }
}
