//! Replaces a file by an edited copy, unless someone saved it meanwhile.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use esa_sdk::folder::Replacement;

use crate::{Budget, Digest, File, Format, Outcome, Storage, Survey, Trouble};

/// For each column the cell to set, if any.
pub type Cells<'a> = Vec<Option<&'a str>>;

pub enum Edit<'a> {
    Keep,
    Remove,
    Set(Cells<'a>),
}

/// Decides what a rewrite changes.
pub trait Editor {
    /// The survey's segments that hold the rows to change.
    fn segments(&self) -> Vec<usize>;

    /// The lines that will be removed, in order.
    fn removals(&self) -> Vec<u64> {
        Vec::new()
    }

    /// How many rows will be added.
    fn additions(&self) -> usize {
        0
    }

    /// Whether all that it does is to fill in the last column of the key.
    fn only_gives_keys(&self) -> bool {
        false
    }

    /// Sees each row of those segments, in the file's order.
    fn edit(&mut self, line: u64, is_keyless: bool) -> Outcome<Edit<'_>>;

    /// The next new row, once all others have been seen.
    fn append(&mut self) -> Outcome<Option<Cells<'_>>> {
        Ok(None)
    }

    /// Hears the version of the row that it last gave cells for.
    fn written(&mut self, _version: u64) {}
}

/// Fails if a file may not be written, before any work is spent on it.
pub fn check_permitted(file: &File) -> Outcome<()> {
    match OpenOptions::new().write(true).open(file.path()) {
        Err(error) if is_denial(&error) => Err(read_only(file)),
        _ => Ok(()),
    }
}

fn is_denial(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

fn read_only(file: &File) -> Trouble {
    Trouble::invalid(format!(
        "{} cannot be written. Either the file or its folder is read-only, or its grant lacks \
         allow.dir.write = true",
        file.name
    ))
}

pub struct Rewrite<F: Format, E> {
    survey: Rc<Survey<F>>,
    pub editor: E,
    copier: <F::Storage as Storage<F>>::Copier,
    /// The whole and durable copy, and the hash of the old file as it is read once more.
    last_look: Option<(Replacement, Digest)>,
}

impl<F: Format, E: Editor> Rewrite<F, E> {
    pub fn start(survey: Rc<Survey<F>>, editor: E) -> Outcome<Self> {
        let file = &survey.source.file;
        F::check_writable(file)?;
        let out = Replacement::new(file.path()).map_err(|error| match is_denial(&error) {
            true => read_only(file),
            false => file.failed("write")(error),
        })?;
        let copier = F::Storage::copier(&survey, &editor, out)?;
        Ok(Rewrite { survey, editor, copier, last_look: None })
    }

    /// Goes on, and answers whether the file has been replaced.
    pub fn advance(&mut self, budget: &mut Budget) -> Outcome<bool> {
        let Rewrite { survey, editor, copier, last_look } = self;
        let source = &survey.source;
        let (out, mut digest) = match last_look.take() {
            Some(begun) => begun,
            None => {
                let copied = F::Storage::copy(copier, survey, editor, budget);
                let Some(mut out) = copied.map_err(|trouble| source.explain(trouble))? else {
                    return Ok(false);
                };
                out.sync().map_err(source.file.failed("write"))?;
                (out, Digest::default())
            }
        };
        let Some(hash) = digest.advance(source, budget)? else {
            *last_look = Some((out, digest));
            return Ok(false);
        };
        if hash != survey.hash() {
            return Err(Trouble::Changed);
        }
        F::check_writable(&source.file)?;
        source.check_stamp()?;
        match out.commit() {
            // Another rewrite of this file has started, and has removed this one's draft.
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Trouble::Changed),
            renamed => renamed.map(|()| true).map_err(source.file.failed("replace")),
        }
    }
}
