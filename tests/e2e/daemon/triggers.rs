//! What starts a run, and what does not.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;
use serde_json::json;

use crate::daemon::{BOTH, Served, TWO, sheet, until};
use crate::harness::{Project, csv_system};

const NAMES: &str = "SELECT name FROM people ORDER BY name";

fn hook(
    served: &Served,
    system: &str,
    (id, age): (&str, i64),
    secret: &str,
) -> (u16, Option<bool>) {
    let time = jiff::Timestamp::now().as_second() - age;
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let tag = BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{time}.{{}}").as_bytes()));
    let headers = [
        format!("webhook-id: {id}"),
        format!("webhook-timestamp: {time}"),
        format!("webhook-signature: v1,{tag}"),
    ];
    let response = served.send(&format!("POST /api/v1/webhooks/{system}"), &headers, "{}").unwrap();
    (response.status, response.json()["accepted"].as_bool())
}

#[test]
fn a_schedule_pulls_again_and_again() {
    for schedule in ["every = \"200ms\"", "cron = \"* * * * * *\""] {
        let project = sheet(&format!("{schedule}\non_commit = false"));
        let served = Served::start(&project);
        until("it has run", || !served.system("data")["last_success"].is_null());
        project.write("data/next", "id,name\n1,Ann\n2,Cy\n");
        std::fs::rename(project.path("data/next"), project.path("data/people.csv")).unwrap();
        until("the edit is pulled", || project.rows(NAMES) == ["Ann", "Cy"]);
    }
}

#[test]
fn a_table_that_a_migration_has_rebuilt_is_watched_again() {
    let project = sheet("");
    project.sync();
    let _served = Served::start(&project);
    project.execute(
        "BEGIN; CREATE TABLE next (_id INTEGER PRIMARY KEY, id TEXT, name TEXT);
         INSERT INTO next SELECT _id, id, name FROM people; DROP TABLE people;
         ALTER TABLE next RENAME TO people; UPDATE people SET name = 'Al' WHERE id = '1'; COMMIT",
    );
    until("the edit is pushed", || project.read("data/people.csv").contains("1,Al"));
}

#[test]
fn each_kind_of_commit_is_pushed_and_passed_on() {
    let project = Project::new(&(csv_system("a", BOTH) + &csv_system("b", BOTH)));
    project.write("a/people.csv", TWO);
    project.write("b/people.csv", TWO);
    project.sync();
    let served = Served::start(&project);
    for (sql, file) in [
        ("UPDATE people SET name = 'Al' WHERE id = '1'", "id,name\n1,Al\n2,Bob\n"),
        ("INSERT INTO people (id, name) VALUES ('3', 'Cy')", "id,name\n1,Al\n2,Bob\n3,Cy\n"),
        ("DELETE FROM people WHERE id = '2'", "id,name\n1,Al\n3,Cy\n"),
    ] {
        project.execute(sql);
        until(sql, || project.read("a/people.csv") == file && project.read("b/people.csv") == file);
    }
    served.rests("a");
    project.edit("a/people.csv", "Cy", "Di");
    served.post("/systems/a/runs?wait=true", "");
    until("the pull is passed on", || project.read("b/people.csv").contains("Di"));
}

#[test]
fn a_push_without_a_listing_merges_with_an_edit_that_was_not_pulled() {
    let project = Project::csv(BOTH, "id,name,town\n1,Ann,Oslo\n2,Bob,Rome\n");
    let served = Served::start(&project);
    served.rests("data");
    project.write("data/people.csv", "id,name,town\n1,Ann,Bern\n2,Ben,Rome\n3,Cy,Graz\n");
    project.execute("UPDATE people SET name = name || '!'");
    assert_eq!(served.rests("data")["tables"][0]["conflicts"], 1);
    // This one has to be matched first, which takes a listing.
    project.execute("INSERT INTO people (id, name, town) VALUES ('3', 'Cy', 'Graz')");
    served.rests("data");
    assert_eq!(
        project.read("data/people.csv"),
        "id,name,town\n1,Ann!,Bern\n2,Ben,Rome\n3,Cy,Graz\n"
    );
    let rows = project.rows("SELECT name, town FROM people ORDER BY id");
    assert_eq!(rows, ["Ann!|Bern", "Bob!|Rome", "Cy|Graz"]);
}

#[test]
fn deleting_row_by_row_is_held_like_deleting_at_once() {
    let people: String = (1..=20).map(|id| format!("{id},p{id}\n")).collect();
    let project = Project::csv(BOTH, format!("id,name\n{people}"));
    project.edit("esa.toml", "deletes =", "max_deletes = 2\ndeletes =");
    let served = Served::start(&project);
    for id in 1..=4 {
        served.rests("data");
        project.execute(&format!("DELETE FROM people WHERE id = '{id}'"));
    }
    assert_eq!(served.rests("data")["tables"][0]["held_deletes"], 2);
    assert_eq!(project.read("data/people.csv").lines().count(), 19);
}

#[test]
fn a_change_behind_a_latch_waits_without_keeping_the_system_busy() {
    let project = sheet("");
    let served = Served::start(&project);
    served.rests("data");
    served.expect(200, "PUT /latches/data/people?key=1", "");
    project.execute("UPDATE people SET name = 'Al' WHERE _id = 1");
    assert!(served.rests("data")["tables"][0]["pending"].as_u64() > Some(0));
    assert_eq!(project.read("data/people.csv"), TWO);
    project.esa("latch open data people 1").exits(0);
    until("it is pushed", || project.read("data/people.csv").contains("Al"));
}

#[test]
fn a_pause_outlasts_a_restart_and_what_came_meanwhile_takes_one_run() {
    let project = sheet("");
    let served = Served::start(&project);
    served.rests("data");
    assert_eq!(served.post("/systems/data/pause", "")["paused"], true);
    drop(served);
    let served = Served::start(&project);
    let before = served.run_count("data");
    (0..10)
        .for_each(|n| project.execute(&format!("UPDATE people SET name = 'v{n}' WHERE id = '1'")));
    let state = served.system("data");
    assert!(state["next_run"].is_null() && state["lag_seconds"].as_f64() > Some(0.0), "{state}");
    served.post("/systems/data/resume", "");
    assert_eq!(served.rests("data")["lag_seconds"], 0.0);
    assert_eq!(project.read("data/people.csv"), "id,name\n1,v9\n2,Bob\n");
    assert_eq!(served.run_count("data"), before + 1);
}

#[test]
fn a_webhook_counts_if_it_is_signed_fresh_and_new() {
    let project = sheet("webhook.secret.file = \"hook\"");
    project.write("hook", "tide\n");
    let served = Served::start(&project);
    served.rests("data");
    project.edit("data/people.csv", "Bob", "Cy");
    assert_eq!(hook(&served, "data", ("m1", 0), "guess"), (401, None));
    assert_eq!(hook(&served, "data", ("m1", 400), "tide"), (401, None));
    assert_eq!(hook(&served, "other", ("m1", 0), "tide"), (401, None));
    served.rests("data");
    assert_eq!(project.rows(NAMES), ["Ann", "Bob"]);
    assert_eq!(hook(&served, "data", ("m1", 0), "tide"), (200, Some(true)));
    served.rests("data");
    assert_eq!(project.rows(NAMES), ["Ann", "Cy"]);
    drop(served);

    let served = Served::start(&project);
    let before = served.run_count("data");
    assert_eq!(hook(&served, "data", ("m1", 0), "tide"), (200, Some(false)));
    served.rests("data");
    assert_eq!(served.run_count("data"), before);
}

#[test]
fn no_trigger_overrides_the_adapters_run_modes() {
    let system = |name: &str, mode: &str| {
        format!(
            "[systems.{name}]\nadapter = \"sample\"\nevery = \"1h\"\nwebhook.secret.file = \"hook\"\n\
             allow.dir = {{ path = \"data\", write = true }}\nparams.run_modes = [\"{mode}\"]\n\
             tables.{name} = {{ structure = \"contacts\", direction = \"both\" }}\n"
        )
    };
    let project = Project::new(&(system("asked", "manual") + &system("timed", "sync-actions")));
    project.write("hook", "tide");
    project.write("data/contacts.json", r#"[{"id": 1, "full_name": "One"}]"#);
    let served = Served::start(&project);
    served.rests("timed");
    served.expect(409, "POST /systems/timed/runs", "");
    assert_eq!(hook(&served, "asked", ("m1", 0), "tide").0, 409);
    assert_eq!(served.post("/systems/asked/runs?wait=true", "")["runs"][0]["status"], "ok");
    project.execute("UPDATE asked SET full_name = 'Two'");
    assert_eq!(served.rests("asked")["run_modes"], json!(["manual"]));
    assert_eq!((served.run_count("asked"), served.run_count("timed")), (1, 1));
}

#[test]
fn an_adapter_gets_the_run_that_it_asks_for() {
    let project = Project::new(
        "[systems.crm]\nadapter = \"sample\"\nallow.dir = { path = \"data\", write = true }\n\
         params.cascade = \"run\"\ntables.contacts.direction = \"both\"\n\
         tables.cases = { direction = \"pull\", fields = { who = \"customer_name\" } }\n",
    );
    project.write("data/contacts.json", r#"[{"id": 1, "full_name": "One"}]"#);
    project.write("data/cases.json", r#"[{"id": 1, "summary": "A", "customer": 1}]"#);
    let served = Served::start(&project);
    served.rests("crm");
    project.execute("UPDATE contacts SET full_name = 'Two'");
    until("the case is pulled", || project.rows("SELECT who FROM cases") == ["Two"]);
}

#[test]
fn a_failing_system_backs_off_alone_and_recovers() {
    let broken = csv_system("broken", BOTH).replace("tables.people", "tables.others");
    let project = Project::new(&(broken + "structure = \"people\"\n" + &csv_system("data", BOTH)));
    project.write("data/people.csv", TWO);
    let served = Served::start(&project);
    until("it has failed twice", || served.system("broken")["failures"].as_u64() >= Some(2));
    assert!(served.system("broken")["error"].as_str().unwrap().contains("broken"));
    assert_eq!(served.rests("data")["failures"], 0);
    project.write("ready/people.csv", TWO);
    std::fs::rename(project.path("ready"), project.path("broken")).unwrap();
    assert_eq!(served.rests("broken")["failures"], 0);
    assert_eq!(project.rows("SELECT count(*) FROM others"), ["2"]);
}

#[test]
fn the_members_of_a_pool_run_together() {
    let member = |name: &str, schedule: &str| {
        csv_system(name, "direction = \"pull\"\ndeletes = \"flag\"\ndeleted_flag = \"gone\"")
            .replace("adapter =", &format!("{schedule}\nadapter ="))
    };
    let pool = "[pools.all]\nsystems = [\"a\", \"b\"]\n";
    let project = Project::new(&(member("a", "") + &member("b", "every = \"1h\"") + pool));
    project.write("a/people.csv", TWO);
    project.write("b/people.csv", "id,name\n3,Cy\n");
    let served = Served::start(&project);
    served.rests("b");
    project.write("a/people.csv", "id,name\n1,Ann\n");
    served.expect(202, "POST /systems/a/runs", "");
    until("Bob is flagged", || project.rows("SELECT name FROM people WHERE gone") == ["Bob"]);
}

#[test]
fn frequent_runs_do_not_pile_up_nor_push_out_one_that_wrote() {
    let project = sheet("every = \"1ms\"");
    project.write("esa.toml", format!("retention.max_runs = 3\n{}", project.read("esa.toml")));
    let served = Served::start(&project);
    until("it has run often", || served.system("data")["last_run"]["id"].as_u64() > Some(40));
    assert!(served.run_count("data") <= 1 + 3 + 17);
    assert_eq!(served.get("/runs/1")["tables"][0]["pulled"]["created"], 2);
}
