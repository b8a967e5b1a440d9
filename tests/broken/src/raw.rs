//! The faults that the SDK would not let an adapter commit.

use esa_sdk::bindings::esa::{Guest, ProtocolVersion};
use esa_sdk::bindings::pages::{Cursor, DataPage, Page};
use esa_sdk::bindings::types::{ExternalRecord, NamedValue, NewRecord, Written};
use esa_sdk::{
    Collection, Component, Field, Parameter, Query, Relation, Result, Revision, RunModes, Session,
    Structure,
};

use crate::adapter::Broken;
use crate::is;

type Sound = Component<Broken>;

pub struct Raw;

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {$(
        fn $method($($argument: $type),*) -> Result<$answer> {
            Sound::$method($($argument),*)
        }
    )*};
}

impl Guest for Raw {
    fn configure(system: String, force: bool) -> Result<Option<String>> {
        Sound::configure(
            if is("configures-another-system") { "other".into() } else { system },
            force,
        )
    }

    fn start_sync(session: Session) -> Result<ProtocolVersion> {
        let version = Sound::start_sync(session)?;
        Ok(if is("later-protocol") { ProtocolVersion { major: 1, minor: 2 } } else { version })
    }

    fn sync_error_notify(message: String) {
        Sound::sync_error_notify(message);
    }

    pass_on! {
        get_parameters_meta(locale: String) -> Vec<Parameter>;
        get_allowed_run_modes() -> RunModes;
        end_sync() -> ();
        need_sync_again() -> bool;
        lease_session() -> ();
        release() -> ();
        get_current_utc_time() -> Option<i64>;
        get_structure_list(locale: String) -> Vec<Structure>;
        get_field_list(structure: String, locale: String) -> Vec<Field>;
        get_relations(structure: String, locale: String) -> Vec<Relation>;
        get_collections(structure: String, locale: String) -> Vec<Collection>;
        get_modified(query: Query) -> Option<Page>;
        get_modified_paged(query: Query) -> Cursor;
        get_deleted(query: Query) -> Option<Vec<String>>;
        get_deleted_paged(query: Query) -> Cursor;
        read_data_page(cursor: String, index: u32) -> DataPage;
        lease_cursor(cursor: String) -> ();
        close_cursor(cursor: String) -> ();
        count_range(structure: String, min: String, max: String) -> u64;
        read(structure: String, id: String) -> ExternalRecord;
        read_many(structure: String, ids: Vec<String>) -> Vec<Result<ExternalRecord>>;
        choose_id(structure: String, values: Vec<NamedValue>) -> Option<String>;
        create(structure: String, new: NewRecord) -> Written;
        update(structure: String, id: String, seen: Revision, values: Vec<NamedValue>) -> Written;
        delete(structure: String, id: String, seen: Revision) -> ();
        check_delayed_create(structure: String, token: String) -> Written;
        check_delayed_update(structure: String, token: String) -> Written;
        check_delayed_delete(structure: String, token: String) -> ();
        get_progress_report() -> Option<String>;
        get_detailed_report() -> Option<String>;
    }
}
