//! The short way to an adapter: a struct for its parameters, and one for each structure.

mod adapter;
mod entity;
pub mod kinds;
mod search;

pub use adapter::{Route, Routes, Typed};
pub use entity::Entity;

use crate::{Error, Listing, NewRecord, Parameters, Query, Record, Result, Values};

/// Serves the structure `E`. The implementing struct is read from the parameters at the start of
/// each cycle, and `export!(Api: Contact, Invoice)` makes an adapter of it.
///
/// Only [`list`](Self::list) is required. For writes, mark `E` as `#[esa(writable)]` and implement
/// the three that follow `read`. For anything else, implement [`Adapter`](crate::Adapter) instead.
#[allow(unused_variables)]
#[diagnostic::on_unimplemented(note = "add `impl Source<{E}> for {Self}`, with a `list` method")]
pub trait Source<E: Entity>: Parameters {
    /// The records. Any iterator of `E` makes a [`Listing::complete`], which is always right.
    fn list(&mut self, query: &Query) -> Result<Listing>;

    /// One record as it is now, or [`Error::NotFound`]. Without it, the listing is searched.
    fn read(&mut self, id: &str) -> Result<Record> {
        Err(Error::Unsupported)
    }

    /// Creates a record. It must fail, not overwrite, if the ID is taken.
    fn create(&mut self, new: NewRecord) -> Result<Record> {
        Err(Error::Unsupported)
    }

    /// Sets the given fields and leaves the others; see [`Entity::changed`].
    fn update(&mut self, id: &str, changes: Values) -> Result<Record> {
        Err(Error::Unsupported)
    }

    /// Deletes a record.
    fn delete(&mut self, id: &str) -> Result<()> {
        Err(Error::Unsupported)
    }

    /// The result of a write that a [`Batch`](crate::Batch) or [`Writes`](crate::http::Writes) put
    /// off. Keep those in a field marked `#[esa(skip)]`.
    fn check_delayed(&mut self, token: &str) -> Result<Record> {
        Err(Error::Unsupported)
    }
}
