//! The commands around `sync`: `init`, `adapters`, `check`, `status`, `runs` and `inspect`.

use crate::harness::Project;

#[test]
fn init_beside_a_file_writes_a_configuration_that_syncs() {
    let project = Project::empty();
    project.write(
        "Customer List.csv",
        "id;zip;visits;balance;active;since\n1;01234;5;1,50;yes;31.01.2027\n2;99999;;20,00;no;\n",
    );
    project.esa("sync").exits(2).says("esa init");
    project.esa("init csv").exits(0).says("customer_list");
    project.esa("check").exits(0);
    assert!(!project.path("esa.db").exists());
    assert_eq!(project.sync(), "pulled.created=2");
    let typed = "SELECT quote(zip), quote(visits), quote(balance), quote(active), quote(since) FROM customer_list";
    assert_eq!(project.rows(typed)[0], "'01234'|5|'1.50'|1|'2027-01-31'");
    project.execute("UPDATE customer_list SET balance = '2.25', active = 0 WHERE id = 1");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert!(project.read("Customer List.csv").contains("1;01234;5;2,25;no;31.01.2027\n"));
}

#[test]
fn init_finds_a_key_that_every_row_has_and_leaves_out_a_file_without_one() {
    let project = Project::empty();
    let members = "team,email,name\nred,a@example.com,A\nred,,B\n";
    project.write("members.csv", members);
    project.write("log.csv", "event\nsame\nsame\n");
    project.esa("init csv").exits(0).says("is left out");
    assert!(project.read("esa.toml").contains("members = { key = \"name\" }"));
    assert_eq!(project.sync(), "pulled.created=2");
    assert_eq!(project.read("members.csv"), members);
}

#[test]
fn init_adds_to_a_configuration_and_maps_an_existing_table() {
    let project = Project::new("# mine\n");
    project.esa("init csv").exits(2).says("nothing to sync");
    project.execute("CREATE TABLE people (pk INTEGER PRIMARY KEY, full_name TEXT, own TEXT)");
    project.write("in/people.csv", "id,Full Name\n1,One\n");
    project.esa("init csv --dir in --direction pull").exits(0);
    project.esa("init csv --dir in").exits(2).says("--name");
    project.esa("init sample --param page_size=2 --structure contacts").exits(0);
    assert!(project.read("esa.toml").starts_with("# mine\n"));
    assert_eq!(project.sync(), "pulled.created=1");
    assert_eq!(project.rows("SELECT full_name FROM people"), ["One"]);
}

#[test]
fn check_points_at_the_line_and_suggests_a_name() {
    let check = |settings: &str| {
        Project::csv(&format!("direction = \"both\"\n{settings}"), "id,name\n")
            .esa("check")
            .exits(2)
    };
    check("fields = { name = \"nmae\" }").says("did you mean `name`?").says("esa.toml:6:12");
    check("structure = \"peopel\"").says("did you mean `people`?").says("esa.toml:6:1");
    check("identify = [\"email\"]").says("there are: `id`, `name`");
    check("delets = \"flag\"").says("unknown key `delets`").says("6 | delets");
    let project = Project::csv("direction = \"both\"", "id,name\n");
    project.execute("CREATE TABLE people (name)");
    assert_eq!(project.esa("check --json").exits(2).json()["systems"][0]["line"], 4);
}

#[test]
fn one_broken_system_does_not_stop_another() {
    let project = Project::csv("direction = \"both\"", "id\n1\n");
    project.write(
        "esa.toml",
        format!("[systems.first]\nadapter = \"cvs\"\n{}", project.read("esa.toml")),
    );
    let runs = project.esa("sync --json").exits(2).says("esa.toml:2").json();
    assert_eq!(
        (&runs["runs"][0]["status"], &runs["runs"][1]["status"]),
        (&"failed".into(), &"ok".into())
    );
    project.esa("sync data").exits(0);
    project.esa("sync dat").exits(2).says("did you mean `data`?");
}

#[test]
fn status_and_runs_say_what_is_pending_and_what_happened() {
    let project = Project::csv("direction = \"both\"", "id,name\n1,One\n2,Two\n");
    project.esa("status").exits(0).says("never run");
    project.sync();
    project.esa("status").says("nothing pending");
    project.execute("UPDATE people SET name = 'a'; UPDATE people SET name = 'b'");
    assert_eq!(project.esa("status --json").json()["systems"][0]["tables"][0]["pending"], 2);
    project.esa("sync").exits(0).says("people: pushed 2 updated");
    let runs = project.esa("runs --json").json();
    assert_eq!(
        (&runs["runs"][0]["id"], &runs["runs"][1]["tables"][0]["pulled"]["created"]),
        (&2.into(), &2.into())
    );
}

#[test]
fn inspect_shows_what_an_adapter_asks_for_and_offers() {
    let project = Project::empty();
    project.esa("adapters").exits(0).says("csv").says("sample");
    project
        .esa("inspect csv")
        .exits(0)
        .says("delimiter")
        .says("wasi:filesystem")
        .says("granted nothing");
    project.esa("inspect cvs").exits(2);
    project.esa("init sample").exits(0);
    let sample = project.esa("inspect sample --json --locale de").exits(0).json();
    assert_eq!(sample["structures"][0]["label"], "Kontakte");
    assert_eq!(sample["structures"][1]["relations"][0]["target"], "contacts");
}
