//! `esa check`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::mapping::System;
use esa_model::setting::SettingError;
use esa_model::store::Store;
use esa_sync::survey::Checked;
use serde_json::json;

use crate::project::Project;
use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Args {
    /// The systems to check [default: all]
    systems: Vec<String>,
}

pub fn run(global: &Global, args: Args) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let store = project.store(Access::ReadOnly)?;
    let (mut exit, mut results) = (Exit::Ok, Vec::new());
    let processes = if args.systems.is_empty() { project.config.process_systems() } else { vec![] };
    let only_processes = project.config.systems.is_empty() && !processes.is_empty();
    let systems = if only_processes { Vec::new() } else { project.systems(&args.systems)? };
    for system in systems.into_iter().chain(&processes) {
        let revealed: Vec<&str> = system.secret_params().map(|(name, _)| name).collect();
        match check(&project, system, &*store) {
            Ok(tables) => {
                if !global.json {
                    show(system, &tables, &revealed);
                }
                results.push(json!({"system": system.name, "status": "ok", "tables": tables, "revealed_secrets": revealed}));
            }
            Err(error) => {
                let located = error
                    .downcast_ref::<SettingError>()
                    .map(|setting| project.config.locate(setting));
                exit = exit.max(if located.is_some() { Exit::Misconfigured } else { Exit::Failed });
                let text = located.as_ref().map_or(format!("{error:#}"), ToString::to_string);
                output::warn(&format!("{}: {text}", system.name));
                let line = located.and_then(|located| located.line);
                results.push(json!({"system": system.name, "status": "failed", "error": format!("{error:#}"), "line": line}));
            }
        }
    }
    if global.json {
        output::json(&json!({"systems": results}));
    }
    Ok(exit)
}

fn check(project: &Project, system: &System, store: &dyn Store) -> Result<Vec<Checked>> {
    if let Some(name) = system.name.strip_prefix(esa_model::process::SYSTEM_PREFIX) {
        return project.check_process(&project.config.processes[name], store).map(|()| Vec::new());
    }
    project.check(system, store)
}

fn show(system: &System, tables: &[Checked], revealed: &[&str]) {
    output::say(&format!("{}: ok", system.name));
    for name in revealed {
        output::say(&format!("  the secret parameter `{name}` is revealed to the adapter"));
    }
    for Checked { table, structure, exists, columns, identify, warnings } in tables {
        let new = if *exists { "" } else { ", which the first sync creates" };
        let by = if identify.is_empty() {
            String::new()
        } else {
            format!("; matched by {}", identify.join(", "))
        };
        output::say(&output::inline(&format!("  {structure} and the table {table}{new}{by}")));
        output::table(
            4,
            columns.iter().map(|column| {
                let arrow = match (column.pulled, column.pushed) {
                    (true, true) => "<->",
                    (true, false) => "<-",
                    (false, true) => "->",
                    (false, false) => "",
                };
                vec![
                    column.column.clone(),
                    column.kind.to_string(),
                    arrow.to_owned(),
                    column.field.clone(),
                    column
                        .refers_to
                        .as_ref()
                        .map_or(String::new(), |table| format!("a row of {table}")),
                ]
            }),
        );
        warnings
            .iter()
            .for_each(|warning| output::say(&output::inline(&format!("    warning: {warning}"))));
    }
}
