//! What the `rest` adapter takes an answer about one record to prove.

use esa_servers::web::Reply;
use serde_json::json;

use super::rest_stage::{BOTH, SINCE, Stage};

const EDIT_AND_DELETE: &str =
    "UPDATE people SET name = 'mine' WHERE id = 1; DELETE FROM people WHERE id = 2";

#[test]
fn a_write_that_is_refused_with_200_is_not_taken_as_done() {
    for refusal in [
        r#"{"error":"no"}"#,
        r#"{"success":false}"#,
        r#"{"ok":false,"id":1}"#,
        r#"{"status":"fail"}"#,
    ] {
        let stage = Stage::synced(2, "", BOTH);
        stage.fault(move |request, _| (request.method != "GET").then(|| Reply::new(200, refusal)));
        stage.project.execute(EDIT_AND_DELETE);
        assert_eq!(stage.project.sync(), "failed=2", "{refusal}");
        assert_eq!(stage.names(), ["mine"]);
        stage.mend();
        assert_eq!(stage.project.sync(), "pushed.updated=1 pushed.deleted=1");
        assert_eq!(stage.api().names(), ["mine"]);
    }
}

#[test]
fn a_delete_that_is_accepted_and_never_carried_out_is_sent_again() {
    let stage = Stage::synced(2, "", BOTH);
    stage.fault(|request, _| (request.method == "DELETE").then(|| Reply::new(202, "")));
    stage.project.execute(EDIT_AND_DELETE);
    assert!(!stage.project.sync().contains("deleted"));
    stage.mend();
    assert_eq!(stage.project.sync(), "pushed.deleted=1");
    assert_eq!(stage.api().names(), ["mine"]);
}

#[test]
fn a_record_whose_own_status_is_an_error_is_written() {
    let stage = Stage::new(1, "", BOTH);
    stage.api().people[0]["status"] = json!("error");
    assert_eq!(stage.project.sync(), "pulled.created=1");
    stage.fault(|request, api| {
        let mut trimmed = request.clone();
        trimmed.body = request.body.replace("  ", "");
        Some(api.answer(&trimmed))
    });
    stage.project.execute(
        "UPDATE people SET name = 'a  '; INSERT INTO people (name, status) VALUES ('b  ', 'fail')",
    );
    stage.project.esa("sync").exits(0);
    assert_eq!(stage.project.rows("SELECT name, status FROM people"), ["a|error", "b|fail"]);
    assert_eq!(stage.api().names(), ["a", "b"]);
}

#[test]
fn the_id_of_a_job_or_a_refusal_is_not_linked() {
    for (status, body, is_stored) in [
        (202, r#"{"id":"job-7","status":"queued"}"#, true),
        (202, r#"{"id":"job-7","name":"new"}"#, false),
        (202, r#"{"id":1}"#, true),
        (202, r#"{"id":2}"#, true),
        (200, r#"{"id":"request-7","success":false}"#, false),
    ] {
        let stage = Stage::synced(1, "", BOTH);
        stage.fault_once(move |request, api| {
            (request.method == "POST").then(|| {
                if is_stored {
                    api.answer(request);
                }
                Reply::new(status, body)
            })
        });
        stage.project.execute("INSERT INTO people (name) VALUES ('new')");
        stage.project.esa("sync");
        let (summary, row) = if is_stored { ("", "2|new") } else { ("failed=1", "NULL|new") };
        assert_eq!(stage.project.sync(), summary, "{body}");
        assert_eq!(stage.api().count("POST"), 1, "{body}");
        assert_eq!(stage.project.rows("SELECT id, name FROM people"), ["1|p1", row], "{body}");
    }
}

#[test]
fn an_api_without_a_url_for_each_record_loses_no_edit_or_delete() {
    for structure in ["", SINCE] {
        let stage = Stage::new(3, structure, BOTH);
        stage.api().people[2]["updated_at"] = json!("2026-06-01T00:00:00Z");
        assert_eq!(stage.project.sync(), "pulled.created=3");
        stage.fault(|request, _| (request.path() != "/people").then(|| Reply::new(404, "")));
        stage.project.execute(EDIT_AND_DELETE);
        assert_eq!(stage.project.sync(), "failed=2", "{structure}");
        stage.project.esa("failures").says("record_path");
        stage.mend();
        assert_eq!(stage.project.sync(), "pushed.updated=1 pushed.deleted=1");
    }
}

#[test]
fn one_record_is_looked_for_in_the_envelope_of_the_list() {
    let stage = Stage::new(1, "records = \"/data\"", BOTH);
    let serve = |member: &'static str| {
        stage.fault(move |request, api| {
            let is_list = request.method == "GET" && request.path() == "/people";
            api.answer(request);
            let (member, content) = match is_list {
                true => ("data", json!(api.people)),
                false => (member, json!(api.people.last())),
            };
            Some(Reply::new(200, json!({member: content})))
        })
    };
    serve("person");
    assert_eq!(stage.project.sync(), "pulled.created=1");
    stage.project.execute("UPDATE people SET name = 'mine'");
    assert_eq!(stage.project.sync(), "failed=1");
    stage.project.esa("failures").says("set `record`");

    serve("data");
    stage.project.esa("sync").exits(0);
    stage.project.execute("INSERT INTO people (name) VALUES ('new')");
    stage.project.esa("sync").exits(0);
    assert_eq!(stage.api().names(), ["mine", "new"]);
    assert_eq!(stage.project.rows("SELECT id, name FROM people"), ["1|mine", "2|new"]);
}

#[test]
fn an_api_without_patch_is_told_to_use_put() {
    let stage = Stage::synced(1, "", BOTH);
    stage.fault(|request, _| (request.method == "PATCH").then(|| Reply::new(405, "")));
    stage.project.execute("UPDATE people SET name = 'mine'");
    assert_eq!(stage.project.sync(), "failed=1");
    stage.project.esa("failures").says("update = \"put\"");
}
