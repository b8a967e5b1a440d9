//! A temporary folder with a configuration, and the `esa` binary to run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value as Json;

pub struct Project {
    folder: tempfile::TempDir,
    /// Stands in for `esa.db`.
    pub postgres: Option<esa_servers::Database>,
}

/// Heads the configuration of a project on PostgreSQL.
const DATABASE: &str = "database = { env = \"DATABASE_URL\" }\n";

/// What a command printed, and its exit status.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that it printed these words, on either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Ran {
        let said = self.stdout.contains(words) || self.stderr.contains(words);
        assert!(said, "no {words:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// A `csv` system called `name` on the folder of that name, which maps `people.csv` to the table
/// `people` with these settings.
pub fn csv_system(name: &str, settings: &str) -> String {
    format!(
        "[systems.{name}]\nadapter = \"csv\"\nallow.dir = {{ path = \"{name}\", write = true }}\n\
         [systems.{name}.tables.people]\n{settings}\n"
    )
}

impl Project {
    /// An empty folder. A test in the module `postgres` also gets a database, behind PgBouncer.
    pub fn empty() -> Project {
        let wanted =
            std::thread::current().name().is_some_and(|test| test.starts_with("postgres::"));
        let postgres = wanted.then(esa_servers::database).flatten();
        Project { folder: tempfile::tempdir().unwrap(), postgres }
    }

    pub fn new(config: &str) -> Project {
        let project = Project::empty();
        project.write("esa.toml", config);
        project
    }

    /// The system `data` of [`csv_system`], with this `data/people.csv`.
    pub fn csv(settings: &str, people: impl AsRef<[u8]>) -> Project {
        let project = Project::new(&csv_system("data", settings));
        project.write("data/people.csv", people);
        project
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let head = if file == "esa.toml" && self.postgres.is_some() { DATABASE } else { "" };
        fs::write(path, [head.as_bytes(), content.as_ref()].concat()).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap().trim_start_matches(DATABASE).to_owned()
    }

    /// Replaces the first `old` in a file, which must have one.
    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "no {old:?} in {text:?}");
        self.write(file, text.replacen(old, new, 1));
    }

    /// `esa` with arguments that are split at spaces. All tests share one compile cache.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_esa"));
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        command.env("ESA_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("esa-cache"));
        command.env_remove("ESA_LOG").env_remove("RUST_BACKTRACE");
        command.envs(self.postgres.iter().map(|database| ("DATABASE_URL", &database.pooled_url)));
        command
    }

    pub fn esa(&self, arguments: &str) -> Ran {
        run(&mut self.command(arguments))
    }

    /// Runs `esa sync` with more arguments, and sums up every run as words such as
    /// `pulled.created=2 conflicts=1`. Counts of zero are left out, so a run at rest gives "".
    #[track_caller]
    pub fn sync_with(&self, arguments: &str) -> String {
        summarise(&self.esa(&format!("sync --json {arguments}")))
    }

    #[track_caller]
    pub fn sync(&self) -> String {
        self.sync_with("")
    }

    /// A connection to `esa.db`, as an application would open it.
    pub fn database(&self) -> Connection {
        Connection::open(self.path("esa.db")).unwrap()
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        match &self.postgres {
            Some(database) => {
                let sql = sql.replace("INTEGER PRIMARY KEY", "serial PRIMARY KEY");
                database.connect().unwrap().run(&sql).unwrap();
            }
            None => self.database().execute_batch(sql).unwrap(),
        }
    }

    /// Each row's values joined by `|`, with `NULL` for null.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        if let Some(database) = &self.postgres {
            let as_sqlite =
                |value| [("t", "1"), ("f", "0")].iter().find(|(t, _)| *t == value).map(|b| b.1);
            let sql = format!("SET DateStyle = ISO; SET TimeZone = UTC; {sql}");
            let rows = database.connect().unwrap().run(&sql).unwrap();
            let values = rows.iter().map(|row| row.split('|').map(|v| as_sqlite(v).unwrap_or(v)));
            return values.map(|values| values.collect::<Vec<_>>().join("|")).collect();
        }
        let database = self.database();
        let mut select = database.prepare(sql).unwrap();
        let width = select.column_count();
        let rows = select.query_map([], |row| {
            let value = |index| match row.get_ref_unwrap(index) {
                ValueRef::Null => "NULL".to_owned(),
                ValueRef::Integer(i) => i.to_string(),
                ValueRef::Real(x) => format!("{x:?}"),
                ValueRef::Text(text) | ValueRef::Blob(text) => {
                    String::from_utf8_lossy(text).into_owned()
                }
            };
            Ok((0..width).map(value).collect::<Vec<_>>().join("|"))
        });
        rows.unwrap().map(Result::unwrap).collect()
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// The counts of `esa sync --json` or `esa undo --json`, which must have finished.
#[track_caller]
pub fn summarise(ran: &Ran) -> String {
    let document = ran.json();
    let runs = document["runs"].as_array().unwrap_or_else(|| panic!("{ran:?}"));
    let is_last = |index: usize| {
        !runs[index + 1..].iter().any(|later| later["system"] == runs[index]["system"])
    };
    let mut words = Vec::new();
    let mut attention = false;
    for name in [
        "pulled.created",
        "pulled.updated",
        "pulled.deleted",
        "pushed.created",
        "pushed.updated",
        "pushed.deleted",
        "conflicts",
        "failed",
        "held_deletes",
        "overruled",
    ] {
        // What waits is counted by every run, and what was written only by the one that wrote it.
        let counted = (0..runs.len()).filter(|index| name.contains('.') || is_last(*index));
        let tables = counted.flat_map(|index| runs[index]["tables"].as_array().unwrap());
        let pointer = format!("/{}", name.replace('.', "/"));
        let sum: u64 = tables.filter_map(|table| table.pointer(&pointer)?.as_u64()).sum();
        if sum > 0 {
            words.push(format!("{name}={sum}"));
            attention |= !name.contains('.') && name != "overruled";
        }
    }
    assert_eq!(ran.code, if attention { 3 } else { 0 }, "\n{}{}", ran.stdout, ran.stderr);
    words.join(" ")
}
