//! What is remembered of a system or a mapping between runs. It is stored as JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::convert::Spelling;
use crate::page::Checkpoint;
use crate::record::Micros;
use crate::value::Kind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SystemState {
    /// A hash of the settings that `configure` last accepted.
    pub configured: Option<u64>,
    /// What the adapter saved through HelperApi.
    pub saved: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MappingState {
    /// Where the linked records live.
    pub endpoint: String,
    /// Every pairing of a column with a field that there has been, in order.
    pub slots: Vec<Slot>,
    /// A hash of the settings under which everything was last compared.
    pub compared_under: Option<u64>,
    pub checkpoint: Option<Checkpoint>,
    pub listed_at: Option<ListedAt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub column: String,
    pub field: String,
    pub kind: Kind,
    /// The configuration maps it now.
    pub active: bool,
    /// The system assigns the field's values to the records that are pushed to it.
    pub assigned: bool,
    pub spelling: Spelling,
    /// The table whose keys the column holds, or the columns of the children that it stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refers_to: Option<String>,
}

/// A moment no later than the start of the last finished listing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedAt {
    /// On the system's clock.
    pub remote: Micros,
    /// How far ahead of ours that clock was, if it could be read.
    pub shift: Option<Micros>,
}
