//! Checks what a guest returns, and converts it to the host's types.
//!
//! A wrong shape stops the instance. A value that is merely misspelt, such as a date, is left to
//! the sync core, where it fails one record.

pub(crate) mod items;
pub(crate) mod metadata;
#[cfg(test)]
mod oracle;
pub(crate) mod page;
pub(crate) mod record;
#[cfg(test)]
mod tests;

use std::time::Duration;

use esa_model::adapter::{Call, CallError};
use esa_model::page::Malformed;
use esa_model::record::Record;

use crate::text;
use crate::wit::types::{Error, ExternalRecord};
use record::{Checked, message};

const REPORT_LENGTH: usize = 1 << 20;

pub(crate) fn answer<W, T>(
    answer: Result<W, Error>,
    convert: impl FnOnce(W) -> Checked<T>,
) -> Checked<Call<T>> {
    match answer {
        Ok(value) => convert(value).map(Ok),
        Err(refusal) => error(refusal).map(Err),
    }
}

/// The answer to `read-many` for so many IDs.
pub(crate) fn many(
    answers: Vec<Result<ExternalRecord, Error>>,
    asked: usize,
) -> Checked<Vec<Call<Record>>> {
    if answers.len() > asked || (answers.is_empty() && asked > 0) {
        return Err(Malformed(format!("{} answers for {asked} IDs", answers.len())));
    }
    answers.into_iter().map(|one| answer(one, record::external)).collect()
}

pub(crate) fn report(report: Option<String>) -> Checked<Option<String>> {
    Ok(report.map(|report| text::excerpt(&report, REPORT_LENGTH)))
}

fn error(error: Error) -> Checked<CallError> {
    let millis = |count: u32| Duration::from_millis(count.into());
    Ok(match error {
        Error::RecordFailed(problem) => CallError::RecordFailed(record::problem(problem)),
        Error::NotFound => CallError::NotFound,
        Error::OptimisticLockFailure => CallError::OptimisticLockFailure,
        Error::Delayed(delay) => CallError::Delayed {
            token: record::token("a delay's token", delay.token)?,
            after: millis(delay.after_ms),
        },
        Error::TryAgain(retry) => CallError::TryAgain {
            message: message(&retry.message),
            after: retry.after_ms.map(millis),
        },
        Error::OutcomeUnknown(why) => CallError::OutcomeUnknown(message(&why)),
        Error::CheckpointExpired => CallError::CheckpointExpired,
        Error::AuthenticationFailed(why) => CallError::AuthenticationFailed(message(&why)),
        Error::ConfigurationInvalid(why) => CallError::ConfigurationInvalid(message(&why)),
        Error::Unsupported => CallError::Unsupported,
        Error::Fatal(why) => CallError::Fatal(message(&why)),
    })
}
