//! Cross-references and latches.

use anyhow::Result;
use esa_model::reference::{Answer, Declined, Service};
use esa_model::store::Store;
use esa_sync::Observer;
use serde::Serialize;

use crate::project::usage;

/// What a service has to say.
#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    /// The canonical key, or null on a miss.
    Key(Option<String>),
    /// The application's ID, or null on a miss.
    Id(Option<String>),
    /// How many cross-references went.
    Deleted(u64),
    Closed(bool),
}

pub fn serve(
    store: &dyn Store,
    observer: &dyn Observer,
    (application, object): (&str, &str),
    service: &Service,
) -> Result<Reply> {
    // A run that is under way has planned without this.
    let changes_mapping = service.writes() && store.references().is_mapped(application, object)?;
    let _lease = changes_mapping
        .then(|| store.lease(application, &|| observer.waiting(application)))
        .transpose()?;
    let Answer { text, deleted, closed } = (store.references().serve(application, object, service))
        .map_err(|error| if error.is::<Declined>() { usage(error.to_string()) } else { error })?;
    Ok(match service {
        Service::Create { .. } | Service::Insert { .. } | Service::KeyOf { .. } => Reply::Key(text),
        Service::IdOf { .. } => Reply::Id(text),
        Service::Delete { .. } | Service::DeleteAll => Reply::Deleted(deleted),
        Service::CloseLatch { .. } | Service::OpenLatch { .. } | Service::IsLatchClosed { .. } => {
            Reply::Closed(closed)
        }
    })
}

/// Deletes every application's cross-references for an object.
pub fn delete_object(store: &dyn Store, observer: &dyn Observer, object: &str) -> Result<Reply> {
    let mut all = 0;
    for application in store.references().applications(object)? {
        let reply = serve(store, observer, (&application, object), &Service::DeleteAll)?;
        if let Reply::Deleted(deleted) = reply {
            all += deleted;
        }
    }
    Ok(Reply::Deleted(all))
}
