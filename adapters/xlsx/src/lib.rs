//! The `xlsx` adapter: each sheet of the granted folder's workbooks is a structure.
//!
//! Reading goes `package` (zip members), `pieces` (runs of XML), `grid` (cells as written), `book`
//! (their values), `scan` (blocks), `layout` (records). `write` makes the edited copy. All that does
//! not depend on the format is in `esa-adapter-files`.

mod area;
mod block;
mod book;
mod fault;
mod formula;
mod grid;
mod header;
mod layout;
mod look;
mod merges;
mod package;
mod pieces;
mod scan;
mod serial;
mod strings;
mod styles;
#[cfg(test)]
mod tests;
mod totals;
mod workbook;
mod write;
mod xml;

type Xlsx = esa_adapter_files::Files<layout::Layout>;

esa_sdk::export!(Xlsx);
