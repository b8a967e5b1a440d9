//! One table in step with a directory, an address book and a workbook at once.

use esa_servers::slapd::{self, person};
use esa_servers::{PASSWORD, radicale};

use super::{carddav, ldap};
use crate::harness::Project;

const BOTH: &str = "direction = \"both\"\ndeletes = \"propagate\"\nidentify = [\"email\"]";

#[test]
fn one_contacts_table_stays_in_step_with_ldap_carddav_and_a_workbook() {
    let (Some(directory), Some(cards), Some(python)) =
        (slapd::own(""), radicale::own(), esa_servers::openpyxl())
    else {
        return;
    };
    let mapping = |[name, surname, email]: [&str; 3]| {
        format!("{BOTH}\nfields = {{ name = {name:?}, surname = {surname:?}, email = {email:?} }}")
    };
    let by_name = "params.structures.people.naming = \"cn\"";
    let staff = ldap::system("staff", directory.port, by_name, &mapping(["cn", "sn", "mail"]));
    let systems = [
        staff.replace("tables.people]", "tables.contacts]\nstructure = \"people\""),
        carddav::system(&cards.url(), "", &mapping(["full_name", "family_name", "email"])),
        "[systems.book]\nadapter = \"xlsx\"\nallow.dir = { path = \"data\", write = true }\n"
            .into(),
        format!("[systems.book.tables.contacts]\n{}", mapping(["Name", "Surname", "E-Mail"])),
    ];
    let project = Project::new(&systems.concat());
    project.write("secret", PASSWORD);
    project.execute(
        "CREATE TABLE contacts (pk INTEGER PRIMARY KEY, name TEXT, surname TEXT, email TEXT)",
    );
    let workbook = project.path("data/book.xlsx");
    std::fs::create_dir(project.path("data")).unwrap();

    // One sync brings all four to these rows, and the next finds nothing to do.
    let rests_at = |rows: &[&str]| {
        project.esa("sync").exits(0);
        assert_eq!(project.sync(), "");
        assert_eq!(project.rows("SELECT name, surname, email FROM contacts ORDER BY 1"), rows);
        let sheet = python.rows(&workbook, "contacts").unwrap();
        let mut sheet: Vec<_> =
            sheet[1..].iter().map(|row| row.split_once('|').unwrap().1).collect();
        sheet.sort();
        assert_eq!(sheet, rows);
        let places = [("cn", "FN"), ("sn", "N"), ("mail", "EMAIL")];
        for (index, (attribute, property)) in places.into_iter().enumerate() {
            let mut column: Vec<_> =
                rows.iter().map(|row| row.split('|').nth(index).unwrap()).collect();
            column.sort();
            assert_eq!(ldap::values(&directory, "(objectClass=inetOrgPerson)", attribute), column);
            let stored = cards.values(property).unwrap();
            assert_eq!(
                stored.iter().map(|it| it.trim_end_matches(';')).collect::<Vec<_>>(),
                column
            );
        }
    };

    directory
        .change(&(person("A", "mail: a@x.example") + &person("B", "mail: b@x.example")))
        .unwrap();
    cards.put("b", "FN:B\nN:B;;;;\nEMAIL:b@x.example").unwrap();
    cards.put("c", "FN:C\nN:C;;;;\nEMAIL:c@x.example").unwrap();
    let rows = r#"[["id", "Name", "Surname", "E-Mail"], [1, "D", "D", "d@x.example"]]"#;
    python.create(&workbook, "contacts", rows).unwrap();
    rests_at(&["A|A|a@x.example", "B|B|b@x.example", "C|C|c@x.example", "D|D|d@x.example"]);

    // Each system edits another field of one contact.
    ldap::set(&directory, "B", "sn", "Directory");
    cards.put("b", "FN:B\nN:B;;;;\nEMAIL:card@x.example").unwrap();
    let rename = "for row in sheet.rows:\n  if row[1].value in ('B', 'D'): row[1].value += ' Book'";
    python.edit(&workbook, "contacts", rename).unwrap();
    project.execute("INSERT INTO contacts (name, surname, email) VALUES ('E', 'E', 'e@x.example')");
    ldap::remove(&directory, "A");
    cards.ask("DELETE", &format!("{}c.vcf", radicale::BOOK), "").unwrap();
    rests_at(&["B Book|Directory|card@x.example", "D Book|D|d@x.example", "E|E|e@x.example"]);
}
