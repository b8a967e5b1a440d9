//! Cross-references and latches.

use anyhow::Result;
use esa_model::reference::{Answer, Declined, Service};
use esa_store::roster::Roster;
use esa_sync::Observer;
use serde::Serialize;

use crate::attention::wake;
use crate::project::usage;

/// What a service has to say.
#[derive(Debug, Serialize, utoipa::ToSchema)]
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
    roster: &Roster,
    observer: &dyn Observer,
    (application, object): (&str, &str),
    service: &Service,
) -> Result<Reply> {
    // A run that is under way has planned without this.
    let changes_mapping = service.writes() && roster.references().is_mapped(application, object)?;
    let _lease = changes_mapping
        .then(|| roster.lease(application, &|| observer.waiting(application)))
        .transpose()?;
    let Answer { text, deleted, closed } =
        (roster.references().serve(application, object, service)).map_err(|error| {
            if error.is::<Declined>() { usage(error.to_string()) } else { error }
        })?;
    if changes_mapping && !matches!(service, Service::CloseLatch { .. }) {
        wake(roster, application, object)?;
    }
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
pub fn delete_object(roster: &Roster, observer: &dyn Observer, object: &str) -> Result<Reply> {
    let mut all = 0;
    for application in roster.references().applications(object)? {
        let reply = serve(roster, observer, (&application, object), &Service::DeleteAll)?;
        if let Reply::Deleted(deleted) = reply {
            all += deleted;
        }
    }
    Ok(Reply::Deleted(all))
}
