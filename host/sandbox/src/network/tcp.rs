//! The TCP grant: `esa:adapter/tcp`, with the lookup and TLS done by the host.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use esa_model::grants::{TcpGrant, Tls, amended};
use esa_model::setting::SettingError;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Host;
use wasmtime::component::Resource;

use super::address::{Lookup, LookupError};
use super::tls::{self, Trust};
use crate::Confinement;
use crate::ledger::Ledger;
use crate::state::State;
use crate::wit::tcp::{self, Security, TcpError};

const LARGEST_READ: u32 = 256 * 1024;

type Answer<T> = wasmtime::Result<Result<T, TcpError>>;

trait Wire: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Wire for T {}

/// A TCP grant, checked.
pub(crate) struct Endpoint {
    grant: TcpGrant,
    host: Host,
    port: u16,
    lookup: Lookup,
    trust: Trust,
}

pub struct Connection {
    endpoint: Arc<Endpoint>,
    security: Security,
    /// None after a failure.
    wire: Option<Box<dyn Wire>>,
}

fn parse(address: &str) -> Option<(Host, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((Host::parse(host).ok()?, port.parse().ok()?))
}

impl Endpoint {
    pub fn prepare(confinement: &Confinement) -> Result<Vec<Arc<Self>>, SettingError> {
        let wrong = |message| confinement.wrong(&["allow", "tcp"], message);
        let prepare = |grant: &TcpGrant| {
            let (host, port) = parse(&grant.address).ok_or_else(|| {
                wrong(format!(
                    "`{}` is not a host and a port, as `example.com:636` is",
                    grant.address
                ))
            })?;
            let trust = Trust::read(grant.roots.as_deref(), &confinement.base).map_err(wrong)?;
            let resolver = confinement.resolver.clone();
            let lookup = Lookup { resolver, allows_private: grant.private };
            Ok(Arc::new(Endpoint { grant: grant.clone(), host, port, lookup, trust }))
        };
        confinement.grants.tcp.iter().map(prepare).collect()
    }

    async fn connect(self: Arc<Self>, ledger: &Ledger) -> Result<Connection, TcpError> {
        let address = &self.grant.address;
        let addresses = self.lookup.addresses(&self.host).await.map_err(|why| match why {
            LookupError::Private(_) => {
                let wider = TcpGrant { private: true, ..self.grant.clone() };
                let line = line_with(ledger, Some(&self.grant), &wider);
                ledger.deny(&format!("connect to {address}, as {why}"), Some(line));
                TcpError::Denied
            }
            LookupError::Failed(_) => TcpError::Unreachable(format!("{address}: {why}")),
        })?;
        let sockets: Vec<_> = addresses.iter().map(|ip| SocketAddr::new(*ip, self.port)).collect();
        let stream = TcpStream::connect(&sockets[..]).await;
        let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
        let stream = stream.map_err(|why| TcpError::Unreachable(format!("{address}: {why}")))?;
        let (wire, security): (Box<dyn Wire>, _) = match self.grant.tls {
            Tls::Off => (Box::new(stream), Security::Plain),
            Tls::Upgrade => (Box::new(stream), Security::AwaitingUpgrade),
            Tls::On => (self.encrypt(Box::new(stream)).await?, Security::Encrypted),
        };
        Ok(Connection { endpoint: self, security, wire: Some(wire) })
    }

    async fn encrypt(&self, wire: Box<dyn Wire>) -> Result<Box<dyn Wire>, TcpError> {
        let failed = |why: &dyn std::fmt::Display| TcpError::Tls(tls::explain(why));
        let name = match &self.host {
            Host::Domain(name) => ServerName::try_from(name.clone()).map_err(|why| failed(&why))?,
            Host::Ipv4(address) => ServerName::from(*address),
            Host::Ipv6(address) => ServerName::from(*address),
        };
        let config = Arc::new(self.trust.with_system_roots().into_config());
        let handshake = tokio_rustls::TlsConnector::from(config).connect(name, wire);
        Ok(Box::new(handshake.await.map_err(|why| failed(&why))?))
    }
}

/// The whole line, so that setting it loses no `tls` and no other grant.
fn line_with(ledger: &Ledger, old: Option<&TcpGrant>, new: &TcpGrant) -> String {
    format!("allow.tcp = {}", amended(&ledger.confinement.grants.tcp, old, new))
}

async fn in_time<T>(
    ledger: &Ledger,
    address: &str,
    work: impl Future<Output = Result<T, TcpError>>,
) -> Result<T, TcpError> {
    tokio::time::timeout(ledger.limits().request_timeout, work).await.unwrap_or_else(|_| {
        ledger.deny_more_time(address);
        Err(TcpError::TimedOut)
    })
}

fn broken(why: io::Error) -> TcpError {
    TcpError::Broken(why.to_string())
}

impl State {
    /// Lends the wire to `work`, which gives it back unless it fails.
    async fn on_wire<T, F>(
        &mut self,
        handle: &Resource<Connection>,
        work: impl FnOnce(Box<dyn Wire>) -> F,
    ) -> Answer<T>
    where
        F: Future<Output = Result<(Box<dyn Wire>, T), TcpError>>,
    {
        let connection = self.table.get_mut(handle)?;
        let Some(wire) = connection.wire.take() else {
            return Ok(Err(TcpError::Broken("the connection is closed".into())));
        };
        let done = in_time(&self.ledger, &connection.endpoint.grant.address, work(wire)).await;
        Ok(done.map(|(wire, answer)| {
            connection.wire = Some(wire);
            answer
        }))
    }
}

impl tcp::Host for State {}

impl tcp::HostConnection for State {
    async fn open(&mut self, address: String) -> Answer<Resource<Connection>> {
        let wanted = parse(&address);
        let is_it =
            |endpoint: &&Arc<Endpoint>| wanted == Some((endpoint.host.clone(), endpoint.port));
        let Some(endpoint) = self.endpoints.iter().find(is_it).cloned() else {
            let new = TcpGrant { address: address.clone(), ..TcpGrant::default() };
            let line = wanted.map(|_| line_with(&self.ledger, None, &new));
            self.ledger.deny(&format!("connect to {address}"), line);
            return Ok(Err(TcpError::Denied));
        };
        self.ledger.count_request(&endpoint.grant.address)?;
        match in_time(&self.ledger, &address, endpoint.connect(&self.ledger)).await {
            Ok(connection) => Ok(Ok(self.table.push(connection)?)),
            Err(error) => Ok(Err(error)),
        }
    }

    async fn security(&mut self, handle: Resource<Connection>) -> wasmtime::Result<Security> {
        Ok(self.table.get(&handle)?.security)
    }

    async fn start_tls(&mut self, handle: Resource<Connection>) -> Answer<()> {
        let Connection { endpoint, security, .. } = self.table.get(&handle)?;
        let (endpoint, address) = (endpoint.clone(), &endpoint.grant.address);
        if *security != Security::AwaitingUpgrade {
            let wider = TcpGrant { tls: Tls::Upgrade, ..endpoint.grant.clone() };
            let line = (*security == Security::Plain)
                .then(|| line_with(&self.ledger, Some(&endpoint.grant), &wider));
            self.ledger.deny(&format!("start TLS with {address}"), line);
            return Ok(Err(TcpError::Denied));
        }
        let upgrade = |wire| async move { Ok((endpoint.encrypt(wire).await?, ())) };
        let upgraded = self.on_wire(&handle, upgrade).await?;
        if upgraded.is_ok() {
            self.table.get_mut(&handle)?.security = Security::Encrypted;
        }
        Ok(upgraded)
    }

    async fn read(&mut self, handle: Resource<Connection>, most: u32) -> Answer<Vec<u8>> {
        self.on_wire(&handle, |mut wire| async move {
            let mut bytes = Vec::with_capacity(most.min(LARGEST_READ) as usize);
            (&mut wire).take(most.into()).read_buf(&mut bytes).await.map_err(broken)?;
            Ok((wire, bytes))
        })
        .await
    }

    async fn write(&mut self, handle: Resource<Connection>, bytes: Vec<u8>) -> Answer<()> {
        self.on_wire(&handle, |mut wire| async move {
            wire.write_all(&bytes).await.map_err(broken)?;
            wire.flush().await.map_err(broken)?;
            Ok((wire, ()))
        })
        .await
    }

    async fn drop(&mut self, handle: Resource<Connection>) -> wasmtime::Result<()> {
        self.table.delete(handle)?;
        Ok(())
    }
}
