//! Gives keys to the rows that lack one, and remembers the highest key so that none is used twice.

use std::rc::Rc;

use esa_sdk::{Result, helper};

use crate::key::Keys;
use crate::{Edit, Editor, File, Format, Outcome, Survey};

fn state_key(file: &File) -> String {
    format!("highest-key/{}", file.structure)
}

fn remembered(file: &File) -> u64 {
    let bytes = helper::state(&state_key(file)).and_then(|bytes| bytes.try_into().ok());
    bytes.map_or(0, u64::from_le_bytes)
}

pub fn remember(file: &File, keys: &Keys) -> Result<()> {
    if keys.highest <= remembered(file) {
        return Ok(());
    }
    helper::set_state(&state_key(file), keys.highest.to_le_bytes())
}

/// The keys that a file has or has had, and those of the table that it is synced with.
pub fn known_keys(survey: &Survey<impl Format>) -> Result<Keys> {
    let (file, columns) = (&survey.source.file, survey.format.columns());
    let keys = survey.found.keys.above(remembered(file));
    let first = helper::reserve_numbers(
        &file.structure,
        &columns.names[columns.last_key()],
        keys.highest as i64 + 1,
    )?;
    Ok(keys.above(first as u64 - 1))
}

/// Hands out keys. They follow from the file's content, so a dry run shows those of the real one.
pub struct Keying {
    keys: Keys,
    seed: u128,
}

impl Keying {
    pub fn new(survey: &Survey<impl Format>) -> Result<Keying> {
        Ok(Keying { keys: known_keys(survey)?, seed: survey.hash() })
    }

    pub fn next_key(&mut self) -> String {
        self.keys.next(self.seed)
    }
}

/// Writes those keys into their rows.
pub struct KeyWriter<F: Format> {
    survey: Rc<Survey<F>>,
    keying: Keying,
    cell: String,
}

impl<F: Format> KeyWriter<F> {
    pub fn new(survey: Rc<Survey<F>>, keying: Keying) -> Self {
        KeyWriter { survey, keying, cell: String::new() }
    }
}

impl<F: Format> Editor for KeyWriter<F> {
    fn segments(&self) -> Vec<usize> {
        let segments = self.survey.found.segments.iter().enumerate();
        segments.filter(|(_, segment)| segment.has_keyless).map(|(at, _)| at).collect()
    }

    fn only_gives_keys(&self) -> bool {
        true
    }

    fn edit(&mut self, _line: u64, is_keyless: bool) -> Outcome<Edit<'_>> {
        if !is_keyless {
            return Ok(Edit::Keep);
        }
        let format = &self.survey.format;
        let column = format.columns().last_key();
        let key = format.spelled(column, &self.keying.next_key());
        self.cell = format.cell(column, &key)?.into_owned();
        let mut cells = vec![None; format.columns().names.len()];
        cells[column] = Some(self.cell.as_str());
        Ok(Edit::Set(cells))
    }
}
