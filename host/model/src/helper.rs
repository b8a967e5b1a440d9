//! What the sync core offers an adapter. `wit/helper-api.wit` documents each method; the sandbox
//! handles `log` itself, with the guest's other output.

use crate::metadata::ParameterValue;
use crate::reference::{Answer, Service};
use crate::term::Term;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HelperError {
    #[error("the structure is not mapped for this system")]
    NotMapped,
    #[error("{0}")]
    QuotaExceeded(String),
    #[error("{0}")]
    Failed(String),
}

pub type Help<T> = Result<T, HelperError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdOrder {
    Text,
    Integer,
}

/// Made for one system, so that no call can name another.
pub trait HelperApi: Send + Sync {
    fn get_parameter(&self, name: &str) -> Vec<ParameterValue>;
    fn start_sync(&self);
    fn detect_deleted(&self, structure: &str, order: IdOrder) -> Help<()>;
    fn track_deleted(&self, structure: &str, ids: Vec<String>) -> Help<()>;
    fn notice_changed(&self, structure: &str, ids: Vec<String>) -> Help<()>;
    fn known_ids(&self, structure: &str, after: Option<&str>, limit: u32) -> Help<Vec<String>>;
    fn reserve_numbers(&self, structure: &str, field: &str, from: i64) -> Help<i64>;
    fn get_state(&self, key: &str) -> Option<Vec<u8>>;
    fn set_state(&self, key: String, value: Option<Vec<u8>>) -> Help<()>;
    /// All nine cross-reference and latch services.
    fn cross_reference(&self, object: &str, service: Service) -> Help<Answer>;
    fn progress(&self, done: u64, total: Option<u64>);

    /// Not for the adapter: once this lapses, the sandbox lets it do nothing more.
    fn term(&self) -> Term {
        Term::default()
    }
}
