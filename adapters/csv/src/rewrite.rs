//! Replaces a file by a copy with some rows edited. All other bytes are copied unread.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Write};
use std::rc::Rc;

use esa_sdk::Error;
use esa_sdk::folder::Replacement;

use crate::block::Block;
use crate::budget::Budget;
use crate::folder::CsvFile;
use crate::source::{BLOCK, Digest};
use crate::survey::Survey;
use crate::trouble::{Outcome, Trouble};

pub enum Edit {
    Keep,
    Remove,
    /// By the text that the editor wrote.
    Replace,
}

/// Decides what a rewrite changes. It writes rows without their line ends.
pub trait Editor {
    /// Sees each row of the chosen segments, in the file's order.
    fn edit(
        &mut self,
        survey: &Survey,
        block: &Block,
        index: usize,
        out: &mut String,
    ) -> Outcome<Edit>;

    /// Writes the next new row, and answers whether there was one.
    fn append(&mut self, survey: &Survey, out: &mut String) -> Outcome<bool>;
}

/// Says why a file may not be written, if so, before any work is spent on it.
pub fn forbidden(file: &CsvFile) -> Option<String> {
    let error = OpenOptions::new().write(true).open(file.path()).err()?;
    is_denial(&error).then(|| read_only(file))
}

fn is_denial(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

fn read_only(file: &CsvFile) -> String {
    format!(
        "{} cannot be written. Either the file or its folder is read-only, or its grant lacks \
         allow.dir.write = true",
        file.name
    )
}

pub struct Rewrite<E> {
    pub survey: Rc<Survey>,
    pub editor: E,
    /// The segments that are still to be edited, last first.
    segments: Vec<usize>,
    has_appended: bool,
    /// Of the old bytes that have been copied or replaced.
    passed: Digest,
    /// Of the old file, read again once the copy is durable.
    last_look: Option<Digest>,
    draft: Draft,
}

impl<E: Editor> Rewrite<E> {
    pub fn start(survey: Rc<Survey>, editor: E, mut segments: Vec<usize>) -> Outcome<Self> {
        let file = &survey.source.file;
        let out = Replacement::new(file.path()).map_err(|error| match is_denial(&error) {
            true => Trouble::invalid(read_only(file)),
            false => file.failed("write")(error),
        })?;
        segments.sort_unstable_by(|one, other| other.cmp(one));
        segments.dedup();
        let draft = Draft { survey: survey.clone(), out: Some(out), ends_line: true };
        let (passed, last_look) = (Digest::default(), None);
        Ok(Rewrite { survey, editor, segments, has_appended: false, passed, last_look, draft })
    }

    /// Goes on, and answers whether the file has been replaced.
    pub fn advance(&mut self, budget: &mut Budget) -> Outcome<bool> {
        let survey = self.survey.clone();
        let source = &survey.source;
        if self.last_look.is_none() {
            if !self.copy(budget)? {
                return Ok(false);
            }
            if self.passed.value() != survey.hash() {
                return Err(Trouble::Changed);
            }
            self.draft.with_file(Replacement::sync)?;
        }
        let last_look = self.last_look.get_or_insert_default();
        match last_look.advance(source, budget)? {
            None => return Ok(false),
            Some(hash) if hash != survey.hash() => return Err(Trouble::Changed),
            Some(_) => source.check_stamp()?,
        }
        match self.draft.out.take().map_or(Ok(()), Replacement::commit) {
            // Another rewrite of this file has started, and has removed this one's draft.
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Trouble::Changed),
            renamed => renamed.map(|()| true).map_err(source.file.failed("replace")),
        }
    }

    fn copy(&mut self, budget: &mut Budget) -> Outcome<bool> {
        let survey = self.survey.clone();
        let (mut buffer, mut text) = (Vec::new(), String::new());
        while !budget.is_spent() {
            let stop =
                if self.has_appended { survey.source.stamp.size } else { survey.end_of_rows() };
            if self.passed.length < stop {
                self.copy_block(stop, &mut buffer, budget)?;
            } else if self.has_appended {
                return Ok(true);
            } else {
                text.clear();
                self.has_appended = !self.editor.append(&survey, &mut text)?;
                if !self.has_appended {
                    self.draft.append(&mut text)?;
                    budget.spelled(&text, survey.layout.names.len());
                }
            }
        }
        Ok(false)
    }

    /// Copies the next bytes before `stop`, and edits the segments that start among them.
    fn copy_block(&mut self, stop: u64, buffer: &mut Vec<u8>, budget: &mut Budget) -> Outcome<()> {
        let Rewrite { survey, editor, segments, passed, draft, .. } = self;
        let (all, start) = (&survey.found.segments, passed.length);
        let end = stop.min(start + BLOCK as u64);
        let chosen =
            segments.split_off(segments.partition_point(|&at| all[at].span().start >= end));
        let end = chosen.first().map_or(end, |&last| end.max(all[last].span().end));
        buffer.resize((end - start) as usize, 0);
        survey.source.read_at(start, buffer)?;
        passed.add(buffer);
        budget.hashed(buffer.len());

        let (mut done, mut text) = (0, String::new());
        for &segment in chosen.iter().rev() {
            let block = survey.parse(&all[segment], start, buffer)?;
            budget.parsed(&block);
            for (index, row) in block.rows.list.iter().enumerate() {
                text.clear();
                match editor.edit(survey, &block, index, &mut text)? {
                    Edit::Keep => continue,
                    Edit::Remove => {}
                    Edit::Replace => text.push_str(block.line_end(row)),
                }
                draft.write(&buffer[done..(block.place(index).offset - start) as usize])?;
                draft.write_text(&text)?;
                budget.spelled(&text, row.width());
                done = (block.place(index + 1).offset - start) as usize;
            }
        }
        draft.write(&buffer[done..])
    }
}

/// The new file.
struct Draft {
    survey: Rc<Survey>,
    /// Until it takes the old one's place.
    out: Option<Replacement>,
    ends_line: bool,
}

impl Draft {
    fn with_file(&mut self, act: impl FnOnce(&mut Replacement) -> io::Result<()>) -> Outcome<()> {
        self.out.as_mut().map_or(Ok(()), act).map_err(self.survey.source.file.failed("write"))
    }

    fn write(&mut self, bytes: &[u8]) -> Outcome<()> {
        if !bytes.is_empty() {
            self.ends_line = self.survey.layout.format.charset.ends_line(bytes);
        }
        self.with_file(|out| out.write_all(bytes))
    }

    fn write_text(&mut self, text: &str) -> Outcome<()> {
        let (file, charset) = (&self.survey.source.file, self.survey.layout.format.charset);
        // Each value was tried when it came, but the file may have been saved otherwise since.
        let bytes = charset.encode(text).ok_or_else(|| {
            Error::record(format_args!(
                "{} is now {}, which lacks a character",
                file.name,
                charset.name()
            ))
        })?;
        self.write(&bytes)
    }

    /// Adds a row. A file that had no line end behind its last row gets none.
    fn append(&mut self, row: &mut String) -> Outcome<()> {
        let line_end = &self.survey.layout.habit.line_end;
        row.insert_str(if self.ends_line { row.len() } else { 0 }, line_end);
        self.write_text(row)
    }
}
