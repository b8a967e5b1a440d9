//! Plays a batch's writes through in order, against the rows that a search found, and then spells
//! the rows that result.

use std::rc::Rc;

use crate::batch::{Batch, Change};
use crate::block::{Block, MAX_ROW};
use crate::rewrite::{Edit, Editor};
use crate::search::{Holder, Search, Sighting};
use crate::survey::Survey;
use crate::trouble::Outcome;
use crate::verdict::{Refusal, Verdict};
use crate::wanted::Wanted;

/// A row that a write names: one of the file, or a new one.
pub struct Target {
    /// Its segment and line, if it is in the file.
    place: Option<(usize, u64)>,
    version: u64,
    length: usize,
    is_reproducible: bool,
    is_deleted: bool,
    /// The writes that it accepted, by their index in the batch.
    writes: Vec<u32>,
}

impl Target {
    pub fn sighted(survey: &Survey, Sighting { segment, block, index, .. }: Sighting) -> Target {
        let row = &block.rows.list[index];
        Target {
            place: Some((segment, block.line(row))),
            version: survey.layout.version(block.content(row)),
            length: block.bytes_of(index..index + 1).len(),
            is_reproducible: block.is_reproducible(index, survey.layout.format.charset),
            is_deleted: false,
            writes: Vec::new(),
        }
    }

    fn fresh(survey: &Survey) -> Target {
        // A delimiter, a space and two quotes for each column, and a line end, in UTF-16.
        let length = 8 * survey.layout.names.len() + 4;
        let (is_reproducible, is_deleted) = (true, false);
        Target { place: None, version: 0, length, is_reproducible, is_deleted, writes: Vec::new() }
    }
}

/// The IDs that a batch names.
pub fn wanted(batch: &Batch) -> Outcome<Wanted> {
    let mut ids = Vec::with_capacity(batch.count());
    for index in 0..batch.count() {
        let Change { from, to, .. } = batch.get(index)?;
        ids.extend(from.into_iter().chain(to.filter(|_| to != from)));
    }
    Ok(Wanted::new(ids))
}

pub struct Plan {
    batch: Rc<Batch>,
    /// For each write. The version of one that was accepted is known once its row is spelled.
    pub verdicts: Vec<Verdict>,
    /// The rows to change, last first: those of the file come before the new ones.
    targets: Vec<Target>,
    /// For each of the batch's names, its column in the file as it is now.
    columns: Vec<Option<usize>>,
}

impl Plan {
    /// `search` knows each row by its index in `targets`.
    pub fn new(
        survey: &Survey,
        batch: Rc<Batch>,
        mut search: Search<usize>,
        mut targets: Vec<Target>,
    ) -> Outcome<Plan> {
        let mut verdicts = Vec::with_capacity(batch.count());
        for index in 0..batch.count() {
            let accepted = decide(survey, &batch.get(index)?, &mut search, &mut targets);
            verdicts
                .push(accepted.map(|target| targets[target].writes.push(index as u32)).map(|()| 0));
        }
        let is_moot = |target: &Target| target.is_deleted && target.place.is_none();
        targets.retain(|target| !target.writes.is_empty() && !is_moot(target));
        targets.reverse();
        let columns = batch.names.iter().map(|name| survey.layout.position(name)).collect();
        Ok(Plan { batch, verdicts, targets, columns })
    }

    pub fn changes_nothing(&self) -> bool {
        self.targets.is_empty()
    }

    pub fn segments(&self) -> Vec<usize> {
        self.targets.iter().filter_map(|target| Some(target.place?.0)).collect()
    }

    /// Spells a target's row through `write`, which gets its new values by column.
    fn spell(
        &mut self,
        survey: &Survey,
        target: &Target,
        out: &mut String,
        write: impl FnOnce(&mut String, &[Option<&str>]),
    ) -> Outcome<()> {
        let Survey { layout, source, .. } = survey;
        let mut values = vec![None; layout.names.len()];
        for &index in &target.writes {
            for (name, value) in self.batch.get(index as usize)?.cells {
                let gone = || layout.no_column(&source.file, &self.batch.names[name]);
                values[self.columns[name].ok_or_else(gone)?] = Some(value);
            }
        }
        write(out, &values);
        let version = layout.version(out);
        target.writes.iter().for_each(|&index| self.verdicts[index as usize] = Ok(version));
        Ok(())
    }
}

/// Lets a write take effect on the IDs, and gives its target, or says why not.
fn decide(
    survey: &Survey,
    change: &Change,
    search: &mut Search<usize>,
    targets: &mut Vec<Target>,
) -> Result<usize, Refusal> {
    let [from, to] = [change.from, change.to].map(|id| search.wanted.position(id?));
    let (line, existing) = match from.map(|from| search.holders[from]) {
        None => (0, None),
        Some(Holder::Nothing) => return Err(Refusal::missing(survey)),
        Some(Holder::Refused(refusal)) => return Err(refusal),
        Some(Holder::Row { line, about }) => (line, Some(about)),
    };
    let fresh = Target::fresh(survey);
    let target = existing.map_or(&fresh, |existing| &targets[existing]);
    let is_as_seen = |seen| target.writes.is_empty() && seen == Some(target.version);
    if !change.last_seen.is_none_or(is_as_seen) {
        return Err(Refusal::Stale);
    }
    match to.filter(|_| to != from).map(|to| search.holders[to]) {
        None | Some(Holder::Nothing) => {}
        Some(Holder::Refused(refusal)) => return Err(refusal),
        Some(Holder::Row { .. }) => return Err(Refusal::Taken),
    }
    if to.is_some() && !target.is_reproducible {
        return Err(Refusal::Irreproducible { line });
    }
    if target.length + change.growth > MAX_ROW {
        return Err(Refusal::TooLong);
    }

    let about = existing.unwrap_or_else(|| {
        targets.push(fresh);
        targets.len() - 1
    });
    targets[about].length += change.growth;
    targets[about].is_deleted = to.is_none();
    from.into_iter().for_each(|from| search.holders[from] = Holder::Nothing);
    to.into_iter().for_each(|to| search.holders[to] = Holder::Row { line, about });
    Ok(about)
}

impl Editor for Plan {
    fn edit(
        &mut self,
        survey: &Survey,
        block: &Block,
        index: usize,
        out: &mut String,
    ) -> Outcome<Edit> {
        let row = &block.rows.list[index];
        let is_here =
            |next: &mut Target| next.place.is_some_and(|(_, line)| line == block.line(row));
        let Some(target) = self.targets.pop_if(is_here) else { return Ok(Edit::Keep) };
        if target.is_deleted {
            return Ok(Edit::Remove);
        }
        let habit = &survey.layout.habit;
        self.spell(survey, &target, out, |out, values| {
            habit.write_edited(out, block, row, values)
        })?;
        Ok(Edit::Replace)
    }

    fn append(&mut self, survey: &Survey, out: &mut String) -> Outcome<bool> {
        let Some(target) = self.targets.pop() else { return Ok(false) };
        self.spell(survey, &target, out, |out, values| survey.layout.habit.write_new(out, values))?;
        Ok(true)
    }
}
