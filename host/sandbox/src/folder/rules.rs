//! Decides by name what a folder grant covers, and words the line that would cover more.

use std::path::{Path, PathBuf};

use esa_model::grants::DirGrant;
use esa_model::setting::SettingError;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::Intent;
use super::protected::Protected;
use crate::Confinement;

const TEMPORARY_PREFIX: &str = ".esa-tmp-";

pub(crate) struct Rules {
    /// Absolute, and free of links.
    pub(super) root: PathBuf,
    pub(super) grant: DirGrant,
    pub(super) protected: Protected,
    patterns: Option<Patterns>,
}

struct Patterns {
    files: GlobSet,
    /// The directories on the way to those files.
    directories: GlobSet,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Entry {
    File,
    Directory,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Refusal {
    Outside,
    Unmatched,
    Protected,
    ReadOnly,
    DryRun,
    Special,
    Link,
    Temporary,
    Immovable,
}

impl Refusal {
    /// Follows the path in a denial.
    pub fn reason(self) -> &'static str {
        match self {
            Refusal::Unmatched | Refusal::ReadOnly => "",
            Refusal::Outside => ", which leads out of the granted folder",
            Refusal::Protected => ", which no grant exposes",
            Refusal::DryRun => " in a dry run",
            Refusal::Special => ", which is not a regular file",
            Refusal::Link => " as a link",
            Refusal::Temporary => ", a temporary file that it did not make",
            Refusal::Immovable => ", a folder that must stay where it is",
        }
    }
}

pub(super) fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().map(|name| name.to_string_lossy().to_lowercase());
    name.is_some_and(|name| name.starts_with(TEMPORARY_PREFIX))
}

pub(super) fn temporary_name(ending: &str) -> String {
    format!("{TEMPORARY_PREFIX}{ending}")
}

impl Rules {
    pub fn prepare(confinement: &Confinement) -> Result<Option<Rules>, SettingError> {
        let Some(grant) = confinement.grants.dir.clone() else { return Ok(None) };
        let wrong = |message| confinement.wrong(&["allow", "dir"], message);
        let (base, name) = (super::or_dot(&confinement.base), grant.path.display());
        let root = base.join(&grant.path).canonicalize();
        let root = root.map_err(|why| wrong(format!("cannot open the folder `{name}`: {why}")))?;
        if !root.is_dir() {
            let advice = "grant its folder, and name the file in `files`";
            return Err(wrong(format!("`{name}` is not a folder; {advice}")));
        }
        if grant.files.is_none() && base.canonicalize().is_ok_and(|base| base.starts_with(&root)) {
            return Err(wrong(format!(
                "the folder `{name}` holds the configuration, so the grant must name its files: \
                 add a list such as `files = [\"*.csv\"]`"
            )));
        }
        let protected = Protected::new(confinement.protected.iter().map(|path| base.join(path)));
        if protected.covers(&root) {
            return Err(wrong(format!("the folder `{name}` is esa's own, and cannot be granted")));
        }
        let patterns = grant.files.as_deref().map(Patterns::new).transpose();
        let patterns =
            patterns.map_err(|why| confinement.wrong(&["allow", "dir", "files"], why))?;
        Ok(Some(Rules { root, grant, protected, patterns }))
    }

    pub(super) fn check(&self, path: &Path, entry: Entry, writable: bool) -> Result<(), Refusal> {
        if self.protected.covers(&self.root.join(path)) {
            return Err(Refusal::Protected);
        }
        let Some(patterns) = &self.patterns else { return Ok(()) };
        let is_directory = |path: &Path| path == "" || patterns.directories.is_match(fold(path));
        let allowed = match entry {
            Entry::Directory => is_directory(path),
            // Without `write` the name is still known, so that the denial asks for `write`.
            Entry::File if is_temporary(path) => {
                return match path.parent().is_some_and(is_directory) {
                    true if writable => Ok(()),
                    true if self.grant.write => Err(Refusal::DryRun),
                    true => Err(Refusal::ReadOnly),
                    false => Err(Refusal::Unmatched),
                };
            }
            Entry::File => patterns.files.is_match(fold(path)),
        };
        if allowed { Ok(()) } else { Err(Refusal::Unmatched) }
    }

    pub(super) fn remedy(&self, path: &Path, intent: Intent, refusal: Refusal) -> Option<String> {
        let mut wider = self.grant.clone();
        match refusal {
            Refusal::ReadOnly => wider.write = true,
            Refusal::Unmatched => {
                let name = globset::escape(&path.to_string_lossy());
                let is_directory = intent == Intent::MakeDirectory || self.root.join(path).is_dir();
                wider
                    .files
                    .get_or_insert_default()
                    .push(name + if is_directory { "/*" } else { "" });
                wider.write |= intent != Intent::Read;
            }
            _ => return None,
        }
        Some(format!("allow.dir = {wider}"))
    }
}

/// Globs ignore the case of ASCII letters only.
fn fold(path: &Path) -> String {
    path.to_string_lossy().to_lowercase()
}

impl Patterns {
    fn new(patterns: &[String]) -> Result<Self, String> {
        let (mut files, mut directories) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        let glob = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).build();
        for given in patterns {
            let pattern = given.trim_start_matches("./").to_lowercase();
            if pattern.split('/').any(|part| ["", ".."].contains(&part)) {
                return Err(format!(
                    "`{given}` must name files inside the folder, as `*.csv` does"
                ));
            }
            files.add(glob(&pattern).map_err(|error| format!("`{given}`: {}", error.kind()))?);
            let parents = pattern.match_indices('/').map(|(end, _)| &pattern[..end]);
            for parent in parents.chain(pattern.ends_with("**").then_some(pattern.as_str())) {
                directories.add(glob(parent).map_err(|_| {
                    format!(
                        "`{given}` has a `/` inside brackets; write one pattern for each folder"
                    )
                })?);
            }
        }
        let build = |set: GlobSetBuilder| set.build().map_err(|error| error.to_string());
        Ok(Patterns { files: build(files)?, directories: build(directories)? })
    }
}
