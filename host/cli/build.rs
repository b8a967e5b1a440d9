//! Lists the files that `esa new` writes, for it to embed.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// From the workspace's root. A folder stands for all below it.
const EMBEDDED: &[&str] = &[
    "Cargo.toml",
    "guest-sdk/Cargo.toml",
    "guest-sdk/derive",
    "guest-sdk/src",
    "sdk",
    "templates",
    "wit",
];

/// What tools leave in a checkout.
fn is_litter(name: &str) -> bool {
    ["__pycache__", "node_modules", "target"].contains(&name)
        || (name.starts_with('.') && name != ".gitignore")
        || name.ends_with(".wasm")
}

fn main() -> Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let root = package.ancestors().nth(2).ok_or("esa is outside its workspace")?;
    let mut entries = String::new();
    for path in EMBEDDED.iter().filter(|path| root.join(path).exists()) {
        println!("cargo::rerun-if-changed={}", root.join(path).display());
        list(root, path, &mut entries)?;
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    Ok(fs::write(out.join("embedded.rs"), format!("&[{entries}]"))?)
}

fn list(root: &Path, path: &str, entries: &mut String) -> Result<()> {
    let whole = root.join(path);
    if whole.is_file() {
        return Ok(writeln!(entries, "({path:?}, include_str!({whole:?})),")?);
    }
    let mut names = Vec::new();
    for entry in fs::read_dir(whole)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    let mut kept = names.iter().filter(|name| !is_litter(name));
    kept.try_for_each(|name| list(root, &format!("{path}/{name}"), entries))
}
