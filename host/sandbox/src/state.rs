//! The host's side of one instance, and the linker that connects a guest's imports to it.

use std::sync::Arc;
use std::time::Instant;

use esa_model::helper::HelperApi;
use esa_model::limits::Limit;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::folder::{self, Folder};
use crate::ledger::Ledger;
use crate::memory::Memory;
use crate::output::{Channel, Output};
use crate::wit;

const RANDOM_BYTES: u64 = 64 * 1024;
/// Handles to a guest's own resources cost the host only a slot each.
const OWN_HANDLES: usize = 10_000;
/// A busy guest lets its timeout fire every few milliseconds.
const FUEL_BETWEEN_YIELDS: u64 = 10_000_000;

pub(crate) struct State {
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub helper: Arc<dyn HelperApi>,
    pub ledger: Arc<Ledger>,
    pub output: Arc<Output>,
    pub memory: Memory,
    pub folder: Option<Folder>,
    /// When the current call must end, and the limit that says so.
    pub deadline: (Instant, Limit),
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wit::Adapter::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    linker.allow_shadowing(true);
    folder::link(&mut linker)?;
    Ok(linker)
}

impl State {
    pub fn new(ledger: Arc<Ledger>, helper: Arc<dyn HelperApi>, folder: Option<Folder>) -> Self {
        let output = Output::new(ledger.clone());
        let wasi = WasiCtx::builder()
            .stdout(output.stream(Channel::Stdout))
            .stderr(output.stream(Channel::Stderr))
            .max_random_size(RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(ledger.limits().handles as usize);
        let memory = Memory::new(ledger.clone());
        let deadline = (Instant::now(), Limit::CallTimeout);
        State { wasi, table, helper, ledger, output, memory, folder, deadline }
    }

    pub fn into_store(self, engine: &Engine) -> wasmtime::Result<Store<State>> {
        let limits = self.ledger.limits().clone();
        let mut store = Store::new(engine, self);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(limits.answer_size as usize);
        store.set_max_component_handles((limits.handles as usize).saturating_add(OWN_HANDLES));
        store.fuel_async_yield_interval(Some(FUEL_BETWEEN_YIELDS))?;
        // The host's work costs no fuel, so a guest that lives on host calls would seldom yield.
        store.call_hook(|store, _| store.data().check_limits());
        Ok(store)
    }

    fn check_limits(&self) -> wasmtime::Result<()> {
        let (deadline, time_limit) = self.deadline;
        let late = || (Instant::now() > deadline).then_some(time_limit);
        self.ledger.exceeded().or_else(late).map_or(Ok(()), |limit| Err(self.ledger.exceed(limit)))
    }
}
