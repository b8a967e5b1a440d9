//! Runs that are caught in the middle of their writes.

use esa_servers::People;

use crate::daemon::{Served, until};
use crate::harness::Project;

const ROWS: &str = "SELECT name, note FROM people ORDER BY name";

pub fn insert(project: &Project, batch: &str, count: usize) {
    let values: Vec<String> = (0..count).map(|n| format!("('{batch}{n:03}', 'new')")).collect();
    project.execute(&format!("INSERT INTO people (name, note) VALUES {}", values.join(", ")));
}

#[track_caller]
pub fn assert_agree(project: &Project, people: &People, count: usize) {
    let (rows, records) = (project.rows(ROWS), people.records().lines());
    assert_eq!((rows.len(), &rows), (count, &records));
}

fn start() -> (Project, People, Served) {
    let people = People::start(1).unwrap();
    let project = Project::new(&people.system("api", "people", ""));
    let served = Served::start(&project);
    served.rests("api");
    (project, people, served)
}

#[test]
fn a_commit_is_pushed_without_a_listing() {
    let (project, people, served) = start();
    let listings = people.records().listings;
    project.execute("UPDATE people SET note = 'edited'");
    served.rests("api");
    insert(&project, "a", 1);
    served.rests("api");
    assert_agree(&project, &people, 2);
    assert_eq!(people.records().listings, listings);
}

#[test]
fn a_cancelled_run_leaves_nothing_in_doubt_and_is_not_started_again() {
    let (project, people, served) = start();
    people.hold_after(3);
    insert(&project, "a", 120);
    until("it is sending", || people.is_holding());
    let running = served.system("api")["running"].take();
    assert_eq!((&running["trigger"], &running["stage"]), (&"commit".into(), &"creating".into()));
    assert_eq!(served.post("/systems/api/cancel", "")["cancelled"], true);
    people.release();
    assert!(served.rests("api")["last_run"]["error"].as_str().unwrap().contains("cancelled"));
    assert!(people.records().by_id.len() < 121);
    assert_eq!(served.post("/systems/api/cancel", "")["cancelled"], false);
    assert_eq!(served.post("/systems/api/runs?wait=true", "")["runs"][0]["status"], "ok");
    assert_agree(&project, &people, 121);
}

#[test]
fn a_shutdown_waits_for_what_was_sent_and_the_next_start_goes_on() {
    let (project, people, mut served) = start();
    people.hold_after(3);
    insert(&project, "a", 120);
    until("it is sending", || people.is_holding());
    served.signal("TERM").unwrap();
    until("it cancels its runs", || served.log().contains("cancelling"));
    assert_eq!(served.send("GET /readyz", &[], "").unwrap().status, 503);
    people.release();
    assert!(served.daemon.wait().unwrap().success());
    assert!(people.records().by_id.len() < 121);
    assert_eq!(Served::start(&project).rests("api")["last_run"]["status"], "ok");
    assert_agree(&project, &people, 121);
}

#[test]
fn a_system_that_hangs_holds_up_no_other() {
    let (slow, quick) = (People::start(1).unwrap(), People::start(1).unwrap());
    let systems = slow.system("slow", "people", "") + &quick.system("quick", "others", "");
    let project = Project::new(&format!("serve.workers = 2\n{systems}"));
    let served = Served::start(&project);
    served.rests("slow");
    served.rests("quick");
    slow.hold_after(0);
    project.execute("UPDATE people SET note = 'edited'");
    until("it hangs", || slow.is_holding());
    project.execute("UPDATE others SET note = 'edited'");
    until("the other is pushed", || quick.records().lines() == ["p1|edited"]);
    assert!(!served.system("slow")["running"].is_null());
}
