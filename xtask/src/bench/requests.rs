//! An import request beside a sync of the same records into the same kind of SQLite table.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::cost::{median, timed};
use super::empty_folder;
use super::people::People;
use crate::tools;

/// Of the sync's speed.
const TARGET: f64 = 0.5;

const SYSTEM: &str =
    "[systems.it]\nadapter = \"csv\"\nallow.dir.path = \"data\"\n[systems.it.tables.people]";
const PROCESS: &str = "[processes.it]\nformat = \"csv\"\n[processes.it.tables.people]";
const MAPPING: &str = r#"direction = "pull"
identify = ["id"]
types = { id = "int", balance = "decimal", visits = "int", active = "bool", updated_at = "timestamp" }"#;
/// As esa would make it, so that it is verified in the same way.
const TABLE: &str = "CREATE TABLE people (_id INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER,
    first_name TEXT, last_name TEXT, email TEXT, company TEXT, city TEXT, balance TEXT, visits INTEGER,
    active BOOLEAN, notes TEXT, updated_at TEXT)";

/// A configuration's head, and the command that goes with it.
type Way = (&'static str, &'static [&'static str]);
const WAYS: [Way; 2] =
    [(SYSTEM, &["sync"]), (PROCESS, &["request", "add", "it", "data/people.csv"])];

/// `small` is synced first, to compile the adapter.
pub fn run(esa: &Path, people: &People, small: &People, runs: usize, folder: &Path) -> Result<()> {
    let folder = folder.join("requests");
    let trial = |(head, arguments): Way, people: &People, table: &str| {
        empty_folder(&folder)?;
        fs::create_dir(folder.join("data"))?;
        fs::hard_link(&people.path, folder.join("data/people.csv"))?;
        fs::write(folder.join("esa.toml"), format!("{head}\n{MAPPING}\n"))?;
        rusqlite::Connection::open(folder.join("esa.db"))?.execute_batch(table)?;
        tools::run(&mut Command::new("sync"))?;
        let cost = timed("esa", Command::new(esa).args(arguments), &folder)?;
        people.verify(&folder.join("esa.db"), true).context(arguments[0]).map(|()| cost)
    };
    trial(WAYS[0], small, "")?;
    println!(
        "\n{} CSV records to SQLite; wall seconds (CPU seconds), median of {runs}\n",
        people.count
    );
    println!("| Into | Sync | Request | The request's speed | Target |\n|{}", " --- |".repeat(5));
    for (name, table) in [("A new table", ""), ("An existing, empty table", TABLE)] {
        let cost = |way| median(runs, || trial(way, people, table));
        let (sync, request) = (cost(WAYS[0])?, cost(WAYS[1])?);
        let speed = sync.wall / request.wall;
        let missed = if speed < TARGET { ", missed" } else { "" };
        println!("| {name} | {sync} | {request} | {speed:.2}×{missed} | {TARGET}× |");
    }
    Ok(())
}
