//! The host's side of one instance, and the linker that connects a guest's imports to it.

use std::sync::Arc;
use std::time::Instant;

use esa_model::helper::HelperApi;
use esa_model::limits::Limit;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{CallHook, Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::folder::{self, Folder};
use crate::http::Hooks;
use crate::ledger::Ledger;
use crate::memory::Memory;
use crate::network::{self, tcp::Endpoint};
use crate::output::{Channel, Output};
use crate::wit;

const RANDOM_BYTES: u64 = 64 * 1024;
/// For each set of headers, of which there can be as many as handles.
const HEADER_BYTES: usize = 64 * 1024;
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
    pub endpoints: Vec<Arc<Endpoint>>,
    http: WasiHttpCtx,
    hooks: Hooks,
    /// When the current call must end, and the limit that says so.
    deadline: (Instant, Limit),
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.hooks }
    }
}

/// What an instance is granted, made ready for it.
pub(crate) struct Reach {
    pub folder: Option<Folder>,
    pub hooks: Hooks,
    pub endpoints: Vec<Arc<Endpoint>>,
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    wit::Adapter::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    linker.allow_shadowing(true);
    folder::link(&mut linker)?;
    network::link(&mut linker)?;
    Ok(linker)
}

impl State {
    pub fn new(ledger: Arc<Ledger>, helper: Arc<dyn HelperApi>, reach: Reach) -> Self {
        let Reach { folder, hooks, endpoints } = reach;
        let output = Output::new(ledger.clone());
        let wasi = WasiCtx::builder()
            .stdout(output.stream(Channel::Stdout))
            .stderr(output.stream(Channel::Stderr))
            .max_random_size(RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(HEADER_BYTES);
        let mut table = ResourceTable::new();
        table.set_max_capacity(ledger.limits().handles as usize);
        let memory = Memory::new(ledger.clone());
        let deadline = (Instant::now(), Limit::CallTimeout);
        State {
            wasi,
            table,
            helper,
            ledger,
            output,
            memory,
            folder,
            endpoints,
            http,
            hooks,
            deadline,
        }
    }

    pub fn set_deadline(&mut self, deadline: Instant, limit: Limit) {
        (self.deadline, self.hooks.deadline) = ((deadline, limit), deadline);
    }

    pub fn into_store(self, engine: &Engine) -> wasmtime::Result<Store<State>> {
        let limits = self.ledger.limits().clone();
        let mut store = Store::new(engine, self);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(limits.answer_size as usize);
        store.set_max_component_handles((limits.handles as usize).saturating_add(OWN_HANDLES));
        store.fuel_async_yield_interval(Some(FUEL_BETWEEN_YIELDS))?;
        // The host's work costs no fuel, so a guest that lives on host calls would seldom yield.
        store.call_hook(|store, transition| match transition {
            CallHook::CallingHost => store.data().check_limits(),
            _ => Ok(()),
        });
        Ok(store)
    }

    fn check_limits(&self) -> wasmtime::Result<()> {
        self.ledger.check_lease()?;
        let (deadline, time_limit) = self.deadline;
        let late = || (Instant::now() > deadline).then_some(time_limit);
        self.ledger.exceeded().or_else(late).map_or(Ok(()), |limit| Err(self.ledger.exceed(limit)))
    }
}
