//! Values cross exactly, or their record fails.

use super::Scene;

/// A type, a value in SQL, and that value in the table.
type Case = (&'static str, &'static str, &'static str);

const TYPES: &[Case] = &[
    ("boolean", "true", "1"),
    ("bigint", "-9223372036854775808", "-9223372036854775808"),
    ("real", "0.1", "0.1"),
    ("float8", "0.30000000000000004", "0.30000000000000004"),
    ("numeric", "-12345678901234567.00000000010", "-12345678901234567.00000000010"),
    ("text", r"' é\ 🙂 '", r" é\ 🙂 "),
    ("text", "''", ""),
    ("char(4)", "'ab'", "ab"),
    ("bytea", r"'\x4100'", "A\0"),
    ("date", "'0099-02-01'", "0099-02-01"),
    ("time", "'23:59:59.000001'", "23:59:59.000001"),
    ("timestamp", "'2027-03-28 02:30:00'", "2027-03-28T02:30:00"),
    ("timestamptz", "'1899-01-01 10:00:00.25+05:30'", "1899-01-01T04:30:00.25Z"),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("json", r#"'{"b":1,  "a":1e400}'"#, r#"{"b":1,  "a":1e400}"#),
    ("jsonb", r#"'{"n": 12345678901234567890.5}'"#, r#"{"n": 12345678901234567890.5}"#),
    ("int[]", "'{{1,2},{3,NULL}}'", "[[1,2],[3,null]]"),
    ("text[]", r#"ARRAY['a"b', 'NULL', NULL, '{,}']"#, r#"["a\"b","NULL",null,"{,}"]"#),
    ("mood[]", "'{calm}'", r#"["calm"]"#),
    ("jsonb[]", "ARRAY['[1]'::jsonb]", "{[1]}"),
    ("mood", "'calm'", "calm"),
    ("cents", "1.5", "1.50"),
    ("interval", "'1 mon -2 days 03:00'", "1 mon -2 days +03:00:00"),
    ("money", "1234.56", "$1,234.56"),
    ("inet", "'192.0.2.1'", "192.0.2.1"),
    ("daterange", "'[2027-01-02,2027-02-01)'", "[2027-01-02,2027-02-01)"),
    ("bit(3)", "'101'", "101"),
    ("point", "'(1.5,2)'", "(1.5,2)"),
];

#[test]
fn each_type_survives_a_pull_and_a_push() {
    let each = |item: &dyn Fn(usize, &Case) -> String| {
        TYPES.iter().enumerate().map(|(at, row)| item(at, row)).collect::<Vec<_>>().join(", ")
    };
    let names = each(&|at, _| format!("c{at}"));
    let sql = format!(
        "CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN cents AS numeric(8, 2);
         CREATE TABLE things (id serial PRIMARY KEY, {});
         INSERT INTO things VALUES (DEFAULT, {}); INSERT INTO things DEFAULT VALUES",
        each(&|at, row| format!("c{at} {}", row.0)),
        each(&|_, row| row.1.to_owned()),
    );
    let Some(scene) = Scene::new(&sql, &["things"]) else { return };
    assert_eq!(scene.project.sync(), "pulled.created=2");
    let select = |id| format!("SELECT {names} FROM things WHERE id = {id}");
    let expected: Vec<_> = TYPES.iter().map(|row| row.2).collect();
    assert_eq!(scene.project.rows(&select(1)), [expected.join("|")]);
    assert_eq!(scene.project.rows(&select(2)), [vec!["NULL"; TYPES.len()].join("|")]);

    let first = select(1);
    scene.project.execute(&format!(
        "INSERT INTO things ({names}) {first}; UPDATE things SET ({names}) = ({first}) WHERE id = 2"
    ));
    assert_eq!(scene.project.sync(), "pushed.created=1 pushed.updated=1");
    for id in [2, 3] {
        assert_eq!(scene.remote(&select(id)), scene.remote(&first));
    }
    assert_eq!(scene.project.sync(), "");
}

#[test]
fn a_fraction_after_many_whole_numbers_keeps_its_digits() {
    let sql = "CREATE TABLE sums (id int PRIMARY KEY, amount numeric);
        INSERT INTO sums SELECT n, n FROM generate_series(1, 2000) n;
        INSERT INTO sums VALUES (2001, 12345678901234567.0000000001)";
    let Some(scene) = Scene::new(sql, &["sums"]) else { return };
    assert_eq!(scene.project.sync(), "pulled.created=2001");
    scene
        .project
        .execute("UPDATE sums SET amount = '76543210987654321.0000000009' WHERE id = 2000");
    assert_eq!(scene.project.sync(), "pushed.updated=1");
    scene.both_have(
        "SELECT amount FROM sums WHERE id >= 2000 ORDER BY id",
        &["76543210987654321.0000000009", "12345678901234567.0000000001"],
    );
}

#[test]
fn a_value_that_the_table_cannot_hold_fails_alone_and_only_if_it_is_mapped() {
    let sql = "CREATE TABLE odd (id int PRIMARY KEY, day date, at timestamptz, x float8, n numeric, hidden real);
        INSERT INTO odd (id, hidden) VALUES (1, 'NaN'); INSERT INTO odd (id, day) VALUES (2, '20251-03-01');
        INSERT INTO odd (id, at) VALUES (3, '0044-03-15 10:00Z BC'), (4, 'infinity');
        INSERT INTO odd (id, x) VALUES (5, 'NaN'); INSERT INTO odd (id, n) VALUES (6, 'NaN')";
    let Some(scene) = Scene::new(sql, &["odd"]) else { return };
    let fields = r#"fields = { id = "id", day = "day", at = "at", x = "x", n = "n" }"#;
    scene.project.edit("esa.toml", "direction", &format!("{fields}\ndirection"));
    assert_eq!(scene.project.sync(), "pulled.created=1 failed=5");
    scene.project.esa("failures").says("20251-03-01").says("BC").says("infinity").says("NaN");
    scene.project.execute("UPDATE odd SET x = 2.5");
    scene.remote("UPDATE odd SET day = NULL, at = NULL, x = NULL, n = NULL WHERE id > 1");
    assert_eq!(scene.project.sync(), "pulled.created=5 pushed.updated=1");
}

#[test]
fn a_text_column_takes_an_endless_date_as_it_is() {
    let sql = "CREATE TABLE terms (id int PRIMARY KEY, ends date); INSERT INTO terms VALUES (1, 'infinity')";
    let Some(scene) = Scene::new(sql, &["terms"]) else { return };
    scene.project.edit("esa.toml", "direction", "types.ends = \"text\"\ndirection");
    assert_eq!(scene.project.sync(), "pulled.created=1");
    scene.both_have("SELECT ends FROM terms", &["infinity"]);
}

#[test]
fn a_value_that_the_server_would_round_or_cut_is_refused() {
    let sql = "CREATE TABLE exact (id serial PRIMARY KEY, price numeric(6, 2), ratio real,
        at timestamptz(0), code char(4), prices numeric(6, 2)[], body text, small smallint, fee money)";
    let Some(scene) = Scene::new(sql, &["exact"]) else { return };
    scene.project.sync();
    let refused = [
        ("price", "'1.005'", "rounded to 2 decimal places"),
        ("price", "'12345.5'", "overflow"),
        ("ratio", "0.123456789", "more digits than `real` keeps"),
        ("at", "'2027-01-01T10:00:00.5Z'", "rounded to 0 digits"),
        ("at", "'2027-01-01T10:00:00'", "no time zone"),
        ("code", "'ab '", "drop the space"),
        ("prices", "'[1.5, 2.125]'", "2.125 would be rounded"),
        ("body", "'a' || char(0)", "NUL"),
        ("fee", "'1.239'", "1.239 would be rounded to 2"),
        ("small", "40000", "out of range"),
    ];
    for (column, value, _) in refused.iter().chain([&("price", "'1.5'", "")]) {
        scene.project.execute(&format!("INSERT INTO exact ({column}) VALUES ({value})"));
    }
    assert_eq!(scene.project.sync(), "pushed.created=1 failed=10");
    let failures = scene.project.esa("failures");
    refused.iter().fold(failures.says("small"), |ran, (.., why)| ran.says(why));
    assert_eq!(scene.remote("SELECT price FROM exact"), ["1.50"]);
}
