//! Runs adapters as isolated, limited WebAssembly components.
