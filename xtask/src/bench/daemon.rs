//! The rows for `esa serve`: how soon a commit arrives, and what idle systems cost.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use esa_servers::People;

use crate::stage::{Engine, Stage};

const RECORDS: u64 = 10_000;
/// Of each kind, for each of `--runs`.
const COMMITS: usize = 100;
const MEDIAN_TARGET: f64 = 100.0;
const P99_TARGET: f64 = 500.0;
const IDLE_SYSTEMS: usize = 500;
const IDLE_TIME: Duration = Duration::from_secs(30);
const MEGABYTES_TARGET: f64 = 200.0;
const PERCENT_TARGET: f64 = 2.0;

fn judged(value: f64, target: f64) -> String {
    format!("{value:.1}{}", if value < target { "" } else { ", missed" })
}

pub fn run(esa: &Path, runs: usize) -> Result<()> {
    let commits = COMMITS * runs;
    println!(
        "\nFrom the start of a commit to its write at a loopback REST system of {RECORDS} records; {commits} of each\n"
    );
    println!(
        "| Database | Commit | Median, ms (under {MEDIAN_TARGET}) | p99, ms (under {P99_TARGET}) | Listings |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for engine in [Engine::SQLite, Engine::PostgreSQL, Engine::PgBouncer] {
        latency(esa, engine, commits)?;
    }
    println!(
        "\n{IDLE_SYSTEMS} hourly two-way systems, each on its own table, in the {IDLE_TIME:?} after their first runs; less the server\n"
    );
    println!(
        "| Database | MB (under {MEGABYTES_TARGET}) | % of a core (under {PERCENT_TARGET}) | Threads | Handles | A commit then, ms |"
    );
    println!("| --- | --- | --- | --- | --- | --- |");
    [Engine::SQLite, Engine::PostgreSQL].into_iter().try_for_each(|engine| idle(esa, engine))
}

/// In milliseconds. The statement has to leave `note` in one record.
fn time_commit(stage: &Stage, people: &People, sql: &str, note: &str) -> Result<f64> {
    let (before, started) = (people.records().writes.len(), Instant::now());
    stage.sql(sql)?;
    let arrived = people.arrival(before, Duration::from_secs(60))?;
    let records = people.records();
    let holders = records.by_id.values().filter(|record| record["note"] == note).count();
    ensure!(holders == 1 && records.writes.len() == before + 1, "`{sql}` did not arrive once");
    Ok((arrived - started).as_secs_f64() * 1e3)
}

fn latency(esa: &Path, engine: Engine, commits: usize) -> Result<()> {
    let (people, mut rng) = (People::start(RECORDS)?, fastrand::Rng::with_seed(7));
    let stage = Stage::start(esa, engine, &people.system("api", "people", "every = \"1h\""))?;
    for kind in ["UPDATE", "INSERT"] {
        let (listings, mut times) = (people.records().listings, Vec::new());
        for count in 0..commits {
            // Some find the last run still ending, and some a daemon that has dozed off.
            let pause = if count % 25 == 0 { rng.u64(1500..1750) } else { rng.u64(0..150) };
            std::thread::sleep(Duration::from_millis(pause));
            let (note, row) = (format!("{kind} {count}"), rng.u64(1..=RECORDS));
            let sql = match kind {
                "UPDATE" => format!("UPDATE people SET note = '{note}' WHERE _id = {row}"),
                _ => format!("INSERT INTO people (name, note) VALUES ('new {count}', '{note}')"),
            };
            times.push(time_commit(&stage, &people, &sql, &note)?);
        }
        times.sort_by(f64::total_cmp);
        let percentile = |percent: usize| times[(commits * percent).div_ceil(100) - 1];
        println!(
            "| {engine:?} | {kind} | {} | {} | {} |",
            judged(percentile(50), MEDIAN_TARGET),
            judged(percentile(99), P99_TARGET),
            people.records().listings - listings
        );
    }
    Ok(())
}

fn idle(esa: &Path, engine: Engine) -> Result<()> {
    let people = People::start(10)?;
    let system = |n| people.system(&format!("s{n}"), &format!("t{n}"), "every = \"1h\"");
    let stage = Stage::start(esa, engine, &(0..IDLE_SYSTEMS).map(system).collect::<String>())?;
    std::thread::sleep(Duration::from_secs(3));
    let (before, started) = (stage.cpu_seconds()?, Instant::now());
    std::thread::sleep(IDLE_TIME);
    let percent = (stage.cpu_seconds()? - before) / started.elapsed().as_secs_f64() * 100.0;
    let (megabytes, threads, handles) = (stage.megabytes()?, stage.threads()?, stage.handles()?);
    let woken =
        time_commit(&stage, &people, "UPDATE t7 SET note = 'awake' WHERE _id = 1", "awake")?;
    println!(
        "| {engine:?} | {} | {} | {threads} | {handles} | {woken:.0} |",
        judged(megabytes, MEGABYTES_TARGET),
        judged(percent, PERCENT_TARGET)
    );
    Ok(())
}
