//! Write an `esa` adapter in Rust: implement [`Adapter`], name the type in [`export!`], and build a
//! `cdylib` for `wasm32-wasip2`.
//!
//! ```
//! use esa_sdk::{Adapter, Error, Field, Kind, Listing, Query, Record, Result, Structure};
//!
//! #[derive(Default)]
//! struct Colours;
//!
//! fn colours() -> impl Iterator<Item = Record> {
//!     let all = [("f00", "red"), ("00f", "blue")];
//!     all.into_iter().map(|(id, name)| Record::new(id).with("name", name))
//! }
//!
//! impl Adapter for Colours {
//!     fn structures(&mut self, _locale: &str) -> Result<Vec<Structure>> {
//!         Ok(vec![Structure::new("colours")])
//!     }
//!     fn fields(&mut self, _structure: &str, _locale: &str) -> Result<Vec<Field>> {
//!         Ok(vec![Field::new("name", Kind::Text)])
//!     }
//!     fn list(&mut self, _query: &Query) -> Result<Listing> {
//!         Ok(Listing::complete(colours()))
//!     }
//!     fn read(&mut self, _structure: &str, id: &str) -> Result<Record> {
//!         colours().find(|record| record.id == id).ok_or(Error::NotFound)
//!     }
//! }
//!
//! esa_sdk::export!(Colours);
//!
//! // Off WebAssembly the same code runs in ordinary tests.
//! let listed = esa_sdk::testing::list(&mut Colours, &Query::all("colours"))?;
//! assert_eq!(listed.records[1].values.text("name"), Some("blue"));
//! # Ok::<(), Error>(())
//! ```
//!
//! A panic stops the instance. Its message and source line go to standard error, which the host logs.

mod adapter;
mod batch;
pub mod bindings;
mod component;
mod cursors;
mod error;
pub mod folder;
pub mod helper;
pub mod hooks;
pub mod http;
mod items;
pub mod json;
mod listing;
mod metadata;
mod page;
pub mod params;
pub mod processor;
mod record;
pub mod tcp;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod value;
#[cfg(target_arch = "wasm32")]
pub mod xref;

pub use adapter::{Adapter, read_and_merge};
pub use batch::{Batch, Write};
pub use bindings::esa::Session;
pub use bindings::metadata::{
    Collection, Field, Operations, Parameter, ParameterKind, ParameterValue, Relation, RunModes,
    Structure,
};
pub use bindings::pages::{Checkpoint, ListingEnd, Query, Reject, Scope};
pub use bindings::types::{ControlTime, Error, Kind, Problem, Revision};
pub use component::Component;
pub use error::{Context, Result};
pub use listing::{Deletions, Entry, Listing, Pager};
pub use page::{PageBuilder, TextColumn};
pub use record::{NewRecord, Record, Values};
pub use value::Value;

#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-an-adapter.md")]
struct Manual;

/// Makes a type that implements [`Adapter`] and [`Default`] the component's adapter. Off WebAssembly
/// it only checks the type.
#[macro_export]
macro_rules! export {
    ($adapter:ty) => {
        $crate::export_raw!($crate::Component<$adapter>);
    };
}

/// Exports a type that implements [`bindings::esa::Guest`] by itself, without the SDK's care.
#[macro_export]
macro_rules! export_raw {
    ($guest:ty) => {
        #[allow(unsafe_code)]
        const _: () = {
            type Exported = $guest;
            #[cfg(target_arch = "wasm32")]
            $crate::bindings::generated::export!(Exported with_types_in $crate::bindings::generated);
            #[cfg(not(target_arch = "wasm32"))]
            let _ = <Exported as $crate::bindings::esa::Guest>::release;
        };
    };
}
