//! Times esa, beside its peers and alone, and verifies every result.

mod adapters;
mod console;
mod contender;
mod cost;
mod daemon;
mod languages;
mod own_tables;
mod people;
mod postgres;
mod requests;
mod sandbox;
mod table;
mod wide;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub use self::cost::measure;
use self::people::People;
use crate::tools;

pub fn run(mut options: &[&str]) -> Result<()> {
    let (mut records, mut runs, mut peers) = (1_000_000, None, "sling,ingestr,dlt,vdirsyncer");
    let (mut only, mut esa, mut wide) = (None, None, wide::Options::default());
    while !options.is_empty() {
        let length = if matches!(options[0], "--growth" | "--keep") { 1 } else { 2 };
        let option;
        (option, options) = options.split_at(options.len().min(length));
        match option {
            ["--only", part] => only = Some(*part),
            ["--records", count] => records = count.parse().context("--records takes a number")?,
            ["--runs", count] => {
                runs = Some(count.parse::<usize>().context("--runs takes a number")?.max(1))
            }
            ["--peers", names] => peers = names,
            ["--esa", path] => esa = Some(fs::canonicalize(path).context("--esa takes a program")?),
            ["--database", name @ ("sqlite" | "postgres")] => wide.database = Some(name),
            ["--growth"] => wide.growth = true,
            ["--keep"] => wide.keep = true,
            _ => bail!("unknown option {}", option.join(" ")),
        }
    }
    let esa = || esa.map_or_else(tools::build_release, Ok);
    if let Some(names) = only.and_then(|only| only.strip_prefix("wide")) {
        let workloads = wide::named(names)?;
        return wide::run(&esa()?, &workloads, records, runs.unwrap_or(1), &wide);
    }
    let (runs, folder) = (runs.unwrap_or(3), tempfile::tempdir_in(tools::target()?)?);
    let people = |name: &str, count| People::write(folder.path().join(name), count, 0);
    match only {
        _ if only.is_none_or(|part| table::PARTS.contains(&part)) => {
            table::run(&esa()?, only, records, runs, peers)
        }
        Some("console") => console::run(&esa()?, records),
        Some("daemon") => daemon::run(&esa()?, runs),
        Some("languages") => languages::run(&esa()?, records, runs, folder.path()),
        Some("own-tables") => {
            own_tables::report(&esa()?, &people("whole.csv", records)?, runs, folder.path())
        }
        Some("sandbox") => sandbox::run(&esa()?, &people("people.csv", records)?, runs),
        Some("requests") => {
            let (whole, small) = (people("whole.csv", records)?, people("small.csv", 1000)?);
            requests::run(&esa()?, &whole, &small, runs, folder.path())
        }
        Some(name) if adapters::is_named(name) => {
            adapters::run(&esa()?, only, records, runs, peers)
        }
        _ => bail!("there is no such part; `cargo xtask` lists them"),
    }
}

fn empty_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}
