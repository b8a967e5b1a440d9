//! Answers a batch by asking about one item at a time.

use crate::{Error, Problem, Result};

/// One result for each item, unless the whole call fails.
pub(crate) type Answers<T> = Result<Vec<Result<T, String>>>;

pub(crate) fn each<I, T>(items: Vec<I>, mut ask: impl FnMut(I) -> Result<T>) -> Answers<T> {
    let answer = |item| match ask(item) {
        Ok(answer) => Ok(Ok(answer)),
        Err(Error::RecordFailed(Problem { field, message })) => Ok(Err(match field {
            Some(field) => format!("`{field}`: {message}"),
            None => message,
        })),
        Err(error) => Err(error),
    };
    items.into_iter().map(answer).collect()
}
