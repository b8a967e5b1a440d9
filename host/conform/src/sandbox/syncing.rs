//! Runs the hostile adapter through the real sync core and store, beside an application's tables.

use anyhow::{Context, Result, ensure};
use esa_model::adapter::Access;
use esa_model::mapping::System;
use esa_model::report::{RunReport, RunStatus};
use esa_model::store::Store;
use esa_store::SqliteStore;
use esa_sync::{Job, Options};
use rusqlite::Connection;

use super::scene::{DATABASE, SYSTEM, Scene, says};

/// Only `people` is ever mapped, and its `salary` never is.
const APPLICATION: &str = "
    CREATE TABLE people (code TEXT PRIMARY KEY DEFAULT (hex(randomblob(8))), name, note, salary);
    INSERT INTO people VALUES ('local-key', 'local-name', 'local-note', 'local-salary');
    CREATE TABLE ledger (entry);
    INSERT INTO ledger VALUES ('local-entry');";

pub const BOTH_FIELDS: &str = "fields = { name = 'name', note = 'note' }";

impl Scene {
    /// Maps the table `people`. `more` are further keys, each after a comma.
    pub fn map(&mut self, direction: &str, more: &str) -> &mut Self {
        let fields =
            if more.contains("fields") { String::new() } else { format!(", {BOTH_FIELDS}") };
        let keys = format!("structure = 'things', direction = '{direction}'{fields}{more}");
        self.set(format!("tables.people = {{ {keys} }}"))
    }

    /// The application's connection.
    pub fn database(&self) -> Result<Connection> {
        let database = Connection::open(self.path(DATABASE))?;
        if !database.table_exists(None, "people")? {
            database.execute_batch(APPLICATION)?;
        }
        Ok(database)
    }

    pub fn query(&self, sql: &str) -> Result<String> {
        Ok(self.database()?.query_row(sql, [], |row| row.get(0))?)
    }

    pub fn sync(&self) -> Result<RunReport> {
        self.sync_as(SYSTEM)
    }

    /// The run as it was stored. Whatever came of it, what is not mapped must be as it was.
    pub fn sync_as(&self, name: &str) -> Result<RunReport> {
        self.database()?;
        let (system, prepared) = (System { name: name.into(), ..self.system()? }, self.prepare()?);
        let store = SqliteStore::open(&self.path(DATABASE), Access::AsGranted)?;
        let run = esa_sync::run(&Job::new(&system, &prepared, &store), &Options::default());
        let id = run.report.id.with_context(|| format!("no run began: {:?}", run.report.error))?;
        let stored = store.run(id)?.context("the run was not stored")?;

        let untouched = self.query(
            "SELECT (SELECT group_concat(entry) FROM ledger) || ' ' || group_concat(salary)
             FROM people",
        )?;
        ensure!(untouched == "local-entry local-salary", "unmapped data became {untouched:?}");
        Ok(stored)
    }

    /// All that the adapter was told in a run that went well, and what its acts found out.
    pub fn overheard(&self, name: &str) -> Result<String> {
        let run = self.sync_as(name)?;
        ensure!(run.status == RunStatus::Ok, "the run ended as {:?}: {:?}", run.status, run.error);
        run.detailed_report.context("the adapter gave no report")
    }

    /// The run fails with an error that holds these words.
    pub fn run_fails(&self, words: &str) -> Result<String> {
        let error = self.sync()?.error.context("the run did not fail")?;
        says(&error, words).map(|()| error)
    }
}
