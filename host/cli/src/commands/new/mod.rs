//! `esa new`

mod files;
mod manifest;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use self::files::{Files, Language};
use crate::project::usage;
use crate::{Exit, Global, output};

const LONGEST_NAME: usize = 64;
/// In snake case. A project of such a name would hide the SDK, or a part of its language.
const TAKEN: &[&str] =
    &["alloc", "core", "esa", "esa_derive", "esa_sdk", "node_modules", "proc_macro", "std", "test"];

#[derive(clap::Args)]
pub struct Args {
    /// Names the adapter and its new folder, such as my-crm
    name: String,
    /// The language to write it in
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
}

pub fn run(global: &Global, Args { name, lang }: Args) -> Result<Exit> {
    if let Some(why) = fault(&name) {
        return Err(usage(format!("`{}` cannot name an adapter: {why}", output::inline(&name))));
    }
    let files = files::of_project(&name, lang)?;
    write(&name, &files)?;
    let readme = files.get("README.md").map_or("", String::as_str);
    let first_block = readme.lines().skip_while(|line| *line != "```sh").skip(1);
    let commands = first_block.take_while(|line| *line != "```").map(str::to_owned);
    let next: Vec<String> = [format!("cd {name}")].into_iter().chain(commands).collect();
    if global.json {
        let files: Vec<&String> = files.keys().collect();
        output::json(&json!({"folder": name, "files": files, "next": next}));
    } else {
        output::say(&format!("Wrote a two-way adapter to {name}/. Next:\n"));
        next.iter().for_each(|command| output::say(&format!("  {command}")));
        output::say("\nIts README.md goes on from there to a sync.");
    }
    Ok(Exit::Ok)
}

/// A name has to suit a folder, a system, and a package of Cargo, PyPI and npm.
fn fault(name: &str) -> Option<String> {
    let is_allowed = |c: &char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
    Some(match name.chars().find(|c| !is_allowed(c)) {
        Some('/' | '\\') => "it is a path; run `esa new` in the folder that is to hold it".into(),
        Some(c) => format!("it has {c:?}, and may have only a to z, digits, `-` and `_`"),
        None if !name.starts_with(char::is_alphabetic) => "it has to start with a letter".into(),
        None if name.ends_with(['-', '_']) => "it has to end with a letter or a digit".into(),
        None if name.len() > LONGEST_NAME => format!("it has over {LONGEST_NAME} characters"),
        None if TAKEN.contains(&files::snake_case(name).as_str()) => {
            format!("a library that adapters use has that name; try `{name}-adapter`")
        }
        None => return None,
    })
}

/// Making the folder claims it, so nothing in it can be anyone else's.
fn write(folder: &str, files: &Files) -> Result<()> {
    match fs::create_dir(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            return Err(usage(format!("`{folder}` exists already; choose another name")));
        }
        made => made.with_context(|| format!("cannot make the folder `{folder}`"))?,
    }
    let written = files.iter().try_for_each(|(path, content)| {
        let path = Path::new(folder).join(path);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))
    });
    // Half a project would be in the way of the next try.
    written.inspect_err(|_| drop(fs::remove_dir_all(folder)))
}
