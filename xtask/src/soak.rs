//! Edits both sides steadily under a daemon on each database, and fails if anything keeps growing.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use esa_servers::{People, until};
use serde_json::json;

use crate::stage::{Engine, Stage};
use crate::tools;

const RECORDS: u64 = 1000;
const STEP: Duration = Duration::from_millis(800);
const SAMPLES: u32 = 40;
/// Fewer than the default, so that the soak spends most of its time with the limit reached.
const RUNS_KEPT_PER_MINUTE: u32 = 5;

/// What is measured, and by how much its mean may rise from the third quarter of the time to the
/// last: a part of itself, and a little more.
const MEASURES: [(&str, f64, f64); 5] = [
    ("Memory, MB", 0.03, 0.5),
    ("Handles", 0.0, 3.0),
    ("Threads", 0.0, 2.0),
    ("Bookkeeping rows", 0.02, 20.0),
    ("Database, MB", 0.05, 0.1),
];
const BOOKKEEPING: [&str; 6] = ["runs", "history", "notes", "links_1", "queue_1", "roster"];

type Sample = [f64; MEASURES.len()];

pub fn run(options: &[&str]) -> Result<()> {
    let (mut minutes, mut esa) = (20, None);
    for option in options.chunks(2) {
        match option {
            ["--minutes", count] => minutes = count.parse().context("--minutes takes a number")?,
            ["--esa", path] => {
                esa = Some(std::fs::canonicalize(path).context("--esa takes a program")?)
            }
            _ => bail!("unknown option {}", option[0]),
        }
    }
    ensure!(minutes > 0, "--minutes is one at least");
    let esa = &esa.map_or_else(tools::build_release, Ok)?;
    let results = std::thread::scope(|scope| {
        [Engine::SQLite, Engine::PostgreSQL]
            .map(|engine| (engine, scope.spawn(move || soak(esa, engine, minutes))))
            .map(|(engine, thread)| (engine, thread.join().expect("a soak panicked")))
    });
    let mut grown = Vec::new();
    for (engine, result) in results {
        let (summary, samples) = result.with_context(|| format!("on {engine:?}"))?;
        println!("\n{engine:?}, {minutes} minutes: {summary}. Means of each quarter:\n");
        grown.extend(judge(&samples).into_iter().map(|name| format!("{name} on {engine:?}")));
    }
    ensure!(grown.is_empty(), "still growing: {}", grown.join("; "));
    Ok(())
}

/// Prints the table, and answers with what has grown.
fn judge(samples: &[Sample]) -> Vec<&'static str> {
    println!("| | 1 | 2 | 3 | 4 | |\n| --- | --- | --- | --- | --- | --- |");
    let mut grown = Vec::new();
    for (index, (name, part, more)) in MEASURES.into_iter().enumerate() {
        let mean =
            |all: &[Sample]| all.iter().map(|one| one[index]).sum::<f64>() / all.len() as f64;
        let means: Vec<f64> = samples.chunks(samples.len() / 4).map(mean).collect();
        let is_flat = means[3] <= means[2] * (1.0 + part) + more;
        let cells: Vec<String> = means.iter().map(|mean| format!("{mean:.1}")).collect();
        println!("| {name} | {} | {} |", cells.join(" | "), if is_flat { "flat" } else { "grows" });
        grown.extend((!is_flat).then_some(name));
    }
    grown
}

fn sample(stage: &Stage) -> Result<Sample> {
    let counts = BOOKKEEPING.map(|table| format!("(SELECT count(*) FROM esa_{table})"));
    let (handles, threads) = (stage.handles()? as f64, stage.threads()? as f64);
    let rows = stage.number(&counts.join(" + "))?;
    Ok([stage.megabytes()?, handles, threads, rows, stage.database_megabytes()?])
}

/// The application edits the people with even numbers and the system the others, so none conflict.
fn edit(
    stage: &Stage,
    people: &People,
    notes: &mut BTreeMap<String, String>,
    step: u64,
) -> Result<()> {
    let (even, note) = (2 * fastrand::u64(1..=RECORDS / 2), format!("edit {step}"));
    people.records().update(even - 1, json!({"note": note}));
    notes.insert(format!("p{}", even - 1), note.clone());
    let visitor = format!("visitor {}", step / 10);
    let sql = match step % 10 {
        0 => {
            notes.insert(visitor.clone(), note.clone());
            format!("INSERT INTO people (name, note) VALUES ('{visitor}', '{note}')")
        }
        5 => {
            notes.remove(&visitor);
            format!("DELETE FROM people WHERE name = '{visitor}'")
        }
        _ => {
            notes.insert(format!("p{even}"), note.clone());
            format!("UPDATE people SET note = '{note}' WHERE name = 'p{even}'")
        }
    };
    stage.sql(&sql).map(drop)
}

fn soak(esa: &Path, engine: Engine, minutes: u32) -> Result<(String, Vec<Sample>)> {
    let people = People::start(RECORDS)?;
    let system = people.system("api", "people", "every = \"3s\"\noverlap = \"5s\"");
    let kept = RUNS_KEPT_PER_MINUTE * minutes;
    let config = format!("retention.max_runs = {kept}\n{system}deletes = \"propagate\"\n");
    let stage = Stage::start(esa, engine, &config)?;
    // PostgreSQL keeps a link packed until it is first touched, which would look like growth.
    stage.sql("UPDATE people SET note = 'start'")?;
    until("the first edit is pushed", || {
        Ok(people.records().lines().iter().all(|line| line.ends_with("|start")))
    })?;
    let mut notes =
        (1..=RECORDS).map(|number| (format!("p{number}"), "start".to_owned())).collect();
    let (length, cpu) = (Duration::from_secs(60) * minutes, stage.cpu_seconds()?);
    let (started, mut samples, mut steps) = (Instant::now(), Vec::new(), 0);
    for count in 1..=SAMPLES {
        while started.elapsed() < length * count / SAMPLES {
            edit(&stage, &people, &mut notes, steps)?;
            steps += 1;
            std::thread::sleep(STEP);
        }
        eprintln!("{engine:?}, {count} of {SAMPLES}: {:.1?}", samples.push_mut(sample(&stage)?));
    }
    let percent = (stage.cpu_seconds()? - cpu) / started.elapsed().as_secs_f64() * 100.0;

    let mut expected: Vec<String> =
        notes.iter().map(|(name, note)| format!("{name}|{note}")).collect();
    expected.sort();
    until("both sides have every edit", || {
        let mut rows = stage.sql("SELECT name || '|' || note FROM people")?;
        rows.sort();
        Ok(rows == expected && people.records().lines() == expected)
    })?;
    let (log, runs) = (stage.daemon.log(), stage.system("api")?["last_run"]["id"].take());
    let trouble = log.lines().find(|line| line.contains("\"ERROR\"") || line.contains("\"WARN\""));
    ensure!(trouble.is_none(), "the daemon logged {}", trouble.unwrap_or_default());
    let summary = format!(
        "{steps} edits on each side all arrived, in {runs} runs and {percent:.1}% of a core"
    );
    Ok((summary, samples))
}
