//! esa and its peers, each with its fastest known command. The peers come from PyPI.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::cost::{Cost, timed};
use crate::tools;

const ESA_CONFIG: &str = r#"
[systems.sheet]
adapter = "csv"
allow.dir = { path = "data", write = true }

[systems.sheet.tables.people]
direction = "both"
types = { id = "int", balance = "decimal", visits = "int", active = "bool", updated_at = "timestamp" }
"#;
const INGESTR_COLUMNS: &str = "id:bigint,first_name:text,last_name:text,email:text,company:text,city:text,\
    balance:decimal(12,2),visits:bigint,active:bool,notes:text,updated_at:timestamp";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    First,
    CompareAll,
    /// A peer may skip what `updated_at` says is old. esa compares everything anyway.
    Filter,
}

/// Each has the path of its program.
pub enum Contender {
    Esa(PathBuf),
    Sling(PathBuf),
    Ingestr(PathBuf),
    Dlt(PathBuf),
}

pub struct Peers {
    folder: PathBuf,
    /// Sling's update check has no switch, so all web traffic goes to a proxy that hangs up.
    proxy: String,
}

impl Peers {
    pub fn new(folder: PathBuf) -> Result<Peers> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let proxy = format!("http://{}", listener.local_addr()?);
        std::thread::spawn(move || listener.incoming().for_each(drop));
        Ok(Peers { folder, proxy })
    }

    /// These are the last releases of Sling and ingestr whose packages hold the program. Later ones
    /// download it when first run.
    pub fn get(&self, name: &str) -> Result<Contender> {
        Ok(match name {
            "sling" => {
                let venv = self.install(name, &["sling-linux-amd64==1.4.11"])?;
                let python = fs::read_dir(venv.join("lib"))?.next().context("no packages")??.path();
                Contender::Sling(
                    python.join("site-packages/sling_linux_amd64/bin/sling-linux-amd64"),
                )
            }
            "ingestr" => {
                Contender::Ingestr(self.install(name, &["ingestr==1.1.22"])?.join("bin/ingestr"))
            }
            "dlt" => {
                let pins = [
                    "dlt[postgres,sqlalchemy,parquet]==1.31.0",
                    "pyarrow==27.0.0",
                    "SQLAlchemy==2.1.10",
                    "adbc-driver-postgresql==1.13.0",
                ];
                Contender::Dlt(self.install(name, &pins)?.join("bin/python"))
            }
            _ => bail!("there is no peer {name}"),
        })
    }

    /// Runs a tool in a folder, with no way to the web.
    pub fn time(&self, tool: &str, mut command: Command, folder: &Path) -> Result<Cost> {
        for (name, _) in
            std::env::vars().filter(|(name, _)| name.to_lowercase().ends_with("_proxy"))
        {
            command.env_remove(name);
        }
        command
            .envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &self.proxy)))
            .env("NO_PROXY", "127.0.0.1")
            .env("DO_NOT_TRACK", "1");
        timed(tool, &mut command, folder)
    }

    pub fn install(&self, name: &str, pins: &[&str]) -> Result<PathBuf> {
        let venv = self.folder.join(name);
        let stamp = venv.join("pins.txt");
        if fs::read_to_string(&stamp).ok() != Some(pins.join("\n")) {
            tools::run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
            let install = ["install", "--quiet", "--disable-pip-version-check"];
            tools::run(Command::new(venv.join("bin/pip")).args(install).args(pins))?;
            fs::write(stamp, pins.join("\n"))?;
        }
        Ok(venv)
    }
}

impl Contender {
    pub fn name(&self) -> &'static str {
        match self {
            Contender::Esa(_) => "esa",
            Contender::Sling(_) => "Sling 1.4.11",
            Contender::Ingestr(_) => "ingestr 1.1.22",
            Contender::Dlt(_) => "dlt 1.31",
        }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Contender::Esa(_))
    }

    /// Syncs `data/people.csv` into `people.db`, both in `folder`, or else into the `server` at a URL.
    pub fn time(
        &self,
        mode: Mode,
        folder: &Path,
        server: Option<&str>,
        peers: &Peers,
    ) -> Result<Cost> {
        peers.time(self.name(), self.command(mode, folder, server)?, folder)
    }

    fn command(&self, mode: Mode, folder: &Path, server: Option<&str>) -> Result<Command> {
        let (Contender::Esa(program)
        | Contender::Sling(program)
        | Contender::Ingestr(program)
        | Contender::Dlt(program)) = self;
        let mut command = Command::new(program);
        let (source, database) = (folder.join("data/people.csv"), folder.join("people.db"));
        let source = source.display();
        let (url, table) = match server {
            Some(url) => (format!("{url}?sslmode=disable"), "public.people"),
            None => (format!("sqlite://{}", database.display()), "main.people"),
        };
        match self {
            Contender::Esa(_) => {
                let database = if server.is_some() { &url } else { "people.db" };
                fs::write(
                    folder.join("esa.toml"),
                    format!("database = {database:?}\n{ESA_CONFIG}"),
                )?;
                command.arg("sync");
            }
            Contender::Sling(_) => {
                command.args([
                    "run",
                    "--src-stream",
                    &format!("file://{source}"),
                    "--tgt-conn",
                    &url,
                ]);
                command.args([
                    "--tgt-object",
                    table,
                    "--mode",
                    "incremental",
                    "--primary-key",
                    "id",
                ]);
                if mode == Mode::Filter {
                    command.args(["--update-key", "updated_at"]);
                }
                command
                    .env("SLING_DISABLE_TELEMETRY", "true")
                    .env("SLING_LOADED_AT_COLUMN", "false");
                // Without the path, it would download a shell of its own.
                command
                    .env("SQLITE_PATH", sqlite_shell()?)
                    .env("SLING_HOME_DIR", folder)
                    .env("HOME", folder);
            }
            Contender::Ingestr(_) => {
                command.args([
                    "ingest",
                    "--yes",
                    "--progress",
                    "log",
                    "--source-uri",
                    &format!("csv://{source}"),
                ]);
                command.args([
                    "--source-table",
                    "people",
                    "--dest-uri",
                    &url,
                    "--dest-table",
                    table,
                ]);
                command.args([
                    "--no-load-timestamp",
                    "--incremental-strategy",
                    "merge",
                    "--primary-key",
                    "id",
                ]);
                command.args(["--no-inference", "--columns", INGESTR_COLUMNS]);
                if mode == Mode::Filter {
                    // It keeps no cursor, so this is looked up for it, outside the timing.
                    let sql = "SELECT replace(substr(max(updated_at), 1, 19), ' ', 'T') || 'Z' FROM people";
                    let newest: String =
                        rusqlite::Connection::open(&database)?
                            .query_row(sql, [], |row| row.get(0))?;
                    command.args(["--incremental-key", "updated_at", "--interval-start", &newest]);
                }
                command.env("INGESTR_DISABLE_TELEMETRY", "true").env("HOME", folder);
            }
            Contender::Dlt(_) => {
                command
                    .arg(tools::root().join("xtask/peers/dlt_pipeline.py"))
                    .arg(source.to_string())
                    .arg(server.map_or(database.as_os_str(), |_| url.as_ref()));
                command.arg(if mode == Mode::CompareAll { "all" } else { "newer" });
                command
                    .env("RUNTIME__DLTHUB_TELEMETRY", "false")
                    .env("DLT_DATA_DIR", folder.join("dlt"));
            }
        }
        Ok(command)
    }
}

fn sqlite_shell() -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join("sqlite3"));
    candidates.find(|file| file.is_file()).context("Sling needs the sqlite3 shell; install it")
}
