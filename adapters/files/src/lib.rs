//! An adapter for a folder of files that hold rows, with all but the files' [`Format`] filled in.
//!
//! Reading goes `source` (bytes), the format's [`Storage`] (blocks of rows), `page`, `listing`.
//! Writing goes `sheet` (checks), `queue`, `job`, which uses `survey`, `search`, `plan` and `rewrite`.

mod adapter;
mod batch;
mod budget;
pub mod folder;
mod format;
mod job;
pub mod key;
mod keying;
pub mod lines;
mod listing;
pub mod names;
mod page;
mod plan;
mod queue;
mod rewrite;
mod search;
pub mod settings;
mod sheet;
mod source;
mod survey;
mod ticket;
mod trouble;
mod verdict;
mod wanted;

pub use adapter::Files;
pub use budget::Budget;
pub use folder::File;
pub use format::{Format, Guards, MAX_ROW, Reason, RowKind, Storage};
pub use listing::{Cycle, Lister};
pub use names::Columns;
pub use rewrite::{Cells, Edit, Editor};
pub use source::{BLOCK, Digest, Reader, Source};
pub use survey::Survey;
pub use trouble::{Outcome, Trouble};

/// Off WebAssembly only tests run. Their budgets are small, so that a file of a few megabytes takes
/// every path that a large one does.
const IS_TEST: bool = cfg!(not(target_arch = "wasm32"));
