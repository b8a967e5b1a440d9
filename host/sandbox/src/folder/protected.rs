//! Recognises the files that no grant exposes, by their paths and through hard links.

use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use cap_std::fs::MetadataExt as _;

/// What SQLite and the store keep beside a database.
const SIBLINGS: [&str; 5] = ["", "-wal", "-shm", "-journal", "-leases"];
const MOST_LINKS: usize = 16;

pub(super) struct Protected {
    paths: Vec<PathBuf>,
    /// The same in lower case, as some file systems ignore case.
    folded: Vec<PathBuf>,
}

fn fold(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// Where a path leads, even if its end does not exist yet.
fn destination(path: &Path, links_left: usize) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return path.to_owned();
        };
        let parent = destination(super::or_dot(parent), links_left);
        match parent.join(name).read_link() {
            Ok(target) if links_left > 0 => destination(&parent.join(target), links_left - 1),
            _ => parent.join(name),
        }
    })
}

impl Protected {
    pub fn new(given: impl Iterator<Item = PathBuf>) -> Self {
        let mut paths = Vec::new();
        for path in given {
            // A sibling is named after the link or after its target, depending on who makes it.
            let folder = destination(super::or_dot(path.parent().unwrap_or(&path)), MOST_LINKS);
            let as_named = folder.join(path.file_name().unwrap_or_default());
            for stem in [destination(&path, MOST_LINKS), as_named] {
                paths.extend(SIBLINGS.map(|ending| {
                    let mut sibling = stem.clone().into_os_string();
                    sibling.push(ending);
                    PathBuf::from(sibling)
                }));
            }
        }
        paths.sort();
        paths.dedup();
        Protected { folded: paths.iter().map(|path| fold(path)).collect(), paths }
    }

    /// Whether this absolute path, free of links, is protected or inside a protected folder.
    pub fn covers(&self, path: &Path) -> bool {
        let path = fold(path);
        self.folded.iter().any(|protected| path.starts_with(protected))
    }

    /// Whether a protected file lies somewhere below this path, or will.
    pub fn lies_below(&self, path: &Path) -> bool {
        let path = fold(path);
        self.folded.iter().any(|protected| protected.starts_with(&path))
    }

    /// Whether this is a protected file under another name.
    pub fn has_alias(&self, file: &cap_std::fs::Metadata) -> bool {
        let is_it = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|other| (other.dev(), other.ino()) == (file.dev(), file.ino()))
        };
        let holds_it = |folder: &PathBuf| {
            folder.read_dir().into_iter().flatten().flatten().any(|entry| is_it(&entry.path()))
        };
        let is_hard_linked = file.is_file() && file.nlink() > 1;
        self.paths.iter().any(|path| is_it(path) || (is_hard_linked && holds_it(path)))
    }
}
