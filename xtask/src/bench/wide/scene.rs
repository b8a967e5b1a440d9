//! A folder and a database in which a workload is set up, timed and verified.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use esa_servers::{Daemon, Server};
use serde_json::Value as Json;

use super::api::Api;
use super::data::{Data, Digest, Files, Shape};
use super::database::Database;
use crate::bench::cost::{Cost, OUTPUT, timed};
use crate::bench::empty_folder;
use crate::{stage, tools};

/// As a step's arguments, this is timed until its first run has ended.
pub const SERVE: &str = "serve";

/// What is timed, and what has to hold afterwards.
pub struct Step {
    pub arguments: String,
    pub expected: Vec<Expected>,
}

pub enum Expected {
    /// In a table, or whatever else can follow `FROM`.
    Rows(String, Data),
    /// In this system's `people.csv`.
    File(&'static str, Data),
    /// At this JSON pointer into what the command printed.
    Count(&'static str, u64),
}

pub struct Scene<'a> {
    pub folder: PathBuf,
    pub database: Database<'a>,
    /// The records of the plain load, which every size follows.
    pub people: Data,
    /// Of the source, by which the cost is divided.
    pub bytes: u64,
    pub api: Option<Api>,
    esa: &'a Path,
    files: &'a Files,
}

impl<'a> Scene<'a> {
    pub fn new(
        esa: &'a Path,
        files: &'a Files,
        folder: &Path,
        server: Option<&'a Server>,
        records: u64,
    ) -> Result<Self> {
        empty_folder(folder)?;
        let people = Data { shape: Shape::Plain, count: records.max(10), changed_every: 0 };
        let (folder, database) = (folder.to_owned(), Database::new(folder, server)?);
        Ok(Scene { folder, database, people, bytes: 0, api: None, esa, files })
    }

    /// Writes a file in a system's folder. Its first version counts towards the source's size.
    pub fn file(&mut self, system: &str, name: &str, data: Data) -> Result<()> {
        fs::create_dir_all(self.folder.join(system))?;
        let path = self.folder.join(format!("{system}/{name}.csv"));
        let is_new = !path.exists();
        let bytes = fs::copy(self.files.get(data)?.0, path)?;
        self.bytes += if is_new { bytes } else { 0 };
        Ok(())
    }

    pub fn configure(&self, text: &str) -> Result<()> {
        let config = format!("database = {:?}\n{text}", self.database.address());
        Ok(fs::write(self.folder.join("esa.toml"), config)?)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(self.esa);
        command.args(arguments.split_whitespace()).current_dir(&self.folder);
        command
    }

    /// Runs a command that has to succeed, and answers with its cost and what it printed.
    pub fn esa(&self, arguments: &str) -> Result<(Cost, Json)> {
        let name = format!("esa {arguments}");
        let cost = timed(&name, self.command(arguments).arg("--json"), &self.folder)?;
        Ok((cost, serde_json::from_slice(&fs::read(self.folder.join(OUTPUT))?)?))
    }

    pub fn needs_a_server(&self) -> bool {
        self.api.is_some() || self.database.choose(false, true)
    }

    pub fn settle(&self) -> Result<()> {
        self.database.settle()?;
        tools::run(&mut Command::new("sync"))
    }

    pub fn time(&self, step: &Step) -> Result<Cost> {
        self.settle()?;
        let (cost, printed) = match &*step.arguments {
            SERVE => (self.serve()?, Json::Null),
            arguments => self.esa(arguments)?,
        };
        step.expected.iter().try_for_each(|expected| self.verify(expected, &printed))?;
        Ok(cost)
    }

    fn serve(&self) -> Result<Cost> {
        let started = Instant::now();
        let daemon = Daemon::start(self.command(""))?;
        loop {
            let (log, wall) = (daemon.log(), started.elapsed().as_secs_f64());
            if log.contains("\"run ended\"") {
                let megabytes = stage::kibibytes(&daemon, "VmHWM:")? / 1024.0;
                return Ok(Cost { wall, cpu: stage::cpu_seconds(&daemon)?, megabytes });
            }
            ensure!(wall < 3600.0 && !log.contains("\"ERROR\""), "no run has ended:\n{log}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn verify(&self, expected: &Expected, printed: &Json) -> Result<()> {
        let (place, found, data) = match expected {
            Expected::Rows(rows, data) => (&**rows, self.database.digest(rows, *data)?, data),
            Expected::File(system, data) => {
                (*system, Digest::of_file(&self.folder.join(system).join("people.csv"))?, data)
            }
            Expected::Count(pointer, count) => {
                let is_so = printed.pointer(pointer) == Some(&Json::from(*count));
                ensure!(is_so, "expected {count} at {pointer} in {printed}");
                return Ok(());
            }
        };
        let wanted = self.files.get(*data)?.1;
        ensure!(found == wanted, "expected {wanted:?} in {place}, and found {found:?}");
        Ok(())
    }
}
