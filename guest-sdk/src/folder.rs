//! The granted folder, and replacing its files atomically.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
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
    /// Starts a temporary file beside `target`, under a name that a narrowed grant allows. It
    /// removes those of earlier replacements of `target`: a killed run's is only in the way, and
    /// one still under way must fail in `commit`, or either could overwrite the other's work.
    pub fn new(target: impl AsRef<Path>) -> io::Result<Self> {
        let target = target.as_ref().to_owned();
        let random = RandomState::new().hash_one(&target);
        let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(target.file_name());
        let prefix = format!(".esa-tmp-{name:016x}-");
        let path = target.with_file_name(format!("{prefix}{random:016x}"));
        let file = BufWriter::with_capacity(256 << 10, File::create_new(&path)?);
        for entry in fs::read_dir(target.with_file_name(".")).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name.to_string_lossy().starts_with(&prefix) && path.file_name() != Some(&name) {
                // It may just have been renamed or removed by its maker.
                let _ = fs::remove_file(target.with_file_name(name));
            }
        }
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
        // The host makes the file and the folder durable as part of the rename.
        self.file.flush()?;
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

impl Seek for Replacement {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
