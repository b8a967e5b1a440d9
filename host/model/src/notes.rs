//! What is unfinished about a link. Most links have no notes. They are stored as JSON.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::fingerprint::Print;
use crate::link::{LinkNo, Side};
use crate::record::{Problem, Revision};
use crate::value::{Kind, Owned};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<Conflict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<Intent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reversal: Option<Reversal>,
    /// An earlier member of the pool has another value for one of its fields.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overruled: bool,
    /// Flagging its row was rejected, so the pool does not ask again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spared: bool,
    /// The adapter made its record's key up, so that matches nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub numbered: bool,
    /// Its row was outside the mapping's filter when it was last seen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// A person asked for the next run to look at it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
}

impl Notes {
    pub fn is_empty(&self) -> bool {
        !self.outside && !self.need_record()
    }

    /// Whether they cannot be dealt with unless the record is read.
    pub fn need_record(&self) -> bool {
        !matches!(
            self,
            Notes {
                conflict: None,
                failure: None,
                hold: None,
                intent: None,
                reversal: None,
                overruled: false,
                spared: false,
                numbered: false,
                outside: _,
                retry: false
            }
        )
    }

    /// A digest of what a person is asked about this link, or 0 if nothing.
    pub fn matter(&self, no: LinkNo) -> u32 {
        match (&self.conflict, &self.failure, &self.hold) {
            (None, None, None) => 0,
            asked => xxh3_64(format!("{no} {asked:?}").as_bytes()) as u32,
        }
    }

    /// Whether the next run looks at the link even if neither side changes.
    pub fn due(&self) -> bool {
        let waiting = self.conflict.is_some() || self.hold.is_some();
        self.failure.is_some()
            || self.intent.is_some()
            || self.overruled
            || self.retry
            || self.conflict.as_ref().is_some_and(Conflict::has_decision)
            || self.hold.as_ref().is_some_and(|hold| hold.approved.is_some())
            || (self.reversal.is_some() && !waiting)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ConflictKind {
    /// Both sides changed the same fields.
    Edits,
    /// The row was deleted and the record edited.
    RowDeleted,
    /// The record was deleted and the row edited.
    RecordDeleted,
    /// Undo would overwrite a later edit. The other side shows the earlier value.
    Undo,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub kind: ConflictKind,
    pub fields: Vec<Clash>,
}

impl Conflict {
    fn has_decision(&self) -> bool {
        self.fields.iter().any(|clash| clash.keep.is_some())
    }

    pub fn is_decided(&self) -> bool {
        self.fields.iter().all(|clash| clash.keep.is_some())
    }
}

/// Both versions of one field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clash {
    pub slot: usize,
    pub column: String,
    pub field: String,
    pub local: Owned,
    pub remote: Owned,
    pub keep: Option<Side>,
}

/// A step that the guards count before they let it happen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    Delete(Side),
    Flag,
    /// Emptying these columns, or their fields.
    Blank(Vec<(Side, String)>),
}

/// A step that waits for approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub risk: Risk,
    pub reason: String,
    pub approved: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// The journal's entry for a remote write: made durable before the call, and removed with its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub operation: Operation,
    /// For a delete, every field, so that it can be undone.
    pub fields: Vec<Sent>,
    /// The other fields of a record that is being deleted, or brought back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmapped: Vec<Unmapped>,
    /// The ID that the adapter chose for a create.
    pub id: Option<String>,
    pub idempotency_key: String,
    /// The result, if it came and could not be applied yet.
    pub answer: Option<Incoming>,
}

/// One field of a remote write, in its column's type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    pub slot: usize,
    pub value: Owned,
    pub before: Owned,
}

/// A field that no column has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unmapped {
    pub name: String,
    pub kind: Kind,
    pub value: Owned,
}

/// A record with its values in their columns' types.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Incoming {
    pub id: String,
    pub revision: Revision,
    /// By slot; none where the field is absent.
    pub values: Vec<Option<Owned>>,
}

impl Incoming {
    pub fn get(&self, slot: usize) -> Option<&Owned> {
        self.values.get(slot)?.as_ref()
    }
}

/// How to take back what a run did to one link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reversal {
    /// It updated these fields.
    Restore(Vec<Earlier>),
    /// It created the row or record, whose baseline then had this digest.
    Remove { side: Side, digest: u32 },
    /// It flagged the row.
    Unflag,
    /// It deleted the row, which had these columns, mapped or not.
    Reinsert { id: Option<String>, columns: Vec<(String, Owned)> },
    /// It deleted the record.
    Recreate { id: Option<String>, fields: Vec<Sent>, unmapped: Vec<Unmapped> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    pub slot: usize,
    /// The side that was written.
    pub side: Side,
    pub before: Owned,
    pub after: Print,
}
