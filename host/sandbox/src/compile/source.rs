//! Reads a component, within its size limit and true to its pin.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use esa_model::limits::Limit;
use esa_model::setting::SettingError;
use sha2::{Digest as _, Sha256};

use crate::Confinement;

/// Where an adapter's component is.
#[derive(Clone)]
pub enum Source {
    /// Part of this program. It is trusted to compile quickly, and for nothing else.
    Builtin(&'static [u8]),
    File {
        /// Absolute, or relative to the configuration's folder.
        path: PathBuf,
        sha256: Option<String>,
    },
}

/// A component's bytes. They are read once, so that what was checked is what is compiled.
pub(crate) enum Wasm {
    Builtin(&'static [u8]),
    Foreign { bytes: Vec<u8>, sha256: String },
}

/// A component's SHA-256. A built-in one's is seldom asked for.
pub(crate) type Digest = LazyLock<String, Box<dyn FnOnce() -> String + Send>>;

impl Wasm {
    pub fn read(source: &Source, confinement: &Confinement) -> Result<Self, SettingError> {
        let (path, pin) = match source {
            Source::Builtin(bytes) => return Ok(Wasm::Builtin(bytes)),
            Source::File { path, sha256 } => (path, sha256),
        };
        let (name, most) = (path.display(), confinement.limits.adapter_size);
        let bytes = read_up_to(&confinement.base.join(path), most.saturating_add(1))
            .map_err(|why| confinement.wrong(&["adapter"], format!("cannot read {name}: {why}")))?;
        if bytes.len() as u64 > most {
            return Err(confinement.wrong(&["adapter"], confinement.exceeded(Limit::AdapterSize)));
        }
        let sha256 = digest(&bytes);
        if pin.as_ref().is_some_and(|pin| !pin.eq_ignore_ascii_case(&sha256)) {
            let message = format!(
                "{name} is not the pinned file: its sha256 is {sha256}; \
                 if you trust this one, pin that"
            );
            return Err(confinement.wrong(&["sha256"], message));
        }
        Ok(Wasm::Foreign { bytes, sha256 })
    }

    /// Frees the bytes, of which a Python adapter has some twenty million.
    pub fn into_digest(self) -> Digest {
        LazyLock::new(match self {
            Wasm::Builtin(bytes) => Box::new(|| digest(bytes)),
            Wasm::Foreign { sha256, .. } => Box::new(|| sha256),
        })
    }

    /// Names it in the cache. Only a stranger's bytes need a hash that cannot be made to collide.
    pub fn key(&self) -> String {
        match self {
            Wasm::Builtin(bytes) => format!("builtin-{:032x}", xxhash_rust::xxh3::xxh3_128(bytes)),
            Wasm::Foreign { sha256, .. } => sha256.clone(),
        }
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn read_up_to(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(file.metadata()?.len().min(most) as usize)?;
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
