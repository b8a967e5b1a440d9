//! A guest's log lines and standard streams: capped, made printable, and passed to `tracing`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use esa_model::limits::Limit;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::ledger::{Ledger, lock};
use crate::text;
use crate::wit::helper_api::Level;

const LINE_LENGTH: usize = 4096;
/// What the host's own prefix adds to a line, so that empty lines are not free.
const LINE_OVERHEAD: usize = 64;
/// How many lines of standard error explain a crash.
const LAST_LINES: usize = 4;

pub(crate) struct Output {
    ledger: Arc<Ledger>,
    written: Mutex<Written>,
}

#[derive(Default)]
struct Written {
    bytes: usize,
    debug_bytes: usize,
    /// The start of the next line, for each [`Channel`].
    unfinished: [Vec<u8>; 2],
    last_errors: VecDeque<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Channel {
    Stdout,
    Stderr,
}

impl Output {
    pub fn new(ledger: Arc<Ledger>) -> Arc<Self> {
        Arc::new(Output { ledger, written: Mutex::default() })
    }

    pub fn stream(self: &Arc<Self>, channel: Channel) -> Stream {
        Stream { output: self.clone(), channel }
    }

    pub fn log(&self, level: Level, message: &str) -> wasmtime::Result<()> {
        self.emit(&mut lock(&self.written), level, message).map(drop)
    }

    /// The last that the guest wrote to standard error since this was last asked: where a panic
    /// leaves its message.
    pub fn take_last_words(&self) -> Option<String> {
        let mut written = lock(&self.written);
        for channel in [Channel::Stdout, Channel::Stderr] {
            if !written.unfinished[channel as usize].is_empty() {
                // Passing the limit here is on the ledger, which the caller reads next.
                let _ = self.finish_line(&mut written, channel);
            }
        }
        let lines = Vec::from(std::mem::take(&mut written.last_errors));
        (!lines.is_empty()).then(|| lines.join(" "))
    }

    fn emit(&self, written: &mut Written, level: Level, line: &str) -> wasmtime::Result<String> {
        let (cost, most) = (line.len() + LINE_OVERHEAD, self.ledger.limits().output as usize);
        // A debug line for each record is fair, so those fall silent instead of failing the run.
        let spent =
            if level == Level::Debug { &mut written.debug_bytes } else { &mut written.bytes };
        *spent = spent.saturating_add(cost);
        if *spent > most {
            return match level {
                Level::Debug => Ok(String::new()),
                _ => Err(self.ledger.exceed(Limit::Output)),
            };
        }
        let line = text::one_line(&self.ledger.revealed.hide(line.into()), LINE_LENGTH);
        let system = self.ledger.confinement.system.as_str();
        match level {
            Level::Debug => tracing::debug!(target: "esa::adapter", system, "{line}"),
            Level::Info => tracing::info!(target: "esa::adapter", system, "{line}"),
            Level::Warn => tracing::warn!(target: "esa::adapter", system, "{line}"),
            Level::Error => tracing::error!(target: "esa::adapter", system, "{line}"),
        }
        Ok(line)
    }

    fn write(&self, channel: Channel, bytes: &[u8]) -> wasmtime::Result<()> {
        let mut written = lock(&self.written);
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = &mut written.unfinished[channel as usize];
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") || line.len() >= LINE_LENGTH {
                self.finish_line(&mut written, channel)?;
            }
        }
        Ok(())
    }

    fn finish_line(&self, written: &mut Written, channel: Channel) -> wasmtime::Result<()> {
        let bytes = std::mem::take(&mut written.unfinished[channel as usize]);
        let line = self.emit(written, Level::Info, &String::from_utf8_lossy(&bytes))?;
        // Rust's advice to set a variable is of no use to a guest, which has no environment.
        if channel == Channel::Stderr && !line.is_empty() && !line.contains("RUST_BACKTRACE") {
            if written.last_errors.len() == LAST_LINES {
                // A panic's place and the start of its message outlast the middle of a long one.
                let is_panic = written.last_errors[0].contains("panicked at");
                written.last_errors.remove(if is_panic { 2 } else { 0 });
            }
            written.last_errors.push_back(line);
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Stream {
    output: Arc<Output>,
    channel: Channel,
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.output.write(self.channel, &bytes).map_err(StreamError::Trap)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LINE_LENGTH)
    }
}
