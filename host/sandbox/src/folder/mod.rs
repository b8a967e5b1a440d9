//! The folder grant: `wasi:filesystem` over one folder, narrowed by patterns and a quota.
//!
//! Every path goes through [`Folder::reach`], which resolves it and applies the [`Rules`]. All
//! access then goes through cap-std, which keeps it inside the folder even if links change
//! meanwhile. Files are read and written on the guest's own thread; only regular files are ever
//! opened, so nothing waits for another process.

mod bindings;
mod change;
mod descriptors;
mod protected;
mod quota;
mod replace;
mod rules;
mod streams;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use esa_model::adapter::Access;
use rustix::fs::OFlags;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use crate::ledger::Ledger;
pub(crate) use bindings::link;
use quota::Quota;
pub(crate) use rules::Rules;
use rules::{Entry, Refusal};

const MOST_LINKS: usize = 16;
const PATH_LENGTH: usize = 4096;

/// One instance's view of its folder. Paths are relative to the folder.
pub(crate) struct Folder {
    root: Dir,
    rules: Arc<Rules>,
    access: Access,
    ledger: Arc<Ledger>,
    quota: Arc<Quota>,
    /// The path of each open directory, by its handle.
    directories: HashMap<u32, PathBuf>,
    /// The temporary files that this instance made. Holding one open keeps its identity unique.
    temporaries: HashMap<PathBuf, Arc<File>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Intent {
    Read,
    Write,
    MakeDirectory,
}

/// A path that the rules allow, free of links, and what is there now.
struct Place {
    path: PathBuf,
    found: Option<Metadata>,
}

impl Folder {
    pub fn open(rules: Arc<Rules>, access: Access, ledger: Arc<Ledger>) -> anyhow::Result<Self> {
        let root = Dir::open_ambient_dir(&rules.root, cap_std::ambient_authority())
            .with_context(|| format!("cannot open the folder {}", rules.root.display()))?;
        let quota = Quota::new(ledger.clone());
        let (directories, temporaries) = Default::default();
        Ok(Folder { root, rules, access, ledger, quota, directories, temporaries })
    }

    fn is_writable(&self) -> bool {
        self.rules.grant.write && self.access == Access::AsGranted
    }

    fn refuse<T>(&self, intent: Intent, path: &Path, refusal: Refusal) -> FsResult<T> {
        let verb = if intent == Intent::Read { "read" } else { "write" };
        let attempt = format!("{verb} {}{}", path.display(), refusal.reason());
        self.ledger.deny(&attempt, self.rules.remedy(path, intent, refusal));
        Err(ErrorCode::Access.into())
    }

    fn require_writable(&self, path: &Path) -> FsResult<()> {
        match (self.rules.grant.write, self.access) {
            (true, Access::AsGranted) => Ok(()),
            (true, Access::ReadOnly) => self.refuse(Intent::Write, path, Refusal::DryRun),
            (false, _) => self.refuse(Intent::Write, path, Refusal::ReadOnly),
        }
    }

    /// Resolves a guest's path, and refuses it unless the grant covers what it leads to.
    fn reach(&self, spelt: &Path, intent: Intent) -> FsResult<Place> {
        if spelt.as_os_str().len() > PATH_LENGTH {
            return Err(ErrorCode::NameTooLong.into());
        }
        let path = self.resolve(spelt, intent)?;
        let found = match self.root.symlink_metadata(or_dot(&path)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            other => Some(other?),
        };
        let is_directory = found.as_ref().map_or(intent == Intent::MakeDirectory, Metadata::is_dir);
        let entry = if is_directory { Entry::Directory } else { Entry::File };
        let verdict = self.rules.check(&path, entry, self.is_writable()).and(match &found {
            Some(file) if self.rules.protected.has_alias(file) => Err(Refusal::Protected),
            Some(other) if !other.is_file() && !other.is_dir() => Err(Refusal::Special),
            _ => Ok(()),
        });
        if let Err(refusal) = verdict {
            return self.refuse(intent, &path, refusal);
        }
        if intent != Intent::Read {
            self.require_writable(&path)?;
        }
        Ok(Place { path, found })
    }

    /// Follows links and `..` without opening any file: closing the database's file, however it
    /// was opened, would drop this process's locks on it.
    fn resolve(&self, spelt: &Path, intent: Intent) -> FsResult<PathBuf> {
        let (mut done, mut rest, mut links) = (PathBuf::new(), spelt.to_owned(), 0);
        loop {
            let mut components = rest.components();
            let Some(first) = components.next() else { return Ok(done) };
            let mut next = components.as_path().to_owned();
            match first {
                Component::CurDir => {}
                Component::ParentDir if done.pop() => {}
                Component::Normal(name) => {
                    done.push(name);
                    if self.root.symlink_metadata(&done).is_ok_and(|found| found.is_symlink()) {
                        links += 1;
                        if links > MOST_LINKS {
                            return Err(ErrorCode::Loop.into());
                        }
                        next = self.root.read_link_contents(&done)?.join(next);
                        done.pop();
                    }
                }
                _ => return self.refuse(intent, spelt, Refusal::Outside),
            }
            rest = next;
        }
    }

    /// Opens what `reach` found, unless a link or a pipe has taken its place since.
    fn open_place(&self, place: &Place, options: &mut OpenOptions) -> FsResult<File> {
        options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32);
        let file = self.root.open_with(or_dot(&place.path), options)?.into_std();
        let kind = file.metadata()?.file_type();
        if !kind.is_file() && !kind.is_dir() {
            return self.refuse(Intent::Read, &place.path, Refusal::Special);
        }
        Ok(file)
    }

    fn open_to_read(&self, place: &Place) -> FsResult<File> {
        self.require_own_if_temporary(place, Intent::Read)?;
        self.open_place(place, OpenOptions::new().read(true))
    }

    /// Whether a listing shows this entry, and as what. A link shows as what it leads to.
    fn visible(&self, path: &Path, kind: cap_std::fs::FileType) -> Option<Entry> {
        let kind =
            if kind.is_symlink() { self.root.metadata(path).ok()?.file_type() } else { kind };
        let entry = if kind.is_dir() { Entry::Directory } else { Entry::File };
        let allowed = self.rules.check(path, entry, self.is_writable()).is_ok();
        (allowed && (kind.is_dir() || kind.is_file())).then_some(entry)
    }
}

fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

impl Drop for Folder {
    /// An instance that was stopped cannot tidy up after itself.
    fn drop(&mut self) {
        for path in self.temporaries.keys() {
            let _ = self.root.remove_file(path);
        }
    }
}
