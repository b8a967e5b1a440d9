//! `esa xref` and `esa latch`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::reference::Service;
use esa_ops::project::Project;
use esa_ops::references::{self, Reply};

use crate::progress::Progress;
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
            let roster = Project::load(&global.config)?.roster(Access::AsGranted)?;
            return Ok(show(
                global,
                references::delete_object(&roster, &Progress::new(), &object)?,
            ));
        }
    };
    serve(global, &place, &service)
}

pub fn latch(global: &Global, command: Latch) -> Result<Exit> {
    let (place, service) = match command {
        Latch::Close(Keyed { place, key }) => (place, Service::CloseLatch { key }),
        Latch::Open(Keyed { place, key }) => (place, Service::OpenLatch { key }),
        Latch::Test(Keyed { place, key }) => (place, Service::IsLatchClosed { key }),
    };
    serve(global, &place, &service)
}

fn serve(global: &Global, place: &Place, service: &Service) -> Result<Exit> {
    let access = if service.writes() { Access::AsGranted } else { Access::ReadOnly };
    let roster = Project::load(&global.config)?.roster(access)?;
    let place = (&*place.application, &*place.object);
    Ok(show(global, references::serve(&roster, &Progress::new(), place, service)?))
}

fn show(global: &Global, reply: Reply) -> Exit {
    match reply {
        _ if global.json => output::json(&reply),
        Reply::Key(None) | Reply::Id(None) => {}
        Reply::Key(Some(text)) | Reply::Id(Some(text)) => output::say(&output::inline(&text)),
        Reply::Deleted(deleted) => {
            output::say(&format!("Deleted {}.", output::count(deleted, "cross-reference")));
        }
        Reply::Closed(closed) => output::say(if closed { "closed" } else { "open" }),
    }
    Exit::Ok
}
