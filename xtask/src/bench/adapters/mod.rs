//! Times each adapter against its real system: a first load into SQLite, a small change, and a push.

mod carddav;
mod files;
mod github;
pub mod json;
mod ldap;
mod postgres;
mod rest;
mod table;
mod trial;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::table::Esa;
use self::trial::{Person, Remote, Steps, Tool};
use super::contender::{Contender, Peers};
use super::cost::{self, Cost};
use super::empty_folder;
use crate::tools;

/// What `--records` is unless it is given.
const FULL_SCALE: u64 = 1_000_000;
const FEWEST: u64 = 10;
const REST_RECORDS: u64 = 200_000;
/// Times as fast as dlt, in the first load.
pub const REST_TARGET: f64 = 10.0;
const STEPS: [&str; 3] = ["First load", "1% changed there", "1% edited and 1% added here"];

/// Starts a system that holds these records, for a project in this folder.
type Start = fn(&[Person], &Path) -> Result<Box<dyn Remote>>;

struct Subject {
    /// For `--only`.
    name: &'static str,
    /// At full scale.
    records: u64,
    start: Start,
    rival: Option<Rival>,
}

struct Rival {
    /// For `--peers`.
    name: &'static str,
    install: fn(&Peers) -> Result<Box<dyn Tool>>,
    /// Times as fast, for each of the first steps.
    targets: &'static [f64],
}

const SUBJECTS: [Subject; 7] = [
    Subject {
        name: "rest",
        records: REST_RECORDS,
        start: rest::start,
        rival: Some(Rival { name: "dlt", install: rest::dlt, targets: &[REST_TARGET] }),
    },
    Subject { name: "github", records: 500, start: github::start, rival: None },
    Subject { name: "ldap", records: 20_000, start: ldap::start, rival: None },
    Subject {
        name: "carddav",
        records: 2_000,
        start: carddav::start,
        rival: Some(Rival { name: "vdirsyncer", install: carddav::vdirsyncer, targets: &[1.0; 3] }),
    },
    // `postgres` alone names the rows in which it is the database.
    Subject { name: "postgres-adapter", records: 200_000, start: postgres::start, rival: None },
    Subject { name: "xlsx", records: 50_000, start: files::workbook, rival: None },
    Subject { name: "jsonl", records: 200_000, start: files::lines, rival: None },
];

/// Whether `--only` names these rows, or one adapter's.
pub fn is_named(only: &str) -> bool {
    only == "adapters" || SUBJECTS.iter().any(|subject| subject.name == only)
}

pub fn run(esa: &Path, only: Option<&str>, scale: u64, runs: usize, peers: &str) -> Result<()> {
    let installed = Peers::new(tools::target()?.join("peers"))?;
    let home = tempfile::tempdir_in(tools::target()?)?;
    let folder = &home.path().join("project");
    let bench = Bench { esa, scale, runs, invited: peers, installed, folder };
    let is_wanted = |name| only.is_none_or(|only| only == "adapters" || only == name);
    let (mut lines, mut failures) = (Vec::new(), Vec::new());
    // A server that is missing does not cost the other rows.
    for subject in SUBJECTS.iter().filter(|subject| is_wanted(subject.name)) {
        let failure = bench.measure(subject, &mut lines).err();
        failures.extend(failure.map(|why| format!("{}: {why:#}", subject.name)));
    }
    println!(
        "\nEach adapter and SQLite; wall seconds (CPU seconds, less the server's), median of {runs}\n"
    );
    println!("| Adapter | Records | {} |", STEPS.join(" | "));
    println!("|{}\n{}", " --- |".repeat(STEPS.len() + 2), lines.join("\n"));
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn scaled(records: u64, scale: u64) -> u64 {
    (records * scale / FULL_SCALE).max(FEWEST)
}

pub fn rest_records(scale: u64) -> u64 {
    scaled(REST_RECORDS, scale)
}

/// The first load of a REST list, if the contender can read one.
pub fn rest_load(
    contender: &Contender,
    count: u64,
    runs: usize,
    folder: &Path,
    peers: &Peers,
) -> Result<Option<Cost>> {
    let tool = match contender {
        Contender::Esa(program) => Box::new(Esa(program.clone())),
        Contender::Dlt(_) => rest::dlt(peers)?,
        Contender::Sling(_) | Contender::Ingestr(_) => return Ok(None),
    };
    let load = || {
        empty_folder(folder)?;
        Ok(trial::run(rest::start, &*tool, count, Steps::Load, folder, peers)?[0])
    };
    cost::median(runs, load).map(Some)
}

struct Bench<'a> {
    esa: &'a Path,
    scale: u64,
    runs: usize,
    /// The value of `--peers`.
    invited: &'a str,
    installed: Peers,
    folder: &'a Path,
}

impl Bench<'_> {
    /// Adds a subject's lines of the table.
    fn measure(&self, subject: &Subject, lines: &mut Vec<String>) -> Result<()> {
        let count = scaled(subject.records, self.scale);
        let medians = |tool: &dyn Tool| {
            let attempt = |_| {
                empty_folder(self.folder)?;
                trial::run(subject.start, tool, count, Steps::All, self.folder, &self.installed)
            };
            let trials = (0..self.runs).map(attempt).collect::<Result<_>>();
            let costs = median(trials.context(tool.name())?);
            eprintln!("{}: {}: {}", tool.name(), subject.name, show(&costs).join(", "));
            anyhow::Ok(costs)
        };
        let ours = medians(&Esa(self.esa.to_owned()))?;
        let adapter = subject.name.trim_end_matches("-adapter");
        lines.push(row(&format!("`{adapter}`"), &count.to_string(), show(&ours)));
        let is_invited = |rival: &&Rival| self.invited.split(',').any(|name| name == rival.name);
        if let Some(rival) = subject.rival.as_ref().filter(is_invited) {
            let tool = (rival.install)(&self.installed)?;
            let theirs = medians(&*tool)?;
            lines.push(row(&format!("The same by {}", tool.name()), "", show(&theirs)));
            lines.push(row("Times as fast", "", verdicts(&ours, &theirs, rival.targets)));
        }
        Ok(())
    }
}

/// For each step, the trial in the middle.
fn median(mut trials: Vec<Vec<Cost>>) -> Vec<Cost> {
    let steps = 0..trials[0].len();
    let middle = |step: usize| {
        trials.sort_by(|a, b| a[step].wall.total_cmp(&b[step].wall));
        trials[trials.len() / 2][step]
    };
    steps.map(middle).collect()
}

fn show(costs: &[Cost]) -> Vec<String> {
    costs.iter().map(|cost| format!("{:.2} ({:.2})", cost.wall, cost.cpu)).collect()
}

fn verdicts(ours: &[Cost], theirs: &[Cost], targets: &[f64]) -> Vec<String> {
    let verdict = |(step, (ours, theirs)): (usize, (&Cost, &Cost))| {
        let ratio = theirs.wall / ours.wall;
        match targets.get(step) {
            Some(target) if ratio < *target => format!("{ratio:.1}×, target {target}× missed"),
            Some(target) => format!("{ratio:.1}×, target {target}×"),
            None => format!("{ratio:.1}×"),
        }
    };
    ours.iter().zip(theirs).enumerate().map(verdict).collect()
}

fn row(name: &str, records: &str, mut cells: Vec<String>) -> String {
    cells.resize(STEPS.len(), String::new());
    format!("| {name} | {records} | {} |", cells.join(" | "))
}
