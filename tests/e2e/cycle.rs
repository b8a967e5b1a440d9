//! The ESA cycle, on the `sample` adapter in each of its guises.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::harness::{Project, Ran, run, summarise};

const FILE: &str = "data/contacts.json";

fn contact(id: u32) -> Json {
    json!({"id": id, "full_name": format!("Contact {id}"), "email": format!("{id}@example.com")})
}

fn sample(params: &str, settings: &str, count: u32) -> Project {
    let project = Project::new(&format!(
        "[systems.crm]\nadapter = \"sample\"\nallow.dir = {{ path = \"data\", write = true }}\nparams = {{ {params} }}\n\
         [systems.crm.tables.contacts]\ndirection = \"both\"\ndeletes = \"propagate\"\n{settings}\n"
    ));
    project.write(FILE, (1..=count).map(contact).collect::<Json>().to_string());
    project
}

fn contacts(project: &Project) -> Vec<Json> {
    serde_json::from_str(&project.read(FILE)).unwrap()
}

fn edit(project: &Project, change: impl FnOnce(&mut Vec<Json>)) {
    let mut all = contacts(project);
    change(&mut all);
    project.write(FILE, Json::from(all).to_string());
}

/// The calls that reached the component, with what each answered.
fn calls(ran: &Ran) -> Vec<(String, String)> {
    let value = |line: &str, name: &str| {
        Some(line.split_once(&format!("{name}=\""))?.1.split('"').next()?.to_owned())
    };
    ran.stderr
        .lines()
        .filter_map(|line| Some((value(line, "method")?, value(line, "outcome")?)))
        .collect()
}

fn traced(project: &Project, arguments: &str) -> Ran {
    run(project.command(arguments).env("ESA_LOG", "esa::call=trace"))
}

/// Checks a run's calls against the order that `wit/esa.wit` promises.
fn unlawful(calls: &[(String, String)]) -> Option<String> {
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Phase {
        New,
        Introduced,
        InCycle,
        InCursor,
        Ended,
        Between,
        Reporting,
        Released,
    }
    use Phase::*;
    let (mut phase, mut delayed, mut previous) = (New, 0i32, "");
    for (method, outcome) in calls {
        let repeats = previous == method;
        phase = match (phase, method.as_str()) {
            (New, "get-parameters-meta") => Introduced,
            (Introduced, "get-allowed-run-modes" | "configure") => Introduced,
            (Introduced | Between, "start-sync") => InCycle,
            (InCycle, "get-modified-paged") if previous == "get-modified" || repeats => InCursor,
            (InCycle, "get-deleted-paged") if previous == "get-deleted" || repeats => InCursor,
            (InCursor, "read-data-page" | "lease-cursor" | "lease-session") => InCursor,
            (InCursor, "close-cursor") => InCycle,
            (InCycle, "create" | "update" | "delete") => {
                delayed += i32::from(outcome == "delayed");
                InCycle
            }
            (InCycle, check) if check.starts_with("check-delayed-") && delayed > 0 => {
                delayed -= i32::from(outcome != "delayed");
                InCycle
            }
            (
                InCycle,
                "get-current-utc-time"
                | "get-structure-list"
                | "get-field-list"
                | "get-relations"
                | "get-collections"
                | "lease-session"
                | "get-modified"
                | "get-deleted"
                | "count-range"
                | "read"
                | "read-many"
                | "choose-id",
            ) => InCycle,
            (InCycle, "end-sync") if delayed == 0 => Ended,
            (Ended, "need-sync-again") => Between,
            (Introduced | InCycle, "sync-error-notify") => Reporting,
            (Between | Reporting, "get-progress-report" | "get-detailed-report") => Reporting,
            (Reporting, "release") => Released,
            _ => return Some(format!("{method} came in the phase {phase:?}")),
        };
        previous = method;
    }
    (phase != Released).then(|| format!("it stopped in the phase {phase:?}"))
}

/// Loads eight contacts, then makes each kind of change on each side. Answers with the runs.
fn exercise(params: &str) -> Vec<Ran> {
    let project = sample(params, "", 8);
    let mut runs = vec![traced(&project, "sync --json")];
    edit(&project, |all| {
        all[0]["visits"] = 1.into();
        all.remove(4);
        all.push(contact(20));
    });
    project.execute(
        "UPDATE contacts SET visits = 2 WHERE id = 2; DELETE FROM contacts WHERE id = 3;
         INSERT INTO contacts (full_name) VALUES ('New')",
    );
    runs.extend([traced(&project, "sync --json"), traced(&project, "sync --json")]);
    let each = "pulled.created=1 pulled.updated=1 pulled.deleted=1 pushed.created=1 pushed.updated=1 pushed.deleted=1";
    assert_eq!(
        runs.iter().map(summarise).collect::<Vec<_>>(),
        ["pulled.created=8", each, ""],
        "{params}"
    );

    let line = |one: &Json| {
        format!("{}|{}|{}", one["id"], one["full_name"].as_str().unwrap(), one["visits"])
    };
    let remote: Vec<String> =
        contacts(&project).iter().map(|one| line(one).replace("null", "NULL")).collect();
    assert_eq!(
        project.rows("SELECT id, full_name, visits FROM contacts ORDER BY id"),
        remote,
        "{params}"
    );
    runs
}

#[test]
fn the_host_calls_every_method_in_a_lawful_order() {
    let mut runs: Vec<Ran> = [
        "",
        "page_size = 2, deletions = \"pages\", delay = 2, choose_id = true, extra_cycles = 1",
        "listing = \"position\", deletions = \"detect\", read_many = false, locks = false",
        "listing = \"position\", history = 0, busy = 2",
        "listing = \"complete\", page_size = 3, idempotent_create = true",
        "deletions = \"track\", clock_shift = -600",
    ]
    .into_iter()
    .flat_map(exercise)
    .collect();
    let broken = sample("", "", 1);
    broken.write(FILE, "not JSON");
    runs.push(traced(&broken, "sync"));

    let mut called = BTreeSet::new();
    for calls in runs.iter().map(calls) {
        assert_eq!(unlawful(&calls), None, "{calls:?}");
        // The check itself can fail: no run is lawful without its start.
        let headless: Vec<_> =
            calls.iter().filter(|(method, _)| method != "start-sync").cloned().collect();
        assert!(unlawful(&headless).is_some());
        called.extend(calls.into_iter().map(|(method, _)| method));
    }
    let functions = include_str!("../../wit/esa.wit")
        .lines()
        .filter_map(|line| line.trim().split_once(": func("));
    let declared: BTreeSet<String> = functions.map(|(name, _)| name.to_owned()).collect();
    // The reference's 32, less `setHelperApi`, which is the import, and with `read-many` and `choose-id`.
    assert_eq!(declared.len(), 33);
    assert_eq!(called, declared);
}

#[test]
fn every_type_survives_both_ways() {
    let values = json!({
        "active": true, "visits": i64::MIN, "rating": 0.1, "balance": "12345678901234567.0000000001",
        "birthday": "2000-02-29", "call_time": "23:59:59.123456789", "last_visit": "2027-01-31T10:00:00.5Z",
        "account": "00000000-0000-0000-0000-0000000000ab", "photo": "00ff80", "preferences": {"paper": false},
    });
    let project = sample("clock_shift = 3600", "", 1);
    edit(&project, |all| {
        all[0].as_object_mut().unwrap().extend(values.as_object().unwrap().clone())
    });
    project.sync();
    let columns = values.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(", ");
    project.execute(&format!(
        "INSERT INTO contacts (full_name, {columns}) SELECT 'Copy', {columns} FROM contacts"
    ));
    assert_eq!([project.sync(), project.sync_with("--full")], ["pushed.created=1", ""]);
    for (name, value) in values.as_object().unwrap() {
        assert_eq!(&contacts(&project)[1][name], value, "{name}");
    }
}

#[test]
fn the_table_adopts_what_the_system_makes_of_a_value() {
    let project = sample("", "", 1);
    project.sync();
    project.execute("UPDATE contacts SET full_name = 'a  '");
    assert_eq!(
        [project.sync(), project.sync(), project.sync_with("--full")],
        ["pushed.updated=1", "", ""]
    );
    assert_eq!(
        (&contacts(&project)[0]["full_name"], project.rows("SELECT full_name FROM contacts")),
        (&"a".into(), vec!["a".into()])
    );
}

#[test]
fn a_create_whose_reply_is_lost_leaves_one_record() {
    for params in ["", ", idempotent_create = true", ", choose_id = true"] {
        let project = sample(&format!("lose_replies = true{params}"), "identify = []", 1);
        project.sync();
        project.execute("INSERT INTO contacts (full_name) VALUES (' New '), ('Twin'), ('Twin')");
        assert!(!project.sync().contains("failed"), "{params}");
        assert_eq!(project.sync(), "", "{params}");
        assert_eq!(contacts(&project).len(), 4, "{params}");
        let rows = project.rows("SELECT id, full_name FROM contacts ORDER BY id");
        assert_eq!(rows, ["1|Contact 1", "2|New", "3|Twin", "4|Twin"], "{params}");
    }
}

#[test]
fn ties_late_commits_and_skewed_clocks_lose_nothing() {
    for shift in [-600, 0, 600] {
        let stamp = |ago: i64| {
            Json::from(
                (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(shift - ago)).to_string(),
            )
        };
        let (tie, late) = (stamp(1), stamp(6));
        let project = sample(&format!("clock_shift = {shift}"), "", 1);
        edit(&project, |all| all[0]["_modified"] = tie.clone());
        assert_eq!(project.sync(), "pulled.created=1");
        edit(&project, |all| {
            all.extend([contact(2), contact(3), contact(4)]);
            (all[1]["_modified"], all[2]["_modified"]) = (tie, late);
        });
        assert_eq!([project.sync(), project.sync()], ["pulled.created=3", ""], "{shift}");
    }
}

#[test]
fn newest_compares_times_on_one_clock() {
    for (shift, remote_age, counts) in
        [(3600, 60, "pushed.updated=1"), (-3600, -60, "pulled.updated=1")]
    {
        let project = sample(&format!("clock_shift = {shift}"), "conflict = \"newest\"", 1);
        project.sync();
        project.execute("UPDATE contacts SET visits = 1");
        let modified = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(shift - remote_age);
        edit(&project, |all| {
            (all[0]["visits"], all[0]["_modified"]) = (2.into(), modified.to_string().into())
        });
        assert_eq!(project.sync(), counts);
    }
}

#[test]
fn a_listing_that_is_cut_short_deletes_nothing() {
    let project = sample("listing = \"complete\"", "", 12);
    project.sync();
    project.edit("esa.toml", "\"complete\"", "\"complete\", limit = 8");
    project.esa("sync").exits(0).says("cut short");
    assert_eq!(project.rows("SELECT count(*) FROM contacts"), ["12"]);
}

#[test]
fn metadata_is_enforced_before_the_adapter_is_called() {
    let project = sample("", "", 2);
    project.sync();
    project.execute(
        "UPDATE contacts SET full_name = NULL WHERE id = 1; UPDATE contacts SET email = printf('%300c', 'x') WHERE id = 2",
    );
    let ran = traced(&project, "sync --json");
    assert_eq!(summarise(&ran), "failed=2");
    assert!(calls(&ran).iter().all(|(method, _)| method != "update"));
    project
        .esa("failures")
        .says("`full_name`: it is required")
        .says("`email`: it takes a length of 250");
}

#[test]
fn a_failed_record_is_read_again_although_no_listing_shows_it() {
    let project = sample("listing = \"position\"", "", 0);
    project.execute("CREATE TABLE contacts (_id INTEGER PRIMARY KEY); CREATE TRIGGER closed BEFORE INSERT ON contacts BEGIN SELECT raise(ABORT, 'closed'); END");
    edit(&project, |all| all.push(contact(1)));
    assert_eq!(project.sync(), "failed=1");
    project.execute("DROP TRIGGER closed");
    let ran = traced(&project, "sync --json");
    assert_eq!(summarise(&ran), "pulled.created=1");
    assert!(calls(&ran).iter().any(|(method, _)| method == "read"));
}

#[test]
fn a_cascade_arrives_in_the_same_sync_however_the_adapter_tells_of_it() {
    for cascade in ["again", "notice", "run"] {
        let project = sample(&format!("cascade = \"{cascade}\""), "", 1);
        project.edit(
            "esa.toml",
            "[systems.crm.tables.contacts]",
            "[systems.crm.tables.cases]\ndirection = \"pull\"\n[systems.crm.tables.contacts]",
        );
        project.write("data/cases.json", r#"[{"id": 1, "summary": "Case", "customer": 1}]"#);
        project.sync();
        project.execute("UPDATE contacts SET full_name = 'Renamed'");
        assert_eq!(project.sync(), "pulled.updated=1 pushed.updated=1", "{cascade}");
        assert_eq!(project.rows("SELECT customer_name FROM cases"), ["Renamed"]);
    }
}

#[test]
fn an_adapter_may_decline_a_configuration_until_forced_and_restrict_its_run_modes() {
    let project = sample("exclusive = true", "", 1);
    project.write("data/owner.txt", "another");
    project.esa("sync").exits(1).says("--force");
    assert_eq!(project.sync_with("--force"), "pulled.created=1");
    sample("run_modes = [\"sync-actions\"]", "", 1)
        .esa("sync")
        .exits(1)
        .says("does not allow manual runs");
}

#[test]
fn a_wrong_parameter_is_named_with_its_line() {
    sample("page_sise = 1", "", 1)
        .esa("check")
        .exits(2)
        .says("did you mean `page_size`?")
        .says("esa.toml:4");
    sample("listing = \"all\"", "", 1)
        .esa("sync")
        .exits(2)
        .says("one of \"time\"")
        .says("esa.toml:4");
}

#[test]
fn a_run_keeps_its_adapters_reports_and_what_it_spent() {
    let project = sample("", "", 1);
    project.sync();
    let report = project.esa("runs 1 --json").exits(0).json();
    assert!(report["progress_report"].as_str().unwrap().contains("<html"));
    assert!(report["usage"]["fuel"].as_u64().unwrap() > 0);
    project.esa("runs 1").says("| end-sync").says("peak memory");
    project.esa("runs 2").exits(2);
}
