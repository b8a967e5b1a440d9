//! Systems and their mappings, as the configuration gives them.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::convert::Formats;
use crate::grants::{Grants, SecretRef};
use crate::hooks::HookComponent;
use crate::limits::{Count, Limits, Period};
use crate::rule::{CollectionRule, Constants, FieldRule, HookUses, OnCreate};
use crate::value::Kind;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct System {
    /// The External System ID.
    #[serde(skip)]
    pub name: String,
    /// A built-in name, or a path to a component.
    pub adapter: String,
    /// The SHA-256 of the `.wasm` file, from `esa inspect`. Any other file is refused.
    pub sha256: Option<String>,
    /// The adapter's settings. `esa inspect` lists them.
    #[serde(default)]
    pub params: serde_json::Map<String, serde_json::Value>,
    /// All that the adapter can reach.
    #[serde(default)]
    pub allow: Grants,
    /// What the adapter may spend.
    #[serde(default)]
    pub limits: Limits,
    /// How far before the last listing the next one starts, for ties and late commits.
    pub overlap: Option<Period>,
    /// How often the daemon runs it. `esa sync` runs it at once.
    pub every: Option<Period>,
    /// When the daemon runs it, as a cron pattern.
    pub cron: Option<String>,
    /// Whether the daemon pushes each local commit. It does unless told otherwise.
    pub on_commit: Option<bool>,
    /// Lets the system itself ask the daemon for a run.
    pub webhook: Option<Webhook>,
    /// For the mappings that set none of their own.
    #[serde(default)]
    pub formats: Formats,
    /// Values for `:name` in the filters of its mappings.
    #[serde(default)]
    pub filter_params: IndexMap<String, Constants>,
    /// A component that does what a mapping cannot declare.
    pub hooks: Option<HookComponent>,
    /// The mappings, by local table.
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
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// What its requests are signed with.
    pub secret: SecretRef,
    /// How they are signed.
    #[serde(default)]
    pub scheme: Signing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Signing {
    /// Standard Webhooks.
    #[default]
    Standard,
    GitHub,
}

/// How one table and one structure are kept in sync.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    /// What the table is called in the system, if not by its own name.
    pub structure: Option<String>,
    /// Which way changes go.
    pub direction: Direction,
    /// What a deletion does to the other side.
    #[serde(default)]
    pub deletes: Deletes,
    /// The boolean column that `deletes = "flag"` sets.
    pub deleted_flag: Option<String>,
    /// More deletions than this in one run wait for approval.
    pub max_deletes: Option<u64>,
    /// Who wins when both sides have changed a field.
    #[serde(default)]
    pub conflict: ConflictPolicy,
    /// If false, only what both sides have is updated.
    #[serde(default = "yes")]
    pub create: bool,
    /// The columns that match rows and records. Without it, those of the adapter's identifying fields.
    pub identify: Option<Vec<String>>,
    /// Whether fewer of those columns can make a match.
    #[serde(default, rename = "match")]
    pub matching: Matching,
    /// The field of each column. Required for a table that esa did not create.
    pub fields: Option<IndexMap<String, FieldRule>>,
    /// Rows that are one value of their parent, by child table.
    #[serde(default)]
    pub collections: IndexMap<String, CollectionRule>,
    /// Values for what a new row or record would otherwise leave empty.
    #[serde(default)]
    pub on_create: OnCreate,
    /// A SQL condition on the rows that may be pushed.
    pub filter: Option<String>,
    /// Whether a row outside the filter can be matched with a record.
    pub match_outside_filter: Option<bool>,
    /// Values for `:name` in the filter.
    #[serde(default)]
    pub filter_params: IndexMap<String, Constants>,
    /// Which of the system's hooks are called.
    #[serde(default)]
    pub hooks: HookUses,
    /// The type of each column.
    #[serde(default)]
    pub types: IndexMap<String, Kind>,
    /// How the system spells values.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Deletes {
    #[default]
    Ignore,
    Propagate,
    Flag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConflictPolicy {
    #[default]
    Hold,
    Local,
    Remote,
    Newest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Matching {
    /// All identifying fields must agree.
    #[default]
    Strict,
    /// All of them first, then fewer.
    Best,
}

/// How long the past is kept: the `retention` table of the configuration.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// How long a run can be undone.
    pub undo: Period,
    /// How long a run's report is kept.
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
