//! Real database servers for tests and benchmarks, in temporary folders and on loopback.

pub mod browser;
mod client;
mod console;
mod daemon;
pub mod gitea;
pub mod json_server;
mod openpyxl;
mod people;
mod process;
pub mod radicale;
mod server;
pub mod slapd;
mod tool;
pub mod web;

use std::io::Write;
use std::sync::OnceLock;

pub use client::Client;
pub use console::Session;
pub use daemon::{Daemon, Response, until};
pub use openpyxl::Openpyxl;
pub use people::People;
pub use server::{Database, Durability, PASSWORD, Server};

/// What was found. If a peer is missing it says so and gives none, or in CI fails.
pub fn unless_skipped<T>(peer: &str, found: anyhow::Result<T>) -> Option<T> {
    if let Err(missing) = &found {
        assert!(std::env::var_os("CI").is_none(), "{missing}");
        // Not `eprintln`, which a passing test would swallow.
        let _ = writeln!(std::io::stderr(), "SKIPPED the tests on {peer}: {missing}");
    }
    found.ok()
}

/// A server of the caller's own. Without PostgreSQL and PgBouncer it says so and gives none, or in CI
/// fails.
pub fn own() -> Option<Server> {
    unless_skipped("PostgreSQL", process::programs())?;
    Some(Server::start(Durability::UntilPowerFails).expect("cannot start PostgreSQL"))
}

/// A new database on the server that all tests of this process share.
pub fn database() -> Option<Database> {
    static SHARED: OnceLock<Option<Server>> = OnceLock::new();
    Some(SHARED.get_or_init(own).as_ref()?.database().expect("cannot create a database"))
}

/// Python with openpyxl. Without it this says so and gives none, or in CI fails.
pub fn openpyxl() -> Option<Openpyxl> {
    unless_skipped("workbooks", Openpyxl::find())
}
