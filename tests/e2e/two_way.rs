//! The main job: a CSV file and a table, edited on both sides.

use std::process::Command;

use crate::harness::{Project, run};

const FILE: &str = "data/people.csv";
const PEOPLE: &str = "id,name,city,visits\n1,One,Lisbon,10\n2,Two,Osaka,20\n3,Three,Austin,30\n";
const BOTH: &str = "direction = \"both\"\ntypes = { visits = \"int\" }";

fn synced(settings: &str) -> Project {
    let project = Project::csv(settings, PEOPLE);
    assert_eq!(project.sync(), "pulled.created=3");
    project
}

fn people(project: &Project) -> Vec<String> {
    project.rows("SELECT id, name, city, visits FROM people ORDER BY _id")
}

/// Edits as a person would. Only CI insists that the shell is installed.
fn shell(project: &Project, sql: &str) {
    if Command::new("sqlite3").arg("-version").output().is_err() && std::env::var_os("CI").is_none()
    {
        return project.execute(sql);
    }
    run(Command::new("sqlite3").arg(project.path("esa.db")).arg(sql)).exits(0);
}

#[test]
fn edits_on_both_sides_arrive_and_merge_and_the_next_run_writes_nothing() {
    let project = synced(BOTH);
    shell(
        &project,
        "UPDATE people SET visits = 11 WHERE id = '1'; UPDATE people SET name = 'Drei' WHERE id = '3'",
    );
    project.edit(FILE, "Osaka", "Kyoto");
    project.edit(FILE, "Austin", "Dallas");
    assert_eq!(project.sync(), "pulled.updated=2 pushed.updated=2");
    assert_eq!(
        project.read(FILE),
        "id,name,city,visits\n1,One,Lisbon,11\n2,Two,Kyoto,20\n3,Drei,Dallas,30\n"
    );
    assert_eq!(people(&project), ["1|One|Lisbon|11", "2|Two|Kyoto|20", "3|Drei|Dallas|30"]);

    let modified = || project.path(FILE).metadata().unwrap().modified().unwrap();
    let before = modified();
    project.execute("CREATE TRIGGER no_writes BEFORE UPDATE ON people BEGIN SELECT raise(ABORT, 'written'); END");
    assert_eq!([project.sync(), project.sync(), project.sync_with("--full")], ["", "", ""]);
    assert_eq!(modified(), before);
}

#[test]
fn new_rows_on_either_side_are_created_and_given_keys() {
    let project = synced(BOTH);
    project.write(FILE, format!("{PEOPLE},Four,Oslo,40\n"));
    project.execute("INSERT INTO people (name) VALUES ('Five'); INSERT INTO people (id, name) VALUES ('x', 'Six')");
    assert_eq!(project.sync(), "pulled.created=1 pushed.created=2");
    assert_eq!(project.read(FILE), format!("{PEOPLE}4,Four,Oslo,40\n5,Five,,\nx,Six,,\n"));
    assert_eq!(people(&project)[3..], ["5|Five|NULL|NULL", "x|Six|NULL|NULL", "4|Four|Oslo|40"]);
    assert_eq!(project.sync(), "");
}

#[test]
fn a_conflict_keeps_both_versions_while_other_fields_go_on() {
    let project = synced(BOTH);
    project.execute("UPDATE people SET name = 'Local', city = 'Here', visits = 11 WHERE id = '1'");
    project.edit(FILE, "One,Lisbon", "Remote,There");
    assert_eq!(project.sync(), "pushed.updated=1 conflicts=1");
    assert_eq!(project.sync(), "conflicts=1");
    assert!(project.read(FILE).contains("1,Remote,There,11\n"));
    project.esa("conflicts").exits(0).says("\"Local\"  \"Remote\"");
    let listed = project.esa("conflicts --json").json();
    let id = &listed["conflicts"][0]["id"];
    assert_eq!(listed["conflicts"][0]["fields"][1]["remote"], "There");

    project
        .esa(&format!("conflicts resolve {id} --keep local --field nmae"))
        .exits(2)
        .says("`name`");
    project.esa(&format!("conflicts resolve {id} --keep local --field name")).exits(0);
    assert_eq!(project.sync(), "pushed.updated=1 conflicts=1");
    project.esa(&format!("conflicts resolve {id} --keep remote")).exits(0);
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(people(&project)[0], "1|Local|There|11");
    assert!(project.read(FILE).contains("1,Local,There,11\n"));
}

#[test]
fn a_decision_does_not_overwrite_a_value_that_was_never_shown() {
    let project = synced(BOTH);
    project.execute("UPDATE people SET name = 'Local' WHERE id = '1'");
    project.edit(FILE, "One", "Remote");
    assert_eq!(project.sync(), "conflicts=1");
    project.esa("conflicts resolve --all --keep local").exits(0);
    project.edit(FILE, "Remote", "Newer");
    assert_eq!(project.sync(), "conflicts=1");
    project.esa("conflicts").says("Newer");
}

#[test]
fn a_policy_settles_conflicts_at_once() {
    for (policy, counts, name) in
        [("local", "pushed.updated=1", "Local"), ("remote", "pulled.updated=1", "Remote")]
    {
        let project = synced(&format!("{BOTH}\nconflict = \"{policy}\""));
        project.execute("UPDATE people SET name = 'Local' WHERE id = '1'");
        project.edit(FILE, "One", "Remote");
        assert_eq!(project.sync(), counts);
        assert_eq!(people(&project)[0], format!("1|{name}|Lisbon|10"));
        assert!(project.read(FILE).contains(name));
    }
    Project::csv(&format!("{BOTH}\nconflict = \"newest\""), PEOPLE)
        .esa("sync")
        .exits(2)
        .says("modification times");
}

#[test]
fn one_way_the_source_wins_what_it_changes_and_full_restores_the_rest() {
    let project = synced("direction = \"pull\"");
    project.execute("UPDATE people SET name = 'Local', city = 'Here' WHERE id = '1'; INSERT INTO people (id) VALUES ('9')");
    project.edit(FILE, "One", "Remote");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(people(&project)[0], "1|Remote|Here|10");
    assert_eq!(project.sync_with("--full"), "pulled.updated=1");
    assert_eq!(people(&project)[0], "1|Remote|Lisbon|10");
    assert_eq!(project.read(FILE), PEOPLE.replace("One", "Remote"));

    let project = synced(BOTH);
    project.edit("esa.toml", "\"both\"", "\"push\"");
    project.execute("UPDATE people SET name = 'Local' WHERE id = '1'");
    project.write(FILE, PEOPLE.replace("One,Lisbon", "Remote,There") + "4,Four,Oslo,40\n");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert!(project.read(FILE).contains("1,Local,There,10\n"));
    assert_eq!(project.sync_with("--full"), "pushed.updated=1");
    assert!(project.read(FILE).contains("1,Local,Lisbon,10\n"));
    assert_eq!(people(&project).len(), 3);
}

#[test]
fn a_dry_run_shows_the_plan_and_changes_nothing() {
    let project = Project::csv(BOTH, PEOPLE);
    assert_eq!(project.sync_with("--dry-run"), "pulled.created=3");
    assert!(!project.path("esa.db").exists());

    project.sync();
    project.execute("UPDATE people SET visits = 11 WHERE id = '1'; UPDATE people SET city = 'Here' WHERE id = '2'");
    project.write(FILE, PEOPLE.replace("Osaka", "There") + ",Four,Oslo,40\n");
    let bytes = || ["esa.db", FILE].map(|file| std::fs::read(project.path(file)).unwrap());
    let before = bytes();
    project.esa("sync --dry-run").exits(3).says("push update").says("visits = 11");
    let planned = project.sync_with("--dry-run");
    assert!(bytes() == before);
    assert_eq!(planned, "pulled.created=1 pushed.updated=1 conflicts=1");
    assert_eq!(project.sync(), planned);
}

#[test]
fn one_bad_value_fails_its_record_alone_until_it_is_mended() {
    let mut people = String::from("id,born\n");
    (1..=1000)
        .for_each(|id| people += &format!("{id},{}-03-01\n", if id == 500 { 20251 } else { 2025 }));
    let project = Project::csv("direction = \"both\"\ntypes.born = \"date\"", people);
    assert_eq!(project.sync(), "pulled.created=999 failed=1");
    project.esa("failures").says("record 500: field `born`: \"20251-03-01\"");
    assert_eq!(project.sync(), "failed=1");
    project.execute("UPDATE people SET born = 'soon' WHERE id = '1'");
    project.edit(FILE, "20251", "2021");
    assert_eq!(project.sync(), "pulled.created=1 failed=1");
    project.esa("failures dismiss --all").exits(0);
    assert_eq!(project.sync(), "");
    assert!(!project.read(FILE).contains("soon"));
}

#[test]
fn decimals_and_codes_keep_every_digit_both_ways() {
    let mut people = String::from("id,amount\n00420,1\n420,2\n");
    (1..=2000).for_each(|n| people += &format!("n{n},{n}\n"));
    people += "last,12345678901234567.0000000001\n";
    let project = Project::csv("direction = \"both\"\ntypes.amount = \"decimal\"", &people);
    assert_eq!(project.sync(), "pulled.created=2003");
    assert_eq!(
        project.rows("SELECT amount FROM people WHERE id = 'last'"),
        ["12345678901234567.0000000001"]
    );
    project.execute("UPDATE people SET amount = '0.10000000000000000001' WHERE id = '00420'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(project.read(FILE), people.replace("00420,1\n", "00420,0.10000000000000000001\n"));
}

#[test]
fn a_late_value_proves_how_earlier_ones_are_spelled() {
    let mut people = String::from("id;born;amount;note\n");
    (1..=6000).for_each(|id| people += &format!("{id};01/02/2027;1.234;{}\n", "x".repeat(200)));
    people += "last;13/02/2027;2,5;\n";
    let project = Project::csv(
        "direction = \"both\"\ntypes = { born = \"date\", amount = \"decimal\" }",
        people,
    );
    assert_eq!(project.sync(), "pulled.created=6001");
    assert_eq!(
        project.rows("SELECT DISTINCT born, amount FROM people WHERE id != 'last'"),
        ["2027-02-01|1234"]
    );
    project.execute("UPDATE people SET born = '2027-03-04', amount = '0.75' WHERE id = 'last'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert!(project.read(FILE).ends_with("last;04/03/2027;0,75;\n"));
}

#[test]
fn an_ambiguous_date_waits_for_its_setting() {
    let project =
        Project::csv("direction = \"both\"\ntypes.born = \"date\"", "id,born\n1,01/02/2027\n");
    assert_eq!(project.sync(), "failed=1");
    project.esa("failures").says("`formats.date`");
    project.write("esa.toml", project.read("esa.toml") + "formats.date = \"%m/%d/%Y\"\n");
    assert_eq!(project.sync(), "pulled.created=1");
    assert_eq!(project.rows("SELECT born FROM people"), ["2027-01-02"]);
}

#[test]
fn a_file_that_is_put_back_after_a_push_is_not_taken_for_unchanged() {
    let project = synced(BOTH);
    project.execute("UPDATE people SET visits = 11 WHERE id = '1'");
    assert_eq!(project.sync(), "pushed.updated=1");
    project.write(FILE, PEOPLE);
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(people(&project)[0], "1|One|Lisbon|10");
}

#[test]
fn a_sorted_file_is_no_change() {
    let rows: Vec<String> = (1..=40_000).map(|id| format!("{id},name {id}\n")).collect();
    let project = Project::csv(
        "direction = \"both\"\ndeletes = \"propagate\"",
        format!("id,name\n{}", rows.concat()),
    );
    assert_eq!(project.sync(), "pulled.created=40000");
    let mut shuffled = rows[1..].to_vec();
    shuffled[7] = "9,edited\n".to_owned();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    project.write(FILE, format!("id,name\n{}", shuffled.concat()));
    assert_eq!(project.sync(), "pulled.updated=1 pulled.deleted=1");
}
