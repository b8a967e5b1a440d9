//! The `esa:adapter` package as wit-bindgen renders it, one module for each interface. An adapter
//! needs none of it; with [`export_raw!`](crate::export_raw) a component can answer whatever it likes.

pub use generated::esa::adapter::{helper_api, metadata, pages, types};
pub use generated::exports::esa::adapter::esa;

#[doc(hidden)]
#[allow(unsafe_code, clippy::too_many_arguments)]
pub mod generated {
    wit_bindgen::generate!({
        path: "../wit",
        world: "adapter",
        additional_derives: [PartialEq],
        additional_type_attributes: {
            "esa:adapter/pages@0.1.0/texts": [#[derive(Default)]],
            "esa:adapter/pages@0.1.0/blobs": [#[derive(Default)]],
        },
        pub_export_macro: true,
    });
}
