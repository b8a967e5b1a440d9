//! `esa xref` and `esa latch`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::reference::{Answer, Declined, Service};
use esa_model::store::Store;
use esa_sync::Observer;
use serde_json::json;

use crate::progress::Progress;
use crate::project::{Project, usage};
use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Place {
    /// A system, or any other application
    application: String,
    /// A table, or any other kind of thing
    object: String,
}

#[derive(clap::Args)]
pub struct Keyed {
    #[command(flatten)]
    place: Place,
    /// The canonical key: for a synced table, the row's primary key
    #[arg(allow_negative_numbers = true)]
    key: String,
}

#[derive(clap::Args)]
pub struct Identified {
    #[command(flatten)]
    place: Place,
    /// The application's own ID
    #[arg(allow_negative_numbers = true)]
    id: String,
}

#[derive(clap::Subcommand)]
pub enum Xref {
    /// Give an ID a canonical key, and print the key
    Create {
        #[command(flatten)]
        of: Identified,
        /// The key to use [default: a new one]
        #[arg(long)]
        key: Option<String>,
    },
    /// Tie an ID to a canonical key; for a synced table, pair a record with a row
    Insert {
        #[command(flatten)]
        of: Identified,
        /// The canonical key: for a synced table, the row's primary key
        #[arg(allow_negative_numbers = true)]
        key: String,
    },
    /// Print an ID's canonical key, or nothing
    Key(Identified),
    /// Print a canonical key's ID, or nothing
    Id(Keyed),
    /// Delete one cross-reference; rows and records stay
    Delete(Keyed),
    /// Delete every application's cross-references for an object
    DeleteObject { object: String },
}

#[derive(clap::Subcommand)]
pub enum Latch {
    /// Keep a row from being pushed to a system
    Close(Keyed),
    /// Let it be pushed again
    Open(Keyed),
    /// Print "closed" or "open"
    Test(Keyed),
}

pub fn xref(global: &Global, command: Xref) -> Result<Exit> {
    let (place, service) = match command {
        Xref::Create { of: Identified { place, id }, key } => (place, Service::Create { id, key }),
        Xref::Insert { of: Identified { place, id }, key } => (place, Service::Insert { id, key }),
        Xref::Key(Identified { place, id }) => (place, Service::KeyOf { id }),
        Xref::Id(Keyed { place, key }) => (place, Service::IdOf { key }),
        Xref::Delete(Keyed { place, key }) => (place, Service::Delete { key }),
        Xref::DeleteObject { object } => {
            let (store, mut all) = (open(global, &Service::DeleteAll)?, Answer::default());
            for application in store.references().applications(&object)? {
                let place = Place { application, object: object.clone() };
                all.deleted += serve(&*store, &place, &Service::DeleteAll)?.deleted;
            }
            return Ok(show(global, &Service::DeleteAll, all));
        }
    };
    Ok(show(global, &service, serve(&*open(global, &service)?, &place, &service)?))
}

pub fn latch(global: &Global, command: Latch) -> Result<Exit> {
    let (place, service) = match command {
        Latch::Close(Keyed { place, key }) => (place, Service::CloseLatch { key }),
        Latch::Open(Keyed { place, key }) => (place, Service::OpenLatch { key }),
        Latch::Test(Keyed { place, key }) => (place, Service::IsLatchClosed { key }),
    };
    Ok(show(global, &service, serve(&*open(global, &service)?, &place, &service)?))
}

fn open(global: &Global, service: &Service) -> Result<Box<dyn Store>> {
    Project::load(&global.config)?.store(if service.writes() {
        Access::AsGranted
    } else {
        Access::ReadOnly
    })
}

fn serve(
    store: &dyn Store,
    Place { application, object }: &Place,
    service: &Service,
) -> Result<Answer> {
    // A run that is under way has planned without this.
    let changes_mapping = service.writes() && store.references().is_mapped(application, object)?;
    let _lease = changes_mapping
        .then(|| store.lease(application, &|| Progress::new().waiting(application)))
        .transpose()?;
    let answer = store.references().serve(application, object, service);
    answer.map_err(|error| if error.is::<Declined>() { usage(error.to_string()) } else { error })
}

fn show(global: &Global, service: &Service, Answer { text, deleted, closed }: Answer) -> Exit {
    let (document, line) = match service {
        Service::Create { .. } | Service::Insert { .. } | Service::KeyOf { .. } => {
            (json!({"key": text}), text)
        }
        Service::IdOf { .. } => (json!({"id": text}), text),
        Service::Delete { .. } | Service::DeleteAll => (
            json!({"deleted": deleted}),
            Some(format!("Deleted {}.", output::count(deleted, "cross-reference"))),
        ),
        Service::CloseLatch { .. } | Service::OpenLatch { .. } | Service::IsLatchClosed { .. } => {
            (json!({"closed": closed}), Some(if closed { "closed" } else { "open" }.to_owned()))
        }
    };
    match (global.json, line) {
        (true, _) => output::json(&document),
        (false, Some(line)) => output::say(&output::inline(&line)),
        (false, None) => {}
    }
    Exit::Ok
}
