//! The shortest adapter in each language: its first compilation, its start, and its speed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::Xxh3;

use super::cost::{Cost, median, timed};
use super::empty_folder;
use crate::tools;

/// A language of `esa new`.
struct Language {
    name: &'static str,
    /// As `--lang` and `examples/adapters` spell it.
    key: &'static str,
    /// The file of a new project that the example replaces.
    source: &'static str,
    /// Makes `people.wasm` in the project.
    build: &'static str,
}

const LANGUAGES: [Language; 3] = [
    Language {
        name: "Rust",
        key: "rust",
        source: "src/lib.rs",
        build: "cargo build --quiet --release --target wasm32-wasip2 --target-dir target
                cp target/wasm32-wasip2/release/people.wasm .",
    },
    Language {
        name: "Python",
        key: "python",
        source: "adapter.py",
        build: "python3 -m venv .venv
                .venv/bin/pip install --quiet --disable-pip-version-check --editable esa-sdk
                .venv/bin/python esa-sdk/build.py adapter.py people.wasm",
    },
    Language {
        name: "JavaScript",
        key: "js",
        source: "adapter.js",
        build: "npm install --silent --no-audit --no-fund --no-update-notifier
                npm run --silent --no-update-notifier build",
    },
];

/// A start is short, and so is timed more often than the rest.
const STARTS_FOR_A_RUN: usize = 3;

pub fn run(esa: &Path, records: u64, runs: usize, folder: &Path) -> Result<()> {
    let mut rows = Vec::new();
    for language in &LANGUAGES {
        let example = tools::root().join("examples/adapters").join(language.key);
        let example = fs::read_to_string(example.join(language.source))?;
        let component = language.component(esa, &example, folder).context(language.name)?;
        let (cache, folder) = (folder.join("cache"), folder.join("trial"));
        empty_folder(&cache)?;
        let load = |count| first_load(esa, &component, count, &cache, &folder);
        let compiling = load(1)?;
        let start = median(runs * STARTS_FOR_A_RUN, || load(1))?;
        let whole = median(runs, || load(records))?;
        rows.push(format!(
            "| {} | {} | {:.1} MB | {compiling} | {start} | {whole} | {:.0} |",
            language.name,
            example.lines().count(),
            fs::metadata(&component)?.len() as f64 / 1e6,
            records as f64 / whole.wall,
        ));
    }
    println!("\nWhole syncs into a new SQLite database; wall seconds (CPU seconds), peak memory\n");
    println!(
        "| Language | Lines | Component | One record, compiling first | One record \
         | {records} records | Records a second |\n|{}\n{}",
        " --- |".repeat(7),
        rows.join("\n")
    );
    Ok(())
}

impl Language {
    /// The example, built as an author would. It is kept until its project would differ.
    fn component(&self, esa: &Path, example: &str, folder: &Path) -> Result<PathBuf> {
        let folder = folder.join("new");
        empty_folder(&folder)?;
        let new = ["new", "people", "--json", "--lang", self.key];
        let said = Command::new(esa).args(new).current_dir(&folder).output()?;
        ensure!(said.status.success(), "{}", String::from_utf8_lossy(&said.stderr));
        let project = folder.join("people");
        fs::write(project.join(self.source), example)?;

        let mut hasher = Xxh3::new();
        let said: serde_json::Value = serde_json::from_slice(&said.stdout)?;
        for file in said["files"].as_array().into_iter().flatten().filter_map(|it| it.as_str()) {
            hasher.update(&fs::read(project.join(file))?);
        }
        let kept = tools::target()?.join("languages");
        let component = kept.join(format!("{}-{:016x}.wasm", self.key, hasher.digest()));
        if !component.exists() {
            eprintln!("building the {} example", self.name);
            tools::run(Command::new("sh").args(["-ec", self.build]).current_dir(&project))?;
            fs::create_dir_all(kept)?;
            fs::rename(project.join("people.wasm"), &component)?;
        }
        Ok(component)
    }
}

/// One timed sync in an emptied folder, with every row verified.
fn first_load(
    esa: &Path,
    component: &Path,
    count: u64,
    cache: &Path,
    folder: &Path,
) -> Result<Cost> {
    empty_folder(folder)?;
    fs::hard_link(component, folder.join("people.wasm"))?;
    let config = format!(
        "[systems.it]\nadapter = \"people.wasm\"\nparams.count = {count}\n\
         [systems.it.tables.person]\ndirection = \"pull\"\n"
    );
    fs::write(folder.join("esa.toml"), config)?;
    tools::run(&mut Command::new("sync"))?;
    let cost = timed("esa", Command::new(esa).arg("sync").env("ESA_CACHE_DIR", cache), folder)?;

    let count = i64::try_from(count)?;
    let found: (i64, i64) = rusqlite::Connection::open(folder.join("esa.db"))?.query_row(
        "SELECT count(*), count(DISTINCT id) FILTER (
             WHERE typeof(id) = 'integer' AND id BETWEEN 1 AND ?1 AND name = 'Person ' || id)
         FROM person",
        [count],
        |row| row.try_into(),
    )?;
    ensure!(found == (count, count), "of {count} records, (rows, right ones) are {found:?}");
    Ok(cost)
}
