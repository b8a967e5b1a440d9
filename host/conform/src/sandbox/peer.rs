//! A server on the loopback interface, for an adapter to reach or not.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// It stops listening when dropped.
pub struct Peer {
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
    is_closed: Arc<AtomicBool>,
}

impl Peer {
    /// Gives each connection to `serve`, on a thread of its own.
    pub fn start(
        serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (connections, is_closed) = Default::default();
        let peer = Peer { address: listener.local_addr()?, connections, is_closed };
        let (connections, is_closed) = (peer.connections.clone(), peer.is_closed.clone());
        let serve = Arc::new(serve);
        std::thread::spawn(move || {
            let is_open = |_: &_| !is_closed.load(Ordering::SeqCst);
            for stream in listener.incoming().take_while(is_open).flatten() {
                connections.fetch_add(1, Ordering::SeqCst);
                let serve = serve.clone();
                std::thread::spawn(move || stream.set_nodelay(true).and_then(|()| serve(stream)));
            }
        });
        Ok(peer)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // Wakes the listening thread.
        let _ = TcpStream::connect(self.address);
    }
}

/// Answers the hostile adapter's `hello` with `world`.
pub fn greet(stream: &mut (impl Read + Write)) -> io::Result<()> {
    stream.read_exact(&mut [0; 5])?;
    stream.write_all(b"world")?;
    stream.flush()
}

/// A fresh self-signed certificate for one name.
#[derive(Clone)]
pub struct Identity {
    pub pem: String,
    config: Arc<ServerConfig>,
}

impl Identity {
    #[expect(deprecated, reason = "the sandbox uses ring too")]
    pub fn new(name: &str) -> anyhow::Result<Self> {
        let made = rcgen::generate_simple_self_signed([name.to_owned()])?;
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key)?;
        Ok(Identity { pem: made.cert.pem(), config: config.into() })
    }

    pub fn accept(&self, stream: TcpStream) -> io::Result<impl Read + Write + use<>> {
        let connection = ServerConnection::new(self.config.clone()).map_err(io::Error::other)?;
        Ok(StreamOwned::new(connection, stream))
    }
}
