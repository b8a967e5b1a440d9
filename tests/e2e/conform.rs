//! `esa conform ADAPTER`. The checks themselves are tested in `host/conform`.

use crate::harness::{Project, Ran};

const PEOPLE: &str = "id;name;note\r\n1;First;\r\n2;Second;\"a;b\"\r\n";

fn with_status(ran: &Ran, status: &str) -> Vec<String> {
    let document = ran.json();
    let checks = document["checks"].as_array().unwrap().iter();
    let names: Vec<_> = (checks.filter(|check| check["status"] == status))
        .map(|check| check["name"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(document[status], names.len());
    names
}

#[test]
fn every_builtin_adapter_of_files_conforms_with_no_configuration_and_leaves_no_file() {
    let project = Project::empty();
    // These are checked against their servers, in `adapters`.
    let remote = ["carddav", "github", "ldap", "postgres", "rest"];
    for adapter in esa_builtin::ADAPTERS.iter().filter(|adapter| !remote.contains(&adapter.name)) {
        let ran = project.esa(&format!("conform {} --write --json", adapter.name)).exits(0);
        assert!(with_status(&ran, "passed").contains(&"adapter/nothing-is-left-behind".into()));
    }
    assert_eq!(std::fs::read_dir(project.path(".")).unwrap().count(), 0);
}

#[test]
fn a_system_is_only_read_unless_write_is_given_and_ends_as_it_began() {
    let project = Project::csv("direction = \"both\"", PEOPLE);
    project.write("data/unmapped.csv", "id\n1\n");
    let saved = || project.path("data/people.csv").metadata().unwrap().modified().unwrap();
    let before = saved();
    let ran = project.esa("conform csv --system data").exits(0);
    let ran = ran.says("skip  people/values-survive: it needs `--write`");
    assert!(!ran.stdout.contains("unmapped"));
    assert_eq!(saved(), before);

    project.esa("conform --system data --write").exits(0).says("ok    people/values-survive");
    assert_eq!(project.read("data/people.csv"), PEOPLE);
    assert!(!project.path("esa.db").exists());
}

#[test]
fn the_manuals_sample_configuration_conforms_and_syncs() {
    let manual = include_str!("../../docs/adapters/sample.md");
    let block = |language| manual.split(language).nth(1).unwrap().split("```").next().unwrap();
    let project = Project::new(block("```toml"));
    project.write("data/contacts.json", block("```json"));
    project.esa("conform sample --system crm --write --value email=fixed@example.com").exits(0);
    assert_eq!(project.sync(), "pulled.created=2");
}

#[test]
fn a_broken_adapter_fails_by_name_in_text_json_and_junit() {
    let project = Project::new(
        "[systems.it]\nadapter = \"broken.wasm\"\nparams.fault = \"exclusive-since\"\n\
         allow.dir = { path = \"data\" }\n",
    );
    project.write("broken.wasm", esa_builtin::BROKEN);
    project.write("data/empty", "");
    project.esa("conform broken.wasm").exits(0);
    let ran = project.esa("conform broken.wasm --system it --junit report.xml").exits(1);
    ran.says("FAIL  things/since-is-inclusive").says("to mend:  Compare with `>=`");
    assert!(project.read("report.xml").contains(r#"name="things/since-is-inclusive"><failure "#));
    let ran = project.esa("conform --system it --json").exits(1);
    assert_eq!(with_status(&ran, "failed"), ["things/since-is-inclusive"]);
}

#[test]
fn wrong_names_are_usage_errors() {
    let project = Project::csv("direction = \"pull\"", PEOPLE);
    project.write("text.wasm", "not a component");
    project.esa("conform").exits(2).says("name an adapter");
    project.esa("conform cvs").exits(2).says("neither built in nor a .wasm file");
    project.esa("conform text.wasm").exits(2).says("not a valid WebAssembly component");
    project.esa("conform missing.wasm --system data").exits(2).says("cannot read");
    project.esa("conform csv --system date").exits(2).says("did you mean `data`?");
    project.esa("conform csv --value name").exits(2).says("it needs an `=`");
}
