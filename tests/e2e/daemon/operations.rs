//! What the API's routes do.

use serde_json::{Value as Json, json};

use crate::daemon::{BOTH, Served, TWO, sheet, until};
use crate::harness::Project;

/// Every entry of a list, read two at a time.
fn paged(served: &Served, list: &str, name: &str) -> Vec<Json> {
    let (mut all, mut after) = (Vec::new(), String::new());
    loop {
        let page = served.get(&format!("/{list}?limit=2{after}"));
        all.extend(page[name].as_array().unwrap().iter().cloned());
        if page["next"].is_null() {
            return all;
        }
        after = format!("&after={}", page["next"].to_string().trim_matches('"'));
    }
}

#[test]
fn runs_are_planned_made_listed_and_undone() {
    let project = sheet("on_commit = false");
    let served = Served::start(&project);
    let created = |answer: Json| answer["runs"][0]["tables"][0]["pulled"]["created"].clone();
    assert_eq!(created(served.post("/systems/data/runs?dry_run=true", "")), 2);
    served.expect(400, "POST /systems/data/runs?dryrun=true", "");
    assert_eq!(served.run_count("data"), 0);
    assert_eq!(created(served.post("/systems/data/runs?wait=true", "")), 2);
    project.edit("data/people.csv", "Bob", "Cy");
    served.expect(202, "POST /systems/data/runs", "");
    assert_eq!(served.rests("data")["last_run"]["id"], 2);
    assert_eq!(served.post("/runs/2/undo?wait=true", "")["runs"][0]["undoes"], 2);
    assert_eq!(project.rows("SELECT name FROM people ORDER BY id"), ["Ann", "Bob"]);
    served.expect(409, "POST /runs/2/undo", "");
    served.expect(404, "GET /runs/99", "");
    served.expect(404, "POST /systems/date/runs", "");

    let ids: Vec<Json> =
        paged(&served, "runs", "runs").iter().map(|run| run["id"].clone()).collect();
    assert_eq!(ids, [3, 2, 1]);
    assert_eq!(served.get("/runs/2"), project.esa("runs 2 --json").json());
    let metrics = served.send_as(&served.token, "GET /metrics", "").body;
    for line in [
        r#"esa_runs_total{system="data",status="ok"} 3"#,
        r#"esa_records_total{system="data",table="people",direction="pull",operation="create"} 2"#,
        r#"esa_lag_seconds{system="data"} 0"#,
        r#"esa_fuel_total{system="data"} "#,
    ] {
        assert!(metrics.contains(line), "no {line} in {metrics}");
    }
}

#[test]
fn conflicts_are_paged_and_a_decision_is_applied_at_once() {
    let file =
        |name: &str| (1..=5).fold("id,name\n".to_owned(), |all, id| format!("{all}{id},{name}\n"));
    let project = Project::csv(BOTH, file("old"));
    let served = Served::start(&project);
    served.rests("data");
    project.write("data/people.csv", file("theirs"));
    project.execute("UPDATE people SET name = 'ours'");
    served.rests("data");
    let all = paged(&served, "conflicts", "entries");
    assert_eq!(
        (all.len(), json!(all)),
        (5, project.esa("conflicts --json").json()["conflicts"].take())
    );

    served.expect(400, "POST /conflicts/resolve", r#"{"keep": "local"}"#);
    served.expect(
        422,
        "POST /conflicts/resolve",
        r#"{"keep": "local", "all": true, "sytem": "x"}"#,
    );
    served.expect(409, "POST /conflicts/resolve", r#"{"keep": "local", "ids": [999]}"#);
    let first = json!({"keep": "local", "ids": [all[0]["id"]]}).to_string();
    assert_eq!(served.post("/conflicts/resolve", &first)["decided"], 1);
    assert_eq!(
        served.post("/conflicts/resolve", r#"{"keep": "remote", "all": true}"#)["decided"],
        4
    );
    assert_eq!(served.rests("data")["last_run"]["status"], "ok");
    assert_eq!(project.read("data/people.csv").matches("ours").count(), 1);
    assert_eq!(project.rows("SELECT count(*) FROM people WHERE name = 'theirs'"), ["4"]);
}

#[test]
fn held_deletions_and_failures_are_decided() {
    let project = Project::csv(&format!("{BOTH}\ntypes.n = \"int\""), "id,n\n1,1\n2,2\n3,many\n");
    let served = Served::start(&project);
    served.rests("data");
    assert_eq!(served.get("/failures")["entries"][0]["field"], "n");
    assert_eq!(served.post("/failures/retry", r#"{"all": true}"#)["decided"], 1);
    served.rests("data");
    assert_eq!(served.post("/failures/dismiss", r#"{"all": true}"#)["decided"], 1);
    project.execute("DELETE FROM people");
    until("they are held", || served.get("/deletes")["total"] == 2);
    let held = served.get("/deletes");
    let one = |index: usize| json!({"ids": [held["entries"][index]["id"]]}).to_string();
    served.post("/deletes/approve", &one(0));
    served.post("/deletes/reject", &one(1));
    assert_eq!(served.rests("data")["tables"][0]["held_deletes"], 0);
    assert_eq!(project.read("data/people.csv").lines().count(), 3);
}

#[test]
fn cross_references_take_any_text() {
    let project = sheet("on_commit = false");
    let served = Served::start(&project);
    let made = served.post("/xrefs/shop/order", r#"{"id": "a/b?c", "key": "k 1"}"#);
    assert_eq!(made, json!({"key": "k 1"}));
    assert_eq!(served.get("/xrefs/shop/order/key?id=a%2Fb%3Fc"), made);
    assert_eq!(served.get("/xrefs/shop/order/id?key=k+1"), json!({"id": "a/b?c"}));
    served.expect(409, "POST /xrefs/shop/order", r#"{"id": "other", "key": "k 1"}"#);
    served.expect(400, "POST /xrefs/shop/order", r#"{"id": "\u0000"}"#);
    served.expect(400, "GET /xrefs/shop/order/id?key=%00", "");
    served.post("/xrefs/bank/order", r#"{"id": "7"}"#);
    assert_eq!(served.expect(200, "DELETE /xrefs/shop/order?key=k+1", "")["deleted"], 1);
    assert_eq!(served.expect(200, "DELETE /xrefs?object=order", "")["deleted"], 1);
    assert_eq!(served.get("/latches/shop/order?key=k"), json!({"closed": false}));
    assert_eq!(project.read("data/people.csv"), TWO);
}
