//! Remembers when each record last changed, so that nobody who edits a file has to say so.
//!
//! It lives in HelperApi's state, not in the folder, so it works under a read-only grant. If a failed
//! run loses it, records merely seem to have changed later than they did.

use std::collections::BTreeMap;

use esa_sdk::{Context, ControlTime, Error, Result, helper};
use serde::{Deserialize, Serialize};

use crate::schema::Subject;

/// A record's digest, and the step and time at which it was first seen.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Change(u64, pub u64, pub ControlTime);

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// Rises whenever a record is seen to have changed.
    step: u64,
    /// When the records were last listed.
    listed: ControlTime,
    /// Outlives its record, so that no ID is used twice.
    pub highest_id: i64,
    /// The checkpoints that have not expired, oldest first, with their steps.
    checkpoints: Vec<(String, u64)>,
    changes: BTreeMap<i64, Change>,
}

fn key(subject: Subject) -> String {
    format!("history of {}", subject.name())
}

impl History {
    pub fn load(subject: Subject) -> Result<Self> {
        let Some(saved) = helper::state(&key(subject)) else { return Ok(History::default()) };
        serde_json::from_slice(&saved).context(format_args!("reading the {}", key(subject)))
    }

    pub fn save(&self, subject: Subject) -> Result<()> {
        helper::set_state(&key(subject), serde_json::to_vec(self)?)
    }

    /// Takes in the records of a file that was saved at this time.
    pub fn observe(&mut self, digests: impl Iterator<Item = (i64, u64)>, saved: ControlTime) {
        // A file put back from a copy can be older than the listing that it came after.
        let (step, time) = (self.step + 1, saved.max(self.listed));
        let before = std::mem::take(&mut self.changes);
        for (id, digest) in digests {
            let known = before.get(&id).filter(|change| change.0 == digest);
            let change = known.copied().unwrap_or(Change(digest, step, time));
            self.step = self.step.max(change.1);
            self.highest_id = self.highest_id.max(id);
            self.changes.insert(id, change);
        }
    }

    pub fn change(&self, id: i64) -> Option<Change> {
        self.changes.get(&id).copied()
    }

    pub fn listed_at(&mut self, now: ControlTime) {
        self.listed = now;
    }

    /// A checkpoint for the present step. It includes the file's digest, because after a failed run
    /// the same step can be reached again with other contents.
    pub fn checkpoint(&mut self, file_digest: u64, keep: usize) -> String {
        let text = format!("{}-{file_digest:016x}", self.step);
        self.checkpoints.retain(|(kept, _)| *kept != text);
        self.checkpoints.push((text.clone(), self.step));
        self.checkpoints.drain(..self.checkpoints.len().saturating_sub(keep));
        text
    }

    pub fn step_of(&self, checkpoint: &str) -> Result<u64> {
        let kept = self.checkpoints.iter().find(|(text, _)| text == checkpoint);
        kept.map(|(_, step)| *step).ok_or(Error::CheckpointExpired)
    }
}
