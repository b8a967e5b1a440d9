//! Tests of the adapter as the host calls it. Budgets are small in tests, so a small file takes every
//! path that a large one does.

use std::fs;

use esa_sdk::testing::{self, Listed};
use esa_sdk::{Adapter, Error, Kind, Query, Result, Revision, Session, Value, Values};
use tempfile::TempDir;

use crate::Jsonl;

struct Folder {
    path: TempDir,
    jsonl: Jsonl,
}

impl Folder {
    fn with(content: impl AsRef<[u8]>) -> Folder {
        let path = TempDir::new().unwrap();
        testing::with_host(|host| *host = Default::default());
        testing::set_folder(path.path());
        let folder = Folder { path, jsonl: testing::start().unwrap() };
        folder.save(content);
        folder
    }

    fn save(&self, content: impl AsRef<[u8]>) {
        fs::write(self.path.path().join("t.jsonl"), content).unwrap();
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.path.path().join("t.jsonl")).unwrap()
    }

    /// In a new cycle.
    fn fields(&mut self, dry_run: bool) -> Result<Vec<(String, Kind)>> {
        self.jsonl.start_sync(&Session { system: "test".into(), dry_run })?;
        let fields = patiently(|| self.jsonl.fields("t", "en"))?;
        Ok(fields.into_iter().map(|field| (field.name, field.kind)).collect())
    }

    fn list(&mut self, dry_run: bool) -> Listed {
        let fields = self.fields(dry_run).unwrap().into_iter().map(|(name, _)| name).collect();
        testing::list(&mut self.jsonl, &Query { fields, ..Query::all("t") }).unwrap()
    }

    fn update(&mut self, id: &str, note: &str) -> String {
        let values = Values::new().with("note", note);
        match patiently(|| self.jsonl.update("t", id, &Revision::UNKNOWN, values.clone())) {
            Err(Error::Delayed(delay)) => delay.token,
            other => panic!("not delayed: {other:?}"),
        }
    }

    fn settle(&mut self, token: &str) {
        while let Err(error) = self.jsonl.check_delayed("t", token) {
            assert!(matches!(error, Error::Delayed(_)), "{error:?}");
        }
    }
}

fn patiently<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(Error::TryAgain(_)) => {}
            answer => return answer,
        }
    }
}

fn long_file(count: usize) -> String {
    (1..=count).map(|id| format!("{{\"id\":{id},\"note\":\"the note of {id}\"}}\n")).collect()
}

#[test]
fn the_last_line_counts_for_the_fields_even_if_the_size_stays() {
    let mut folder = Folder::with(long_file(20_000) + "{\"id\":0,\"n\":100}");
    assert_eq!(folder.fields(false).unwrap()[2], ("n".into(), Kind::Integer));
    folder.save(long_file(20_000) + "{\"id\":0,\"n\":1.5}");
    assert_eq!(folder.fields(false).unwrap()[2], ("n".into(), Kind::Decimal));
    folder.save(long_file(1));
    assert_eq!(folder.fields(false).unwrap()[2], ("n".into(), Kind::Decimal));
}

#[test]
fn each_bad_line_is_named_and_survives_a_rewrite() {
    let bad = b"[1]\n{\"id\":2} {\"id\":3}\n{\"id\":4,\"note\":\"\xe9\"}\n{\"id\":true}\n{\"ID\":6}\n{\"id\":7,\"note\":NaN}\n";
    let mut folder = Folder::with([b"{\"id\":1,\"note\":\"x\"}\n", &bad[..]].concat());
    let listed = folder.list(false);
    assert_eq!((listed.records.len(), listed.rejects.len()), (1, 6));
    let causes =
        ["not an object", "trailing", "UTF-8", "true for its key", "key's name", "byte 16"];
    for ((reject, cause), line) in listed.rejects.iter().zip(causes).zip(2..) {
        let message = &reject.problem.message;
        assert!(message.contains(&format!("line {line} ")) && message.contains(cause), "{message}");
    }
    let token = folder.update("1", "y");
    folder.settle(&token);
    assert_eq!(folder.bytes(), [b"{\"id\":1,\"note\":\"y\"}\n", &bad[..]].concat());
}

#[test]
fn a_file_of_another_kind_is_refused() {
    for (content, cause) in
        [(&b"[\n  {\n  \"id\": 1\n  }\n]"[..], "line 1 is not"), (b"\xff\xfe{\0", "UTF-16")]
    {
        let refusal = format!("{:?}", Folder::with(content).fields(false));
        assert!(refusal.contains("ConfigurationInvalid") && refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_dry_run_shows_the_keys_that_lines_get() {
    let mut folder = Folder::with("{\"id\":7,\"a\":true}\n{\"a\":false,\"id\":null,\"b\":\"x\"}");
    let (shown, given) = (folder.list(true), folder.list(false));
    assert_eq!(shown.records, given.records);
    assert_eq!(given.records[1].values.get("id"), Some(&Value::Integer(8)));
    assert_eq!(folder.bytes(), b"{\"id\":7,\"a\":true}\n{\"a\":false,\"id\":8,\"b\":\"x\"}");
}

#[test]
fn a_save_at_any_step_of_a_rewrite_survives() {
    let mut steps = 0;
    loop {
        let mut folder = Folder::with(long_file(10_000));
        let token = folder.update("3", "ours");
        if (0..steps).any(|_| folder.jsonl.check_delayed("t", &token).is_ok()) {
            break;
        }
        folder.save(long_file(10_001));
        folder.settle(&token);
        let expected = long_file(10_001).replace("\"the note of 3\"", "\"ours\"");
        assert!(folder.bytes() == expected.as_bytes(), "after {steps} steps");
        steps += 1;
    }
    assert!(steps > 2, "the rewrite took only {steps} calls");
}

#[test]
fn the_document_null_is_refused_as_it_cannot_be_told_from_no_value() {
    let mut folder = Folder::with("{\"id\":1,\"tags\":[]}");
    let values = Values::new().with("tags", Value::Json("null".into()));
    let answer = folder.jsonl.update("t", "1", &Revision::UNKNOWN, values);
    assert!(matches!(answer, Err(Error::RecordFailed(_))), "{answer:?}");
}

#[test]
fn a_whole_number_is_the_same_key_with_a_point() {
    let listed = Folder::with("{\"id\":10.0}\n{\"id\":100}\n{\"id\":\"7.0\"}").list(false);
    assert!(listed.records.iter().map(|record| &record.id).eq(["10", "100", "7.0"]));
}
