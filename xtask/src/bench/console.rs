//! The rows for the web console: how long each page takes over a large database.
//!
//! The links, conflicts, failures, held deletions and requests come from real runs. The last run, which
//! changes three records, is then copied with its history until there are enough.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use esa_servers::Session;

use crate::stage::{Engine, Stage};
use crate::tools;

const RUNS: u64 = 10_000;
const CONFLICTS: u64 = 10_000;
const LOADS: usize = 21;
const TARGET: f64 = 100.0;

/// Of every `step` records, from the second version on, the first is disputed and the second updated.
/// Some third ones fail, and some fourth ones are deleted.
fn write_people(folder: &Path, records: u64, step: u64, version: u8) -> Result<()> {
    let mut file = BufWriter::new(File::create(folder.join("people.csv"))?);
    writeln!(file, "id,name,email,visits")?;
    for no in 1..=records {
        let is_rare = (no / step).is_multiple_of(5);
        let (name, visits) = match (version, no % step) {
            (3, _) if [5, records / 2 + 5, records - 1].contains(&no) => ("Often", "1"),
            (2.., 1 | 2) => ("Remote", "1"),
            (2.., 3) if is_rare => ("Person", "many"),
            (2.., 4) if is_rare => continue,
            _ => ("Person", "1"),
        };
        writeln!(file, "p{no},{name} {no},person{no}@example.com,{visits}")?;
    }
    Ok(file.flush()?)
}

/// Answers with the ID of the run that updated many records.
fn fill(stage: &Stage, data: &Path, records: u64, step: u64) -> Result<f64> {
    let post = |target: &str, body: &str| {
        let header = format!("Authorization: Bearer {}", stage.token()?);
        let answer = stage.daemon.send(&format!("POST /api/v1{target}"), &[header], body)?;
        ensure!(answer.status == 200 && !answer.body.contains("\"failed\","), "{}", answer.body);
        stage.number("SELECT max(id) FROM esa_runs")
    };
    post("/systems/sheet/pause", "")?;
    let items: String = (0..CONFLICTS)
        .map(|no| format!("{no}{}\n", ["x", ""][(no % 10).min(1) as usize]))
        .collect();
    post("/processes/visits/requests", &format!("n\n{items}"))?;
    stage.sql(&format!("UPDATE people SET name = 'Local' WHERE _id % {step} = 1"))?;
    write_people(data, records, step, 2)?;
    let large = post("/systems/sheet/runs?wait=true", "")?;
    write_people(data, records, step, 3)?;
    let last = post("/systems/sheet/runs?wait=true", "")?;
    stage.sql(&format!(
        "INSERT INTO esa_runs (system, started, written, report)
         WITH RECURSIVE n (i) AS (SELECT {last} UNION ALL SELECT i + 1 FROM n WHERE i < {RUNS} - 1)
         SELECT system, started, written, report FROM esa_runs, n WHERE id = {last}"
    ))?;
    stage.sql(&format!(
        "INSERT INTO esa_history (run, mapping, low, high, marks, reversals)
         SELECT r.id, mapping, low, high, marks, reversals FROM esa_history, esa_runs AS r
         WHERE run = {last} AND r.id > {last} ORDER BY r.id"
    ))?;
    Ok(large)
}

/// Each page's name, and its median and longest time in milliseconds.
fn measure(
    esa: &Path,
    engine: Engine,
    records: u64,
    step: u64,
) -> Result<Vec<(&'static str, [f64; 2])>> {
    let data = tempfile::tempdir_in(tools::target()?)?;
    write_people(data.path(), records, step, 1)?;
    let config = format!(
        "serve.requests_per_second = 100000
[systems.sheet]
adapter = \"csv\"
allow.dir = {{ path = {:?}, write = true }}
tables.people = {{ direction = \"both\", deletes = \"propagate\", max_deletes = 1, types.visits = \"int\" }}
[processes.visits]
format = \"csv\"
tables.visits = {{ direction = \"pull\", fields.n = \"n\", types.n = \"int\" }}
",
        fs::canonicalize(data.path())?
    );
    let stage = Stage::start(esa, engine, &config)?;
    let large = fill(&stage, data.path(), records, step)?;
    let conflicts = stage.number("SELECT count(*) FROM esa_notes WHERE conflict")?;
    let found = [
        stage.number("SELECT count(*) FROM people")?,
        stage.number("SELECT count(*) FROM esa_runs")?,
        conflicts,
    ];
    ensure!(
        found == [records, RUNS, records.div_ceil(step)].map(|it| it as f64),
        "there are {found:?}"
    );
    let late = stage.number("SELECT max(id) - 100 FROM esa_notes WHERE conflict")?.max(0.0);
    let rare = records / 2 + 6;

    // Each with words that it must have.
    let pages = [
        ("Overview", String::new(), "conflicts in sheet"),
        ("A system", "/systems/sheet".into(), "3 updated"),
        ("Runs", "/runs".into(), "3 updated"),
        ("Runs of a system, far back", "/runs?system=sheet&before=60".into(), "3 updated"),
        ("A run: the first load", "/runs/1".into(), "row created"),
        ("A run: many updates", format!("/runs/{large}"), "Person 2 → Remote 2"),
        ("A run: the latest", format!("/runs/{RUNS}"), "Person 5 → Often 5"),
        ("Conflicts", "/conflicts".into(), "Remote 1"),
        ("Conflicts, far on", format!("/conflicts?after={late}"), "Edited on both sides"),
        ("Failed records", "/failures".into(), "many"),
        ("Held deletions", "/deletes".into(), "delete the row"),
        ("Requests", "/requests".into(), "Items failed"),
        ("A request", "/requests/1".into(), "1 to 1,000"),
        ("A search that finds nothing", "/records?q=nobody".into(), "Nothing found"),
        (
            "A search, and a record that only the first run wrote",
            format!("/records?q=p{rare}"),
            "row created",
        ),
        ("A record that every run wrote", "/record?table=people&key=5".into(), "Look further back"),
        ("Adding a system", "/add".into(), "A folder of CSV files"),
    ];
    let session = Session::start(&stage.daemon, &stage.token()?)?;
    let time = |(name, target, words): (_, String, &str)| {
        let mut times = Vec::new();
        for _ in 0..LOADS {
            let started = Instant::now();
            let page = session.get(&target)?;
            times.push(started.elapsed().as_secs_f64() * 1e3);
            ensure!(page.status == 200 && page.text().contains(words), "{name}: {}", page.text());
        }
        times.sort_by(f64::total_cmp);
        Ok((name, [times[LOADS / 2], times[LOADS - 1]]))
    };
    pages.into_iter().map(time).collect()
}

pub fn run(esa: &Path, records: u64) -> Result<()> {
    ensure!(records >= 1000, "the console's benchmark takes 1,000 records at least");
    let step = (records / CONFLICTS).max(10);
    let [sqlite, postgres] =
        [Engine::SQLite, Engine::PostgreSQL].map(|it| measure(esa, it, records, step));
    println!(
        "\nThe console's pages with {records} links, {RUNS} runs and {} conflicts; \
         ms (under {TARGET}), the median (and the longest) of {LOADS} loads, the first among them\n",
        records.div_ceil(step)
    );
    println!("| Page | SQLite | PostgreSQL |\n| --- | --- | --- |");
    let cell = |[median, longest]: [f64; 2]| {
        format!("{median:.1} ({longest:.1}){}", if longest < TARGET { "" } else { ", missed" })
    };
    for ((name, sqlite), (_, postgres)) in sqlite?.into_iter().zip(postgres?) {
        println!("| {name} | {} | {} |", cell(sqlite), cell(postgres));
    }
    Ok(())
}
