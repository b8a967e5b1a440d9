//! The host's bindings to the `esa:adapter` package.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "adapter",
    imports: { "esa:adapter/tcp": async | trappable, default: trappable },
    exports: { default: async },
    with: { "esa:adapter/tcp.connection": crate::network::tcp::Connection },
});

pub use self::esa::adapter::{helper_api, metadata, pages, tcp, types};
pub use self::exports::esa::adapter::esa::{Guest, Session};
