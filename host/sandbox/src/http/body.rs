//! Holds bodies, within `body_size` for each and within `memory` for all of an instance's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use esa_model::limits::Limit;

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
