//! What an administrator allows an adapter to reach: the `allow` table of a system.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub dir: Option<DirGrant>,
}

impl Grants {
    /// The places granted, as configured. When they change, the system may be another one.
    pub fn places(&self) -> Vec<String> {
        let folder = |dir: &DirGrant| dir.path.components().collect::<PathBuf>();
        self.dir.iter().map(|dir| folder(dir).display().to_string()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DirGrant {
    /// Relative to the configuration's folder.
    pub path: PathBuf,
    #[serde(default)]
    pub write: bool,
    /// Patterns that narrow the grant to some files.
    pub files: Option<Vec<String>>,
}

/// As the configuration would spell it.
impl fmt::Display for DirGrant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{{ path = {}", quoted(&self.path.to_string_lossy()))?;
        if self.write {
            f.write_str(", write = true")?;
        }
        if let Some(files) = &self.files {
            let files: Vec<String> = files.iter().map(|pattern| quoted(pattern)).collect();
            write!(f, ", files = [{}]", files.join(", "))?;
        }
        f.write_str(" }")
    }
}

/// A TOML string. JSON's escapes are all valid in one.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Where a secret is kept. The configuration never holds the secret itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum SecretRef {
    Env(String),
    /// Relative to the configuration's folder.
    File(PathBuf),
}
