//! Finds a key for a file or sheet that has no `id` column.

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::mapping::System;
use esa_model::metadata::Structure;
use esa_model::names::fold;
use serde_json::json;

use super::{Ask, Newcomer};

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

pub fn set_key(system: &mut System, structure: &str, column: &str) {
    let mut place = system.params.entry("files").or_insert(json!({}));
    for key in [structure, "key"] {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[key];
    }
    *place = column.into();
}

/// Sets the structure's key to a column that every row fills differently, and says whether it did.
pub fn choose(
    newcomer: &mut Newcomer,
    structure: &Structure,
    columns: &[String],
    ask: Ask,
) -> Result<bool> {
    let is_key = |column: &&String| {
        let mut keyed = Newcomer { system: newcomer.system.clone(), ..*newcomer };
        set_key(&mut keyed.system, &structure.name, column);
        // Told of a dry run, the adapter would fill an empty key in.
        let profile = keyed.survey(Access::AsGranted, |survey| {
            let offer = survey.offer(structure)?;
            survey.profile(&offer)
        });
        profile.is_ok_and(|profile| profile.unreadable == 0 && profile.distinct == profile.records)
    };
    let found = columns.iter().take(MOST_TRIES).find(is_key).cloned().unwrap_or_default();
    let key = ask(&format!("Column that tells the rows of {} apart", structure.name), &found)?;
    if !key.is_empty() {
        set_key(&mut newcomer.system, &structure.name, &key);
    }
    Ok(!key.is_empty())
}
