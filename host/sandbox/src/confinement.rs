//! All that the sandbox is told about one system.

use std::path::PathBuf;
use std::sync::Arc;

use esa_model::grants::Grants;
use esa_model::limits::{Limit, Limits};
use esa_model::process::setting_of;
use esa_model::setting::SettingError;
use esa_model::tokens::TokenStore;

use crate::Resolver;

/// What a component is run as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Adapter,
    Hooks,
    Processor,
    /// No component, but the host as it delivers a response.
    Output,
}

impl Role {
    pub(crate) const ALL: [Role; 3] = [Role::Adapter, Role::Hooks, Role::Processor];

    /// The subject of a message about it.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Role::Adapter => "the adapter",
            Role::Hooks => "the hooks component",
            Role::Processor => "the processor",
            Role::Output => "the output",
        }
    }

    /// How the interface that it exports starts, and what a component with that one is.
    pub(crate) fn export(self) -> (&'static str, &'static str) {
        match self {
            Role::Adapter => ("esa:adapter/esa@", "an esa adapter"),
            Role::Hooks => ("esa:adapter/hook-calls@", "esa hooks"),
            Role::Processor | Role::Output => ("esa:adapter/processor-calls@", "an esa processor"),
        }
    }
}

/// What one system's adapter may reach and spend. The default grants nothing.
#[derive(Clone, Default)]
pub struct Confinement {
    pub role: Role,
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
    /// The table of the configuration that has its grants and limits.
    pub(crate) fn table(&self) -> String {
        setting_of(&self.system).join(".")
    }

    /// Blames the setting at `keys` within that table, as an adapter's would be named.
    pub(crate) fn wrong(&self, keys: &[&str], message: impl Into<String>) -> SettingError {
        let keys = match (self.role, keys) {
            (Role::Hooks, ["adapter"]) => vec!["hooks", "component"],
            (Role::Hooks, _) => [&["hooks"], keys].concat(),
            (Role::Processor, ["adapter"]) => vec!["processor"],
            (Role::Output, _) => vec!["outputs"],
            _ => keys.to_vec(),
        };
        SettingError::new(&[&["systems", self.system.as_str()], &keys[..]].concat(), message)
    }

    pub(crate) fn exceeded(&self, limit: Limit) -> String {
        self.limits.exceeded_by(self.role.noun(), limit, &self.table())
    }
}
