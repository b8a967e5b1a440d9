//! The `jsonl` adapter.

use crate::harness::{Project, csv_system};

const FILE: &str = "data/people.jsonl";
const BOTH: &str = "direction = \"both\"\ndeletes = \"propagate\"";

fn project(settings: &str, lines: impl AsRef<[u8]>) -> Project {
    let project = Project::new(&csv_system("data", settings).replace("csv", "jsonl"));
    project.write(FILE, lines);
    project
}

fn people(count: usize, members: &str) -> String {
    (1..=count).map(|id| format!("{{\"id\":{id},{members}}}\n")).collect()
}

#[test]
fn both_sides_create_edit_and_delete_and_all_else_is_kept() {
    let lines = "\u{feff}{\"id\": 1, \"name\": \"One\", \"x\": [1.0,  2], \"note\": \"a\"}\r\n\r\n\
                 {\"name\":\"Two\",\"id\":2}\r\n{\"id\": 3, \"name\": \"Three\"}\r\n { \"id\" : 4 }\n";
    let fields = "fields = { id = \"id\", name = \"name\", note = \"note\" }";
    let project = project(&format!("{BOTH}\n{fields}"), lines);
    assert_eq!(project.sync(), "pulled.created=4");
    project.edit(FILE, "One", "Uno");
    project.edit(FILE, "{\"name\":\"Two\",\"id\":2}", "{\"name\":\"Five\"}");
    project.execute(
        "UPDATE people SET note = '=1+1' WHERE id = 1; DELETE FROM people WHERE id = 3;
         INSERT INTO people (name, note) VALUES ('Six', 'two\nlines')",
    );
    assert_eq!(
        project.sync(),
        "pulled.created=1 pulled.updated=1 pulled.deleted=1 pushed.created=1 pushed.updated=1 \
         pushed.deleted=1"
    );
    assert_eq!(
        project.read(FILE),
        "\u{feff}{\"id\": 1, \"name\": \"Uno\", \"x\": [1.0,  2], \"note\": \"=1+1\"}\r\n\r\n\
         {\"name\":\"Five\",\"id\":5}\r\n { \"id\" : 4 }\n\
         {\"id\": 6, \"name\": \"Six\", \"note\": \"two\\nlines\"}\r\n"
    );
    let table = project.rows("SELECT id, name FROM people ORDER BY id");
    assert_eq!(table, ["1|Uno", "4|NULL", "5|Five", "6|Six"]);
    assert_eq!(project.sync(), "");
}

#[test]
fn it_conforms_on_a_file_of_every_type() {
    let lines = people(3, r#""name":"x","n":1,"sum":0.5,"ok":true,"tags":["a"]"#);
    let project = project(BOTH, &lines);
    project.esa("conform --system data --write").exits(0).says("ok    people/values-survive");
    assert_eq!(project.read(FILE), lines);
}

#[test]
fn init_finds_the_key_and_the_manuals_configuration_syncs() {
    let project = Project::empty();
    project.write("stock.ndjson", "{\"count\":3,\"sku\":\"A\",\"day\":\"2023-03-15\"}\n");
    project.esa("init jsonl --yes").exits(0).says("syncs with the table stock");
    assert_eq!(project.sync(), "pulled.created=1");
    assert_eq!(project.rows("SELECT sku, typeof(count), day FROM stock"), ["A|integer|2023-03-15"]);

    let manual = include_str!("../../../docs/adapters/jsonl.md");
    let project =
        Project::new(manual.split("```toml").nth(1).unwrap().split("```").next().unwrap());
    project.write(FILE, people(1, r#""name":"One""#));
    assert_eq!(project.sync(), "pulled.created=1");
}

#[test]
fn digits_zeros_and_the_three_kinds_of_nothing_are_kept() {
    let last = r#"{"id":"00420","sum":12345678901234567.0000000001,"note":""}
{"id":"a","note":null}
{"id":"b","note":"NULL"}
"#;
    let lines = people(2_000, r#""sum":7"#) + last;
    let project = project(BOTH, &lines);
    assert_eq!(project.sync(), "pulled.created=2003");
    let some = "SELECT id, sum, quote(note) FROM people WHERE id IN ('00420', '420', 'a', 'b') ORDER BY id";
    let expected =
        ["00420|12345678901234567.0000000001|''", "420|7|NULL", "a|NULL|NULL", "b|NULL|'NULL'"];
    assert_eq!(project.rows(some), expected);
    assert_eq!(project.sync_with("--full"), "");

    project.execute("UPDATE people SET note = NULL WHERE id = '00420'; UPDATE people SET note = '' WHERE id = '420'");
    assert_eq!(project.sync(), "pushed.updated=2");
    let lines = lines.replace(r#""note":"""#, r#""note":null"#);
    assert_eq!(project.read(FILE), lines.replace(r#":420,"sum":7"#, r#":420,"sum":7,"note":"""#));
    project.edit(FILE, r#","note":"NULL""#, "");
    assert_eq!(project.sync(), "");
}

#[test]
fn a_bad_line_is_reported_kept_and_no_deletion() {
    let project = project(BOTH, people(3, r#""name":"x""#));
    project.sync();
    project.edit(FILE, r#"{"id":2,"name":"x"}"#, r#"{"id":2,"name":"x"#);
    project.execute("UPDATE people SET name = 'y' WHERE id = 3");
    assert_eq!(project.sync(), "pushed.updated=1 failed=1");
    project.esa("failures").says("people.jsonl line 2 is not one JSON object");
    assert_eq!(project.rows("SELECT count(*) FROM people"), ["3"]);
    assert!(project.read(FILE).ends_with("{\"id\":2,\"name\":\"x\n{\"id\":3,\"name\":\"y\"}\n"));
}

#[test]
fn twin_keys_and_twin_members_are_reported_and_twin_names_refused() {
    let lines = "{\"id\":7,\"a\":1}\n{\"id\":7,\"a\":2}\n{\"id\":8}\n{\"id\":8}\n{\"id\":9,\"a\":1,\"a\":2}\n";
    let twins = project(BOTH, lines);
    assert!(twins.sync().ends_with("failed=2"));
    assert_eq!(twins.rows("SELECT id FROM people WHERE id <> 7"), ["8"]);
    project(BOTH, people(1, r#""Code":1,"code":2"#)).esa("sync").says("`Code` and `code`");
}

#[test]
fn a_renamed_member_stops_the_run() {
    let project = project(BOTH, people(2, r#""note":"x""#));
    project.sync();
    project.execute("UPDATE people SET note = 'queued' WHERE id = 1");
    let renamed = people(2, r#""remark":"x""#);
    project.write(FILE, &renamed);
    for _ in 0..2 {
        assert_ne!(project.esa("sync").says("no longer has the field `note`").code, 0);
    }
    assert_eq!(project.read(FILE), renamed);
    assert_eq!(project.rows("SELECT note FROM people"), ["queued", "x"]);
}

#[test]
fn an_emptied_file_and_damaged_codes_wait_for_a_decision() {
    let project = project(BOTH, people(20, r#""zip":"00420""#));
    project.sync();
    project.edit(FILE, "\"00420\"", "420");
    assert_eq!(project.sync(), "conflicts=1");
    project.edit(FILE, ":420", ":\"00420\"");
    assert_eq!(project.sync(), "");
    project.write(FILE, "");
    assert_eq!(project.sync(), "held_deletes=20");
}

#[test]
fn an_empty_file_is_filled_with_declared_fields() {
    let project = project("direction = \"push\"\nfields = { name = \"name\", n = \"n\" }", "");
    project.edit(
        "esa.toml",
        "allow.dir",
        "params.fields = { name = \"text\", n = \"int\" }\nallow.dir",
    );
    project.execute("CREATE TABLE people (k INTEGER PRIMARY KEY, name TEXT, n INT); INSERT INTO people VALUES (9, 'x', 2)");
    assert_eq!(project.sync(), "pushed.created=1");
    assert_eq!(project.read(FILE), "{\"id\":\"1\",\"n\":2,\"name\":\"x\"}\n");
}

#[test]
fn a_stray_line_changes_no_type_for_good() {
    let lines = people(2, r#""n":5,"ok":true"#);
    let project = project(BOTH, &lines);
    project.sync();
    project.write(FILE, lines.clone() + "{\"id\":\"x3\",\"n\":\"n/a\",\"ok\":\"?\"}\n");
    project.esa("sync");
    project.write(FILE, &lines);
    project.esa("sync");
    project.execute(
        "UPDATE people SET n = 7, ok = 0 WHERE id = 1; INSERT INTO people (n, ok) VALUES (8, 1)",
    );
    assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1");
    assert_eq!(
        project.read(FILE),
        "{\"id\":1,\"n\":7,\"ok\":false}\n{\"id\":2,\"n\":5,\"ok\":true}\n{\"id\":3,\"n\":8,\"ok\":true}\n"
    );
}

#[test]
fn among_names_that_differ_in_case_the_key_is_the_exact_one() {
    let settings = format!("{BOTH}\nfields = {{ note = \"note\" }}");
    let lines = |one: &str, other: &str| -> String {
        (1..=2).map(|n| format!("{{\"{one}\":\"A\",\"{other}\":{n},\"note\":\"{n}\"}}\n")).collect()
    };
    assert_eq!(project(&settings, lines("Id", "id")).sync(), "pulled.created=2");
    let project = project(&settings, lines("Id", "ID"));
    project.esa("sync").says("either could be its key");
    project.edit("esa.toml", "allow.dir", "params.key = \"ID\"\nallow.dir");
    assert_eq!(project.sync(), "pulled.created=2");
}

#[test]
fn a_field_that_has_only_been_null_is_written_in_the_type_of_its_column() {
    let settings = format!("{BOTH}\ntypes = {{ age = \"int\", active = \"bool\" }}");
    let project = project(&settings, people(1, r#""age":null,"active":null,"zip":null"#));
    assert_eq!(project.sync(), "pulled.created=1");
    project.execute("UPDATE people SET age = 5, active = 0, zip = '150'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(project.read(FILE), people(1, r#""age":5,"active":false,"zip":"150""#));
    assert_eq!(project.sync(), "");
}
