//! Every change and every deletion is found, whenever it commits and however keys sort.

use super::relay::{Fault, Relay};
use super::{PEOPLE, Scene};

const STAMPED: &str =
    "CREATE TABLE notes (id serial PRIMARY KEY, body text, updated_at timestamptz);
    INSERT INTO notes VALUES (DEFAULT, 'first', '2027-01-01 10:00:00Z')";

#[test]
fn a_row_with_the_same_stamp_arrives_and_the_first_is_not_written_again() {
    let Some(scene) = Scene::new(STAMPED, &["notes"]) else { return };
    assert_eq!(scene.project.sync(), "pulled.created=1");
    scene.remote("INSERT INTO notes VALUES (DEFAULT, 'second', '2027-01-01 10:00:00Z')");
    assert_eq!(scene.project.sync(), "pulled.created=1");
    scene.both_have("SELECT body FROM notes ORDER BY id", &["first", "second"]);
}

#[test]
fn a_late_commit_arrives_with_no_overlap_and_from_a_savepoint() {
    let Some(scene) = Scene::new(STAMPED, &["notes"]) else { return };
    scene.project.edit("esa.toml", "params.user", "overlap = \"1s\"\nparams.user");
    let slow = scene.database.connect().unwrap();
    slow.run(
        "BEGIN; INSERT INTO notes VALUES (DEFAULT, 'late', '2027-01-01 10:00:00Z');
         SAVEPOINT inner_one; UPDATE notes SET body = 'edited' WHERE id = 1; RELEASE inner_one",
    )
    .unwrap();
    scene.remote("INSERT INTO notes VALUES (DEFAULT, 'prompt', '2027-01-01 10:00:05Z')");
    assert_eq!(scene.project.sync(), "pulled.created=2");
    assert_eq!(scene.project.sync(), "");
    slow.run("COMMIT").unwrap();
    scene.remote("VACUUM FREEZE notes");
    assert_eq!(scene.project.sync(), "pulled.created=1 pulled.updated=1");
    scene.both_have("SELECT body FROM notes ORDER BY id", &["edited", "late", "prompt"]);
}

#[test]
fn changes_that_write_no_row_arrive() {
    let sql = "CREATE TYPE mood AS ENUM ('calm');
        CREATE TABLE logs (id int PRIMARY KEY, mood mood, a text, b text) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF logs FOR VALUES FROM (0) TO (10);
        CREATE TABLE late (LIKE logs); INSERT INTO late VALUES (11, NULL, 'x', 'x');
        INSERT INTO logs VALUES (1, 'calm', 'a', 'b')";
    let Some(scene) = Scene::new(sql, &["logs"]) else { return };
    assert_eq!(scene.project.sync(), "pulled.created=1");
    for (change, summary) in [
        ("ALTER TABLE logs ATTACH PARTITION late FOR VALUES FROM (10) TO (20)", "pulled.created=1"),
        ("ALTER TYPE mood RENAME VALUE 'calm' TO 'serene'", "pulled.updated=1"),
        (
            "ALTER TABLE logs RENAME a TO c; ALTER TABLE logs RENAME b TO a; ALTER TABLE logs RENAME c TO b",
            "pulled.updated=1",
        ),
    ] {
        scene.remote(change);
        assert_eq!(scene.project.sync(), summary, "{change}");
    }
    scene.both_have("SELECT id, mood, a FROM logs ORDER BY id", &["1|serene|b", "11|NULL|x"]);
}

#[test]
fn pages_and_deletions_follow_any_key_in_any_collation() {
    // Letters of both cases and with accents sort otherwise than their bytes, as negative numbers do.
    let word = "(ARRAY['a', 'B', 'é', 'Z', '_'])[n % 5 + 1] || n";
    let keys = [
        ("numbers", "bigint", "n - 300"),
        ("uuids", "uuid", "md5(n::text)::uuid"),
        ("bytes", "text COLLATE \"C\"", word),
        ("words", "text COLLATE \"und-x-icu\"", word),
    ];
    let create = keys.map(|(table, key, value)| {
        format!(
            "CREATE TABLE {table} (k {key} PRIMARY KEY, n int);
             INSERT INTO {table} SELECT {value}, n FROM generate_series(1, 600) n;"
        )
    });
    let Some(scene) = Scene::new(&create.concat(), &keys.map(|key| key.0)) else { return };
    assert_eq!(scene.project.sync(), "pulled.created=2400");
    for (table, _, value) in keys {
        scene.remote(&format!(
            "DELETE FROM {table} WHERE n % 100 < 2;
             INSERT INTO {table} SELECT {value}, n FROM generate_series(601, 612) n"
        ));
    }
    assert_eq!(scene.project.sync(), "pulled.created=48 pulled.deleted=48");
    for (table, ..) in keys {
        let sql = format!("SELECT k, n FROM {table} ORDER BY n");
        assert_eq!(scene.project.rows(&sql), scene.remote(&sql), "{table}");
    }
}

#[test]
fn a_long_table_is_searched_in_stretches_and_nothing_falls_between_them() {
    let sql = "CREATE TABLE long (a int, b int, n int, PRIMARY KEY (a, b));
        INSERT INTO long SELECT n / 7, n % 7, n FROM generate_series(1, 50100) n";
    let Some(scene) = Scene::new(sql, &["long"]) else { return };
    assert_eq!(scene.project.sync(), "pulled.created=50100");
    scene.remote(
        "UPDATE long SET n = -n WHERE n IN (2, 50100) OR n BETWEEN 49990 AND 50019;
         DELETE FROM long WHERE n IN (1, 10000, 50099)",
    );
    assert_eq!(scene.project.sync(), "pulled.updated=32 pulled.deleted=3");
    let sql = "SELECT count(*), sum(n) FROM long";
    assert_eq!(scene.project.rows(sql), scene.remote(sql));
}

#[test]
fn a_listing_goes_on_after_its_connection_broke() {
    let sql = "CREATE TABLE big (id int PRIMARY KEY, body text);
        INSERT INTO big SELECT n, repeat('x', CASE WHEN n BETWEEN 300 AND 307 THEN 1000000 ELSE 3000 END)
        FROM generate_series(1, 500) n";
    let Some(scene) = Scene::new(sql, &["big"]) else { return };
    let relay = Relay::before(&scene);
    relay.at(") > ($1", Fault::LoseRequest);
    assert_eq!(scene.project.sync(), "pulled.created=500");
    assert!(relay.has_struck());
    scene.both_have("SELECT sum(id), sum(length(body)) FROM big", &["125250|9476000"]);
}

#[test]
fn a_table_that_is_emptied_deletes_nothing_without_approval() {
    for emptying in ["DELETE FROM people", "TRUNCATE people"] {
        let Some(scene) = Scene::new(PEOPLE, &["people"]) else { return };
        scene.project.sync();
        scene.remote(emptying);
        assert_eq!(scene.project.sync(), "held_deletes=3", "{emptying}");
    }
}
