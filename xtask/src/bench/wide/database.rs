//! A workload's database, as its application sees it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use esa_servers::Server;
use rusqlite::Connection;

use super::data::{Data, Digest};

pub enum Database<'a> {
    File(PathBuf),
    /// It is dropped with this.
    Server(&'a Server, esa_servers::Database),
}

impl<'a> Database<'a> {
    pub fn new(folder: &Path, server: Option<&'a Server>) -> Result<Self> {
        Ok(match server {
            Some(server) => Database::Server(server, server.database()?),
            None => Database::File(folder.join("esa.db")),
        })
    }

    /// For the configuration.
    pub fn address(&self) -> String {
        match self {
            Database::File(_) => "esa.db".to_owned(),
            Database::Server(_, database) => format!("{}?sslmode=disable", database.url),
        }
    }

    pub fn choose<T>(&self, sqlite: T, postgres: T) -> T {
        if matches!(self, Database::File(_)) { sqlite } else { postgres }
    }

    pub fn run(&self, sql: &str) -> Result<()> {
        match self {
            Database::File(path) => Ok(Connection::open(path)?.execute_batch(sql)?),
            Database::Server(_, database) => database.connect()?.run(sql).map(drop),
        }
    }

    /// So that the timed step does not pay for upkeep that the set-up has made due.
    pub fn settle(&self) -> Result<()> {
        if let Database::Server(server, _) = self {
            self.run("VACUUM ANALYZE")?;
            server.as_superuser("CHECKPOINT")?;
        }
        Ok(())
    }

    /// Of the columns that `data` has, in `rows`: a table, or whatever else can follow `FROM`.
    pub fn digest(&self, rows: &str, data: Data) -> Result<Digest> {
        let spell = |(name, kind): (String, _)| match (kind, self) {
            ("bool", _) => format!("CASE WHEN {name} THEN 'true' WHEN NOT {name} THEN 'false' END"),
            ("timestamp", Database::Server(..)) => {
                format!(r#"to_char({name} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')"#)
            }
            _ => format!("CAST({name} AS text)"),
        };
        let values: Vec<String> = data.columns().into_iter().map(spell).collect();
        let select = format!("SELECT coalesce({}, '') FROM {rows}", values.join(" || ',' || "));
        let mut digest = Digest::default();
        match self {
            Database::File(path) => {
                let connection = Connection::open(path)?;
                for line in connection.prepare(&select)?.query_map([], |row| row.get(0))? {
                    let line: String = line?;
                    digest.add(&line);
                }
            }
            Database::Server(_, database) => {
                let client = database.connect()?;
                client.run(&format!("BEGIN; DECLARE found CURSOR FOR {select}"))?;
                while let lines @ [_, ..] = client.run("FETCH 5000 FROM found")?.as_slice() {
                    lines.iter().for_each(|line| digest.add(line));
                }
            }
        }
        Ok(digest)
    }
}

impl Drop for Database<'_> {
    fn drop(&mut self) {
        if let Database::Server(server, database) = self {
            let _ = server.as_superuser(&format!("DROP DATABASE {} (FORCE)", database.name));
        }
    }
}
