//! Servers that `.ci/run` installs under `target/tools`: finding one, and waiting until it answers.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::process::Home;

/// A program in this folder of `target/tools`, or on the path. Without it the tests say that they
/// are skipped, or in CI fail.
pub fn find(folder: &str, program: &str, install: &str) -> Option<PathBuf> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools").join(folder);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [own].into_iter().chain(std::env::split_paths(&path));
    let found = folders.filter_map(|folder| folder.join(program).canonicalize().ok()).next();
    let found = found.with_context(|| format!("{program} is not installed; run `{install}`"));
    crate::unless_skipped(program, found)
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// Repeats a call until the server in this folder is up.
pub fn patiently<T>(home: &Home, call: impl Fn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match call() {
            Err(_) if started.elapsed() < Duration::from_secs(300) => {
                std::thread::sleep(Duration::from_millis(100));
            }
            result => {
                let log = || std::fs::read_to_string(home.path().join("log")).unwrap_or_default();
                return result.with_context(log);
            }
        }
    }
}
