//! The binary killed, its server crashed under it, and two runs at once, beside a busy application.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use crate::crashes::{Ledger, spawn_sync};

const KILLS: u32 = 40;
const RESTARTS: u32 = 4;

#[test]
fn kills_and_server_crashes_at_random_instants_lose_nothing_and_double_nothing() {
    let Some(server) = esa_servers::own() else { return };
    let seed = fastrand::u64(..);
    println!("seed {seed}");
    let (mut rng, (mut project, mut ledger)) = (fastrand::Rng::with_seed(seed), Ledger::start());
    // Not through the pooler, which stays away from a server for a while once it has failed.
    let database = server.database().unwrap();
    project.postgres =
        Some(esa_servers::Database { pooled_url: database.url.clone(), ..database.clone() });
    // It follows how long a run takes on this machine, so that the blows fall all over one.
    let mut span = Duration::from_millis(50);
    let (mut kills, mut restarts) = (0, 0);
    while kills < KILLS || restarts < RESTARTS {
        ledger.write_file(&project, &mut rng);
        let application = database.connect().unwrap();
        let begun =
            || application.run("SELECT max(id) FROM esa_runs").unwrap_or(vec!["NULL".into()]);
        let (before, mut sync) = (begun(), spawn_sync(&project));
        while begun() == before && sync.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(2));
        }
        let deadline = Instant::now() + span.mul_f64(rng.f64());
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if application.run("SELECT FROM people LIMIT 0").is_ok() {
                application.run(&ledger.statement(&mut rng)).unwrap();
            }
            std::thread::sleep(left.min(span / 6));
        }
        let crashes = restarts * KILLS < kills * RESTARTS;
        if crashes {
            server.restart().unwrap()
        } else {
            sync.kill().unwrap()
        }
        let output = sync.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!said.to_lowercase().contains("waiting"), "{said}");
        if output.status.success() {
            span = span.mul_f64(0.8);
        } else {
            assert!(
                output.status.signal().is_some() || (crashes && output.status.code() == Some(1)),
                "{said}"
            );
            *(if crashes { &mut restarts } else { &mut kills }) += 1;
            span = span.mul_f64(1.12);
        }
    }
    ledger.check(&project);
}

#[test]
fn behind_a_pooler_runs_take_turns_and_strand_no_lock() {
    let (mut rng, (project, mut ledger)) = (fastrand::Rng::with_seed(7), Ledger::start());
    let Some(database) = &project.postgres else { return };
    let application = database.connect().unwrap();
    for round in 0..3 {
        let mut syncs = [spawn_sync(&project), spawn_sync(&project)];
        while round > 0 && syncs.iter_mut().any(|sync| sync.try_wait().unwrap().is_none()) {
            application.run(&ledger.statement(&mut rng)).unwrap();
            std::thread::sleep(Duration::from_millis(10));
        }
        for output in syncs.map(|sync| sync.wait_with_output().unwrap()) {
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        ledger.write_file(&project, &mut rng);
    }
    ledger.check(&project);
    assert_eq!(project.rows("SELECT name FROM esa_leases WHERE holder IS NOT NULL"), [""; 0]);
}
