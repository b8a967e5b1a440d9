//! `esa inspect`

use anyhow::Result;
use esa_config::Config;
use esa_model::adapter::Access;
use esa_model::mapping::System;
use esa_model::metadata::{Field, Parameter, ParameterKind};
use esa_model::setting::SettingError;
use esa_sandbox::{describe_grants, describe_imports};
use esa_sync::survey::{self, Offer};
use serde_json::json;

use super::records;
use crate::project::{Project, usage};
use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in adapter, a .wasm file, or a configured system
    adapter: String,
    /// The language of labels and hints
    #[arg(long, value_name = "TAG", default_value = "en")]
    locale: String,
    #[command(flatten)]
    listing: records::Args,
}

/// A structure, or why its fields cannot be read.
type Offered = (String, Result<Offer>);

pub fn run(global: &Global, Args { adapter, locale, listing }: Args) -> Result<Exit> {
    let project = match global.config.exists() {
        true => Project::load(&global.config)?,
        false => Project::new(Config::parse(&global.config, String::new())?),
    };
    let systems = &project.config.systems;
    let configured =
        systems.get(&adapter).or_else(|| systems.values().find(|system| system.adapter == adapter));
    // A file is named from here, not from the configuration's folder.
    let file = std::fs::canonicalize(&adapter)
        .ok()
        .filter(|path| path.is_file())
        .map(|path| path.display().to_string());
    let bare = System {
        name: "inspect".into(),
        adapter: file.unwrap_or(adapter.clone()),
        ..System::default()
    };
    let ready = project.ready(configured.unwrap_or(&bare)).map_err(|error| {
        if configured.is_none() && error.is::<SettingError>() {
            usage(error.to_string())
        } else {
            error
        }
    })?;
    let store = project.store(Access::ReadOnly)?;
    let job = esa_sync::Job { locale: &locale, ..ready.job(&*store) };
    if listing.records {
        return records::run(global, &job, listing);
    }

    let (parameters, run_modes) = survey::requirements(&job)?;
    let offered: Result<Vec<Offered>> = survey::with_system(&job, Access::ReadOnly, |survey| {
        Ok(survey
            .structures()?
            .iter()
            .map(|structure| (structure.name.clone(), survey.offer(structure)))
            .collect())
    });
    let (imports, sha256) = (ready.prepared.imports(), ready.prepared.sha256());
    let (asks_for, can) = (describe_imports(&imports), describe_grants(&ready.system.allow));
    if global.json {
        let structure = |(name, offer): &Offered| match offer {
            Ok(offer) => json!(offer),
            Err(error) => json!({"name": name, "error": format!("{error:#}")}),
        };
        output::json(&json!({
            "adapter": ready.system.adapter,
            "system": configured.map(|system| &system.name),
            "sha256": sha256,
            "imports": imports,
            "asks_for": asks_for,
            "can": can,
            "parameters": parameters,
            "run_modes": run_modes,
            "structures": offered.as_ref().ok().map(|all| all.iter().map(structure).collect::<Vec<_>>()),
            "structures_error": offered.as_ref().err().map(|error| format!("{error:#}")),
        }));
        return Ok(Exit::Ok);
    }

    output::say(&format!(
        "{}
  sha256 {sha256}
",
        ready.system.adapter
    ));
    asks_for.iter().for_each(|wish| output::say(&format!("It asks for {wish}")));
    can.iter()
        .for_each(|ability| output::say(&format!("As {}, it can {ability}", ready.system.name)));
    output::say(if can.is_empty() {
        "It has been granted nothing, so it can reach nothing."
    } else {
        "It can reach nothing else."
    });
    output::say(
        "
Imports",
    );
    output::table(2, imports.into_iter().map(|import| vec![import]));
    output::say(if parameters.is_empty() { "\nIt takes no parameters." } else { "\nParameters" });
    output::table(2, parameters.iter().map(parameter));
    let run_modes: Vec<String> = run_modes.iter().map(ToString::to_string).collect();
    output::say(&format!("\nRun modes: {}\n", run_modes.join(", ")));
    match offered {
        Ok(offered) if offered.is_empty() => output::say("It offers no structures."),
        Ok(offered) => offered.iter().for_each(structure),
        Err(_) if configured.is_none() => {
            output::say("Its structures show once it is configured: see `esa init`.")
        }
        Err(error) => output::say(&format!("Its structures cannot be read: {error:#}")),
    }
    Ok(Exit::Ok)
}

/// The words whose conditions hold.
fn traits(all: &[(bool, &str)]) -> String {
    all.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect::<Vec<_>>().join(", ")
}

fn parameter(parameter: &Parameter) -> Vec<String> {
    let kind = match &parameter.kind {
        ParameterKind::Choice(_) => "choice".to_owned(),
        other => output::word(other),
    };
    let default = match parameter.default.as_slice() {
        [only] => format!("default {}", json!(only)),
        all => format!("default {}", json!(all)),
    };
    let traits = traits(&[
        (true, &kind),
        (parameter.repeated, "repeated"),
        (parameter.required, "required"),
        (parameter.secret, "secret, revealed to the adapter"),
    ]);
    let choices = match &parameter.kind {
        ParameterKind::Choice(choices) => format!("one of {}", choices.join(", ")),
        _ => String::new(),
    };
    let notes =
        self::traits(&[(!choices.is_empty(), &choices), (!parameter.default.is_empty(), &default)]);
    let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
    vec![parameter.name.clone(), traits, format!("{}{notes}", parameter.hint)]
}

fn field(field: &Field) -> Vec<String> {
    let length = format!("at most {} long", field.max_length.unwrap_or_default());
    let (create, update) = (field.settable_on_create, field.settable_on_update);
    let traits = traits(&[
        (field.identifying, "identifying"),
        (field.required, "required"),
        (!create && !update, "read-only"),
        (create && !update, "set on create only"),
        (!create && update, "set on update only"),
        (field.max_length.is_some(), &length),
    ]);
    let label = if field.label == field.name { "" } else { &field.label };
    vec![field.name.clone(), field.kind.to_string(), label.to_owned(), traits]
}

fn structure((name, offer): &Offered) {
    let Offer { structure, fields, relations, collections, .. } = match offer {
        Ok(offer) => offer,
        Err(error) => return output::say(&output::inline(&format!("Structure {name}: {error:#}"))),
    };
    let can = structure.operations;
    let can = traits(&[
        (true, "read"),
        (can.create, "create"),
        (can.update, "update"),
        (can.delete, "delete"),
    ]);
    output::say(&output::inline(&format!("Structure {name}: {can}")));
    let relations = relations.iter().map(|one| {
        vec![one.name.clone(), "relation".into(), one.label.clone(), format!("to {}", one.target)]
    });
    let collections = collections
        .iter()
        .map(|one| vec![one.name.clone(), "collection".into(), one.label.clone()]);
    output::table(2, fields.iter().map(field).chain(relations).chain(collections));
}
