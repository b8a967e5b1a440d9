//! Ways to make the interface's typed errors.

use std::fmt::Display;
use std::time::Duration;

use crate::bindings::types::{Delay, Retry};
use crate::{Error, Problem};

/// What an adapter's methods return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

fn millis(wait: Duration) -> u32 {
    u32::try_from(wait.as_millis()).unwrap_or(u32::MAX)
}

impl Error {
    /// This record failed, and nothing was written.
    pub fn record(message: impl Display) -> Self {
        Problem::new(message).into()
    }

    /// This record failed because of one field, and nothing was written.
    pub fn field(field: &str, message: impl Display) -> Self {
        Problem::in_field(field, message).into()
    }

    /// A parameter or grant is wrong. Say which, and how to mend it.
    pub fn configuration(message: impl Display) -> Self {
        Error::ConfigurationInvalid(message.to_string())
    }

    /// The run cannot go on.
    pub fn fatal(message: impl Display) -> Self {
        Error::Fatal(message.to_string())
    }

    /// The host should repeat the call, after the wait that the system asked for if it did.
    pub fn try_again(message: impl Display, after: Option<Duration>) -> Self {
        Error::TryAgain(Retry { message: message.to_string(), after_ms: after.map(millis) })
    }

    /// The write is not done yet. [`Batch`](crate::Batch) keeps the tokens for you.
    pub fn delayed(token: impl Into<String>, after: Duration) -> Self {
        Error::Delayed(Delay { token: token.into(), after_ms: millis(after) })
    }
}

impl Problem {
    /// A fault of the whole record.
    pub fn new(message: impl Display) -> Self {
        Problem { field: None, message: message.to_string() }
    }

    /// A fault of one field.
    pub fn in_field(field: &str, message: impl Display) -> Self {
        Problem { field: Some(field.to_owned()), message: message.to_string() }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Error::RecordFailed(problem)
    }
}

// Always fatal: a missing file does not prove that a record is gone, and a failed write may be half done.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Error::fatal(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Error::fatal(error)
    }
}

/// Turns any failure into [`Error::Fatal`], naming what was being done.
pub trait Context<T> {
    /// The message reads `{operation}: {cause}`.
    fn context(self, operation: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, operation: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Fatal(format!("{operation}: {cause}")))
    }
}
