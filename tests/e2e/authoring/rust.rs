//! From `esa new --lang rust` to a two-way sync, by the commands of the tutorial and the README.

use super::walk::{Walk, blocks};

const TUTORIAL: &str = include_str!("../../../docs/writing-an-adapter.md");
const READING: &str = include_str!("../../../examples/adapters/rust/src/lib.rs");
const TWO_WAY: &str = include_str!("../../../templates/rust/src/lib.rs");

#[test]
fn adapters_are_as_short_as_the_tutorial_says() {
    assert!(READING.lines().count() < 25 && TWO_WAY.lines().count() < 100);
    assert!(blocks(TUTORIAL, "rust").contains(&READING));
}

#[test]
fn a_new_adapter_builds_conforms_and_syncs_both_ways() {
    let Some(walk) = Walk::start(TUTORIAL, &[]) else { return };
    // The versions that are on this machine already.
    walk.project.write("crm/Cargo.lock", include_str!("../../../Cargo.lock"));
    let said = walk.follow(str::to_owned);
    assert!(said.contains("ok. 2 passed") && !said.contains("warning"), "{said}");
    walk.run("cargo fmt --check").exits(0);
    walk.sync_both_ways();

    let (old, panic) =
        ("let paging =", "assert!(self.page_size < 9, \"too many\\na\\nb\\nc\\nd\");");
    let line = 1 + TWO_WAY.lines().position(|line| line.contains(old)).unwrap();
    walk.project.edit("crm/src/lib.rs", old, &format!("{panic} {old}"));
    let crashed =
        walk.run("cargo build --quiet --release --target wasm32-wasip2; esa sync").exits(1);
    crashed.says(&format!("panicked at src/lib.rs:{line}:9: too many"));

    walk.project.edit("crm/src/lib.rs", "visits: Option<i32>", "visits: u64");
    let refused = walk.run("cargo build --quiet --release --target wasm32-wasip2").exits(101);
    refused.says("`u64` cannot be the type of a field").says("visits: u64,");
}
