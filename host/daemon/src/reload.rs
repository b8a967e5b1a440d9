//! Takes up a changed configuration, unless it is wrong.

use std::sync::Mutex;

use anyhow::Result;
use esa_config::Config;
use esa_model::setting::SettingError;
use esa_ops::project::usage;

use crate::setup::Setup;
use crate::{Daemon, lock};

#[derive(Default)]
pub struct Reloads {
    /// Held for a whole reload. The text that the last one read.
    tried: Mutex<Option<String>>,
    /// The file at the last look, if that was neither in force nor tried.
    glimpsed: Mutex<Option<String>>,
    error: Mutex<Option<String>>,
}

impl Daemon {
    /// Why the file is not the configuration that is in force.
    pub fn reload_error(&self) -> Option<String> {
        lock(&self.reloads.error).clone()
    }

    /// Reads the file again. Runs that are under way end as they began.
    pub fn reload(&self) -> Result<()> {
        let mut tried = lock(&self.reloads.tried);
        let old = self.setup();
        *tried = std::fs::read_to_string(&old.project.config.path).ok();
        let result = self.successor(&old).map(|setup| self.replace_setup(setup));
        let error = result.as_ref().err().map(|error| format!("{error:#}"));
        match &error {
            None => tracing::info!("reloaded the configuration"),
            Some(error) => tracing::error!(error, "the configuration is wrong, so the old stays"),
        }
        lock(&self.reloads.error).clone_from(&error);
        self.board.look_again();
        error.map_or(Ok(()), |error| Err(usage(error)))
    }

    /// Reloads once a change has stood for two looks, so that a half-saved file is passed over.
    pub(crate) fn reload_if_changed(&self) {
        let project = self.project();
        let Ok(text) = std::fs::read_to_string(&project.config.path) else { return };
        let is_new = text != *lock(&self.reloads.tried).as_ref().unwrap_or(&project.config.text);
        let now = is_new.then_some(text);
        if std::mem::replace(&mut *lock(&self.reloads.glimpsed), now.clone()) == now && is_new {
            // It has logged what went wrong.
            let _ = self.reload();
        }
    }

    /// Checks all that can be checked without reaching a system, which may be down.
    fn successor(&self, old: &Setup) -> Result<Setup> {
        let config = Config::load(&old.project.config.path)?;
        if config.database != old.project.config.database {
            let wrong = SettingError::new(&["database"], "another database takes a restart");
            return Err(config.locate(&wrong).into());
        }
        let new = Setup::new(old.project.succeeded_by(config))?;
        for (name, plan) in new.plans() {
            if old.plan(name).is_ok_and(|before| before.settings == plan.settings) {
                continue;
            }
            new.ready(name, &**self.store()?).map_err(|error| match error.downcast_ref() {
                Some(wrong) => new.project.config.locate(wrong).into(),
                None => error.context(format!("system `{name}`")),
            })?;
        }
        for process in new.project.config.processes.values() {
            new.project.check_process(process, &**self.store()?).map_err(|error| {
                match error.downcast_ref() {
                    Some(wrong) => new.project.config.locate(wrong).into(),
                    None => error.context(format!("process `{}`", process.name)),
                }
            })?;
        }
        Ok(new)
    }
}
