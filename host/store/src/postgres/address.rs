//! Reads a `postgres://` URL. No message repeats it, as it may hold a password.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::Verify;

const LEASE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that has vanished is noticed after about this long, and not after hours.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// A PostgreSQL database, and how to reach it.
#[derive(Clone)]
pub struct Address {
    pub(super) config: Config,
    pub(super) verify: Verify,
    /// Without a file, the system's certificates are trusted.
    roots: Option<PathBuf>,
    /// How long a lease lasts unless it is renewed.
    pub lease: Duration,
    /// Otherwise a connection is closed after each transaction.
    pub reuse: bool,
}

impl Address {
    pub fn is_url(text: &str) -> bool {
        text.starts_with("postgres://") || text.starts_with("postgresql://")
    }

    /// The file of certificates that the server is checked against.
    pub fn roots(&self) -> Option<&Path> {
        self.roots.as_deref()
    }

    /// `sslrootcert` is relative to `folder`.
    pub fn parse(url: &str, folder: &Path) -> Result<Address> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // Otherwise a part of the password would be taken for the host, and be shown as such.
        ensure!(
            base.matches('@').count() <= 1 && !query.contains('@'),
            "write `@` as %40 and `?` as %3F in the user name and password of the URL"
        );
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (mut mode, mut roots) = (variable("PGSSLMODE"), variable("PGSSLROOTCERT"));
        let mut others = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let decode = |value| Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = decode(value),
                Some(("sslrootcert", value)) => roots = decode(value),
                _ => others.push(option),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(|_| {
            anyhow!(
                "the URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
                 or has an option that esa does not know"
            )
        })?;

        let system_roots = roots.take_if(|roots| roots == "system").is_some();
        let default = if system_roots { "verify-full" } else { "prefer" };
        let (ssl, verify) = match mode.as_deref().unwrap_or(default) {
            "verify-full" => (SslMode::Require, Verify::Name),
            _ if system_roots => bail!("sslrootcert=system needs sslmode=verify-full"),
            "verify-ca" if roots.is_none() => bail!(
                "sslmode=verify-ca needs sslrootcert=FILE; verify-full uses the system's roots"
            ),
            "require" | "verify-ca" if roots.is_some() => (SslMode::Require, Verify::Issuer),
            "require" => (SslMode::Require, Verify::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
            "disable" => (SslMode::Disable, Verify::Nothing),
            _ => bail!("sslmode is disable, allow, prefer, require, verify-ca or verify-full"),
        };
        config.ssl_mode(ssl);
        if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            bail!("the URL names no host; for a socket, add ?host=/var/run/postgresql");
        }
        if config.get_application_name().is_none() {
            config.application_name("esa");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if !query.contains("keepalives") {
            config.keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE / 6);
        }
        let roots = roots.map(|file| folder.join(file));
        Ok(Address { config, verify, roots, lease: LEASE, reuse: true })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let config = &self.config;
        write!(f, "`{}`", config.get_dbname().or(config.get_user()).unwrap_or_default())?;
        let port = config.get_ports().first().unwrap_or(&5432);
        match config.get_hosts().first() {
            Some(Host::Tcp(host)) => write!(f, " at {host}:{port}"),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => write!(f, " at {}", folder.display()),
            None => Ok(()),
        }
    }
}
