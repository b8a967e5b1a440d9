//! Fuzzes the sandbox's decoding of pages: `cargo fuzz run --fuzz-dir .fuzz --sanitizer none pages`.
//!
//! It compiles the sandbox's own source files against wit-bindgen's rendering of the interface,
//! whose types have the names that wasmtime's have. That spares it building wasmtime.

#![no_main]
#![expect(dead_code, reason = "the included files decode more than pages")]

mod wit {
    wit_bindgen::generate!({
        path: "../wit",
        inline: "package esa:fuzz; world fuzz { import esa:adapter/pages@0.1.0; }",
        world: "esa:fuzz/fuzz",
        generate_all,
        generate_unused_types: true,
        additional_derives: [arbitrary::Arbitrary],
    });

    pub use esa::adapter::{pages, types};
}

#[path = "../../host/sandbox/src/decode"]
mod decode {
    pub mod oracle;
    pub mod page;
    pub mod record;
}
#[path = "../../host/sandbox/src/text.rs"]
mod text;

libfuzzer_sys::fuzz_target!(|page: wit::pages::Page| {
    decode::oracle::check(page);
});
