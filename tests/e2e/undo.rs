//! `esa undo`

use crate::harness::{Project, csv_system, summarise};

const FILE: &str = "data/people.csv";
const PEOPLE: &str = "id,name,city\n1,One,Oslo\n2,Two,Rome\n3,Three,Lima\n";

fn synced(direction: &str) -> Project {
    let project = Project::csv("direction = \"both\"\ndeletes = \"propagate\"", PEOPLE);
    project.sync();
    project.edit("esa.toml", "both", direction);
    project
}

fn undo(project: &Project, arguments: &str) -> String {
    summarise(&project.esa(&format!("undo --json {arguments}")))
}

fn table(project: &Project) -> String {
    format!(
        "id,name,city\n{}\n",
        project.rows("SELECT id, name, city FROM people ORDER BY id").join("\n").replace('|', ",")
    )
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort();
    lines
}

#[test]
fn undoing_a_garbled_import_restores_the_table_and_the_second_system() {
    let people = |word: &str| {
        (1..=1000).fold("id,name\n".to_owned(), |text, id| text + &format!("{id},{word} {id}\n"))
    };
    for direction in ["pull", "both"] {
        let source = csv_system("a", &format!("direction = \"{direction}\""));
        let project = Project::new(&(source + &csv_system("b", "direction = \"both\"")));
        project.write("a/people.csv", people("name"));
        project.write("b/people.csv", "id,name\n");
        project.sync();
        project.write("a/people.csv", people("garbled"));
        let run = project.esa("sync --json").exits(0).json()["runs"][0]["id"].clone();
        assert_eq!(project.read("b/people.csv"), people("garbled"));

        assert_eq!(undo(&project, &format!("{run} --dry-run")), "pulled.updated=1000");
        assert_eq!(
            project.rows("SELECT count(*) FROM people WHERE name LIKE 'garbled%'"),
            ["1000"]
        );
        undo(&project, &run.to_string());
        assert_eq!(project.sync(), "");
        assert_eq!(
            project.rows("SELECT count(*) FROM people WHERE name = 'name ' || id"),
            ["1000"]
        );
        assert_eq!(project.read("b/people.csv"), people("name"));
        assert_eq!(project.read("a/people.csv"), people("garbled"));
        project.esa(&format!("undo {run}")).exits(2).says("undone already");
    }
}

#[test]
fn undoing_a_pull_takes_back_each_kind_of_change_and_none_comes_back() {
    let project = synced("pull");
    project.execute("ALTER TABLE people ADD own TEXT; UPDATE people SET own = 'kept ' || id");
    project.write(FILE, "id,name,city\n1,Edited,Oslo\n3,Three,Lima\n4,Four,Baku\n");
    assert_eq!(project.sync(), "pulled.created=1 pulled.updated=1 pulled.deleted=1");
    assert_eq!(undo(&project, "2"), "pulled.created=1 pulled.updated=1 pulled.deleted=1");
    project.edit(FILE, "Lima", "Cusco");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(table(&project), PEOPLE.replace("Lima", "Cusco"));
    assert_eq!(project.rows("SELECT _id, own FROM people WHERE id = '2'"), ["2|kept 2"]);
}

#[test]
fn undoing_a_push_takes_back_each_kind_of_change_and_none_comes_back() {
    for direction in ["push", "both"] {
        let project = synced(direction);
        project.execute(
            "UPDATE people SET name = 'Edited' WHERE id = '1'; DELETE FROM people WHERE id = '2';
             INSERT INTO people (id, name, city) VALUES ('4', 'Four', 'Baku')",
        );
        assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1 pushed.deleted=1");
        undo(&project, "2");
        assert_eq!(project.sync(), "", "{direction}");
        assert_eq!(sorted(&project.read(FILE)), sorted(PEOPLE), "{direction}");
        assert_eq!(table(&project), "id,name,city\n1,Edited,Oslo\n3,Three,Lima\n4,Four,Baku\n");

        undo(&project, "3");
        assert_eq!(project.sync(), "", "{direction}");
        assert_eq!(sorted(&project.read(FILE)), sorted(&table(&project)), "{direction}");
        project.execute("UPDATE people SET city = 'Again'");
        assert_eq!(project.sync(), "pushed.updated=3", "{direction}");
    }
}

#[test]
fn an_edit_made_since_becomes_a_conflict() {
    for (keep, names) in [
        ("local", ["Later", "Two", "Three", "Later"].as_slice()),
        ("remote", &["One", "Two", "Three"]),
    ] {
        let project = synced("both");
        project.write(FILE, PEOPLE.replace("One", "Bad").replace("Two", "Bad") + "4,Bad,Baku\n");
        project.sync();
        project.execute("UPDATE people SET name = 'Later' WHERE id IN ('1', '4')");
        project.sync();
        assert_eq!(undo(&project, "2"), "pulled.updated=1 conflicts=2");
        project.esa("conflicts").says("\"Later\"  \"One\"");
        project.esa(&format!("conflicts resolve --all --keep {keep}")).exits(0);
        project.sync();
        assert_eq!(project.rows("SELECT name FROM people ORDER BY _id"), names);
        assert_eq!(project.sync(), "");
    }
}

#[test]
fn undo_is_guarded_like_any_run() {
    let people = (1..=20).fold("id\n".to_owned(), |text, id| text + &format!("{id}\n"));
    let project = Project::csv("direction = \"both\"\ndeletes = \"propagate\"", &people);
    project.sync();
    assert_eq!(undo(&project, "1"), "held_deletes=20");
    project.esa("deletes approve --all").exits(0);
    assert_eq!([project.sync(), project.sync_with("--full")], ["pulled.deleted=20", ""]);
    assert_eq!(project.read(FILE), people);
}

#[test]
fn retention_drops_earlier_values_and_then_runs() {
    let project = synced("both");
    project.write("esa.toml", format!("retention.undo = \"1ms\"\n{}", project.read("esa.toml")));
    project.sync();
    project.esa("undo 1").exits(2).says("retention.undo");
    project.esa("runs 1").exits(0);
    project.edit("esa.toml", "retention.undo", "retention.runs");
    project.sync();
    project.esa("runs 1").exits(2);
}

#[test]
fn undo_leaves_alone_what_the_run_did_not_write() {
    let project = synced("both");
    let changed = "id,name,city,phone\n1,One,Oslo,555\n20,Two,Rome,\n3,Three,Lima,\n";
    project.write(FILE, changed);
    assert_eq!(project.sync(), "pulled.created=1 pulled.updated=1 pulled.deleted=1");
    let planned = undo(&project, "2 --dry-run");
    assert_eq!(planned, "pulled.created=1 pulled.updated=1 pulled.deleted=1");
    assert_eq!([undo(&project, "2"), project.sync_with("--full")], [planned, String::new()]);
    assert_eq!((table(&project).as_str(), project.read(FILE).as_str()), (PEOPLE, changed));
    assert_eq!(project.rows("SELECT count(phone) FROM people"), ["0"]);
}

#[test]
fn a_later_edit_in_the_system_outlives_undo_under_any_policy() {
    let project = Project::csv("direction = \"both\"\nconflict = \"local\"", PEOPLE);
    project.sync();
    project.edit(FILE, "One", "Bad");
    project.sync();
    project.edit(FILE, "Bad", "Later");
    undo(&project, "2");
    assert_eq!(
        [table(&project), project.read(FILE)],
        [(); 2].map(|()| PEOPLE.replace("One", "Later"))
    );
}

#[test]
fn a_deleted_record_comes_back_with_its_unmapped_fields() {
    let project = Project::csv(
        "direction = \"both\"\ndeletes = \"propagate\"\nfields.name = \"name\"",
        PEOPLE,
    );
    project.sync();
    project.execute("DELETE FROM people WHERE name = 'One'");
    assert_eq!(project.sync(), "pushed.deleted=1");
    assert_eq!(undo(&project, "2"), "pushed.created=1");
    assert_eq!(sorted(&project.read(FILE)), sorted(PEOPLE));
}

#[test]
fn what_has_come_back_by_itself_is_not_brought_back_twice() {
    let project = synced("both");
    project.edit(FILE, "2,Two,Rome\n", "");
    project.sync();
    project.write(FILE, PEOPLE);
    project.sync();
    assert_eq!((undo(&project, "2").as_str(), table(&project).as_str()), ("", PEOPLE));
}
