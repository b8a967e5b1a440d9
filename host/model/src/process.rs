//! Processes, as the configuration gives them. `docs/requests.md` describes each key.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::convert::Formats;
use crate::grants::{Grants, HttpGrant};
use crate::hooks::HookComponent;
use crate::limits::{Count, Limits, Period, Size};
use crate::mapping::{Mapping, System};
use crate::setting::SettingError;

/// Starts the name under which an import keeps its links and runs. No system's name has a dot.
pub const SYSTEM_PREFIX: &str = "process.";
/// Of items in a line, and of items in a commit.
pub const MOST_AT_ONCE: u64 = 1_000_000;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Process {
    #[serde(skip)]
    pub name: String,
    /// Of a payload.
    pub format: Format,
    /// Of a CSV payload. Without it, the header shows it.
    pub delimiter: Option<char>,
    /// Of a payload, as a WHATWG label.
    pub encoding: Option<String>,

    /// An import's one table.
    pub tables: IndexMap<String, Mapping>,
    /// How an import's payload spells values.
    pub formats: Formats,
    /// A component that does what an import's mapping cannot declare.
    pub hooks: Option<HookComponent>,
    /// The mapping through which the rows of a payload are pushed.
    pub export: Option<Export>,
    /// The path of a `.wasm` file that is handed the items.
    pub processor: Option<String>,
    /// The SHA-256 of the `.wasm` file, from `esa inspect`. Any other file is refused.
    pub sha256: Option<String>,
    /// The processor's settings.
    pub params: serde_json::Map<String, serde_json::Value>,
    /// All that the processor can reach.
    pub allow: Grants,
    /// What its processor, hooks and HTTP outputs may spend.
    pub limits: Limits,

    /// Whether a request is carried out by whoever makes it, or by a worker.
    pub mode: Mode,
    /// Items in the piece of a payload that a worker claims.
    pub batch_size: Count,
    /// Items between two commits of progress.
    pub commit_every: Option<Count>,
    /// The largest payload.
    pub max_payload: Size,
    /// If false, items are dropped once they are done.
    pub store_payload: bool,
    /// What may be done again.
    pub reprocess: Reprocess,
    /// How long a finished request is kept.
    pub keep: Period,
    /// How long a worker that has gone silent keeps its lines.
    pub lease: Period,
    /// Where each response goes, by name.
    pub outputs: IndexMap<String, Output>,
}

impl Default for Process {
    fn default() -> Self {
        Process {
            name: String::new(),
            format: Format::Json,
            delimiter: None,
            encoding: None,
            tables: IndexMap::new(),
            formats: Formats::default(),
            hooks: None,
            export: None,
            processor: None,
            sha256: None,
            params: serde_json::Map::new(),
            allow: Grants::default(),
            limits: Limits::default(),
            mode: Mode::Sync,
            batch_size: Count(1000),
            commit_every: None,
            max_payload: Size(1 << 30),
            store_payload: true,
            reprocess: Reprocess::All,
            keep: Period(Duration::from_secs(30 * 24 * 3600)),
            lease: Period(Duration::from_secs(30)),
            outputs: IndexMap::new(),
        }
    }
}

/// What a process does with its items.
pub enum Work<'a> {
    Import(&'a str, &'a Mapping),
    Export(&'a Export),
    Processor,
}

impl Process {
    pub fn work(&self) -> Work<'_> {
        match (self.tables.first(), &self.export) {
            (Some((table, mapping)), _) => Work::Import(table, mapping),
            (None, Some(export)) => Work::Export(export),
            (None, None) => Work::Processor,
        }
    }

    /// The process as the sync core and the sandbox see it.
    pub fn system(&self) -> System {
        System {
            name: format!("{SYSTEM_PREFIX}{}", self.name),
            adapter: self.processor.clone().unwrap_or_default(),
            sha256: self.sha256.clone(),
            params: self.params.clone(),
            allow: self.allow.clone(),
            limits: self.limits.clone(),
            formats: self.formats.clone(),
            hooks: self.hooks.clone(),
            tables: self.tables.clone(),
            ..System::default()
        }
    }

    pub fn wrong(&self, keys: &[&str], message: impl Into<String>) -> SettingError {
        SettingError::new(&[&["processes", self.name.as_str()], keys].concat(), message)
    }
}

/// Where the configuration has a system, or the process that it stands for.
pub fn setting_of(system: &str) -> [&str; 2] {
    system.strip_prefix(SYSTEM_PREFIX).map_or(["systems", system], |name| ["processes", name])
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {
    /// The system that is pushed to.
    pub system: String,
    /// The table that the rows are in.
    pub table: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Jsonl,
    Csv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, utoipa::ToSchema, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Whoever makes the request carries it out, and gets its response.
    Sync,
    Async,
}

/// What may be done again, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reprocess {
    None,
    Errors,
    All,
}

/// Where a response goes. It has one of the first three.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Output {
    /// Logs the start of the response.
    pub log: bool,
    /// Writes it to a file here.
    pub folder: Option<PathBuf>,
    /// Posts it.
    pub http: Option<HttpGrant>,
    /// How often a failed delivery is repeated.
    pub retries: u32,
    /// The first wait. Each further one is twice as long.
    pub retry_after: Period,
}

impl Default for Output {
    fn default() -> Self {
        let retry_after = Period(Duration::from_secs(10));
        Output { log: false, folder: None, http: None, retries: 8, retry_after }
    }
}
