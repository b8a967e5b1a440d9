//! Systems and their mappings, as the configuration gives them.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::convert::Formats;
use crate::grants::{Grants, SecretRef};
use crate::hooks::HookComponent;
use crate::limits::{Count, Limits, Period};
use crate::rule::{CollectionRule, Constants, FieldRule, HookUses, OnCreate};
use crate::value::Kind;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct System {
    /// The External System ID.
    #[serde(skip)]
    pub name: String,
    /// A built-in name, or a path to a component.
    pub adapter: String,
    pub sha256: Option<String>,
    #[serde(default)]
    pub params: serde_json::Map<String, serde_json::Value>,
    #[serde(default)]
    pub allow: Grants,
    #[serde(default)]
    pub limits: Limits,
    /// How far before the last listing the next one starts, for ties and late commits.
    pub overlap: Option<Period>,
    /// When the daemon runs it. `esa sync` runs it at once.
    pub every: Option<Period>,
    pub cron: Option<String>,
    /// Whether the daemon pushes each local commit. It does unless told otherwise.
    pub on_commit: Option<bool>,
    pub webhook: Option<Webhook>,
    /// For the mappings that set none of their own.
    #[serde(default)]
    pub formats: Formats,
    #[serde(default)]
    pub filter_params: IndexMap<String, Constants>,
    pub hooks: Option<HookComponent>,
    /// By local table.
    #[serde(default)]
    pub tables: IndexMap<String, Mapping>,
}

impl System {
    /// The parameters that are given by reference, as secrets must be.
    pub fn secret_params(&self) -> impl Iterator<Item = (&str, SecretRef)> {
        let reference = |value| SecretRef::deserialize(value).ok();
        self.params.iter().filter_map(move |(name, value)| Some((name.as_str(), reference(value)?)))
    }
}

/// Lets the system itself ask the daemon for a run.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub secret: SecretRef,
    #[serde(default)]
    pub scheme: Signing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signing {
    /// Standard Webhooks.
    #[default]
    Standard,
    GitHub,
}

/// How one table and one structure are kept in sync.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    pub structure: Option<String>,
    pub direction: Direction,
    #[serde(default)]
    pub deletes: Deletes,
    pub deleted_flag: Option<String>,
    pub max_deletes: Option<u64>,
    #[serde(default)]
    pub conflict: ConflictPolicy,
    #[serde(default = "yes")]
    pub create: bool,
    /// Local columns. Without it, those of the fields that the adapter calls identifying.
    pub identify: Option<Vec<String>>,
    #[serde(default, rename = "match")]
    pub matching: Matching,
    /// By column.
    pub fields: Option<IndexMap<String, FieldRule>>,
    /// By child table.
    #[serde(default)]
    pub collections: IndexMap<String, CollectionRule>,
    #[serde(default)]
    pub on_create: OnCreate,
    /// A SQL condition on the rows that may be pushed.
    pub filter: Option<String>,
    pub match_outside_filter: Option<bool>,
    #[serde(default)]
    pub filter_params: IndexMap<String, Constants>,
    #[serde(default)]
    pub hooks: HookUses,
    #[serde(default)]
    pub types: IndexMap<String, Kind>,
    #[serde(default)]
    pub formats: Formats,
    /// Some mapping of the configuration creates rows in this table, so it need not exist yet.
    #[serde(skip)]
    pub table_gets_filled: bool,
}

fn yes() -> bool {
    true
}

impl Mapping {
    /// A mapping with every default.
    pub fn new(direction: Direction) -> Self {
        Mapping {
            structure: None,
            direction,
            deletes: Deletes::default(),
            deleted_flag: None,
            max_deletes: None,
            conflict: ConflictPolicy::default(),
            create: yes(),
            identify: None,
            matching: Matching::default(),
            fields: None,
            collections: IndexMap::new(),
            on_create: OnCreate::default(),
            filter: None,
            match_outside_filter: None,
            filter_params: IndexMap::new(),
            hooks: HookUses::default(),
            types: IndexMap::new(),
            formats: Formats::default(),
            table_gets_filled: false,
        }
    }

    pub fn creates_rows(&self) -> bool {
        self.create && self.direction.pulls()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Both,
    Pull,
    Push,
}

impl Direction {
    /// None if it goes neither way.
    pub fn of(pulls: bool, pushes: bool) -> Option<Direction> {
        match (pulls, pushes) {
            (true, true) => Some(Direction::Both),
            (true, false) => Some(Direction::Pull),
            (false, true) => Some(Direction::Push),
            (false, false) => None,
        }
    }

    pub fn pulls(self) -> bool {
        self != Direction::Push
    }

    pub fn pushes(self) -> bool {
        self != Direction::Pull
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Deletes {
    #[default]
    Ignore,
    Propagate,
    Flag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConflictPolicy {
    #[default]
    Hold,
    Local,
    Remote,
    Newest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Matching {
    /// All identifying fields must agree.
    #[default]
    Strict,
    /// All of them first, then fewer.
    Best,
}

/// How long the past is kept: the `retention` table of the configuration.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// The earlier values that undo needs.
    pub undo: Period,
    /// Each run's report.
    pub runs: Period,
    /// How many runs of each size the daemon keeps of a system.
    pub max_runs: Count,
}

impl Default for Retention {
    fn default() -> Self {
        let days = |count: u64| Period(Duration::from_secs(count * 24 * 3600));
        Retention { undo: days(7), runs: days(90), max_runs: Count(1000) }
    }
}
