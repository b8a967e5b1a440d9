//! How a check ends, and the words for what an adapter answered.

use std::fmt::Display;

use esa_model::adapter::{Call, CallError};

/// Why a check did not pass.
#[derive(Clone, Debug)]
pub enum Halt {
    Failed { expected: String, came: String },
    Skipped(String),
}

pub type Outcome<T = ()> = Result<T, Halt>;

pub fn failed(expected: impl Display, came: impl Display) -> Halt {
    Halt::Failed { expected: expected.to_string(), came: came.to_string() }
}

pub fn skipped(reason: impl Display) -> Halt {
    Halt::Skipped(reason.to_string())
}

/// `require!(condition, "what was expected", "what came")`, where both texts are format strings and
/// further arguments go to the second.
macro_rules! require {
    ($holds:expr, $expected:literal, $($came:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::contract::outcome::failed(format!($expected), format!($($came)+)));
        }
    };
}
pub(super) use require;

/// An error under its WIT name, which is what an author knows it by.
pub fn describe(error: &CallError) -> String {
    let case = match error {
        CallError::RecordFailed(_) => "record-failed",
        CallError::NotFound => "not-found",
        CallError::OptimisticLockFailure => "optimistic-lock-failure",
        CallError::Delayed { .. } => "delayed",
        CallError::TryAgain { .. } => "try-again",
        CallError::OutcomeUnknown(_) => "outcome-unknown",
        CallError::CheckpointExpired => "checkpoint-expired",
        CallError::AuthenticationFailed(_) => "authentication-failed",
        CallError::ConfigurationInvalid(_) => "configuration-invalid",
        CallError::Unsupported => "unsupported",
        CallError::Fatal(_) => "fatal",
        CallError::Stopped(why) => return format!("the instance was stopped: {why}"),
    };
    format!("`{case}`: {error}")
}

pub trait Answer<T> {
    /// Fails the check unless `method` gave a result.
    fn of(self, method: &str) -> Outcome<T>;
    /// The same for a method that may answer `unsupported`, which counts as nothing.
    fn of_optional(self, method: &str) -> Outcome<T>
    where
        T: Default;
    /// What came, where a particular error was expected.
    fn shown(&self) -> String;
}

impl<T> Answer<T> for Call<T> {
    fn of(self, method: &str) -> Outcome<T> {
        self.map_err(|error| failed(format!("`{method}` succeeds"), describe(&error)))
    }

    fn of_optional(self, method: &str) -> Outcome<T>
    where
        T: Default,
    {
        match self {
            Err(CallError::Unsupported) => Ok(T::default()),
            answer => answer.of(method),
        }
    }

    fn shown(&self) -> String {
        self.as_ref().map_or_else(describe, |_| "success".to_owned())
    }
}

/// A few of many IDs or names.
pub fn some_of(all: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 5;
    let mut all = all.into_iter();
    let first: Vec<_> = all.by_ref().take(SHOWN).map(|one| format!("`{}`", one.as_ref())).collect();
    match all.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
