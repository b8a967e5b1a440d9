//! Cross-references and latches. A cross-reference ties an application's ID for a thing to the thing's
//! canonical key, and a latch marks that key as not to be sent to that application.
//!
//! Where the application is a system and the object one of its synced tables, a cross-reference is a
//! link and the canonical key is the row's.

use anyhow::Result;

/// The longest name, key or ID, in bytes.
pub const LONGEST: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    /// Without a key, the ID's key if it has one, and otherwise a new one. Answers with the key.
    Create {
        id: String,
        key: Option<String>,
    },
    Insert {
        id: String,
        key: String,
    },
    KeyOf {
        id: String,
    },
    IdOf {
        key: String,
    },
    Delete {
        key: String,
    },
    DeleteAll,
    CloseLatch {
        key: String,
    },
    OpenLatch {
        key: String,
    },
    IsLatchClosed {
        key: String,
    },
}

impl Service {
    pub fn writes(&self) -> bool {
        !matches!(
            self,
            Service::KeyOf { .. } | Service::IdOf { .. } | Service::IsLatchClosed { .. }
        )
    }

    pub fn arguments(&self) -> Vec<&str> {
        match self {
            Service::Create { id, key: Some(key) } | Service::Insert { id, key } => vec![id, key],
            Service::Create { id, key: None } | Service::KeyOf { id } => vec![id],
            Service::IdOf { key }
            | Service::Delete { key }
            | Service::CloseLatch { key }
            | Service::OpenLatch { key }
            | Service::IsLatchClosed { key } => vec![key],
            Service::DeleteAll => Vec::new(),
        }
    }
}

/// Each service fills in what it has to say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// The key or ID that was asked for; none on a miss.
    pub text: Option<String>,
    pub deleted: u64,
    pub closed: bool,
}

/// A request that cannot be granted as it stands. It names nothing but what was asked about.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Declined(pub String);

pub trait References: Send + Sync {
    fn serve(&self, application: &str, object: &str, service: &Service) -> Result<Answer>;

    /// Whether the cross-references are a mapping's links.
    fn is_mapped(&self, application: &str, object: &str) -> Result<bool>;

    /// The greatest value of a column that is from 1 to 18 digits, as an integer or as text. None if
    /// there is none, or no such column.
    fn highest_number(&self, table: &str, column: &str) -> Result<Option<i64>>;

    /// The applications that have cross-references for an object.
    fn applications(&self, object: &str) -> Result<Vec<String>>;
}
