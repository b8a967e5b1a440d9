//! Components that were built for a released interface go on working.
//!
//! To release a version, save the files of `wit/` here as one, `world.wit` first. A version that
//! may break old components starts a new series, and removes the files of the old one.

mod promises;

use std::path::{Path, PathBuf};

/// With `world.wit` first, as it names the package.
fn wit_files(folder: &str) -> Vec<String> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wit"));
    paths.sort_by_key(|path| !path.ends_with("world.wit"));
    assert!(!paths.is_empty(), "{folder} has no WIT");
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn broken_promises(released: &str, now: &str) -> Vec<String> {
    let now = promises::of(now);
    let broken = |(item, was): (String, String)| match now.get(&item) {
        Some(is) if *is == was => None,
        Some(is) => Some(format!("{item} has changed\n  was: {was}\n  is:  {is}")),
        None => Some(format!("{item} is gone")),
    };
    promises::of(released).into_iter().filter_map(broken).collect()
}

fn after_edit(old: &str, new: &str) -> Vec<String> {
    let released = include_str!("0.1.0.wit");
    assert!(released.contains(old), "{old}");
    broken_promises(released, &released.replace(old, new))
}

#[test]
fn no_released_item_has_changed() {
    let now = wit_files("../../wit").concat();
    for released in wit_files("tests/released") {
        let broken = broken_promises(&released, &now);
        assert!(broken.is_empty(), "this breaks released components:\n{}", broken.join("\n"));
    }
}

#[test]
fn a_change_that_breaks_old_components_is_named() {
    for (old, new, words) in [
        ("after-ms: u32", "after-ms: u64", "types.delay has changed"),
        ("dry-run: bool,", "dry-run: bool, locale: string,", "esa.session has changed"),
        ("fatal(string),", "fatal(string), other,", "types.error has changed"),
        ("local,\n        remote,", "remote, local,", "hook-calls.side has changed"),
        ("sync-actions,", "scheduled,", "metadata.run-modes has changed"),
        ("type control-time = s64", "type control-time = u64", "types.control-time has changed"),
        ("read: func(most: u32)", "read: func(least: u32)", "connection.read has changed"),
        ("-> option<list<u8>>;", "-> option<string>;", "helper-api.get-state has changed"),
        ("start-sync: func();", "start-sync: async func();", "helper-api.start-sync has changed"),
        ("start-sync: func();", "", "helper-api.start-sync is gone"),
        ("    release:", "ping: func(); release:", "the functions of esa has changed"),
        ("export esa;", "export esa; export hook-calls;", "adapter's exports has changed"),
        ("import tcp;", "import types;", "adapter's import esa:adapter/tcp is gone"),
        ("adapter@0.1.0", "adapter@0.2.0", "the package has changed"),
    ] {
        let broken = after_edit(old, new).join("\n");
        assert!(broken.contains(words), "{new:?} gave {broken:?}");
    }
}

#[test]
fn an_addition_that_old_components_survive_passes() {
    for (old, new) in [
        ("adapter@0.1.0", "adapter@0.1.1"),
        ("start-sync: func();", "start-sync: func(); /// New.\n pause: func(ms: u32);"),
        ("record delay {", "record pause { ms: u32 } record delay {"),
        ("world adapter {", "interface mail { send: func(); } world adapter { import mail;"),
        ("world hooks {", "world reader { export esa; } world hooks {"),
    ] {
        assert_eq!(after_edit(old, new), Vec::<String>::new(), "{new}");
    }
}
