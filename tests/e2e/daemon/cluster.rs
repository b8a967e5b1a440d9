//! Several daemons on one PostgreSQL, which they reach directly.

use std::time::Duration;

use esa_servers::{Database, People, Server};

use super::pushing::{assert_agree, insert};
use super::{Served, sheet, until};
use crate::harness::Project;

/// Each blow falls in a batch of this many creates.
const BATCH: usize = 60;

fn on_own_server(mut project: Project, settings: &str) -> Option<(Server, Project)> {
    let (server, config) = (esa_servers::own()?, project.read("esa.toml"));
    let database = server.database().unwrap();
    project.postgres = Some(Database { pooled_url: database.url.clone(), ..database });
    project.write("esa.toml", format!("{settings}\n{config}"));
    Some((server, project))
}

/// Starts a batch, and answers with the daemon that hangs in the middle of it.
fn catch_sender(project: &Project, people: &People, daemons: &[Served], batch: &str) -> usize {
    let starts = || daemons.iter().map(|daemon| daemon.log().matches("run started").count());
    let before: Vec<usize> = starts().collect();
    people.hold_after(5);
    insert(project, batch, BATCH);
    let mut sent = 0;
    until("all that it can send has come", || {
        std::thread::sleep(Duration::from_millis(200));
        let now = people.records().writes.len();
        people.is_holding() && std::mem::replace(&mut sent, now) == now
    });
    starts().zip(before).position(|(now, before)| now > before).unwrap()
}

/// A create that was journalled and never sent waits for a person, who says to send it.
fn settle(served: &Served) {
    while served.rests("api")["last_run"]["status"] != "ok" {
        served.post("/failures/retry", r#"{"all": true}"#);
    }
}

#[test]
fn a_kill_a_pause_and_a_database_restart_lose_nothing_and_double_nothing() {
    let people = People::start(1).unwrap();
    let project = Project::new(&people.system("api", "people", ""));
    let Some((server, project)) = on_own_server(project, "serve.lease = \"3s\"") else { return };
    let mut daemons: Vec<Served> = (0..3).map(|_| Served::start(&project)).collect();
    daemons[0].rests("api");

    let killed = catch_sender(&project, &people, &daemons, "killed");
    let watcher = &daemons[(killed + 1) % 3];
    until("another sees its progress", || watcher.system("api")["running"]["stage"] == "creating");
    drop(daemons.remove(killed));
    people.release();
    settle(&daemons[0]);
    assert_agree(&project, &people, 1 + BATCH);
    daemons.push(Served::start(&project));

    let paused = catch_sender(&project, &people, &daemons, "paused");
    daemons[paused].signal("STOP").unwrap();
    people.release();
    settle(&daemons[(paused + 1) % 3]);
    assert_agree(&project, &people, 1 + 2 * BATCH);
    // It wakes with the rest of its batch still to send.
    let (writes, logged) = (people.records().writes.len(), daemons[paused].log().len());
    daemons[paused].signal("CONT").unwrap();
    until("it finds itself fenced", || daemons[paused].log()[logged..].contains("has taken over"));
    assert_eq!(people.records().writes.len(), writes);

    catch_sender(&project, &people, &daemons, "restarted");
    server.restart().unwrap();
    people.release();
    project.execute("UPDATE people SET note = 'after' WHERE name = 'p1'");
    settle(&daemons[0]);
    assert_agree(&project, &people, 1 + 3 * BATCH);
    assert_eq!(people.records().writes.len(), 3 * BATCH + 1);
    for daemon in &daemons {
        until("it is ready", || daemon.send("GET /readyz", &[], "").unwrap().status == 200);
    }

    let sender = catch_sender(&project, &people, &daemons, "cancelled");
    assert_eq!(daemons[(sender + 1) % 3].post("/systems/api/cancel", "")["cancelled"], true);
    until("it has heard", || daemons[sender].log().contains("cancelling"));
    people.release();
    assert!(daemons[0].rests("api")["last_run"]["error"].as_str().unwrap().contains("cancelled"));
}

#[test]
fn a_holder_that_was_stopped_inside_a_transaction_is_evicted() {
    let Some((_server, project)) = on_own_server(sheet(""), "") else { return };
    project.sync();
    project.execute("UPDATE esa_leases SET holder = gen_random_uuid(), expires = '-infinity'");
    let stopped = project.postgres.as_ref().unwrap().connect().unwrap();
    let hold = "BEGIN; SELECT pg_advisory_xact_lock_shared(tableoid::int, hashtext(name || fence))
                FROM esa_leases WHERE name = 'data' FOR KEY SHARE";
    stopped.run(hold).unwrap();
    project.execute("UPDATE people SET name = 'Al' WHERE id = '1'");
    let _served = Served::start(&project);
    until("it is pushed", || project.read("data/people.csv").contains("Al"));
    assert!(stopped.run("COMMIT").is_err());
}

#[test]
fn notifications_are_listened_for_and_never_keep_a_transaction_from_being_prepared() {
    let Some((server, project)) = on_own_server(sheet(""), "") else { return };
    let served = Served::start(&project);
    served.rests("data");
    let listening = "SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN esa'";
    until("it listens", || project.rows(listening) == ["1"]);

    server.as_superuser("ALTER SYSTEM SET max_prepared_transactions = 2").unwrap();
    server.restart().unwrap();
    project.execute("BEGIN; UPDATE people SET name = 'Al' WHERE id = '1'; PREPARE TRANSACTION 'p'");
    project.execute("COMMIT PREPARED 'p'");
    until("it is pushed", || project.read("data/people.csv").contains("Al"));
}

#[test]
fn a_transaction_that_commits_late_is_noticed_without_reused_connections() {
    let settings = "serve.reuse_connections = false";
    let Some((_server, project)) = on_own_server(sheet(""), settings) else { return };
    let served = Served::start(&project);
    served.rests("data");
    let late = project.postgres.as_ref().unwrap().connect().unwrap();
    late.run("BEGIN; UPDATE people SET name = 'Al' WHERE id = '1'").unwrap();
    project.execute("UPDATE people SET name = 'Bo' WHERE id = '2'");
    served.rests("data");
    late.run("COMMIT").unwrap();
    until("both are pushed", || project.read("data/people.csv") == "id,name\n1,Al\n2,Bo\n");
    let open = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'esa'";
    until("it holds no connection", || project.rows(open) == ["0"]);
}
