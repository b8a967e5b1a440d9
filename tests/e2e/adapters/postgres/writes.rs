//! Writes that are refused, raced, blocked or left without an answer.

use super::relay::{Fault, Relay};
use super::{PEOPLE, Scene};

fn insert_many(scene: &Scene, table: &str, count: usize) {
    scene.project.execute(&format!(
        "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO {table} (name) SELECT 'n' || i FROM n"
    ));
}

#[test]
fn a_bad_row_fails_alone_whatever_refuses_it() {
    let sql = "CREATE TABLE tags (id serial PRIMARY KEY, name text CHECK (name <> 'n7'),
            UNIQUE (name) DEFERRABLE INITIALLY DEFERRED);
        CREATE FUNCTION screen() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.name = 'n300' THEN RAISE 'not this one'; END IF;
            IF NEW.name = 'n301' THEN RETURN NULL; END IF;
            NEW.name = replace(NEW.name, 'n600', 'last'); RETURN NEW; END $$;
        CREATE TRIGGER screen BEFORE INSERT ON tags FOR EACH ROW EXECUTE FUNCTION screen();
        INSERT INTO tags (name) VALUES ('n555')";
    let Some(scene) = Scene::new(sql, &["tags"]) else { return };
    scene.project.sync();
    insert_many(&scene, "tags", 600);
    assert_eq!(scene.project.sync(), "pushed.created=596 failed=4");
    let failures = scene.project.esa("failures").says("tags_name_check").says("not this one");
    failures.says("skipped the write").says("(n555) already exists");
    scene.project.execute("DELETE FROM tags WHERE id IS NULL");
    scene.both_have("SELECT count(*), min(name) FROM tags", &["597|last"]);
}

#[test]
fn a_lost_reply_leaves_no_duplicate() {
    // In the last, the role cannot draw a key ahead, so the host has to find the rows by their values.
    for (key, grants) in [
        ("serial", "GRANT USAGE ON tags_id_seq TO app"),
        ("uuid DEFAULT gen_random_uuid()", ""),
        ("int GENERATED ALWAYS AS IDENTITY", "GRANT USAGE ON tags_id_seq TO app"),
        ("int GENERATED ALWAYS AS IDENTITY", ""),
    ] {
        let sql = format!(
            "CREATE TABLE tags (id {key} PRIMARY KEY, name text); GRANT ALL ON tags TO app; {grants}"
        );
        let Some(scene) = Scene::new(&sql, &["tags"]) else { return };
        let relay = Relay::before(&scene);
        scene.log_in_as_app();
        scene.project.sync();
        insert_many(&scene, "tags", 3);
        relay.at("COMMIT\0", Fault::LoseReply);
        scene.project.esa("sync");
        assert!(relay.has_struck());
        scene.project.sync();
        scene.both_have(
            "SELECT name FROM tags WHERE id IS NOT NULL ORDER BY name",
            &["n1", "n2", "n3"],
        );
    }
}

#[test]
fn a_transaction_that_never_committed_is_sent_again() {
    let Some(scene) = Scene::new(PEOPLE, &["people"]) else { return };
    let relay = Relay::before(&scene);
    scene.project.sync();
    for (words, fault) in [("COMMIT\0", Fault::LoseRequest), ("INSERT", Fault::LoseReply)] {
        insert_many(&scene, "people", 2);
        relay.at(words, fault);
        assert_eq!(scene.project.sync(), "pushed.created=2");
        assert!(relay.has_struck());
    }
    scene.both_have("SELECT count(id) FROM people", &["7"]);
}

#[test]
fn an_edit_just_before_our_write_is_not_overwritten() {
    let Some(scene) = Scene::new(PEOPLE, &["people"]) else { return };
    let relay = Relay::before(&scene);
    scene.project.sync();
    scene
        .project
        .execute("UPDATE people SET city = 'ours' WHERE id < 3; DELETE FROM people WHERE id = 3");
    let edits = "UPDATE people SET city = 'theirs' WHERE id <> 2; UPDATE people SET name = 'Beech' WHERE id = 2";
    relay.at("BEGIN", Fault::Sql(edits));
    assert_eq!(scene.project.sync(), "pulled.updated=1 pushed.updated=1 conflicts=2");
    assert_eq!(
        scene.remote("SELECT name, city FROM people ORDER BY id"),
        ["Alder|theirs", "Beech|ours", "Cedar|theirs"]
    );
}

#[test]
fn a_locked_row_waits_for_the_next_run_and_the_others_do_not() {
    let Some(scene) = Scene::new(PEOPLE, &["people"]) else { return };
    scene.project.sync();
    scene.project.execute("UPDATE people SET city = 'Kyiv'");
    scene.remote("BEGIN; SELECT FROM people WHERE id = 2 FOR UPDATE");
    assert_eq!(scene.project.sync(), "pushed.updated=2 failed=1");
    scene.project.esa("failures").says("locked");
    scene.remote("COMMIT");
    assert_eq!(scene.project.sync(), "pushed.updated=1");
}

#[test]
fn our_numbers_are_sent_only_if_asked_and_then_the_sequence_moves_past_them() {
    for (setting, ids) in [("", ["4", "5"]), ("params.send_serials = true\n", ["50", "51"])] {
        let Some(scene) = Scene::new(PEOPLE, &["people"]) else { return };
        scene.project.edit("esa.toml", "params.user", &format!("{setting}params.user"));
        scene.project.sync();
        scene.project.execute("INSERT INTO people (id, name) VALUES (50, 'ours')");
        assert_eq!(scene.project.sync(), "pushed.created=1");
        scene.remote("INSERT INTO people (name) VALUES ('theirs')");
        assert_eq!(scene.project.sync(), "pulled.created=1");
        scene.both_have("SELECT id FROM people WHERE id > 3 ORDER BY name", &ids);
    }
}

#[test]
fn defaults_are_the_servers_own_in_its_time_zone() {
    let sql = "CREATE TABLE tags (id serial PRIMARY KEY, name text, state text NOT NULL DEFAULT 'new',
        zone text DEFAULT current_setting('TimeZone'), loud text GENERATED ALWAYS AS (upper(name)) STORED)";
    let Some(scene) = Scene::new(sql, &["tags"]) else { return };
    scene.project.sync();
    insert_many(&scene, "tags", 1);
    assert_eq!(scene.project.sync(), "pushed.created=1");
    scene.both_have("SELECT state, zone, loud FROM tags", &["new|Asia/Kolkata|N1"]);
}

#[test]
fn a_default_that_merely_uses_a_sequence_gives_way_to_our_value() {
    let sql = "CREATE SEQUENCE s; CREATE TABLE bills (
            code text PRIMARY KEY DEFAULT 'INV-' || nextval('s'), place serial, name text);
        INSERT INTO bills (name) VALUES ('a')";
    let Some(scene) = Scene::new(sql, &["bills"]) else { return };
    scene.project.sync();
    scene.project.execute(
        "UPDATE bills SET place = 99; INSERT INTO bills (code, place, name) VALUES ('OURS', 50, 'b')",
    );
    assert_eq!(scene.project.sync(), "pushed.created=1 pushed.updated=1");
    scene.project.execute("INSERT INTO bills (name) VALUES ('c')");
    assert_eq!(scene.project.sync(), "pushed.created=1");
    let all = "SELECT code, place FROM bills ORDER BY name";
    scene.both_have(all, &["INV-1|99", "OURS|50", "INV-2|100"]);
}
