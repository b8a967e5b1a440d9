//! The bounds on an adapter instance: the `limits` table of a system.

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For each call.
    pub fuel: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { fuel: 20_000_000_000 }
    }
}
