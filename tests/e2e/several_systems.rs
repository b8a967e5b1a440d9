//! Several systems on one table, and pools.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::{Project, csv_system};

const BOTH: &str = "direction = \"both\"\ndeletes = \"propagate\"";

#[test]
fn one_sync_brings_three_systems_to_rest() {
    let mirror = "direction = \"push\"\nfields = { id = \"id\", name = \"label\" }";
    let project = Project::new(
        &[csv_system("a", BOTH), csv_system("c", mirror), csv_system("b", BOTH)].concat(),
    );
    project.write("a/people.csv", "id,name,city\n1,One,Oslo\n2,Two,Rome\n");
    project.write("b/people.csv", "id,name,city\n2,Two,\n3,Three,Lima\n");
    project.write("c/people.csv", "id,label\n");
    project.esa("check").exits(0);
    assert_eq!(project.sync(), "pulled.created=3 pushed.created=5 pushed.updated=1");
    project.edit("a/people.csv", "One", "Uno");
    project.edit("b/people.csv", "1,One,Oslo", "1,One,Bergen");
    project.edit("b/people.csv", "2,Two,Rome\n", "");
    project.sync();
    assert_eq!(project.read("a/people.csv"), "id,name,city\n1,Uno,Bergen\n3,Three,Lima\n");
    assert_eq!(project.read("b/people.csv"), "id,name,city\n3,Three,Lima\n1,Uno,Bergen\n");
    assert_eq!(project.read("c/people.csv"), "id,label\n1,Uno\n2,Two\n3,Three\n");
    assert_eq!(project.sync(), "");
}

/// A large batch skips the triggers where only its own mapping has any.
#[test]
fn large_batches_reach_a_second_system_and_the_rows_that_they_cascade_to() {
    let file = |code: &str| {
        (1..=200).fold("id,code\n".to_owned(), |file, id| format!("{file}{id},{code}{id}\n"))
    };
    let both = "direction = \"both\"\nfields = { id = \"id\", code = \"code\" }";
    let notes = csv_system("n", both).replace("tables.people", "tables.notes");
    let project = Project::new(&(csv_system("a", both) + &notes));
    project.execute(
        "CREATE TABLE people (id INTEGER PRIMARY KEY, code TEXT UNIQUE);
         CREATE TABLE notes (id INTEGER PRIMARY KEY, code TEXT REFERENCES people (code) ON UPDATE CASCADE)",
    );
    project.write("a/people.csv", file("x"));
    project.write("n/notes.csv", file("x"));
    assert_eq!(project.sync_with("a"), "pulled.created=200");
    assert_eq!(project.sync(), "pulled.created=200");
    project.write("a/people.csv", file("y"));
    assert_eq!(project.sync_with("a"), "pulled.updated=200");
    assert_eq!(
        [project.sync(), project.read("n/notes.csv")],
        ["pushed.updated=200".into(), file("y")]
    );

    project.execute("DROP TABLE notes");
    let config = project.read("esa.toml").replace(&notes, &csv_system("b", both));
    project.write("esa.toml", config);
    project.write("b/people.csv", file("y"));
    assert_eq!(project.sync(), "");
    project.write("a/people.csv", file("z"));
    assert_eq!(project.sync(), "pulled.updated=200 pushed.updated=200");
    assert_eq!([project.sync(), project.read("b/people.csv")], [String::new(), file("z")]);
}

#[test]
fn one_systems_spelling_is_adopted_and_not_passed_on() {
    let crm = "[systems.crm]\nadapter = \"sample\"\nallow.dir = { path = \"crm\", write = true }\n\
               [systems.crm.tables.people]\nstructure = \"contacts\"\ndirection = \"both\"\nfields = { name = \"full_name\" }\n";
    let project = Project::new(&(csv_system("a", BOTH) + crm));
    project.write("a/people.csv", "id,name\n1,padded  \n");
    project.write("crm/contacts.json", "[]");
    assert_eq!([project.sync(), project.sync()], ["pulled.created=1 pushed.created=1", ""]);
    assert_eq!(project.rows("SELECT name FROM people"), ["padded"]);
    assert_eq!(project.read("a/people.csv"), "id,name\n1,padded  \n");
}

fn pool() -> Project {
    let member = "direction = \"pull\"\ncreate = false\ndeletes = \"flag\"\ndeleted_flag = \"gone\"\n\
                  fields = { login = \"id\", phone = \"phone\" }";
    let pool = "[pools.staff]\nsystems = [\"a\", \"b\"]\n";
    let project =
        Project::new(&[&csv_system("b", member), &csv_system("a", member), pool].concat());
    project.execute(
        "CREATE TABLE people (pk INTEGER PRIMARY KEY, login TEXT, phone TEXT, gone BOOLEAN DEFAULT false);
         INSERT INTO people (login) VALUES ('both'), ('first'), ('second'), ('neither')",
    );
    project.write("a/people.csv", "id,phone\nboth,1\nfirst,1\nunknown,1\n");
    project.write("b/people.csv", "id,phone\nboth,2\nsecond,2\n");
    project
}

fn state(project: &Project) -> String {
    project.rows("SELECT phone, gone FROM people ORDER BY pk").join(" ")
}

#[test]
fn in_a_pool_the_earlier_member_wins_and_a_row_that_none_has_is_flagged() {
    let project = pool();
    assert_eq!(project.sync_with("--pool staff"), "pulled.updated=3 pulled.deleted=1 overruled=1");
    assert_eq!(state(&project), "1|0 1|0 2|0 NULL|1");
    project.esa("sync").exits(0).says("1 record overruled");

    // One record moves between members, one leaves the earlier, one leaves both, and one arrives.
    project.write("a/people.csv", "id,phone\nneither,1\n");
    project.write("b/people.csv", "id,phone\nboth,2\nfirst,1\n");
    project.execute("ALTER TABLE people ADD never INTEGER CHECK (NOT (login = 'first' AND gone))");
    assert_eq!(project.sync(), "pulled.updated=2 pulled.deleted=1");
    assert_eq!(state(&project), "2|0 1|0 2|1 1|0");
    assert_eq!(project.sync(), "");
}

#[test]
fn a_pool_flags_nothing_unless_every_member_was_listed() {
    let project = pool();
    project.sync_with("b --pool staff");
    assert_eq!(state(&project), "2|0 NULL|0 2|0 NULL|0");
    project.write("a/people.csv", [0xff]);
    assert_ne!(project.esa("sync").code, 0);
    assert_eq!(state(&project), "2|0 NULL|0 2|0 NULL|0");
    project.write("a/people.csv", "id,phone\nboth,1\n");
    assert_eq!(project.sync(), "pulled.updated=1 pulled.deleted=2 overruled=1");
    assert_eq!(state(&project), "1|0 NULL|1 2|0 NULL|1");
}

#[test]
fn a_pools_flags_are_guarded_and_a_rejected_one_is_not_asked_again() {
    let project = pool();
    project.sync();
    project.write("a/people.csv", "id,phone\n");
    assert_eq!(project.sync(), "pulled.updated=1 held_deletes=1");
    project.esa("deletes reject --all").exits(0);
    assert_eq!([project.sync(), project.sync()], ["", ""]);
    assert_eq!(state(&project), "2|0 1|0 2|0 NULL|1");
}

#[test]
fn a_stalled_system_does_not_hold_up_one_on_other_tables() {
    let stalled = "[systems.slow]\nadapter = \"slow.wasm\"\nparams.act = [\"sleep\"]\n[systems.slow.tables.things]\ndirection = \"pull\"\n";
    let project = Project::new(&(stalled.to_owned() + &csv_system("a", BOTH)));
    project.write("slow.wasm", esa_builtin::HOSTILE);
    project.write("a/people.csv", "id\n1\n");
    let mut sync = project.command("sync").stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(sync.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    sync.kill().unwrap();
    sync.wait().unwrap();
    assert!(first.starts_with("a: ok"), "{first}");
}

#[test]
fn systems_whose_tables_refer_to_each_other_run_in_their_order() {
    let parents = csv_system("a", "direction = \"pull\"\nfields = { id = \"id\" }");
    let children = csv_system(
        "b",
        "structure = \"people\"\ndirection = \"pull\"\nfields = { parent = \"id\" }",
    );
    let project = Project::new(&(parents + &children.replace(".people]", ".children]")));
    project.execute("CREATE TABLE people (id TEXT PRIMARY KEY); CREATE TABLE children (pk INTEGER PRIMARY KEY, parent TEXT REFERENCES people)");
    project.write(
        "a/people.csv",
        (1..=5000).fold("id\n".to_owned(), |text, id| text + &format!("{id}\n")),
    );
    project.write("b/people.csv", "id\n5000\n");
    assert_eq!(project.sync(), "pulled.created=5001");
}

#[test]
fn rows_added_without_keys_in_several_places_stay_apart() {
    for direction in ["both", "pull"] {
        let settings = format!("direction = \"{direction}\"");
        let project = Project::new(&(csv_system("a", &settings) + &csv_system("b", &settings)));
        let write = |a: &str, b: &str| {
            project.write("a/people.csv", format!("id,name,mail\n1,One,\n{a}"));
            project.write("b/people.csv", format!("id,name,mail\n1,One,\n{b}"));
        };
        write("", "");
        project.sync();
        write(",Named,\n", ",,mailed\n");
        project.execute("INSERT INTO people (id, name) VALUES (NULL, 'Keyless'), ('2', 'Keyed')");
        assert!(!project.sync().contains("failed"));
        assert_eq!(project.sync(), "");
        let rows = project.rows("SELECT name, mail FROM people ORDER BY 1 NULLS FIRST");
        assert_eq!(rows, ["NULL|mailed", "Keyed|NULL", "Keyless|NULL", "Named|NULL", "One|NULL"]);
    }
}

#[test]
fn ids_that_one_system_assigns_do_not_renumber_another() {
    let crm = "[systems.crm]\nadapter = \"sample\"\nallow.dir = { path = \"crm\", write = true }\n\
               [systems.crm.tables.people]\nstructure = \"contacts\"\ndirection = \"both\"\n";
    let project = Project::new(&(csv_system("a", BOTH) + crm));
    project.write("a/people.csv", "id,full_name\n7,Seven\n");
    project.write("crm/contacts.json", "[]");
    project.esa("sync").exits(2).says("also has the column `id`");
    assert_eq!(project.read("a/people.csv"), "id,full_name\n7,Seven\n");
}

#[test]
fn a_full_sync_does_not_empty_what_a_later_member_filled() {
    let project = pool();
    project.write("a/people.csv", "id,phone\nboth,\nfirst,1\nneither,1\n");
    project.sync();
    assert_eq!([project.sync_with("a --full"), project.sync_with("--full")], ["", ""]);
    assert_eq!(state(&project), "2|0 1|0 2|0 1|0");
}
