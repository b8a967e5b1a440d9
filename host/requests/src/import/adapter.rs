//! A payload as an adapter that can only list.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use esa_model::adapter::{Access, Adapter, Call, CallError, Launcher, ProtocolVersion, Usage};
use esa_model::helper::HelperApi;
use esa_model::metadata::{Collection, Field, Parameter, Relation, RunMode, Structure};
use esa_model::page::{Cursor, DataPage, Page, Query};
use esa_model::record::{Micros, NamedValue, NewRecord, Problem, Record, Revision};

use super::feed::Feed;
use super::offer::Offer;
use crate::turn::Hold;

#[derive(Clone)]
pub struct Payload {
    pub offer: Arc<Offer>,
    /// None while a mapping is only checked.
    pub listed: Option<(Arc<Mutex<Feed>>, Hold)>,
}

/// A panic ends the import, so what it leaves of the feed is not used.
pub fn lock(feed: &Mutex<Feed>) -> MutexGuard<'_, Feed> {
    feed.lock().unwrap_or_else(PoisonError::into_inner)
}

fn fatal(error: anyhow::Error) -> CallError {
    CallError::Fatal(format!("{error:#}"))
}

impl Launcher for Payload {
    fn launch(&self, _: Arc<dyn HelperApi>, _: Access) -> Result<Box<dyn Adapter>> {
        Ok(Box::new(self.clone()))
    }
}

macro_rules! unsupported {
    ($($method:ident($($argument:ty),*) -> $answer:ty;)*) => {$(
        fn $method(&mut self, $(_: $argument),*) -> Call<$answer> {
            Err(CallError::Unsupported)
        }
    )*};
}

impl Adapter for Payload {
    fn get_allowed_run_modes(&mut self) -> Call<Vec<RunMode>> {
        Ok(vec![RunMode::Manual])
    }

    fn configure(&mut self, system: &str, _: bool) -> Call<Option<String>> {
        Ok(Some(system.to_owned()))
    }

    /// The run has its lease by now. So if the lines are still ours, whoever takes them over later
    /// fences this run before it writes, and no old item can overwrite a newer one.
    fn start_sync(&mut self, _: &str, _: Access) -> Call<ProtocolVersion> {
        self.listed.iter().try_for_each(|(_, hold)| hold.confirm()).map_err(fatal)?;
        Ok(ProtocolVersion { major: 1, minor: 1 })
    }

    fn end_sync(&mut self) -> Call<()> {
        Ok(())
    }

    fn get_structure_list(&mut self, _: &str) -> Call<Vec<Structure>> {
        Ok(vec![self.offer.structure.clone()])
    }

    fn get_field_list(&mut self, _: &str, _: &str) -> Call<Vec<Field>> {
        Ok(self.offer.fields.clone())
    }

    fn get_modified_paged(&mut self, query: &Query) -> Call<Cursor> {
        lock(&self.listed.as_ref().ok_or(CallError::Unsupported)?.0).list(&query.fields);
        Ok(Cursor { id: String::new(), estimate: None })
    }

    fn read_data_page(&mut self, _: &str, _: u32) -> Call<DataPage> {
        let (feed, _) = self.listed.as_ref().ok_or(CallError::Unsupported)?;
        lock(feed).page().map(DataPage::Records).map_err(fatal)
    }

    /// Only a record of an earlier request is ever read. "Not found" would be its deletion.
    fn read(&mut self, _: &str, _: &str) -> Call<Record> {
        Err(CallError::RecordFailed(Problem::new("it is not in this payload")))
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }

    unsupported! {
        get_parameters_meta(&str) -> Vec<Parameter>;
        need_sync_again() -> bool;
        lease_session() -> ();
        sync_error_notify(&str) -> ();
        release() -> ();
        get_current_utc_time() -> Option<Micros>;
        get_relations(&str, &str) -> Vec<Relation>;
        get_collections(&str, &str) -> Vec<Collection>;
        get_modified(&Query) -> Option<Page>;
        get_deleted(&Query) -> Option<Vec<String>>;
        get_deleted_paged(&Query) -> Cursor;
        lease_cursor(&str) -> ();
        close_cursor(&str) -> ();
        count_range(&str, &str, &str) -> u64;
        read_many(&str, &[String]) -> Vec<Call<Record>>;
        choose_id(&str, &[NamedValue]) -> Option<String>;
        create(&str, &NewRecord) -> Record;
        update(&str, &str, &Revision, &[NamedValue]) -> Record;
        delete(&str, &str, &Revision) -> ();
        check_delayed_create(&str, &str) -> Record;
        check_delayed_update(&str, &str) -> Record;
        check_delayed_delete(&str, &str) -> ();
        get_progress_report() -> Option<String>;
        get_detailed_report() -> Option<String>;
    }
}
