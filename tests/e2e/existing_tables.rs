//! An application's own table: matching, keys, constraints, and every way of changing a row.

use crate::harness::{Project, csv_system};

const FILE: &str = "data/people.csv";
const TABLE: &str =
    "CREATE TABLE people (pk INTEGER PRIMARY KEY, email TEXT, name TEXT, phone TEXT, own TEXT)";
const MAPPING: &str =
    "direction = \"both\"\nfields = { email = \"E-Mail\", name = \"name\", phone = \"phone\" }";

fn project(sql: &str, settings: &str, rows: &str) -> Project {
    let project =
        Project::csv(&format!("{MAPPING}\n{settings}"), format!("id,e-mail ,Name,phone\n{rows}"));
    project.execute(sql);
    project
}

fn records(project: &Project) -> Vec<String> {
    project.read(FILE).lines().skip(1).map(str::to_owned).collect()
}

#[test]
fn a_first_match_keeps_what_agrees_fills_what_is_empty_and_holds_what_differs() {
    let rows = "INSERT INTO people VALUES (1, 'a', 'A', NULL, 'kept'), (2, 'b', 'B', '2', NULL), \
                (3, 'c', 'Local', NULL, NULL), (4, NULL, 'D', NULL, NULL)";
    let project = project(
        &format!("{TABLE}; {rows}"),
        "identify = [\"email\"]",
        "1,a,A,1\n2,b,,2\n3,c,Remote,\n4,,E,\n",
    );
    let planned = project.sync_with("--dry-run");
    assert_eq!(
        project.sync(),
        "pulled.created=1 pulled.updated=1 pushed.created=1 pushed.updated=1 conflicts=1"
    );
    assert_eq!(
        planned,
        "pulled.created=1 pulled.updated=1 pushed.created=1 pushed.updated=1 conflicts=1"
    );
    assert_eq!(records(&project), ["1,a,A,1", "2,b,B,2", "3,c,Remote,", "4,,E,", "5,,D,"]);
    assert_eq!(
        project.rows("SELECT * FROM people WHERE pk IN (1, 5)"),
        ["1|a|A|1|kept", "5|NULL|E|NULL|NULL"]
    );
    assert_eq!(project.sync(), "conflicts=1");
}

#[test]
fn an_ambiguous_match_pairs_and_creates_nothing_until_it_is_not() {
    let rows = "INSERT INTO people (email, name) VALUES ('a', 'A'), ('a', 'B')";
    let project = project(&format!("{TABLE}; {rows}"), "identify = [\"email\"]", "1,a,A,\n");
    assert_eq!([project.sync(), project.sync()], ["failed=3", "failed=3"]);
    project.esa("failures").says("the same `email`");
    project.execute("UPDATE people SET email = 'b' WHERE name = 'B'");
    assert_eq!(project.sync(), "pushed.created=1");
    assert_eq!(records(&project), ["1,a,A,", "2,b,B,"]);
}

#[test]
fn best_match_tries_all_fields_and_then_fewer() {
    let rows = "INSERT INTO people (email, name) VALUES ('shared', 'A'), ('shared', NULL), (NULL, 'C'), ('d', 'E')";
    let (sql, file) =
        (format!("{TABLE}; {rows}"), "1,shared,A,1\n2,shared,B,2\n3,c,C,3\n4,d,D,4\n5,e,E,5\n");
    let identify = "identify = [\"email\", \"name\"]\ncreate = false";
    let phones = |project: &Project| project.rows("SELECT phone FROM people");

    let strict = project(&sql, identify, file);
    assert_eq!(strict.sync(), "pulled.updated=1");
    assert_eq!(phones(&strict), ["1", "NULL", "NULL", "NULL"]);

    // The last row agrees with one record by email and with another by name.
    let best = project(&sql, &format!("{identify}\nmatch = \"best\""), file);
    assert_eq!(best.sync(), "pulled.updated=3 failed=3");
    assert_eq!(phones(&best), ["1", "2", "3", "NULL"]);
}

#[test]
fn an_update_only_mapping_matches_a_row_that_comes_later() {
    let project = project(TABLE, "identify = [\"email\"]\ncreate = false", "1,a,A,1\n");
    assert_eq!(project.sync(), "");
    project.execute("INSERT INTO people (email) VALUES ('a'), ('b')");
    assert_eq!(project.sync(), "pulled.updated=1");
    project.write(FILE, project.read(FILE) + "2,b,B,2\n");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(project.rows("SELECT name FROM people"), ["A", "B"]);
}

#[test]
fn a_reused_key_does_not_overwrite_the_old_rows_record() {
    let project = project(TABLE, "", "1,a,A,\n2,b,B,\n");
    project.sync();
    project.execute(
        "DELETE FROM people WHERE pk = 2; INSERT INTO people (email, name) VALUES ('c', 'C')",
    );
    assert_eq!(project.rows("SELECT pk FROM people WHERE email = 'c'"), ["2"]);
    assert_eq!(project.sync(), "pushed.created=1");
    assert_eq!(records(&project), ["1,a,A,", "2,b,B,", "3,c,C,"]);
}

#[test]
fn a_row_keeps_its_record_when_its_key_changes_or_it_is_replaced_or_reloaded() {
    let project = project(TABLE, "deletes = \"propagate\"", "1,a,A,\n2,b,B,\n");
    project.sync();
    project.execute("UPDATE people SET pk = 10, name = 'Moved' WHERE pk = 1");
    project.execute("INSERT OR REPLACE INTO people VALUES (2, 'b', 'Replaced', NULL, NULL)");
    assert_eq!(project.sync(), "pushed.updated=2");
    assert_eq!(records(&project), ["1,a,Moved,", "2,b,Replaced,"]);
    project.execute("DELETE FROM people; INSERT INTO people (email, name) VALUES ('b', 'Replaced'), ('a', 'Moved')");
    assert_eq!(project.sync(), "");
}

#[test]
fn a_row_that_replace_removes_through_a_unique_index_is_noticed() {
    for index in ["email", "email COLLATE NOCASE", "lower(email)", "email) WHERE (email > ''"] {
        let sql = format!("{TABLE}; CREATE UNIQUE INDEX by_email ON people ({index})");
        let project = project(&sql, "deletes = \"propagate\"", "1,a,A,\n2,b,B,\n3,c,C,\n");
        project.sync();
        project.execute("INSERT OR IGNORE INTO people (email) VALUES ('c')");
        project.execute("INSERT OR REPLACE INTO people (email, name) VALUES ('a', 'New')");
        project.execute("UPDATE OR REPLACE people SET email = 'b' WHERE email = 'c'");
        assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1 pushed.deleted=2", "{index}");
        assert_eq!(records(&project), ["3,b,C,", "4,a,New,"]);
    }
}

#[test]
fn text_and_composite_keys_work() {
    for key in ["email", "email COLLATE NOCASE", "name, email"] {
        let sql = format!(
            "CREATE TABLE people (email TEXT, name TEXT, phone TEXT, PRIMARY KEY ({key})) WITHOUT ROWID"
        );
        let project = project(&sql, "deletes = \"propagate\"", "1,a,A,\n2,b,B,\n3,c,C,\n4,,D,\n");
        assert_eq!(project.sync(), "pulled.created=4", "{key}");
        project.execute(
            "UPDATE people SET email = 'A' WHERE email = 'a'; DELETE FROM people WHERE email = 'b'",
        );
        project.edit(FILE, "3,c,C", "3,z,Z");
        assert_eq!(project.sync(), "pulled.updated=1 pushed.updated=1 pushed.deleted=1", "{key}");
        project.execute("UPDATE people SET phone = '3' WHERE email = 'z'");
        assert_eq!(project.sync(), "pushed.updated=1", "{key}");
        assert_eq!(records(&project), ["1,A,A,", "3,z,Z,3", "4,,D,"]);
    }
}

#[test]
fn a_row_that_the_database_refuses_fails_alone() {
    for rule in [
        "CREATE TABLE people (pk INTEGER PRIMARY KEY, email TEXT UNIQUE ON CONFLICT REPLACE, name, phone); \
         INSERT INTO people (email) VALUES ('bad')",
        "CREATE TABLE people (pk INTEGER PRIMARY KEY, email TEXT CHECK (email != 'bad'), name, phone)",
        "CREATE TABLE known (email PRIMARY KEY); INSERT INTO known VALUES ('a'), ('c'); \
         CREATE TABLE people (pk INTEGER PRIMARY KEY, email REFERENCES known DEFERRABLE INITIALLY DEFERRED, name, phone)",
        &format!(
            "{TABLE}; CREATE TRIGGER t AFTER INSERT ON people WHEN NEW.email = 'bad' BEGIN SELECT raise(FAIL, 'no'); END"
        ),
        &format!(
            "{TABLE}; CREATE TRIGGER t AFTER INSERT ON people WHEN NEW.email = 'bad' BEGIN SELECT raise(ROLLBACK, 'no'); END"
        ),
        &format!(
            "{TABLE}; CREATE TRIGGER t BEFORE INSERT ON people WHEN NEW.email = 'bad' BEGIN SELECT raise(IGNORE); END"
        ),
    ] {
        let project = project(rule, "", "1,a,A,\n2,bad,B,\n3,c,C,\n");
        project.edit("esa.toml", "\"both\"", "\"pull\"");
        assert_eq!(project.sync(), "pulled.created=2 failed=1", "{rule}");
        assert_eq!(
            project.rows("SELECT name FROM people WHERE name NOT NULL"),
            ["A", "C"],
            "{rule}"
        );
        project.esa("failures").says("record 2: the database refused the row");
    }
}

#[test]
fn what_the_applications_triggers_do_is_neither_an_echo_nor_lost() {
    let sql = format!(
        "{TABLE}; CREATE TRIGGER lower AFTER INSERT ON people BEGIN UPDATE people SET email = lower(email) WHERE pk = NEW.pk; END;
         CREATE TRIGGER stamp AFTER UPDATE OF name ON people BEGIN UPDATE people SET phone = 'renamed' WHERE pk = NEW.pk; END"
    );
    let project = project(&sql, "", "1,UPPER,A,\n");
    assert_eq!([project.sync(), project.sync()], ["pulled.created=1", ""]);
    project.edit(FILE, ",A,", ",B,");
    assert_eq!([project.sync(), project.sync()], ["pulled.updated=1 pushed.updated=1", ""]);
    assert_eq!(records(&project), ["1,UPPER,B,renamed"]);
}

#[test]
fn a_column_that_would_round_a_value_refuses_it() {
    let project = Project::csv(
        "direction = \"both\"\nfields = { amount = \"amount\", code = \"code\" }",
        "id,amount,code\n1,12.50,abc\n2,12345678901234567.0000000001,\n3,1,007\n",
    );
    project.execute(
        "CREATE TABLE people (pk INTEGER PRIMARY KEY, amount DECIMAL(30, 10), code STRING)",
    );
    assert_eq!(
        [project.sync(), project.sync_with("--full")],
        ["pulled.created=1 failed=2", "failed=2"]
    );
    project.esa("failures").says("column `amount`").says("column `code`");
    assert_eq!(project.rows("SELECT amount, code FROM people"), ["12.5|abc"]);
}

#[test]
fn empty_text_and_null_are_no_edit_of_each_other_in_a_file() {
    let sql = "CREATE TABLE people (pk INTEGER PRIMARY KEY, email TEXT NOT NULL, name TEXT, phone TEXT NOT NULL DEFAULT '-')";
    let project = project(sql, "", "1,,NULL,\n");
    assert_eq!(project.sync(), "pulled.created=1");
    project.execute("INSERT INTO people (email, name, phone) VALUES ('b', '', '')");
    assert_eq!([project.sync(), project.sync_with("--full")], ["pushed.created=1", ""]);
    assert_eq!(
        project.rows("SELECT email, quote(name), phone FROM people"),
        ["|'NULL'|-", "b|''|"]
    );
}

#[test]
fn changes_made_while_the_triggers_were_gone_are_found() {
    let project = project(TABLE, "deletes = \"propagate\"", "1,a,A,\n2,b,B,\n3,c,C,\n");
    project.sync();
    project.execute(&format!(
        "ALTER TABLE people RENAME TO old; {TABLE}; INSERT INTO people SELECT * FROM old WHERE pk != 2; DROP TABLE old;
         UPDATE people SET name = 'Edited' WHERE pk = 1; INSERT INTO people (email) VALUES ('d')"
    ));
    assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1 pushed.deleted=1");
    project.execute("ALTER TABLE people DROP COLUMN own; ALTER TABLE people RENAME pk TO number");
    project.execute("UPDATE people SET name = 'Again' WHERE number = 1");
    assert_eq!(project.sync(), "pushed.updated=1");
}

#[test]
fn names_and_values_stay_text_in_sql_and_on_the_terminal() {
    let table = "\"my \\\"people\\\"; DROP TABLE x\"";
    let project = Project::new(
        &csv_system("data", "structure = \"people\"\ndirection = \"both\"")
            .replace(".people", &format!(".{table}")),
    );
    project.write(FILE, "id,\"a\"\"); DROP TABLE x; --\"\n1,'; DROP TABLE x; --\n");
    project.execute("CREATE TABLE x (y)");
    assert_eq!(project.sync(), "pulled.created=1");
    project.execute(
        "UPDATE \"my \"\"people\"\"; DROP TABLE x\" SET \"a\"\"); DROP TABLE x; --\" = 'local'",
    );
    project.edit(FILE, "1,';", "1,\u{1b}[2J\u{9b}");
    assert_eq!(project.sync(), "conflicts=1");
    let shown = project.esa("conflicts").stdout;
    assert!(shown.contains("[2J") && !shown.contains(['\u{1b}', '\u{9b}']), "{shown:?}");
    assert_eq!(project.rows("SELECT count(*) FROM x"), ["0"]);
}

fn keyed_by_id(settings: &str) -> Project {
    let project = Project::csv(
        &format!("{settings}\nfields = {{ id = \"id\", name = \"name\" }}"),
        "id,name\n1,A\n2,B\n",
    );
    project.execute("CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO people VALUES (1, 'A'), (2, 'B')");
    assert_eq!(project.sync(), "");
    project
}

#[test]
fn a_reused_key_overwrites_nothing_even_where_it_is_the_records_key_too() {
    for (settings, counts, file) in [
        ("direction = \"push\"", "failed=1", "id,name\n1,A\n2,B\n"),
        ("direction = \"both\"\nconflict = \"local\"", "failed=1", "id,name\n1,A\n2,B\n"),
        (
            "direction = \"both\"\ndeletes = \"propagate\"",
            "pushed.created=1 pushed.deleted=1",
            "id,name\n1,A\n2,Other\n",
        ),
    ] {
        let project = keyed_by_id(settings);
        project
            .execute("DELETE FROM people WHERE id = 2; INSERT INTO people (name) VALUES ('Other')");
        assert_eq!((project.sync().as_str(), project.read(FILE).as_str()), (counts, file));
    }
}

#[test]
fn a_key_that_the_file_is_given_does_not_match_a_new_row() {
    for (direction, counts, rows) in [
        ("both", ["pulled.created=1 pushed.created=1", ""], ["3|Local", "4|Remote"].as_slice()),
        // An adapter that is only pulled from is not told the table's keys.
        ("pull", ["failed=1", "failed=1"], &["3|Local"]),
    ] {
        let project = keyed_by_id(&format!("direction = \"{direction}\""));
        project.execute("INSERT INTO people (name) VALUES ('Local')");
        project.write(FILE, project.read(FILE) + ",Remote\n");
        assert_eq!([project.sync(), project.sync()], counts);
        assert_eq!(project.rows("SELECT * FROM people WHERE id > 2"), rows);
    }
}

#[test]
fn rows_that_depend_on_each_other_arrive_in_one_sync() {
    let chain = (1..=100)
        .fold("id,parent\n".to_owned(), |text, id| text + &format!("{id},{}\n", (id + 1).min(100)));
    let project =
        Project::csv("direction = \"both\"\nfields = { id = \"id\", parent = \"parent\" }", chain);
    project.edit("esa.toml", "[systems.data.tables", "[systems.data.tables.notes]\ndirection = \"both\"\nfields.person = \"person\"\n[systems.data.tables");
    project.write("data/notes.csv", "id,person\n1,1\n");
    project.execute(
        "CREATE TABLE people (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES people);
         CREATE TABLE notes (pk INTEGER PRIMARY KEY, person INTEGER REFERENCES people)",
    );
    assert_eq!([project.sync(), project.sync()], ["pulled.created=101", ""]);
}

#[test]
fn a_row_too_large_to_send_fails_alone() {
    let project = project(TABLE, "", "");
    project.execute("INSERT INTO people (name) VALUES (hex(zeroblob(9000000))), ('Small')");
    assert_eq!(project.sync(), "pushed.created=1 failed=1");
    project.esa("failures").says("row 1: it is larger than");
}
