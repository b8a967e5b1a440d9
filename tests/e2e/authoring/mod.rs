//! What an adapter's author works with: `esa new`, listed records, traced calls and versions.

#[cfg(unix)]
mod rust;
#[cfg(unix)]
mod scripting;
mod versions;
#[cfg(unix)]
mod walk;

use serde_json::json;

use crate::harness::{Project, run};

/// The system `it`, which pulls from `examples/adapters/rust`.
fn example(count: u32) -> Project {
    let project = Project::new(&format!(
        "[systems.it]\nadapter = \"it.wasm\"\nparams.count = {count}\n\
         [systems.it.tables.person]\ndirection = \"pull\"\ndeletes = \"propagate\"\n"
    ));
    project.write("it.wasm", esa_builtin::EXAMPLE_ADAPTER);
    project
}

#[test]
fn new_refuses_a_bad_name_with_the_cause() {
    let project = Project::empty();
    for (name, cause) in [
        ("../crm", "it has '.'"),
        ("a/b", "it is a path"),
        ("MyCrm", "it has 'M'"),
        ("my crm", "it has ' '"),
        ("crm\x1b[2J", "it has '\\u{1b}'"),
        ("", "start with a letter"),
        ("2crm", "start with a letter"),
        ("crm-", "end with a letter or a digit"),
        (&"a".repeat(65), "over 64 characters"),
        ("esa-sdk", "try `esa-sdk-adapter`"),
    ] {
        let ran = run(project.command("new").arg(name)).exits(2).says(cause);
        assert!(!ran.stderr.contains('\x1b'));
    }
    assert_eq!(project.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn new_fills_in_the_name_and_overwrites_nothing() {
    let project = Project::empty();
    let written = project.esa("new my-crm --lang rust --json").exits(0).json();
    assert_eq!(written["next"][0], "cd my-crm");
    assert!(project.read("my-crm/esa.toml").contains("release/my_crm.wasm"));
    for file in written["files"].as_array().unwrap() {
        let content = project.read(&format!("my-crm/{}", file.as_str().unwrap()));
        assert!(!content.contains("name}}"), "{file}");
    }

    project.write("my-crm/README.md", "mine");
    project.write("file", "mine");
    project.esa("new my-crm").exits(2).says("`my-crm` exists already");
    project.esa("new file").exits(2).says("`file` exists already");
    assert_eq!([project.read("my-crm/README.md"), project.read("file")], ["mine", "mine"]);
}

#[test]
fn the_shortest_adapter_conforms_and_pulls_through_a_cursor() {
    let project = example(40_000);
    project.esa("conform it.wasm").exits(0);
    project.esa("sync --trace").exits(0).says("read-data-page");
    project.edit("esa.toml", "40000", "39998");
    assert_eq!(project.sync(), "pulled.deleted=2");
    assert_eq!(project.rows("SELECT count(*), max(name) FROM person"), ["39998|Person 9999"]);
}

#[test]
fn inspect_lists_records_and_stops_at_the_limit() {
    // Far more than a listing may have, so reading them all would fail.
    let project = example(u32::MAX);
    let listed = project.esa("inspect it --records --limit 2 --json").exits(0).json();
    let person = |id: u32| json!({"id": id.to_string(), "values": {"id": id, "name": format!("Person {id}")}});
    assert_eq!(listed["structures"][0]["records"], json!([person(1), person(2)]));
    assert_eq!(listed["structures"][0]["more"], true);
    project.esa("inspect it --records").exits(0).says("the first 20 records").says("\"Person 20\"");
    project.esa("inspect it --records --structure persons").exits(2).says("`person`");
    assert!(!project.path("esa.db").exists());
}

#[test]
fn inspect_shows_unreadable_records_and_no_escape() {
    let project = Project::csv("direction = \"pull\"", "id,name\n1,\x1b[2J\u{9b}\n2,b,c\n");
    let ran = project.esa("inspect data --records").exits(0).says("people: 2 records");
    let ran = ran.says("cannot be read");
    assert!(!ran.stdout.contains(['\x1b', '\u{9b}']), "{ran:?}");
}

#[test]
fn a_trace_has_every_call_with_its_fuel() {
    let ran = example(3).esa("sync --trace --json").exits(0);
    let calls = ran.stderr.lines().filter(|line| line.contains("system=\"it\" method="));
    let fuel = |line: &str| line.split_once("fuel=")?.1.split(' ').next()?.parse::<u64>().ok();
    let fuel: Vec<u64> = calls.map(|line| fuel(line).unwrap()).collect();
    let usage = &ran.json()["runs"][0]["usage"];
    assert_eq!(usage["calls"], fuel.len());
    assert!(!fuel.contains(&0) && Some(fuel.iter().sum()) <= usage["fuel"].as_u64());
}

#[test]
fn a_trace_shows_no_secret_and_no_escape() {
    let project = Project::new(
        "[systems.it]\nadapter = \"hostile.wasm\"\nparams.password = { env = \"PASSWORD\" }\n",
    );
    project.write("hostile.wasm", esa_builtin::HOSTILE);
    // As if it had named its structure after the password.
    let ran = run(project.command("inspect it --trace").env("PASSWORD", "things")).exits(0);
    assert!(ran.stderr.contains("structure=\"REDACTED\"") && !ran.stderr.contains("things"));

    let project = Project::csv("direction = \"pull\"", "id\n1\n");
    project.write("data/a\x1b[2J\u{202e}.csv", "id\n1\n");
    let ran = project.esa("inspect data --trace").says("method=\"get-structure-list\"");
    assert!(!ran.stderr.contains(['\x1b', '\u{202e}']), "{ran:?}");
}
