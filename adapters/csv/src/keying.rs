//! Gives keys to the rows that lack one, and remembers the highest key so that none is used twice.

use esa_sdk::{Result, helper};

use crate::block::Block;
use crate::folder::CsvFile;
use crate::key::Keys;
use crate::layout::Kind;
use crate::rewrite::{Edit, Editor};
use crate::survey::Survey;
use crate::trouble::{Outcome, Trouble};
use crate::verdict::Refusal;

fn state_key(file: &CsvFile) -> String {
    format!("highest-key/{}", file.structure)
}

fn remembered(file: &CsvFile) -> u64 {
    let bytes = helper::state(&state_key(file)).and_then(|bytes| bytes.try_into().ok());
    bytes.map_or(0, u64::from_le_bytes)
}

pub fn remember(file: &CsvFile, keys: &Keys) -> Result<()> {
    if keys.highest <= remembered(file) {
        return Ok(());
    }
    helper::set_state(&state_key(file), keys.highest.to_le_bytes())
}

/// The keys that a file has or has had, and those of the table that it is synced with.
pub fn known_keys(survey: &Survey) -> Result<Keys> {
    let (file, layout) = (&survey.source.file, &survey.layout);
    let keys = survey.found.keys.above(remembered(file));
    let first = helper::reserve_numbers(
        &file.structure,
        &layout.names[layout.last_key()],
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
    pub fn new(survey: &Survey) -> Result<Keying> {
        Ok(Keying { keys: known_keys(survey)?, seed: survey.hash() })
    }

    pub fn next_key(&mut self) -> String {
        self.keys.next(self.seed)
    }
}

impl Editor for Keying {
    fn edit(
        &mut self,
        survey: &Survey,
        block: &Block,
        index: usize,
        out: &mut String,
    ) -> Outcome<Edit> {
        let (layout, row) = (&survey.layout, &block.rows.list[index]);
        if !matches!(layout.kind(block, row), Kind::Keyless) {
            return Ok(Edit::Keep);
        }
        if !block.is_reproducible(index, layout.format.charset) {
            let refusal = Refusal::Irreproducible { line: block.line(row) };
            return Err(Trouble::Failed(refusal.word(&survey.source.file, "")));
        }
        let key = self.next_key();
        let mut values = vec![None; layout.names.len()];
        values[layout.last_key()] = Some(key.as_str());
        layout.habit.write_edited(out, block, row, &values);
        Ok(Edit::Replace)
    }

    fn append(&mut self, _: &Survey, _: &mut String) -> Outcome<bool> {
        Ok(false)
    }
}
