//! Connections to the addresses in `allow.tcp`. The host looks up the name and does the TLS.
//!
//! A [`Stream`] is not buffered, and each read or write is a call to the host.

use std::io::{self, ErrorKind, Read, Write};

pub use crate::bindings::generated::esa::adapter::tcp::Security;
use crate::bindings::generated::esa::adapter::tcp::TcpError;

#[cfg(target_arch = "wasm32")]
use crate::bindings::generated::esa::adapter::tcp::Connection;
#[cfg(not(target_arch = "wasm32"))]
use native::Connection;

/// An open connection. Dropping it closes it.
#[derive(Debug)]
pub struct Stream(Connection);

impl Stream {
    /// Connects to `host:port`, spelled as in the grant. In a native test that is any address, and
    /// there is no TLS.
    pub fn connect(address: &str) -> io::Result<Self> {
        Connection::open(address).map(Stream).map_err(into_io)
    }

    /// How the connection is protected now.
    pub fn security(&self) -> Security {
        self.0.security()
    }

    /// Starts TLS. While [`security`](Self::security) says that an upgrade is awaited, ask the
    /// server for it and call this before sending anything else.
    pub fn start_tls(&mut self) -> io::Result<()> {
        self.0.start_tls().map_err(into_io)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer.len().try_into().unwrap_or(u32::MAX)).map_err(into_io)?;
        bytes.as_slice().read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The host takes only so much at once.
        let chunk = &bytes[..bytes.len().min(1 << 20)];
        self.0.write(chunk).map(|()| chunk.len()).map_err(into_io)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn into_io(error: TcpError) -> io::Error {
    let (kind, message) = match error {
        TcpError::Denied => (ErrorKind::PermissionDenied, "no grant allows this connection".into()),
        TcpError::Unreachable(why) => (ErrorKind::ConnectionRefused, format!("cannot reach {why}")),
        TcpError::Tls(why) => (ErrorKind::InvalidData, format!("TLS failed: {why}")),
        TcpError::TimedOut => (ErrorKind::TimedOut, "the server did not answer in time".into()),
        TcpError::Broken(why) => (ErrorKind::BrokenPipe, format!("the connection broke: {why}")),
    };
    io::Error::new(kind, message)
}

#[cfg(not(target_arch = "wasm32"))]
mod native {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::{Security, TcpError};

    #[derive(Debug)]
    pub struct Connection(TcpStream);

    impl Connection {
        pub fn open(address: &str) -> Result<Self, TcpError> {
            let stream = TcpStream::connect(address);
            stream.map(Connection).map_err(|why| TcpError::Unreachable(format!("{address}: {why}")))
        }

        pub fn security(&self) -> Security {
            Security::Plain
        }

        pub fn start_tls(&self) -> Result<(), TcpError> {
            Err(TcpError::Denied)
        }

        pub fn read(&self, most: u32) -> Result<Vec<u8>, TcpError> {
            let mut bytes = vec![0; most as usize];
            let count =
                (&self.0).read(&mut bytes).map_err(|why| TcpError::Broken(why.to_string()))?;
            bytes.truncate(count);
            Ok(bytes)
        }

        pub fn write(&self, bytes: &[u8]) -> Result<(), TcpError> {
            (&self.0).write_all(bytes).map_err(|why| TcpError::Broken(why.to_string()))
        }
    }
}
