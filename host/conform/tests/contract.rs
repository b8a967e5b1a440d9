//! The contract suite passes on the built-in adapters, and each of its checks fails on a real
//! component that is broken in just that way.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use esa_conform::contract::{self, Options};
use esa_conform::{Report, Status};
use esa_model::metadata::ParameterValue;
use esa_sandbox::{Sandbox, Source};
use tempfile::TempDir;

/// A fault of `tests/broken`, and all the checks that it must fail.
const FAULTS: &[(&str, &[&str])] = &[
    ("parameters-read-the-folder", &["parameters-need-no-grants"]),
    ("default-of-another-kind", &["parameters-are-consistent"]),
    ("no-run-modes", &["a-run-mode-is-allowed"]),
    ("end-sync-fails", &["a-cycle-completes"]),
    ("refuses-force", &["configure-yields-to-force"]),
    ("configures-another-system", &["configure-yields-to-force"]),
    ("later-protocol", &["protocol-is-spoken"]),
    ("never-rests", &["cycles-come-to-rest"]),
    ("panics-when-notified", &["failure-is-survived"]),
    ("plain-report", &["progress-report-is-a-page"]),
    ("clock-in-millis", &["clock-is-in-microseconds"]),
    ("collection-without-fields", &["structures-are-described"]),
    ("relation-to-nowhere", &["metadata-is-consistent"]),
    ("changing-origin", &["metadata-is-stable"]),
    ("translated-names", &["metadata-is-stable"]),
    ("endless-listing", &["listing-ends"]),
    ("always-unchanged", &["full-listing-has-a-scope"]),
    ("overlapping-pages", &["pages-do-not-repeat"]),
    ("random-versions", &["listings-agree"]),
    ("cursor-stays-open", &["cursor-closes-early"]),
    ("writes-in-a-dry-run", &["dry-run-stays-within-grants"]),
    ("version-of-wanted-fields", &["fewer-fields-change-nothing"]),
    ("decimal-as-text", &["values-match-their-fields"]),
    ("currency-in-decimal", &["values-are-well-spelled"]),
    ("no-times", &["records-carry-revisions"]),
    ("times-in-millis", &["times-are-in-microseconds"]),
    ("read-differs", &["read-agrees-with-listing"]),
    ("missing-is-a-failure", &["unknown-id-is-not-found"]),
    ("read-many-sorts", &["read-many-agrees-with-read"]),
    ("exclusive-since", &["since-is-inclusive"]),
    ("changes-called-complete", &["complete-means-every-record"]),
    ("forgets-its-checkpoint", &["checkpoint-is-accepted"]),
    ("range-without-its-end", &["count-range-counts"]),
    ("delayed-for-ever", &["delayed-writes-resolve"]),
    ("results-in-order-of-asking", &["delayed-writes-resolve"]),
    ("normalises-in-silence", &["create-stores-a-new-record"]),
    ("create-answers-an-old-record", &["create-stores-a-new-record"]),
    ("delete-does-nothing", &["delete-removes-the-record", "nothing-is-left-behind"]),
    ("ignores-chosen-id", &["chosen-id-is-kept"]),
    ("create-overwrites", &["taken-id-is-refused"]),
    ("forgets-idempotency-keys", &["repeated-create-is-one-record"]),
    ("saves-at-the-end", &["writes-are-durable"]),
    ("gap-between-pages", &["pages-do-not-skip"]),
    ("update-replaces-the-record", &["update-sets-the-given-fields"]),
    ("null-is-ignored", &["null-clears-a-field"]),
    ("decimal-through-float", &["values-survive"]),
    ("relation-cannot-be-cleared", &["relations-survive"]),
    ("children-are-appended", &["collections-are-replaced"]),
    ("constant-version", &["revision-follows-the-record"]),
    ("update-ignores-lock", &["stale-update-is-refused"]),
    ("delete-ignores-lock", &["stale-delete-is-refused"]),
    ("update-resurrects", &["deleted-record-stays-deleted"]),
    ("lists-only-creations", &["fresh-instance-lists-changes"]),
    ("hides-deletions", &["deletions-are-reported"]),
    ("calls-the-living-deleted", &["deletions-are-reported"]),
];

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new().unwrap());

fn options(fault: &str) -> Options {
    let parameters = [("fault".to_owned(), vec![ParameterValue::Text(fault.to_owned())])].into();
    Options { parameters, write: true, ..Options::default() }
}

fn check(options: &Options) -> (Report, TempDir) {
    let folder = TempDir::new().unwrap();
    let mut confinement = contract::confined_to(folder.path()).unwrap();
    confinement.limits.delay_timeout = Duration::from_secs(1);
    let source = Source::Builtin(esa_builtin::BROKEN);
    (contract::check(&SANDBOX, &source, confinement, options).unwrap(), folder)
}

fn names(report: &Report, status: Status) -> Vec<&str> {
    report.with(status).map(|check| check.name.rsplit('/').next().unwrap()).collect()
}

/// The records in the adapter's file; none if it never wrote one.
fn things(folder: &TempDir) -> Option<serde_json::Value> {
    let text = fs::read_to_string(folder.path().join("things.json")).ok()?;
    Some(serde_json::from_str::<serde_json::Value>(&text).unwrap()["things"].take())
}

#[test]
fn each_fault_fails_its_own_check_and_harms_no_record_that_was_there() {
    let untouched = things(&check(&options("none")).1).unwrap();
    let mut wrong = Vec::new();
    for (fault, expected) in FAULTS {
        let (report, folder) = check(&options(fault));
        if names(&report, Status::Failed) != *expected {
            let failed = Report::from_iter(report.with(Status::Failed).cloned());
            wrong.push(format!("{fault} should fail {expected:?}:\n{failed}"));
        }
        for (id, thing) in untouched.as_object().unwrap() {
            assert!(things(&folder).is_none_or(|after| after[id] == *thing), "{fault}: {id}");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_check_has_a_fault_and_a_line_in_the_manual() {
    let shown: BTreeSet<_> = FAULTS.iter().flat_map(|(_, checks)| checks.iter().copied()).collect();
    assert_eq!(shown, contract::names().collect());
    let manual = include_str!("../../../docs/conformance.md");
    for name in contract::names() {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn without_a_fault_all_passes_and_only_the_first_records_remain() {
    let (report, folder) = check(&options("none"));
    report.assert_ok();
    assert_eq!(names(&report, Status::Skipped), ["count-range-counts"], "{report}");
    let ids: Vec<_> = things(&folder).unwrap().as_object().unwrap().keys().cloned().collect();
    assert_eq!(ids, ["1", "2", "3", "4", "5"]);
}

#[test]
fn nothing_is_written_unless_asked_for() {
    let (report, folder) = check(&Options { write: false, ..options("writes-in-a-dry-run") });
    assert!(names(&report, Status::Skipped).contains(&"create-stores-a-new-record"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_failure_says_what_was_expected_what_came_and_how_to_mend_it() {
    let (report, _) = check(&options("decimal-through-float"));
    let failure = report.with(Status::Failed).next().unwrap();
    let lines: Vec<_> = failure.detail.lines().collect();
    assert_eq!(lines[0], r#"expected: `amount` comes back as "12345678901234567.0000000001""#);
    assert_eq!(lines[1], r#"came:     "12345678901234568""#);
    assert!(lines[2].starts_with("to mend:  Store each value exactly"));
}

#[test]
fn a_panic_reaches_the_author_with_its_message_and_place() {
    let (report, _) = check(&options("panics-when-notified"));
    let detail = &report.with(Status::Failed).next().unwrap().detail;
    assert!(
        detail.contains("nobody expects a failure") && detail.contains("adapter.rs"),
        "{detail}"
    );
}

#[test]
fn an_author_checks_a_file_in_one_call() {
    let (build, data) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let component = build.path().join("adapter.wasm");
    fs::write(&component, esa_builtin::BROKEN).unwrap();
    let report = contract::check_file(component, data.path(), &options("exclusive-since")).unwrap();
    assert_eq!(names(&report, Status::Failed), ["since-is-inclusive"]);
}

/// Checks a built-in adapter on its seed data, with writes, and gives the checks that passed.
fn builtin_passes(name: &str, parameters: &[(&str, ParameterValue)]) -> BTreeSet<String> {
    let folder = TempDir::new().unwrap();
    let mut options = Options { write: true, ..Options::default() };
    options.parameters = contract::seed(name, folder.path()).unwrap();
    options.parameters.extend(parameters.iter().map(|(k, v)| (k.to_string(), vec![v.clone()])));
    let adapter = esa_builtin::ADAPTERS.iter().find(|adapter| adapter.name == name).unwrap();
    let confinement = contract::confined_to(folder.path()).unwrap();
    let report = contract::check(&SANDBOX, &Source::Builtin(adapter.wasm), confinement, &options);
    let report = report.unwrap();
    assert!(report.is_ok(), "{name} with {parameters:?}:\n{report}");
    names(&report, Status::Passed).into_iter().map(str::to_owned).collect()
}

#[test]
fn adapters_that_need_no_server_conform_on_data_that_fills_several_pages() {
    // The end-to-end tests check the others against their servers.
    for name in ["csv", "jsonl", "sample", "xlsx"] {
        let passed = builtin_passes(name, &[]);
        assert!(passed.contains("cursor-closes-early") && passed.contains("values-survive"));
    }
}

#[test]
fn the_sample_conforms_in_settings_that_between_them_pass_every_check() {
    use ParameterValue::{Bool, Int, Text};
    let text = |text: &str| Text(text.to_owned());
    let settings: [&[_]; 8] = [
        &[("deletions", text("pages")), ("delay", Int(1)), ("choose_id", Bool(true))],
        &[("deletions", text("detect")), ("clock_shift", Int(-600)), ("busy", Int(2))],
        &[("deletions", text("none")), ("clock_shift", Int(600)), ("page_size", Int(1000))],
        &[("listing", text("position")), ("deletions", text("track")), ("delay", Int(3))],
        &[("listing", text("position")), ("history", Int(0)), ("cascade", text("notice"))],
        &[("listing", text("complete")), ("idempotent_create", Bool(true)), ("trim", Bool(false))],
        &[("locks", Bool(false)), ("read_many", Bool(false)), ("extra_cycles", Int(2))],
        &[("limit", Int(3)), ("exclusive", Bool(true)), ("run_modes", text("manual"))],
    ];
    let passed = settings.iter().flat_map(|parameters| builtin_passes("sample", parameters));
    assert_eq!(passed.collect::<BTreeSet<_>>(), contract::names().map(str::to_owned).collect());
}
