//! Sends one request to one origin, over pooled connections to checked addresses.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};
use wasmtime_wasi_http::Error;

use crate::network::address::{Lookup, LookupError};
use crate::network::root_cause;
use crate::network::tls::{self, Trust};

const USER_AGENT: &str = concat!("esa/", env!("CARGO_PKG_VERSION"));

/// How a grant reaches the network.
#[derive(Clone)]
pub(super) struct Transport {
    pub lookup: Lookup,
    pub trust: Trust,
    pub proxy: Option<Url>,
}

pub(super) struct Client {
    transport: Transport,
    /// Built on first use, which many runs never come to.
    pool: OnceLock<Result<reqwest::Client, String>>,
}

/// Why a request got no answer.
pub(super) enum Failure {
    Private(LookupError),
    TimedOut,
    /// The code is for the guest, and tells it whether anything was sent. The text is for people.
    Network(Error, String),
    /// The token endpoint refused the configured credentials.
    Unauthorized(String),
    /// A limit was passed, and the ledger knows which.
    Stopped,
}

impl Failure {
    pub fn may_pass(&self) -> bool {
        match self {
            Failure::Network(code, _) => {
                !matches!(code, Error::TlsProtocolError | Error::ConfigurationError)
            }
            Failure::TimedOut => true,
            Failure::Private(_) | Failure::Unauthorized(_) | Failure::Stopped => false,
        }
    }
}

impl From<reqwest::Error> for Failure {
    /// The error's own text is never used, as it holds the URL and with it a query's credential.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = root_cause(&error);
        let from_tls = || {
            let mut inner = cause.downcast_ref::<std::io::Error>()?.get_ref()?;
            while let Some(io) = inner.downcast_ref::<std::io::Error>() {
                inner = io.get_ref()?;
            }
            inner.downcast_ref::<rustls::Error>()
        };
        match cause.downcast_ref::<LookupError>() {
            Some(lookup) => lookup.clone().into(),
            None if !error.is_connect() => {
                Failure::Network(Error::ConnectionTerminated, cause.to_string())
            }
            None if from_tls().is_some() => {
                Failure::Network(Error::TlsProtocolError, tls::explain(cause))
            }
            None => Failure::Network(Error::ConnectionRefused, cause.to_string()),
        }
    }
}

impl From<LookupError> for Failure {
    fn from(error: LookupError) -> Self {
        match error {
            LookupError::Private(_) => Failure::Private(error),
            LookupError::Failed(_) => {
                Failure::Network(Error::DestinationNotFound, error.to_string())
            }
        }
    }
}

impl Resolve for Lookup {
    fn resolve(&self, name: Name) -> Resolving {
        let (lookup, host) = (self.clone(), Host::Domain(name.as_str().to_owned()));
        Box::pin(async move {
            let addresses = lookup.addresses(&host).await?;
            Ok(Box::new(addresses.into_iter().map(|ip| SocketAddr::new(ip, 0))) as Addrs)
        })
    }
}

impl Client {
    pub fn new(transport: Transport) -> Self {
        Client { transport, pool: OnceLock::new() }
    }

    pub async fn send(&self, request: reqwest::Request) -> Result<reqwest::Response, Failure> {
        let Transport { lookup, proxy, .. } = &self.transport;
        // A proxy resolves names by itself. Where they resolve here too, that answer is checked.
        if let Some(host) =
            request.url().host().filter(|_| proxy.is_some() && !lookup.allows_private)
            && let Err(private @ LookupError::Private(_)) = lookup.addresses(&host.to_owned()).await
        {
            return Err(private.into());
        }
        let build = || self.build(request.url()).map_err(|why| root_cause(&why).to_string());
        match self.pool.get_or_init(build) {
            Ok(pool) => Ok(pool.execute(request).await?),
            Err(why) => Err(Failure::Network(Error::ConfigurationError, why.clone())),
        }
    }

    fn build(&self, origin: &Url) -> reqwest::Result<reqwest::Client> {
        let Transport { mut lookup, mut trust, proxy } = self.transport.clone();
        if proxy.iter().chain([origin]).any(|url| url.scheme() == "https") {
            trust = trust.with_system_roots();
        }
        let mut tls = trust.into_config();
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        // With a proxy its name is the only one looked up, and the administrator wrote that down.
        lookup.allows_private |= proxy.is_some();

        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .dns_resolver(Arc::new(lookup))
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(USER_AGENT)
            .no_gzip()
            .no_proxy();
        match proxy {
            Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy)?).build(),
            None => builder.build(),
        }
    }
}
