//! Tests of the adapter as the host calls it, on files in a temporary folder. Budgets are small in
//! tests, so a file of a few megabytes takes every path that a large one does.

mod keys;
mod random;
mod reading;
mod saves;
mod writing;

use std::fs;
use std::path::PathBuf;

use esa_sdk::testing::{self, Listed};
use esa_sdk::{
    Adapter, Checkpoint, Error, NewRecord, ParameterValue, Query, Record, Result, Revision,
    Session, Values,
};
use tempfile::TempDir;

use crate::Csv;

/// The structure that most tests use.
const T: &str = "t";

struct Folder {
    path: TempDir,
    csv: Csv,
}

impl Folder {
    /// A folder with `t.csv`, no parameters and no state.
    fn with(content: impl AsRef<[u8]>) -> Folder {
        let path = TempDir::new().unwrap();
        testing::with_host(|host| *host = Default::default());
        testing::set_folder(path.path());
        let folder = Folder { path, csv: testing::start().unwrap() };
        folder.save(content);
        folder
    }

    fn set(self, name: &str, value: impl Into<ParameterValue>) -> Folder {
        testing::set_parameter(name, value);
        self
    }

    fn files(self, json: &str) -> Folder {
        self.set("files", ParameterValue::Table(json.into()))
    }

    fn file(&self) -> PathBuf {
        self.path.path().join("t.csv")
    }

    fn save(&self, content: impl AsRef<[u8]>) {
        fs::write(self.file(), content).unwrap();
    }

    /// Saves so that neither the size nor the modification time shows it.
    fn save_unseen(&self, old: &str, new: &str) {
        assert_eq!(old.len(), new.len());
        let time = fs::metadata(self.file()).unwrap().modified().unwrap();
        self.save(self.text().replacen(old, new, 1));
        fs::File::options().write(true).open(self.file()).unwrap().set_modified(time).unwrap();
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.file()).unwrap()
    }

    fn text(&self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path.path()).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn next_cycle(&mut self, dry_run: bool) {
        self.csv.end_sync().unwrap();
        self.csv.start_sync(&Session { system: "test".into(), dry_run }).unwrap();
    }

    fn query(&mut self) -> Result<Query> {
        let fields = self.csv.fields(T, "en")?.into_iter().map(|field| field.name).collect();
        Ok(Query { fields, ..Query::all(T) })
    }

    fn try_list(&mut self, last: Option<&Listed>) -> Result<Listed> {
        let checkpoint = last.map(|last| match last.end.checkpoint.clone().unwrap() {
            Checkpoint::Content(text) | Checkpoint::Position(text) => text,
        });
        let query = Query { checkpoint, ..self.query()? };
        testing::list(&mut self.csv, &query)
    }

    fn list(&mut self) -> Listed {
        self.try_list(None).unwrap()
    }

    /// Why the file cannot be listed.
    fn refusal(&mut self) -> String {
        match self.try_list(None) {
            Err(Error::ConfigurationInvalid(message)) => message,
            other => panic!("not refused: {other:?}"),
        }
    }

    fn create(&mut self, cells: &[(&str, &str)]) -> String {
        let values = values(cells);
        let id = patiently(|| self.csv.choose_id(T, &values)).unwrap();
        token(self.csv.create(T, NewRecord { id, values, ..NewRecord::default() }))
    }

    fn update(&mut self, id: &str, cells: &[(&str, &str)]) -> String {
        token(self.csv.update(T, id, &Revision::UNKNOWN, values(cells)))
    }

    fn delete(&mut self, id: &str) -> String {
        token(self.csv.delete(T, id, &Revision::UNKNOWN))
    }

    fn settle(&mut self, token: &str) -> Result<Record> {
        loop {
            match self.csv.check_delayed(T, token) {
                Err(Error::Delayed(delay)) => assert_eq!(delay.token, token),
                result => return result,
            }
        }
    }

    fn settle_all(&mut self, tokens: &[String]) -> Vec<Record> {
        tokens.iter().map(|token| self.settle(token).unwrap()).collect()
    }
}

/// Repeats a call as the host does, but without a bound.
fn patiently<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(Error::TryAgain(_)) => {}
            answer => return answer,
        }
    }
}

fn values(cells: &[(&str, &str)]) -> Values {
    cells.iter().copied().collect()
}

fn token<T: std::fmt::Debug>(answer: Result<T>) -> String {
    match answer {
        Err(Error::Delayed(delay)) => delay.token,
        other => panic!("not delayed: {other:?}"),
    }
}

/// The message of a failed record.
fn failure<T: std::fmt::Debug>(answer: Result<T>) -> String {
    match answer {
        Err(Error::RecordFailed(problem)) => problem.message,
        other => panic!("no failed record: {other:?}"),
    }
}

/// Each record's values, with `∅` for null.
fn table(listed: &Listed) -> Vec<Vec<&str>> {
    listed.records.iter().map(cells).collect()
}

fn cells(record: &Record) -> Vec<&str> {
    record.values.iter().map(|(_, value)| value.as_text().unwrap_or("∅")).collect()
}

fn ids(listed: &Listed) -> Vec<&str> {
    listed.records.iter().map(|record| record.id.as_str()).collect()
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

/// A file of many blocks, with the IDs 1 to `count`.
fn long_file(count: usize) -> String {
    let row = |id| format!("{id},\"note {id}, which\nruns over two lines\"\n");
    ["id,note\n".to_owned()].into_iter().chain((1..=count).map(row)).collect()
}

fn utf_16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}
