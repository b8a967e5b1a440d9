//! Cross-references and latches, from the command line and through HelperApi.

use crate::harness::Project;

const FILE: &str = "data/people.csv";

#[track_caller]
fn ask(project: &Project, command: &str) -> String {
    project.esa(command).exits(0).stdout.trim_end().to_owned()
}

#[test]
fn the_services_work_for_applications_that_no_mapping_names() {
    let project = Project::new("");
    assert_eq!(ask(&project, "xref key shop order 17"), "");
    let key = ask(&project, "xref create shop order 17");
    assert_eq!(ask(&project, "xref create shop order 17"), key);
    assert_eq!(ask(&project, "xref create shop order 18 --key given"), "given");
    ask(&project, &format!("xref insert billing order INV-1 {key}"));
    ask(&project, "xref insert billing customer INV-1 other");
    assert_eq!(ask(&project, "xref key billing order INV-1"), key);
    assert_eq!(ask(&project, &format!("xref id shop order {key}")), "17");
    project.esa("xref insert shop order 19 given").exits(2).says("already has the ID `18`");

    assert_eq!(project.esa("xref delete shop order given --json").json()["deleted"], 1);
    assert!(project.esa("xref id shop order given --json").exits(0).json()["id"].is_null());
    assert_eq!(project.esa("xref delete-object order --json").json()["deleted"], 2);
    assert_eq!(ask(&project, "xref key billing customer INV-1"), "other");

    let latch = |verb: &str, application: &str| {
        ask(&project, &format!("latch {verb} {application} order k"))
    };
    let states = [
        latch("test", "shop"),
        latch("close", "shop"),
        latch("test", "shop"),
        latch("test", "billing"),
    ];
    assert_eq!(states, ["open", "closed", "closed", "open"]);
    assert_eq!([latch("open", "shop"), latch("test", "shop")], ["open", "open"]);
}

fn existing(settings: &str) -> Project {
    let mapping = format!("{settings}\nfields = {{ name = \"name\", city = \"city\" }}");
    let project = Project::csv(&mapping, "id,name,city\na,One,Oslo\nb,Two,Rome\n");
    project.execute("CREATE TABLE people (pk INTEGER PRIMARY KEY, name TEXT, city TEXT); INSERT INTO people (name) VALUES ('One'), ('Two')");
    project
}

#[test]
fn inserting_a_cross_reference_pairs_two_records_by_hand() {
    let project = existing("direction = \"both\"\ncreate = false");
    ask(&project, "xref insert data people a 1");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(
        [ask(&project, "xref id data people 1"), ask(&project, "xref key data people b")],
        ["a", ""]
    );
    project.esa("xref insert data people b 9").exits(2).says("no row `9`");
    ask(&project, "xref insert data people b 2");
    assert_eq!(project.sync(), "pulled.updated=1");

    ask(&project, "xref delete data people 1");
    project.execute("UPDATE people SET city = 'Here'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(project.read(FILE), "id,name,city\na,One,Oslo\nb,Two,Here\n");

    assert_eq!(ask(&project, "xref create data people a"), "3");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(project.rows("SELECT name, city FROM people WHERE pk = 3"), ["One|Oslo"]);
    assert_eq!(project.esa("xref delete-object people --json").json()["deleted"], 2);
    assert_eq!([project.sync(), ask(&project, "xref key data people b")], ["", ""]);
}

#[test]
fn a_mistyped_id_deletes_no_row() {
    let project = existing("direction = \"pull\"\ncreate = false\ndeletes = \"propagate\"");
    ask(&project, "xref insert data people a 1");
    ask(&project, "xref insert data people typo 2");
    assert_eq!(project.sync(), "pulled.updated=1 failed=1");
    ask(&project, "xref delete data people 2");
    assert_eq!((project.sync().as_str(), project.rows("SELECT name FROM people").len()), ("", 2));
}

#[test]
fn a_closed_latch_holds_back_every_push_of_its_row_and_no_pull() {
    let people = "id,name,city\n1,One,Oslo\n2,Two,Rome\n3,Three,Lima\n";
    let project = Project::csv("direction = \"both\"\ndeletes = \"propagate\"", people);
    project.sync();
    let latches =
        |verb: &str| [1, 2, 4].map(|key| ask(&project, &format!("latch {verb} data people {key}")));
    latches("close");
    project.execute("UPDATE people SET name = 'Edited'; DELETE FROM people WHERE _id = 2; INSERT INTO people (name) VALUES ('Four')");
    project.edit(FILE, "Oslo", "Bergen");
    assert_eq!([project.sync(), project.sync()], ["pulled.updated=1 pushed.updated=1", ""]);
    assert_eq!(project.read(FILE), people.replace("Oslo", "Bergen").replace("Three", "Edited"));
    latches("open");
    assert_eq!(
        [project.sync(), project.sync()],
        ["pushed.created=1 pushed.updated=1 pushed.deleted=1", ""]
    );
}

/// What a real component hears when it makes these calls, one after the other.
fn through_helper_api(project: &Project, direction: &str, calls: &[&str]) -> Vec<String> {
    let acts: Vec<String> = calls.iter().map(|call| format!("helper {call}")).collect();
    project.write("guest.wasm", esa_builtin::HOSTILE);
    project.write("esa.toml", format!(
        "[systems.guest]\nadapter = \"guest.wasm\"\nparams.act = {acts:?}\n[systems.guest.tables.things]\ndirection = \"{direction}\"\n"
    ));
    project.sync();
    let outcome = |act: &String| {
        project.rows(&format!("SELECT note FROM things WHERE name = '{act}'")).concat()
    };
    acts.iter().map(outcome).collect()
}

#[test]
fn an_adapter_has_the_services_for_its_own_system_alone() {
    let project = Project::new("");
    ask(&project, "xref insert other order 17 theirs");
    let calls = [
        ("get-canonical-key order 17", "None"),
        ("create-xref order 17 ours", "ours"),
        ("insert-xref order 18 second", "done"),
        ("get-native-id order ours", "Some(\"17\")"),
        ("delete-xref order ours", "done"),
        ("get-canonical-key order 18", "Some(\"second\")"),
        ("delete-by-object order", "done"),
        ("get-native-id order second", "None"),
        ("close-latch order a", "done"),
        ("close-latch order b", "done"),
        ("open-latch order b", "done"),
        ("is-latch-closed order a", "true"),
        ("is-latch-closed order b", "false"),
    ];
    let heard = through_helper_api(&project, "both", &calls.map(|(call, _)| call));
    for ((call, expected), heard) in calls.iter().zip(heard) {
        assert!(heard.ends_with(expected), "{call}: {heard}");
    }
    assert_eq!(
        [ask(&project, "xref key other order 17"), ask(&project, "latch test guest order a")],
        ["theirs", "closed"]
    );
}

#[test]
fn an_adapter_learns_row_keys_only_where_it_is_pushed_to() {
    for (direction, expected) in [("both", "Some(\"2\")"), ("pull", "NotMapped")] {
        let project = Project::empty();
        through_helper_api(&project, direction, &[]);
        let heard =
            through_helper_api(&project, direction, &["get-canonical-key THINGS 2"]).concat();
        assert!(heard.contains(expected), "{direction}: {heard}");
    }
}
