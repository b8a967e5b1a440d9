//! Finds the files of the granted folder, opens them, and words their troubles.

use std::fmt::{self, Display};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::SystemTime;

use esa_sdk::Error;
use esa_sdk::folder::root;

use crate::settings::Parameters;
use crate::{Format, Outcome, Trouble, names};

/// The names of the files in the folder.
pub fn entries() -> Outcome<Vec<String>> {
    let unreadable = |error: io::Error| {
        Trouble::invalid(format!(
            "the folder cannot be listed: {error}. Grant one with \
             allow.dir = {{ path = \"FOLDER\", write = true }}"
        ))
    };
    let mut files = Vec::new();
    for entry in fs::read_dir(root()).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(entry.file_name().into_string());
        }
    }
    Ok(files)
}

/// The stems and names of the files with one of these extensions, in order. None is opened.
pub fn list(extensions: &[&str]) -> Outcome<Vec<(String, String)>> {
    let mut files = Vec::new();
    for name in entries()? {
        let Some((stem, extension)) = name.rsplit_once('.') else { continue };
        let is_known = extensions.iter().any(|known| extension.eq_ignore_ascii_case(known));
        // Such names are what macOS and office programs leave beside a file.
        let is_hidden = name.starts_with('.') || name.starts_with("~$");
        if is_known && !is_hidden && !name.contains(names::is_command) {
            files.push((stem.to_owned(), name));
        }
    }
    files.sort();
    Ok(files)
}

/// The file behind a structure. It is shown as messages name it.
#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    /// Which of its sheets is meant, if it has sheets.
    pub sheet: Option<String>,
    pub structure: String,
    /// The key columns' names, folded.
    pub key: Vec<String>,
    /// The same as they were given.
    pub given_key: Vec<String>,
    /// What its rows are counted in.
    pub unit: &'static str,
}

impl Display for File {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)?;
        self.sheet.iter().try_for_each(|sheet| write!(out, " sheet {sheet:?}"))
    }
}

impl File {
    pub fn new(name: String, structure: String, unit: &'static str) -> File {
        File { name, sheet: None, structure, key: Vec::new(), given_key: Vec::new(), unit }
    }

    /// `listed` is what the folder held earlier in this cycle. Listing it for each structure would take
    /// quadratic time.
    pub fn find<F: Format>(structure: &str, listed: &[File]) -> Outcome<File> {
        let is_it = |file: &File| file.structure == structure;
        let mut files: Vec<File> = listed.iter().filter(|file| is_it(file)).cloned().collect();
        if files.is_empty() || files.iter().any(|file| file.stamp().is_none()) {
            files = F::files()?;
        }
        let mut files = files.into_iter().filter(is_it);
        match (files.next(), files.next()) {
            (Some(file), None) => {
                let settings = Parameters::<F::Options>::read()?.of(structure).clone();
                Ok(File { key: settings.key, given_key: settings.given_key, ..file })
            }
            (Some(one), Some(other)) => Err(Trouble::invalid(format!(
                "{one} and {other} are both the structure {structure:?}. Rename one of them"
            ))),
            (None, _) => Err(Trouble::invalid(format!(
                "no .{} file in the folder that allow.dir grants is the structure {structure:?}",
                F::EXTENSIONS[0]
            ))),
        }
    }

    /// Names one of its rows.
    pub fn place(&self, line: u64) -> String {
        format!("{self} {} {line}", self.unit)
    }

    pub fn path(&self) -> PathBuf {
        root().join(&self.name)
    }

    pub(crate) fn open(&self) -> Outcome<fs::File> {
        fs::File::open(self.path()).map_err(|error| match error.kind() {
            // Some programs save by moving the old file away first.
            ErrorKind::NotFound => Trouble::Changed,
            _ => self.invalid(format!("cannot be opened: {error}")),
        })
    }

    /// The stamp of the file that has this name now.
    pub fn stamp(&self) -> Option<Stamp> {
        fs::metadata(self.path()).ok().as_ref().map(Stamp::of)
    }

    /// `complaint` goes on from the file's name.
    pub fn invalid(&self, complaint: impl Display) -> Trouble {
        Trouble::invalid(format!("{self} {complaint}"))
    }

    /// Words a failure to `verb` the file.
    pub fn failed(&self, verb: &'static str) -> impl Fn(io::Error) -> Trouble {
        move |error| match error.kind() {
            ErrorKind::UnexpectedEof => Trouble::Changed,
            // WASI's streams report a full disk as a plain I/O error.
            _ if verb == "write" => {
                let name = &self.name;
                Error::fatal(format_args!("cannot write {name} (is the disk full?): {error}"))
                    .into()
            }
            _ => Error::fatal(format_args!("cannot {verb} {}: {error}", self.name)).into(),
        }
    }

    /// The two places where a parameter can be set.
    pub fn setting(&self, parameter: &str) -> String {
        let is_bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let quote = if self.structure.chars().all(is_bare) { "" } else { "\"" };
        let structure = &self.structure;
        format!("params.{parameter} (or params.files.{quote}{structure}{quote}.{parameter})")
    }
}

/// What the file system says of a file. Another stamp is a cheap sign of a change. An equal one
/// proves nothing: times have a tick, and not every file system keeps ctime.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub size: u64,
    modified: Option<SystemTime>,
    /// On WASI, the standard library gives ctime under this name.
    created: Option<SystemTime>,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        Stamp {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            created: metadata.created().ok(),
        }
    }
}
