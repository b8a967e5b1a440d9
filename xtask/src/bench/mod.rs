//! Times esa beside its peers, in one run and on the same files, and verifies every result.

mod adapters;
mod contender;
mod daemon;
mod own_tables;
mod people;
mod postgres;
mod requests;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use self::contender::{Contender, Cost, Mode, Peers};
use self::people::People;
use crate::tools;

/// A row of the table.
struct Work {
    name: &'static str,
    mode: Mode,
    source: Source,
    /// Times as fast as the best peer.
    target: f64,
}

#[derive(Clone, Copy)]
enum Source {
    Whole,
    Changed,
    Small,
}

const WORK: [Work; 5] = [
    Work { name: "First load", mode: Mode::First, source: Source::Whole, target: 4.0 },
    Work {
        name: "1% changed, all records compared",
        mode: Mode::CompareAll,
        source: Source::Changed,
        target: 10.0,
    },
    Work {
        name: "1% changed, peers filtering on `updated_at`",
        mode: Mode::Filter,
        source: Source::Changed,
        target: 2.0,
    },
    Work { name: "Nothing changed", mode: Mode::Filter, source: Source::Whole, target: 4.0 },
    Work { name: "1,000 records", mode: Mode::First, source: Source::Small, target: 4.0 },
];
/// Times less memory than the leanest peer, in the first load.
const MEMORY_TARGET: f64 = 2.0;

pub fn run(options: &[&str]) -> Result<()> {
    let (mut records, mut runs, mut peers) = (1_000_000, 3, "sling,ingestr,dlt,vdirsyncer");
    let (mut only, mut esa) = (None, None);
    for option in options.chunks(2) {
        match option {
            ["--only", database @ ("sqlite" | "postgres" | "daemon" | "requests")] => {
                only = Some(*database)
            }
            ["--only", name] if adapters::is_named(name) => only = Some(*name),
            ["--records", count] => records = count.parse().context("--records takes a number")?,
            ["--runs", count] => {
                runs = count.parse::<usize>().context("--runs takes a number")?.max(1)
            }
            ["--peers", names] => peers = names,
            ["--esa", path] => esa = Some(fs::canonicalize(path).context("--esa takes a program")?),
            _ => bail!("unknown option {}", option[0]),
        }
    }
    let esa = esa.map_or_else(tools::build_release, Ok)?;
    if only.is_some_and(adapters::is_named) {
        return adapters::run(&esa, only, records, runs, peers);
    }
    if only == Some("daemon") {
        return daemon::run(&esa, runs);
    }
    let installed = Peers::new(tools::target()?.join("peers"))?;
    let mut contenders = vec![Contender::Esa(esa.clone())];
    let reads_csv = |name| !["none", "vdirsyncer"].contains(&name);
    for name in peers.split(',').filter(|name| reads_csv(*name) && only != Some("requests")) {
        contenders.push(installed.get(name)?);
    }

    let folder = tempfile::tempdir_in(tools::target()?)?;
    let people = |name: &str, count, changed_every| {
        People::write(folder.path().join(name), count, changed_every)
    };
    let sources = [
        people("whole.csv", records, 0)?,
        people("changed.csv", records, 100)?,
        people("small.csv", 1000, 0)?,
    ];

    let title = |database| {
        println!(
            "\n{records} CSV records to {database}; wall seconds (CPU seconds), median of {runs}\n"
        )
    };
    if only.is_none_or(|only| only == "sqlite") {
        let costs = on_sqlite(&contenders, &sources, runs, folder.path(), &installed)?;
        title("SQLite");
        print_table(&contenders, &WORK, &costs);
    }
    if only.is_none_or(|only| only == "requests") {
        title("SQLite, by a sync and by a request");
        requests::run(&esa, &sources[0], &sources[2], runs, folder.path())?;
    }
    if only.is_none_or(|only| only == "postgres") {
        let costs = postgres::measure(&contenders, &sources, runs, folder.path(), &installed)?;
        title("PostgreSQL, less the server's CPU and memory");
        print_table(&contenders, &postgres::WORK, &costs);
        own_tables::report(&esa, &sources[Source::Whole as usize], runs, folder.path())?;
    }
    if only.is_none() {
        daemon::run(&esa, runs)?;
        // Last, as its records would count towards the memory of every program that is started later.
        adapters::run(&esa, only, records, runs, peers)?;
    }
    Ok(())
}

/// For each row of [`WORK`], each contender's median.
fn on_sqlite(
    contenders: &[Contender],
    sources: &[People; 3],
    runs: usize,
    folder: &Path,
    installed: &Peers,
) -> Result<Vec<Vec<Cost>>> {
    let mut costs = vec![Vec::new(); WORK.len()];
    for contender in contenders {
        // This also compiles esa's adapter, and warms the page cache for everyone's own files.
        let (loaded, scratch) = (folder.join("loaded"), folder.join("scratch"));
        trial(contender, &WORK[4], sources, None, &scratch, installed)?;
        for (work, costs) in WORK.iter().zip(&mut costs) {
            let start = (work.mode != Mode::First).then_some(loaded.as_path());
            let mut trials = Vec::new();
            for _ in 0..runs {
                trials.push(trial(contender, work, sources, start, &scratch, installed)?);
            }
            if matches!((work.mode, work.source), (Mode::First, Source::Whole)) {
                copy_folder(&scratch, &loaded)?;
            }
            trials.sort_by(|a, b| a.wall.total_cmp(&b.wall));
            let median = trials[runs / 2];
            eprintln!(
                "{}: {}: {:.3} s, {:.2} s of CPU, {:.0} MB",
                contender.name(),
                work.name,
                median.wall,
                median.cpu,
                median.megabytes
            );
            costs.push(median);
        }
    }
    Ok(costs)
}

/// One timed run in `folder`, which starts empty or as a copy of `start`.
fn trial(
    contender: &Contender,
    work: &Work,
    sources: &[People; 3],
    start: Option<&Path>,
    folder: &Path,
    peers: &Peers,
) -> Result<Cost> {
    let people = &sources[work.source as usize];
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

fn empty_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir(folder)?)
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

fn print_table(contenders: &[Contender], work: &[Work], costs: &[Vec<Cost>]) {
    let names: Vec<&str> = contenders.iter().map(Contender::name).collect();
    println!("| Work | {} | esa against the best peer | Target |", names.join(" | "));
    println!("|{}", " --- |".repeat(names.len() + 3));
    let row = |name: &str,
               costs: &[Cost],
               target: f64,
               measure: fn(&Cost) -> f64,
               show: fn(&Cost) -> String| {
        let verdict =
            costs[1..].iter().map(measure).min_by(f64::total_cmp).map_or(String::new(), |best| {
                let ratio = best / measure(&costs[0]);
                format!("{ratio:.1}×{}", if ratio < target { ", missed" } else { "" })
            });
        println!(
            "| {name} | {} | {verdict} | {target}× |",
            costs.iter().map(show).collect::<Vec<_>>().join(" | ")
        );
    };
    for (work, costs) in work.iter().zip(costs) {
        let seconds = |cost: &Cost| {
            format!("{:.*} ({:.2})", if cost.wall < 0.1 { 3 } else { 2 }, cost.wall, cost.cpu)
        };
        row(work.name, costs, work.target, |cost| cost.wall, seconds);
    }
    let megabytes = |cost: &Cost| format!("{:.0}", cost.megabytes);
    row(
        "Peak memory in the first load, MB",
        &costs[0],
        MEMORY_TARGET,
        |cost| cost.megabytes,
        megabytes,
    );
}
