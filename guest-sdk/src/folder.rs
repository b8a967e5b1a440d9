//! The granted folder, and replacing its files atomically.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// The granted folder: `/` in a component, and what `testing::set_folder` gave in a native test.
pub fn root() -> PathBuf {
    #[cfg(target_arch = "wasm32")]
    return PathBuf::from("/");
    #[cfg(not(target_arch = "wasm32"))]
    crate::testing::with_host(|host| host.folder.clone())
        .expect("the test calls `testing::set_folder` first")
}

/// New contents for a file, which readers see whole or not at all. Dropped without
/// [`commit`](Self::commit), it leaves nothing behind.
#[derive(Debug)]
pub struct Replacement {
    file: BufWriter<File>,
    draft: Draft,
    target: PathBuf,
}

/// Removes the temporary file, unless it has been renamed.
#[derive(Debug)]
struct Draft(Option<PathBuf>);

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            // The error that led here is the one worth reporting.
            let _ = fs::remove_file(path);
        }
    }
}

impl Replacement {
    /// Starts a temporary file beside `target`, under a name that a narrowed grant allows.
    pub fn new(target: impl AsRef<Path>) -> io::Result<Self> {
        let target = target.as_ref().to_owned();
        let random = RandomState::new().hash_one(&target);
        let path = target.with_file_name(format!(".esa-tmp-{random:016x}"));
        let file = BufWriter::with_capacity(256 << 10, File::create_new(&path)?);
        Ok(Replacement { file, draft: Draft(Some(path)), target })
    }

    /// Makes what was written durable. Call it before a last look at the target, to keep the time
    /// between that look and [`commit`](Self::commit) short.
    pub fn sync(&mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_data()
    }

    /// Puts the new contents in the target's place.
    pub fn commit(mut self) -> io::Result<()> {
        self.sync()?;
        let Replacement { file, mut draft, target } = self;
        drop(file);
        if let Some(path) = &draft.0 {
            fs::rename(path, target)?;
        }
        draft.0 = None;
        Ok(())
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
