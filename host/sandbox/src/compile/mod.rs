//! Turns a component into native code: from memory, from the cache, or by compiling it.

mod cache;
mod child;
mod source;

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use wasmtime::component::Component;
use wasmtime::{Config, Engine, WasmBacktraceDetails, WasmFeatures};

use crate::Confinement;
use crate::ledger::lock;
pub(crate) use cache::Cache;
pub use child::compile_if_asked;
pub use source::Source;
pub(crate) use source::Wasm;

/// Locked while its component compiles, so that systems with one adapter compile it once.
type Slot = Arc<Mutex<Option<Component>>>;

pub(crate) struct Compiler {
    engine: Engine,
    /// Stands for the engine's version, its settings and the processor.
    flavour: u64,
    cache: Cache,
    loaded: Mutex<HashMap<String, Slot>>,
}

fn engine() -> wasmtime::Result<Engine> {
    let unneeded = WasmFeatures::THREADS
        | WasmFeatures::MEMORY64
        | WasmFeatures::RELAXED_SIMD
        | WasmFeatures::TAIL_CALL
        | WasmFeatures::FUNCTION_REFERENCES
        | WasmFeatures::GC
        | WasmFeatures::EXCEPTIONS
        | WasmFeatures::CM_ASYNC;
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .wasm_features(unneeded, false)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        // Both make the cached code larger and slower to load, and only debuggers use them.
        .generate_address_map(false)
        .native_unwind_info(false);
    Engine::new(&config)
}

impl Compiler {
    pub fn new(cache: Cache) -> anyhow::Result<Self> {
        let engine = engine()?;
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let flavour = hasher.finish();
        Ok(Compiler { engine, flavour, cache, loaded: Mutex::default() })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Where native code is kept, and no guest may write.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.cache.folders()
    }

    pub fn compile(&self, wasm: &Wasm, confinement: &Confinement) -> anyhow::Result<Component> {
        let key = format!("{}-{:016x}", wasm.key(), self.flavour);
        let slot = lock(&self.loaded).entry(key.clone()).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(component) = &*slot {
            return Ok(component.clone());
        }
        if let Some(component) = self.cache.get(&key).and_then(|code| self.load(&code).ok()) {
            return Ok(slot.insert(component).clone());
        }
        let code = match wasm {
            Wasm::Builtin(bytes) => self.engine.precompile_component(bytes)?,
            Wasm::Foreign { bytes, .. } => child::compile(&self.engine, bytes, confinement)?,
        };
        self.cache.put(&key, &code);
        Ok(slot.insert(self.load(&code)?).clone())
    }

    #[expect(unsafe_code, reason = "loading native code cannot be checked")]
    fn load(&self, code: &[u8]) -> wasmtime::Result<Component> {
        // SAFETY: the code is wasmtime's own output. It comes from this process, from a child that
        // runs this program, or from a checksummed file that only this user can have written.
        unsafe { Component::deserialize(&self.engine, code) }
    }
}
