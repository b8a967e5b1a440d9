//! Writes grants as the configuration would, for the line that a denial offers.
//!
//! Each grant is taken apart without `..`, so that a new key cannot be left out of such a line.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use super::{
    ClientAuth, DirGrant, HttpGrant, Login, MaybeSecret, NamedSecret, OAuth2, SecretRef, TcpGrant,
    Tls,
};
use crate::limits::Period;

/// A TOML string. JSON's escapes are all valid in one.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A whole list of grants, with `new` in place of `old`, or else at its end.
pub fn amended<G: Display + PartialEq>(all: &[G], old: Option<&G>, new: &G) -> String {
    let kept = all.iter().map(|grant| if Some(grant) == old { new } else { grant });
    list(kept.chain(old.is_none().then_some(new)).map(G::to_string))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

/// Leaves out the keys that have no value.
fn table(f: &mut Formatter, entries: &[(&str, Option<String>)]) -> fmt::Result {
    let given = entries.iter().filter_map(|(key, it)| Some(format!("{key} = {}", it.as_ref()?)));
    write!(f, "{{ {} }}", given.collect::<Vec<_>>().join(", "))
}

fn flag(is_set: bool) -> Option<String> {
    is_set.then(|| "true".into())
}

fn place(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

fn given(value: &Option<impl Display>) -> Option<String> {
    value.as_ref().map(ToString::to_string)
}

impl Display for DirGrant {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let DirGrant { path, write, files } = self;
        let files = files.as_ref().map(|files| list(files.iter().map(|it| quoted(it))));
        table(f, &[("path", Some(place(path))), ("write", flag(*write)), ("files", files)])
    }
}

impl Display for HttpGrant {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let HttpGrant {
            url,
            write,
            private,
            bearer,
            basic,
            header,
            query,
            oauth2,
            roots,
            proxy,
            rate,
            retries,
        } = self;
        let entries = [
            ("url", Some(quoted(url))),
            ("write", flag(*write)),
            ("private", flag(*private)),
            ("bearer", given(bearer)),
            ("basic", given(basic)),
            ("header", given(header)),
            ("query", given(query)),
            ("oauth2", given(oauth2)),
            ("roots", roots.as_deref().map(place)),
            ("proxy", given(proxy)),
            ("rate", rate.map(|rate| format!("\"{}/{}\"", rate.count, Period(rate.per)))),
            ("retries", given(retries)),
        ];
        table(f, &entries)
    }
}

impl Display for TcpGrant {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let TcpGrant { address, tls, private, roots } = self;
        let tls = match tls {
            Tls::Off => None,
            Tls::On => flag(true),
            Tls::Upgrade => Some(quoted("upgrade")),
        };
        let entries = [
            ("address", Some(quoted(address))),
            ("tls", tls),
            ("private", flag(*private)),
            ("roots", roots.as_deref().map(place)),
        ];
        table(f, &entries)
    }
}

impl Display for Login {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Login { user, password } = self;
        table(f, &[("user", Some(user.to_string())), ("password", given(password))])
    }
}

impl Display for NamedSecret {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let NamedSecret { name, prefix, value } = self;
        let entries = [
            ("name", Some(quoted(name))),
            ("prefix", (!prefix.is_empty()).then(|| quoted(prefix))),
            ("value", Some(value.to_string())),
        ];
        table(f, &entries)
    }
}

impl Display for OAuth2 {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let OAuth2 {
            token_url,
            client_id,
            client_secret,
            refresh_token,
            scope,
            audience,
            client_auth,
        } = self;
        let entries = [
            ("token_url", Some(quoted(token_url))),
            ("client_id", Some(client_id.to_string())),
            ("client_secret", given(client_secret)),
            ("refresh_token", given(refresh_token)),
            ("scope", scope.as_deref().map(quoted)),
            ("audience", audience.as_deref().map(quoted)),
            ("client_auth", (*client_auth == ClientAuth::Body).then(|| quoted("body"))),
        ];
        table(f, &entries)
    }
}

impl Display for SecretRef {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            SecretRef::Env(name) => table(f, &[("env", Some(quoted(name)))]),
            SecretRef::File(path) => table(f, &[("file", Some(place(path)))]),
        }
    }
}

impl Display for MaybeSecret {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            MaybeSecret::Plain(text) => f.write_str(&quoted(text)),
            MaybeSecret::Secret(reference) => reference.fmt(f),
        }
    }
}
