//! What each built-in adapter is usually granted. A stranger's adapter gets nothing unasked.

use std::net::SocketAddr;
use std::path::Path;

use esa_model::grants::Tls;
use esa_model::mapping::System;

pub fn name(adapter: &str) -> String {
    let stem = Path::new(adapter).file_stem().unwrap_or_default().to_string_lossy();
    stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// Its folder, and the patterns that narrow it.
pub fn folder(adapter: &str) -> (&'static str, Option<Vec<String>>) {
    let only = |files: &[&str]| Some(files.iter().map(|one| (*one).to_owned()).collect());
    match adapter {
        "csv" => (".", only(&["*.csv", "*.tsv"])),
        "jsonl" => (".", only(&["*.jsonl", "*.ndjson"])),
        // The old formats are seen so that they can be named, and the last is LibreOffice's lock.
        "xlsx" => (".", only(&["*.xlsx", "*.xlsm", "*.xls", "*.xlsb", ".~lock.*"])),
        "sample" => ("data", None),
        _ => ("", None),
    }
}

/// Whether it starts from an empty folder, which is then made for it.
pub fn fills_its_folder(adapter: &str) -> bool {
    adapter == "sample"
}

/// The URL that its parameters name.
pub fn url(system: &System) -> Option<String> {
    let parameter = |name| system.params.get(name)?.as_str().map(str::to_owned);
    match system.adapter.as_str() {
        "carddav" => parameter("url"),
        "github" => {
            let base = parameter("base_url").unwrap_or("https://api.github.com".into());
            parameter("repository").map(|it| format!("{}/repos/{it}", base.trim_end_matches('/')))
        }
        "rest" => parameter("base_url"),
        _ => None,
    }
}

/// The host and port that its parameters name.
pub fn address(system: &System) -> Option<String> {
    let is_known = ["ldap", "postgres"].contains(&&*system.adapter);
    system.params.get("address").filter(|_| is_known)?.as_str().map(str::to_owned)
}

pub fn tls(address: &str) -> Tls {
    let is_loopback = address.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_loopback());
    match address.rsplit_once(':') {
        Some((_, "636")) => Tls::On,
        Some(("localhost", _)) => Tls::Off,
        _ if is_loopback => Tls::Off,
        _ => Tls::Upgrade,
    }
}
