//! An application's own tables: keys, constraints, triggers, migrations and `TRUNCATE`.

use super::project;

const FILE: &str = "data/people.csv";
const NAME: &str = "deletes = \"propagate\"\nfields = { name = \"name\" }";
const TABLE: &str = "CREATE TABLE people (pk serial PRIMARY KEY, name text)";
const TWO: &str = "id,name\n1,A\n2,B\n";

#[test]
fn every_kind_of_key_is_followed_for_a_role_with_no_rights_on_the_bookkeeping() {
    for (columns, rekey) in [
        ("pk bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "pk = DEFAULT"),
        ("pk uuid PRIMARY KEY DEFAULT gen_random_uuid()", "pk = DEFAULT"),
        (r#"pk text COLLATE "POSIX" PRIMARY KEY DEFAULT random() || '"''\'"#, "pk = pk || 'é'"),
        (
            r#""a b" serial, at timestamptz DEFAULT now(), t text DEFAULT E'\n\x01"', PRIMARY KEY (t, at, "a b")"#,
            "at = '2024-01-01'",
        ),
    ] {
        let table = format!(
            "CREATE TABLE people ({columns}, name text); GRANT ALL ON people TO app;
             GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO app"
        );
        let Some(project) = project(&table, NAME, TWO) else { return };
        assert_eq!(project.sync(), "pulled.created=2");
        let application = project.postgres.as_ref().unwrap().connect_as_application().unwrap();
        application
            .run(&format!(
                "UPDATE people SET {rekey}; UPDATE people SET name = 'A2' WHERE name = 'A';
                 DELETE FROM people WHERE name = 'B'; INSERT INTO people (name) VALUES ('C')"
            ))
            .unwrap();
        let pushed = "pushed.created=1 pushed.updated=1 pushed.deleted=1";
        assert_eq!([project.sync_with("--dry-run"), project.sync()], [pushed; 2], "{columns}");
        project.edit(FILE, "1,A2", "1,A3");
        assert_eq!([project.sync(), project.sync_with("--full")], ["pulled.updated=1", ""]);
    }
}

#[test]
fn a_truncation_is_held_and_its_keys_are_other_rows() {
    let file = (1..=20).fold("id,name\n".to_owned(), |text, id| text + &format!("{id},n{id}\n"));
    let Some(project) = project(TABLE, NAME, &file) else { return };
    project.sync();
    project.execute("TRUNCATE people RESTART IDENTITY; INSERT INTO people (name) VALUES ('new')");
    let held = "pushed.created=1 held_deletes=20";
    assert_eq!([project.sync_with("--dry-run"), project.sync()], [held; 2]);
    assert_eq!(project.read(FILE), file + "21,new\n");
}

#[test]
fn a_row_that_a_constraint_or_a_trigger_refuses_fails_alone() {
    let tables = "CREATE TABLE known (name text PRIMARY KEY);
        INSERT INTO known VALUES ('A'), ('B'), ('RAISE'), ('SKIP');
        CREATE TABLE people (pk serial PRIMARY KEY, size int GENERATED ALWAYS AS (length(name)) STORED,
            name text NOT NULL UNIQUE REFERENCES known DEFERRABLE INITIALLY DEFERRED);
        CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.name = nullif(upper(NEW.name), '');
            IF NEW.name = 'RAISE' THEN RAISE insufficient_privilege USING MESSAGE = 'not that one'; END IF;
            RETURN CASE WHEN NEW.name != 'SKIP' OR NEW.name IS NULL THEN NEW END;
        END $$;
        CREATE TRIGGER tidy BEFORE INSERT OR UPDATE ON people FOR EACH ROW EXECUTE FUNCTION tidy()";
    let file = "id,name\n1,a\n2,A\n3,\n4,unknown\n5,raise\n6,skip\n7,b\n";
    let Some(project) = project(tables, NAME, file) else { return };
    assert_eq!([project.sync(), project.sync()], ["pulled.created=2 failed=5", "failed=5"]);
    project.esa("failures").says("already exists").says("not-null").says("is not present");
    project.esa("failures").says("not that one").says("skipped the write");
    assert_eq!(project.read(FILE), file);
    project.edit(FILE, "7,b", "7,skip");
    assert_eq!(project.sync(), "failed=6");
}

#[test]
fn a_cascade_from_a_pulled_deletion_is_pushed_and_pulled_numbers_are_not_given_again() {
    let table =
        "CREATE TABLE people (id serial PRIMARY KEY, boss int REFERENCES people ON DELETE CASCADE)";
    let settings = "deletes = \"propagate\"\nfields = { id = \"id\", boss = \"boss\" }";
    let Some(project) = project(table, settings, "id,boss\n2,1\n1,\n3,\n") else { return };
    assert_eq!(project.sync(), "pulled.created=3");
    project.execute("INSERT INTO people DEFAULT VALUES");
    project.edit(FILE, "\n1,\n", "\n");
    project.sync();
    project.sync();
    assert_eq!(project.read(FILE), "id,boss\n3,\n4,\n");
}

#[test]
fn migrations_neither_fail_nor_hide_a_change() {
    let Some(project) = project(TABLE, NAME, TWO) else { return };
    project.sync();
    for (round, migration) in [
        "ALTER TABLE people ALTER pk TYPE bigint; UPDATE people SET pk = pk + 5000000000",
        "ALTER TABLE people RENAME pk TO renamed",
        "ALTER TABLE people DISABLE TRIGGER USER",
        "CREATE TABLE copy (LIKE people INCLUDING INDEXES); INSERT INTO copy TABLE people;
         DROP TABLE people; ALTER TABLE copy RENAME TO people",
    ]
    .into_iter()
    .enumerate()
    {
        project
            .execute(&format!("{migration}; UPDATE people SET name = 'A{round}' WHERE name ~ 'A'"));
        assert_eq!([project.sync(), project.sync()], ["pushed.updated=1", ""], "{migration}");
    }
    project.esa("detach data").exits(0);
    assert_eq!(project.rows("SELECT proname FROM pg_proc WHERE proname ~ '^esa_'"), [""; 0]);
}

#[test]
fn rows_that_were_loaded_first_are_followed_through_migrations_and_a_truncation() {
    let file = (1..=20).fold("id,name\n".to_owned(), |text, id| text + &format!("{id},n{id}\n"));
    let Some(project) = project("", "deletes = \"propagate\"", &file) else { return };
    project.sync();
    project.execute("ALTER TABLE people DISABLE TRIGGER USER; DELETE FROM people WHERE id = '2'");
    assert_eq!([project.sync_with("--dry-run"), project.sync()], ["pushed.deleted=1"; 2]);
    project.execute("TRUNCATE people");
    assert_eq!([project.sync_with("--dry-run"), project.sync()], ["held_deletes=19"; 2]);
    project.esa("detach data").exits(0);
    assert_eq!(
        project.rows("SELECT relname FROM pg_class WHERE relname ~ '^esa_.*_[0-9]+$'"),
        [""; 0]
    );
}

#[test]
fn new_rows_that_a_trigger_makes_alike_each_keep_their_own_record() {
    let trigger = "CREATE FUNCTION mask() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN NEW.kept = NEW.name; NEW.name = 'masked'; RETURN NEW; END $$;
        ALTER TABLE people ADD kept text;
        CREATE TRIGGER mask BEFORE INSERT ON people FOR EACH ROW EXECUTE FUNCTION mask()";
    let Some(project) = project(&format!("{TABLE}; {trigger}"), NAME, TWO) else { return };
    assert_eq!(project.sync(), "pulled.created=2");
    project.execute("UPDATE people SET name = kept || kept");
    assert_eq!(
        (project.sync(), project.read(FILE)),
        ("pushed.updated=2".into(), "id,name\n1,AA\n2,BB\n".into())
    );
}

#[test]
fn only_the_role_of_esa_can_write_unseen() {
    let table = format!("{TABLE}; GRANT ALL ON people TO app");
    let Some(project) = project(&table, NAME, TWO) else { return };
    project.sync();
    let application = project.postgres.as_ref().unwrap().connect_as_application().unwrap();
    application.run("SET esa.unseen = '1'; UPDATE people SET name = name || '2'").unwrap();
    assert_eq!(project.sync(), "pushed.updated=2");
}

#[test]
fn missing_privileges_are_reported_before_any_run_and_granting_them_is_enough() {
    let table = "CREATE TABLE people (pk serial PRIMARY KEY, id int GENERATED BY DEFAULT AS IDENTITY, name text);
                 GRANT SELECT, UPDATE (name) ON people TO app";
    let settings = "deletes = \"propagate\"\nfields = { id = \"id\", name = \"name\" }";
    let Some(mut project) = project(table, settings, TWO) else { return };
    let owner = project.postgres.as_ref().unwrap().connect().unwrap();
    let database = project.postgres.as_mut().unwrap();
    database.pooled_url = database.url.replace("//esa:", "//app:");
    let grants = [
        "GRANT CREATE ON SCHEMA public TO app;",
        "GRANT INSERT, UPDATE, DELETE, TRIGGER ON public.people TO app;",
        "GRANT USAGE ON SEQUENCE people_pk_seq TO app;",
        "GRANT SELECT, UPDATE ON SEQUENCE people_id_seq TO app;",
    ];
    for (index, grant) in grants.iter().enumerate() {
        project.esa("check").exits(1).says(grant);
        project.esa("sync").exits(1).says(if index == 0 { "needs CREATE" } else { grant });
        owner.run(grant).unwrap();
    }
    project.esa("check").exits(0);
    assert_eq!(project.sync(), "pulled.created=2");
    project.write(FILE, "id,name\n1,A2\n");
    assert_eq!(project.sync(), "pulled.updated=1 pulled.deleted=1");
    project.esa("detach data").exits(0);
}

#[test]
fn a_table_is_created_in_the_schema_that_its_name_gives() {
    let Some(project) = project("CREATE SCHEMA crm", "structure = \"people\"", TWO) else { return };
    project.edit("esa.toml", "tables.people", "tables.\"crm.people\"");
    assert_eq!([project.sync_with("--dry-run"), project.sync()], ["pulled.created=2"; 2]);
    project.execute("INSERT INTO crm.people (name) VALUES ('C')");
    assert_eq!(project.sync(), "pushed.created=1");
}

#[test]
fn a_table_whose_changes_could_be_missed_is_refused() {
    for (table, words) in [
        (format!("{TABLE} PARTITION BY HASH (pk)"), "partitioned"),
        (
            format!(
                "{TABLE}; ALTER TABLE people ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
            ),
            "row-level",
        ),
        ("CREATE VIEW people AS SELECT 'a' AS name".to_owned(), "is a view"),
    ] {
        let Some(project) = project(&table, NAME, TWO) else { return };
        project.esa("sync").exits(2).says(words);
    }
}

#[test]
fn a_row_whose_key_one_statement_changes_twice_keeps_its_record() {
    let tables = "CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1), (2);
        CREATE TABLE people (a int REFERENCES users ON UPDATE CASCADE,
                             b int REFERENCES users ON UPDATE CASCADE, PRIMARY KEY (a, b))";
    let settings = "deletes = \"propagate\"\nfields = { a = \"a\", b = \"b\" }";
    let Some(project) = project(tables, settings, "id,a,b\nx,1,2\ny,2,1\n") else { return };
    project.sync();
    project.execute("UPDATE users SET id = id + 10");
    assert_eq!(project.sync(), "pushed.updated=2");
    assert_eq!(project.read(FILE), "id,a,b\nx,11,12\ny,12,11\n");
}
