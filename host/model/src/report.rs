//! What a run says of itself: the JSON of `esa sync`, which is also what is stored.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::adapter::Usage;
use crate::link::Side;
use crate::notes::Operation;

pub type RunId = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    #[default]
    Running,
    Ok,
    /// It finished, and records need a person.
    Attention,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct RunReport {
    /// None for a dry run, which is not recorded.
    #[schema(value_type = Option<u64>)]
    pub id: Option<RunId>,
    pub system: String,
    pub status: RunStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub tables: Vec<TableReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub dry_run: bool,
    /// The run that this one takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u64>)]
    pub undoes: Option<RunId>,
    #[schema(value_type = String, format = DateTime)]
    pub started: Timestamp,
    pub seconds: f64,
    pub cycles: u32,
    pub usage: Usage,
    /// The adapter's own HTML, which is not to be trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_report: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detailed_report: Option<String>,
}

impl RunReport {
    /// Rows and records, in both directions.
    pub fn written(&self) -> u64 {
        self.tables.iter().map(|table| table.pulled.total() + table.pushed.total()).sum()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct TableReport {
    pub table: String,
    pub pulled: Counts,
    pub pushed: Counts,
    /// These count all that wait after the run, not only the new ones.
    pub conflicts: u64,
    pub failed: u64,
    pub held_deletes: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub overruled: u64,
    /// The first steps of a dry run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plan: Vec<PlannedStep>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl TableReport {
    pub fn needs_attention(&self) -> bool {
        self.conflicts + self.failed + self.held_deletes > 0
    }

    pub fn written(&mut self, side: Side) -> &mut Counts {
        if side == Side::Local { &mut self.pulled } else { &mut self.pushed }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Counts {
    pub created: u64,
    pub updated: u64,
    pub deleted: u64,
}

impl Counts {
    pub fn add(&mut self, operation: Operation) {
        *match operation {
            Operation::Create => &mut self.created,
            Operation::Update => &mut self.updated,
            Operation::Delete => &mut self.deleted,
        } += 1;
    }

    pub fn total(&self) -> u64 {
        self.created + self.updated + self.deleted
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct PlannedStep {
    /// Such as "pull update", "push create", "conflict" or "hold".
    pub action: String,
    pub key: Option<serde_json::Value>,
    pub id: Option<String>,
    /// New values by column, or the reason.
    pub detail: serde_json::Value,
}
