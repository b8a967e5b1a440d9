//! File streams that are always ready. wasmtime's hand every write, and most reads, to another
//! thread, and know no quota.

use std::fs::File;
use std::sync::Arc;

use bytes::Bytes;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::quota::Quota;

const CHUNK: usize = 1 << 20;

pub(super) struct Reader {
    pub file: Arc<File>,
    pub offset: u64,
}

pub(super) struct Writer {
    pub file: Arc<File>,
    /// None to append.
    pub offset: Option<u64>,
    pub quota: Arc<Quota>,
}

#[async_trait::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {}
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if size == 0 {
            return Ok(Bytes::new());
        }
        let mut bytes = Vec::with_capacity(size.min(CHUNK));
        let read = rustix::io::retry_on_intr(|| {
            rustix::io::pread(&self.file, rustix::buffer::spare_capacity(&mut bytes), self.offset)
        });
        read.map_err(|errno| StreamError::LastOperationFailed(std::io::Error::from(errno).into()))?;
        bytes.truncate(size);
        self.offset += bytes.len() as u64;
        if bytes.is_empty() { Err(StreamError::Closed) } else { Ok(bytes.into()) }
    }
}

#[async_trait::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.quota.write(&self.file, &bytes, self.offset).map_err(|error| {
            match error.downcast() {
                Ok(code) => {
                    StreamError::LastOperationFailed(wasmtime::Error::new::<ErrorCode>(code))
                }
                Err(trap) => StreamError::Trap(trap),
            }
        })?;
        self.offset = self.offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(CHUNK)
    }
}
