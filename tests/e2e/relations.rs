//! References between tables, and child rows, with the relations and collections that an adapter
//! declares and with plain fields.

use serde_json::{Value as Json, json};

use crate::harness::Project;

const SAMPLE: &str =
    "[systems.crm]\nadapter = \"sample\"\nallow.dir = { path = \"data\", write = true }\n";
const CSV: &str = "[systems.s]\nadapter = \"csv\"\nallow.dir = { path = \"data\", write = true }\n";

fn sample(cases: &str) -> Project {
    let project = Project::new(&format!(
        "{SAMPLE}[systems.crm.tables.cases]\ndirection = \"both\"\ndeletes = \"propagate\"\n{cases}\n\
         [systems.crm.tables.contacts]\ndirection = \"both\"\nfields.name = \"full_name\"\n"
    ));
    project.write(
        "data/contacts.json",
        r#"[{"id": 7, "full_name": "A"}, {"id": 8, "full_name": "B"}]"#,
    );
    project.write("data/cases.json", r#"[{"id": 1, "summary": "first", "customer": 8, "notes": [{"text": "opened", "minutes": 5}]}]"#);
    project
}

fn with_notes() -> Project {
    let project = sample(
        "fields = { summary = \"summary\", contact_id = \"customer\" }\n\
         collections.notes = { fields = { body = \"text\" }, identify = [\"body\"] }",
    );
    project.execute(
        "CREATE TABLE contacts (id INTEGER PRIMARY KEY, name TEXT);
         CREATE TABLE cases (id INTEGER PRIMARY KEY, summary TEXT, contact_id INTEGER REFERENCES contacts);
         CREATE TABLE notes (id INTEGER PRIMARY KEY, case_id INTEGER REFERENCES cases, body TEXT)",
    );
    assert_eq!(project.sync(), "pulled.created=3");
    project
}

fn cases(project: &Project) -> Json {
    serde_json::from_str(&project.read("data/cases.json")).unwrap()
}

#[test]
fn a_new_table_gets_its_relations_as_keys_and_its_collections_as_json() {
    let project = sample("");
    assert_eq!(project.sync(), "pulled.created=3");
    assert_eq!(
        project.rows("SELECT name, notes FROM cases JOIN contacts ON contacts._id = customer"),
        [r#"B|[{"text":"opened","minutes":5}]"#]
    );
    project.execute(r#"UPDATE cases SET customer = (SELECT _id FROM contacts WHERE name = 'A'), notes = '[{"text":"x"}]'"#);
    assert!(project.sync().contains("pushed.updated=1"));
    assert_eq!(
        (&cases(&project)[0]["customer"], &cases(&project)[0]["notes"][0]["text"]),
        (&json!(7), &json!("x"))
    );
    assert_eq!(project.sync(), "");
}

#[test]
fn every_change_to_a_child_table_reaches_its_parents() {
    let project = with_notes();
    project.execute(
        "INSERT INTO cases (summary) VALUES ('second');
         INSERT INTO notes (case_id, body) VALUES (1, 'called')",
    );
    assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1");
    assert_eq!(cases(&project)[0]["notes"][0], json!({"text": "opened", "minutes": 5}));
    project.execute("UPDATE notes SET case_id = 2 WHERE body = 'called'");
    assert_eq!(project.sync(), "pushed.updated=2");
    assert_eq!(cases(&project)[1]["notes"][0]["text"], "called");
    project.execute(match project.postgres {
        Some(_) => {
            "TRUNCATE notes; INSERT INTO notes (case_id, body) VALUES (1, 'opened'), (1, 'closed')"
        }
        None => "INSERT OR REPLACE INTO notes VALUES (2, 1, 'closed')",
    });
    assert_eq!(project.sync(), "pushed.updated=2");
    assert!(!project.read("data/cases.json").contains("called"));
    assert_eq!(project.sync(), "");

    project.esa("detach crm").exits(0);
    project.execute("DELETE FROM notes");
}

#[test]
fn children_edited_on_both_sides_are_one_conflict() {
    let project = with_notes();
    project.execute("INSERT INTO notes (case_id, body) VALUES (1, 'ours')");
    project.edit("data/cases.json", "opened", "theirs");
    assert_eq!(project.sync(), "conflicts=1");
    project.esa("conflicts").says("ours").says("theirs");
    project.esa("conflicts resolve --all --keep remote").exits(0);
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(project.rows("SELECT body FROM notes"), ["theirs"]);
    project.esa("undo 3").exits(0);
    assert_eq!(project.rows("SELECT body FROM notes ORDER BY 1"), ["opened", "ours"]);
}

#[test]
fn children_can_be_pointed_elsewhere_when_their_parent_is_deleted() {
    let project = with_notes();
    project.execute(
        "UPDATE cases SET contact_id = (SELECT id FROM contacts WHERE name = 'A');
         DELETE FROM contacts WHERE name = 'B'",
    );
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(cases(&project)[0]["customer"], 7);

    project.write(
        "data/cases.json",
        r#"[{"id": 1, "summary": "renamed", "customer": 8, "notes": [{"text": "opened"}]}]"#,
    );
    assert_eq!(project.sync(), "pulled.updated=1 failed=1");
    project.esa("failures").says("whose row in `contacts` was deleted");
}

fn staff(boss: &str, file: &str) -> Project {
    let project = Project::new(&format!(
        "{CSV}[systems.s.tables.staff]\ndirection = \"both\"\ndeletes = \"propagate\"\n\
         fields = {{ name = \"name\", boss_id = \"boss\" }}\n"
    ));
    project.execute(&format!("CREATE TABLE staff (id INTEGER PRIMARY KEY, name TEXT, boss_id INTEGER {boss} REFERENCES staff)"));
    project.write("data/staff.csv", file);
    project
}

const BOSSES: &str =
    "SELECT s.name, b.name FROM staff AS s LEFT JOIN staff AS b ON b.id = s.boss_id ORDER BY 1";

#[test]
fn a_foreign_key_is_translated_unasked_and_a_pair_may_refer_to_each_other() {
    let project = staff("", "id,name,boss\n3,a,2\n2,b,3\n1,c,\n");
    assert_eq!(project.sync(), "pulled.created=3 pulled.updated=2");
    assert_eq!(project.rows(BOSSES), ["a|b", "b|a", "c|NULL"]);
    project.execute("INSERT INTO staff (name) VALUES ('d'), ('e'); UPDATE staff SET boss_id = 9 - id WHERE id > 3");
    assert_eq!(project.sync(), "pushed.created=2 pushed.updated=2");
    assert!(project.read("data/staff.csv").ends_with("4,d,5\n5,e,4\n"));
    assert_eq!(project.sync(), "");
}

#[test]
fn a_reference_that_leads_nowhere_waits_alone_until_it_does() {
    let project = staff("", "id,name,boss\n1,a,9\n");
    assert_eq!(project.sync(), "pulled.created=1 failed=1");
    project.esa("failures").says("field `boss`").says("\"9\"");
    project.execute("UPDATE staff SET name = 'renamed'");
    assert_eq!(project.sync(), "pushed.updated=1 failed=1");
    project.write("data/staff.csv", project.read("data/staff.csv") + "9,z,\n");
    assert_eq!(project.sync(), "pulled.created=1 pulled.updated=1");
    assert_eq!(project.rows(BOSSES), ["renamed|z", "z|NULL"]);
}

#[test]
fn a_join_table_keeps_the_members_that_it_cannot_hold() {
    let project = Project::new(&format!(
        "{CSV}[systems.s.tables.teams]\ndirection = \"both\"\nfields.name = \"name\"\n\
         fields.leads = {{ field = \"leads\", table = \"people\" }}\n\
         collections.members = {{ column = \"person_id\" }}\n\
         [systems.s.tables.people]\ndirection = \"both\"\nfields.name = \"name\"\n"
    ));
    project.execute(
        "CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT);
         CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT, leads JSON);
         CREATE TABLE members (team_id INTEGER REFERENCES teams, person_id INTEGER REFERENCES people, PRIMARY KEY (team_id, person_id))",
    );
    project.write("data/people.csv", "id,name\n11,a\n12,b\n");
    project.write("data/teams.csv", "id,name,leads,members\n1,t,[12],\"[99,11]\"\n");
    assert_eq!(project.sync(), "pulled.created=3 failed=1");
    assert_eq!(
        project.rows("SELECT leads, person_id FROM teams JOIN members ON team_id = id"),
        ["[2]|1"]
    );
    project.execute(
        "INSERT INTO people (name) VALUES ('c'); UPDATE members SET person_id = 3; UPDATE teams SET leads = '[1, 2]'",
    );
    project.sync();
    assert_eq!(
        project.read("data/teams.csv"),
        "id,name,leads,members\n1,t,\"[12,11]\",\"[99,13]\"\n"
    );
    assert_eq!(project.sync(), "failed=1");
}

#[test]
fn check_refuses_what_could_never_be_created() {
    let project = Project::new(&format!(
        "{CSV}[systems.s.tables.a]\ndirection = \"pull\"\nfields.b_id = {{ field = \"b\", table = \"b\" }}\n\
         [systems.s.tables.b]\ndirection = \"pull\"\nfields.a_id = {{ field = \"a\", table = \"a\" }}\n"
    ));
    project.execute("CREATE TABLE a (id INTEGER PRIMARY KEY, b_id INTEGER NOT NULL); CREATE TABLE b (id INTEGER PRIMARY KEY, a_id INTEGER NOT NULL)");
    project.write("data/a.csv", "id,b\n1,1\n");
    project.write("data/b.csv", "id,a\n1,1\n");
    project
        .esa("check")
        .exits(2)
        .says("cycle")
        .says("`a.b_id` needs `b`")
        .says("`b.a_id` needs `a`");
    project.edit("esa.toml", "table = \"a\"", "table = \"aa\"");
    project.esa("check").exits(2).says("there is no table `aa`");
}

#[test]
fn a_relation_needs_its_target_mapped_or_its_ids_asked_for() {
    let project = Project::new(&format!(
        "{SAMPLE}[systems.crm.tables.cases]\ndirection = \"both\"\nfields = {{ summary = \"summary\", who = \"customer\" }}\n"
    ));
    project.write("data/contacts.json", r#"[{"id": 8, "full_name": "B"}]"#);
    project.write("data/cases.json", r#"[{"id": 1, "summary": "first", "customer": 8}]"#);
    project.esa("check").exits(2).says("`customer` refers to `contacts`");
    project.edit("esa.toml", "\"customer\"", "{ field = \"customer\", ids = true }");
    assert_eq!(project.sync(), "pulled.created=1");
    assert_eq!(project.rows("SELECT who FROM cases"), ["8"]);
}

/// Parents in `a`, and in `c` their children, which have lines.
fn family(direction: &str, tie: &str, children: &str) -> Project {
    let settings =
        format!("direction = \"{direction}\"\ndeletes = \"propagate\"\nfields.name = \"name\"\n");
    let project = Project::new(&format!(
        "{CSV}[systems.s.tables.a]\n{settings}[systems.s.tables.c]\n{settings}fields.a_id = \"a\"\n\
         collections.lines = {{ fields = {{ n = \"n\", qty = \"qty\", part_id = \"part\" }}, identify = [\"n\"], on_create.tenant = 7 }}\n"
    ));
    project.execute(&format!(
        "CREATE TABLE a (id INTEGER PRIMARY KEY, name TEXT);
         CREATE TABLE c (id INTEGER PRIMARY KEY, name TEXT, a_id INTEGER REFERENCES a {tie});
         CREATE TABLE lines (id INTEGER PRIMARY KEY, c_id INTEGER REFERENCES c, n INTEGER, qty INTEGER NOT NULL DEFAULT 1,
                             part_id INTEGER REFERENCES a ON DELETE SET NULL, tenant INTEGER NOT NULL, own TEXT)"
    ));
    project.write("data/a.csv", "id,name\n1,x\n2,y\n");
    project.write("data/c.csv", format!("id,name,a,lines\n{children}"));
    project
}

/// A JSON array as a CSV cell.
fn cell(lines: Json) -> String {
    format!("\"{}\"", lines.to_string().replace('"', "\"\""))
}

#[test]
fn a_cascade_takes_no_row_whose_deletion_is_in_conflict() {
    let project = family("both", "ON DELETE CASCADE", "1,k,2,\n2,l,2,\n3,m,1,\n");
    assert_eq!(project.sync(), "pulled.created=5");
    project.execute("UPDATE c SET name = 'edited' WHERE name = 'k'");
    project.write("data/a.csv", "id,name\n1,x\n");
    project.write("data/c.csv", "id,name,a,lines\n3,m,1,\n");
    assert_eq!(project.sync(), "pulled.deleted=1 conflicts=1 failed=1");
    assert_eq!(project.rows("SELECT name FROM c ORDER BY 1"), ["edited", "m"]);
    project.esa("conflicts resolve --all --keep remote").exits(0);
    assert_eq!(project.sync(), "pulled.deleted=2");
}

#[test]
fn a_mapping_that_only_pushes_translates_its_keys_too() {
    let project = family("push", "", "");
    project
        .execute("INSERT INTO a (name) VALUES ('z'); INSERT INTO c (name, a_id) VALUES ('k', 1)");
    assert_eq!(project.sync(), "pushed.created=2");
    assert_eq!(project.read("data/c.csv"), "id,name,a,lines\n1,k,3,\n");
}

#[test]
fn undo_brings_back_references_and_what_children_had_unmapped() {
    let lines = cell(json!([{"n": 1, "qty": 2, "theirs": true}, {"n": 2}]));
    let project = family("both", "", &format!("1,k,2,{lines}\n2,l,1,\n"));
    let before = project.read("data/c.csv");
    assert_eq!(project.sync(), "pulled.created=4");
    assert_eq!(project.sync_with("--full"), "", "a column's default is not pushed");
    project.execute("UPDATE lines SET own = 'kept'");
    project.write(
        "data/c.csv",
        format!("id,name,a,lines\n1,k,2,{}\n2,l,1,\n", cell(json!([{"n": 2, "qty": 1}]))),
    );
    assert_eq!(project.sync(), "pulled.updated=1");
    project.esa("undo 3").exits(0);
    assert_eq!(
        project.rows("SELECT n, qty, tenant, own FROM lines ORDER BY 1"),
        ["1|2|7|kept", "2|1|7|kept"]
    );

    let project = family("both", "", &format!("2,l,1,\n1,k,2,{lines}\n"));
    project.sync();
    project.execute(
        "DELETE FROM lines; DELETE FROM c WHERE name = 'k'; DELETE FROM a WHERE name = 'y'",
    );
    assert_eq!(project.sync(), "pushed.deleted=2");
    project.esa("undo 2").exits(0);
    assert!(project.read("data/c.csv").contains(before.lines().nth(1).unwrap()));
}

#[test]
fn children_that_refer_to_a_deleted_row_are_not_overwritten() {
    let project = family("both", "", &format!("1,k,1,{}\n", cell(json!([{"n": 1, "qty": 1}]))));
    project.edit("esa.toml", "propagate", "ignore");
    project.sync();
    project.execute("DELETE FROM a WHERE name = 'y'; UPDATE lines SET qty = 5");
    let theirs = format!(
        "id,name,a,lines\n1,k,1,{}\n",
        cell(json!([{"n": 1, "qty": 1}, {"n": 2, "part": 2}]))
    );
    project.write("data/c.csv", &theirs);
    assert_eq!(project.sync(), "failed=1");
    assert_eq!(project.read("data/c.csv"), theirs);
}

#[test]
fn a_column_that_joins_a_collection_is_filled() {
    let project = family(
        "both",
        "",
        &format!("1,k,1,{}\n", cell(json!([{"n": 1, "qty": 1, "own": "theirs"}]))),
    );
    project.sync();
    project.edit("esa.toml", "n = \"n\"", "n = \"n\", own = \"own\"");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(project.rows("SELECT own FROM lines"), ["theirs"]);
}

#[test]
fn a_key_that_another_row_has_taken_is_pushed_again() {
    let project = family("both", "", "1,k,2,\n");
    project.edit("esa.toml", "propagate", "ignore");
    project.sync();
    project.execute("UPDATE c SET a_id = NULL; DELETE FROM a WHERE id = 2; INSERT INTO a VALUES (2, 'z'); UPDATE c SET a_id = 2");
    assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1");
    assert_eq!(project.read("data/c.csv"), "id,name,a,lines\n1,k,3,\n");
}

#[test]
fn the_application_can_mend_a_reference_that_leads_nowhere() {
    let project = family("both", "", "1,k,gone,\n");
    assert_eq!(project.sync(), "pulled.created=3 failed=1");
    project.execute("UPDATE c SET a_id = 2");
    assert_eq!(project.sync(), "conflicts=1");
    project.esa("conflicts resolve --all --keep local").exits(0);
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(project.read("data/c.csv"), "id,name,a,lines\n1,k,2,\n");
}

#[test]
fn a_long_chain_is_created_and_deleted_in_one_run_each() {
    let mut chain: Vec<String> = (2..=120).map(|id| format!("{id},n{id},{}\n", id - 1)).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut chain);
    let project = staff("NOT NULL", "id,name,boss\n1,root,1\n");
    project.edit("esa.toml", "deletes", "identify = [\"name\"]\nmax_deletes = 200\ndeletes");
    project.execute("INSERT INTO staff (name, boss_id) VALUES ('root', 1)");
    assert_eq!(project.sync(), "");
    project.write("data/staff.csv", format!("id,name,boss\n1,root,1\n{}", chain.concat()));
    assert_eq!(project.sync(), "pulled.created=119");
    project.write("data/staff.csv", "id,name,boss\n1,root,1\n");
    assert_eq!(project.sync(), "pulled.deleted=119");
}
