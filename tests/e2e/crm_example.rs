//! `examples/crm`, which has each kind of mapping and of hook.

use std::path::Path;

use serde_json::{Value as Json, json};

use crate::harness::Project;

fn example() -> Project {
    let read = |file: &str| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/crm");
        std::fs::read_to_string(folder.join(file)).unwrap()
    };
    let project = Project::new(&read("esa.toml").replace("database = \"app.db\"", ""));
    for file in ["data/accounts.jsonl", "data/contacts.jsonl", "data/orders.jsonl"] {
        project.write(file, read(file));
    }
    project.write("hooks.wasm", esa_builtin::EXAMPLE_HOOKS);
    project.execute(&read(if project.postgres.is_some() { "postgres.sql" } else { "sqlite.sql" }));
    project
}

fn synced() -> Project {
    let project = example();
    assert_eq!(project.sync(), "pulled.created=5 pulled.updated=1");
    project
}

/// The record of a file that has this text in this field.
#[track_caller]
fn record(project: &Project, structure: &str, field: &str, text: &str) -> Json {
    let lines = project.read(&format!("data/{structure}.jsonl"));
    let mut records = lines.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
    records.find(|record| record[field] == text).unwrap_or_else(|| panic!("no {text} in {lines}"))
}

#[test]
fn the_first_sync_fills_every_table_whatever_the_order() {
    let project = example();
    project.esa("check").exits(0);
    project.esa("sync --dry-run").exits(0);
    assert_eq!(project.sync(), "pulled.created=5 pulled.updated=1");
    assert_eq!(
        project.rows(
            "SELECT tenant, name, slug, stage, rating, guid, city, code, email FROM accounts
             JOIN countries ON countries.id = country_id
             LEFT JOIN contacts ON contacts.id = main_contact_id ORDER BY name"
        ),
        [
            "1|Example Ltd|example-ltd|prospect|2|NULL|Porto|PT|NULL",
            "1|Sample & Sons|sample-sons|customer|4|6F1E2D3C00004000800000000000000A|Vigo|ES|one@example.com",
        ]
    );
    assert_eq!(
        project.rows("SELECT full_name, may_call, name FROM contacts JOIN accounts ON accounts.id = account_id ORDER BY 1"),
        ["Contact One|1|Sample & Sons", "Contact Two|0|Example Ltd"]
    );
    assert_eq!(project.rows("SELECT tag FROM account_tags ORDER BY 1"), ["north", "wholesale"]);
    assert_eq!(
        project.rows(
            "SELECT total_cents, crm_id, email, line_no, sku, price FROM orders
             JOIN contacts ON contacts.id = contact_id JOIN order_lines ON order_id = orders.id
             WHERE placed_at = '2026-07-01T12:30:00Z' ORDER BY line_no"
        ),
        ["3250|301|one@example.com|1|BOLT|12.50", "3250|301|one@example.com|2|NUT|20.00"]
    );
    assert_eq!(project.sync(), "");
    assert_eq!(project.sync_with("--full"), "");
}

#[test]
fn new_rows_that_refer_to_each_other_are_pushed() {
    let project = synced();
    project.execute(
        "INSERT INTO accounts (tenant, name, stage, rating, guid, city, country_id)
             VALUES (1, 'New', 'prospect', 5, '6F1E2D3C00004000800000000000000B', 'Faro', 1),
                    (2, 'Of another tenant', 'customer', NULL, NULL, NULL, NULL);
         INSERT INTO account_tags SELECT id, 'south' FROM accounts WHERE name = 'New';
         INSERT INTO contacts (account_id, email, phone, may_call)
             SELECT id, 'new@example.com', '555-0199', FALSE FROM accounts WHERE name = 'New';
         UPDATE accounts SET main_contact_id = (SELECT max(id) FROM contacts) WHERE name = 'New';
         INSERT INTO orders (number, contact_id, placed_at, total_cents)
             SELECT 'B-1', max(id), '2027-01-15T09:05:00Z', 705 FROM contacts;
         INSERT INTO order_lines (order_id, line_no, sku, price) SELECT max(id), 1, 'PIN', '7.05' FROM orders",
    );
    assert_eq!(project.sync(), "pushed.created=3 pushed.updated=1");
    let account = record(&project, "accounts", "name", "New");
    let contact = record(&project, "contacts", "email", "new@example.com");
    let order = record(&project, "orders", "number", "B-1");
    let expected = json!({
        "id": account["id"], "name": "New", "label": "New (Faro)", "status": "P", "source": "esa",
        "guid": "6f1e2d3c-0000-4000-8000-00000000000b", "address": {"city": "Faro", "country": "PT"},
        "main_contact": contact["id"], "tags": ["south"],
    });
    assert_eq!(account, expected);
    assert_eq!(
        (&contact["account"], &contact["consent"], &contact["phone"]),
        (&account["id"], &json!("N"), &Json::Null)
    );
    assert_eq!((&order["placed"], &order["total"]), (&json!("15/01/2027 10:05"), &json!("7.05")));
    assert_eq!(
        order["buyer"],
        json!({"id": contact["id"].to_string(), "email": "new@example.com"})
    );
    assert_eq!(order["lines"], json!([{"no": 1, "sku": "PIN", "price": 7.05}]));
    assert_eq!(
        project.rows("SELECT crm_id FROM orders WHERE number = 'B-1'"),
        [order["id"].to_string()]
    );
    assert!(!project.read("data/accounts.jsonl").contains("another tenant"));
    assert_eq!(project.sync(), "");

    project.execute("UPDATE contacts SET may_call = TRUE WHERE email = 'new@example.com'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(record(&project, "contacts", "email", "new@example.com")["phone"], "555-0199");
}

#[test]
fn edits_on_both_sides_keep_what_is_not_mapped() {
    let project = synced();
    project.execute(
        "UPDATE order_lines SET price = '9.99', picked = TRUE WHERE sku = 'BOLT';
         UPDATE accounts SET country_id = 1, rating = 1 WHERE city = 'Vigo';
         DELETE FROM account_tags WHERE tag = 'north'",
    );
    project.edit("data/accounts.jsonl", "\"city\":\"Vigo\"", "\"city\":\"Braga\"");
    project.edit("data/contacts.jsonl", "\"last\":\"Two\"", "\"last\":\"Second\"");
    assert_eq!(project.sync(), "pulled.updated=2 pushed.updated=3");
    let account = record(&project, "accounts", "name", "Sample & Sons");
    assert_eq!(account["address"], json!({"city": "Braga", "zip": "36201", "country": "PT"}));
    assert_eq!(
        (&account["label"], &account["rating"]),
        (&json!("Sample & Sons (Braga)"), &json!(4))
    );
    assert_eq!(account["tags"], json!(["wholesale"]));
    assert!(project.read("data/orders.jsonl").contains(
        r#"[{"no":1,"sku":"BOLT","price":9.99,"note":"boxed"},{"no":2,"sku":"NUT","price":20.00}]"#
    ));
    assert_eq!(
        project.rows("SELECT full_name FROM contacts WHERE email = 'two@example.com'"),
        ["Contact Second"]
    );

    project.edit("data/orders.jsonl", "\"BOLT\"", "\"SCREW\"");
    project.edit("data/orders.jsonl", "\"no\":2,\"sku\":\"NUT\"", "\"no\":3,\"sku\":\"WASHER\"");
    assert_eq!(project.sync(), "pulled.updated=1");
    assert_eq!(
        project.rows("SELECT line_no, sku, picked FROM order_lines ORDER BY 1"),
        ["1|SCREW|1", "3|WASHER|0"]
    );
    assert_eq!(project.sync(), "");
}

#[test]
fn a_hook_chooses_among_rows_that_share_an_address() {
    let project = synced();
    project.execute(
        "INSERT INTO contacts (account_id, email, phone, active)
         SELECT account_id, 'twin@example.com', 'old', FALSE FROM contacts WHERE email = 'one@example.com' UNION ALL
         SELECT account_id, 'twin@example.com', 'new', TRUE FROM contacts WHERE email = 'one@example.com'",
    );
    let twin = r#"{"id":203,"first":"A","last":"Twin","email":"twin@example.com","account":101}"#;
    project.write("data/contacts.jsonl", project.read("data/contacts.jsonl") + twin + "\n");
    assert_eq!(project.sync(), "pulled.updated=1 pushed.created=1");
    assert_eq!(project.rows("SELECT phone FROM contacts WHERE full_name = 'A Twin'"), ["new"]);
}

#[test]
fn deletions_go_children_first_and_can_be_undone() {
    let project = synced();
    project.execute("UPDATE order_lines SET picked = TRUE WHERE sku = 'NUT'");
    project.edit("data/accounts.jsonl", "\"status\":\"C\"", "\"status\":\"removed\"");
    project
        .write("data/contacts.jsonl", project.read("data/contacts.jsonl").lines().nth(1).unwrap());
    let other =
        r#"{"id":302,"number":"A-2","placed":null,"total":null,"buyer":{"id":202},"lines":[]}"#;
    project.write("data/orders.jsonl", other);
    assert_eq!(project.sync(), "pulled.created=1 pulled.deleted=3");
    let counts = "SELECT (SELECT count(*) FROM accounts), (SELECT count(*) FROM contacts),
                         (SELECT count(*) FROM account_tags), (SELECT count(*) FROM order_lines WHERE picked)";
    assert_eq!(project.rows(counts), ["1|1|0|0"]);
    assert_eq!(project.sync(), "");

    project.esa("undo 2").exits(0);
    assert_eq!(project.rows(counts), ["2|2|2|1"]);
    assert_eq!(project.rows("SELECT number FROM orders"), ["A-1"]);
}

#[test]
fn the_first_sync_can_be_undone() {
    let project = synced();
    project.esa("undo 1").exits(0);
    assert_eq!(project.rows("SELECT count(*) FROM accounts"), ["0"]);
}

#[test]
fn a_bad_line_or_a_hooks_refusal_fails_its_order_alone() {
    let project = synced();
    let order = |id: u32, total: &str, price: &str| {
        let lines =
            format!(r#"[{{"no":1,"sku":"A","price":1}},{{"no":2,"sku":"B","price":{price}}}]"#);
        format!(
            r#"{{"id":{id},"number":"N{id}","total":"{total}","buyer":{{"id":202}},"lines":{lines}}}"#
        ) + "\n"
    };
    let more = [order(1, "2", "1"), order(2, "0", "-1"), order(3, "0.001", "1")].concat();
    project.write("data/orders.jsonl", project.read("data/orders.jsonl") + &more);
    assert_eq!(project.sync(), "pulled.created=1 failed=2");
    assert_eq!(project.rows("SELECT number, count(*) FROM orders JOIN order_lines ON order_id = orders.id GROUP BY 1 ORDER BY 1"), ["A-1|2", "N1|2"]);
    assert_eq!(project.rows("SELECT count(*) FROM orders"), ["2"]);
    project.esa("failures").says("in `order_lines`").says("not an amount in whole cents");
}
