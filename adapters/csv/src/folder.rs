//! Finds the CSV files of the granted folder, opens them, and words their troubles.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::SystemTime;

use esa_sdk::Error;
use esa_sdk::folder::root;

use crate::names;
use crate::settings::{Parameters, Settings};
use crate::trouble::{Outcome, Trouble};

/// The structures and their files' names, in order. No file is opened.
pub fn list() -> Outcome<Vec<(String, String)>> {
    let unreadable = |error: io::Error| {
        Trouble::invalid(format!(
            "the folder of CSV files cannot be listed: {error}. Grant one with \
             allow.dir = {{ path = \"FOLDER\", write = true }}"
        ))
    };
    let mut files = Vec::new();
    for entry in fs::read_dir(root()).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let Ok(name) = entry.file_name().into_string() else { continue };
        let Some((stem, extension)) = name.rsplit_once('.') else { continue };
        let is_csv = ["csv", "tsv"].iter().any(|known| extension.eq_ignore_ascii_case(known));
        // Such names are what macOS and office programs leave beside a file.
        let is_hidden = name.starts_with('.') || name.starts_with("~$");
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_csv && !is_hidden && !is_folder && !name.contains(names::is_command) {
            files.push((stem.to_owned(), name));
        }
    }
    files.sort();
    Ok(files)
}

/// The file behind a structure.
#[derive(Clone, Debug)]
pub struct CsvFile {
    pub name: String,
    pub structure: String,
    pub settings: Settings,
}

impl CsvFile {
    pub fn find(structure: &str) -> Outcome<CsvFile> {
        let mut names = list()?.into_iter().filter(|(stem, _)| stem == structure);
        match (names.next(), names.next()) {
            (Some((structure, name)), None) => {
                let settings = Parameters::read()?.of(&structure).clone();
                Ok(CsvFile { name, structure, settings })
            }
            (Some((_, one)), Some((_, other))) => Err(Trouble::invalid(format!(
                "{one} and {other} are both the structure {structure:?}. Rename one of them"
            ))),
            (None, _) => Err(Trouble::invalid(format!(
                "there is no {structure}.csv in the folder that allow.dir grants"
            ))),
        }
    }

    pub fn path(&self) -> PathBuf {
        root().join(&self.name)
    }

    pub fn open(&self) -> Outcome<File> {
        File::open(self.path()).map_err(|error| match error.kind() {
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
        Trouble::invalid(format!("{} {complaint}", self.name))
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
