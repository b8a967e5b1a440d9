//! What both packages hold, and where each has it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::notices;
use crate::tools;

/// Where `packaging/esa.service` expects the program.
const LOCAL_PROGRAM: &str = "/usr/local/bin/esa";

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// For `/usr/local`.
    Local,
    /// For `/usr`.
    Debian,
}

pub struct Contents {
    pub version: String,
    /// Without its symbols.
    program: PathBuf,
    man_pages: Vec<PathBuf>,
    notices: String,
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("no folder")?)?;
    fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}

/// A file of the repository.
pub fn source(path: &str) -> Result<String> {
    fs::read_to_string(tools::root().join(path)).with_context(|| format!("cannot read {path}"))
}

/// Whatever the umask and the checkout's modes are.
pub fn set_modes(path: &Path) -> Result<()> {
    let is_program = |name| path.ends_with(name);
    let runs = path.is_dir() || ["bin/esa", "postinst", "prerm"].into_iter().any(is_program);
    fs::set_permissions(path, Permissions::from_mode(if runs { 0o755 } else { 0o644 }))?;
    if path.is_dir() {
        path.read_dir()?.try_for_each(|entry| set_modes(&entry?.path()))?;
    }
    Ok(())
}

impl Contents {
    pub fn gather(esa: &Path, folder: &Path) -> Result<Contents> {
        let (program, man) = (folder.join("esa"), folder.join("man"));
        tools::run(Command::new(esa).arg("man").arg(&man))?;
        let mut strip = Command::new("strip");
        tools::run(strip.args(["--remove-section=.comment", "-o"]).arg(&program).arg(esa))?;
        let said = tools::output(Command::new(esa).arg("--version"))?;
        let version = said.trim().strip_prefix("esa ").context("this is not esa")?.to_owned();
        let has_entry = source("CHANGELOG.md")?.contains(&format!("\n## {version}\n"));
        ensure!(has_entry, "CHANGELOG.md has no heading for {version}");
        Ok(Contents { version, program, man_pages: tools::files(&man)?, notices: notices::all()? })
    }

    pub fn lay_out(&self, prefix: &Path, layout: Layout) -> Result<()> {
        let (program, zsh) = match layout {
            Layout::Local => (LOCAL_PROGRAM, "share/zsh/site-functions/_esa"),
            Layout::Debian => ("/usr/bin/esa", "share/zsh/vendor-completions/_esa"),
        };
        let printed =
            |arguments: &str| tools::output(Command::new(&self.program).args(arguments.split(' ')));
        let unit = source("packaging/esa.service")?.replace(LOCAL_PROGRAM, program);
        for (path, text) in [
            ("lib/systemd/system/esa.service", unit),
            ("lib/sysusers.d/esa.conf", source("packaging/esa.sysusers")?),
            ("share/bash-completion/completions/esa", printed("completions bash")?),
            ("share/fish/vendor_completions.d/esa.fish", printed("completions fish")?),
            (zsh, printed("completions zsh")?),
            ("share/esa/esa.schema.json", printed("schema")?),
            ("share/doc/esa/THIRD-PARTY-NOTICES", self.notices.clone()),
        ] {
            write(&prefix.join(path), text)?;
        }

        let copy = |from: &Path, to: PathBuf| write(&prefix.join(to), fs::read(from)?);
        copy(&self.program, "bin/esa".into())?;
        for page in &self.man_pages {
            copy(page, Path::new("share/man/man1").join(page.file_name().context("no name")?))?;
        }
        let (root, doc) = (tools::root(), Path::new("share/doc/esa"));
        let mut manual = [tools::files(&root.join("docs"))?, tools::files(&root.join("wit"))?];
        manual[0].extend(["README.md", "CHANGELOG.md"].map(|name| root.join(name)));
        if layout == Layout::Local {
            manual[0].extend(["LICENSE-APACHE", "LICENSE-MIT"].map(|name| root.join(name)));
        }
        for file in manual.concat() {
            copy(&file, doc.join(file.strip_prefix(root)?))?;
        }
        copy(&notices::of_the_standard_library()?, doc.join(notices::STANDARD_LIBRARY))?;
        set_modes(prefix)
    }
}
