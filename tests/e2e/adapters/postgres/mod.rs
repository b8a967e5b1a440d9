//! The `postgres` adapter against a real server, as an ordinary role and mostly through PgBouncer.

mod access;
mod listing;
mod relations;
mod relay;
mod values;
mod writes;

use esa_servers::{Client, Database, PASSWORD};

use crate::harness::{Project, run};

const PEOPLE: &str = "CREATE TABLE people (id serial PRIMARY KEY, name text, city text);
    INSERT INTO people (name, city) VALUES ('Alder', 'Oslo'), ('Birch', 'Bern'), ('Cedar', 'Lima');";
const BOTH_WAYS: &str = "direction = \"both\"\ndeletes = \"propagate\"\n";

/// A project in SQLite, and the database that is its system `crm`.
struct Scene {
    project: Project,
    database: Database,
    /// The application on the remote side.
    client: Client,
}

fn address(url: &str) -> &str {
    url.split(['@', '/']).nth(3).unwrap()
}

impl Scene {
    /// Maps these tables both ways once `sql` has run. None without PostgreSQL.
    fn new(sql: &str, tables: &[&str]) -> Option<Scene> {
        let database = esa_servers::database()?;
        let (name, pooler) = (&database.name, address(&database.pooled_url));
        let mappings: String = tables
            .iter()
            .map(|table| format!("[systems.crm.tables.{table}]\n{BOTH_WAYS}"))
            .collect();
        let project = Project::new(&format!(
            "[systems.crm]\nadapter = \"postgres\"\nallow.tcp = [{{ address = \"{pooler}\" }}]\n\
             params.address = \"{pooler}\"\nparams.database = \"{name}\"\nparams.user = \"esa\"\n\
             params.password = {{ file = \"password\" }}\n{mappings}"
        ));
        project.write("password", PASSWORD);
        let client = database.connect().unwrap();
        client.run(&format!("SET DateStyle = ISO; SET TimeZone = UTC; {sql}")).unwrap();
        Some(Scene { project, database, client })
    }

    /// Runs SQL on the remote side.
    #[track_caller]
    fn remote(&self, sql: &str) -> Vec<String> {
        self.client.run(sql).unwrap()
    }

    /// Goes to this address, and no longer through PgBouncer.
    fn reach_at(&self, other: &str) {
        let text = self.project.read("esa.toml");
        self.project.write("esa.toml", text.replace(address(&self.database.pooled_url), other));
    }

    /// Logs in as a role that owns nothing.
    fn log_in_as_app(&self) {
        self.reach_at(address(&self.database.url));
        self.project.edit("esa.toml", "user = \"esa\"", "user = \"app\"");
    }

    /// Asserts what a query gives on both sides, and that they are at rest.
    #[track_caller]
    fn both_have(&self, sql: &str, rows: &[&str]) {
        assert_eq!(self.remote(sql), rows, "in PostgreSQL");
        assert_eq!(self.project.rows(sql), rows, "in the table");
        assert_eq!(self.project.sync(), "");
    }
}

#[test]
fn creates_edits_and_deletes_flow_both_ways() {
    let Some(scene) = Scene::new(PEOPLE, &["people"]) else { return };
    assert_eq!(scene.project.sync(), "pulled.created=3");
    scene.remote(
        "INSERT INTO people (name) VALUES ('Dahlia'); UPDATE people SET city = 'Rome' WHERE id = 1;
         DELETE FROM people WHERE id = 2",
    );
    scene.project.execute(
        "INSERT INTO people (name, city) VALUES ('O''Hia\"; --', 'Hilo');
         UPDATE people SET name = 'Aspen' WHERE id = 1; DELETE FROM people WHERE id = 3",
    );
    scene.project.esa("sync --dry-run").exits(0).says("create");
    assert_eq!(scene.remote("SELECT last_value FROM people_id_seq"), ["4"]);
    assert_eq!(
        scene.project.sync(),
        "pulled.created=1 pulled.updated=1 pulled.deleted=1 \
         pushed.created=1 pushed.updated=1 pushed.deleted=1"
    );
    scene.both_have(
        "SELECT id, name, city FROM people ORDER BY id",
        &["1|Aspen|Rome", "4|Dahlia|NULL", "5|O'Hia\"; --|Hilo"],
    );
}

#[test]
fn composite_keys_schemas_and_odd_names_sync() {
    let sql = r#"CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."order ""lines""" (
            "select" text, at timestamptz, price numeric(6, 2), "a ""b""" text, PRIMARY KEY (at, "select", price));
        INSERT INTO "Sales"."order ""lines""" VALUES ('a","b', '2027-01-31 10:00+02', 1, 'x'), ('', 'epoch', 2, 'y')"#;
    let Some(scene) = Scene::new(sql, &["lines"]) else { return };
    let mapping = r#"structure = 'Sales."order \"lines\""'
        fields = { kind = "select", at = "at", price = "price", note = 'a "b"' }
        direction"#;
    scene.project.edit("esa.toml", "direction", mapping);
    assert_eq!(scene.project.sync(), "pulled.created=2");
    scene.project.execute(
        "INSERT INTO lines (kind, at, price) VALUES ('new', '2027-02-01T00:00:00.5Z', '1.5');
         UPDATE lines SET note = 'z' WHERE note = 'x'",
    );
    scene.remote(r#"DELETE FROM "Sales"."order ""lines""" WHERE price = 2"#);
    assert_eq!(scene.project.sync(), "pulled.deleted=1 pushed.created=1 pushed.updated=1");
    assert_eq!(
        scene.remote(r#"SELECT * FROM "Sales"."order ""lines""" ORDER BY at"#),
        ["a\",\"b|2027-01-31 08:00:00+00|1.00|z", "new|2027-02-01 00:00:00.5+00|1.50|NULL"]
    );
    assert_eq!(scene.project.sync(), "");
}

#[test]
fn it_conforms_with_writes_for_each_kind_of_key() {
    let sql = format!(
        "{PEOPLE} CREATE TABLE things (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), label text,
            code varchar(8), yes boolean, small smallint, big bigint, ratio real, exact float8,
            price numeric(10, 2), amount numeric, data bytea, day date, clock time, at timestamptz,
            other uuid, document jsonb, verbatim json, owner_id int REFERENCES people);
        INSERT INTO things (label, owner_id) VALUES ('a', 1), ('b', NULL), ('c', 2);
        CREATE TABLE pairs (a text, b int, note text, more text,
            rank int, owner_id int NOT NULL REFERENCES people, PRIMARY KEY (b, a)) PARTITION BY HASH (b);
        CREATE TABLE even PARTITION OF pairs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF pairs FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO pairs (a, b, owner_id) VALUES ('x', 1, 1), ('y', 1, 1), ('x', 2, 2)"
    );
    let Some(scene) = Scene::new(&sql, &["people", "things", "pairs"]) else { return };
    // On an idle server every listing would be "unchanged", and nothing would be counted.
    scene.remote("BEGIN; SELECT pg_current_xact_id()");
    scene.database.connect().unwrap().run("SELECT pg_current_xact_id()").unwrap();
    let ran = scene.project.esa("conform --system crm --write").exits(0);
    let checks = [
        "people/count-range-counts",
        "people/chosen-id-is-kept",
        "things/count-range-counts",
        "things/values-survive",
        "things/relations-survive",
        "pairs/relations-survive",
        "pairs/stale-update-is-refused",
        "pairs/deletions-are-reported",
        "adapter/nothing-is-left-behind",
    ];
    checks.iter().fold(ran, |ran, check| ran.says(&format!("ok    {check}")));
}

#[test]
fn init_maps_the_tables_that_can_be_synced_and_says_why_not_the_others() {
    let sql = format!(
        "{PEOPLE} CREATE TABLE heap (a int); CREATE VIEW few AS SELECT * FROM people; CREATE SCHEMA sales;
         CREATE TABLE sales.codes (code text NOT NULL UNIQUE); INSERT INTO sales.codes VALUES ('00420')"
    );
    let Some(Scene { database, .. }) = Scene::new(&sql, &[]) else { return };
    let (project, name, pooler) = (Project::empty(), &database.name, address(&database.pooled_url));
    let esa = |arguments: &str| run(project.command(arguments).env("CRM_PASSWORD", PASSWORD));
    let login = "--param user=esa --param password=CRM_PASSWORD";
    let ran =
        esa(&format!("init postgres --param address={pooler} --param database={name} {login}"));
    ran.exits(0).says("cannot sync `heap`: it needs a primary key");
    assert!(!project.read("esa.toml").contains(PASSWORD));
    esa("sync").exits(0);
    assert_eq!(project.rows("SELECT count(*) FROM people"), ["3"]);
    assert_eq!(project.rows("SELECT code FROM sales_codes"), ["00420"]);
}
