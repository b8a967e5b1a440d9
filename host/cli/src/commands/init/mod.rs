//! `esa init`: asks an adapter what it needs and offers, and writes a system into the configuration.

mod network;
mod prompt;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use esa_config::Config;
use esa_model::adapter::Access;
use esa_model::grants::{DirGrant, Grants, quoted};
use esa_model::mapping::{Direction, System};
use esa_model::metadata::{Parameter, ParameterKind, Structure};
use esa_model::names::{find, suggest};
use esa_model::setting::SettingError;
use esa_ops::adding::text::{self, Proposal};
use esa_ops::adding::{self, Newcomer, Study, usual};
use serde_json::{Value as Json, json};

use self::prompt::Prompt;
use crate::project::{Project, usage};
use crate::{Exit, Global, output};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Way {
    Both,
    Pull,
    Push,
}

#[derive(clap::Args)]
pub struct Args {
    /// A built-in adapter, or a .wasm file
    adapter: String,
    /// The system's name [default: the adapter's]
    #[arg(long)]
    name: Option<String>,
    /// The folder to grant, relative to the configuration [default for files: its own folder]
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Narrow the folder to these files; may be repeated
    #[arg(long, value_name = "PATTERN")]
    files: Vec<String>,
    #[command(flatten)]
    network: network::Server,
    /// Set one of the adapter's parameters, or with dots a key inside one; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<String>,
    /// Map only this structure; may be repeated [default: all]
    #[arg(long, value_name = "NAME")]
    structure: Vec<String>,
    /// The table for the one structure, which may exist already [default: named after it]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Which way changes go [default: both]
    #[arg(long)]
    direction: Option<Way>,
    /// The SQLite file, for a new configuration [default: esa.db]
    #[arg(long, value_name = "PATH")]
    database: Option<String>,
    /// Take every default without asking
    #[arg(short, long)]
    yes: bool,
}

pub fn run(global: &Global, args: Args) -> Result<Exit> {
    let config = match (global.config.exists(), &args.database) {
        (true, None) => Config::load(&global.config)?,
        (true, Some(_)) => {
            return Err(usage("the configuration exists, and already decides the database"));
        }
        (false, database) => {
            let database = quoted(database.as_deref().unwrap_or("esa.db"));
            let head = format!(
                "# Paths are relative to this file. `esa check` validates it.\ndatabase = {database}\n"
            );
            Config::parse(&global.config, head)?
        }
    };
    let project = Project::new(config);
    // The new system is not in the file yet, so its errors have no line.
    let (system, parameters, proposals) = propose(&project, &args).map_err(|error| {
        if error.is::<SettingError>() { usage(error.to_string()) } else { error }
    })?;

    adding::save(&project.config, &text::system(&system, &parameters, &proposals))?;

    let mapped = |proposal: &Proposal| match &proposal.mapping {
        Ok(_) => json!({"structure": proposal.structure, "table": proposal.table}),
        Err(why) => json!({"structure": proposal.structure, "skipped": why}),
    };
    if global.json {
        let structures: Vec<Json> = proposals.iter().map(mapped).collect();
        output::json(
            &json!({"config": global.config, "system": system.name, "structures": structures}),
        );
        return Ok(Exit::Ok);
    }
    output::say(&format!("Added the system {} to {}.", system.name, global.config.display()));
    output::table(
        2,
        proposals.iter().map(|Proposal { structure, table, mapping }| match mapping {
            Ok(_) => vec![structure.clone(), format!("syncs with the table {table}")],
            Err(why) => vec![structure.clone(), format!("is left out: {why}")],
        }),
    );
    output::say("Next: `esa sync --dry-run` shows the plan, and `esa sync` carries it out.");
    Ok(Exit::Ok)
}

fn propose(project: &Project, args: &Args) -> Result<(System, Vec<Parameter>, Vec<Proposal>)> {
    let prompt = Prompt::new(args.yes);
    let store = project.store(Access::ReadOnly)?;
    let system = name_system(project, args)?;
    let mut newcomer = Newcomer { project, store: &*store, system, locale: "en" };
    let parameters = newcomer.introduce()?.parameters;

    let direction = match args.direction {
        Some(way) => way,
        None => loop {
            let answer = prompt.ask("Direction (both, pull or push)", "both")?;
            if let Ok(way) = clap::ValueEnum::from_str(&answer, true) {
                break way;
            }
        },
    };
    let direction = match direction {
        Way::Both => Direction::Both,
        Way::Pull => Direction::Pull,
        Way::Push => Direction::Push,
    };
    newcomer.system.allow = grants(project, args, &prompt, direction)?;
    set_parameters(&mut newcomer.system, &parameters, args, &prompt)?;
    network::grant(&mut newcomer.system, &args.network, &prompt, direction)?;

    let all = newcomer.structures()?;
    let named = |name: &String| {
        find(&all, |structure| &structure.name, name).ok_or_else(|| {
            usage(format!(
                "there is no structure `{name}`; {}",
                suggest(name, all.iter().map(|one| &*one.name))
            ))
        })
    };
    let chosen: Vec<&Structure> = match args.structure.is_empty() {
        true => all.iter().collect(),
        false => args.structure.iter().map(named).collect::<Result<_>>()?,
    };
    let mut proposals: Vec<Proposal> = Vec::new();
    if args.table.is_some() && chosen.len() != 1 {
        return Err(usage("`--table` needs one `--structure`"));
    }
    for &structure in &chosen {
        let mut table = args.table.clone().unwrap_or_else(|| adding::table_name(&structure.name));
        while proposals.iter().any(|other| other.table == table) {
            table.push('_');
        }
        let ask = |question: &str, default: &str| prompt.ask(question, default);
        let study = newcomer.study((structure, &table), &chosen, direction, &ask);
        let attempt = study.and_then(|Study { draft, .. }| {
            ensure!(
                draft.fields.as_ref().is_none_or(|fields| !fields.is_empty()),
                "the table `{table}` has none of its fields as a column"
            );
            Ok(draft)
        });
        let mapping = attempt.map_err(|error| format!("{error:#}"));
        proposals.push(Proposal { structure: structure.name.clone(), table, mapping });
    }
    if !proposals.iter().any(|proposal| proposal.mapping.is_ok()) {
        let reasons: String = proposals
            .iter()
            .filter_map(|one| Some(format!("\n  {}", one.mapping.as_ref().err()?)))
            .collect();
        let advice = if reasons.is_empty() { "; `--dir` says where to look" } else { ":" };
        return Err(usage(format!("the adapter offers nothing to sync{advice}{reasons}")));
    }
    Ok((newcomer.system, parameters, proposals))
}

fn name_system(project: &Project, args: &Args) -> Result<System> {
    let name = args.name.clone().unwrap_or_else(|| usual::name(&args.adapter));
    if project.config.systems.contains_key(&name) {
        return Err(usage(format!(
            "the configuration already has a system `{name}`; `--name` gives this one another"
        )));
    }
    Ok(System { name, adapter: args.adapter.clone(), ..System::default() })
}

fn grants(project: &Project, args: &Args, prompt: &Prompt, direction: Direction) -> Result<Grants> {
    let (usual_folder, usual_files) = usual::folder(&args.adapter);
    let path = match &args.dir {
        Some(dir) => dir.clone(),
        None => prompt.ask("Folder that the adapter may use", usual_folder)?.into(),
    };
    if usual::fills_its_folder(&args.adapter) {
        std::fs::create_dir_all(project.config.folder().join(&path))?;
    }
    let files = if args.files.is_empty() { usual_files } else { Some(args.files.clone()) };
    let mut grants = Grants::default();
    if !path.as_os_str().is_empty() {
        grants.dir.replace(DirGrant { path, write: direction.pushes(), files });
    }
    Ok(grants)
}

fn set_parameters(
    system: &mut System,
    declared: &[Parameter],
    args: &Args,
    prompt: &Prompt,
) -> Result<()> {
    let mut set = |name: &str, text: &str| {
        let is_table =
            |name| declared.iter().any(|it| it.name == name && it.kind == ParameterKind::Table);
        if let Some((table, keys)) = name.split_once('.').filter(|(table, _)| is_table(*table)) {
            let mut place = system.params.entry(table.to_owned()).or_insert(Json::Null);
            for key in keys.split('.') {
                if !place.is_object() {
                    *place = json!({});
                }
                place = &mut place[key];
            }
            *place = text.parse().unwrap_or_else(|_| text.into());
            return;
        }
        let parameter = declared.iter().find(|parameter| parameter.name == name);
        let value = match parameter {
            Some(Parameter { secret: true, .. }) => json!({"env": text}),
            _ => adding::parameter_value(parameter.map(|parameter| &parameter.kind), text),
        };
        match system
            .params
            .get_mut(name)
            .filter(|_| parameter.is_some_and(|parameter| parameter.repeated))
        {
            Some(Json::Array(all)) => all.push(value),
            Some(first) => *first = json!([first.take(), value]),
            None => drop(system.params.insert(name.to_owned(), value)),
        }
    };
    let mut given = Vec::new();
    for param in &args.param {
        let (name, text) =
            param.split_once('=').ok_or_else(|| usage("`--param` takes NAME=VALUE"))?;
        set(name, text);
        given.push(name.split('.').next().unwrap_or(name));
    }
    let needed = |parameter: &&Parameter| {
        parameter.required && parameter.default.is_empty() && !given.contains(&&*parameter.name)
    };
    for Parameter { name, label, hint, secret, .. } in declared.iter().filter(needed) {
        let holder = if *secret { ", as the name of an environment variable" } else { "" };
        match prompt.ask(&format!("{hint}\n{label}{holder}"), "")?.as_str() {
            "" => {
                return Err(usage(format!("the adapter needs `--param {name}=…`{holder}. {hint}")));
            }
            answer => {
                match answer.split_once('=').filter(|(key, _)| key.starts_with(&format!("{name}.")))
                {
                    Some((key, text)) => set(key, text),
                    None => set(name, answer),
                }
            }
        }
    }
    Ok(())
}
