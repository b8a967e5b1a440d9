//! The `rest` adapter against servers whose clocks, values and answers mislead.

use std::process::Stdio;
use std::sync::mpsc;

use esa_servers::web::Reply;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::rest_stage::{BOTH, PULL, SINCE, Stage, person, start_of};
use crate::harness::{run, summarise};

fn http_date(time: Timestamp) -> String {
    time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

fn stamp(time: Timestamp) -> serde_json::Value {
    json!(time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
}

#[test]
fn a_record_with_the_same_stamp_as_the_last_arrives() {
    let stage = Stage::synced(1, SINCE, BOTH);
    stage.api().people.push(person(2));
    assert_eq!(stage.project.sync(), "pulled.created=1");
    assert!(stage.api().requests.last().unwrap().query("since").is_some());
}

#[test]
fn every_edit_arrives_whatever_the_clocks_say() {
    // The `Date` header may come from another machine than the stamps do.
    for (stamps, date) in [(-10, -10), (10, 10), (-10, 0), (0, 10)] {
        let now = |minutes| Timestamp::now() + SignedDuration::from_mins(minutes);
        let stage = Stage::new(1, SINCE, PULL);
        stage.fault(move |request, api| {
            Some(api.answer(request).with("Date", http_date(now(date))))
        });
        for (name, expected) in [("a", "pulled.created=1"), ("b", "pulled.updated=1")] {
            stage.api().people[0] =
                json!({"id": 1, "name": name, "updated_at": stamp(now(stamps))});
            assert_eq!(stage.project.sync(), expected, "{stamps} {date}");
        }
    }
}

#[test]
fn a_create_whose_reply_is_lost_makes_one_record() {
    let replies: [fn() -> Reply; 3] =
        [Reply::lost, || Reply::new(503, "upstream reset"), || Reply::new(200, "<html>")];
    for reply in replies {
        let stage = Stage::synced(1, "", BOTH);
        stage.fault_once(move |request, api| {
            (request.method == "POST").then(|| api.answer(request)).map(|_| reply())
        });
        stage.project.execute("INSERT INTO people (name) VALUES ('new')");
        stage.project.esa("sync");
        assert_eq!(stage.project.sync(), "");
        assert_eq!(stage.api().names(), ["p1", "new"]);
        assert_eq!(stage.project.rows("SELECT id, name FROM people"), ["1|p1", "2|new"]);
    }
}

#[test]
fn a_lost_create_is_repeated_under_its_idempotency_key() {
    let stage = Stage::synced(1, "idempotency_header = \"Idempotency-Key\"", BOTH);
    stage.fault_once(|request, _| (request.method == "POST").then(Reply::lost));
    stage.project.execute("INSERT INTO people (name) VALUES ('new')");
    assert_eq!(stage.project.sync(), "pushed.created=1");
    let api = stage.api();
    let keys: Vec<_> = api.requests.iter().filter_map(|it| it.header("idempotency-key")).collect();
    assert_eq!(keys, [keys[0]; 2]);
}

#[test]
fn a_record_created_by_a_killed_run_is_adopted() {
    let stage = Stage::synced(1, "", BOTH);
    let ((stored, was_stored), (killed, was_killed)) = (mpsc::channel(), mpsc::channel());
    stage.fault_once(move |request, api| {
        let reply = (request.method == "POST").then(|| api.answer(request))?;
        stored.send(()).unwrap();
        was_killed.recv().map(|()| reply).ok()
    });
    stage.project.execute("INSERT INTO people (name) VALUES ('new')");
    let mut sync = stage.project.command("sync").stderr(Stdio::null()).spawn().unwrap();
    was_stored.recv().unwrap();
    sync.kill().unwrap();
    sync.wait().unwrap();
    killed.send(()).unwrap();

    stage.project.esa("sync").exits(0);
    assert_eq!(stage.api().count("POST"), 1);
    assert_eq!(stage.project.rows("SELECT id, name FROM people"), ["1|p1", "2|new"]);
}

#[test]
fn the_spelling_that_the_server_stores_is_adopted_even_from_an_empty_answer() {
    let stage = Stage::synced(1, "", BOTH);
    stage.fault(|request, api| {
        let mut trimmed = request.clone();
        trimmed.body = request.body.replace("  ", "");
        let reply = api.answer(&trimmed);
        Some(match request.method.as_str() {
            "PATCH" => Reply::new(204, ""),
            "POST" => Reply::new(201, "").with("Location", "https://inner.example/people/2"),
            _ => reply,
        })
    });
    stage
        .project
        .execute("UPDATE people SET name = 'a  '; INSERT INTO people (name) VALUES ('b  ')");
    stage.project.esa("sync").exits(0);
    assert_eq!(stage.project.rows("SELECT id, name FROM people"), ["1|a", "2|b"]);
    assert_eq!(stage.project.sync(), "");
    assert_eq!(stage.api().names(), ["a", "b"]);
}

#[test]
fn an_update_that_the_system_ignores_does_not_undo_the_edit() {
    let stage = Stage::synced(1, "", BOTH);
    stage
        .fault(|request, api| (request.method == "PATCH").then(|| Reply::new(200, &api.people[0])));
    stage.project.execute("UPDATE people SET name = 'mine'");
    assert_eq!(stage.project.sync(), "pushed.updated=1 failed=1");
    stage.project.esa("failures").says("kept its earlier value");
    stage.mend();
    assert_eq!(stage.project.sync(), "pushed.updated=1");
    assert_eq!(stage.api().names(), ["mine"]);
}

#[test]
fn an_edit_between_the_read_and_the_write_survives_by_its_etag() {
    let stage = Stage::synced(1, "", BOTH);
    stage.fault(|request, api| {
        if request.method == "PATCH" {
            api.people[0]["name"] = json!("theirs");
        }
        let etag = api.people[0]["name"].to_string();
        let is_stale = request.header("if-match").is_some_and(|given| given != etag);
        let reply = if is_stale { Reply::new(412, "") } else { api.answer(request) };
        Some(if request.path() == "/people" { reply } else { reply.with("ETag", etag) })
    });
    stage.project.execute("UPDATE people SET name = 'mine'");
    assert_eq!(stage.project.sync(), "conflicts=1");
    assert_eq!(stage.api().names(), ["theirs"]);
}

#[test]
fn a_fraction_after_two_thousand_whole_numbers_keeps_its_digits() {
    const EXACT: &str = "12345678901234567.0000000001";
    let stage = Stage::new(2001, "paging = { style = \"offset\", size = 500 }", BOTH);
    for (index, person) in stage.api().people.iter_mut().enumerate() {
        person["sum"] = if index < 2000 { json!(index) } else { json!("late") };
    }
    stage.fault(|request, api| {
        let page = json!(api.page(request).0).to_string().replace("\"late\"", EXACT);
        start_of(request).map(|_| Reply::new(200, page))
    });
    assert_eq!(stage.project.sync(), "pulled.created=2001");
    let last = stage.project.rows("SELECT typeof(id), sum FROM people WHERE id = 2001");
    assert_eq!(last, [format!("integer|{EXACT}")]);

    stage.project.execute(&format!("UPDATE people SET sum = '{EXACT}' WHERE id = 1"));
    stage.project.esa("sync");
    let sent = format!(r#"{{"sum":{EXACT}}}"#);
    assert!(stage.api().requests.iter().any(|request| request.body == sent));
}

#[test]
fn empty_null_and_absent_stay_apart() {
    let stage = Stage::new(4, "", BOTH);
    for (person, note) in stage.api().people.iter_mut().zip([json!(""), json!(null), json!("NULL")])
    {
        person["note"] = note;
    }
    assert_eq!(stage.project.sync(), "pulled.created=4");
    let notes = || stage.project.rows("SELECT quote(note) FROM people ORDER BY id");
    assert_eq!(notes(), ["''", "NULL", "'NULL'", "NULL"]);

    stage.project.execute("UPDATE people SET note = iif(id = 1, NULL, '') WHERE id < 3");
    stage.api().people[2] = person(3);
    assert_eq!(stage.project.sync(), "pushed.updated=2");
    let sent: Vec<_> = stage.api().people.iter().map(|one| one.get("note").cloned()).collect();
    assert_eq!(sent, [Some(json!(null)), Some(json!("")), None, None]);
    assert_eq!(notes()[2], "'NULL'");

    stage.project.edit("esa.toml", "path =", "absent = \"null\"\npath =");
    assert_eq!(stage.project.sync(), "pulled.updated=1");
}

#[test]
fn a_field_that_has_only_been_null_is_written_in_the_type_of_its_column() {
    let mapping = format!("{BOTH}\ntypes = {{ age = \"int\", active = \"bool\" }}");
    let stage = Stage::new(0, "", &mapping);
    stage.api().people.push(json!({"id": 1, "age": null, "active": null, "zip": null}));
    assert_eq!(stage.project.sync(), "pulled.created=1");
    stage.project.execute("UPDATE people SET age = 5, active = 0, zip = '150'");
    assert_eq!(stage.project.sync(), "pushed.updated=1");
    assert_eq!(stage.api().people, [json!({"id": 1, "age": 5, "active": false, "zip": "150"})]);
    assert_eq!(stage.project.sync(), "");
}

#[test]
fn a_field_that_appears_on_a_later_page_arrives_and_a_renamed_one_stops_the_run() {
    let stage = Stage::synced(4, "paging = { style = \"offset\", size = 2 }", PULL);
    stage.api().people[3]["city"] = json!("Oslo");
    stage.project.esa("sync").exits(0);
    assert_eq!(stage.project.rows("SELECT city FROM people WHERE id = 4"), ["Oslo"]);

    for person in &mut stage.api().people {
        person["title"] = person.as_object_mut().unwrap().remove("name").unwrap();
    }
    stage.project.esa("sync").exits(2).says("no longer has the field `name`");
}

#[test]
fn throttling_is_waited_out_or_leaves_the_checkpoint() {
    let structure = format!("{SINCE}\npaging = {{ style = \"offset\", size = 3 }}");
    let stage = Stage::synced(4, &structure, PULL);
    // The host would otherwise do the waiting by itself.
    stage.project.edit("esa.toml", "write = true", "write = true, retries = 0");
    let then = Timestamp::from_second(1_000_000_000).unwrap();
    let soon = http_date(then + SignedDuration::from_secs(1));
    for (status, wait) in [(429, "1".to_owned()), (403, "1".to_owned()), (403, soon)] {
        let name = format!("{status} {wait}");
        stage.api().people[3]["name"] = json!(name);
        stage.fault_once(move |request, _| {
            let refusal = Reply::new(status, "").with("Date", http_date(then));
            (start_of(request)? > 0).then(|| refusal.with("Retry-After", &wait))
        });
        assert_eq!(stage.project.sync(), "pulled.updated=1");
    }

    stage.api().people[0]["updated_at"] = json!("2026-06-01T00:00:00Z");
    stage.api().people[3]["name"] = json!("late");
    stage.fault(|request, _| {
        (start_of(request)? > 0).then(|| Reply::new(429, "").with("Retry-After", 3600))
    });
    stage.project.esa("sync").exits(1).says("429");
    stage.mend();
    assert_eq!(stage.project.sync(), "pulled.updated=2");
}

#[test]
fn concurrent_writes_that_are_throttled_are_each_made_once() {
    let stage = Stage::synced(1, "", BOTH);
    stage.fault(|request, api| {
        let is_refused = request.method == "POST" && api.count("POST") % 5 == 3;
        is_refused.then(|| Reply::new(429, "").with("Retry-After", 0))
    });
    stage.project.execute(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
         INSERT INTO people (name) SELECT 'new' || i FROM n",
    );
    assert!(stage.project.sync().contains("pushed.created=60"));
    assert_eq!(stage.names(), stage.api().names());
}

#[test]
fn a_key_in_the_query_appears_in_no_output_or_row() {
    const KEY: &str = "k3y-0f-the-test-server";
    let stage = Stage::synced(1, "", BOTH);
    let grant = "write = true, query = { name = \"key\", value = { env = \"KEY\" } }";
    stage.project.edit("esa.toml", "write = true", grant);
    stage.project.execute("UPDATE people SET name = 'mine'");
    let esa =
        |arguments| run(stage.project.command(arguments).env("KEY", KEY).env("ESA_LOG", "debug"));
    for (method, code) in [("PATCH", 3), ("GET", 1)] {
        stage.fault(move |request, _| {
            (request.method == method).then(|| Reply::new(400, format!("bad {}", request.target)))
        });
        let shown = [esa("sync").exits(code), esa("failures --json"), esa("runs --json")];
        let shown = format!("{shown:?}");
        assert!(shown.contains("key=REDACTED") && !shown.contains(KEY), "{shown}");
    }
    assert_eq!(stage.api().requests.last().unwrap().query("key").unwrap(), KEY);
    for file in ["esa.db", "esa.db-wal"] {
        let bytes = std::fs::read(stage.project.path(file)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(KEY));
    }
}

#[test]
fn a_refresh_token_that_works_once_serves_two_runs_and_a_restart() {
    let stage = Stage::new(3, "paging = { style = \"offset\", size = 2 }", PULL);
    let grant = format!(
        "oauth2 = {{ token_url = \"{}/token\", client_id = \"esa\", refresh_token = {{ env = \"TOKEN\" }} }}",
        stage.web.url()
    );
    stage.project.edit("esa.toml", "write = true", &grant);
    let mut issued = 0;
    stage.fault(move |request, _| {
        if request.path() != "/token" {
            let valid = format!("Bearer access-token-number-{issued}");
            return (request.header("authorization") != Some(&valid)).then(|| Reply::new(401, ""));
        }
        if !request.body.contains(&format!("refresh-token-number-{issued}")) {
            return Some(Reply::new(400, json!({"error": "invalid_grant"})));
        }
        issued += 1;
        let (access, refresh) = (format!("access-token-number-{issued}"), format!("refresh-token-number-{issued}"));
        let tokens = json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 1});
        Some(Reply::new(200, tokens))
    });
    let sync = || {
        summarise(&run(stage.project.command("sync --json").env("TOKEN", "refresh-token-number-0")))
    };
    let mut both = std::thread::scope(|scope| {
        [scope.spawn(sync), scope.spawn(sync)].map(|it| it.join().unwrap())
    });
    both.sort();
    assert_eq!(both, ["", "pulled.created=3"]);
    stage.api().people.push(person(4));
    // The access token lasts a second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(sync(), "pulled.created=1");
    assert!(stage.api().count("POST") > 1);
}
