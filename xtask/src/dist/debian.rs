//! The Debian package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Compression;
use super::tree::{Contents, Layout, set_modes, source, write};
use crate::tools;

const COPYRIGHT: &str = "\
esa is offered under either of two licences: the Apache License, Version 2.0,
which is in /usr/share/common-licenses/Apache-2.0, or the MIT licence below.
The notices of the libraries in it are in THIRD-PARTY-NOTICES.gz.

";

pub fn is_possible() -> bool {
    Command::new("dpkg-shlibdeps").arg("--version").output().is_ok()
}

/// The format demands an address. Debian's own tools take it from these variables too.
fn maintainer() -> String {
    let given = |variable, usual: &str| std::env::var(variable).unwrap_or(usual.to_owned());
    format!("{} <{}>", given("DEBFULLNAME", "The esa authors"), given("DEBEMAIL", "esa@invalid"))
}

/// The packages of the shared libraries that a program needs, with their versions.
fn libraries(program: &Path, work: &Path) -> Result<String> {
    // It insists on being run in a source package.
    write(&work.join("debian/control"), "Source: esa\n\nPackage: esa\nArchitecture: any\n")?;
    let said =
        tools::output(Command::new("dpkg-shlibdeps").arg("-O").arg(program).current_dir(work))?;
    Ok(said.trim().strip_prefix("shlibs:Depends=").context("no libraries")?.to_owned())
}

pub fn pack(
    contents: &Contents,
    work: &Path,
    folder: &Path,
    compression: Compression,
) -> Result<PathBuf> {
    let root = work.join("root");
    let (doc, control) = (root.join("usr/share/doc/esa"), root.join("DEBIAN"));
    let run = |line: &str| {
        let said = tools::output(Command::new("sh").args(["-c", line]).current_dir(&root));
        said.map(|said| said.trim().to_owned())
    };
    contents.lay_out(&root.join("usr"), Layout::Debian)?;
    // A tilde sorts a pre-release before its release.
    let (version, maintainer) = (contents.version.replace('-', "~"), maintainer());
    write(&doc.join("copyright"), COPYRIGHT.to_owned() + &source("LICENSE-MIT")?)?;
    let entry = format!("esa ({version}) unstable; urgency=medium\n\n  * See NEWS.gz.");
    write(&doc.join("changelog"), format!("{entry}\n\n -- {maintainer}  {}\n", run("date -Ru")?))?;
    fs::rename(doc.join("CHANGELOG.md"), doc.join("NEWS"))?;
    run("cd usr/share && gzip -9n man/man1/* doc/esa/changelog doc/esa/NEWS doc/esa/THIRD-*")?;

    let architecture = run("dpkg --print-architecture")?;
    let fields = source("packaging/debian/control")?
        .replace("$version", &version)
        .replace("$architecture", &architecture)
        .replace("$size", &run("du -sk --apparent-size usr | cut -f1")?)
        .replace("$libraries", &libraries(&root.join("usr/bin/esa"), work)?)
        .replace("$maintainer", &maintainer);
    write(&control.join("control"), fields)?;
    write(&control.join("md5sums"), run("find usr -type f -exec md5sum {} +")? + "\n")?;
    for script in ["postinst", "prerm"] {
        write(&control.join(script), source(&format!("packaging/debian/{script}"))?)?;
    }
    set_modes(&root)?;

    let package = folder.join(format!("esa_{version}_{architecture}.deb"));
    let method = if compression == Compression::Small { "-Zxz" } else { "-Znone" };
    let mut build = Command::new("dpkg-deb");
    tools::output(build.args(["--root-owner-group", method, "--build"]).arg(root).arg(&package))?;
    Ok(package)
}
