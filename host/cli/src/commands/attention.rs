//! `esa conflicts`, `esa failures` and `esa deletes`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::link::Side;
use esa_model::notes::ConflictKind;
use esa_model::record::Problem;
use esa_model::store::{Attention, NoteId};
use esa_ops::attention::{self, Decision, Entry, Matter, Selection, Versions};
use esa_ops::project::Project;
use serde_json::{Value as Json, json};

use crate::progress::Progress;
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
    let roster = Project::load(&global.config)?.roster(Access::AsGranted)?;
    let selection = Selection {
        ids: chosen.ids.into_iter().collect(),
        system: filter.system,
        table: filter.table,
        ..Selection::default()
    };
    let decided = attention::decide(&roster, &Progress::new(), &selection, &decision)?;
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
    let (waiting, attention::Total { count: total, .. }) =
        attention::list(&*store, attention, &selection, limit)?;
    let [thing, key, advice] = words(attention);
    if global.json {
        output::json(&json!({key: waiting, "total": total}));
    } else if total == 0 {
        output::say(&format!("No {thing}s."));
    } else {
        waiting.iter().for_each(show);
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

fn show(Entry { id, system, table, key, record, matter, .. }: &Entry) {
    let plain = |key: &Json| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
    let row = key.as_ref().map(|key| format!(", row {}", plain(key))).unwrap_or_default();
    let record = record.as_ref().map(|id| format!(", record {id}")).unwrap_or_default();
    let heading = |text: &str| {
        output::say(&output::inline(&format!("{id}  {system}, {table}{row}{record}: {text}")))
    };
    match matter {
        Matter::Failure { field, error } => {
            heading(&Problem { field: field.clone(), message: error.clone() }.to_string());
        }
        Matter::Hold { action, reason } => heading(&format!("{action} ({reason})")),
        Matter::Conflict { kind, fields } => {
            heading(match kind {
                ConflictKind::Edits => "the two sides differ",
                ConflictKind::RowDeleted => "the row was deleted, and the record edited",
                ConflictKind::RecordDeleted => "the record was deleted, and the row edited",
                ConflictKind::Undo => {
                    "edited since the run that is being undone; the other side shows what undo would leave, which for a create is nothing"
                }
            });
            let rows = fields.iter().map(|Versions { column, local, remote, keep, .. }| {
                let value = |value: &Json, deleted| match *kind == deleted {
                    true => "(deleted)".to_owned(),
                    false => output::cell(value),
                };
                vec![
                    column.clone(),
                    value(local, ConflictKind::RowDeleted),
                    value(remote, ConflictKind::RecordDeleted),
                    keep.map(|side| format!("keeping {}", output::word(side))).unwrap_or_default(),
                ]
            });
            output::table(4, output::headings(&["COLUMN", "LOCAL", "REMOTE"]).chain(rows));
        }
    }
}
