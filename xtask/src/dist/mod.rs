//! Packs a release, as a tarball and a Debian package, and tries both.

mod debian;
mod notices;
mod tree;
mod trial;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::tree::{Contents, Layout};
use crate::tools::{self, cargo};

#[derive(Clone, Copy, PartialEq)]
enum Compression {
    Small,
    Quick,
}

pub fn run(esa: &Path) -> Result<()> {
    let folder = tools::target()?.join("dist");
    fs::create_dir_all(&folder)?;
    for package in pack_and_try(esa, &folder, Compression::Small)? {
        println!("{}", package.display());
    }
    Ok(())
}

/// The same with packages that are thrown away.
pub fn test(esa: &Path) -> Result<()> {
    let folder = tempfile::tempdir_in(tools::target()?)?;
    let count = pack_and_try(esa, folder.path(), Compression::Quick)?.len();
    println!("\nInstalled from each of {count} packages, esa syncs a CSV file.");
    Ok(())
}

fn pack_and_try(esa: &Path, folder: &Path, compression: Compression) -> Result<Vec<PathBuf>> {
    let esa = esa.canonicalize().with_context(|| format!("cannot find {}", esa.display()))?;
    ensure_one_program()?;
    let work = tempfile::tempdir_in(tools::target()?)?;
    let contents = Contents::gather(&esa, &work.path().join("contents"))?;

    let mut packages = vec![tarball(&contents, work.path(), folder, compression)?];
    trial::tarball(&packages[0]).context("the tarball")?;
    if debian::is_possible() {
        let package = packages.push_mut(debian::pack(&contents, work.path(), folder, compression)?);
        trial::debian(package).context("the Debian package")?;
    } else {
        let missing = "it needs dpkg-shlibdeps; on Debian, `apt-get install dpkg-dev`";
        ensure!(std::env::var_os("CI").is_none(), "no Debian package: {missing}");
        eprintln!("SKIPPED the Debian package: {missing}");
    }
    Ok(packages)
}

/// With a second one, `cargo install --git` would have to be told which package is meant.
fn ensure_one_program() -> Result<()> {
    let metadata = tools::output(cargo()?.args(["metadata", "--no-deps", "--format-version=1"]))?;
    let count = metadata.matches(r#""kind":["bin"]"#).count();
    ensure!(count == 1, "the workspace has {count} programs, and may have only esa");
    Ok(())
}

fn tarball(
    contents: &Contents,
    work: &Path,
    folder: &Path,
    compression: Compression,
) -> Result<PathBuf> {
    let (architecture, system) = (std::env::consts::ARCH, std::env::consts::OS);
    let name = format!("esa-{}-{architecture}-{system}", contents.version);
    contents.lay_out(&work.join(&name), Layout::Local)?;
    let (tarball, mut tar) = (folder.join(format!("{name}.tar.gz")), Command::new("tar"));
    let gzip = if compression == Compression::Small { "gzip -9n" } else { "gzip -1" };
    tar.current_dir(work).args(["--owner=root:0", "--group=root:0", "-I", gzip, "-cf"]);
    tar.arg(&tarball);
    // Files only: unpacking a folder would change the mode of the one that is there.
    for file in tools::files(&work.join(name))? {
        tar.arg(file.strip_prefix(work)?);
    }
    tools::run(&mut tar).map(|()| tarball)
}
