//! The benchmark's records: eleven fields of made-up contact data, the same for every run.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rusqlite::Connection;

pub const COLUMNS: &str =
    "id,first_name,last_name,email,company,city,balance,visits,active,notes,updated_at";
const NAMES: [&str; 10] =
    ["Alder", "Björk", "Cèdre", "Dahlia", "Érable", "Fern", "Ginkgo", "Hazel", "Ipê", "O'Hia"];
const CITIES: [&str; 8] =
    ["Lisbon", "São Paulo", "Zürich", "Osaka", "Nairobi", "Austin", "Kraków", "New York"];
pub const WORDS: [&str; 12] = [
    "renewal", "invoice", "called", "asked", "about", "pricing", "support", "ticket", "follow",
    "next", "quarter", "contract",
];

pub struct People {
    pub path: PathBuf,
    pub count: u64,
    /// Every so many records has a later edit; none if zero.
    changed_every: u64,
}

impl People {
    pub fn write(path: PathBuf, count: u64, changed_every: u64) -> Result<People> {
        let people = People { path, count, changed_every };
        let mut file = BufWriter::new(File::create(&people.path)?);
        writeln!(file, "{COLUMNS}")?;
        for mut record in people.records() {
            record[4] = format!("\"{}\"", record[4]);
            writeln!(file, "{}", record.join(","))?;
        }
        file.flush()?;
        Ok(people)
    }

    fn records(&self) -> impl Iterator<Item = [String; 11]> {
        records(self.count, self.changed_every)
    }

    /// Compares every value of the table `people` with the records. Unless `exact`, a decimal may have
    /// become a float and a timestamp may be spelled another way.
    pub fn verify(&self, database: &Path, exact: bool) -> Result<()> {
        let (balance, updated_at) = match exact {
            true => ("balance", "updated_at"),
            false => {
                ("printf('%.2f', balance)", "replace(substr(updated_at, 1, 19), ' ', 'T') || 'Z'")
            }
        };
        let active = "iif(active IN (1, '1', 'true'), 'true', 'false')";
        let sql = format!(
            "SELECT concat_ws('|', id, first_name, last_name, email, company, city, {balance}, visits, {active}, notes, {updated_at})
             FROM people ORDER BY {}",
            if exact { "_id" } else { "id" }
        );
        let connection = Connection::open(database)?;
        let mut select = connection.prepare(&sql)?;
        let mut rows = select.query_map([], |row| row.get::<_, String>(0))?;
        for record in self.records() {
            let (row, record) = (rows.next().transpose()?, record.join("|"));
            ensure!(row.as_ref() == Some(&record), "expected {record}, and found {row:?}");
        }
        ensure!(rows.next().is_none(), "the table has too many rows");
        Ok(())
    }

    /// The same for PostgreSQL, where a decimal may have gained zeros and a timestamp lost its zone.
    pub fn verify_on(&self, server: &esa_servers::Client) -> Result<()> {
        server.run(
            r#"BEGIN; SET LOCAL TimeZone = UTC; DECLARE found CURSOR FOR
               SELECT id, first_name, last_name, email, company, city, round(balance::numeric, 2), visits,
                      active::text, notes, to_char(updated_at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"')
               FROM people ORDER BY id"#,
        )?;
        let mut records = self.records().map(|record| record.join("|"));
        while let rows @ [_, ..] = server.run("FETCH 5000 FROM found")?.as_slice() {
            for row in rows {
                let record = records.next();
                ensure!(record.as_ref() == Some(row), "expected {record:?}, and found {row}");
            }
        }
        ensure!(records.next().is_none(), "the table has too few rows");
        server.run("COMMIT").map(drop)
    }
}

/// Every so many records has a later edit; none if `changed_every` is zero.
pub fn records(count: u64, changed_every: u64) -> impl Iterator<Item = [String; 11]> {
    let mut random = fastrand::Rng::with_seed(7);
    (1..=count).map(move |id| {
        let changed = id.checked_rem(changed_every) == Some(0);
        let (words, cents, visits, active) =
            (random.usize(2..10), random.u32(..10_000_000), random.u32(..5000), random.bool());
        let mut pick = |from: &[&'static str]| from[random.usize(..from.len())];
        // One second apart, in months of 28 days; an edit is a year later.
        let (day, second) = (id / 86_400 % 336, id % 86_400);
        let date = format!("{}-{:02}-{:02}", 2026 + u32::from(changed), day / 28 + 1, day % 28 + 1);
        [
            id.to_string(),
            pick(&NAMES).to_owned(),
            pick(&NAMES).to_owned(),
            format!("user{id}@example.com"),
            format!("{}, {} & Co", pick(&NAMES), pick(&NAMES)),
            pick(&CITIES).to_owned(),
            format!("{}.{:02}", cents / 100, cents % 100),
            (visits + u32::from(changed)).to_string(),
            active.to_string(),
            (0..words).map(|_| pick(&WORDS)).collect::<Vec<_>>().join(" "),
            format!("{date}T{:02}:{:02}:{:02}Z", second / 3600, second / 60 % 60, second % 60),
        ]
    })
}
