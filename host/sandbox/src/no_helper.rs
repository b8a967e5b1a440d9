//! HelperApi for hooks and processors, which have no system to act on.

use std::sync::Arc;

use esa_model::helper::{Help, HelperApi, HelperError, IdOrder};
use esa_model::metadata::ParameterValue;
use esa_model::reference::{Answer, Service};

struct NoHelper;

pub(crate) fn new() -> Arc<dyn HelperApi> {
    Arc::new(NoHelper)
}

impl HelperApi for NoHelper {
    fn get_parameter(&self, _: &str) -> Vec<ParameterValue> {
        Vec::new()
    }

    fn start_sync(&self) {}

    fn detect_deleted(&self, _: &str, _: IdOrder) -> Help<()> {
        Err(HelperError::NotMapped)
    }

    fn track_deleted(&self, _: &str, _: Vec<String>) -> Help<()> {
        Err(HelperError::NotMapped)
    }

    fn notice_changed(&self, _: &str, _: Vec<String>) -> Help<()> {
        Err(HelperError::NotMapped)
    }

    fn known_ids(&self, _: &str, _: Option<&str>, _: u32) -> Help<Vec<String>> {
        Err(HelperError::NotMapped)
    }

    fn reserve_numbers(&self, _: &str, _: &str, _: i64) -> Help<i64> {
        Err(HelperError::NotMapped)
    }

    fn get_state(&self, _: &str) -> Option<Vec<u8>> {
        None
    }

    fn set_state(&self, _: String, _: Option<Vec<u8>>) -> Help<()> {
        Err(HelperError::NotMapped)
    }

    fn cross_reference(&self, _: &str, _: Service) -> Help<Answer> {
        Err(HelperError::NotMapped)
    }

    fn progress(&self, _: u64, _: Option<u64>) {}
}
