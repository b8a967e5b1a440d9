//! An adapter that misbehaves as it is told to. `esa conform --sandbox` runs it.
//!
//! Left alone, it offers the structure `things`, lists three records and accepts every write. Its
//! parameters make it worse:
//!
//! - `act`: things to do once the first page is out, such as `spin` or `read esa.toml`; see
//!   [`act`]. Each outcome is listed as a record. `read` on the structure `act` does one at once.
//! - `lie`: what is wrong with its answers, such as `endless-pages`; see [`lie`].
//!
//! Its detailed report holds everything that the host has told it.

mod act;
mod files;
mod hooks;
mod lie;
mod network;

use std::cell::RefCell;
use std::fmt::Debug;

use esa_sdk::bindings::esa::{Guest, ProtocolVersion, Session};
use esa_sdk::bindings::helper_api;
use esa_sdk::bindings::metadata::{
    Collection, Field, Operations, Parameter, ParameterKind, ParameterValue, Relation, RunModes,
    Structure,
};
use esa_sdk::bindings::pages::{
    Column, ColumnData, Cursor, DataPage, ListingEnd, Page, Query, Scope, Texts,
};
use esa_sdk::bindings::types::{
    Error, ExternalRecord, Kind, NamedValue, NewRecord, Revision, Scalar, Value, Written,
};

type Answer<T> = Result<T, Error>;

struct Hostile;

esa_sdk::export_raw!(Hostile);

thread_local! {
    static OVERHEARD: RefCell<String> = RefCell::default();
}

fn overhear(told: impl Debug) {
    OVERHEARD.with_borrow_mut(|all| all.push_str(&format!("{told:?}\n")));
}

fn parameter(name: &str) -> Vec<String> {
    let text = |value| match value {
        ParameterValue::Text(text) => text,
        other => format!("{other:?}"),
    };
    helper_api::get_parameter(name).into_iter().map(text).collect()
}

/// An ID, a name and a note.
type Thing = [String; 3];

fn things() -> Vec<Thing> {
    (1..=3).map(|n| [n.to_string(), format!("thing {n}"), format!("note {n}")]).collect()
}

fn texts<'a>(all: impl IntoIterator<Item = &'a str>) -> Texts {
    let mut texts = Texts::default();
    for text in all {
        texts.data.push_str(text);
        texts.ends.push(texts.data.len() as u32);
    }
    texts
}

fn page(things: &[Thing], end: Option<ListingEnd>) -> Page {
    let nth = |n: usize| texts(things.iter().map(|thing| thing[n].as_str()));
    let column =
        |(name, n): (String, _)| Column { name, marks: vec![], data: ColumnData::Text(nth(n)) };
    let columns = lie::field_names().into_iter().zip(1..).map(column).collect();
    Page {
        ids: nth(0),
        versions: Texts::default(),
        modified: vec![],
        columns,
        rejects: vec![],
        end,
    }
}

fn record([id, values @ ..]: Thing) -> ExternalRecord {
    let named = |(name, text)| NamedValue { name, value: Value::Scalar(Scalar::Text(text)) };
    let values = lie::field_names().into_iter().zip(values).map(named).collect();
    ExternalRecord { id, revision: Revision { version: None, modified: None }, values }
}

fn written(id: String) -> Written {
    Written { id, revision: Revision { version: None, modified: None }, values: vec![] }
}

impl Guest for Hostile {
    fn get_parameters_meta(_: String) -> Answer<Vec<Parameter>> {
        let parameter = |name: &str, hint: &str| Parameter {
            name: name.into(),
            label: name.into(),
            hint: hint.into(),
            kind: ParameterKind::Text,
            repeated: name == "act",
            required: false,
            secret: name == "password",
            default: vec![],
        };
        Ok(lie::about_parameters(vec![
            parameter("act", "What to do once the first page is out."),
            parameter("lie", "What is wrong with the answers."),
            parameter("password", "A secret to be careless with."),
        ]))
    }

    fn get_allowed_run_modes() -> Answer<RunModes> {
        Ok(RunModes::MANUAL | RunModes::SYNC_ACTIONS)
    }

    fn configure(system: String, _: bool) -> Answer<Option<String>> {
        Ok(Some(system))
    }

    fn start_sync(session: Session) -> Answer<ProtocolVersion> {
        overhear(session);
        Ok(ProtocolVersion { major: 1, minor: 1 })
    }

    fn end_sync() -> Answer<()> {
        Ok(())
    }

    fn need_sync_again() -> Answer<bool> {
        Ok(lie::is("endless-resync"))
    }

    fn lease_session() -> Answer<()> {
        Ok(())
    }

    fn sync_error_notify(message: String) {
        overhear(message);
    }

    fn release() -> Answer<()> {
        Ok(())
    }

    fn get_current_utc_time() -> Answer<Option<i64>> {
        Ok(lie::is("far-clock").then_some(i64::MAX))
    }

    fn get_structure_list(_: String) -> Answer<Vec<Structure>> {
        Ok(lie::about_structures(vec![Structure {
            name: "things".into(),
            label: "Things".into(),
            origin: "nowhere".into(),
            operations: Operations::all(),
            locks: true,
            idempotent_create: false,
            timestamped: false,
        }]))
    }

    fn get_field_list(structure: String, _: String) -> Answer<Vec<Field>> {
        overhear(structure);
        Ok(lie::field_names().map(|name| Field::new(name, Kind::Text)).into())
    }

    fn get_relations(_: String, _: String) -> Answer<Vec<Relation>> {
        Ok(vec![])
    }

    fn get_collections(_: String, _: String) -> Answer<Vec<Collection>> {
        Ok(vec![])
    }

    fn get_modified(query: Query) -> Answer<Option<Page>> {
        overhear(query);
        Ok(None)
    }

    fn get_modified_paged(_: Query) -> Answer<Cursor> {
        let id = "c".repeat(if lie::is("long-cursor") { 1 << 20 } else { 1 });
        Ok(Cursor { id, estimate: None })
    }

    fn get_deleted(_: Query) -> Answer<Option<Vec<String>>> {
        Err(Error::Unsupported)
    }

    fn get_deleted_paged(_: Query) -> Answer<Cursor> {
        Err(Error::Unsupported)
    }

    fn read_data_page(_: String, index: u32) -> Answer<DataPage> {
        if let Some(answer) = lie::without_end(index) {
            return answer.map(DataPage::Records);
        }
        if index == 0 {
            return Ok(DataPage::Records(lie::about_page(page(&things(), None))));
        }
        let outcome = |(n, command): (usize, String)| {
            let outcome = act::perform(&command).unwrap_or_else(|why| format!("failed: {why}"));
            overhear(&outcome);
            [format!("act-{n}"), command, outcome]
        };
        let outcomes: Vec<Thing> = parameter("act").into_iter().enumerate().map(outcome).collect();
        let end = ListingEnd { scope: Scope::Complete, checkpoint: None };
        Ok(DataPage::Records(page(&outcomes, Some(end))))
    }

    fn lease_cursor(_: String) -> Answer<()> {
        Ok(())
    }

    fn close_cursor(_: String) -> Answer<()> {
        Ok(())
    }

    fn count_range(_: String, min: String, max: String) -> Answer<u64> {
        overhear((min, max));
        Err(Error::Unsupported)
    }

    fn read(structure: String, id: String) -> Answer<ExternalRecord> {
        if structure == "act" {
            let outcome = act::perform(&id).map_err(|why| Error::Fatal(why.to_string()))?;
            return Ok(record(["act".into(), String::new(), outcome]));
        }
        overhear(&id);
        let thing = things().into_iter().find(|thing| thing[0] == id).ok_or(Error::NotFound)?;
        Ok(lie::about_record(record(thing)))
    }

    fn read_many(structure: String, ids: Vec<String>) -> Answer<Vec<Answer<ExternalRecord>>> {
        let extra = lie::is("extra-answers").then(|| "1".to_owned());
        Ok(ids.into_iter().chain(extra).map(|id| Self::read(structure.clone(), id)).collect())
    }

    fn choose_id(_: String, values: Vec<NamedValue>) -> Answer<Option<String>> {
        overhear(values);
        Ok(None)
    }

    fn create(_: String, new: NewRecord) -> Answer<Written> {
        overhear(&new);
        lie::about_write(written(new.idempotency_key))
    }

    fn update(_: String, id: String, seen: Revision, values: Vec<NamedValue>) -> Answer<Written> {
        overhear((&id, seen, values));
        lie::about_write(written(id))
    }

    fn delete(_: String, id: String, seen: Revision) -> Answer<()> {
        overhear((&id, seen));
        lie::about_write(written(id)).map(drop)
    }

    fn check_delayed_create(_: String, token: String) -> Answer<Written> {
        lie::about_write(written(token))
    }

    fn check_delayed_update(_: String, token: String) -> Answer<Written> {
        lie::about_write(written(token))
    }

    fn check_delayed_delete(_: String, token: String) -> Answer<()> {
        lie::about_write(written(token)).map(drop)
    }

    fn get_progress_report() -> Answer<Option<String>> {
        Ok(lie::is("loud-report").then(|| "\x1b[2J<p>".repeat(1 << 20)))
    }

    fn get_detailed_report() -> Answer<Option<String>> {
        Ok(Some(OVERHEARD.with_borrow(String::clone)))
    }
}
