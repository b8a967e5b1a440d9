//! Says in plain words what a component asks for, and what its grants let it do.

use esa_model::grants::{DirGrant, Grants, HttpGrant, TcpGrant, Tls};
use esa_model::limits::Period;

/// By the start of an import's name. What every component imports, such as streams, is left out.
const WISHES: [(&str, &str); 7] = [
    ("wasi:filesystem/", "files, which only `allow.dir` opens"),
    ("wasi:http/outgoing-handler", "HTTP requests, which only `allow.http` lets out"),
    ("esa:adapter/tcp", "TCP connections, which only `allow.tcp` opens"),
    ("wasi:sockets/", "raw sockets and name lookups, which are always refused"),
    ("wasi:cli/environment", "environment variables, of which it gets none"),
    ("wasi:clocks/", "the time"),
    ("wasi:random/", "random numbers"),
];

/// What a component with these imports can ask for. Each item follows "It asks for".
pub fn describe_imports(imports: &[String]) -> Vec<String> {
    let is_imported = |start| imports.iter().any(|name| name.starts_with(start));
    WISHES.iter().filter(|(start, _)| is_imported(start)).map(|(_, it)| (*it).into()).collect()
}

/// What these grants allow. Each item follows "It can".
pub fn describe_grants(grants: &Grants) -> Vec<String> {
    let (folder, http) = (grants.dir.iter().map(folder), grants.http.iter().map(http));
    folder.chain(http).chain(grants.tcp.iter().map(tcp)).collect()
}

fn folder(grant: &DirGrant) -> String {
    let verbs = if grant.write { "read, change, add and remove" } else { "read" };
    let path = grant.path.display();
    match &grant.files {
        Some(files) => format!("{verbs} files that match {} in `{path}`", files.join(" or ")),
        None => format!("{verbs} any file in `{path}` and below"),
    }
}

fn http(grant: &HttpGrant) -> String {
    let verbs = if grant.write { "read and change" } else { "read" };
    let mut text = format!("{verbs} anything under {}", grant.url);
    let credentials = [
        grant.bearer.as_ref().map(|_| "a bearer token".to_owned()),
        grant.basic.as_ref().map(|_| "a login".to_owned()),
        grant.header.as_ref().map(|header| format!("the header {}", header.name)),
        grant.query.as_ref().map(|parameter| format!("the parameter `{}`", parameter.name)),
        grant.oauth2.as_ref().map(|client| format!("an OAuth token from {}", client.token_url)),
    ];
    let credentials: Vec<String> = credentials.into_iter().flatten().collect();
    let notes = [
        grant.url.starts_with("http:").then(|| "unencrypted".to_owned()),
        grant.private.then(|| "on a private network too".to_owned()),
        grant.proxy.as_ref().map(|_| "through a proxy".to_owned()),
        grant.rate.map(|rate| format!("at most {} times in {}", rate.count, Period(rate.per))),
    ];
    notes.iter().flatten().for_each(|note| text += &format!(", {note}"));
    if !credentials.is_empty() {
        text += &format!("; esa adds {}, which the adapter never sees", credentials.join(" and "));
    }
    text
}

fn tcp(grant: &TcpGrant) -> String {
    let security = match grant.tls {
        Tls::Off => "unencrypted",
        Tls::On => "over TLS",
        Tls::Upgrade => "over TLS once the adapter asks for it",
    };
    let private = if grant.private { ", on a private network too" } else { "" };
    format!("send anything to {}, {security}{private}, even in a dry run", grant.address)
}
