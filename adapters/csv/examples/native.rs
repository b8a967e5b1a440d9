//! Lists `people.csv` of the current folder with no sandbox, for the benchmark to compare. It prints the
//! records and the seconds.

// The library is built as a component only, so this takes its modules.
#[path = "../src"]
mod csv {
    pub mod block;
    pub mod cell;
    pub mod charset;
    pub mod habit;
    pub mod header;
    pub mod layout;
    pub mod settings;
    pub mod split;
    pub mod syntax;
}

use std::time::Instant;

use csv::*;
use esa_sdk::{Adapter, Query, Result, testing};

fn main() -> Result<()> {
    testing::set_folder(".");
    let mut adapter: esa_adapter_files::Files<layout::Layout> = testing::start()?;
    let fields = adapter.fields("people", "en")?.into_iter().map(|field| field.name).collect();
    let started = Instant::now();
    let records = testing::count(adapter.list(&Query { fields, ..Query::all("people") })?)?;
    println!("{records} {}", started.elapsed().as_secs_f64());
    Ok(())
}
