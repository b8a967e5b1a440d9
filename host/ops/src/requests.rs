//! Wires requests to the configuration, the database and the sandbox.

use std::path::Path;

use anyhow::{Context, Result};
use esa_model::hooks::HookLauncher;
use esa_model::mapping::Retention;
use esa_model::process::Process;
use esa_model::processor::ProcessorLauncher;
use esa_model::store::Store;
use esa_requests::Host;
pub use esa_requests::{Desk, Refusal};
use esa_sandbox::{Poster, Source};
use esa_sync::Job;
use indexmap::IndexMap;

use crate::project::Project;

impl Project {
    fn poster(&self, process: &Process, output: &str) -> Result<Option<Poster>> {
        let grant = process.outputs.get(output).and_then(|output| output.http.as_ref());
        let poster = |grant| self.sandbox()?.poster(self.confinement(&process.system())?, grant);
        grant.map(poster).transpose()
    }

    /// Checks a process's components, mapping and outputs, and changes nothing.
    pub fn check_process(&self, process: &Process, store: &dyn Store) -> Result<()> {
        process.outputs.keys().try_for_each(|output| self.poster(process, output).map(drop))?;
        esa_requests::check(self, store, process)
    }
}

impl Host for Project {
    fn processes(&self) -> &IndexMap<String, Process> {
        &self.config.processes
    }

    fn folder(&self) -> &Path {
        self.config.folder()
    }

    fn retention(&self) -> Retention {
        self.config.retention
    }

    fn with_job(
        &self,
        system: &str,
        store: &dyn Store,
        work: &mut dyn FnMut(&Job) -> Result<()>,
    ) -> Result<()> {
        work(&self.ready(self.system(system)?)?.job(store))
    }

    fn hooks(&self, process: &Process) -> Result<Option<Box<dyn HookLauncher>>> {
        Ok(Project::hooks(self, &process.system())?.map(|hooks| Box::new(hooks) as _))
    }

    fn processor(&self, process: &Process) -> Result<Box<dyn ProcessorLauncher>> {
        let system = process.system();
        let source = Source::File { path: (&system.adapter).into(), sha256: system.sha256.clone() };
        let mut params = system.params.clone();
        params
            .extend(self.secrets(&system)?.into_iter().map(|(name, secret)| (name, secret.into())));
        Ok(Box::new(self.sandbox()?.prepare_processor(
            &source,
            self.confinement(&system)?,
            &params,
        )?))
    }

    fn post(
        &self,
        process: &Process,
        output: &str,
        headers: &[(&'static str, &str)],
        body: String,
    ) -> Result<(u16, String)> {
        self.poster(process, output)?.context("the output has no `http`")?.post(headers, body)
    }
}
