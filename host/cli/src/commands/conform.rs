//! `esa conform`

use std::path::PathBuf;

use anyhow::{Context, Result};
use esa_config::Config;
use esa_conform::Report;
use esa_conform::contract::{self, Options, Subject};
use esa_model::adapter::Access;
use esa_model::grants::Grants;
use esa_model::mapping::System;
use esa_model::setting::SettingError;
use esa_sync::{parameters, survey};

use crate::project::{Project, usage};
use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in adapter or a .wasm file; with --system, by default that system's
    adapter: Option<String>,
    /// Use this system's grants, limits and parameters instead of a temporary folder
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
    /// Also create, change and delete records; only those that the suite made
    #[arg(long)]
    write: bool,
    /// Check this structure, instead of all or of those that the system maps
    #[arg(long = "structure", value_name = "NAME")]
    structures: Vec<String>,
    /// A value for a field that refuses made-up ones
    #[arg(long = "value", value_name = "FIELD=TEXT", value_parser = field_and_text)]
    values: Vec<(String, String)>,
    /// Check this host against a hostile component instead
    #[arg(long, conflicts_with_all = ["adapter", "system", "write", "structures", "values"])]
    sandbox: bool,
    /// With --sandbox, run only the checks that have this in their names
    #[arg(long, value_name = "TEXT", requires = "sandbox")]
    only: Option<String>,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn field_and_text(argument: &str) -> Result<(String, String), &'static str> {
    let (field, text) = argument.split_once('=').ok_or("it needs an `=`")?;
    Ok((field.to_owned(), text.to_owned()))
}

pub fn run(global: &Global, args: Args) -> Result<Exit> {
    let options = Options {
        write: args.write,
        structures: args.structures,
        values: args.values.into_iter().collect(),
        ..Options::default()
    };
    let adapter = args.adapter.as_deref();
    let report = match (&args.system, adapter) {
        _ if args.sandbox => esa_conform::sandbox::run(args.only.as_deref().unwrap_or(""))?,
        (Some(system), _) => on_system(&Project::load(&global.config)?, system, adapter, options)?,
        (None, Some(adapter)) => on_temporary_folder(adapter, options)?,
        (None, None) => return Err(usage("name an adapter, or give `--system` or `--sandbox`")),
    };
    if global.json {
        output::json(&report);
    } else {
        output::say(report.to_string().trim_end());
    }
    if let Some(file) = args.junit {
        std::fs::write(&file, report.junit("esa conform"))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(if report.is_ok() { Exit::Ok } else { Exit::Failed })
}

/// A file is named from here, not from the configuration's folder.
fn located(adapter: &str) -> Result<String> {
    let is_builtin = esa_builtin::ADAPTERS.iter().any(|builtin| builtin.name == adapter);
    if is_builtin || !(adapter.ends_with(".wasm") || std::path::Path::new(adapter).is_file()) {
        return Ok(adapter.to_owned());
    }
    Ok(std::path::absolute(adapter)?.display().to_string())
}

/// No line of a configuration is to blame for what was given on the command line.
fn as_usage(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<SettingError>() {
        Some(setting) if setting.path.last().is_some_and(|key| key == "adapter") => {
            usage(setting.to_string())
        }
        _ => error,
    }
}

fn on_temporary_folder(adapter: &str, options: Options) -> Result<Report> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let options = Options { parameters: contract::seed(adapter, folder.path())?, ..options };
    let project = Project::new(Config::parse("esa.toml".as_ref(), String::new())?);
    let source = project.source(&System { adapter: located(adapter)?, ..System::default() });
    let confinement = contract::confined_to(folder.path())?;
    let check = |source| contract::check(project.sandbox()?, &source, confinement, &options);
    source.map_err(Into::into).and_then(check).map_err(as_usage)
}

fn on_system(
    project: &Project,
    name: &str,
    adapter: Option<&str>,
    mut options: Options,
) -> Result<Report> {
    let mut system = project.system(name)?.clone();
    let configured = std::path::absolute(project.config.folder().join(&system.adapter))?;
    let other = adapter.filter(|adapter| *adapter != system.adapter || adapter.ends_with(".wasm"));
    let other = other.map(located).transpose()?.filter(|other| configured != *other.as_str());
    if let Some(other) = &other {
        // The pin is of the configured file.
        (system.adapter, system.sha256) = (other.clone(), None);
    }
    let ready =
        project.ready(&system).map_err(|e| if other.is_some() { as_usage(e) } else { e })?;
    let store = project.store(Access::ReadOnly)?;
    let job = ready.job(&*store);
    let (declared, _) = survey::requirements(&job)?;
    options.parameters = parameters::resolve(&job, &declared)?.into_iter().collect();
    if options.structures.is_empty() {
        for (table, mapping) in &system.tables {
            let structure = mapping.structure.as_ref().unwrap_or(table);
            if !options.structures.contains(structure) {
                options.structures.push(structure.clone());
            }
        }
    }
    let bare = System { allow: Grants::default(), ..system.clone() };
    let (granted, ungranted) = (&ready.prepared, &project.ready(&bare)?.prepared);
    Ok(contract::run(
        &Subject { system: name, granted, ungranted, limits: &system.limits },
        &options,
    ))
}
