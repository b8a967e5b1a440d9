//! Keeps compiled components in a private folder. Without a usable one, each start compiles.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

const MOST_ENTRIES: usize = 64;
/// Small enough to stay in the processor's cache between reading and hashing.
const READ_SIZE: usize = 128 << 10;

#[derive(Default)]
pub(crate) struct Cache {
    folder: Option<PathBuf>,
}

fn usual_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("esa/compiled"))
}

/// An entry runs as native code, so nobody else may have been able to write it.
fn require_private(metadata: &Metadata) -> io::Result<()> {
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user could write there"));
    }
    Ok(())
}

/// Ends each entry, against damage and against one entry being renamed to another.
fn checksum(key: &str, mut code: impl BufRead) -> io::Result<[u8; 16]> {
    let mut hasher = Xxh3::with_seed(xxh3_64(key.as_bytes()));
    while let chunk @ [_, ..] = code.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        code.consume(length);
    }
    Ok(hasher.digest128().to_le_bytes())
}

impl Cache {
    pub fn locate() -> Self {
        let chosen = std::env::var_os("ESA_CACHE_DIR").filter(|folder| !folder.is_empty());
        let chosen = chosen.and_then(|folder| std::path::absolute(folder).ok());
        Cache { folder: chosen.map(|folder| folder.join("compiled")).or_else(usual_folder) }
    }

    /// The usual folder counts even when it is not in use: another command may use it.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.folder.clone().into_iter().chain(usual_folder())
    }

    /// An entry that has been checked. It is the code and then the checksum, and is only ever
    /// replaced as a whole, so it can be mapped.
    pub fn get(&self, key: &str) -> Option<File> {
        let folder = self.folder.as_ref()?;
        require_private(&fs::metadata(folder).ok()?).ok()?;
        let mut file = File::open(folder.join(key)).ok()?;
        let (metadata, mut stored) = (file.metadata().ok()?, [0; 16]);
        require_private(&metadata).ok()?;
        let code = (&file).take(metadata.len().checked_sub(stored.len() as u64)?);
        let sum = checksum(key, BufReader::with_capacity(READ_SIZE, code)).ok()?;
        file.read_exact(&mut stored).and_then(|()| file.rewind()).ok()?;
        (sum == stored).then_some(file)
    }

    pub fn put(&self, key: &str, code: &[u8]) {
        let Some(folder) = &self.folder else { return };
        if let Err(error) = write(folder, key, code).and_then(|()| prune(folder)) {
            tracing::info!("cannot keep compiled adapters in {}: {error}", folder.display());
        }
    }
}

fn write(folder: &Path, key: &str, code: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    require_private(&fs::metadata(folder)?)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(&checksum(key, code)?)?;
    file.persist(folder.join(key))?;
    Ok(())
}

fn prune(folder: &Path) -> io::Result<()> {
    let used = |entry: fs::DirEntry| Some((entry.metadata().ok()?.atime(), entry.path()));
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(used).collect();
    entries.sort();
    entries.iter().rev().skip(MOST_ENTRIES).try_for_each(|(_, path)| fs::remove_file(path))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_a_whole_and_private_entry_is_loaded() {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("compiled");
        let cache = Cache { folder: Some(folder.clone()) };
        let set_mode = |path: &Path, mode| {
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        };
        cache.put("one", b"code");
        let mut code = [0; 4];
        cache.get("one").unwrap().read_exact(&mut code).unwrap();
        assert_eq!(&code, b"code");

        fs::copy(folder.join("one"), folder.join("two")).unwrap();
        assert!(cache.get("two").is_none(), "an entry under another name");

        set_mode(&folder, 0o777);
        assert!(cache.get("one").is_none(), "a folder that others can write");
        set_mode(&folder, 0o700);
        set_mode(&folder.join("one"), 0o666);
        assert!(cache.get("one").is_none(), "a file that others can write");

        cache.put("one", b"code");
        let mut damaged = fs::read(folder.join("one")).unwrap();
        damaged[0] ^= 1;
        fs::write(folder.join("one"), damaged).unwrap();
        assert!(cache.get("one").is_none(), "a damaged entry");
    }
}
