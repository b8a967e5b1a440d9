//! Values, schemas, mappings and the traits that esa's crates meet through. Nothing here does I/O.

pub mod adapter;
pub mod change;
pub mod convert;
pub mod fingerprint;
pub mod grants;
pub mod helper;
pub mod hooks;
pub mod limits;
pub mod link;
pub mod mapping;
pub mod metadata;
pub mod names;
pub mod notes;
pub mod page;
pub mod processor;
pub mod record;
pub mod reference;
pub mod report;
pub mod setting;
pub mod state;
pub mod store;
pub mod table;
pub mod tokens;
pub mod value;
