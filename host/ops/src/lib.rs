//! What can be done to a project, with results that serialise. The command line, the API and the
//! scheduler all come through here. Nothing here prints, or knows who asked.

pub mod adding;
pub mod attention;
pub mod changes;
pub mod project;
pub mod records;
pub mod references;
pub mod requests;
pub mod running;
pub mod runs;
pub mod status;
pub mod words;

/// An operation names a system, a pool or a run that does not exist.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Missing(pub String);
