//! Compiles the guest crates to components, for `lib.rs` to embed.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TARGET: &str = "wasm32-wasip2";

/// A package and its folder in the workspace.
type Guest = (&'static str, &'static str);

const SHIPPED: &[Guest] = &[
    ("esa-adapter-carddav", "adapters/carddav"),
    ("esa-adapter-csv", "adapters/csv"),
    ("esa-adapter-github", "adapters/github"),
    ("esa-adapter-jsonl", "adapters/jsonl"),
    ("esa-adapter-ldap", "adapters/ldap"),
    ("esa-adapter-postgres", "adapters/postgres"),
    ("esa-adapter-rest", "adapters/rest"),
    ("esa-adapter-sample", "adapters/sample"),
    ("esa-adapter-xlsx", "adapters/xlsx"),
    ("esa-hostile", "tests/hostile"),
];

/// Built by a command of their own, so that their dependencies' features stay out of the others.
const FOR_TESTS: &[Guest] = &[
    ("esa-broken", "tests/broken"),
    ("esa-example-adapter", "examples/adapters/rust"),
    ("esa-example-hooks", "examples/crm/hooks"),
];

fn main() -> ExitCode {
    match build_all() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn build_all() -> Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let root = package.ancestors().nth(2).ok_or("esa-builtin is outside its workspace")?;
    for shared in ["Cargo.toml", "Cargo.lock", "wit", "guest-sdk/Cargo.toml", "guest-sdk/src"] {
        watch(&root.join(shared));
    }
    watch(&root.join("guest-sdk/derive"));
    watch(&root.join("adapters/files"));
    println!("cargo::rerun-if-env-changed=ESA_GUEST_TARGET_DIR");
    let sysroot = sysroot()?;
    ensure_target(&sysroot)?;
    build(root, &sysroot, SHIPPED)?;
    if env::var_os("CARGO_FEATURE_TEST_GUESTS").is_some() {
        build(root, &sysroot, FOR_TESTS)?;
    }
    Ok(())
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn sysroot() -> Result<PathBuf> {
    let printed = Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]).output()?;
    Ok(String::from_utf8(printed.stdout)?.trim().into())
}

fn ensure_target(sysroot: &Path) -> Result<()> {
    let libraries = sysroot.join("lib/rustlib").join(TARGET);
    if !libraries.exists() {
        // Whether this worked shows in the folder; rustup itself may be missing.
        let _ = Command::new("rustup").args(["target", "add", TARGET]).status();
    }
    if !libraries.exists() {
        let advice = format!("run `rustup target add {TARGET}`");
        return Err(format!("the built-in adapters need the {TARGET} target: {advice}").into());
    }
    Ok(())
}

fn build(root: &Path, sysroot: &Path, guests: &[Guest]) -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target_dir = env::var_os("ESA_GUEST_TARGET_DIR").map_or(out.join("guests"), PathBuf::from);
    let target_dir = root.join(target_dir);

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["build", "--locked", "--target", TARGET, "--profile", "guest"]);
    cargo.arg("--target-dir").arg(&target_dir);
    if env::var("PROFILE")? == "debug" {
        // Optimising each guest as a whole takes minutes, which tests need not wait for.
        cargo.args([
            "--config",
            "profile.guest.lto='off'",
            "--config",
            "profile.guest.codegen-units=16",
        ]);
    }
    for (package, folder) in guests {
        cargo.args(["--package", package]);
        watch(&root.join(folder).join("Cargo.toml"));
        watch(&root.join(folder).join("src"));
    }
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(concerns_the_host_build) {
            cargo.env_remove(name);
        }
    }
    // A shared build folder would be locked by the cargo that is waiting for this script.
    cargo.env("CARGO_BUILD_BUILD_DIR", &target_dir);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", rustflags(root, sysroot).join("\x1f"));
    if !cargo.status()?.success() {
        return Err("the guest components did not build".into());
    }

    for (package, _) in guests {
        let file = format!("{}.wasm", package.replace('-', "_"));
        fs::copy(target_dir.join(TARGET).join("guest").join(&file), out.join(&file))?;
    }
    Ok(())
}

fn concerns_the_host_build(variable: &str) -> bool {
    let prefixes = ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_PROFILE_", "CLIPPY_"];
    prefixes.iter().any(|prefix| variable.starts_with(prefix))
        || ["RUSTFLAGS", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"].contains(&variable)
}

/// Panic messages hold source paths, which must not be those of the building machine.
fn rustflags(root: &Path, sysroot: &Path) -> Vec<String> {
    let default_home = || env::home_dir().map(|home| home.join(".cargo"));
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(default_home);
    let registries = cargo_home.iter().flat_map(|home| fs::read_dir(home.join("registry/src")));
    let mut renamed: Vec<(PathBuf, &str)> =
        cargo_home.iter().map(|home| (home.clone(), "cargo")).collect();
    let mut sources: Vec<PathBuf> = registries.flatten().flatten().map(|dir| dir.path()).collect();
    sources.sort();
    // The last match wins, so the longer prefixes come later.
    renamed.extend(sources.into_iter().map(|source| (source, "crates")));
    renamed.extend([(sysroot.to_owned(), "rust"), (root.to_owned(), "esa")]);

    let remap = |(from, to): (PathBuf, _)| format!("--remap-path-prefix={}={to}", from.display());
    renamed.into_iter().map(remap).chain(["-Ctarget-feature=+simd128".to_owned()]).collect()
}
