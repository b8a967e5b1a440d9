//! The `csv` adapter: each CSV file of the granted folder is a structure.
//!
//! Reading goes `block` (text), `split` (rows), `layout` (records), and `habit` spells what is
//! written. All that does not depend on the format is in `esa-adapter-files`.

mod block;
mod cell;
mod charset;
mod habit;
mod header;
mod layout;
mod settings;
mod split;
mod syntax;
#[cfg(test)]
mod tests;

type Csv = esa_adapter_files::Files<layout::Layout>;

esa_sdk::export!(Csv);
