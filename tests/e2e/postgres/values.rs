//! Every value is stored exactly, or its record fails alone and says why.

use super::project;

const FILE: &str = "data/people.csv";

/// A type, a cell that it keeps, how PostgreSQL prints that, one that it would damage, and the reason.
const TYPES: &[[&str; 5]] = &[
    ["smallint", "-32768", "-32768", "32768", "16 bits"],
    ["numeric(5,2)", "999.5", "999.50", "1.0055", "would be rounded"],
    ["numeric(5,2)", "-0.01", "-0.01", "1000", "too large"],
    ["real", "0.1", "0.1", "0.123456789", "would be rounded"],
    ["varchar(3)", "äöü", "äöü", "abc ", "longer than 3"],
    ["char(3)", "a", "a  ", "a ", "ends in a space"],
    ["text", "\\N", "\\N", "a\0b", "NUL"],
    ["mood", "glad", "glad", "cross", "not one of `glad`, `sad`"],
    ["positive", "1", "1", "-1", "violates check constraint"],
    ["date", "0001-01-01", "0001-01-01", "0000-01-01", "year 0"],
    ["time(0)", "10:00:01", "10:00:01", "10:00:01.5", "digits after the second"],
    [
        "timestamp",
        "2024-02-29T10:00:00.5",
        "2024-02-29 10:00:00.5",
        "2024-02-29T10:00:00Z",
        "has a time zone",
    ],
    [
        "timestamptz",
        "2024-02-29T10:00:00Z",
        "2024-02-29 10:00:00+00",
        "2024-02-29T10:00:00",
        "no time zone",
    ],
    [
        "timestamptz",
        "2024-02-29T10:00:00.000001Z",
        "2024-02-29 10:00:00.000001+00",
        "2024-02-29T10:00:00.000000001Z",
        "more than 6",
    ],
    ["jsonb", r#"{"b":"x y","a":1.50}"#, r#"{"a": 1.50, "b": "x y"}"#, r#""\u0000""#, "Unicode"],
    [
        "numeric(3,1)[]",
        "[[1.5,null],[2,3]]",
        "{{1.5,NULL},{2.0,3.0}}",
        "[1.25]",
        "would be rounded",
    ],
    [
        "text[]",
        r#"["a,b","NULL","\"\\"]"#,
        r#"{"a,b","NULL","\"\\"}"#,
        r#"[["a"],"b"]"#,
        "malformed",
    ],
    ["inet", "192.0.2.1", "192.0.2.1", "192.0.2", "invalid input"],
    ["interval day", "2 days", "2 days", "2 days 03:00:00", "would be stored as"],
];

#[test]
fn an_existing_column_keeps_a_value_exactly_or_refuses_it() {
    let list = |part: &dyn Fn(usize, &[&str; 5]) -> String| {
        TYPES.iter().enumerate().map(|(i, case)| part(i, case)).collect::<Vec<_>>().join(",")
    };
    let record = |bad: usize| {
        let cell = |i, case: &[&str; 5]| {
            format!("\"{}\"", case[if i == bad { 3 } else { 1 }].replace('"', "\"\""))
        };
        format!("{bad},{}\n", list(&cell))
    };
    let records: String = (0..=TYPES.len()).map(record).collect();
    let file = format!("id,{}\n{records}", list(&|i, _| format!("c{i}")));
    let table = format!(
        "CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
         CREATE TABLE people (pk serial PRIMARY KEY, {})",
        list(&|i, case| format!("c{i} {}", case[0]))
    );
    let fields = format!(
        "deletes = \"propagate\"\nfields = {{ {} }}",
        list(&|i, _| format!("c{i} = \"c{i}\""))
    );
    let Some(project) = project(&table, &fields, &file) else { return };
    let failed = format!("failed={}", TYPES.len());
    assert_eq!(project.sync(), format!("pulled.created=1 {failed}"));
    let stored = || project.rows(&format!("SELECT {} FROM people", list(&|i, _| format!("c{i}"))));
    let expected = [TYPES.iter().map(|case| case[2]).collect::<Vec<_>>().join("|")];
    assert_eq!(stored(), expected);
    let failures = project.esa("failures --json").json();
    for failure in failures["failures"].as_array().unwrap() {
        let text = failure.to_string();
        let is_told = |(i, case): (usize, &[&str; 5])| {
            text.contains(&format!("`c{i}`")) && text.contains(case[4])
        };
        assert!(TYPES.iter().enumerate().any(is_told), "{text}");
    }
    assert_eq!((project.sync_with("--full"), project.read(FILE)), (failed.clone(), file.clone()));

    project.write(FILE, file.replace(&record(TYPES.len()), ""));
    project.sync();
    project.esa("deletes approve --all").exits(0);
    assert_eq!(project.sync(), format!("pulled.deleted=1 {failed}"));
    project.esa("undo 4").exits(3);
    assert_eq!(stored(), expected);
}

#[test]
fn a_first_load_is_exact_and_leaves_out_only_what_cannot_be_stored() {
    let types = r#"types = { n = "decimal", at = "timestamp", local = "timestamp", day = "date", clock = "time", u = "uuid", j = "json", x = "float" }"#;
    let good = "1,a,12345678901234567.0000000001,1999-12-31T23:59:59.25Z,2024-01-01T10:00:00,0001-01-01,23:59:59.999999,00000000-0000-4000-8000-00000000000a,[1.50  ],0.1";
    let file = format!(
        "id,name,n,at,local,day,clock,u,j,x\n{good}\n2,,-0.05,,,,,,,\n3,,10000,,,,,,,\n4,,-0.00,,,,,,,\n\
         5,a\0b,,,,,,,,\n6,,,2024-01-01T10:00:00.123456789Z,,,,,,\n7,,,,2024-01-01T10:00:00Z,,,,,\n"
    );
    let Some(project) = project("", types, &file) else { return };
    assert_eq!(project.sync(), "pulled.created=4 failed=3");
    project.esa("failures").says("column `name`").says("column `at`").says("column `local`");
    assert_eq!(
        project.rows("SELECT n FROM people ORDER BY id"),
        ["12345678901234567.0000000001", "-0.05", "10000", "0.00"]
    );
    assert_eq!(
        project.rows(
            "SELECT at, local, day, clock, right(u::text, 2), j, x FROM people WHERE id = '1'"
        ),
        [
            "1999-12-31 23:59:59.25+00|2024-01-01 10:00:00|0001-01-01|23:59:59.999999|0a|[1.50  ]|0.1"
        ]
    );
    assert_eq!((project.sync_with("--full"), project.read(FILE)), ("failed=3".to_owned(), file));
}
