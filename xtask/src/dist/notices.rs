//! The licences of the crates that are linked into esa and its adapters, which ask to go with a binary.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;

use crate::tools::{self, cargo};

pub const STANDARD_LIBRARY: &str = "COPYRIGHT-library.html";
const FILE_NAMES: [&str; 6] = ["licence", "license", "unlicense", "copying", "copyright", "notice"];
const GUESTS: &str = "--target wasm32-wasip2 --package esa-adapter-* --package esa-hostile";

const HEAD: &str = "\
The program esa and the adapters inside it contain the crates below, and Rust's
standard library, whose notices are in COPYRIGHT-library.html. The adapters also
contain parts of wasi-libc (Apache-2.0 WITH LLVM-exception OR Apache-2.0 OR MIT),
which derives from musl (MIT), cloudlibc (BSD-2-Clause) and dlmalloc (CC0-1.0).
SQLite is in the public domain.

After the list come the crates' licence files, each text once.

";

pub fn of_the_standard_library() -> Result<PathBuf> {
    let sysroot = tools::output(Command::new("rustc").args(["--print", "sysroot"]))?;
    let file = Path::new(sysroot.trim()).join("share/doc/rust").join(STANDARD_LIBRARY);
    ensure!(file.exists(), "there is no {}; use a toolchain from rustup", file.display());
    Ok(file)
}

/// Each as `NAME vVERSION`.
fn linked(selection: &str) -> Result<BTreeSet<String>> {
    let tree = "tree --locked --edges normal,no-proc-macro --prefix none";
    let lines = tools::output(cargo()?.args(tree.split(' ')).args(selection.split(' ')))?;
    Ok(lines.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect())
}

pub fn all() -> Result<String> {
    let linked = &linked("--package esa")? | &linked(GUESTS)?;
    let metadata = "metadata --locked --format-version 1 \
        --filter-platform host-tuple --filter-platform wasm32-wasip2";
    let metadata: Json = tools::output(cargo()?.args(metadata.split(' ')))?.parse()?;
    let (mut notices, mut texts) = (HEAD.to_owned(), BTreeMap::<String, BTreeSet<String>>::new());
    let (mut licensed, mut bare) = (BTreeSet::new(), Vec::new());
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let text = |key: &str| package[key].as_str().unwrap_or_default();
        let name = format!("{} v{}", text("name"), text("version"));
        if package["source"].is_null() || !linked.contains(&name) {
            continue;
        }
        let mut files = tools::files(&Path::new(text("manifest_path")).with_file_name(""))?;
        files.retain(|file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            FILE_NAMES.iter().any(|start| name.starts_with(start)) && !name.ends_with(".rs")
        });
        // Apache's text names no holder, and other crates bring it.
        if !files.is_empty() {
            licensed.extend(package["repository"].as_str());
        } else if !text("license").contains("Apache-2.0") {
            bare.push((name.clone(), text("repository")));
        }
        notices += &format!("{name}: {}\n", text("license"));
        for file in files {
            let text = String::from_utf8_lossy(&fs::read(file)?).trim().replace("\r\n", "\n");
            texts.entry(text).or_default().insert(name.clone());
        }
    }
    for (name, repository) in bare {
        let is_covered = licensed.contains(repository);
        ensure!(is_covered, "{name} has no licence file, nor has another crate of its repository");
    }
    for (text, names) in texts {
        let (rule, names) = ("=".repeat(79), Vec::from_iter(names).join("\n"));
        notices += &format!("\n{rule}\n{names}\n{rule}\n\n{text}\n");
    }
    Ok(notices)
}
