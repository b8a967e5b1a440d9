//! Wires a configuration to its database and its sandboxed adapters.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use esa_config::{Config, ConfigError, Database, Serve};
use esa_model::adapter::Access;
use esa_model::hooks::{HookComponent, HookLauncher};
use esa_model::mapping::System;
use esa_model::names::suggest;
use esa_model::request::Requests;
use esa_model::setting::SettingError;
use esa_model::store::Store;
use esa_model::tokens::TokenStore;
use esa_sandbox::{Confinement, Prepared, PreparedHooks, Sandbox, Source, read_secret};
use esa_store::roster::Roster;
use esa_store::{Address, PostgresStore, PostgresTokens, SqliteStore, SqliteTokens};
use esa_sync::Job;
use esa_sync::survey::{self, Checked};

use crate::Missing;

pub struct Project {
    pub config: Config,
    /// Only commands that run an adapter pay for starting it.
    sandbox: OnceLock<Sandbox>,
}

enum Location {
    File(PathBuf),
    Server(Box<Address>),
}

/// A system whose adapter is compiled and whose grants and secrets are resolved.
pub struct Ready {
    pub system: System,
    pub prepared: Prepared,
    hooks: Option<PreparedHooks>,
    secrets: HashMap<String, String>,
}

impl Ready {
    pub fn job<'a>(&'a self, store: &'a dyn Store) -> Job<'a> {
        let hooks = self.hooks.as_ref().map(|hooks| hooks as &dyn HookLauncher);
        Job {
            hooks,
            secrets: self.secrets.clone(),
            ..Job::new(&self.system, &self.prepared, store)
        }
    }
}

/// An error in how a command was called.
pub fn usage(message: impl Into<String>) -> anyhow::Error {
    ConfigError::plain(message).into()
}

fn is_path(adapter: &str) -> bool {
    adapter.ends_with(".wasm") || adapter.contains(std::path::is_separator)
}

impl Project {
    pub fn load(path: &Path) -> Result<Project> {
        Ok(Project::new(Config::load(path)?))
    }

    pub fn new(config: Config) -> Project {
        Project { config, sandbox: OnceLock::new() }
    }

    /// Another configuration, which keeps the adapters that this one has compiled.
    pub fn succeeded_by(&self, config: Config) -> Project {
        Project { config, sandbox: self.sandbox.clone() }
    }

    fn database(&self) -> Result<Location, SettingError> {
        let wrong = |message: &str| SettingError::new(&["database"], message);
        let folder = self.config.folder();
        let given = match &self.config.database {
            None => "esa.db".to_owned(),
            Some(Database::Given(given)) => given.clone(),
            Some(Database::Secret(reference)) => {
                read_secret(reference, folder).map_err(|why| wrong(&why))?
            }
        };
        match given.as_str() {
            url if Address::is_url(url) => match Address::parse(url, folder) {
                Ok(mut address) => {
                    let Serve { lease, reuse_connections, .. } = self.config.serve;
                    (address.lease, address.reuse) = (lease.0, reuse_connections);
                    Ok(Location::Server(Box::new(address)))
                }
                Err(why) => Err(wrong(&why.to_string())),
            },
            url if url.contains("://") => {
                Err(wrong("`database` takes the path of a SQLite file, or a postgres:// URL"))
            }
            "" | ":memory:" => Err(wrong("`database` has to be a file")),
            path => Ok(Location::File(folder.join(path))),
        }
    }

    pub fn store(&self, access: Access) -> Result<Box<dyn Store>> {
        self.roster(access).map(Roster::into_store)
    }

    /// The store, with what the daemons share in it.
    pub fn roster(&self, access: Access) -> Result<Roster> {
        Ok(match self.database()? {
            Location::File(path) => SqliteStore::open(&path, access)?.into(),
            Location::Server(address) => PostgresStore::open(&address, access)?.into(),
        })
    }

    /// On a connection of its own.
    pub fn requests(&self) -> Result<Arc<dyn Requests>> {
        match self.database()? {
            Location::File(path) => SqliteStore::open(&path, Access::AsGranted)?.into_requests(),
            Location::Server(address) => {
                PostgresStore::open(&address, Access::AsGranted)?.into_requests()
            }
        }
    }

    pub fn system(&self, name: &str) -> Result<&System> {
        let systems = &self.config.systems;
        let known = || suggest(name, systems.keys().map(String::as_str));
        let missing = || Missing(format!("there is no system `{name}`; {}", known()));
        Ok(systems.get(name).ok_or_else(missing)?)
    }

    /// The systems with these names, or all of them.
    pub fn systems(&self, names: &[String]) -> Result<Vec<&System>> {
        let mut named = Vec::new();
        for name in names {
            let system = self.system(name)?;
            named.retain(|other: &&System| other.name != system.name);
            named.push(system);
        }
        match (named.is_empty(), self.config.systems.is_empty()) {
            (true, true) => {
                Err(usage("the configuration has no systems; `esa init ADAPTER` adds one"))
            }
            (true, false) => Ok(self.config.systems.values().collect()),
            (false, _) => Ok(named),
        }
    }

    /// The members of a pool that have these names, or all of them.
    pub fn members(&self, pool: &str, names: &[String]) -> Result<Vec<&System>> {
        let pools = &self.config.pools;
        let known = || suggest(pool, pools.keys().map(String::as_str));
        let missing = || Missing(format!("there is no pool `{pool}`; {}", known()));
        let members = &pools.get(pool).ok_or_else(missing)?.systems;
        if let Some(outsider) = names.iter().find(|name| !members.contains(name)) {
            return Err(usage(format!("`{outsider}` is not in the pool `{pool}`")));
        }
        self.systems(if names.is_empty() { members } else { names })
    }

    pub fn source(&self, system: &System) -> Result<Source, SettingError> {
        let System { name, adapter, sha256, .. } = system;
        if is_path(adapter) {
            return Ok(Source::File { path: adapter.into(), sha256: sha256.clone() });
        }
        let builtins = esa_builtin::ADAPTERS.iter();
        let wrong = |key, message| SettingError::new(&["systems", name, key], message);
        match builtins.clone().find(|builtin| builtin.name == adapter) {
            Some(_) if sha256.is_some() => {
                Err(wrong("sha256", "a built-in adapter has no file to pin".into()))
            }
            Some(builtin) => Ok(Source::Builtin(builtin.wasm)),
            None => {
                let known = suggest(adapter, builtins.map(|builtin| builtin.name));
                Err(wrong(
                    "adapter",
                    format!("`{adapter}` is neither built in nor a .wasm file; {known}"),
                ))
            }
        }
    }

    pub fn confinement(&self, system: &System) -> Result<Confinement> {
        let config = &self.config;
        let adapters = config
            .systems
            .values()
            .map(|system| &system.adapter)
            .filter(|adapter| is_path(adapter));
        let mut protected = vec![config.path.clone()];
        let tokens: Arc<dyn TokenStore> = match self.database()? {
            Location::File(path) => Arc::new(SqliteTokens::new(protected.push_mut(path).clone())),
            Location::Server(address) => {
                protected.extend(address.roots().map(Path::to_owned));
                Arc::new(PostgresTokens::new(*address))
            }
        };
        protected.extend(adapters.map(|adapter| config.folder().join(adapter)));
        let hooks = config.systems.values().filter_map(|system| system.hooks.as_ref());
        protected.extend(hooks.map(|hooks| config.folder().join(&hooks.component)));
        for process in config.processes.values() {
            let hooks = process.hooks.iter().map(|hooks| &hooks.component);
            protected
                .extend(process.processor.iter().chain(hooks).map(|it| config.folder().join(it)));
        }
        protected.extend(config.secret_files());
        Ok(Confinement {
            system: system.name.clone(),
            base: config.folder().to_owned(),
            grants: system.allow.clone(),
            limits: system.limits.clone(),
            protected: protected.into_iter().map(std::path::absolute).collect::<Result<_, _>>()?,
            revealed: self.secrets(system)?.into_values().collect(),
            tokens: Some(tokens),
            ..Confinement::default()
        })
    }

    pub fn sandbox(&self) -> Result<&Sandbox> {
        match self.sandbox.get() {
            Some(sandbox) => Ok(sandbox),
            None => Sandbox::new().map(|sandbox| self.sandbox.get_or_init(|| sandbox)),
        }
    }

    pub fn ready(&self, system: &System) -> Result<Ready> {
        let prepared = self.sandbox()?.prepare(&self.source(system)?, self.confinement(system)?)?;
        let (hooks, secrets) = (self.hooks(system)?, self.secrets(system)?);
        Ok(Ready { system: system.clone(), prepared, hooks, secrets })
    }

    /// Resolves a system's mappings as a run would, and changes nothing.
    pub fn check(&self, system: &System, store: &dyn Store) -> Result<Vec<Checked>> {
        survey::with_system(&self.ready(system)?.job(store), Access::ReadOnly, |it| it.check())
    }

    pub fn hooks(&self, system: &System) -> Result<Option<PreparedHooks>> {
        let prepare = |HookComponent { component, sha256, params }: &HookComponent| {
            let source = Source::File { path: component.into(), sha256: sha256.clone() };
            self.sandbox()?.prepare_hooks(&source, self.confinement(system)?, params)
        };
        system.hooks.as_ref().map(prepare).transpose()
    }

    /// The values of the parameters that are given by reference.
    pub(crate) fn secrets(&self, system: &System) -> Result<HashMap<String, String>, SettingError> {
        let read =
            |(name, reference): (&str, _)| match read_secret(&reference, self.config.folder()) {
                Ok(secret) => Ok((name.to_owned(), secret)),
                Err(why) => Err(SettingError::new(&["systems", &system.name, "params", name], why)),
            };
        system.secret_params().map(read).collect()
    }
}
