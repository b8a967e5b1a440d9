//! What the sandbox costs: the csv adapter's listing in it, beside the same code as a native program.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::people::People;
use crate::tools;

const CONFIG: &str =
    "[systems.sheet]\nadapter = \"csv\"\nallow.dir = { path = \".\", files = [\"*.csv\"] }
[systems.sheet.tables.people]\ndirection = \"pull\"\n";

/// `people` is `people.csv`, alone in its folder.
pub fn run(esa: &Path, people: &People, runs: usize) -> Result<()> {
    let build = "build --release --locked --package esa-adapter-csv --example native";
    tools::run(tools::cargo()?.args(build.split(' ')))?;
    let folder = people.path.parent().context("no folder")?;
    fs::write(folder.join("esa.toml"), CONFIG)?;

    let native = || {
        let program = tools::target()?.join("release/examples/native");
        let printed = tools::output(Command::new(program).current_dir(folder))?;
        let seconds = printed.strip_prefix(&format!("{} ", people.count));
        Ok(seconds.context("the native listing is not whole")?.trim().parse()?)
    };
    let sandboxed = || {
        let _ = fs::remove_file(folder.join("esa.db"));
        let ran =
            Command::new(esa).args(["sync", "--trace", "--json"]).current_dir(folder).output()?;
        let report: serde_json::Value = serde_json::from_slice(&ran.stdout)?;
        ensure!(report["runs"][0]["tables"][0]["pulled"]["created"] == people.count, "{report}");
        let trace = String::from_utf8(ran.stderr)?;
        let micros =
            |line: &str| line.split_once("micros=")?.1.split(' ').next()?.parse::<f64>().ok();
        Ok(trace
            .lines()
            .filter(|line| line.contains("read-data-page"))
            .filter_map(micros)
            .sum::<f64>()
            / 1e6)
    };
    let median = |trial: &dyn Fn() -> Result<f64>| {
        let mut seconds = (0..runs).map(|_| trial()).collect::<Result<Vec<_>>>()?;
        seconds.sort_by(f64::total_cmp);
        anyhow::Ok(seconds[runs / 2])
    };
    let (native, sandboxed) = (median(&native)?, median(&sandboxed)?);
    ensure!(sandboxed > 0.0, "the trace shows no page");
    println!("\nListing {} CSV records; seconds, median of {runs}\n", people.count);
    println!("| Native | Sandboxed | Times as long |\n| --- | --- | --- |");
    println!("| {native:.2} | {sandboxed:.2} | {:.2} |", sandboxed / native);
    Ok(())
}
