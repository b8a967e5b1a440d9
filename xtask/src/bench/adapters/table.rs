//! esa as a tool, and the SQLite table that it shares with dlt.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rusqlite::{Connection, params_from_iter};

use super::trial::{Change, EMAIL, NOTES, Remote, Tool, column};

pub const DATABASE: &str = "people.db";

pub struct Esa(pub PathBuf);

/// The rest of a system's settings: its one mapping, with these lines.
pub fn mapping(lines: &str) -> String {
    format!("[systems.remote.tables.people]\ndirection = \"both\"\n{lines}\n")
}

/// The lines of a mapping that give these columns these fields.
pub fn fields(columns: &[usize], names: impl IntoIterator<Item = &'static str>) -> String {
    let line = |(index, name): (&usize, _)| format!("fields.{} = \"{name}\"\n", column(*index));
    columns.iter().zip(names).map(line).collect()
}

/// `spell` may give other SQL for a column than its name.
pub fn read(folder: &Path, columns: &[usize], spell: fn(&str) -> &str) -> Result<Vec<Vec<String>>> {
    let values = columns.iter().map(|index| match column(*index) {
        "active" => "CASE active WHEN 1 THEN 'true' WHEN 0 THEN 'false' END".to_owned(),
        name => format!("CAST({} AS TEXT)", spell(name)),
    });
    let connection = Connection::open(folder.join(DATABASE))?;
    let sql = format!("SELECT {} FROM people", values.collect::<Vec<_>>().join(", "));
    let mut select = connection.prepare(&sql)?;
    let rows = select.query_map([], |row| (0..columns.len()).map(|at| row.get(at)).collect())?;
    Ok(rows.collect::<Result<_, _>>()?)
}

impl Esa {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.0);
        command.args(arguments).env("PASSWORD", esa_servers::PASSWORD);
        command
    }
}

impl Tool for Esa {
    fn name(&self) -> &'static str {
        "esa"
    }

    /// With the usual overlap, records that are seconds old would all count as changed.
    fn prepare(&self, remote: &dyn Remote, folder: &Path) -> Result<Command> {
        let system = remote.settings();
        let config =
            format!("database = \"{DATABASE}\"\n[systems.remote]\noverlap = \"1s\"\n{system}");
        fs::write(folder.join("esa.toml"), config)?;
        Ok(self.command(&["inspect", "remote"]))
    }

    fn sync(&self, _: &dyn Remote, _: &Path) -> Command {
        self.command(&["sync"])
    }

    fn read(&self, columns: &[usize], folder: &Path) -> Result<Vec<Vec<String>>> {
        read(folder, columns, |name| name)
    }

    fn edit(&self, Change { columns, edited, added }: &Change, folder: &Path) -> Result<bool> {
        let mut connection = Connection::open(folder.join(DATABASE))?;
        let transaction = connection.transaction()?;
        let mut select = transaction.prepare("SELECT email, _id FROM people")?;
        let keys = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let keys: HashMap<String, i64> = keys.collect::<Result<_, _>>()?;
        drop(select);
        for person in edited {
            let values = (&person[NOTES], keys.get(&person[EMAIL]));
            transaction.execute("UPDATE people SET notes = ? WHERE _id = ?", values)?;
        }
        let names: Vec<&str> = columns.iter().map(|index| column(*index)).collect();
        let places: Vec<&str> =
            names.iter().map(|name| if *name == "active" { "? = 'true'" } else { "?" }).collect();
        let insert =
            format!("INSERT INTO people ({}) VALUES ({})", names.join(", "), places.join(", "));
        for person in *added {
            transaction
                .execute(&insert, params_from_iter(columns.iter().map(|index| &person[*index])))?;
        }
        transaction.commit()?;
        Ok(true)
    }
}
