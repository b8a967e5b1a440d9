//! Writes that wait for a rewrite, each packed into one small allocation.

use esa_sdk::{Context, Result};
use serde::{Deserialize, Serialize};

/// Roughly how much memory a batch and its plan may take.
const BUDGET: usize = if crate::IS_TEST { 1 << 20 } else { 64 << 20 };

/// What a plan adds for each write.
const OVERHEAD: usize = 160;

#[derive(Serialize, Deserialize)]
pub struct Change<'a> {
    /// The ID of the row to change, unless it is new.
    pub from: Option<&'a str>,
    /// The ID that the row has afterwards, unless it is deleted.
    pub to: Option<&'a str>,
    pub last_seen: Option<LastSeen>,
    /// The most bytes that the values add to the row.
    pub growth: usize,
    /// The values to set, by their index in `Batch::names`.
    #[serde(borrow)]
    pub cells: Vec<(usize, &'a str)>,
}

/// A version. It holds nothing if no row can have it.
pub type LastSeen = Option<u64>;

pub struct Batch {
    /// The header when the first write came.
    pub names: Vec<String>,
    changes: Vec<Box<[u8]>>,
    bytes: usize,
}

impl Batch {
    pub fn new(names: Vec<String>) -> Batch {
        Batch { names, changes: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, change: &Change) -> Result<()> {
        let packed = postcard::to_stdvec(change).context("packing a write")?;
        let ids: usize = change.from.into_iter().chain(change.to).map(str::len).sum();
        self.bytes += packed.len() + ids + OVERHEAD;
        self.changes.push(packed.as_slice().into());
        Ok(())
    }

    pub fn get(&self, index: usize) -> Result<Change<'_>> {
        postcard::from_bytes(&self.changes[index]).context("unpacking a write")
    }

    pub fn count(&self) -> usize {
        self.changes.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BUDGET
    }
}
