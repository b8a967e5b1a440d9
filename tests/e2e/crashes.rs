//! The real binary, killed, starved of disk and run twice at once, beside a busy application.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::harness::{Project, run};

const FILE: &str = "data/people.csv";
const SETTINGS: &str = "direction = \"both\"\ndeletes = \"propagate\"\nmax_deletes = 100000";
const KILLS: u32 = 200;

/// What each side has written. The application owns the column `ours` and the file's editor owns
/// `theirs`. Both leave alone the people that the other deletes, so no edit conflicts with another.
#[derive(Default)]
pub struct Ledger {
    ours: BTreeMap<String, Option<String>>,
    theirs: BTreeMap<String, Option<String>>,
    serial: u32,
}

/// The people at the start. The first two thirds are edited, and the rest are there to be deleted.
const PEOPLE: u32 = 600;
const EDITED: u32 = 400;
const DELETED_IN_FILE: u32 = 500;

impl Ledger {
    pub fn start() -> (Project, Ledger) {
        let (mut ledger, mut text) = (Ledger::default(), "id,name,ours,theirs\n".to_owned());
        for number in 0..PEOPLE {
            text += &format!("k{number},p{number},0,0\n");
            ledger.ours.insert(format!("p{number}"), Some("0".into()));
        }
        ledger.theirs = ledger.ours.clone();
        (Project::csv(SETTINGS, text), ledger)
    }

    fn next(&mut self) -> String {
        self.serial += 1;
        format!("v{}", self.serial)
    }

    fn add(&mut self, name: &str) {
        self.ours.insert(name.to_owned(), Some("0".into()));
        self.theirs.insert(name.to_owned(), Some("0".into()));
    }

    /// One statement of the application, which must not fail. It has none before its table exists.
    fn write_table(&mut self, database: &Connection, rng: &mut fastrand::Rng) {
        if is_loaded(database) {
            database.execute(&self.statement(rng), []).unwrap();
        }
    }

    /// What the application does next, which counts as done.
    pub fn statement(&mut self, rng: &mut fastrand::Rng) -> String {
        let value = self.next();
        match rng.u8(..20) {
            0..3 => {
                self.add(&value);
                format!("INSERT INTO people (name, ours, theirs) VALUES ('{value}', '0', '0')")
            }
            3 => {
                let name = format!("p{}", rng.u32(DELETED_IN_FILE..PEOPLE));
                self.ours.insert(name.clone(), None);
                format!("DELETE FROM people WHERE name = '{name}'")
            }
            _ => {
                let name = format!("p{}", rng.u32(..EDITED));
                self.ours.insert(name.clone(), Some(value.clone()));
                format!("UPDATE people SET ours = '{value}' WHERE name = '{name}'")
            }
        }
    }

    pub fn write_file(&mut self, project: &Project, rng: &mut fastrand::Rng) {
        let (added, value) = (self.next(), self.next());
        let edited = format!("p{}", rng.u32(..EDITED));
        let deleted = format!("p{}", rng.u32(EDITED..DELETED_IN_FILE));
        let mut text = String::new();
        for line in project.read(FILE).lines() {
            let mut cells: Vec<&str> = line.split(',').collect();
            if cells[1] == edited {
                cells[3] = &value;
            }
            if cells[1] != deleted {
                text += &(cells.join(",") + "\n");
            }
        }
        // Some get their key from the adapter.
        let key = if rng.bool() { format!("k{added}") } else { String::new() };
        project.write(FILE, format!("{text}{key},{added},0,0\n"));
        self.add(&added);
        self.theirs.extend([(edited, Some(value)), (deleted, None)]);
    }

    /// After one more sync both sides hold exactly what was written, and the next writes nothing.
    #[track_caller]
    pub fn check(&self, project: &Project) {
        project.esa("sync").exits(0);
        assert_eq!(project.sync(), "");
        let person = |(name, ours): (&String, &Option<String>)| {
            Some(format!("{name},{},{}", ours.as_ref()?, self.theirs[name].as_ref()?))
        };
        let mut expected: Vec<String> = self.ours.iter().filter_map(person).collect();
        let mut table =
            project.rows("SELECT id || ',' || name || ',' || ours || ',' || theirs FROM people");
        let mut file: Vec<String> = project.read(FILE).lines().skip(1).map(str::to_owned).collect();
        table.sort();
        file.sort();
        assert_same(&table, &file);
        let mut people: Vec<String> =
            file.iter().map(|line| line.split_once(',').unwrap().1.to_owned()).collect();
        people.sort();
        expected.sort();
        assert_same(&people, &expected);
        if project.postgres.is_none() {
            assert_eq!(project.rows("PRAGMA integrity_check"), ["ok"]);
        }
        assert_eq!(std::fs::read_dir(project.path("data")).unwrap().count(), 1);
    }
}

#[track_caller]
fn assert_same(left: &[String], right: &[String]) {
    let difference = left.iter().zip(right).find(|(left, right)| left != right);
    assert_eq!((difference, left.len()), (None, right.len()));
}

pub fn spawn_sync(project: &Project) -> Child {
    project.command("sync").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The application's connection. Like most drivers, rusqlite waits five seconds for a lock.
fn application(project: &Project) -> Connection {
    let database = project.database();
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").unwrap();
    database
}

fn finds(database: &Connection, sql: &str) -> bool {
    database.prepare(sql).unwrap().exists([]).unwrap()
}

fn is_loaded(database: &Connection) -> bool {
    finds(database, "SELECT 1 FROM sqlite_schema WHERE name = 'people'")
}

fn runs_begun(database: &Connection) -> i64 {
    database.query_row("SELECT count(*) FROM esa_runs", [], |row| row.get(0)).unwrap_or(0)
}

/// Starts a sync, and waits until its run has begun or it has exited.
fn begin_sync(project: &Project, database: &Connection) -> Child {
    let (before, mut sync) = (runs_begun(database), spawn_sync(project));
    while runs_begun(database) == before && sync.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_micros(500));
    }
    sync
}

#[test]
fn two_hundred_kills_at_random_instants_lose_nothing_and_double_nothing() {
    let seed = fastrand::u64(..);
    println!("seed {seed}");
    let (mut rng, mut kills) = (fastrand::Rng::with_seed(seed), 0);
    // It follows how long a run takes on this machine, so that kills fall all over one.
    let mut span = Duration::from_millis(30);
    let (mut in_a_load, mut in_a_write) = (0, 0);
    while kills < KILLS {
        let (project, mut ledger) = Ledger::start();
        let (database, goal) = (application(&project), kills + KILLS / 8);
        while kills < goal {
            ledger.write_file(&project, &mut rng);
            let mut sync = begin_sync(&project, &database);
            let share = if is_loaded(&database) { 1.0 } else { 0.6 };
            let deadline = Instant::now() + span.mul_f64(share * rng.f64());
            while let Some(left) = deadline.checked_duration_since(Instant::now()) {
                ledger.write_table(&database, &mut rng);
                std::thread::sleep(left.min(span / 6));
            }
            sync.kill().unwrap();
            let output = sync.wait_with_output().unwrap();
            if output.status.signal().is_some() {
                (kills, span) = (kills + 1, span.mul_f64(1.05));
                in_a_load += u32::from(!is_loaded(&database));
                in_a_write +=
                    u32::from(finds(&database, "SELECT 1 FROM esa_notes WHERE journalled"));
            } else {
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                span = span.mul_f64(0.8);
            }
        }
        ledger.check(&project);
    }
    println!("{in_a_load} kills in a first load, {in_a_write} with writes open");
    assert!(in_a_load > 0 && in_a_write > 0);
}

/// `esa sync`, unable to make any file larger than this many blocks of 512 bytes.
fn sync_within(project: &Project, blocks: u32) -> Command {
    let (esa, mut shell) = (project.command(""), Command::new("sh"));
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" sync");
    shell.arg("-c").arg(script).arg(esa.get_program()).current_dir(project.path(""));
    shell.envs(esa.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

#[test]
fn a_full_disk_at_any_point_fails_the_run_and_loses_nothing_once_space_is_freed() {
    // So that the adapter is compiled and cached without a limit.
    Project::csv(SETTINGS, "id\n1\n").sync();
    let (mut rng, (project, mut ledger)) = (fastrand::Rng::with_seed(7), Ledger::start());
    // The first round is the first load. The write-ahead log starts empty in each run, so a rising
    // limit strikes later and later in it.
    for round in 0..2 {
        let mut failures = 0;
        for blocks in (8..).step_by(24) {
            ledger.write_file(&project, &mut rng);
            if round > 0 {
                let database = application(&project);
                (0..10).for_each(|_| ledger.write_table(&database, &mut rng));
            }
            let ran = run(&mut sync_within(&project, blocks));
            if ran.code == 0 {
                break;
            }
            ran.exits(1);
            failures += 1;
        }
        assert!(failures > 5, "only {failures} runs met the limit");
        ledger.check(&project);
    }
}

#[test]
fn two_syncs_that_start_at_once_take_turns() {
    let (mut rng, (project, mut ledger)) = (fastrand::Rng::with_seed(7), Ledger::start());
    for _ in 0..4 {
        for sync in [spawn_sync(&project), spawn_sync(&project)] {
            let output = sync.wait_with_output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        ledger.write_file(&project, &mut rng);
        let database = application(&project);
        (0..40).for_each(|_| ledger.write_table(&database, &mut rng));
    }
    ledger.check(&project);
}

#[test]
fn a_killed_run_does_not_make_the_next_wait() {
    let project = Project::new(
        "[systems.slow]\nadapter = \"slow.wasm\"\nparams.act = [\"sleep\"]\n\
         [systems.slow.tables.things]\ndirection = \"pull\"\n",
    );
    project.write("slow.wasm", esa_builtin::HOSTILE);
    let mut sync = begin_sync(&project, &application(&project));
    sync.kill().unwrap();
    assert!(sync.wait().unwrap().signal().is_some());
    project.edit("esa.toml", "params.act = [\"sleep\"]\n", "");
    let next = project.esa("sync").exits(0);
    assert!(!next.stderr.to_lowercase().contains("wait"), "{}", next.stderr);
    project.esa("runs 1").says("the run was interrupted");
}

#[test]
fn neither_a_busy_application_nor_the_sync_sees_a_locked_database() {
    let (mut rng, (project, mut ledger)) = (fastrand::Rng::with_seed(7), Ledger::start());
    project.sync();
    // A long read holds up nobody either.
    let reader = project.database();
    reader.execute_batch("BEGIN; CREATE TEMP TABLE copy AS SELECT * FROM people").unwrap();
    let database = project.database();
    let codes = std::thread::scope(|scope| {
        let syncs = scope.spawn(|| {
            ["sync", "sync --full", "sync --dry-run", "sync"].map(|words| project.esa(words))
        });
        while !syncs.is_finished() {
            database.execute_batch("BEGIN IMMEDIATE").unwrap();
            ledger.write_table(&database, &mut rng);
            std::thread::sleep(Duration::from_millis(1));
            database.execute_batch("COMMIT").unwrap();
            std::thread::sleep(Duration::from_millis(4));
        }
        syncs.join().unwrap()
    });
    codes.into_iter().for_each(|ran| drop(ran.exits(0)));
    ledger.check(&project);
}
