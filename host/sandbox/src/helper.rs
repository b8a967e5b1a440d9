//! Passes a guest's `helper-api` calls to the sync core, which scopes them to the calling system.

use esa_model::helper::{Help, HelperError, IdOrder};
use esa_model::page::Malformed;
use esa_model::reference::Service;
use wasmtime::Result;

use crate::state::State;
use crate::wit::{self, helper_api, metadata::ParameterValue};
use crate::{decode, encode};

type Answer<T> = Result<std::result::Result<T, helper_api::HelperError>>;

/// The sync core may use its database, and the database's driver a runtime of its own.
fn ask<T>(question: impl FnOnce() -> Help<T>) -> Answer<T> {
    Ok(tokio::task::block_in_place(question).map_err(|error| match error {
        HelperError::NotMapped => helper_api::HelperError::NotMapped,
        HelperError::QuotaExceeded(why) => helper_api::HelperError::QuotaExceeded(why),
        HelperError::Failed(why) => helper_api::HelperError::Failed(why),
    }))
}

/// The host keeps these as it keeps the IDs of a page.
fn checked(ids: Vec<String>) -> Help<Vec<String>> {
    decode::record::ids(ids).map_err(|Malformed(why)| HelperError::Failed(why))
}

impl wit::types::Host for State {}
impl wit::metadata::Host for State {}
impl wit::pages::Host for State {}

impl helper_api::Host for State {
    fn get_parameter(&mut self, name: String) -> Result<Vec<ParameterValue>> {
        Ok(self.helper.get_parameter(&name).into_iter().map(encode::parameter_value).collect())
    }

    fn start_sync(&mut self) -> Result<()> {
        self.helper.start_sync();
        Ok(())
    }

    fn detect_deleted(&mut self, structure: String, order: helper_api::IdOrder) -> Answer<()> {
        let order = match order {
            helper_api::IdOrder::Text => IdOrder::Text,
            helper_api::IdOrder::Integer => IdOrder::Integer,
        };
        ask(|| self.helper.detect_deleted(&structure, order))
    }

    fn track_deleted(&mut self, structure: String, ids: Vec<String>) -> Answer<()> {
        ask(|| self.helper.track_deleted(&structure, checked(ids)?))
    }

    fn notice_changed(&mut self, structure: String, ids: Vec<String>) -> Answer<()> {
        ask(|| self.helper.notice_changed(&structure, checked(ids)?))
    }

    fn known_ids(
        &mut self,
        structure: String,
        after: Option<String>,
        limit: u32,
    ) -> Answer<Vec<String>> {
        ask(|| self.helper.known_ids(&structure, after.as_deref(), limit))
    }

    fn reserve_numbers(&mut self, structure: String, field: String, first: i64) -> Answer<i64> {
        ask(|| self.helper.reserve_numbers(&structure, &field, first))
    }

    fn get_state(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(tokio::task::block_in_place(|| self.helper.get_state(&key)))
    }

    fn set_state(&mut self, key: String, value: Option<Vec<u8>>) -> Answer<()> {
        ask(|| self.helper.set_state(key, value))
    }

    fn create_xref(&mut self, object: String, id: String, key: Option<String>) -> Answer<String> {
        ask(|| {
            self.helper
                .cross_reference(&object, Service::Create { id, key })
                .map(|answer| answer.text.unwrap_or_default())
        })
    }

    fn insert_xref(&mut self, object: String, id: String, key: String) -> Answer<()> {
        ask(|| self.helper.cross_reference(&object, Service::Insert { id, key }).map(drop))
    }

    fn get_canonical_key(&mut self, object: String, id: String) -> Answer<Option<String>> {
        ask(|| {
            self.helper.cross_reference(&object, Service::KeyOf { id }).map(|answer| answer.text)
        })
    }

    fn get_native_id(&mut self, object: String, key: String) -> Answer<Option<String>> {
        ask(|| {
            self.helper.cross_reference(&object, Service::IdOf { key }).map(|answer| answer.text)
        })
    }

    fn delete_xref(&mut self, object: String, key: String) -> Answer<()> {
        ask(|| self.helper.cross_reference(&object, Service::Delete { key }).map(drop))
    }

    fn delete_by_object(&mut self, object: String) -> Answer<()> {
        ask(|| self.helper.cross_reference(&object, Service::DeleteAll).map(drop))
    }

    fn close_latch(&mut self, object: String, key: String) -> Answer<()> {
        ask(|| self.helper.cross_reference(&object, Service::CloseLatch { key }).map(drop))
    }

    fn open_latch(&mut self, object: String, key: String) -> Answer<()> {
        ask(|| self.helper.cross_reference(&object, Service::OpenLatch { key }).map(drop))
    }

    fn is_latch_closed(&mut self, object: String, key: String) -> Answer<bool> {
        ask(|| {
            self.helper
                .cross_reference(&object, Service::IsLatchClosed { key })
                .map(|answer| answer.closed)
        })
    }

    fn log(&mut self, level: helper_api::Level, message: String) -> Result<()> {
        self.output.log(level, &message)
    }

    fn progress(&mut self, done: u64, total: Option<u64>) -> Result<()> {
        self.helper.progress(done, total);
        Ok(())
    }
}
