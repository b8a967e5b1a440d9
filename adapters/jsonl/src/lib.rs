//! The `jsonl` adapter: each JSON Lines file of the granted folder is a structure.
//!
//! `census` finds a file's fields, `block` its objects, and `layout` the records that they are.
//! `syntax` spells what is written. All that does not depend on the format is in `esa-adapter-files`.

mod block;
mod census;
mod layout;
mod settings;
mod syntax;
#[cfg(test)]
mod tests;

type Jsonl = esa_adapter_files::Files<layout::Layout>;

esa_sdk::export!(Jsonl);
