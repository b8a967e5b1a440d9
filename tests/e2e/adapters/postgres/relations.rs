//! Foreign keys, as references between the application's own rows.

use super::Scene;

const REMOTE: &str = "
    CREATE TABLE accounts (id int GENERATED ALWAYS AS IDENTITY (START 70) PRIMARY KEY, name text);
    CREATE TABLE contacts (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text,
        account_id int NOT NULL REFERENCES accounts, boss uuid REFERENCES contacts);
    INSERT INTO accounts (name) VALUES ('Elm Ltd'), ('Fir Ltd');
    INSERT INTO contacts (name, account_id) VALUES ('Alder', 71), ('Birch', 70);
    UPDATE contacts SET boss = (SELECT id FROM contacts AS other WHERE other.name <> contacts.name)";
const JOINED: &str =
    "SELECT c.name, a.name, b.name FROM contacts AS c JOIN accounts AS a ON a.id = c.account_id
    LEFT JOIN contacts AS b ON b.id = c.boss ORDER BY c.name";

fn map(scene: &Scene, table: &str, fields: &str) {
    let head = format!("tables.{table}]\n");
    scene.project.edit("esa.toml", &head, &format!("{head}fields = {{ {fields} }}\n"));
}

#[test]
fn each_side_keeps_its_own_keys_and_parents_come_first_and_go_last() {
    let Some(scene) = Scene::new(REMOTE, &["contacts", "accounts"]) else { return };
    let project = &scene.project;
    project.execute(
        "CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT);
         CREATE TABLE contacts (id INTEGER PRIMARY KEY, name TEXT,
             account_id INTEGER NOT NULL REFERENCES accounts, boss INTEGER REFERENCES contacts)",
    );
    map(&scene, "accounts", r#"name = "name""#);
    map(&scene, "contacts", r#"name = "name", account_id = "account", boss = "boss_ref""#);
    project.sync();
    scene.both_have(JOINED, &["Alder|Fir Ltd|Birch", "Birch|Elm Ltd|Alder"]);

    project.execute(
        "INSERT INTO accounts VALUES (9, 'Oak Ltd');
         INSERT INTO contacts VALUES (20, 'Cedar', 9, NULL), (21, 'Dahlia', 9, 20);
         UPDATE contacts SET boss = 21 WHERE id = 20; UPDATE contacts SET boss = NULL WHERE name = 'Birch'",
    );
    scene.remote("UPDATE contacts SET account_id = 70, boss = NULL WHERE name = 'Alder'");
    project.sync();
    scene.both_have(
        JOINED,
        &[
            "Alder|Elm Ltd|NULL",
            "Birch|Elm Ltd|NULL",
            "Cedar|Oak Ltd|Dahlia",
            "Dahlia|Oak Ltd|Cedar",
        ],
    );

    project
        .execute("DELETE FROM contacts WHERE id < 20; DELETE FROM accounts WHERE name = 'Elm Ltd'");
    assert_eq!(project.sync(), "pushed.deleted=3");
    scene.both_have("SELECT name FROM accounts ORDER BY name", &["Fir Ltd", "Oak Ltd"]);
}

#[test]
fn without_fields_either_the_column_or_the_relation_can_be_written() {
    let Some(scene) = Scene::new(REMOTE, &["contacts", "accounts"]) else { return };
    scene.project.sync();
    scene.project.execute(
        "INSERT INTO contacts (name, account_id) VALUES ('Cedar', 70);
         INSERT INTO contacts (name, account) SELECT 'Dahlia', _id FROM accounts WHERE id = 71;
         UPDATE contacts SET account_id = 70 WHERE name = 'Alder'",
    );
    assert_eq!(scene.project.sync(), "pushed.created=2 pushed.updated=1");
    let all =
        ["Alder|Elm Ltd|Birch", "Birch|Elm Ltd|Alder", "Cedar|Elm Ltd|NULL", "Dahlia|Fir Ltd|NULL"];
    scene.both_have(JOINED, &all);
    assert_eq!(
        scene.project.rows(&JOINED.replace("a.id = c.account_id", "a._id = c.account")),
        all
    );
}

#[test]
fn a_composite_reference_cannot_move_a_row_to_another_tenant() {
    let sql = "CREATE TABLE teams (tenant int, code text, PRIMARY KEY (tenant, code));
        CREATE TABLE staff (tenant int, name text, team text, PRIMARY KEY (tenant, name),
            FOREIGN KEY (team, tenant) REFERENCES teams (code, tenant));
        INSERT INTO teams VALUES (1, 'red'), (1, 'blue'), (2, 'green');
        INSERT INTO staff VALUES (1, 'Alder', 'red'), (1, 'Birch', 'red'), (1, 'Cedar', 'red')";
    let Some(scene) = Scene::new(sql, &["staff", "teams"]) else { return };
    map(&scene, "staff", r#"tenant = "tenant", name = "name", team_id = "teams""#);
    assert_eq!(scene.project.sync(), "pulled.created=6");
    for (name, team) in [("Alder", "blue"), ("Birch", "green"), ("Cedar", "none")] {
        scene.project.execute(&format!(
            "UPDATE staff SET team_id = (SELECT _id FROM teams WHERE code = '{team}') WHERE name = '{name}'"
        ));
    }
    assert_eq!(scene.project.sync(), "pushed.updated=2 failed=1");
    scene.project.esa("failures").says("a key cannot be changed");
    assert_eq!(
        scene.remote("SELECT * FROM staff ORDER BY name"),
        ["1|Alder|blue", "1|Birch|red", "1|Cedar|NULL"]
    );
}
