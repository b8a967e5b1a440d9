//! The calling system's cross-references and latches. An `object` is a table that the system pushes
//! to, or any name of the adapter's own. These need the host, so they exist only on WebAssembly.

use crate::Result;
use crate::helper::{host, refused};

/// Gives an ID a canonical key, which is generated unless it is given, and answers with the key.
pub fn create(object: &str, id: &str, key: Option<&str>) -> Result<String> {
    host::create_xref(object, id, key).map_err(|error| refused("create-xref", object, error))
}

/// Ties an ID to a canonical key.
pub fn insert(object: &str, id: &str, key: &str) -> Result<()> {
    host::insert_xref(object, id, key).map_err(|error| refused("insert-xref", object, error))
}

/// An ID's canonical key.
pub fn canonical_key(object: &str, id: &str) -> Result<Option<String>> {
    host::get_canonical_key(object, id).map_err(|error| refused("get-canonical-key", object, error))
}

/// A canonical key's ID.
pub fn native_id(object: &str, key: &str) -> Result<Option<String>> {
    host::get_native_id(object, key).map_err(|error| refused("get-native-id", object, error))
}

/// Deletes one cross-reference.
pub fn delete(object: &str, key: &str) -> Result<()> {
    host::delete_xref(object, key).map_err(|error| refused("delete-xref", object, error))
}

/// Deletes all of this system's cross-references for an object.
pub fn delete_by_object(object: &str) -> Result<()> {
    host::delete_by_object(object).map_err(|error| refused("delete-by-object", object, error))
}

/// Keeps a row from being pushed to this system.
pub fn close_latch(object: &str, key: &str) -> Result<()> {
    host::close_latch(object, key).map_err(|error| refused("close-latch", object, error))
}

/// Lets it be pushed again.
pub fn open_latch(object: &str, key: &str) -> Result<()> {
    host::open_latch(object, key).map_err(|error| refused("open-latch", object, error))
}

/// A latch that was never closed is open.
pub fn is_latch_closed(object: &str, key: &str) -> Result<bool> {
    host::is_latch_closed(object, key).map_err(|error| refused("is-latch-closed", object, error))
}
