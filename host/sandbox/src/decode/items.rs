//! Checks the answers of hooks and processors, of which there is one for each item.

use esa_model::convert::{self, Spelling};
use esa_model::hooks::Values;
use esa_model::page::Malformed;
use esa_model::record::Scalar;

use super::record::{self, Checked};
use crate::wit::types::ChildField;

/// An answer, or why its item fails.
type Answer<T> = Result<T, String>;

/// `check` is given each answer with its item's index.
pub(crate) fn answers<W, T>(
    all: Vec<Answer<W>>,
    asked: usize,
    check: impl Fn(usize, W) -> Checked<Answer<T>>,
) -> Checked<Vec<Answer<T>>> {
    if all.len() != asked {
        return Err(Malformed(format!("{} answers for {asked} items", all.len())));
    }
    let one = |(index, answer): (usize, Answer<W>)| match answer {
        Ok(given) => Ok(check(index, given)?.map_err(|why| record::message(&why))),
        Err(why) => Ok(Err(record::message(&why))),
    };
    all.into_iter().enumerate().map(one).collect()
}

pub(crate) fn as_given<T>(_: usize, given: T) -> Checked<Answer<T>> {
    Ok(Ok(given))
}

/// A value that is not what its type says, such as a date that no calendar has, fails its item.
pub(crate) fn well_formed(Scalar { kind, value }: Scalar) -> Answer<Scalar> {
    Ok(Scalar { kind, value: convert::read(value, kind, &Spelling::default())? })
}

pub(crate) fn columns(_: usize, given: Vec<ChildField>) -> Checked<Answer<Values>> {
    let column = |(name, scalar): (String, Scalar)| match well_formed(scalar) {
        Ok(scalar) => Ok((name, scalar)),
        Err(why) => Err(format!("`{name}`: {why}")),
    };
    Ok(record::children(vec![given])?.into_iter().flatten().map(column).collect())
}
