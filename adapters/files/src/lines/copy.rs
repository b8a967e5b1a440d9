//! Copies a file of lines with some rows edited. All other bytes are copied unread.

use std::io::Write;

use esa_sdk::folder::Replacement;

use super::Syntax;
use crate::{BLOCK, Budget, Digest, Edit, Editor, Outcome, RowKind, Survey, Trouble};

pub struct Copier {
    /// The segments that are still to be edited, last first.
    segments: Vec<usize>,
    has_appended: bool,
    /// Of the old bytes that have been copied or replaced.
    passed: Digest,
    /// Until it is whole.
    out: Option<Replacement>,
    ends_line: bool,
}

impl Copier {
    pub(super) fn new(mut segments: Vec<usize>, out: Replacement) -> Copier {
        segments.sort_unstable_by(|one, other| other.cmp(one));
        segments.dedup();
        let passed = Digest::default();
        Copier { segments, has_appended: false, passed, out: Some(out), ends_line: true }
    }

    pub(super) fn advance<F: Syntax>(
        &mut self,
        survey: &Survey<F>,
        editor: &mut dyn Editor,
        budget: &mut Budget,
    ) -> Outcome<Option<Replacement>> {
        let format = &survey.format;
        // New rows go behind the last one that is not blank.
        let last = survey.found.segments.last();
        let end_of_rows = last.map_or(format.head().0.length, |last| last.span.end());
        let (mut buffer, mut text) = (Vec::new(), String::new());
        while !budget.is_spent() {
            let stop = if self.has_appended { survey.source.stamp.size } else { end_of_rows };
            if self.passed.length < stop {
                self.copy_block(survey, editor, stop, &mut buffer, budget)?;
            } else if self.has_appended {
                let is_same = self.passed.value() == survey.hash();
                return if is_same { Ok(self.out.take()) } else { Err(Trouble::Changed) };
            } else if let Some(cells) = editor.append()? {
                text.clear();
                let version = format.write_new(&mut text, &cells);
                budget.spelled(&text, cells.len());
                editor.written(version);
                // A file that had no line end behind its last row gets none.
                text.insert_str(if self.ends_line { text.len() } else { 0 }, format.line_end());
                self.write(survey, &format.encode(&survey.source.file, &text)?)?;
            } else {
                self.has_appended = true;
            }
        }
        Ok(None)
    }

    /// Copies the next bytes before `stop`, and edits the segments that start among them.
    fn copy_block<F: Syntax>(
        &mut self,
        survey: &Survey<F>,
        editor: &mut dyn Editor,
        stop: u64,
        buffer: &mut Vec<u8>,
        budget: &mut Budget,
    ) -> Outcome<()> {
        let (format, all, start) = (&survey.format, &survey.found.segments, self.passed.length);
        let end = stop.min(start + BLOCK as u64);
        let later = self.segments.partition_point(|&at| all[at].span.start.offset >= end);
        let chosen = self.segments.split_off(later);
        let end = chosen.first().map_or(end, |&last| end.max(all[last].span.end()));
        buffer.resize((end - start) as usize, 0);
        survey.source.read_at(start, buffer)?;
        self.passed.add(buffer);
        budget.hashed(buffer.len());

        let (mut done, mut text) = (0, String::new());
        for &segment in chosen.iter().rev() {
            let block = all[segment].span.parse(survey, start, buffer, budget)?;
            for index in 0..F::count(&block) {
                text.clear();
                let is_keyless = matches!(format.kind(&block, index), RowKind::Keyless);
                match editor.edit(F::line(&block, index), is_keyless)? {
                    Edit::Keep => continue,
                    Edit::Remove => {}
                    Edit::Set(cells) => {
                        let version = format.write_edited(&mut text, &block, index, &cells);
                        budget.spelled(&text, cells.len());
                        editor.written(version);
                    }
                }
                let offset = |index| (F::place(&block, index).offset - start) as usize;
                self.write(survey, &buffer[done..offset(index)])?;
                self.write(survey, &format.encode(&survey.source.file, &text)?)?;
                done = offset(index + 1);
            }
        }
        self.write(survey, &buffer[done..])
    }

    fn write<F: Syntax>(&mut self, survey: &Survey<F>, bytes: &[u8]) -> Outcome<()> {
        if !bytes.is_empty() {
            self.ends_line = survey.format.ends_line(bytes);
        }
        let written = self.out.as_mut().map_or(Ok(()), |out| out.write_all(bytes));
        written.map_err(survey.source.file.failed("write"))
    }
}
