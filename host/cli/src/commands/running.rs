//! Shows the runs of `esa sync` and `esa undo` as they go, and turns them into an exit status.

use std::sync::Arc;

use anyhow::Result;
use esa_model::report::{RunReport, RunStatus};
use esa_ops::project::Project;
use esa_ops::running::{Audience, Audiences};
use esa_ops::runs::brief;
use esa_sync::{Observer, Run};
use serde_json::json;

use super::summary;
use crate::progress::{Progress, between_bars};
use crate::{Exit, Global, output};

pub fn show(
    global: &Global,
    run: impl FnOnce(&Project, Audiences) -> Result<Vec<Run>>,
) -> Result<Exit> {
    let (project, json) = (Arc::new(Project::load(&global.config)?), global.json);
    let terminal = || Terminal { project: project.clone(), json, progress: Progress::new() };
    let runs = run(&project, &|| Arc::new(terminal()))?;
    let exit = exit(&runs);
    if json {
        let reports: Vec<RunReport> = runs.into_iter().map(|run| brief(run.report)).collect();
        output::json(&json!({"runs": reports}));
    }
    Ok(exit)
}

struct Terminal {
    project: Arc<Project>,
    json: bool,
    progress: Progress,
}

impl Observer for Terminal {
    fn waiting(&self, name: &str) {
        self.progress.waiting(name);
    }

    fn stage(&self, system: &str, table: &str, doing: &str) {
        self.progress.stage(system, table, doing);
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.progress.progress(done, total);
    }
}

impl Audience for Terminal {
    fn finished(&self, Run { report, setting, .. }: &Run) {
        self.progress.clear();
        let located = setting.as_ref().map(|wrong| self.project.config.locate(wrong).to_string());
        between_bars(|| {
            if !self.json {
                summary::show(&RunReport { error: None, ..report.clone() });
            }
            if let Some(error) = located.or(report.error.clone()) {
                output::warn(&format!("error: {}: {error}", report.system));
            }
        });
    }
}

fn exit(runs: &[Run]) -> Exit {
    let of_run = |(index, run): (usize, &Run)| match run.report.status {
        _ if run.setting.is_some() => Exit::Misconfigured,
        RunStatus::Failed => Exit::Failed,
        // A later run of the system may have settled what this one left.
        RunStatus::Attention
            if runs[index + 1..].iter().all(|later| later.report.system != run.report.system) =>
        {
            Exit::Attention
        }
        _ => Exit::Ok,
    };
    runs.iter().enumerate().map(of_run).max().unwrap_or(Exit::Ok)
}
