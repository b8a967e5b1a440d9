//! The main table: esa beside its peers, in one run and on the same files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::contender::{Contender, Mode, Peers};
use super::cost::{Cost, median};
use super::people::People;
use super::{adapters, empty_folder, postgres};
use crate::tools;

/// For `--only`.
pub const PARTS: [&str; 4] = ["sqlite", "postgres", "rest-load", "memory"];

/// What is timed in a row.
pub struct Work {
    pub name: &'static str,
    pub mode: Mode,
    pub source: Source,
    /// Times as fast as the best peer.
    pub target: f64,
}

#[derive(Clone, Copy)]
pub enum Source {
    Whole,
    Changed,
    Small,
}

const WORK: [Work; 5] = [
    Work { name: "First load to SQLite", mode: Mode::First, source: Source::Whole, target: 4.0 },
    Work {
        name: "1% changed, all records compared, SQLite",
        mode: Mode::CompareAll,
        source: Source::Changed,
        target: 10.0,
    },
    Work {
        name: "1% changed, peers filtering on `updated_at`, SQLite",
        mode: Mode::Filter,
        source: Source::Changed,
        target: 2.0,
    },
    Work {
        name: "Nothing changed, SQLite",
        mode: Mode::Filter,
        source: Source::Whole,
        target: 4.0,
    },
    Work { name: "1,000 records to SQLite", mode: Mode::First, source: Source::Small, target: 4.0 },
];
/// Times less memory than the leanest peer, in the first load.
const MEMORY_TARGET: f64 = 2.0;

struct Row {
    name: String,
    /// Of each contender that can do the work.
    costs: Vec<Option<Cost>>,
    /// What the target is about.
    measure: fn(&Cost) -> f64,
    target: f64,
}

impl Row {
    fn time((work, costs): (&Work, &Vec<Cost>)) -> Row {
        let (name, costs) = (work.name.to_owned(), costs.iter().copied().map(Some).collect());
        Row { name, costs, measure: |cost| cost.wall, target: work.target }
    }

    fn memory(records: u64, costs: &[Cost]) -> Row {
        let name = format!("Peak memory in the first load of {records} records to SQLite");
        let costs = costs.iter().copied().map(Some).collect();
        Row { name, costs, measure: |cost| cost.megabytes, target: MEMORY_TARGET }
    }

    fn print(&self) {
        let Row { name, costs, measure, target } = self;
        let best = costs[1..].iter().flatten().map(measure).min_by(f64::total_cmp);
        let verdict = best.zip(costs[0]).map_or(String::new(), |(best, ours)| {
            let ratio = best / measure(&ours);
            format!("{ratio:.2}×{}", if ratio < *target { ", missed" } else { "" })
        });
        let cell = |cost: &Option<Cost>| cost.map_or(String::new(), |cost| cost.to_string());
        let cells: Vec<String> = costs.iter().map(cell).collect();
        println!("| {name} | {} | {verdict} | {target}× |", cells.join(" | "));
    }
}

/// `invited` is the value of `--peers`.
pub fn run(esa: &Path, only: Option<&str>, records: u64, runs: usize, invited: &str) -> Result<()> {
    let peers = &Peers::new(tools::target()?.join("peers"))?;
    let mut contenders = vec![Contender::Esa(esa.to_owned())];
    for name in invited.split(',').filter(|name| !["none", "vdirsyncer"].contains(name)) {
        contenders.push(peers.get(name)?);
    }
    let home = tempfile::tempdir_in(tools::target()?)?;
    let (folder, scratch) = (home.path(), &home.path().join("scratch"));
    let is_wanted = |part| only.is_none_or(|only| only == part);
    let write = |name, count, changed_every| People::write(folder.join(name), count, changed_every);
    let (mut rows, mut memory) = (Vec::new(), Vec::new());

    if is_wanted("sqlite") || is_wanted("postgres") {
        let sources = &[
            write("whole.csv", records, 0)?,
            write("changed.csv", records, 100)?,
            write("small.csv", 1000, 0)?,
        ];
        if is_wanted("sqlite") {
            let costs = on_sqlite(&contenders, sources, runs, folder, peers)?;
            rows.extend(WORK.iter().zip(&costs).map(Row::time));
            memory.push(Row::memory(records, &costs[0]));
        }
        if is_wanted("postgres") {
            let costs = postgres::measure(&contenders, sources, runs, folder, peers)?;
            rows.extend(postgres::WORK.iter().zip(&costs).map(Row::time));
        }
    }
    if is_wanted("rest-load") {
        let count = adapters::rest_records(records);
        let load = |contender| adapters::rest_load(contender, count, runs, scratch, peers);
        rows.push(Row {
            name: format!("{count} REST records to SQLite"),
            costs: contenders.iter().map(load).collect::<Result<_>>()?,
            measure: |cost| cost.wall,
            target: adapters::REST_TARGET,
        });
    }
    if is_wanted("memory") {
        let (few, many) = (write("few.csv", 10, 0)?, write("many.csv", 10 * records, 0)?);
        let load = |contender| {
            trial(contender, &WORK[0], &few, None, scratch, peers)?;
            trial(contender, &WORK[0], &many, None, scratch, peers)
        };
        let costs = contenders.iter().map(load).collect::<Result<Vec<_>>>()?;
        let row = Row::memory(many.count, &costs);
        memory.push(Row { name: row.name + ", one run", ..row });
    }

    let names: Vec<&str> = contenders.iter().map(Contender::name).collect();
    println!(
        "\n{records} CSV records; wall seconds (CPU seconds) and peak memory, less any server's; median of {runs}\n"
    );
    println!("| Work | {} | esa against the best peer | Target |", names.join(" | "));
    println!("|{}", " --- |".repeat(names.len() + 3));
    rows.iter().chain(&memory).for_each(Row::print);
    Ok(())
}

/// For each row of [`WORK`], each contender's median.
fn on_sqlite(
    contenders: &[Contender],
    sources: &[People; 3],
    runs: usize,
    folder: &Path,
    peers: &Peers,
) -> Result<Vec<Vec<Cost>>> {
    let mut costs = vec![Vec::new(); WORK.len()];
    let (loaded, scratch) = (folder.join("loaded"), folder.join("scratch"));
    for contender in contenders {
        let time = |work: &Work| {
            let start = (work.mode != Mode::First).then_some(loaded.as_path());
            trial(contender, work, &sources[work.source as usize], start, &scratch, peers)
        };
        // This compiles esa's adapter, and warms the page cache for everyone's own files.
        time(&WORK[4])?;
        for (work, costs) in WORK.iter().zip(&mut costs) {
            let cost = costs.push_mut(median(runs, || time(work))?);
            if matches!((work.mode, work.source), (Mode::First, Source::Whole)) {
                copy_folder(&scratch, &loaded)?;
            }
            eprintln!("{}: {}: {cost}", contender.name(), work.name);
        }
    }
    Ok(costs)
}

/// One timed run in `folder`, which starts empty or as a copy of `start`.
fn trial(
    contender: &Contender,
    work: &Work,
    people: &People,
    start: Option<&Path>,
    folder: &Path,
    peers: &Peers,
) -> Result<Cost> {
    match start {
        Some(start) => copy_folder(start, folder)?,
        None => empty_folder(folder)?,
    }
    fs::create_dir_all(folder.join("data"))?;
    fs::hard_link(&people.path, folder.join("data/people.csv"))?;
    // Nobody pays for writing back what the set-up left in the page cache.
    tools::run(&mut std::process::Command::new("sync"))?;
    let cost = contender.time(work.mode, folder, None, peers)?;
    people
        .verify(&folder.join("people.db"), contender.is_exact())
        .with_context(|| format!("{}: {}", contender.name(), work.name))?;
    Ok(cost)
}

/// Copies a contender's database and state, and not its source.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    empty_folder(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true if entry.file_name() == "data" => {}
            true => copy_folder(&entry.path(), &to.join(entry.file_name()))?,
            false => drop(fs::copy(entry.path(), to.join(entry.file_name()))?),
        }
    }
    Ok(())
}
