//! Reads and checks `esa.toml`. `docs/configuration.md` describes its keys.

mod location;
mod processes;
mod schema;
mod serve;
mod validate;

use std::path::{Path, PathBuf};

use esa_model::grants::{Grants, SecretRef};
use esa_model::mapping::{Retention, System};
use esa_model::names::fold;
use esa_model::process::Process;
use esa_model::setting::SettingError;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use location::ConfigError;
pub use schema::schema;
pub use serve::Serve;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a path, or { env = \"NAME\" }")]
pub enum Database {
    Given(String),
    Secret(SecretRef),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// In order: where they disagree, the earlier wins.
    pub systems: Vec<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "esa.toml")]
pub struct Config {
    /// A SQLite file, or a PostgreSQL URL. Without it, `esa.db`.
    pub database: Option<Database>,
    /// How long the past is kept.
    pub retention: Retention,
    /// The daemon's settings.
    pub serve: Serve,
    /// The external systems, by name.
    pub systems: IndexMap<String, System>,
    /// What requests are made of, by name.
    pub processes: IndexMap<String, Process>,
    /// Systems that fill the same tables, by name.
    pub pools: IndexMap<String, Pool>,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub text: String,
}

impl Config {
    pub fn load(path: &Path) -> Result<Config, ConfigError> {
        let text = std::fs::read_to_string(path).map_err(|error| {
            let advice = match error.kind() {
                std::io::ErrorKind::NotFound => "; `esa init ADAPTER` writes one",
                std::io::ErrorKind::InvalidData => "; save it as UTF-8",
                _ => "",
            };
            ConfigError::plain(format!("cannot read {}: {error}{advice}", path.display()))
        })?;
        Config::parse(path, text)
    }

    /// `path` is where the text is kept, or is going to be.
    pub fn parse(path: &Path, text: String) -> Result<Config, ConfigError> {
        let parsed: Config = toml::from_str(&text)
            .map_err(|error| ConfigError::at(path, &text, error.span(), error.message()))?;
        let mut config = Config { path: path.to_owned(), text, ..parsed };
        config.systems.iter_mut().for_each(|(name, system)| system.name.clone_from(name));
        config.processes.iter_mut().for_each(|(name, process)| process.name.clone_from(name));
        let mappings = config.systems.values().flat_map(|system| &system.tables);
        let mappings = mappings.chain(config.processes.values().flat_map(|it| &it.tables));
        let filled: Vec<String> = mappings
            .filter(|(_, mapping)| mapping.creates_rows())
            .map(|(table, _)| fold(table))
            .collect();
        for (table, mapping) in config.systems.values_mut().flat_map(|system| &mut system.tables) {
            mapping.table_gets_filled = filled.contains(&fold(table));
        }
        validate::config(&config).map_err(|error| config.locate(&error))?;
        serve::validate(&config).map_err(|error| config.locate(&error))?;
        Ok(config)
    }

    /// Points a wrong setting at its line, or at the nearest table that is there.
    pub fn locate(&self, error: &SettingError) -> ConfigError {
        let span = location::span_of(&self.text, &error.path);
        ConfigError::at(&self.path, &self.text, span, &error.message)
    }

    /// The folder that relative paths start from.
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    }

    /// The processes, as the sync core and the sandbox see them.
    pub fn process_systems(&self) -> Vec<System> {
        self.processes.values().map(Process::system).collect()
    }

    /// The files that hold secrets and trusted certificates.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let mut references = Vec::new();
        let mut files = Vec::new();
        let outputs = self.processes.values().flat_map(|process| process.outputs.values());
        let http = outputs.filter_map(|output| output.http.clone()).collect();
        files.extend(Grants { http, ..Grants::default() }.files());
        for system in self.systems.values().chain(&self.process_systems()) {
            references.extend(system.secret_params().map(|(_, reference)| reference));
            files.extend(system.allow.files());
        }
        if let Some(Database::Secret(reference)) = &self.database {
            references.push(reference.clone());
        }
        references.extend(self.webhook_secrets().cloned());
        files.extend(references.iter().filter_map(SecretRef::file).cloned());
        files.iter().map(|file| self.folder().join(file)).chain([self.token_file()]).collect()
    }
}

/// A key as TOML writes it: bare if it can be.
pub fn toml_key(key: &str) -> String {
    if validate::is_plain(key) { key.to_owned() } else { esa_model::grants::quoted(key) }
}
