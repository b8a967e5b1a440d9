//! Files, tables and configurations that change shape between runs.

use crate::harness::Project;

const FILE: &str = "data/people.csv";
const PEOPLE: &str = "id,name,note\n1,One,first\n2,Two,second\n";

fn synced(settings: &str) -> Project {
    let project = Project::csv(&format!("direction = \"both\"\n{settings}"), PEOPLE);
    assert_eq!(project.sync(), "pulled.created=2");
    project
}

fn configure(project: &Project, line: &str) {
    project.write("esa.toml", project.read("esa.toml") + line);
}

#[test]
fn a_new_field_becomes_a_new_column() {
    let project = synced("");
    project.write(FILE, "ID,Name,note,city\n1,One,first,Oslo\n2,Two,second,\n");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(
        project.rows("SELECT * FROM people ORDER BY _id"),
        ["1|1|One|first|Oslo", "2|2|Two|second|NULL"]
    );
}

#[test]
fn a_new_field_does_not_reach_a_column_that_was_never_shared() {
    let project = synced("");
    project.execute("ALTER TABLE people ADD salary TEXT; UPDATE people SET salary = 'private'");
    project.write(FILE, "id,name,note,salary\n1,One,first,\n2,Two,second,\n");
    project.esa("sync").exits(2).says("already has such a column");
    assert!(!project.read(FILE).contains("private"));
    assert_eq!(project.sync_with("--confirm"), "pushed.updated=2");
}

#[test]
fn a_renamed_field_stops_the_run_and_a_queued_edit_survives_the_mending() {
    let project = synced("");
    project.execute("UPDATE people SET note = 'queued' WHERE id = '1'");
    project.edit(FILE, "note", "remark");
    project.esa("sync").exits(2).says("no longer has the field `note`");
    assert_eq!(project.rows("SELECT note FROM people ORDER BY _id"), ["queued", "second"]);
    configure(&project, "fields = { id = \"id\", name = \"name\", note = \"remark\" }");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(project.read(FILE), "id,name,remark\n1,One,queued\n2,Two,second\n");
}

#[test]
fn a_dropped_column_blanks_nothing() {
    let project = synced("");
    project.execute("ALTER TABLE people DROP note");
    project.esa("sync").exits(2).says("no longer has the column `note`");
    assert_eq!(project.sync_with("--confirm"), "pulled.updated=2");
    assert_eq!(project.read(FILE), PEOPLE);
}

#[test]
fn a_dropped_table_is_loaded_again_and_deletes_nothing() {
    let project = synced("deletes = \"propagate\"");
    project.execute("DROP TABLE people");
    assert_eq!([project.sync(), project.sync()], ["pulled.created=2", ""]);
    assert_eq!(project.read(FILE), PEOPLE);
}

#[test]
fn editing_the_mapping_keeps_links_and_pending_edits() {
    let project = synced("identify = []\nfields = { name = \"name\" }");
    project.execute("UPDATE people SET name = 'Local' WHERE _id = 1");
    project.edit("esa.toml", "{ name = \"name\" }", "{ remark = \"note\", name = \"name\" }");
    assert_eq!(project.sync(), "pulled.updated=2 pushed.updated=1");
    assert_eq!(
        project.rows("SELECT name, remark FROM people ORDER BY _id"),
        ["Local|first", "Two|second"]
    );
}

#[test]
fn another_endpoint_stops_the_run_before_any_write_until_confirmed() {
    let project = synced("deletes = \"propagate\"");
    project.execute("UPDATE people SET name = 'Local' WHERE id = '1'");
    project.write("moved/people.csv", PEOPLE);
    project.edit("esa.toml", "path = \"data\"", "path = \"moved\"");
    project.esa("sync").exits(2).says("--confirm").says("esa detach data");
    assert_eq!(project.read("moved/people.csv"), PEOPLE);
    assert_eq!(project.sync_with("--confirm"), "pushed.updated=1");

    project.edit("esa.toml", "adapter = \"csv\"", "adapter = \"csv\"\nparams.key = \"name\"");
    project.esa("sync").exits(2).says("--confirm");
}

#[test]
fn detaching_leaves_the_rows_and_no_trigger_and_a_later_sync_matches_anew() {
    let project = synced("");
    project.esa("detach nobody").exits(2);
    project.esa("detach data").exits(0);
    assert_eq!(
        project.rows(match project.postgres {
Some(_) => "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal UNION SELECT relname FROM pg_class WHERE relname ~ '^esa_[a-z]+_1$'",
None => "SELECT name FROM sqlite_schema WHERE type = 'trigger' OR name GLOB 'esa_*_1'",
}),
        [""; 0]
    );
    assert_eq!(project.sync(), "");
    assert_eq!(project.rows("SELECT name FROM people"), ["One", "Two"]);
}

#[test]
fn twin_keys_are_reported_and_identical_repeats_are_one_record() {
    let project = Project::csv(
        "direction = \"both\"",
        "id,colour\n7,red\n8,green\n7,blue\n8,green\n9,black\n",
    );
    assert_eq!([project.sync(), project.sync()], ["pulled.created=2 failed=1", "failed=1"]);
    project.write(FILE, "id,colour\n9,white\n7,red\n8,green\n9,black\n");
    assert_eq!(project.sync(), "pulled.created=1 failed=1");
    project.esa("failures").says("record 9");
    assert_eq!(
        project.rows("SELECT id, colour FROM people ORDER BY _id"),
        ["8|green", "9|black", "7|red"]
    );
}

#[test]
fn a_database_of_a_later_format_is_refused_untouched() {
    let project = synced("");
    project.execute("UPDATE esa_format SET version = 2");
    project.esa("sync").exits(1).says("use a newer esa");
}

#[test]
fn a_heading_may_be_spelled_with_spaces_or_underscores() {
    let project = Project::csv(
        "direction = \"both\"\ntypes.last_seen = \"date\"",
        "id,Last Seen\n1,31.1.2027\n",
    );
    assert_eq!(project.sync(), "pulled.created=1");
    project.edit(FILE, "Last Seen", "last-seen");
    assert_eq!(project.sync(), "");
    assert_eq!(project.rows("SELECT last_seen FROM people"), ["2027-01-31"]);
}
