//! Values, schemas, mappings and the traits that esa's crates meet through. Nothing here does I/O.

pub mod adapter;
pub mod grants;
pub mod helper;
pub mod limits;
pub mod metadata;
pub mod page;
pub mod record;
pub mod setting;
pub mod value;
