//! `esa runs`

use anyhow::Result;
use esa_model::adapter::{Access, Usage};
use esa_model::report::{RunId, RunReport, TableReport};
use esa_ops::project::Project;
use esa_ops::runs;
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

use super::summary;
use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Args {
    /// Show this run in full, with its adapter's reports
    run: Option<RunId>,
    /// List only this system's runs
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    system: Option<String>,
    /// How many of the latest to list
    #[arg(long, default_value_t = 20)]
    limit: usize,
}

pub fn run(global: &Global, args: Args) -> Result<Exit> {
    let store = Project::load(&global.config)?.store(Access::ReadOnly)?;
    if let Some(id) = args.run {
        let report = runs::get(&*store, id)?;
        if global.json {
            output::json(&report)
        } else {
            show(&report)
        }
        return Ok(Exit::Ok);
    }
    let runs = runs::latest(&*store, args.system.as_deref(), args.limit)?;
    match global.json {
        true => output::json(&json!({"runs": runs})),
        false if runs.is_empty() => output::say("No runs yet."),
        false => {
            let headings = output::headings(&[
                "RUN", "SYSTEM", "STARTED", "SECONDS", "PULLED", "PUSHED", "STATUS",
            ]);
            output::table(0, headings.chain(runs.iter().map(row)));
        }
    }
    Ok(Exit::Ok)
}

fn row(run: &RunReport) -> Vec<String> {
    let sum =
        |count: fn(&TableReport) -> u64| HumanCount(run.tables.iter().map(count).sum()).to_string();
    vec![
        run.id.unwrap_or_default().to_string(),
        run.system.clone(),
        output::moment(run.started),
        format!("{:.2}", run.seconds),
        sum(|table| table.pulled.total()),
        sum(|table| table.pushed.total()),
        summary::status(run.status).to_owned(),
    ]
}

fn show(report: &RunReport) {
    summary::show(report);
    let Usage { calls, fuel, peak_memory, requests, denials } = &report.usage;
    output::say(&format!(
        "  started {}, {}",
        output::moment(report.started),
        output::count(report.cycles.into(), "cycle")
    ));
    output::say(&format!(
        "  the adapter took {}, {} fuel and a peak memory of {}",
        output::count(*calls, "call"),
        HumanCount(*fuel),
        HumanBytes(*peak_memory)
    ));
    for (grant, count) in requests {
        output::say(&format!("  {} to {grant}", output::count(*count, "request")));
    }
    for denial in denials {
        let remedy = denial.remedy.as_ref().map(|line| format!("; {line}")).unwrap_or_default();
        output::say(&output::inline(&format!(
            "  denied {}: {}{remedy}",
            output::count(denial.count, "time"),
            denial.attempt
        )));
    }
    if report.progress_report.is_some() {
        output::say("  its progress report is HTML, and `--json` gives it");
    }
    if let Some(detail) = &report.detailed_report {
        output::say("  its detailed report:");
        detail.lines().for_each(|line| output::say(&format!("  | {line}")));
    }
}
