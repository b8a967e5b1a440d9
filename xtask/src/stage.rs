//! A daemon between a database and a loopback REST system, and what it costs while it runs.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use esa_servers::{Client, Daemon, Durability, Server, until};
use rusqlite::Connection;
use serde_json::Value as Json;
use tempfile::TempDir;

use crate::tools;

/// Linux counts CPU time in these, whatever its own clock's rate.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    SQLite,
    PostgreSQL,
    PgBouncer,
}

enum Application {
    File(Connection),
    /// With the server, which ends when it is dropped.
    Server(Client, #[expect(dead_code)] Box<Server>),
}

pub struct Stage {
    pub daemon: Daemon,
    application: Application,
    folder: TempDir,
}

impl Stage {
    /// Returns once each system of `config` has had its first run.
    pub fn start(esa: &Path, engine: Engine, config: &str) -> Result<Stage> {
        let folder = tempfile::tempdir_in(tools::target()?)?;
        let (database, application) = if engine == Engine::SQLite {
            let connection = Connection::open(folder.path().join("esa.db"))?;
            connection.busy_timeout(Duration::from_secs(60))?;
            ("esa.db".to_owned(), Application::File(connection))
        } else {
            let server = Server::start(Durability::Full)?;
            let database = server.database()?;
            let application = Application::Server(database.connect()?, Box::new(server));
            let is_pooled = engine == Engine::PgBouncer;
            (if is_pooled { database.pooled_url } else { database.url }, application)
        };
        fs::write(folder.path().join("esa.toml"), format!("database = {database:?}\n{config}"))?;
        let mut command = Command::new(esa);
        command
            .current_dir(folder.path())
            .env("ESA_CACHE_DIR", tools::target()?.join("tmp/esa-cache"));
        let stage = Stage { daemon: Daemon::start(command)?, application, folder };
        let systems = config.matches("\nadapter = ").count();
        let has_run = || stage.daemon.log().matches("\"run ended\"").count();
        // Each step has its own time to come, since there may be hundreds.
        for ended in 1..=systems {
            until("a first run has ended", || Ok(has_run() >= ended))
                .with_context(|| stage.daemon.log())?;
        }
        Ok(stage)
    }

    /// As the application. Each row of the answer has to be one text.
    pub fn sql(&self, sql: &str) -> Result<Vec<String>> {
        match &self.application {
            Application::Server(client, _) => client.run(sql),
            Application::File(connection) => {
                let mut statement = connection.prepare(sql)?;
                Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
            }
        }
    }

    pub fn number(&self, expression: &str) -> Result<f64> {
        Ok(self.sql(&format!("SELECT CAST(({expression}) AS text)"))?.concat().parse()?)
    }

    pub fn token(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join("esa.token"))?.trim().to_owned())
    }

    pub fn system(&self, name: &str) -> Result<Json> {
        let header = format!("Authorization: Bearer {}", self.token()?);
        Ok(self.daemon.send(&format!("GET /api/v1/systems/{name}"), &[header], "")?.json())
    }

    /// With SQLite's log, and PostgreSQL's dead rows.
    pub fn database_megabytes(&self) -> Result<f64> {
        let size = |file| self.folder.path().join(file).metadata().map_or(0, |file| file.len());
        let bytes = match self.application {
            Application::File(_) => (size("esa.db") + size("esa.db-wal")) as f64,
            Application::Server(..) => self.number("pg_database_size(current_database())")?,
        };
        Ok(bytes / 1e6)
    }

    fn proc(&self, file: &str) -> String {
        format!("/proc/{}/{file}", self.daemon.pid())
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        cpu_seconds(&self.daemon)
    }

    /// Resident, with the program's own pages.
    pub fn megabytes(&self) -> Result<f64> {
        Ok(kibibytes(&self.daemon, "VmRSS:")? * 1024.0 / 1e6)
    }

    pub fn handles(&self) -> Result<usize> {
        Ok(fs::read_dir(self.proc("fd"))?.count())
    }

    pub fn threads(&self) -> Result<usize> {
        Ok(fs::read_dir(self.proc("task"))?.count())
    }
}

pub fn cpu_seconds(daemon: &Daemon) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", daemon.pid()))?;
    let fields = stat.rsplit_once(") ").context("no process name")?.1.split(' ');
    let ticks: Result<f64, _> = fields.skip(11).take(2).map(str::parse::<f64>).sum();
    Ok(ticks? / TICKS_PER_SECOND)
}

/// By its label in `/proc/PID/status`.
pub fn kibibytes(daemon: &Daemon, label: &'static str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid()))?;
    let line = status.lines().find_map(|line| line.strip_prefix(label)).context(label)?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}
