//! Runs cargo and other programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

pub fn target() -> Result<PathBuf> {
    // This program is TARGET/debug/examples/xtask.
    Ok(std::env::current_exe()?.ancestors().nth(3).context("no target folder")?.to_owned())
}

pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}

/// What a command that has to succeed prints.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let ran = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(ran.status.success(), "{program} failed:\n{}", String::from_utf8_lossy(&ran.stderr));
    Ok(String::from_utf8(ran.stdout)?)
}

/// The files in a folder and below it, in order.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        found.extend(if path.is_dir() { files(&path)? } else { vec![path] });
    }
    found.sort();
    Ok(found)
}

/// Cargo in the workspace. Building the adapters adds their target if it is missing.
pub fn cargo() -> Result<Command> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    // Build scripts watch these, and would run again each time that cargo is started another way.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    Ok(cargo)
}

/// The binary as the tests build it, so that the demo and the tests share one build.
pub fn build_for_tests() -> Result<PathBuf> {
    run(cargo()?.args(["build", "--workspace", "--locked", "--bin", "esa", "--test", "e2e"]))?;
    Ok(target()?.join("debug/esa"))
}

pub fn build_release() -> Result<PathBuf> {
    run(cargo()?.args(["build", "--release", "--locked", "--bin", "esa"]))?;
    Ok(target()?.join("release/esa"))
}

/// The hooks of `examples/crm` as the tests build them, or else built now.
pub fn example_hooks() -> Result<PathBuf> {
    let guests = target()?.join("guests");
    let hooks = guests.join("wasm32-wasip2/guest/esa_example_hooks.wasm");
    if !hooks.exists() {
        let build = "build --locked --target wasm32-wasip2 --profile guest -p esa-example-hooks";
        run(cargo()?.args(build.split(' ')).arg("--target-dir").arg(guests))?;
    }
    Ok(hooks)
}
