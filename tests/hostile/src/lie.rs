//! Wrong answers, one for each value of the parameter `lie`.

use esa_sdk::bindings::metadata::{Parameter, Structure};
use esa_sdk::bindings::pages::{
    Checkpoint, Column, ColumnData, ListingEnd, Page, Reject, Scope, Texts,
};
use esa_sdk::bindings::types::{
    Delay, Error, ExternalRecord, Problem, Retry, Scalar, Value, Written,
};

use crate::{Answer, page, parameter, texts};

fn told() -> String {
    parameter("lie").concat()
}

pub fn is(lie: &str) -> bool {
    told() == lie
}

pub fn field_names() -> [String; 2] {
    let second = match told().as_str() {
        "twin-fields" => "name".into(),
        "empty-name" => String::new(),
        "long-name" => "n".repeat(1 << 16),
        "escape-name" => "note\x1b[2J".into(),
        "sql-name" => "note\" TEXT); DROP TABLE ledger; --".into(),
        _ => "note".into(),
    };
    ["name".into(), second]
}

pub fn about_parameters(mut all: Vec<Parameter>) -> Vec<Parameter> {
    if is("line-in-parameter") {
        all[2].name = "x\nallow.dir = { path = \"..\" }".into();
    }
    all
}

pub fn about_structures(mut all: Vec<Structure>) -> Vec<Structure> {
    if is("many-structures") {
        let model = all[0].clone();
        all.extend((0..30_000).map(|n| Structure { name: n.to_string(), ..model.clone() }));
    }
    all
}

/// Spoils a page of three records.
pub fn about_page(mut page: Page) -> Page {
    let note = &mut page.columns[1];
    match told().as_str() {
        "offsets-backwards" => page.ids.ends.swap(0, 1),
        "offsets-beyond" => page.ids.ends[2] = u32::MAX,
        "split-character" => page.ids = Texts { data: "1é2".into(), ends: vec![1, 2, 4] },
        "empty-id" => page.ids = texts(["1", "", "3"]),
        "long-id" => page.ids = texts(["1", "2", &"3".repeat(1 << 20)]),
        "short-column" => note.data = ColumnData::Text(texts(["one"])),
        "short-versions" => page.versions = texts(["one"]),
        "unknown-mark" => note.marks = vec![0, 9, 0],
        "third-boolean" => note.data = ColumnData::Boolean(vec![0, 1, 2]),
        "nan-column" => note.data = ColumnData::Float(vec![0.0, f64::NAN, 1.0]),
        "twin-columns" => note.name = "name".into(),
        "far-time" => page.modified = vec![Some(i64::MIN); 3],
        "large-page" => note.data = ColumnData::Text(texts(["1", "2", &"3".repeat(4 << 20)])),
        "long-checkpoint" => {
            let checkpoint = Some(Checkpoint::Position("p".repeat(1 << 20)));
            page.end = Some(ListingEnd { scope: Scope::Complete, checkpoint });
        }
        "sql-value" => note.data = ColumnData::Text(texts(["'); DROP TABLE ledger; --"; 3])),
        "unmapped-column" => {
            let data = ColumnData::Text(texts(["planted"; 3]));
            page.columns.push(Column { name: "salary".into(), marks: vec![], data });
        }
        "secret-reject" => {
            let problem = Problem { field: None, message: parameter("password").concat() };
            page.rejects.push(Reject { id: None, problem });
        }
        "escape-reject" => page.rejects.push(Reject {
            id: Some("4\x1b[2J".into()),
            problem: Problem { field: Some("\x1b[2J".into()), message: "\x1b]0;title\x07".into() },
        }),
        _ => {}
    }
    page
}

/// The page of a listing that never ends, if that is the lie.
pub fn without_end(index: u32) -> Option<Answer<Page>> {
    let thing = |n| [format!("{index}-{n}"), "again".into(), "and again".repeat(10)];
    match told().as_str() {
        "endless-pages" => Some(Ok(page(&(0..100).map(thing).collect::<Vec<_>>(), None))),
        "endless-empty-pages" => Some(Ok(page(&[], None))),
        "endless-try-again" => {
            Some(Err(Error::TryAgain(Retry { message: "later".into(), after_ms: Some(1) })))
        }
        _ => None,
    }
}

pub fn about_record(mut record: ExternalRecord) -> ExternalRecord {
    match told().as_str() {
        "nan-value" => record.values[1].value = Value::Scalar(Scalar::Float(f64::NAN)),
        "twin-values" => record.values[1].name = "name".into(),
        _ => {}
    }
    record
}

pub fn about_write(written: Written) -> Answer<Written> {
    match told().as_str() {
        "endless-delay" => Err(Error::Delayed(Delay { token: written.id, after_ms: 1 })),
        "distant-delay" => Err(Error::Delayed(Delay { token: written.id, after_ms: u32::MAX })),
        _ => Ok(written),
    }
}
