//! What the sample does beyond the contract, which `esa conform` checks.

use std::fs;

use esa_adapter_sample::Sample;
use esa_sdk::testing::{self, Listed};
use esa_sdk::{
    Adapter, Checkpoint, Error, NewRecord, ParameterValue, Query, Record, Result, Revision, Scope,
    Value, Values,
};
use tempfile::TempDir;

const MANUAL: &str = include_str!("../../../docs/adapters/sample.md");

/// A sample over the two files that the manual shows.
fn start(parameters: &[(&str, ParameterValue)]) -> (TempDir, Sample) {
    let folder = TempDir::new().unwrap();
    let examples = MANUAL.split("```json").skip(1).map(|rest| rest.split("```").next().unwrap());
    for (name, example) in ["contacts.json", "cases.json"].into_iter().zip(examples) {
        fs::write(folder.path().join(name), example).unwrap();
    }
    testing::with_host(|host| *host = testing::Host::default());
    testing::set_folder(folder.path());
    parameters.iter().for_each(|(name, value)| testing::set_parameter(name, value.clone()));
    (folder, next_run())
}

fn next_run() -> Sample {
    testing::start().unwrap()
}

fn edit(folder: &TempDir, from: &str, to: &str) {
    let path = folder.path().join("contacts.json");
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(from), "{from} is not in {text}");
    fs::write(path, text.replace(from, to)).unwrap();
}

fn contacts(sample: &mut Sample) -> Listed {
    testing::list(sample, &Query::all("contacts")).unwrap()
}

fn after(listed: &Listed) -> Query {
    let (Checkpoint::Content(text) | Checkpoint::Position(text)) =
        listed.end.checkpoint.clone().unwrap();
    Query { checkpoint: Some(text), ..Query::all("contacts") }
}

fn ids(listed: &Listed) -> Vec<&str> {
    listed.records.iter().map(|record| record.id.as_str()).collect()
}

fn create(sample: &mut Sample, name: &str) -> Result<Record> {
    let values = Values::new().with("full_name", name);
    sample.create("contacts", NewRecord { id: None, idempotency_key: name.into(), values })
}

fn rename(sample: &mut Sample, name: &str) -> Result<Record> {
    sample.update("contacts", "1", &Revision::UNKNOWN, Values::new().with("full_name", name))
}

#[test]
fn the_manual_names_every_parameter_and_field() {
    let (_folder, mut sample) = start(&[]);
    let parameters = sample.parameters("en").unwrap().into_iter().map(|parameter| parameter.name);
    let fields = ["contacts", "cases", "notes"].map(|name| sample.fields(name, "en").unwrap());
    for name in parameters.chain(fields.into_iter().flatten().map(|field| field.name)) {
        assert!(MANUAL.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn an_edit_by_hand_is_a_change_since_the_last_listing_even_in_a_backdated_file() {
    let (folder, mut sample) = start(&[("clock_shift", (-600).into())]);
    let since = sample.current_time().unwrap();
    assert_eq!(ids(&contacts(&mut sample)), ["1", "2"]);
    edit(&folder, "Contact Two", "Second");
    let file = fs::File::open(folder.path().join("contacts.json")).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    let listed =
        testing::list(&mut next_run(), &Query { since, ..Query::all("contacts") }).unwrap();
    assert_eq!((ids(&listed), listed.end.scope), (vec!["2"], Scope::Changes));
}

#[test]
fn a_position_gives_the_changes_after_it_until_it_expires() {
    let (folder, mut sample) = start(&[("listing", "position".into()), ("history", 1.into())]);
    let first = after(&contacts(&mut sample));
    edit(&folder, "Contact One", "First");
    assert_eq!(ids(&testing::list(&mut next_run(), &first).unwrap()), ["1"]);
    assert_eq!(testing::list(&mut next_run(), &first), Err(Error::CheckpointExpired));
}

#[test]
fn an_untouched_file_is_unchanged() {
    let (folder, mut sample) = start(&[("listing", "complete".into())]);
    let query = after(&contacts(&mut sample));
    assert_eq!(testing::list(&mut sample, &query).unwrap().end.scope, Scope::Unchanged);
    edit(&folder, "12.50", "12.51");
    assert_eq!(testing::list(&mut sample, &query).unwrap().end.scope, Scope::Complete);
}

#[test]
fn a_dictated_time_lasts_until_the_next_update() {
    let (folder, mut sample) = start(&[]);
    edit(&folder, r#""id": 1,"#, r#""id": 1, "_modified": "1970-01-01T00:00:07Z","#);
    assert_eq!(sample.read("contacts", "1").unwrap().revision.modified, Some(7_000_000));
    assert!(rename(&mut sample, "First").unwrap().revision.modified > Some(7_000_000));
}

#[test]
fn bad_records_are_rejected_alone() {
    let (folder, mut sample) = start(&[]);
    edit(&folder, r#""12.50" },"#, r#"12.5 }, { "id": 3 }, { "id": 3 }, { "full_name": "x" },"#);
    let listed = contacts(&mut sample);
    assert_eq!(ids(&listed), ["2"]);
    let rejected: Vec<_> = listed.rejects.iter().map(|reject| reject.id.as_deref()).collect();
    assert_eq!(rejected, [Some("1"), Some("3"), Some("3"), None]);
    assert_eq!(listed.rejects[0].problem.field.as_deref(), Some("balance"));
}

#[test]
fn a_write_trims_text_and_keeps_unknown_keys() {
    let (folder, mut sample) = start(&[]);
    edit(&folder, r#""id": 1,"#, r#""id": 1, "shelf": 9,"#);
    assert_eq!(rename(&mut sample, " First ").unwrap().values.text("full_name"), Some("First"));
    assert!(fs::read_to_string(folder.path().join("contacts.json")).unwrap().contains("shelf"));
}

#[test]
fn an_id_is_never_used_twice() {
    let (_folder, mut sample) = start(&[("choose_id", true.into())]);
    sample.delete("contacts", "2", &Revision::UNKNOWN).unwrap();
    let mut sample = next_run();
    assert_eq!(sample.choose_id("contacts", &Values::new()), Ok(Some("3".into())));
    assert_eq!(create(&mut sample, "Fourth").unwrap().id, "4");
}

#[test]
fn a_lost_reply_is_settled_by_the_idempotency_key() {
    let (_folder, mut sample) =
        start(&[("lose_replies", true.into()), ("idempotent_create", true.into())]);
    assert!(matches!(create(&mut sample, "Third"), Err(Error::OutcomeUnknown(_))));
    assert_eq!(create(&mut sample, "Third").unwrap().id, "3");
    assert_eq!(contacts(&mut sample).records.len(), 3);
}

#[test]
fn a_cascade_reaches_the_host_in_the_chosen_way() {
    for (way, expected) in
        [("again", (true, 0, 0)), ("notice", (false, 1, 0)), ("run", (false, 0, 1))]
    {
        let (_folder, mut sample) = start(&[("cascade", way.into())]);
        rename(&mut sample, "First").unwrap();
        assert_eq!(sample.read("cases", "1").unwrap().values.text("customer_name"), Some("First"));
        let host = testing::with_host(|host| host.clone());
        let again = sample.need_sync_again().unwrap();
        assert_eq!((again, host.noticed_changed.len(), host.runs_requested), expected);
        assert_eq!(sample.need_sync_again(), Ok(false));

        sample.delete("contacts", "1", &Revision::UNKNOWN).unwrap();
        let case = sample.read("cases", "1").unwrap();
        assert_eq!(case.values.get("customer"), Some(&Value::Relation(vec![])));
    }
}

#[test]
fn an_exclusive_folder_refuses_a_second_system_until_forced() {
    let (_folder, mut sample) = start(&[("exclusive", true.into())]);
    assert_eq!(sample.configure("test", false), Ok(true));
    assert_eq!(next_run().configure("other", false), Ok(false));
    assert_eq!(next_run().configure("other", true), Ok(true));
    assert!(matches!(testing::start::<Sample>().err(), Some(Error::ConfigurationInvalid(_))));
}

#[test]
fn the_progress_report_escapes_what_it_is_told() {
    let (_folder, mut sample) = start(&[]);
    sample.sync_error_notify("<b> & more");
    assert!(sample.progress_report().unwrap().unwrap().contains("&lt;b&gt; &amp; more"));
}

#[test]
fn labels_follow_the_locale() {
    let (_folder, mut sample) = start(&[]);
    let labels = ["de-CH", "fr"].map(|locale| sample.structures(locale).unwrap().remove(0).label);
    assert_eq!(labels, ["Kontakte", "Contacts"]);
}
