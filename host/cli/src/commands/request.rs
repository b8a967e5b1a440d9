//! `esa request`

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::process::{Mode, Reprocess};
use esa_model::request::{ItemFailure, Request, RequestId, RequestReport, RequestStatus};
use esa_ops::project::{Project, usage};
use esa_ops::requests::{Desk, Refusal};
use serde_json::json;

use crate::{Exit, Global, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a request of a process
    Add {
        process: String,
        /// The payload [default: standard input]
        file: Option<PathBuf>,
        #[command(flatten)]
        mode: ModeArgs,
    },
    /// Work on the requests and outputs that are due, as `esa serve` does, and end
    Work,
    /// List requests, newest first
    List {
        #[arg(long, value_name = "NAME")]
        process: Option<String>,
        /// Only those before this one
        #[arg(long, value_name = "ID")]
        before: Option<RequestId>,
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
    /// Show a request with its first failures, its outputs and its response
    Show { id: RequestId },
    /// List a request's failed items
    Failures {
        id: RequestId,
        /// Only those behind this item
        #[arg(long, value_name = "ITEM", default_value_t = 0)]
        after: u64,
        #[arg(long, default_value_t = 1000)]
        limit: usize,
    },
    /// Print a request's stored payload
    Payload { id: RequestId },
    /// Do again what failed of a finished request
    Reprocess {
        id: RequestId,
        /// Do all its items again
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        mode: ModeArgs,
    },
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct ModeArgs {
    /// Carry it out now, whatever the process's `mode`
    #[arg(long)]
    sync: bool,
    /// Leave it to `esa serve` or `esa request work`
    #[arg(long = "async")]
    later: bool,
}

impl ModeArgs {
    fn mode(&self) -> Option<Mode> {
        self.sync.then_some(Mode::Sync).or(self.later.then_some(Mode::Async))
    }
}

pub fn run(global: &Global, command: Command) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let (store, requests) = (project.store(Access::AsGranted)?, project.requests()?);
    let desk = Desk { host: &project, store: &*store, requests };
    perform(global, &desk, command).map_err(|error| match error.downcast::<Refusal>() {
        Ok(refusal) => usage(refusal.to_string()),
        Err(error) => error,
    })
}

fn perform(global: &Global, desk: &Desk, command: Command) -> Result<Exit> {
    match command {
        Command::Add { process, file, mode } => {
            let payload: Box<dyn Read> = match file.filter(|file| file.as_os_str() != "-") {
                None => Box::new(std::io::stdin()),
                Some(file) => Box::new(
                    File::open(&file)
                        .map_err(|why| usage(format!("cannot read {}: {why}", file.display())))?,
                ),
            };
            return conclude(global, desk, desk.add(&process, payload, mode.mode())?);
        }
        Command::Reprocess { id, all, mode } => {
            let what = if all { Reprocess::All } else { Reprocess::Errors };
            return conclude(global, desk, desk.reprocess(id, what, mode.mode())?);
        }
        Command::Show { id } => show(global, &desk.report(desk.get(id)?)?),
        Command::Work => {
            desk.drain()?;
            if global.json {
                output::json(&json!({}));
            }
        }
        Command::List { process, before, limit } => {
            list(global, desk.requests.list(process.as_deref(), before, limit)?)
        }
        Command::Failures { id, after, limit } => {
            let failures = desk.requests.failures(desk.get(id)?.id, after, limit)?;
            match global.json {
                true => output::json(&json!({"failures": failures})),
                false => failures.iter().for_each(|failure| output::say(&described(failure))),
            }
        }
        Command::Payload { id } if !global.json && !std::io::stdout().is_terminal() => {
            desk.payload(id, &mut std::io::stdout().lock())?
        }
        Command::Payload { id } => {
            let mut bytes = Vec::new();
            desk.payload(id, &mut bytes)?;
            let text = String::from_utf8_lossy(&bytes);
            if global.json { output::json(&json!({"payload": text})) } else { output::say(&text) }
        }
    }
    Ok(Exit::Ok)
}

fn conclude(global: &Global, desk: &Desk, request: Request) -> Result<Exit> {
    let undelivered = request.outputs.iter().any(|output| output.status != RequestStatus::Ok);
    let exit = match request.status {
        RequestStatus::Failed => Exit::Failed,
        RequestStatus::Attention => Exit::Attention,
        _ if undelivered => Exit::Attention,
        RequestStatus::Ok | RequestStatus::Pending => Exit::Ok,
    };
    show(global, &desk.report(request)?);
    Ok(exit)
}

fn described(ItemFailure { item, message }: &ItemFailure) -> String {
    format!("item {item}: {}", output::inline(message))
}

/// A processor's response has standard output to itself.
fn show(global: &Global, report: &RequestReport) {
    if global.json {
        return output::json(report);
    }
    let RequestReport { request, failures, response } = report;
    let say = if response.is_some() { output::warn } else { output::say };
    let Request { id, process, status, items, done, failed, written, error, .. } = request;
    let counts = [
        (written.created, "created"),
        (written.updated, "updated"),
        (written.deleted, "deleted"),
        (*failed, "failed"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: String = counts.map(|(count, what)| format!(", {count} {what}")).collect();
    let (status, items) = (output::word(status), output::count(*items, "item"));
    say(&output::inline(&format!(
        "Request {id} of {process}: {status}; {done} of {items} done{counts}"
    )));
    error.iter().for_each(|error| say(&format!("  {}", output::inline(error))));
    failures.iter().for_each(|failure| say(&format!("  {}", described(failure))));
    if *failed > failures.len() as u64 {
        say(&format!("  `esa request failures {id}` lists more"));
    }
    for delivered in &request.outputs {
        let reply = delivered.reply.as_deref().map(|reply| output::cell(&reply.into()));
        let (name, status) = (&delivered.name, output::word(delivered.status));
        say(&format!("  output {name}: {status} {}", reply.unwrap_or_default()));
    }
    response.iter().for_each(|text| output::say(text.strip_suffix('\n').unwrap_or(text)));
}

fn list(global: &Global, requests: Vec<Request>) {
    let row = |Request { id, process, status, created, items, done, failed, .. }| {
        let named = [id.to_string(), process, output::moment(created), output::word(status)];
        named.into_iter().chain([items, done, failed].map(|count| count.to_string())).collect()
    };
    let headings =
        output::headings(&["ID", "PROCESS", "CREATED", "STATUS", "ITEMS", "DONE", "FAILED"]);
    match global.json {
        true => output::json(&json!({"requests": requests})),
        false if requests.is_empty() => output::say("No requests."),
        false => output::table(0, headings.chain(requests.into_iter().map(row))),
    }
}
