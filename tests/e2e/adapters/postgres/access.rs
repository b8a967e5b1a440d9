//! Logging in, TLS, and what a role may not see.

use esa_servers::PASSWORD;

use super::relay::{Fault, Relay};
use super::{PEOPLE, Scene, address};

#[test]
fn tls_is_started_and_checked_and_never_given_up() {
    let Some(scene) = Scene::new(PEOPLE, &["people"]) else { return };
    let Scene { project, database, .. } = &scene;
    project.edit("esa.toml", "\" }]", "\", tls = \"upgrade\" }]");
    project.esa("check").says("does not offer TLS");
    scene.reach_at(&address(&database.url).replace("127.0.0.1", "localhost"));
    project.esa("sync").exits(1).says("TLS failed");
    project.edit("esa.toml", " }]", &format!(", roots = {:?} }}]", database.root_certificate));
    assert_eq!(project.sync(), "pulled.created=3");
}

#[test]
fn a_wrong_login_is_named_and_the_password_is_not() {
    let Some(scene) = Scene::new(PEOPLE, &["people"]) else { return };
    scene.reach_at(address(&scene.database.url));
    scene.project.write("password", format!("{PASSWORD}-not"));
    let ran = scene.project.esa("sync").exits(1).says("password authentication failed");
    assert!(!format!("{ran:?}").contains(PASSWORD));
    scene.project.write("password", PASSWORD);
    scene.project.edit("esa.toml", "database = \"", "database = \"no_");
    scene.project.esa("sync").says("check `params.database`");
}

#[test]
fn what_the_role_may_no_longer_see_is_not_taken_as_deleted() {
    let sql = format!("{PEOPLE} GRANT ALL ON people TO app");
    let Some(scene) = Scene::new(&sql, &["people"]) else { return };
    scene.log_in_as_app();
    assert_eq!(scene.project.sync(), "pulled.created=3");
    for (hiding, words, showing) in [
        ("REVOKE SELECT ON people FROM app", "GRANT SELECT ON", "GRANT SELECT ON people TO app"),
        (
            "REVOKE USAGE ON SCHEMA public FROM public",
            "GRANT USAGE",
            "GRANT USAGE ON SCHEMA public TO public",
        ),
        (
            "ALTER TABLE people ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON people USING (id = 1)",
            "row-level security",
            "ALTER TABLE people DISABLE ROW LEVEL SECURITY",
        ),
        (
            "REVOKE SELECT ON people FROM app; GRANT SELECT (xmin, id, name) ON people TO app",
            "no longer has the field `city`",
            "GRANT SELECT (city) ON people TO app",
        ),
    ] {
        scene.remote(hiding);
        assert_ne!(scene.project.esa("sync").says(words).code, 0);
        scene.remote(showing);
        scene.both_have("SELECT count(city) FROM people", &["3"]);
    }
}

#[test]
fn a_policy_that_starts_in_the_middle_of_a_run_fails_it() {
    let sql =
        format!("{PEOPLE} GRANT ALL ON people TO app; CREATE POLICY few ON people USING (id = 1)");
    let Some(scene) = Scene::new(&sql, &["people"]) else { return };
    let relay = Relay::before(&scene);
    scene.log_in_as_app();
    scene.project.sync();
    scene.remote("UPDATE people SET city = 'Riga'");
    relay.at("count(*)", Fault::Sql("ALTER TABLE people ENABLE ROW LEVEL SECURITY"));
    scene.project.esa("sync").exits(1).says("row-level security");
    assert_eq!(scene.project.rows("SELECT count(*) FROM people"), ["3"]);
}

#[test]
fn a_role_that_may_only_read_can_pull() {
    let sql = format!("{PEOPLE} GRANT SELECT ON people TO app");
    let Some(scene) = Scene::new(&sql, &["people"]) else { return };
    scene.log_in_as_app();
    scene.project.esa("sync").exits(2).says("cannot be written");
    scene.project.edit("esa.toml", "\"both\"", "\"pull\"");
    assert_eq!(scene.project.sync(), "pulled.created=3");
    scene.remote("DELETE FROM people WHERE id = 2");
    assert_eq!(scene.project.sync(), "pulled.deleted=1");
}
