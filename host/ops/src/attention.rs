//! Conflicts, failed records and held deletions, as they are shown and decided.

use anyhow::Result;
use esa_model::link::{Key, Side};
use esa_model::metadata::RunMode;
use esa_model::notes::{Clash, Conflict, ConflictKind, Hold, Risk};
use esa_model::store::{Attention, NoteId, Store};
use esa_store::roster::Roster;
use esa_sync::Observer;
use esa_sync::attention::{self, Undecidable, Waiting};
pub use esa_sync::attention::{Decision, Selection, Total};
use serde::Serialize;
use serde_json::Value;

use crate::project::usage;

/// A row or record that waits for a person.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Entry {
    #[schema(value_type = u64)]
    pub id: NoteId,
    pub system: String,
    pub table: String,
    /// The row's primary key.
    pub key: Option<Value>,
    /// The same, to read the row by.
    #[serde(skip)]
    pub row: Option<Key>,
    /// The record's ID.
    pub record: Option<String>,
    /// For [`Selection::seen`].
    #[serde(skip)]
    pub digest: u64,
    #[serde(flatten)]
    pub matter: Matter,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum Matter {
    Conflict { kind: ConflictKind, fields: Vec<Versions> },
    Failure { field: Option<String>, error: String },
    Hold { action: String, reason: String },
}

/// Both versions of one field.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Versions {
    pub column: String,
    pub field: String,
    pub local: Value,
    pub remote: Value,
    /// The decision, if there is one.
    pub keep: Option<Side>,
}

fn action(risk: &Risk) -> String {
    let place = |side: &Side| if *side == Side::Local { "row" } else { "record" };
    match risk {
        Risk::Delete(side) => format!("delete the {}", place(side)),
        Risk::Flag => "flag the row".to_owned(),
        Risk::Blank(columns) => {
            let columns: Vec<String> = columns
                .iter()
                .map(|(side, name)| format!("`{name}` in the {}", place(side)))
                .collect();
            format!("empty {}", columns.join(", "))
        }
    }
}

fn entry(waiting: Waiting, attention: Attention) -> Option<Entry> {
    let digest = waiting.digest();
    let Waiting { id, system, table, link } = waiting;
    let versions = |Clash { column, field, local, remote, keep, .. }| Versions {
        column,
        field,
        local: local.to_json(),
        remote: remote.to_json(),
        keep,
    };
    let notes = link.notes;
    let matter = match attention {
        Attention::Conflict => notes.conflict.map(|Conflict { kind, fields }| Matter::Conflict {
            kind,
            fields: fields.into_iter().map(versions).collect(),
        }),
        Attention::Failure => notes
            .failure
            .map(|problem| Matter::Failure { field: problem.field, error: problem.message }),
        Attention::Hold => (notes.hold)
            .map(|Hold { risk, reason, .. }| Matter::Hold { action: action(&risk), reason }),
    }?;
    let key = link.key.as_ref().map(Key::to_json);
    Some(Entry { id, system, table, key, row: link.key, record: link.id, digest, matter })
}

/// At most `limit` entries, and how many there are in the selected mappings.
pub fn list(
    store: &dyn Store,
    attention: Attention,
    selection: &Selection,
    limit: usize,
) -> Result<(Vec<Entry>, Total)> {
    let (waiting, total) = attention::list(store, attention, selection, limit)?;
    Ok((waiting.into_iter().filter_map(|one| entry(one, attention)).collect(), total))
}

/// Notes a decision for the next run, and answers with how many entries it applies to. A daemon
/// makes that run at once.
pub fn decide(
    roster: &Roster,
    observer: &dyn Observer,
    selection: &Selection,
    decision: &Decision,
) -> Result<u64> {
    let decided = attention::decide(&**roster, observer, selection, decision);
    // A refusal can come after other systems have been decided.
    let may_have = decided.as_ref().map_or(selection.seen.is_some(), |count| *count > 0);
    for mapping in selection.mappings(&**roster)?.iter().filter(|_| may_have) {
        wake(roster, &mapping.system, &mapping.table)?;
    }
    decided.map_err(
        |error| if error.is::<Undecidable>() { usage(format!("{error:#}")) } else { error },
    )
}

/// Asks the daemons for a run, if a mapping has something for one to do.
pub(crate) fn wake(roster: &Roster, system: &str, table: &str) -> Result<()> {
    match roster.links(None, system, table)? {
        Some(links) if links.backlog()?.pending > 0 => roster.ask(system, RunMode::SyncActions),
        _ => Ok(()),
    }
}
