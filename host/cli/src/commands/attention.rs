//! `esa conflicts`, `esa failures` and `esa deletes`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::link::{Key, Side};
use esa_model::notes::{Clash, Conflict, ConflictKind, Hold, Risk};
use esa_model::store::{Attention, NoteId};
use esa_sync::attention::{self, Decision, Selection, Undecidable, Waiting};
use serde_json::{Value as Json, json};

use crate::progress::Progress;
use crate::project::{Project, usage};
use crate::{Exit, Global, output};

/// Entries that text shows unless told otherwise. JSON has all of them.
const SHOWN: usize = 50;

#[derive(clap::Args)]
struct Filter {
    /// Only this system's
    #[arg(long, global = true, value_name = "NAME")]
    system: Option<String>,
    /// Only this table's
    #[arg(long, global = true, value_name = "NAME")]
    table: Option<String>,
    /// List at most this many [default: 50, and all in JSON]
    #[arg(long)]
    limit: Option<usize>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Chosen {
    /// Their numbers, from the list
    #[arg(value_name = "ID")]
    ids: Vec<NoteId>,
    /// All of them
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct ConflictArgs {
    #[command(subcommand)]
    action: Option<ConflictAction>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Keep {
    Local,
    Remote,
}

#[derive(clap::Subcommand)]
enum ConflictAction {
    /// Choose a side; the next sync applies it
    Resolve {
        #[command(flatten)]
        chosen: Chosen,
        /// The version to keep
        #[arg(long)]
        keep: Keep,
        /// Decide only this column; may be repeated
        #[arg(long, value_name = "NAME")]
        field: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct FailureArgs {
    #[command(subcommand)]
    action: Option<FailureAction>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Subcommand)]
enum FailureAction {
    /// Try again in the next sync, even a create that may have got through
    Retry {
        /// Their numbers, from the list [default: all]
        #[arg(value_name = "ID")]
        ids: Vec<NoteId>,
        /// All of them
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
    /// Stop trying until the row or record changes
    Dismiss(Chosen),
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    #[command(subcommand)]
    action: Option<DeleteAction>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Subcommand)]
enum DeleteAction {
    /// Let the next sync apply them
    Approve(Chosen),
    /// Keep the records
    Reject(Chosen),
}

pub fn conflicts(global: &Global, args: ConflictArgs) -> Result<Exit> {
    let Some(ConflictAction::Resolve { chosen, keep, field }) = args.action else {
        return list(global, args.filter, Attention::Conflict);
    };
    let side = if matches!(keep, Keep::Local) { Side::Local } else { Side::Remote };
    decide(global, args.filter, chosen, Decision::Keep { side, fields: field })
}

pub fn failures(global: &Global, args: FailureArgs) -> Result<Exit> {
    match args.action {
        None => list(global, args.filter, Attention::Failure),
        Some(FailureAction::Retry { ids, all }) => {
            decide(global, args.filter, Chosen { ids, all }, Decision::Retry)
        }
        Some(FailureAction::Dismiss(chosen)) => {
            decide(global, args.filter, chosen, Decision::Dismiss)
        }
    }
}

pub fn deletes(global: &Global, args: DeleteArgs) -> Result<Exit> {
    match args.action {
        None => list(global, args.filter, Attention::Hold),
        Some(DeleteAction::Approve(chosen)) => {
            decide(global, args.filter, chosen, Decision::Approve)
        }
        Some(DeleteAction::Reject(chosen)) => decide(global, args.filter, chosen, Decision::Reject),
    }
}

/// What one is called, its list's key in JSON, and what to do about it.
fn words(attention: Attention) -> [&'static str; 3] {
    match attention {
        Attention::Conflict => [
            "conflict",
            "conflicts",
            "Decide with `esa conflicts resolve ID --keep local|remote`, then sync.",
        ],
        Attention::Failure => [
            "failure",
            "failures",
            "Each sync tries these again. `esa failures dismiss ID` stops that.",
        ],
        Attention::Hold => [
            "held deletion",
            "deletes",
            "Decide with `esa deletes approve|reject (ID…|--all)`, then sync.",
        ],
    }
}

fn decide(global: &Global, filter: Filter, chosen: Chosen, decision: Decision) -> Result<Exit> {
    let store = Project::load(&global.config)?.store(Access::AsGranted)?;
    let selection = Selection {
        ids: chosen.ids.into_iter().collect(),
        system: filter.system,
        table: filter.table,
    };
    let decided =
        attention::decide(&*store, &Progress::new(), &selection, &decision).map_err(|error| {
            if error.is::<Undecidable>() { usage(error.to_string()) } else { error }
        })?;
    let things = output::count(decided, words(decision.concerns())[0]);
    match (global.json, decision) {
        (true, _) => output::json(&json!({"decided": decided})),
        (false, Decision::Dismiss) => output::say(&format!("Dismissed {things}.")),
        (false, _) if decided == 0 => output::say("There was nothing to decide."),
        (false, _) => output::say(&format!("Noted for {things}. The next sync applies it.")),
    }
    Ok(Exit::Ok)
}

fn list(global: &Global, filter: Filter, attention: Attention) -> Result<Exit> {
    let store = Project::load(&global.config)?.store(Access::ReadOnly)?;
    let limit = filter.limit.unwrap_or(if global.json { usize::MAX } else { SHOWN });
    let selection =
        Selection { system: filter.system, table: filter.table, ..Selection::default() };
    let (waiting, total) = attention::list(&*store, attention, &selection, limit)?;
    let [thing, key, advice] = words(attention);
    if global.json {
        let all: Vec<Json> = waiting.iter().map(|one| to_json(one, attention)).collect();
        output::json(&json!({key: all, "total": total}));
    } else if total == 0 {
        output::say(&format!("No {thing}s."));
    } else {
        waiting.iter().for_each(|one| show(one, attention));
        if total > waiting.len() as u64 {
            output::say(&format!(
                "These are {} of {}; `--limit` shows more.",
                waiting.len(),
                output::count(total, thing)
            ));
        }
        output::say(advice);
    }
    Ok(Exit::Ok)
}

fn what_is_held(Hold { risk, .. }: &Hold) -> String {
    match risk {
        Risk::Delete(Side::Local) => "delete the row".to_owned(),
        Risk::Delete(Side::Remote) => "delete the record".to_owned(),
        Risk::Flag => "flag the row".to_owned(),
        Risk::Blank(columns) => {
            let place = |side: &Side| if *side == Side::Local { "row" } else { "record" };
            let columns: Vec<String> = columns
                .iter()
                .map(|(side, name)| format!("`{name}` in the {}", place(side)))
                .collect();
            format!("empty {}", columns.join(", "))
        }
    }
}

fn to_json(Waiting { id, system, table, link }: &Waiting, attention: Attention) -> Json {
    let key = link.key.as_ref().map(Key::to_json);
    let mut entry =
        json!({"id": id, "system": system, "table": table, "key": key, "record": link.id});
    let notes = &link.notes;
    let clash = |Clash { column, field, local, remote, keep, .. }: &Clash| json!({"column": column, "field": field, "local": local.to_json(), "remote": remote.to_json(), "keep": keep});
    let detail =
        match attention {
            Attention::Conflict => notes.conflict.as_ref().map(|Conflict { kind, fields }| {
                [("kind", json!(kind)), ("fields", fields.iter().map(clash).collect())]
            }),
            Attention::Failure => notes.failure.as_ref().map(|problem| {
                [("field", json!(problem.field)), ("error", json!(problem.message))]
            }),
            Attention::Hold => notes.hold.as_ref().map(|hold| {
                [("action", json!(what_is_held(hold))), ("reason", json!(hold.reason))]
            }),
        };
    detail.into_iter().flatten().for_each(|(name, value)| entry[name] = value);
    entry
}

fn show(Waiting { id, system, table, link }: &Waiting, attention: Attention) {
    let row = link.key.as_ref().map(|key| format!(", row {key}")).unwrap_or_default();
    let record = link.id.as_ref().map(|id| format!(", record {id}")).unwrap_or_default();
    let heading = |text: &str| {
        output::say(&output::inline(&format!("{id}  {system}, {table}{row}{record}: {text}")))
    };
    match (attention, &link.notes.conflict, &link.notes.failure, &link.notes.hold) {
        (Attention::Failure, _, Some(problem), _) => heading(&problem.to_string()),
        (Attention::Hold, .., Some(hold)) => {
            heading(&format!("{} ({})", what_is_held(hold), hold.reason))
        }
        (Attention::Conflict, Some(Conflict { kind, fields }), ..) => {
            heading(match kind {
                ConflictKind::Edits => "the two sides differ",
                ConflictKind::RowDeleted => "the row was deleted, and the record edited",
                ConflictKind::RecordDeleted => "the record was deleted, and the row edited",
                ConflictKind::Undo => {
                    "edited since the run that is being undone; the other side shows what undo would leave, which for a create is nothing"
                }
            });
            let rows = fields.iter().map(|clash| {
                let value = |value: &esa_model::value::Value, deleted| match *kind == deleted {
                    true => "(deleted)".to_owned(),
                    false => output::cell(&value.to_json()),
                };
                let decided = clash
                    .keep
                    .map(|side| format!("keeping {}", output::word(side)))
                    .unwrap_or_default();
                let (local, remote) = (
                    value(&clash.local, ConflictKind::RowDeleted),
                    value(&clash.remote, ConflictKind::RecordDeleted),
                );
                vec![clash.column.clone(), local, remote, decided]
            });
            output::table(4, output::headings(&["COLUMN", "LOCAL", "REMOTE"]).chain(rows));
        }
        _ => {}
    }
}
