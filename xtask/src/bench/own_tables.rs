//! What the peers have no counterpart for: esa on an application's own PostgreSQL tables.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use esa_servers::{Client, Database, Durability, Server};

use super::empty_folder;
use super::people::{COLUMNS, People};
use crate::tools;

const SYSTEM: &str = r#"
[systems.sheet]
adapter = "csv"
allow.dir = { path = "data", write = true }
"#;
/// `unwatched` is the same table without esa.
const PEOPLE: &str = "
    CREATE TABLE people (
        pk bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id bigint NOT NULL UNIQUE,
        first_name text, last_name text, email text NOT NULL UNIQUE, company text, city text,
        balance numeric(12, 2), visits integer CHECK (visits >= 0), active boolean, notes text,
        updated_at timestamptz
    );
    CREATE TABLE unwatched (LIKE people INCLUDING ALL)";
const RELATED: &str = "
    CREATE TABLE accounts (pk bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text);
    CREATE TABLE contacts (
        pk bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email text, account bigint REFERENCES accounts
    );
    CREATE TABLE plain_accounts (LIKE accounts INCLUDING ALL);
    CREATE TABLE plain_contacts (LIKE contacts INCLUDING ALL, FOREIGN KEY (account) REFERENCES plain_accounts)";
/// The contacts come first, and name their accounts by IDs that the table does not hold.
const RELATED_MAPPINGS: &str = r#"
[systems.sheet.tables.contacts]
direction = "both"
fields = { email = "email", account = { field = "account", table = "accounts" } }

[systems.sheet.tables.accounts]
direction = "both"
fields = { name = "name" }
"#;
/// Of each kind, if there are as many rows.
const STATEMENTS: u64 = 10_000;

/// A row of the table, the rows that it writes, and its seconds with esa and without.
type Measured = (String, u64, [f64; 2]);

pub fn report(esa: &Path, people: &People, runs: usize, folder: &Path) -> Result<()> {
    let (server, folder) = (Server::start(Durability::Full)?, folder.join("own"));
    let mut trials = Vec::new();
    for _ in 0..runs {
        let database = server.database()?;
        let client = database.connect()?;
        let trial = Trial { esa, folder: &folder, server: &server, database, client };
        let mut rows = vec![trial.load(people)?];
        rows.extend(trial.application_writes(people.count)?);
        rows.push(trial.load_related(people.count)?);
        server.as_superuser(&format!("DROP DATABASE {} (FORCE)", trial.database.name))?;
        trials.push(rows);
    }
    println!("\nAn application's own tables in PostgreSQL; wall seconds, median of {runs}\n");
    println!("| Work | With esa | Without | Added to each row |\n| --- | --- | --- | --- |");
    for (row, (name, count, _)) in trials[0].iter().enumerate() {
        let [with, without] = [0, 1].map(|side| {
            let mut seconds: Vec<f64> = trials.iter().map(|trial| trial[row].2[side]).collect();
            seconds.sort_by(f64::total_cmp);
            seconds[runs / 2]
        });
        let added = (with - without) * 1e6 / *count as f64;
        println!("| {name} | {with:.2} | {without:.2} | {added:.0} µs |");
    }
    Ok(())
}

struct Trial<'a> {
    esa: &'a Path,
    folder: &'a Path,
    server: &'a Server,
    database: Database,
    client: Client,
}

impl Trial<'_> {
    /// Nobody pays for the upkeep that earlier work has made due.
    fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.client.run("VACUUM ANALYZE")?;
        self.server.as_superuser("CHECKPOINT")?;
        let started = Instant::now();
        work().map(|()| started.elapsed().as_secs_f64())
    }

    fn time_sql(&self, sql: &str) -> Result<f64> {
        self.time(|| self.client.run(sql).map(drop))
    }

    fn time_sync(&self, tables: &str) -> Result<f64> {
        let config =
            format!("database = \"{}?sslmode=disable\"\n{SYSTEM}{tables}", self.database.url);
        fs::write(self.folder.join("esa.toml"), config)?;
        let mut sync = Command::new(self.esa);
        self.time(|| tools::run(sync.arg("sync").current_dir(self.folder).stdout(Stdio::null())))
    }

    /// Without esa, the server copies the same rows from one table to the other.
    fn load(&self, people: &People) -> Result<Measured> {
        empty_folder(self.folder)?;
        empty_folder(&self.folder.join("data"))?;
        fs::hard_link(&people.path, self.folder.join("data/people.csv"))?;
        self.client.run(PEOPLE)?;
        let with = self.time_sync(&mapping("people", COLUMNS))?;
        people.verify_on(&self.client)?;
        let without = self
            .time_sql(&format!("INSERT INTO unwatched ({COLUMNS}) SELECT {COLUMNS} FROM people"))?;
        Ok((
            format!("Load of {} records into a table with three indexes", people.count),
            people.count,
            [with, without],
        ))
    }

    /// One record in ten is an account, and the others are contacts that refer to them in no order.
    fn load_related(&self, records: u64) -> Result<Measured> {
        let accounts = (records / 10).max(1);
        let contacts = records - accounts;
        empty_folder(&self.folder.join("data"))?;
        let write = |name: &str, header: &str, count, line: &dyn Fn(u64) -> String| {
            let mut file = BufWriter::new(File::create(self.folder.join("data").join(name))?);
            writeln!(file, "{header}")?;
            (0..count).try_for_each(|n| writeln!(file, "{}", line(n)))?;
            file.flush()
        };
        write("accounts.csv", "id,name", accounts, &|n| format!("A{n},Account {n}"))?;
        write("contacts.csv", "id,email,account", contacts, &|n| {
            format!("C{n},user{n}@example.com,A{}", n * 7919 % accounts)
        })?;
        self.client.run(RELATED)?;
        let with = self.time_sync(RELATED_MAPPINGS)?;
        let found = self.client.run(&format!(
            "SELECT (SELECT count(*) FROM accounts), (SELECT count(*) FROM contacts), count(DISTINCT n)
             FROM generate_series(0::bigint, {contacts} - 1) AS n
             JOIN contacts ON email = 'user' || n || '@example.com'
             JOIN accounts ON accounts.pk = account AND name = 'Account ' || n * 7919 % {accounts}"
        ))?;
        let expected = format!("{accounts}|{contacts}|{contacts}");
        ensure!(found == [&*expected], "expected {expected} related rows, and found {found:?}");
        let without = self.time_sql(
            "INSERT INTO plain_accounts OVERRIDING SYSTEM VALUE TABLE accounts;
             INSERT INTO plain_contacts OVERRIDING SYSTEM VALUE TABLE contacts",
        )?;
        let name =
            format!("Load of {accounts} accounts, and {contacts} contacts that refer to them");
        Ok((name, records, [with, without]))
    }

    /// The single statements share a transaction, or waiting for the disk would hide the triggers.
    fn application_writes(&self, records: u64) -> Result<Vec<Measured>> {
        let singles = STATEMENTS.min(records);
        let mut rows = Vec::new();
        for (kind, statement) in [
            ("inserts", "INSERT INTO $table (id, email) VALUES (-$n, 'new$n')"),
            ("updates", "UPDATE $table SET visits = visits + 1 WHERE id = $n"),
            ("deletes", "DELETE FROM $table WHERE id = -$n"),
        ] {
            let seconds = self.with_and_without(singles, |table| {
                let statement = statement.replace("$table", table);
                self.client.run("BEGIN")?;
                for n in 1..=singles {
                    self.client.run(&statement.replace("$n", &n.to_string()))?;
                }
                self.client.run("COMMIT").map(drop)
            })?;
            rows.push((format!("{singles} {kind} of one row"), singles, seconds));
        }
        let seconds = self.with_and_without(records, |table| {
            self.client.run(&format!("UPDATE {table} SET visits = visits + 1")).map(drop)
        })?;
        rows.push((format!("One update of {records} rows"), records, seconds));
        Ok(rows)
    }

    /// Times `write` on both tables, and checks that the triggers saw each of its `count` rows.
    fn with_and_without(&self, count: u64, write: impl Fn(&str) -> Result<()>) -> Result<[f64; 2]> {
        let captured = || {
            let sql =
                "SELECT (SELECT count(*) FROM esa_queue_1) + (SELECT count(*) FROM esa_moves_1)";
            anyhow::Ok(self.client.run(sql)?.concat().parse::<u64>()?)
        };
        let before = captured()?;
        let seconds = [self.time(|| write("people"))?, self.time(|| write("unwatched"))?];
        let added = captured()? - before;
        ensure!(added == count, "the triggers saw {added} of {count} rows");
        Ok(seconds)
    }
}

/// A two-way mapping of each of these columns to the field of its name.
fn mapping(table: &str, columns: &str) -> String {
    let fields = columns.split(',').map(|name| format!("fields.{name} = \"{name}\"\n"));
    format!("[systems.sheet.tables.{table}]\ndirection = \"both\"\n{}", fields.collect::<String>())
}
