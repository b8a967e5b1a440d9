//! Bounds the sum of an instance's memories and tables; wasmtime's own limiter bounds each alone.

use std::sync::Arc;

use esa_model::limits::Limit;

use crate::ledger::Ledger;

pub(crate) struct Memory {
    ledger: Arc<Ledger>,
    /// In bytes. Nothing in WebAssembly shrinks, so this is the peak too.
    pub used: u64,
}

impl Memory {
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Memory { ledger, used: 0 }
    }

    /// Traps where it could refuse: a guest's allocator would abort without saying why.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let wanted = self.used.saturating_add(bytes as u64);
        if wanted > self.ledger.limits().memory {
            return Err(self.ledger.exceed(Limit::Memory));
        }
        self.used = wanted;
        Ok(true)
    }
}

impl wasmtime::ResourceLimiter for Memory {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    // Python guests link some dozens of modules. Each memory reserves 4 GiB of addresses.
    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        64
    }

    fn memories(&self) -> usize {
        16
    }
}
