//! From `esa new --lang rust` to a two-way sync, by the commands of the tutorial and the README.

use super::walk::{Walk, blocks};

const TUTORIAL: &str = include_str!("../../../docs/writing-an-adapter.md");
const READING: &str = include_str!("../../../examples/adapters/rust/src/lib.rs");
const TWO_WAY: &str = include_str!("../../../templates/rust/src/lib.rs");

#[test]
fn adapters_are_as_short_as_the_tutorial_says() {
    assert!(READING.lines().count() < 25 && TWO_WAY.lines().count() < 100);
    assert!(blocks(TUTORIAL, "rust").contains(&READING));
}

#[test]
fn a_new_adapter_builds_conforms_and_syncs_both_ways() {
    let Some(walk) = Walk::start(TUTORIAL, &[]) else { return };
    // The versions that are on this machine already.
<<<<<<< HEAD
    project.write("crm/Cargo.lock", include_str!("../../../Cargo.lock"));

    let data = serde_json::from_str(&project.read("crm/db.json")).unwrap();
    let Some(server) = JsonServer::start(&data).unwrap() else { return };
    let config = project.read("crm/esa.toml").replace("http://127.0.0.1:3000", &server.url());
    project.write("crm/esa.toml", config);
    let readme = project.read("crm/README.md");
    let mut said = String::new();
    for block in blocks(&readme, "sh").iter().chain(&tutorial[1..]) {
        // That server is running, on a free port.
        if !block.starts_with("npx --yes json-server@0.17.4 ") {
            let Ran { stdout, stderr, .. } = in_crm(block).exits(0);
            said += &(stdout + &stderr);
        }
    }
    assert!(said.contains("ok. 2 passed") && !said.contains("warning"), "{said}");
    assert!(said.contains("contacts/update-sets-the-given-fields"), "{said}");
    assert_eq!(server.call("GET", "/contacts/1", Json::Null).unwrap()["visits"], 4);
    in_crm("cargo fmt --check").exits(0);

    server.call("POST", "/contacts", json!({"name": "theirs"})).unwrap();
    server.call("PATCH", "/contacts/1", json!({"email": null})).unwrap();
    let ours = "INSERT INTO contacts (name) VALUES ('ours'); DELETE FROM contacts WHERE id = 2";
    assert_eq!(
        summarise(&in_crm(&format!("sqlite3 esa.db \"{ours}\"; esa sync --json"))),
        "pulled.created=1 pulled.updated=1 pushed.created=1 pushed.deleted=1"
    );
    let rows = in_crm("sqlite3 esa.db 'SELECT id, name, email FROM contacts ORDER BY id'").stdout;
    assert_eq!(rows, "1|First Example|\n3|theirs|\n4|ours|\n");
    assert_eq!(server.call("GET", "/contacts/4", Json::Null).unwrap()["name"], "ours");
    assert!(server.call("GET", "/contacts/2", Json::Null).is_err());
=======
    walk.project.write("crm/Cargo.lock", include_str!("../../../Cargo.lock"));
    let said = walk.follow(str::to_owned);
    assert!(said.contains("2 passed") && !said.contains("warning"), "{said}");
    walk.run("cargo fmt --check").exits(0);
    walk.sync_both_ways();
>>>>>>> 60ff6e6 (wip)

    let (old, panic) =
        ("let paging =", "assert!(self.page_size < 9, \"too many\\na\\nb\\nc\\nd\");");
    let line = 1 + TWO_WAY.lines().position(|line| line.contains(old)).unwrap();
    walk.project.edit("crm/src/lib.rs", old, &format!("{panic} {old}"));
    let crashed =
        walk.run("cargo build --quiet --release --target wasm32-wasip2; esa sync").exits(1);
    crashed.says(&format!("panicked at src/lib.rs:{line}:9: too many"));

    project.edit("crm/src/lib.rs", "visits: Option<i32>", "visits: u64");
    let refused = in_crm("cargo build --quiet --release --target wasm32-wasip2").exits(101);
    refused.says("`u64` cannot be the type of a field").says("visits: u64,");
}
