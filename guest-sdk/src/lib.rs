//! Write an `esa` adapter in Rust, as a `cdylib` for `wasm32-wasip2`. `esa new` starts one.
//!
//! The short way is to derive [`Entity`](trait@Entity) for each structure and
//! [`Parameters`](trait@Parameters) for the settings, and to implement [`Source`]. For the whole
//! interface, implement [`Adapter`]. Either way, name the type in [`export!`].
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
//! A panic stops the instance. Its message and source line go to standard error, and the run fails
//! with them.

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
mod typed;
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
pub use esa_derive::{Entity, Parameters};
pub use listing::{Deletions, Entry, Listing, Pager};
pub use page::{PageBuilder, TextColumn};
pub use params::Parameters;
pub use record::{NewRecord, Record, Values};
pub use typed::kinds::{self, FieldType, KeyType};
pub use typed::{Entity, Source, Typed};
#[doc(hidden)]
pub use typed::{Route, Routes};
pub use value::Value;

#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-an-adapter.md")]
struct Manual;

/// Names the component's adapter. Off WebAssembly it only checks the type.
///
/// `export!(Api: Contact, Invoice)` takes a [`Source`] of these entities, and `export!(Api)` a type
/// that implements [`Adapter`] and [`Default`].
#[macro_export]
macro_rules! export {
    ($sources:ty: $($entity:ty),+ $(,)?) => {
        impl $crate::Routes for $sources {
            fn routes() -> ::std::vec::Vec<$crate::Route<Self>> {
                ::std::vec![$($crate::Route::of::<$entity>()),+]
            }
        }
        $crate::export!($crate::Typed<$sources>);
    };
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
