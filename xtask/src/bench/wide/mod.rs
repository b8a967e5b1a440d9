//! Workloads that esa was not tuned to, each beside the plain first load.

mod api;
mod data;
mod database;
mod scene;
mod workloads;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use esa_servers::{Durability, Server};

use self::data::Files;
use self::scene::Scene;
use self::workloads::{WORKLOADS, Workload};
use super::cost::{Cost, median};
use crate::tools;

/// Times the plain load's wall time for each byte of the source.
const TARGET: f64 = 3.0;
/// Every row is divided by the plain load, so one run of it is too few.
const PLAIN_RUNS: usize = 3;

#[derive(Default)]
pub struct Options<'a> {
    pub database: Option<&'a str>,
    /// Times each workload at a tenth of the size too.
    pub growth: bool,
    /// Sets each workload up once more, and leaves it just before its timed step.
    pub keep: bool,
}

/// `names` is what follows `wide` in `--only`.
pub fn named(names: &str) -> Result<Vec<&'static Workload>> {
    let find = |name| {
        WORKLOADS.iter().find(|workload| workload.name == name).with_context(|| {
            let known: Vec<&str> = WORKLOADS.iter().map(|workload| workload.name).collect();
            format!("there is no workload {name}; choose from {}", known.join(", "))
        })
    };
    match names {
        "" => Ok(WORKLOADS.iter().collect()),
        _ => names.trim_start_matches(':').split(',').map(find).collect(),
    }
}

pub fn run(
    esa: &Path,
    workloads: &[&Workload],
    records: u64,
    runs: usize,
    options: &Options,
) -> Result<()> {
    let home = tempfile::tempdir_in(tools::target()?)?;
    let (files, folder) = (&Files::new(home.path()), &home.path().join("scene"));
    let is_wanted = |database| options.database.is_none_or(|wanted| wanted == database);
    let server = is_wanted("postgres").then(|| Server::start(Durability::Full)).transpose()?;
    let databases = [("sqlite", None), ("postgres", server.as_ref())];
    let (mut failures, mut kept) = (Vec::new(), Vec::new());

    for (database, server) in databases.into_iter().filter(|(name, _)| is_wanted(name)) {
        let time = |workload: &Workload, records, runs| {
            let mut bytes = 0;
            let cost = median(runs, || {
                let mut scene = Scene::new(esa, files, folder, server, records)?;
                let step = (workload.set_up)(&mut scene)?;
                bytes = scene.bytes;
                scene.time(&step)
            });
            cost.map(|cost| (cost, bytes as f64))
        };
        let plain = &WORKLOADS[0];
        // This compiles the adapter.
        time(plain, 10, 1)?;
        let base = time(plain, records, runs.max(PLAIN_RUNS))?;
        print_head(database, records, runs, options);
        let others = workloads.iter().copied().filter(|workload| workload.name != plain.name);
        for workload in [plain].into_iter().chain(others) {
            let measure = || {
                let is_plain = workload.name == plain.name;
                let whole = if is_plain { base } else { time(workload, records, runs)? };
                let tenth = options.growth.then(|| time(workload, records / 10, runs));
                anyhow::Ok(cells(whole, base, tenth.transpose()?))
            };
            // One that fails does not cost the other rows.
            let cells = measure().unwrap_or_else(|why| {
                failures.push(format!("{} on {database}: {why:#}", workload.name));
                "failed".to_owned()
            });
            println!("| `{}` | {} | {cells} |", workload.name, workload.what);
        }
        for workload in workloads.iter().filter(|_| options.keep) {
            let folder = tools::target()?.join(format!("wide/{}-{database}", workload.name));
            let scene = kept.push_mut(Scene::new(esa, files, &folder, server, records)?);
            let step = (workload.set_up)(scene)?;
            scene.settle()?;
            println!("\ncd {} && {} {}", folder.display(), esa.display(), step.arguments);
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    if kept.iter().any(Scene::needs_a_server) {
        home.close()?;
        println!("\nThe servers run until process {} is ended.", std::process::id());
        loop {
            std::thread::park();
        }
    }
    Ok(())
}

fn print_head(database: &str, records: u64, runs: usize, options: &Options) {
    println!(
        "\nOn {database}, with {records} records in the plain load; less any server's CPU and memory; median of {runs}\n"
    );
    let mut head = vec!["Name", "Work", "Source, MB", "Wall, s", "CPU, s", "Peak, MB"];
    head.push("Times the plain load, by the byte");
    head.extend(options.growth.then_some("Times as long as a tenth"));
    println!("| {} |\n|{}", head.join(" | "), " --- |".repeat(head.len()));
}

/// With the bytes of the source.
type Measured = (Cost, f64);

fn cells((cost, bytes): Measured, base: Measured, tenth: Option<Measured>) -> String {
    let Cost { wall, cpu, megabytes } = cost;
    let multiple = (wall / bytes) / (base.0.wall / base.1);
    let over = if multiple > TARGET { format!(", over {TARGET}") } else { String::new() };
    let growth = tenth.map_or(String::new(), |(tenth, _)| format!(" | {:.1}", wall / tenth.wall));
    let source = bytes / 1e6;
    format!("{source:.1} | {wall:.3} | {cpu:.2} | {megabytes:.0} | {multiple:.2}{over}{growth}")
}
