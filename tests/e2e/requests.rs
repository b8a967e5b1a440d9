//! Requests, from the command line and from an application's own transaction.

use std::time::Duration;

use esa_conform::sandbox::web::{Reply, Web};
use serde_json::{Value as Json, json};

use crate::harness::{Project, csv_system};

const TABLE: &str = "CREATE TABLE people (id INTEGER PRIMARY KEY, email text UNIQUE, name text, \
    visits integer CHECK (visits >= 0))";
const MAPPING: &str =
    "identify = [\"email\"]\nfields = { email = \"mail\", name = \"name\", visits = \"visits\" }";
const PEOPLE: &str = "SELECT email, name, visits FROM people ORDER BY email";

/// The process `it`, which imports into `people`.
fn import(settings: &str, mapping: &str) -> Project {
    Project::new(&format!(
        "[processes.it]\n{settings}\n[processes.it.tables.people]\ndirection = \"pull\"\n{mapping}\n"
    ))
}

fn into_table(settings: &str) -> Project {
    let project = import(settings, MAPPING);
    project.execute(TABLE);
    project
}

fn processor(settings: &str) -> Project {
    let project = Project::new(&format!("[processes.it]\nprocessor = \"it.wasm\"\n{settings}\n"));
    project.write("it.wasm", esa_builtin::HOSTILE);
    project
}

#[track_caller]
fn add(project: &Project, payload: impl ToString, exit: i32) -> Json {
    project.write("payload", payload.to_string());
    project.esa("request add it payload --json").exits(exit).json()
}

#[track_caller]
fn show(project: &Project, id: u64) -> Json {
    project.esa(&format!("request show {id} --json")).exits(0).json()
}

/// Asserts which items failed, and words of each one's message.
#[track_caller]
fn assert_failed(report: &Json, wanted: &[(u64, &str)]) {
    let failures = report["failures"].as_array().unwrap();
    let fits = |(failure, (item, words)): (&Json, &(u64, &str))| {
        failure["item"] == *item && failure["message"].as_str().unwrap().contains(words)
    };
    assert!(failures.len() == wanted.len() && failures.iter().zip(wanted).all(fits), "{report:#}");
}

#[test]
fn each_format_fills_a_new_table_with_exact_values() {
    let (a, b) = (
        r#"{"code": "007", "amount": 12345678901234567.0000000001, "big": 9007199254740993}"#,
        r#"{"code": "7", "amount": 1.234, "big": null}"#,
    );
    let csv =
        "code;amount;big\r\n007;12345678901234567.0000000001;9007199254740993\r\n7;1.234;\r\n";
    for (format, payload) in
        [("json", &*format!("[{a},\n{b}]")), ("jsonl", &format!("{a}\n\n{b}")), ("csv", csv)]
    {
        let types = "identify = [\"code\"]\ntypes = { amount = \"decimal\", big = \"int\" }";
        let project = import(&format!("format = \"{format}\"\nbatch_size = 1"), types);
        let report = add(&project, payload, 0);
        assert_eq!((&report["lines"], &report["written"]["created"]), (&json!(2), &json!(2)));
        assert_eq!(
            project.rows("SELECT code, amount, big FROM people ORDER BY _id"),
            ["007|12345678901234567.0000000001|9007199254740993", "7|1.234|NULL"]
        );
        assert_eq!(project.esa("request payload 1").exits(0).stdout, payload);
        assert_eq!(
            add(&project, payload, 0)["written"],
            json!({"created": 0, "updated": 0, "deleted": 0})
        );
        assert!(!project.esa("status").exits(0).stdout.contains("no longer"));
    }
}

#[test]
fn an_item_sets_the_row_that_has_its_identifying_values_now() {
    let project = into_table("");
    project.execute(
        "INSERT INTO people (email, name, visits) VALUES ('a', 'old', 1), ('z', 'Zed', 9)",
    );
    let all = json!([{"mail": "a", "name": "Ann"}, {"mail": "b", "name": "Bob"}, {"mail": "c", "name": "Cy"}]);
    add(&project, &all, 0);
    assert_eq!(project.rows(PEOPLE), ["a|Ann|1", "b|Bob|NULL", "c|Cy|NULL", "z|Zed|9"]);

    project.execute(
        "UPDATE people SET name = 'edited' WHERE email = 'a'; DELETE FROM people WHERE email = 'b';
         UPDATE people SET email = 'd' WHERE email = 'c'",
    );
    add(&project, &all, 0);
    add(&project, json!([{"mail": "d", "visits": 4}, {"mail": "z", "name": null}]), 0);
    assert_eq!(project.rows(PEOPLE), ["a|Ann|1", "b|Bob|NULL", "c|Cy|NULL", "d|Cy|4", "z|NULL|9"]);
}

#[test]
fn items_for_one_row_take_effect_in_order_however_they_are_committed() {
    for settings in ["", "batch_size = 2\ncommit_every = 3", "commit_every = 1"] {
        let project = into_table(settings);
        let visits = [json!(1), json!(2), json!("many"), json!(4), json!(-5)];
        let mut items = visits.map(|visits| json!({"mail": "a", "visits": visits})).to_vec();
        items.insert(1, json!({"mail": "a", "name": "Ann"}));
        assert_failed(&add(&project, json!(items), 3), &[(4, "\"many\""), (6, "refused")]);
        assert_eq!(project.rows(PEOPLE), ["a|Ann|4"], "{settings}");
    }
}

#[test]
fn a_failing_item_fails_alone_and_only_it_is_reprocessed() {
    let project = import("batch_size = 2", MAPPING);
    project.execute(
        "CREATE TABLE counts (n int PRIMARY KEY); INSERT INTO counts VALUES (1);
         CREATE TABLE people (id INTEGER PRIMARY KEY, email text, name text, visits integer REFERENCES counts)",
    );
    let items = json!([
        {"mail": "a", "visits": 1}, {"mail": "b", "visits": 2}, {"name": "nameless"}, 7,
        {"mail": "c", "visits": 1.5}, {"mail": "d", "visits": 1},
    ]);
    let always = [(3, "no `mail`"), (4, "not a JSON object"), (5, "1.5")];
    assert_failed(&add(&project, items, 3), &[&[(2, "refused")], &always[..]].concat());
    assert_eq!(project.esa("failures --json").json().to_string().matches("refused").count(), 0);

    project.execute("INSERT INTO counts VALUES (2); UPDATE people SET visits = 2");
    add(&project, json!({"mail": "e"}), 0);
    assert_eq!(project.rows("SELECT email FROM people ORDER BY email"), ["a", "d", "e"]);
    assert_failed(&project.esa("request reprocess 1 --json").exits(3).json(), &always);
    let visits = "SELECT visits FROM people WHERE email < 'e' ORDER BY email";
    assert_eq!(project.rows(visits), ["2", "2", "2"]);
    project.esa("request reprocess 1 --all").exits(3).says("6 of 6 items done").says("item 5: ");
    assert_eq!(project.rows(visits), ["1", "2", "1"]);
}

#[test]
fn relations_collections_pointers_and_hooks_apply() {
    let project = Project::new(
        r#"[processes.it]
           hooks.component = "hooks.wasm"
           [processes.it.tables.orders]
           direction = "pull"
           deletes = "propagate"
           identify = ["code"]
           fields.code = { field = "head", pointer = "/code" }
           fields.account = { table = "accounts", by = "name" }
           collections.lines = { fields = { sku = "sku", amount = "amount" }, identify = ["sku"] }
           hooks = { compute_columns = ["total_cents"], means_deletion = true, read_fields = ["total", "status"] }"#,
    );
    project.write("hooks.wasm", esa_builtin::EXAMPLE_HOOKS);
    project.execute(
        "CREATE TABLE accounts (id INTEGER PRIMARY KEY, name text UNIQUE);
         CREATE TABLE orders (id INTEGER PRIMARY KEY, code text, account integer REFERENCES accounts,
             total_cents integer);
         CREATE TABLE lines (id INTEGER PRIMARY KEY, sku text, amount integer,
             parent integer REFERENCES orders ON DELETE CASCADE);
         CREATE INDEX by_parent ON lines (parent); INSERT INTO accounts (name) VALUES ('North')",
    );
    project.esa("check").exits(0);
    let order = |code: &str, total: Json, amount: u32| json!({"head": {"code": code}, "account": "North", "total": total, "lines": [{"sku": "s", "amount": amount}]});
    let items =
        json!([order("a", json!(12.5), 1), order("b", json!("3"), 2), order("c", json!(0.001), 3)]);
    assert_failed(&add(&project, items, 3), &[(3, "whole cents")]);
    let all = "SELECT code, account, total_cents, amount FROM orders JOIN lines ON parent = orders.id ORDER BY 1";
    assert_eq!(project.rows(all), ["a|1|1250|1", "b|1|300|2"]);
    add(
        &project,
        json!([order("a", json!(1), 5), {"head": {"code": "b"}, "status": "removed"}]),
        0,
    );
    assert_eq!(project.rows(all), ["a|1|100|5"]);
}

#[test]
fn an_identifying_value_is_one_however_it_is_spelled() {
    let mapping = "identify = [\"no\", \"kind\"]\ntypes.no = \"decimal\"\n\
        fields = { no = \"no\", name = \"name\", kind.values.lead = [\"L\", \"P\"] }";
    let project = import("format = \"csv\"\nformats.decimal = \",\"", mapping);
    add(&project, "no;kind;name\n2000,5;L;a\n", 0);
    add(&project, "no;kind;name\n2.000,50;P;b\n", 0);
    assert_eq!(project.rows("SELECT kind, name FROM people"), ["lead|b"]);
}

#[test]
fn a_reprocessed_item_does_not_overtake_a_later_one_for_its_row() {
    let project = import("batch_size = 1", "identify = [\"k\"]\nfields = { k = \"k\", n = \"n\" }");
    project.execute(
        "CREATE TABLE known (n integer PRIMARY KEY); INSERT INTO known VALUES (2);
         CREATE TABLE people (id INTEGER PRIMARY KEY, k text, n integer REFERENCES known)",
    );
    add(&project, json!([{"k": "a", "n": 1}, {"k": "b", "n": 2}, {"k": "a", "n": 2}]), 3);
    project.execute("INSERT INTO known VALUES (1); DELETE FROM people WHERE k = 'b'");
    project.esa("request reprocess 1").exits(0);
    assert_eq!(project.rows("SELECT k, n FROM people"), ["a|2"]);
}

#[test]
fn the_policy_and_the_stored_payload_decide_what_is_reprocessed() {
    for (settings, arguments, refusal) in [
        ("reprocess = \"none\"", "", "`reprocess = \"none\"`"),
        ("reprocess = \"errors\"", "--all", "`reprocess = \"errors\"`"),
        ("store_payload = false", "", "its payload was not stored"),
    ] {
        let project = into_table(settings);
        add(&project, json!([{"mail": "a"}, {"mail": "b", "visits": -1}]), 3);
        project.esa(&format!("request reprocess 1 {arguments}")).exits(2).says(refusal);
        let kept = project.rows("SELECT count(*) FROM esa_request_payloads");
        assert_eq!(kept == ["0"], settings.contains("store"));
    }
}

#[test]
fn a_payload_that_cannot_be_read_changes_nothing() {
    let project = into_table("batch_size = 1\nmax_payload = \"1 KiB\"");
    project.write("cut", r#"[{"mail": "a"}, {"mail": "b"}, {"mail""#);
    project.write("large", format!("[{}]", " ".repeat(2000)));
    project.esa("request add it cut").exits(2).says("line 1: it is not JSON");
    project.esa("request add it large").exits(2).says("`max_payload`");
    project.esa("request add ti cut").exits(2).says("no process `ti`");
    project.esa("request list").exits(0).says("No requests");
    assert_eq!(project.rows("SELECT count(*) FROM esa_request_lines"), ["0"]);

    project.edit("esa.toml", "batch_size = 1", "format = \"csv\"");
    let report = add(&project, "mail,nmae,visits\na,Ann,1\n", 1);
    assert!(report["error"].to_string().contains("no column `name`"), "{report}");
    assert_eq!(project.rows(PEOPLE), [""; 0]);
}

#[test]
fn an_application_makes_a_request_in_its_own_transaction() {
    let project = into_table("");
    project.esa("request work").exits(0);
    let insert = |process: &str, payload: &str| {
        format!("INSERT INTO esa_requests (process, payload) VALUES ('{process}', '{payload}')")
    };
    project.execute(&format!("BEGIN; {}; ROLLBACK", insert("it", r#"{"mail": "never"}"#)));
    for (process, payload) in [
        ("it", r#"{"mail": "a", "name": "first"}"#),
        ("it", "{oops"),
        ("other", r#"{"mail": "b"}"#),
        ("it", r#"[{"mail": "a", "name": "Zoë"}]"#),
    ] {
        project.execute(&format!("BEGIN; {}; COMMIT", insert(process, payload)));
    }
    project.esa("request work").exits(0);
    assert_eq!(project.rows(PEOPLE), ["a|Zoë|NULL"]);
    let all = project.esa("request list --json").json()["requests"].clone();
    assert_eq!([0, 1, 2, 3].map(|index| &all[index]["status"]), ["ok", "pending", "failed", "ok"]);
    assert!(all[2]["error"].to_string().contains("not JSON"), "{all}");

    project.write("esa.toml", project.read("esa.toml").replace("processes.it", "processes.other"));
    project.esa("request work").exits(0);
    assert_eq!(project.rows(PEOPLE), ["a|Zoë|NULL", "b|NULL|NULL"]);

    project.execute(&insert("it", "{}"));
    project.execute("UPDATE esa_requests SET created = 0 WHERE process = 'it'");
    project.esa("request work").exits(0);
    let latest = project.esa("request list --json").json()["requests"][0].clone();
    assert!(latest["error"].to_string().contains("no process `it`"), "{latest}");
}

#[test]
fn the_mode_can_be_overridden_and_old_requests_go() {
    let project = into_table("mode = \"async\"");
    assert_eq!(add(&project, json!({"mail": "a"}), 0)["status"], "pending");
    project.esa("request reprocess 1").exits(2).says("has not finished");
    project.write("now", r#"{"mail": "b"}"#);
    project.esa("request add it now --sync").exits(0).says("1 created");
    assert_eq!(project.rows(PEOPLE), ["b|NULL|NULL"]);
    project.esa("request work").exits(0);
    assert_eq!(show(&project, 1)["status"], "ok");
    project.esa("request reprocess 1").exits(2).says("nothing of it has failed");

    project.edit("esa.toml", "mode", "keep = \"1ms\"\nmode");
    project.esa("request work").exits(0);
    project.esa("request show 1").exits(2).says("no request 1");
    assert_eq!(project.rows("SELECT count(*) FROM esa_request_payloads"), ["0"]);
}

#[test]
fn a_worker_that_is_killed_loses_nothing_and_doubles_nothing() {
    const ITEMS: usize = 1500;
    let settings =
        "format = \"jsonl\"\nmode = \"async\"\nlease = \"1s\"\nbatch_size = 100\ncommit_every = 60";
    let project = import(settings, "fields.visits = \"n\"");
    project.execute(TABLE);
    add(&project, (1..=ITEMS).map(|n| format!("{{\"n\": {n}}}\n")).collect::<String>(), 0);
    let count = || project.rows("SELECT count(*) FROM people").concat().parse::<usize>().unwrap();
    let (mut chance, mut kills) = (fastrand::Rng::with_seed(7), 0);
    while project.rows("SELECT state FROM esa_requests") == ["open"] {
        let (before, mut worker) = (count(), project.command("request work").spawn().unwrap());
        while worker.try_wait().unwrap().is_none() && (count() == before || kills >= 6) {
            std::thread::sleep(Duration::from_millis(2));
        }
        std::thread::sleep(Duration::from_micros(chance.u64(..5000)));
        worker.kill().unwrap();
        kills += usize::from(worker.wait().unwrap().code().is_none());
    }
    assert!(kills > 0);
    assert_eq!(
        (&show(&project, 1)["status"], &show(&project, 1)["done"]),
        (&json!("ok"), &json!(ITEMS))
    );
    let all: Vec<String> = (1..=ITEMS).map(|n| n.to_string()).collect();
    assert_eq!(project.rows("SELECT visits FROM people ORDER BY visits"), all);
    project.esa("request reprocess 1 --all --sync").exits(0);
    assert_eq!(count(), ITEMS);
}

#[test]
fn an_export_pushes_the_given_rows_and_leaves_the_others_for_a_sync() {
    for direction in ["push", "both"] {
        let mapping =
            format!("direction = \"{direction}\"\nfields = {{ email = \"id\", name = \"name\" }}");
        let export = "[processes.it]\nexport = { system = \"data\", table = \"people\" }\n";
        let project = Project::new(&format!("{}{export}", csv_system("data", &mapping)));
        project.write("data/people.csv", "id,name\n");
        project.execute(TABLE);
        project.execute(
            "INSERT INTO people (email, name) VALUES ('a', 'Ann'), ('b', 'Bob'), ('c', 'Cy')",
        );
        let report = add(&project, json!([1, {"id": "3"}, 9, "x", {"name": "Bob"}]), 3);
        assert_failed(&report, &[(3, "no such row"), (4, "\"x\""), (5, "no `id`")]);
        assert_eq!(project.read("data/people.csv"), "id,name\na,Ann\nc,Cy\n");

        project.execute("UPDATE people SET name = 'new'");
        assert_eq!(add(&project, json!([3, 3]), 0)["written"]["updated"], 1);
        assert_eq!(project.read("data/people.csv"), "id,name\na,Ann\nc,new\n");
        project.esa("latch close data people 1").exits(0);
        assert_failed(&add(&project, json!([1]), 3), &[(1, "latch")]);
        project.esa("latch open data people 1").exits(0);
        assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1");
    }
}

#[test]
fn one_instance_of_a_processor_answers_a_request() {
    let project = processor("format = \"csv\"\nbatch_size = 2\nallow.dir.path = \"data\"");
    project.write("data/a.txt", "granted");
    project.write("acts", "act\nread a.txt\nfail no luck\nwrite b.txt x\nspin 1\nragged,row\n");
    let ran = project.esa("request add it acts").exits(3).says("item 2: no luck");
    assert_eq!(ran.stdout, "1: granted\n4: done\n4 seen\n");
    assert_failed(&show(&project, 1), &[(2, "no luck"), (3, ""), (5, "2 cells")]);
    assert!(!project.path("data/b.txt").exists());

    project.edit("esa.toml", "batch_size = 2", "commit_every = 1\nlimits.fuel = 10_000_000");
    let report = add(&project, "act\nspin 1\nspin 50000000\nspin 1\n", 1);
    assert!(report["error"].to_string().contains("`limits.fuel` under [processes.it]"), "{report}");
    assert_eq!((&report["done"], &report["response"]), (&json!(1), &json!("1: done\n")));
    project.edit("esa.toml", "limits.fuel = 10_000_000", "");
    assert_eq!(
        project.esa("request reprocess 2").exits(0).stdout,
        "1: done\n2: done\n3: done\n2 seen\n"
    );

    project.write("it.wasm", esa_builtin::BROKEN);
    project.esa("check").exits(2).says("is an esa adapter, not an esa processor");
}

#[test]
fn outputs_are_retried_and_keep_their_replies_without_the_credential() {
    const TOKEN: &str = "planted-93be07a1c4d25f68";
    let web = Web::start(None, |request| match (request.target(), request.number) {
        ("/gone", _) => Reply::new(404, "no such hook"),
        (_, 0 | 1) => Reply::new(503, "busy"),
        _ => Reply::echo(request),
    });
    let (web, quick) = (web.unwrap(), "retry_after = \"1ms\"");
    let http = |path: &str| {
        format!("http = {{ url = \"{}/{path}\", bearer.file = \"token\" }}", web.url())
    };
    let project = processor(&format!(
        "outputs.copy.folder = \"out\"\noutputs.log.log = true\n\
         outputs.hook = {{ {}, {quick} }}\noutputs.lost = {{ {}, {quick} }}\n\
         outputs.stuck = {{ folder = \"token/out\", retries = 2, {quick} }}",
        http("hook"),
        http("gone")
    ));
    project.write("token", TOKEN);
    project.write("payload", json!({"act": "say ../../up"}).to_string());
    let mut said = project.esa("request add it payload -vvv").exits(3).says("1 seen\\n").stderr;
    while project.rows("SELECT name FROM esa_request_outputs WHERE state = 'pending'") != [""; 0] {
        said += &project.esa("request work -vvv").exits(0).stderr;
    }
    let response = "1: ../../up\n1 seen\n";
    assert_eq!(project.read("out/it-1.txt"), response);
    let sent: Vec<_> = web.requests().into_iter().filter(|it| it.target() == "/hook").collect();
    assert!(
        sent.len() >= 2 && sent.iter().all(|it| it.head == sent[0].head && it.body == response)
    );
    assert_eq!(sent[0].header("authorization"), Some(&*format!("Bearer {TOKEN}")));
    assert!(sent[0].header("idempotency-key").is_some());

    let outputs = show(&project, 1)["outputs"].clone();
    assert_eq!(
        [0, 1, 2, 3, 4].map(|it| &outputs[it]["status"]),
        ["ok", "ok", "ok", "failed", "failed"]
    );
    assert!(outputs[1]["reply"].as_str().unwrap().ends_with(response), "{outputs:#}");
    assert_eq!(
        (&outputs[3]["reply"], &outputs[3]["attempts"]),
        (&json!("404 no such hook"), &json!(1))
    );
    assert_eq!(outputs[4]["attempts"], 3);
    assert!(
        !said.contains(TOKEN)
            && !project.rows("SELECT * FROM esa_request_outputs").concat().contains(TOKEN)
    );

    project.edit("esa.toml", "/gone", "/found");
    project.edit("esa.toml", "token/out", "more");
    project.esa("request reprocess 1").exits(0);
    assert_eq!(web.requests().len(), sent.len() + 2);
}

#[test]
fn a_wrong_process_is_named_with_its_line() {
    let project = import("", "fields.nmae = \"name\"");
    project.execute(TABLE);
    project.esa("check").exits(2).says("did you mean `name`?").says("fields.nmae");
    for (settings, words) in [
        ("", "one of `tables`, `export` and `processor`"),
        ("export = { system = \"crm\", table = \"t\" }", "no system `crm`"),
        ("tables.t.direction = \"both\"", "only pulls"),
        ("processor = \"p.wasm\"\nencoding = \"klingon\"", "not an encoding"),
        ("processor = \"p.wasm\"\noutputs.o = {}", "one of `log = true`"),
        ("processor = \"p.wasm\"\noutputs.o.http = { url = \"x\", bearer = \"plain\" }", "secret"),
    ] {
        project.write("esa.toml", format!("[processes.it]\n{settings}\n"));
        project.esa("request list").exits(2).says(words).says("esa.toml:");
    }
}

#[test]
fn the_manuals_examples_work() {
    let manual = include_str!("../../docs/requests.md");
    let block = |language| manual.split(language).nth(1).unwrap().split("```").next().unwrap();
    let project = Project::new(block("```toml"));
    project.write("people.json", block("```json"));
    project.esa("request add people people.json").exits(0).says("2 created");
    project.execute(block("```sql"));
    project.esa("request work").exits(0);
    assert_eq!(project.rows("SELECT visits FROM contacts ORDER BY email"), ["4", "NULL"]);
}
