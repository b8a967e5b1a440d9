//! Finds a key for a file or sheet that has no `id` column.

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::mapping::System;
use esa_model::metadata::Structure;
use esa_model::names::fold;
use esa_model::store::Store;
use esa_sync::survey;
use serde_json::json;

use super::prompt::Prompt;
use crate::project::Project;

const FILE_ADAPTERS: [&str; 3] = ["csv", "jsonl", "xlsx"];

/// Each try reads the file.
const MOST_TRIES: usize = 6;
const KEY_WORDS: [&str; 8] = ["id", "key", "code", "sku", "number", "nr", "no", "mail"];

/// The file's columns, the likeliest key first, if `error` is the adapter's complaint about its key.
pub fn candidates(system: &System, error: &anyhow::Error) -> Option<Vec<String>> {
    let message = Some(error.to_string()).filter(|_| {
        FILE_ADAPTERS.contains(&&*system.adapter) && !system.params.contains_key("key")
    })?;
    let list = format!("[{}", message.split_once("Its columns are ")?.1.replace("\". ", "\"] "));
    let mut columns: Vec<String> =
        serde_json::Deserializer::from_str(&list).into_iter().next()?.ok()?;
    columns.sort_by_key(|column| {
        KEY_WORDS.iter().position(|word| fold(column).ends_with(word)).unwrap_or(usize::MAX)
    });
    Some(columns)
}

/// Sets the structure's key to a column that every row fills differently, and says whether it did.
pub fn choose(
    project: &Project,
    system: &mut System,
    store: &dyn Store,
    structure: &Structure,
    columns: Vec<String>,
    prompt: &Prompt,
) -> Result<bool> {
    let keyed = |column: &str| {
        let mut system = system.clone();
        system.params.entry("files").or_insert(json!({}))[&structure.name]["key"] = column.into();
        system
    };
    let is_key = |column: &&String| {
        // Told of a dry run, the adapter would fill an empty key in.
        let profile = project.ready(&keyed(column)).and_then(|ready| {
            survey::with_system(&ready.job(store), Access::AsGranted, |survey| {
                let offer = survey.offer(structure)?;
                survey.profile(&offer)
            })
        });
        profile.is_ok_and(|profile| profile.unreadable == 0 && profile.distinct == profile.records)
    };
    let found = columns.iter().take(MOST_TRIES).find(is_key).cloned().unwrap_or_default();
    let key =
        prompt.ask(&format!("Column that tells the rows of {} apart", structure.name), &found)?;
    if !key.is_empty() {
        *system = keyed(&key);
    }
    Ok(!key.is_empty())
}
