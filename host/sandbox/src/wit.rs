//! The host's bindings to the `esa:adapter` package.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "adapter",
    imports: { "esa:adapter/tcp": async | trappable, default: trappable },
    exports: { default: async },
    with: { "esa:adapter/tcp.connection": crate::network::tcp::Connection },
});

pub use self::esa::adapter::{helper_api, metadata, pages, tcp, types};
pub use self::exports::esa::adapter::esa::Session;

pub mod hooks {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "hooks",
        exports: { default: async },
        with: { "esa:adapter": crate::wit::esa::adapter },
    });

    pub use self::exports::esa::adapter::hook_calls as calls;
}

pub mod processor {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "processor",
        exports: { default: async },
        with: { "esa:adapter": crate::wit::esa::adapter },
    });

    pub use self::exports::esa::adapter::processor_calls as calls;
}
