//! The three deletion modes, edits against deletions, and the guards.

use crate::harness::Project;

const FILE: &str = "data/people.csv";

fn people(ids: impl IntoIterator<Item = u32>) -> String {
    ids.into_iter()
        .fold("id,name,city\n".to_owned(), |text, id| text + &format!("{id},name {id},city {id}\n"))
}

fn synced(settings: &str, count: u32) -> Project {
    let project = Project::csv(&format!("direction = \"both\"\n{settings}"), people(1..=count));
    assert_eq!(project.sync(), format!("pulled.created={count}"));
    project
}

fn ids(project: &Project) -> String {
    project.rows("SELECT id FROM people ORDER BY _id").join(",")
}

const PROPAGATE: &str = "deletes = \"propagate\"";

#[test]
fn by_default_a_deletion_is_neither_passed_on_nor_undone() {
    let project = synced("", 3);
    project.execute("DELETE FROM people WHERE id = '1'");
    project.write(FILE, people([1, 3]));
    assert_eq!(project.sync(), "");
    project.edit(FILE, "name 1", "edited");
    project.execute("UPDATE people SET name = 'edited' WHERE id = '2'");
    assert_eq!([project.sync(), project.sync_with("--full")], ["", ""]);
    assert_eq!(ids(&project), "2,3");
    assert_eq!(project.read(FILE), people([1, 3]).replace("name 1", "edited"));
}

#[test]
fn propagated_deletions_go_both_ways() {
    let project = synced(PROPAGATE, 3);
    project.execute("DELETE FROM people WHERE id = '1'");
    project.write(FILE, people([1, 3]));
    assert_eq!(project.sync(), "pulled.deleted=1 pushed.deleted=1");
    assert_eq!((ids(&project), project.read(FILE)), ("3".to_owned(), people([3])));
    assert_eq!(project.sync(), "");
}

#[test]
fn a_flag_marks_a_deleted_record_until_it_returns() {
    let project = synced("deletes = \"flag\"\ndeleted_flag = \"gone\"", 3);
    project.write(FILE, people([1, 3]));
    assert_eq!(project.sync(), "pulled.deleted=1");
    assert_eq!(project.rows("SELECT gone FROM people ORDER BY _id"), ["0", "1", "0"]);
    assert_eq!(project.sync_with("--full"), "");
    project.write(FILE, people(1..=3));
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(project.rows("SELECT gone FROM people ORDER BY _id"), ["0", "0", "0"]);
}

#[test]
fn an_edit_against_a_deletion_is_a_conflict_that_either_can_win() {
    for (keep, counts, rows, file) in [
        (
            "local",
            "pushed.created=1 pushed.deleted=1",
            "1,3",
            "id,name,city\n3,name 3,city 3\n1,local,city 1\n",
        ),
        (
            "remote",
            "pulled.created=1 pulled.deleted=1",
            "3,2",
            "id,name,city\n2,remote,city 2\n3,name 3,city 3\n",
        ),
    ] {
        let project = synced(PROPAGATE, 3);
        project.execute(
            "UPDATE people SET name = 'local' WHERE id = '1'; DELETE FROM people WHERE id = '2'",
        );
        project.write(FILE, people([2, 3]).replace("name 2", "remote"));
        assert_eq!([project.sync(), project.sync()], ["conflicts=2", "conflicts=2"]);
        project.esa("conflicts").says("(deleted)");
        project.esa(&format!("conflicts resolve --all --keep {keep}")).exits(0);
        assert_eq!(project.sync(), counts);
        assert_eq!((ids(&project).as_str(), project.read(FILE).as_str()), (rows, file));
        assert_eq!(project.sync(), "");
    }
}

#[test]
fn an_emptied_file_deletes_nothing_until_approved() {
    for count in [2, 20] {
        let project = synced(PROPAGATE, count);
        project.write(FILE, people([]));
        let held = format!("held_deletes={count}");
        assert_eq!([project.sync(), project.sync_with("--full")], [&*held, &held]);
        project.esa("deletes").says("delete the row");
        project.esa("deletes approve --all").exits(0);
        assert_eq!(project.sync(), format!("pulled.deleted={count}"));
    }
}

#[test]
fn an_emptied_table_deletes_nothing_and_rejecting_keeps_the_records() {
    let project = synced(PROPAGATE, 3);
    project.execute("DELETE FROM people");
    assert_eq!(project.sync(), "held_deletes=3");
    project.esa("deletes reject --all").exits(0);
    assert_eq!([project.sync(), project.sync_with("--full")], ["", ""]);
    assert_eq!(project.read(FILE), people(1..=3));
}

#[test]
fn a_short_file_holds_its_deletions_and_the_whole_file_ends_the_hold() {
    let project = synced(PROPAGATE, 100);
    project.write(FILE, people(1..=60).replace("name 7,", "edited,"));
    assert_eq!(project.sync(), "pulled.updated=1 held_deletes=40");
    project.write(FILE, people(1..=100).replace("name 7,", "edited,"));
    assert_eq!(project.sync(), "");
    project.write(FILE, people(1..=90).replace("name 7,", "edited,"));
    assert_eq!(project.sync(), "pulled.deleted=10");
}

#[test]
fn max_deletes_moves_the_limit() {
    for (limit, counts) in [(0, "held_deletes=1"), (1, "pulled.deleted=1")] {
        let project = synced(&format!("{PROPAGATE}\nmax_deletes = {limit}"), 3);
        project.write(FILE, people(1..=2));
        assert_eq!(project.sync(), counts);
    }
}

#[test]
fn blanking_a_field_in_most_records_waits_in_either_direction() {
    let project = synced("", 20);
    project.execute("UPDATE people SET city = NULL WHERE _id <= 3");
    assert_eq!(project.sync(), "pushed.updated=3");
    project.execute("UPDATE people SET name = NULL");
    assert_eq!(project.sync(), "held_deletes=20");
    project.esa("deletes").says("empty `name` in the record");
    project.esa("deletes approve --all").exits(0);
    assert_eq!(project.sync(), "pushed.updated=20");

    project.write(
        FILE,
        (1..=20).fold("id,name,city\n".to_owned(), |text, id| text + &format!("{id},,\n")),
    );
    assert_eq!(project.sync(), "held_deletes=17");
    project.esa("deletes reject --all").exits(0);
    assert_eq!(project.sync(), "");
    assert_eq!(project.rows("SELECT count(city) FROM people"), ["17"]);
}

#[test]
fn an_id_that_returns_with_other_values_does_not_overwrite_its_old_row() {
    let project = synced("", 3);
    project.write(FILE, people(1..=2));
    assert_eq!(project.sync(), "");
    project.write(FILE, people(1..=2) + "3,somebody else,elsewhere\n");
    assert_eq!(project.sync(), "conflicts=1");
    assert_eq!(project.rows("SELECT name FROM people WHERE id = '3'"), ["name 3"]);
}

#[test]
fn spreadsheet_damage_is_held_and_can_be_repaired() {
    let clean = "id,zip,code\n00420,01234,1234567890123456\n7,99999,1234567890123457\n";
    let project =
        Project::csv(&format!("direction = \"both\"\n{PROPAGATE}\nconflict = \"remote\""), clean);
    project.sync();
    project.write(FILE, "id,zip,code\n420,1234,1.23E+15\n7,99999,1234567890123450\n");
    assert_eq!(project.sync(), "conflicts=2");
    assert_eq!(project.rows("SELECT id, zip, code FROM people")[0], "00420|01234|1234567890123456");
    project.esa("conflicts resolve --all --keep local").exits(0);
    assert_eq!(project.sync(), "pushed.updated=2");
    assert_eq!((project.read(FILE).as_str(), project.sync().as_str()), (clean, ""));
}
