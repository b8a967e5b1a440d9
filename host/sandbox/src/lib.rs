//! Runs adapters as isolated, limited WebAssembly components. `docs/security.md` says what that
//! promises.
//!
//! A [`Sandbox`] compiles a component and checks its grants, which gives a [`Prepared`] adapter.
//! That launches one instance for each run. Every capability has a module, with a part that is
//! prepared once and a part that lives as long as an instance.

mod compile;
mod confinement;
mod decode;
mod describe;
mod encode;
mod folder;
mod helper;
mod hooks;
mod http;
mod instance;
mod ledger;
mod memory;
mod methods;
mod mismatch;
mod network;
mod no_helper;
mod output;
mod prepared;
mod processor;
mod secrets;
mod state;
mod text;
mod wit;

use std::sync::Arc;

pub use self::http::Poster;
pub use compile::{Announcer, Source, announce_compilations, compile_if_asked};
pub use confinement::{Confinement, Role};
pub use describe::{describe_grants, describe_imports};
pub use hooks::{HookInstance, PreparedHooks};
pub use ledger::is_redaction;
pub use network::address::Resolver;
pub use prepared::Prepared;
pub use processor::PreparedProcessor;
pub use secrets::read_secret;
pub use text::printable;

/// The engine and the runtime that all instances of a process share. Clones are cheap.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    compiler: compile::Compiler,
    linker: wasmtime::component::Linker<state::State>,
    tokio: tokio::runtime::Handle,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Sandbox {
    pub fn new() -> anyhow::Result<Sandbox> {
        Sandbox::with(compile::Cache::locate())
    }

    /// One that neither reads nor writes the cache of compiled adapters.
    pub fn uncached() -> anyhow::Result<Sandbox> {
        Sandbox::with(compile::Cache::default())
    }

    fn with(cache: compile::Cache) -> anyhow::Result<Sandbox> {
        let compiler = compile::Compiler::new(cache)?;
        let linker = state::linker(compiler.engine())?;
        // Guests run on their callers' threads. These only drive timers and connections.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("esa-sandbox")
            .enable_all()
            .build()?;
        let tokio = runtime.handle().clone();
        Ok(Sandbox(Arc::new(Shared { compiler, linker, tokio, runtime: Some(runtime) })))
    }

    /// Checks the grants and compiles the adapter, without running any of it. A wrong grant, file
    /// or pin is a [`SettingError`](esa_model::setting::SettingError).
    pub fn prepare(&self, source: &Source, confinement: Confinement) -> anyhow::Result<Prepared> {
        Prepared::new(self.clone(), source, confinement)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // A plain drop would wait for name lookups that nobody wants any more.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
