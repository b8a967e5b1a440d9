//! The host's bindings to the `esa:adapter` package.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "adapter",
    imports: { default: trappable },
    exports: { default: async },
});

pub use self::esa::adapter::{helper_api, metadata, pages, types};
pub use self::exports::esa::adapter::esa::{Guest, Session};
