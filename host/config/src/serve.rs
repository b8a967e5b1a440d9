//! The settings of `esa serve`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use croner::Cron;
use esa_model::grants::SecretRef;
use esa_model::limits::{Count, Period};
use esa_model::setting::SettingError;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Config;

const SHORTEST_LEASE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Serve {
    /// An address and a port.
    pub listen: SocketAddr,
    /// The console's address behind a proxy, such as `https://esa.example.com`.
    pub url: Option<String>,
    /// Whether the console may add systems. By default it may if only this machine can reach it.
    pub add_systems: Option<bool>,
    /// Systems that run at once.
    pub workers: Count,
    /// For each token.
    pub requests_per_second: Count,
    /// How long a stopping daemon waits for its runs.
    pub shutdown_timeout: Period,
    /// How long the others wait for a holder that has gone silent.
    pub lease: Period,
    /// PostgreSQL: if false, each connection is closed after its statement or transaction.
    pub reuse_connections: bool,
}

impl Default for Serve {
    fn default() -> Self {
        Serve {
            listen: (Ipv4Addr::LOCALHOST, 7420).into(),
            url: None,
            add_systems: None,
            workers: Count(8),
            requests_per_second: Count(200),
            shutdown_timeout: Period(Duration::from_secs(30)),
            lease: Period(Duration::from_secs(30)),
            reuse_connections: true,
        }
    }
}

impl Config {
    /// Where the first start leaves the first token.
    pub fn token_file(&self) -> PathBuf {
        self.folder().join("esa.token")
    }

    /// The secrets that only the daemon may know.
    pub(crate) fn webhook_secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.systems.values().filter_map(|system| Some(&system.webhook.as_ref()?.secret))
    }

    fn is_reserved(&self, reference: &SecretRef) -> bool {
        let place = |file: &Path| {
            let path = self.folder().join(file);
            path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path)
        };
        let Some(file) = reference.file().map(|file| place(file)) else {
            return self.webhook_secrets().any(|secret| secret == reference);
        };
        file == place(Path::new("esa.token"))
            || self.webhook_secrets().filter_map(SecretRef::file).any(|other| place(other) == file)
    }
}

pub(crate) fn validate(config: &Config) -> Result<(), SettingError> {
    if config.serve.lease.0 < SHORTEST_LEASE {
        return Err(SettingError::new(&["serve", "lease"], "a lease lasts a second at least"));
    }
    let is_origin = |url: &str| {
        let host = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        let host = host.unwrap_or_default().trim_end_matches('/');
        !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c))
    };
    if !config.serve.url.as_deref().is_none_or(is_origin) {
        let message = "write an address without a path, such as \"https://esa.example.com\"";
        return Err(SettingError::new(&["serve", "url"], message));
    }
    for system in config.systems.values().chain(&config.process_systems()) {
        let name = &system.name;
        if let Some(Err(why)) = system.cron.as_deref().map(str::parse::<Cron>) {
            let message = format!("this is not a cron pattern such as \"*/15 * * * *\": {why}");
            return Err(SettingError::new(&["systems", name, "cron"], message));
        }
        if let Some((key, _)) = system.secret_params().find(|(_, given)| config.is_reserved(given))
        {
            let message = "an adapter is never given a webhook's secret or the API's token";
            return Err(SettingError::new(&["systems", name, "params", key], message));
        }
    }
    Ok(())
}
