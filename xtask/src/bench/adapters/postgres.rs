//! A table of a PostgreSQL server with default settings, reached without TLS.

use std::path::Path;

use anyhow::{Context, Result};
use esa_servers::{Client, Durability, Server};

use super::table;
use super::trial::{NOTES, Person, Remote, WHOLE};

struct Table {
    client: Client,
    address: String,
    database: String,
    _server: Server,
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn start(people: &[Person], _: &Path) -> Result<Box<dyn Remote>> {
    let server = Server::start(Durability::Full)?;
    let database = server.database()?;
    let client = database.connect()?;
    client.run(
        "CREATE TABLE people (
            id bigserial PRIMARY KEY, first_name text, last_name text, email text, company text, city text,
            balance numeric(12, 2), visits integer, active boolean, notes text, updated_at timestamptz
        )",
    )?;
    let row = |person: &Person| {
        format!(
            "(DEFAULT, {})",
            person[1..].iter().map(|text| literal(text)).collect::<Vec<_>>().join(", ")
        )
    };
    for some in people.chunks(1000) {
        let rows: Vec<String> = some.iter().map(row).collect();
        client.run(&format!("INSERT INTO people VALUES {}", rows.join(", ")))?;
    }
    client.run("VACUUM ANALYZE")?;
    server.as_superuser("CHECKPOINT")?;
    let address = database.url.split(['@', '/']).nth(3).context("no address")?.to_owned();
    Ok(Box::new(Table { client, address, database: database.name, _server: server }))
}

impl Remote for Table {
    fn settings(&self) -> String {
        let (Table { address, database, .. }, mapping) = (self, table::mapping(""));
        format!(
            r#"adapter = "postgres"
allow.tcp = [{{ address = "{address}" }}]
params = {{ address = "{address}", database = "{database}", user = "esa", password = {{ env = "PASSWORD" }} }}
{mapping}"#
        )
    }

    fn columns(&self) -> &'static [usize] {
        WHOLE
    }

    fn edit(&mut self, people: &[Person], edited: &[usize]) -> Result<()> {
        let update = |index: &usize| {
            let notes = literal(&people[*index][NOTES]);
            format!("UPDATE people SET notes = {notes} WHERE id = {};", index + 1)
        };
        self.client.run(&edited.iter().map(update).collect::<String>()).map(drop)
    }

    fn read(&self) -> Result<Vec<Vec<String>>> {
        let rows = self.client.run(
            r#"SELECT first_name, last_name, email, company, city, balance, visits, active::text, notes,
                      to_char(updated_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')
               FROM people"#,
        )?;
        Ok(rows.iter().map(|row| row.split('|').map(str::to_owned).collect()).collect())
    }
}
