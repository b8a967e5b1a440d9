//! All that the sandbox is told about one system.

use std::path::PathBuf;
use std::sync::Arc;

use esa_model::grants::Grants;
use esa_model::limits::{Limit, Limits};
use esa_model::setting::SettingError;
use esa_model::tokens::TokenStore;

use crate::Resolver;

/// What one system's adapter may reach and spend. The default grants nothing.
#[derive(Clone, Default)]
pub struct Confinement {
    pub system: String,
    /// The configuration's folder, which relative paths start from.
    pub base: PathBuf,
    pub grants: Grants,
    pub limits: Limits,
    /// Files and folders that no grant exposes: the configuration, the database, adapters and
    /// secrets. Their `-wal`, `-shm`, `-journal` and `-leases` siblings are covered too, and none
    /// of them has to exist.
    pub protected: Vec<PathBuf>,
    /// The values of secret parameters. The adapter sees them; its messages and reports lose them.
    pub revealed: Vec<String>,
    /// Keeps rotated OAuth refresh tokens. Without it, a grant that has one cannot be used.
    pub tokens: Option<Arc<dyn TokenStore>>,
    /// Stands in for the system's name lookup.
    pub resolver: Option<Resolver>,
}

impl Confinement {
    /// Blames the setting at `keys` within this system's table.
    pub(crate) fn wrong(&self, keys: &[&str], message: impl Into<String>) -> SettingError {
        SettingError::new(&[&["systems", self.system.as_str()], keys].concat(), message)
    }

    pub(crate) fn exceeded(&self, limit: Limit) -> String {
        self.limits.exceeded(limit, &self.system)
    }
}
