//! Turns a component into native code: from memory, from the cache, or by compiling it.

mod cache;
mod child;
mod source;

use std::any::Any;
use std::collections::HashMap;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use wasmtime::component::Component;
use wasmtime::{Config, Engine, WasmBacktraceDetails, WasmFeatures};

use crate::Confinement;
use crate::ledger::lock;
pub(crate) use cache::Cache;
pub use child::compile_if_asked;
pub use source::Source;
pub(crate) use source::{Digest, Wasm};

/// A component of this size takes seconds to compile.
const SLOW_SIZE: usize = 1 << 20;

/// Is given a sentence as a slow compilation starts. Its answer is dropped when that ends.
pub type Announcer = fn(&str) -> Box<dyn Any>;

static ANNOUNCER: OnceLock<Announcer> = OnceLock::new();

/// Sets who tells the user of slow compilations, for the whole process and once.
pub fn announce_compilations(announcer: Announcer) {
    ANNOUNCER.get_or_init(|| announcer);
}

fn announce(size: usize, confinement: &Confinement) -> Option<Box<dyn Any>> {
    let announcer = ANNOUNCER.get().filter(|_| size >= SLOW_SIZE)?;
    let (what, megabytes) = (confinement.role.noun(), size as f64 / 1e6);
    Some(announcer(&format!("compiling {what} ({megabytes:.0} MB) for its first use")))
}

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
        if let Some(component) = self.cache.get(&key).and_then(|entry| self.map(entry).ok()) {
            return Ok(slot.insert(component).clone());
        }
        let code = match wasm {
            Wasm::Builtin(bytes) => self.engine.precompile_component(bytes)?,
            Wasm::Foreign { bytes, .. } => {
                let _under_way = announce(bytes.len(), confinement);
                child::compile(&self.engine, bytes, confinement)?
            }
        };
        self.cache.put(&key, &code);
        Ok(slot.insert(self.load(&code)?).clone())
    }

    /// Mapped, an entry's code is never copied, and its memory image only where a guest writes.
    #[expect(unsafe_code, reason = "loading native code cannot be checked")]
    fn map(&self, mut entry: File) -> wasmtime::Result<Component> {
        // By its descriptor, so that the file that was checked is the one that runs.
        let path = format!("/dev/fd/{}", entry.as_raw_fd());
        // SAFETY: as in `load`, and the cache never changes an entry in place.
        unsafe { Component::deserialize_file(&self.engine, path) }.or_else(|_| {
            // The cache may be on a file system that is mounted `noexec`.
            let mut code = Vec::new();
            entry.read_to_end(&mut code)?;
            self.load(&code)
        })
    }

    #[expect(unsafe_code, reason = "loading native code cannot be checked")]
    fn load(&self, code: &[u8]) -> wasmtime::Result<Component> {
        // SAFETY: the code is wasmtime's own output. It comes from this process, from a child that
        // runs this program, or from a checksummed file that only this user can have written.
        unsafe { Component::deserialize(&self.engine, code) }
    }
}
