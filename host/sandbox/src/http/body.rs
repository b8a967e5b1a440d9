//! Holds bodies, within `body_size` for each and within `memory` for all of an instance's.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use esa_model::limits::Limit;
use flate2::write::MultiGzDecoder;
use http::HeaderValue;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use wasmtime_wasi_http::Error;

use super::client::Failure;
use crate::ledger::Ledger;

pub(super) struct Budget {
    ledger: Arc<Ledger>,
    held: AtomicU64,
}

/// A body. Its bytes count against the budget until the last reader lets go of them.
pub(super) struct Buffer {
    budget: Arc<Budget>,
    bytes: Vec<u8>,
    charged: u64,
}

/// A limit was passed, and the ledger knows which.
pub(super) struct TooLarge;

impl Budget {
    pub fn new(ledger: Arc<Ledger>) -> Arc<Self> {
        Arc::new(Budget { ledger, held: AtomicU64::new(0) })
    }

    pub fn buffer(self: &Arc<Self>) -> Buffer {
        Buffer { budget: self.clone(), bytes: Vec::new(), charged: 0 }
    }
}

impl Buffer {
    pub fn push(&mut self, chunk: &[u8]) -> Result<(), TooLarge> {
        let (Budget { ledger, held }, more) = (&*self.budget, chunk.len() as u64);
        self.charged += more;
        let held = held.fetch_add(more, Ordering::Relaxed) + more;
        let limit = if self.charged > ledger.limits().body_size {
            Limit::BodySize
        } else if held > ledger.limits().memory {
            Limit::Memory
        } else {
            self.bytes.extend_from_slice(chunk);
            return Ok(());
        };
        ledger.exceed(limit);
        Err(TooLarge)
    }

    pub fn replace(&mut self, bytes: &[u8]) -> Result<(), TooLarge> {
        *self = self.budget.buffer();
        self.push(bytes)
    }

    pub fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl Write for Buffer {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        self.push(chunk).map_err(|TooLarge| io::ErrorKind::QuotaExceeded)?;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads an answer's body, and undoes gzip. reqwest's own decoder ends after the first member of
/// a stream without an error, and a listing cut short looks like deletions.
pub(super) async fn receive(
    response: &mut reqwest::Response,
    mut body: Buffer,
) -> Result<Buffer, Failure> {
    let codings: Vec<&HeaderValue> = response.headers().get_all(CONTENT_ENCODING).iter().collect();
    let is_gzip = matches!(codings[..], [coding] if [&b"gzip"[..], b"x-gzip"].iter().any(|it| coding.as_bytes().eq_ignore_ascii_case(it)));
    if !is_gzip {
        while let Some(chunk) = response.chunk().await? {
            body.push(&chunk)?;
        }
        return Ok(body);
    }

    response.headers_mut().remove(CONTENT_ENCODING);
    response.headers_mut().remove(CONTENT_LENGTH);
    let failed = |why: io::Error| match why.kind() {
        io::ErrorKind::QuotaExceeded => Failure::Stopped,
        _ => Failure::Network(Error::ConnectionTerminated, format!("damaged gzip: {why}")),
    };
    // The packed bytes are bounded too: a stream can be long and hold nothing.
    let mut packed = body.budget.buffer();
    while let Some(chunk) = response.chunk().await? {
        packed.push(&chunk)?;
    }
    // A 304, or the answer to HEAD, names the coding of a body that it does not have.
    if packed.bytes.is_empty() {
        return Ok(body);
    }
    let mut decoder = MultiGzDecoder::new(body);
    decoder.write_all(&packed.bytes).and_then(|()| decoder.finish()).map_err(failed)
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.budget.held.fetch_sub(self.charged, Ordering::Relaxed);
    }
}
