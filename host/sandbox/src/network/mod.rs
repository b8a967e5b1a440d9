//! What HTTP and TCP grants share: checked name lookups and TLS. Raw sockets are refused here too.

pub(crate) mod address;
pub(crate) mod tcp;
pub(crate) mod tls;

use wasmtime::component::Linker;
use wasmtime_wasi::p2::bindings::sockets::{ip_name_lookup, tcp_create_socket, udp_create_socket};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsCtxView, WasiSocketsView};

use crate::state::State;

/// wasmtime refuses these calls by itself. Linking them anew only puts the attempt on record.
pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    fn noted<'a>(state: &'a mut State, attempt: &str) -> WasiSocketsCtxView<'a> {
        state.ledger.deny(&format!("{attempt} through wasi:sockets"), None);
        state.sockets()
    }
    tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, |state| {
        noted(state, "open a TCP socket")
    })?;
    udp_create_socket::add_to_linker::<_, WasiSockets>(linker, |state| {
        noted(state, "open a UDP socket")
    })?;
    ip_name_lookup::add_to_linker::<_, WasiSockets>(linker, |state| noted(state, "look up a name"))
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error)
}
