//! The `rest` adapter against json-server.

use esa_servers::json_server::JsonServer;
use serde_json::{Value as Json, json};

use super::rest_stage::{BOTH, system};
use crate::harness::Project;

const OFFSET: &str = "paging = { style = \"offset\", size = 3, limit_param = \"_limit\", offset_param = \"_start\" }";

/// Adds a relation, a collection and the structure `teams`.
const PARTS: &str = "discover = true\nfields.city = \"/address/city\"\n\
    relations.team = { target = \"teams\", at = \"team_id\" }\n\
    collections.phones = { key = \"kind\", fields = { kind = \"text\", number = \"text\" } }\n\
    [systems.api.params.structures.teams]\npath = \"/teams\"\n\
    [systems.api.tables.teams]\ndirection = \"both\"";

fn server() -> Option<JsonServer> {
    let person = |id: u32| {
        json!({
            "id": id, "name": format!("p{id}"), "visits": id, "active": true, "balance": 0.5,
            "tags": ["a", {"b": 1}], "address": {"city": "Oslo", "zip": "0150"}, "team_id": 1,
            "phones": [{"kind": "home", "number": "1", "verified": true}]
        })
    };
    let people: Vec<Json> = (1..=8).map(person).collect();
    let teams = json!([{"id": 1, "title": "red"}, {"id": 2, "title": "blue"}]);
    JsonServer::start(&json!({"people": people, "teams": teams})).unwrap()
}

#[test]
fn conforms_on_json_server() {
    let Some(server) = server() else { return };
    let project = Project::new(&system(
        &server.url(),
        &format!("{}\n{PARTS}", OFFSET.replace('3', "7")),
        BOTH,
    ));
    let report = project.esa("conform --system api --write --json").exits(0).json();
    for name in ["delayed-writes-resolve", "relations-survive", "collections-are-replaced"] {
        let mut checks = report["checks"].as_array().unwrap().iter();
        let check = checks.find(|check| check["name"] == format!("people/{name}")).unwrap();
        assert_eq!(check["status"], "passed", "{check}");
    }
}

#[test]
fn creates_edits_and_deletes_on_both_sides() {
    for update in ["patch", "put"] {
        let Some(server) = server() else { return };
        let fields = "fields = { id = \"int\", name = \"text\", visits = \"int\", city = \"/address/city\" }";
        let structure = format!("{OFFSET}\nupdate = \"{update}\"\n{fields}");
        let project = Project::new(&system(&server.url(), &structure, BOTH));
        assert_eq!(project.sync(), "pulled.created=8");

        server.call("POST", "/people", json!({"name": "theirs"})).unwrap();
        server.call("PATCH", "/people/1", json!({"visits": 100})).unwrap();
        server.call("DELETE", "/people/2", Json::Null).unwrap();
        project.execute(
            "INSERT INTO people (name, city) VALUES ('ours', 'Rome');
             UPDATE people SET city = 'Bergen' WHERE id = 1; DELETE FROM people WHERE id = 3",
        );
        project.esa("sync").exits(0);
        assert_eq!(project.sync(), "");

        let people = server.call("GET", "/people", Json::Null).unwrap();
        let people = people.as_array().unwrap();
        let line = |one: &Json| format!("{}|{}", one["id"], one["name"].as_str().unwrap());
        let lines: Vec<_> = people.iter().map(line).collect();
        assert_eq!(lines, ["1|p1", "4|p4", "5|p5", "6|p6", "7|p7", "8|p8", "9|theirs", "10|ours"]);
        assert_eq!(project.rows("SELECT id, name FROM people ORDER BY id"), lines);
        assert_eq!(project.rows("SELECT visits, city FROM people WHERE id = 1"), ["100|Bergen"]);
        assert_eq!(people[0]["address"], json!({"city": "Bergen", "zip": "0150"}));
        assert_eq!(people[0]["tags"], json!(["a", {"b": 1}]));
        assert_eq!(people[7]["address"], json!({"city": "Rome"}));
    }
}

#[test]
fn its_other_paging_styles_list_everything() {
    let Some(server) = server() else { return };
    for paging in [
        "style = \"page\", page_param = \"_page\" }",
        "style = \"keyset\", after_param = \"id_gte\" }",
        "style = \"link\" }\nquery._page = 1",
    ] {
        let paging = format!("paging = {{ size = 3, limit_param = \"_limit\", {paging}");
        let project = Project::new(&system(&server.url(), &paging, BOTH));
        assert_eq!(project.sync(), "pulled.created=8", "{paging}");
        assert_eq!(project.rows("SELECT tags FROM people WHERE id = 1"), [r#"["a",{"b":1}]"#]);
    }
}

#[test]
fn a_key_that_the_table_chooses_is_one_path_segment_and_overwrites_nothing() {
    let data = json!({"people": [{"id": "a", "name": "first"}]});
    let Some(server) = JsonServer::start(&data).unwrap() else { return };
    let project = Project::new(&system(&server.url(), "client_key = true", BOTH));
    assert_eq!(project.sync(), "pulled.created=1");
    project.execute("INSERT INTO people (id, name) VALUES ('b/c?d #é', 'odd'), ('a', 'twin')");
    assert_eq!(project.sync(), "pushed.created=1 failed=1");
    project.execute("UPDATE people SET name = 'edited' WHERE name = 'odd'");
    assert_eq!(project.sync(), "pushed.updated=1 failed=1");
    let expected = json!([{"id": "a", "name": "first"}, {"id": "b/c?d #é", "name": "edited"}]);
    assert_eq!(server.call("GET", "/people", Json::Null).unwrap(), expected);
}

#[test]
fn init_writes_a_system_that_syncs() {
    let Some(server) = server() else { return };
    let (project, url) = (Project::empty(), server.url());
    project
        .esa(&format!("init rest --param base_url={url}"))
        .exits(2)
        .says("structures.people.path");
    let people = "--param structures.people.path=/people --param structures.people.key=id";
    project.esa(&format!("init rest --param base_url={url} {people}")).exits(0);
    assert_eq!(project.sync(), "pulled.created=8");
    project.execute("UPDATE people SET visits = 0 WHERE id = 1");
    assert_eq!(project.sync(), "pushed.updated=1");
}

#[test]
fn a_relation_is_a_local_key_and_an_edited_child_keeps_its_other_members() {
    let Some(server) = server() else { return };
    let mapping =
        format!("{BOTH}\nfields = {{ name = \"name\", team_id = \"team\", phones = \"phones\" }}");
    let project = Project::new(&system(&server.url(), PARTS, &mapping));
    assert_eq!(project.sync(), "pulled.created=10");
    server.call("POST", "/teams", json!({"id": 40, "title": "green"})).unwrap();
    server.call("PATCH", "/people/2", json!({"team_id": 40})).unwrap();
    project.execute(
        r#"INSERT INTO teams (title) VALUES ('ours');
           UPDATE people SET team_id = 3, phones = '[{"kind":"home","number":"2"}]' WHERE name = 'p1'"#,
    );
    project.esa("sync").exits(0);
    let ours = server.call("GET", "/people/1", Json::Null).unwrap();
    assert_eq!(ours["team_id"], 41);
    assert_eq!(ours["phones"], json!([{"kind": "home", "number": "2", "verified": true}]));
    let theirs = "SELECT title FROM people JOIN teams ON team_id = teams._id WHERE name = 'p2'";
    assert_eq!(project.rows(theirs), ["green"]);
    assert_eq!(project.sync(), "");
}
