//! Requests through the API, and daemons that share their lines.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use esa_conform::sandbox::web::{Reply, Web};
use serde_json::json;

use crate::daemon::{Served, until};
use crate::harness::Project;

const PEOPLE: &str = "[processes.people]\nmax_payload = \"2 MiB\"\nreprocess = \"errors\"\n\
    [processes.people.tables.people]\ndirection = \"pull\"\nidentify = [\"id\"]\ntypes.id = \"int\"\n";

#[test]
fn requests_are_made_shown_and_reprocessed_through_the_api() {
    let project = Project::new(PEOPLE);
    let served = Served::start(&project);
    let report =
        served.post("/processes/people/requests", r#"[{"id": 1}, {"id": "x"}, {"id": "y"}]"#);
    assert_eq!(
        (&report["status"], &report["written"]["created"]),
        (&json!("attention"), &json!(1))
    );
    let page = served.get("/requests/1/failures?limit=1");
    assert_eq!((&page["failures"][0]["item"], &page["next"]), (&json!(2), &json!(2)));
    assert_eq!(served.get("/requests/1/failures?after=2")["failures"][0]["item"], 3);
    assert_eq!(served.post("/requests/1/reprocess", "")["failed"], 2);
    served.expect(409, "POST /requests/1/reprocess?all=true", "");

    let large = format!("[{{\"id\": 2}}{}]", " ".repeat(3 << 19));
    assert_eq!(served.expect(202, "POST /processes/people/requests?mode=async", &large)["id"], 2);
    project.execute("INSERT INTO esa_requests (process, payload) VALUES ('people', '{\"id\": 3}')");
    until("both are done", || served.get("/requests/3")["status"] == "ok");
    assert_eq!(project.rows("SELECT id FROM people ORDER BY id"), ["1", "2", "3"]);
    assert_eq!(served.get("/requests?limit=2&process=people")["next"], 2);

    served.expect(400, "POST /processes/people/requests", "[{\"id\": 4},");
    served.expect(413, "POST /processes/people/requests", &" ".repeat((2 << 20) + 1));
    served.expect(404, "POST /processes/peple/requests", "[]");
    served.expect(404, "GET /requests/4", "");
    assert_eq!(served.get("/requests")["requests"].as_array().unwrap().len(), 3);
}

fn count(project: &Project, sql: &str) -> usize {
    project.rows(sql).concat().parse().unwrap()
}

#[test]
fn daemons_share_an_imports_lines_while_one_is_killed() {
    const ITEMS: usize = 600;
    let project = Project::new(
        "serve.lease = \"3s\"\n[processes.events]\nformat = \"jsonl\"\nmode = \"async\"\nlease = \"3s\"\n\
         batch_size = 40\ncommit_every = 20\n\
         [processes.events.tables.events]\ndirection = \"pull\"\nfields.n = \"n\"\n",
    );
    project.execute("CREATE TABLE events (id INTEGER PRIMARY KEY, n integer)");
    let mut daemons: Vec<Served> = (0..3).map(|_| Served::start(&project)).collect();
    // An import waits for this, so each daemon is caught with a line in its hands.
    let gate = match &project.postgres {
        Some(_) => {
            project.execute("INSERT INTO esa_leases VALUES ('request.events', 0, gen_random_uuid(), 'infinity')");
            None
        }
        None => {
            std::fs::create_dir_all(project.path("esa.db-leases")).unwrap();
            let file = std::fs::File::create(project.path("esa.db-leases/request.events")).unwrap();
            file.lock().map(|()| Some(file)).unwrap()
        }
    };
    let payload: String = (1..=ITEMS).map(|n| format!("{{\"n\": {n}}}\n")).collect();
    daemons[0].expect(202, "POST /processes/events/requests", &payload);
    let workers = "SELECT count(DISTINCT worker) FROM esa_request_lines";
    until("each has a line", || {
        count(&project, &format!("{workers} WHERE holder IS NOT NULL")) == 3
    });
    drop(daemons.pop());
    if gate.is_none() {
        project.execute("UPDATE esa_leases SET holder = NULL WHERE name = 'request.events'");
    }
    drop(gate);
    until("rows arrive", || count(&project, "SELECT count(*) FROM events") > ITEMS / 4);
    drop(daemons.pop());
    daemons.push(Served::start(&project));

    until("it is done", || daemons[0].get("/requests/1")["status"] != "pending");
    assert_eq!(daemons[0].get("/requests/1")["status"], "ok");
    let all: Vec<String> = (1..=ITEMS).map(|n| n.to_string()).collect();
    assert_eq!(project.rows("SELECT n FROM events ORDER BY n"), all);
    assert!(count(&project, workers) >= 2);
}

#[test]
fn a_paused_daemon_is_taken_over_and_does_nothing_more() {
    let (seen, is_held) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(true)));
    let (log, held) = (seen.clone(), is_held.clone());
    let web = Web::start(None, move |request| {
        log.lock().unwrap().push(request.target().to_owned());
        until("it is let go", || request.target() != "/2" || !held.load(Ordering::SeqCst));
        Reply::new(200, "")
    });
    let url = web.as_ref().unwrap().url();
    let project = Project::new(&format!(
        "[processes.calls]\nprocessor = \"it.wasm\"\nmode = \"async\"\nlease = \"2s\"\n\
         limits = {{ request_timeout = \"10m\", call_timeout = \"10m\" }}\n\
         allow.http = [{{ url = \"{url}\", write = true }}]\n"
    ));
    project.write("it.wasm", esa_builtin::HOSTILE);
    let paused = Served::start(&project);
    let items: Vec<_> = (1..=4).map(|n| json!({"act": format!("http POST {url}/{n}")})).collect();
    paused.expect(202, "POST /processes/calls/requests", &json!(items).to_string());
    until("the second item is under way", || seen.lock().unwrap().len() == 2);
    // Stopped inside a renewal, it would keep the database's lock, which is not what is tested.
    let lock = project.postgres.is_none().then(|| project.database());
    lock.iter().for_each(|lock| lock.execute_batch("BEGIN IMMEDIATE").unwrap());
    paused.signal("STOP").unwrap();
    drop(lock);
    is_held.store(false, Ordering::SeqCst);

    let other = Served::start(&project);
    until("another has finished it", || other.get("/requests/1")["status"] == "ok");
    let response = other.get("/requests/1")["response"].clone();
    paused.signal("CONT").unwrap();
    until("it finds itself fenced", || paused.log().contains("has taken the request over"));
    // Only the item that was under way comes twice, and the response has it once.
    assert_eq!(*seen.lock().unwrap(), ["/1", "/2", "/2", "/3", "/4"]);
    assert_eq!(other.get("/requests/1")["response"], response);
    assert_eq!(response.as_str().unwrap().matches("2: 200").count(), 1);
}
