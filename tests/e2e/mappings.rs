//! What a mapping can declare of its fields and rows: directions, defaults, value tables, formats and filters.

use crate::harness::Project;

fn project(sql: &str, settings: &str, file: &str) -> Project {
    let project = Project::csv(&format!("direction = \"both\"\n{settings}"), file);
    project.execute(sql);
    project
}

#[test]
fn each_field_goes_its_own_way() {
    let project = project(
        "CREATE TABLE people (id INTEGER PRIMARY KEY, theirs TEXT, ours TEXT)",
        "fields.theirs.direction = \"pull\"\nfields.ours.direction = \"push\"",
        "id,theirs,ours\n1,a,b\n",
    );
    assert_eq!(project.sync(), "pulled.created=1");
    project.execute("UPDATE people SET theirs = 'ignored', ours = 'sent'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(project.read("data/people.csv"), "id,theirs,ours\n1,a,sent\n");
    project.write("data/people.csv", "id,theirs,ours\n1,taken,ignored\n");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(project.rows("SELECT theirs, ours FROM people"), ["taken|sent"]);
}

#[test]
fn defaults_fill_only_what_is_empty_on_create() {
    let project = project(
        "CREATE TABLE people (id INTEGER PRIMARY KEY, city TEXT, client INTEGER NOT NULL)",
        "fields.city = \"city\"\non_create.columns = { city = \"here\", client = 7 }\n\
         on_create.fields = { city = \"there\", kind = \"person\" }",
        "id,city,kind\n1,,x\n2,Rome,x\n",
    );
    assert_eq!(project.sync(), "pulled.created=2");
    assert_eq!(project.rows("SELECT city, client FROM people ORDER BY id"), ["here|7", "Rome|7"]);
    project.execute("INSERT INTO people (city, client) VALUES (NULL, 8), ('Oslo', 8)");
    assert!(project.sync().contains("pushed.created=2"));
    assert_eq!(
        project.read("data/people.csv"),
        "id,city,kind\n1,,x\n2,Rome,x\n3,there,person\n4,Oslo,person\n"
    );
}

#[test]
fn a_value_outside_its_table_fails_alone_in_either_direction() {
    let project = project(
        "CREATE TABLE people (id INTEGER PRIMARY KEY, level INTEGER)",
        "fields.level.values = { 1 = [\"low\", \"L\"], 2 = \"high\" }",
        "id,level\n1,L\n2,HIGH\n3,\n4,huge\n",
    );
    assert_eq!(project.sync(), "pulled.created=3 failed=1");
    assert_eq!(project.rows("SELECT level FROM people ORDER BY id"), ["1", "2", "NULL"]);
    project.execute("UPDATE people SET level = 5 - 2 * level WHERE id < 3");
    assert_eq!(project.sync(), "pushed.updated=1 failed=2");
    assert_eq!(project.read("data/people.csv"), "id,level\n1,L\n2,low\n3,\n4,huge\n");
    project.esa("failures").says("\"huge\" is not among its `values`").says("\"3\" is not among");
}

#[test]
fn formats_are_exact_in_both_directions() {
    let project = project(
        "CREATE TABLE people (id INTEGER PRIMARY KEY, seen TIMESTAMPTZ, made TIMESTAMPTZ, at TIME, ok BOOLEAN, guid UUID, big BIGINT)",
        "formats = { timestamp = \"%d.%m.%Y %H:%M\", zone = \"Europe/Berlin\", time = \"%Hh%M\", boolean = [\"X\", \"\"], uuid = \"braces\" }\n\
         fields = { seen = \"seen\", made = { formats.timestamp = \"unix-ms\" }, at = \"at\", ok = \"ok\", guid = \"guid\", big = \"big\" }",
        "id,seen,made,at,ok,guid,big\n\
         1,01.07.2026 12:00,1500,09h30,,{6F1E2D3C-0000-4000-8000-00000000000A},9223372036854775807\n\
         2,25.10.2026 02:30,,,X,,\n",
    );
    assert_eq!(project.sync(), "pulled.created=1 failed=1");
    project.esa("failures").says("comes twice in Europe/Berlin");
    assert_eq!(
        project.rows("SELECT at, ok, guid, big FROM people WHERE seen = '2026-07-01T10:00:00Z' AND made = '1970-01-01T00:00:01.5Z'"),
        ["09:30:00|0|6f1e2d3c-0000-4000-8000-00000000000a|9223372036854775807"]
    );
    project.execute(
        "UPDATE people SET seen = '2027-01-01T23:15:00Z', made = '1970-01-01T00:01:00Z', at = '17:05:00', ok = TRUE,
             guid = '6f1e2d3c-0000-4000-8000-00000000000b', big = -9223372036854775807",
    );
    assert_eq!(project.sync(), "pushed.updated=1 failed=1");
    let pushed = "1,02.01.2027 00:15,60000,17h05,X,{6F1E2D3C-0000-4000-8000-00000000000B},-9223372036854775807\n";
    assert!(
        project.read("data/people.csv").contains(pushed),
        "{}",
        project.read("data/people.csv")
    );
    project.execute("UPDATE people SET seen = '2027-01-01T23:15:07Z'");
    assert_eq!(project.sync(), "failed=2");
    project.esa("failures").says("would not come back the same");
}

fn filtered(filter: &str, params: &str) -> Project {
    project(
        "CREATE TABLE orgs (id INTEGER, parent INTEGER); INSERT INTO orgs VALUES (1, NULL), (2, 1), (3, 2), (4, NULL);
         CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, active BOOLEAN DEFAULT TRUE, client TEXT, org INTEGER, created DATE, updated DATE);
         INSERT INTO people (name, active, client, org, created, updated) VALUES
             ('a', TRUE, 'it''s', 1, '2025-01-01', '2025-01-01'), ('b', FALSE, 'it''s', 3, '2025-01-01', '2026-06-01'),
             ('c', TRUE, 'other', 4, '2026-06-01', '2026-06-01')",
        &format!("deletes = \"propagate\"\nidentify = [\"name\"]\nfields.name = \"name\"\nmatch_outside_filter = false\nfilter = '''{filter}'''\nfilter_params = {{ {params} }}"),
        "id,name\n",
    )
}

const TREE: &str = "org IN (WITH RECURSIVE tree (id) AS (
    SELECT :org UNION SELECT orgs.id FROM orgs JOIN tree ON orgs.parent = tree.id) SELECT id FROM tree)";

#[test]
fn only_rows_that_meet_the_filter_are_pushed() {
    for (filter, params, expected) in [
        ("active", "", "1,a\n2,c\n"),
        ("client = :client", "client = \"it's\"", "1,a\n2,b\n"),
        ("org IN (:orgs)", "orgs = [3, 4]", "1,b\n2,c\n"),
        (TREE, "org = 2", "1,b\n"),
        ("updated > :since", "since = 2026-01-01", "1,b\n2,c\n"),
        ("created > :since", "since = 2026-01-01", "1,c\n"),
    ] {
        let project = filtered(filter, params);
        project.sync();
        assert_eq!(project.read("data/people.csv"), format!("id,name\n{expected}"), "{filter}");
    }
}

#[test]
fn a_row_that_leaves_its_filter_is_not_deleted_and_its_edits_wait() {
    let project = filtered(TREE, "org = 1");
    assert_eq!(project.sync(), "pushed.created=2");
    project.execute("UPDATE orgs SET parent = 4 WHERE id = 3; UPDATE people SET name = 'secret' WHERE name = 'b'");
    assert_eq!(project.sync(), "");
    assert_eq!(project.sync_with("--full"), "");
    assert_eq!(project.read("data/people.csv"), "id,name\n1,a\n2,b\n");
    project.execute("UPDATE orgs SET parent = 1 WHERE id = 4");
    assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1");
    assert_eq!(project.read("data/people.csv"), "id,name\n1,a\n2,secret\n3,c\n");
}

#[test]
fn a_row_outside_the_filter_is_neither_matched_nor_deleted() {
    let project = filtered("active", "");
    project.write("data/people.csv", "id,name\n1,a\n2,b\n3,c\n");
    assert_eq!(project.sync(), "pulled.created=1");
    project.execute("UPDATE people SET active = FALSE WHERE name = 'c'");
    project.write("data/people.csv", "id,name\n1,a\n2,b\n");
    assert_eq!(project.sync(), "");
    assert_eq!(project.rows("SELECT count(*) FROM people"), ["4"]);
}

#[test]
fn old_rows_can_be_matched_and_purging_them_deletes_no_record() {
    let project = filtered("active", "");
    project.edit("esa.toml", "match_outside_filter = false", "");
    project.esa("check").exits(2).says("`match_outside_filter = true`");
    project.edit("esa.toml", "filter = ", "match_outside_filter = true\nfilter = ");
    project.write("data/people.csv", "id,name\n1,a\n2,b\n3,c\n");
    assert_eq!(project.sync(), "");
    project.execute("DELETE FROM people WHERE NOT active");
    assert_eq!(project.sync(), "");
    assert_eq!(project.read("data/people.csv"), "id,name\n1,a\n2,b\n3,c\n");
}

#[test]
fn a_deletion_meets_an_edit_when_the_row_is_back_in_its_filter() {
    let project = filtered("active", "");
    assert_eq!(project.sync(), "pushed.created=2");
    project.execute("UPDATE people SET active = FALSE, name = 'edited' WHERE name = 'c'");
    project.write("data/people.csv", "id,name\n1,a\n");
    assert_eq!(project.sync(), "");
    project.execute("UPDATE people SET active = TRUE WHERE name = 'edited'");
    assert_eq!(project.sync(), "conflicts=1");
}

#[test]
fn a_part_keeps_its_json_type_and_a_new_row_can_be_given_its_key() {
    let project = project(
        "CREATE TABLE people (uid TEXT PRIMARY KEY, made TIMESTAMPTZ NOT NULL, tags TEXT, price TEXT)",
        "on_create.columns = { uid = { uuid = \"hex-upper\" }, made = { time = \"now\" } }\n\
         fields = { tags = { field = \"doc\", pointer = \"/t\" }, price = { field = \"doc\", pointer = \"/p\" } }",
        "id,doc\n1,\"{\"\"t\"\":[1],\"\"p\"\":1.50}\"\n2,\n",
    );
    assert_eq!(project.sync(), "pulled.created=2");
    assert_eq!(project.rows("SELECT count(DISTINCT uid), min(length(uid)) FROM people"), ["2|32"]);
    project.execute("UPDATE people SET tags = '[1,2]', price = '2.50' WHERE price = '1.50'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert!(project.read("data/people.csv").contains(r#"{""t"":[1,2],""p"":2.50}"#));
}

#[test]
fn check_names_each_mistake_before_any_run() {
    let table =
        "CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, data JSON, needed TEXT NOT NULL)";
    for (settings, words) in [
        ("fields.name = \"name\"", "needs the column `needed`"),
        ("fields.neded = \"name\"", "did you mean `needed`?"),
        ("fields.needed = { field = \"name\", diretcion = \"pull\" }", "unknown key `diretcion`"),
        (
            "fields.needed = { field = \"name\", values = { a = \"x\", b = \"x\" } }",
            "stands for two values",
        ),
        ("fields.needed = \"name\"\nformats.zone = \"Europe/Nowhere\"", "is not a time zone"),
        ("fields.needed = \"name\"\nformats.timestamp = \"DD/MM\"", "not a strftime pattern"),
        ("fields.needed = \"name\"\nfilter = \"activ\"", "the database refuses the filter"),
        ("fields.needed = \"name\"\nfilter = \"name = :who\"", "`filter_params` has no `who`"),
        ("fields.needed = \"name\"\nhooks.choose_row = true", "the system needs `hooks"),
    ] {
        project(table, settings, "id,name\n").esa("check").exits(2).says(words);
    }
}

#[test]
fn init_proposes_a_mapping_for_existing_tables_and_check_warns_of_lossy_types() {
    let project = Project::new("");
    project.execute(
        "CREATE TABLE contacts (id INTEGER PRIMARY KEY, \"FullName\" TEXT, balance DOUBLE PRECISION, owner TEXT NOT NULL);
         CREATE TABLE cases (id INTEGER PRIMARY KEY, summary TEXT, customer_id INTEGER REFERENCES contacts)",
    );
    project.esa("init sample --yes").exits(0);
    project.esa("check").exits(2).says("needs the column `owner`");
    project.edit("esa.toml", "# on_create.columns.owner = …", "on_create.columns.owner = \"sync\"");
    project
        .esa("check")
        .exits(0)
        .says("numbers of more than 15 digits in the decimal field `balance`");
    project.write("data/contacts.json", r#"[{"id": 8, "full_name": "B"}]"#);
    project.write("data/cases.json", r#"[{"id": 5, "summary": "first", "customer": 8}]"#);
    assert_eq!(project.sync(), "pulled.created=2");
    assert_eq!(
        project.rows(
            "SELECT \"FullName\", owner FROM cases JOIN contacts ON contacts.id = customer_id"
        ),
        ["B|sync"]
    );
}
