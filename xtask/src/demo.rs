//! Shows a pull, an edit on each side, a merge and a conflict, on a copy of `examples/contacts`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rusqlite::Connection;

use crate::tools;

const FILE: &str = "data/contacts.csv";

struct Demo<'a> {
    esa: &'a Path,
    folder: PathBuf,
}

pub fn run(esa: &Path) -> Result<()> {
    let demo = Demo { esa, folder: tools::target()?.join("demo") };
    if demo.folder.exists() {
        fs::remove_dir_all(&demo.folder)?;
    }
    fs::create_dir_all(demo.folder.join("data"))?;
    for file in ["esa.toml", FILE] {
        fs::copy(tools::root().join("examples/contacts").join(file), demo.folder.join(file))?;
    }

    println!("\n1. The first sync creates the table and pulls the file into it.");
    demo.esa("sync", 0)?;
    demo.show("2,\"Sample & Sons, Ltd\",Osaka,0.00")?;

    println!("\n2. An edit on each side reaches the other.");
    demo.sql("UPDATE contacts SET balance = '99.95' WHERE id = 1")?;
    demo.edit("Osaka", "Kyoto")?;
    demo.esa("sync", 0)?;
    demo.show("Lisbon,99.95")?;

    println!("\n3. Edits to different fields of one record merge.");
    demo.sql("UPDATE contacts SET balance = '0.00' WHERE id = 3")?;
    demo.edit("Nairobi", "Mombasa")?;
    demo.esa("sync", 0)?;
    demo.show("Mombasa,0.00")?;

    println!("\n4. Edits to the same field are a conflict. Both versions wait for a decision.");
    demo.sql("UPDATE contacts SET city = 'Porto' WHERE id = 1")?;
    demo.edit("Lisbon", "Faro")?;
    demo.esa("sync", 3)?;
    demo.esa("conflicts", 0)?;
    demo.esa("conflicts resolve --all --keep local", 0)?;
    demo.esa("sync", 0)?;
    demo.show("Porto,99.95")?;

    println!("\n5. A sync after a sync writes nothing.");
    demo.esa("sync", 0)?;
    println!("\nTo go on from here, run {} in {}", esa.display(), demo.folder.display());
    Ok(())
}

impl Demo<'_> {
    fn esa(&self, arguments: &str, expected: i32) -> Result<()> {
        println!("\n$ esa {arguments}");
        let status =
            Command::new(self.esa).args(arguments.split(' ')).current_dir(&self.folder).status()?;
        ensure!(status.code() == Some(expected), "`esa {arguments}` ended with {status}");
        Ok(())
    }

    fn sql(&self, statement: &str) -> Result<()> {
        println!("   in the table: {statement}");
        Ok(Connection::open(self.folder.join("app.db"))?.execute_batch(statement)?)
    }

    fn edit(&self, old: &str, new: &str) -> Result<()> {
        println!("   in the file:  {old} becomes {new}");
        let file = self.folder.join(FILE);
        Ok(fs::write(&file, fs::read_to_string(&file)?.replace(old, new))?)
    }

    /// Prints both sides, which have to agree and to hold `expected`.
    fn show(&self, expected: &str) -> Result<()> {
        let database = Connection::open(self.folder.join("app.db"))?;
        let mut select = database
            .prepare("SELECT concat_ws('|', id, company, city, balance, since) FROM contacts")?;
        let rows: Vec<String> =
            select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let file = fs::read_to_string(self.folder.join(FILE))?;
        println!("\n   {:<50}{FILE}", "the table contacts");
        for (row, line) in rows.iter().zip(file.lines().skip(1)) {
            println!("   {row:<50}{line}");
            ensure!(row.replace('|', ",") == line.replace('"', ""), "the two sides differ");
        }
        ensure!(
            rows.len() + 1 == file.lines().count() && file.contains(expected),
            "the file lacks {expected}"
        );
        Ok(())
    }
}
