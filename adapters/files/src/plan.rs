//! Plays a batch's writes through in order, against the rows that a search found, and then tells
//! the rewrite what results.

use std::rc::Rc;

use crate::batch::{Batch, Change};
use crate::search::{Holder, Search, Sighting};
use crate::verdict::{Refusal, Verdict};
use crate::wanted::Wanted;
use crate::{Cells, Edit, Editor, Format, Guards, MAX_ROW, Outcome, Survey};

/// A row that a write names: one of the file, or a new one.
#[derive(Default)]
pub struct Target {
    /// Its segment and line, if it is in the file.
    place: Option<(usize, u64)>,
    version: u64,
    length: usize,
    guards: Option<Box<Guards>>,
    is_deleted: bool,
    /// The writes that it accepted, by their index in the batch.
    writes: Vec<u32>,
}

impl Target {
    pub fn sighted<F: Format>(survey: &Survey<F>, sighting: Sighting<F>) -> Target {
        let (format, Sighting { segment, block, index, .. }) = (&survey.format, sighting);
        Target {
            place: Some((segment, F::line(block, index))),
            version: format.version(block, index),
            length: format.length(block, index),
            guards: format.guards(block, index).map(Box::new),
            ..Target::default()
        }
    }

    fn fresh(survey: &Survey<impl Format>) -> Target {
        // A delimiter, a space and two quotes for each column, and a line end, in UTF-16.
        Target { length: 8 * survey.format.columns().names.len() + 4, ..Target::default() }
    }

    /// Fails if the format protects the row from a write. `columns` is as in a plan.
    fn admit(&self, change: &Change, columns: &[Option<usize>]) -> Result<(), Refusal> {
        let (Some(guards), Some((_, line))) = (&self.guards, self.place) else { return Ok(()) };
        let whole = if change.to.is_some() { guards.edit } else { guards.removal };
        let of_cell = |&(name, _): &(usize, &str)| {
            Some((u16::try_from(name).ok(), guards.of_cell(columns[name]?)?))
        };
        match whole.map(|reason| (None, reason)).or_else(|| change.cells.iter().find_map(of_cell)) {
            Some((column, reason)) => Err(Refusal::Guarded { line: line as u32, column, reason }),
            None => Ok(()),
        }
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

pub struct Plan<F: Format> {
    survey: Rc<Survey<F>>,
    batch: Rc<Batch>,
    /// For each write. The version of one that was accepted is known once its row is spelled.
    pub verdicts: Vec<Verdict>,
    /// The rows to change, last first: those of the file come before the new ones.
    targets: Vec<Target>,
    /// For each of the batch's names, its column in the file as it is now.
    columns: Vec<Option<usize>>,
    /// The writes of the row that is being spelled.
    current: Vec<u32>,
}

impl<F: Format> Plan<F> {
    /// `search` knows each row by its index in `targets`.
    pub fn new(
        survey: Rc<Survey<F>>,
        batch: Rc<Batch>,
        mut search: Search<usize>,
        mut targets: Vec<Target>,
    ) -> Outcome<Self> {
        let columns: Vec<_> =
            batch.names.iter().map(|name| survey.format.columns().position(name)).collect();
        let mut verdicts = Vec::with_capacity(batch.count());
        for index in 0..batch.count() {
            let accepted = decide(&survey, &batch.get(index)?, &columns, &mut search, &mut targets);
            verdicts
                .push(accepted.map(|target| targets[target].writes.push(index as u32)).map(|()| 0));
        }
        let is_moot = |target: &Target| target.is_deleted && target.place.is_none();
        targets.retain(|target| !target.writes.is_empty() && !is_moot(target));
        targets.reverse();
        Ok(Plan { survey, batch, verdicts, targets, columns, current: Vec::new() })
    }

    pub fn changes_nothing(&self) -> bool {
        self.targets.is_empty()
    }

    /// What a target's writes come to.
    fn cells(&mut self, target: Target) -> Outcome<Cells<'_>> {
        self.current = target.writes;
        let (file, columns) = (&self.survey.source.file, self.survey.format.columns());
        let mut cells = vec![None; columns.names.len()];
        for &index in &self.current {
            for (name, cell) in self.batch.get(index as usize)?.cells {
                let gone = || columns.no_column(file, &self.batch.names[name]);
                cells[self.columns[name].ok_or_else(gone)?] = Some(cell);
            }
        }
        Ok(cells)
    }
}

/// Lets a write take effect on the IDs, and gives its target, or says why not.
fn decide(
    survey: &Survey<impl Format>,
    change: &Change,
    columns: &[Option<usize>],
    search: &mut Search<usize>,
    targets: &mut Vec<Target>,
) -> Result<usize, Refusal> {
    let [from, to] = [change.from, change.to].map(|id| search.wanted.position(id?));
    let (line, existing) = match from.map(|from| search.holders[from]) {
        None => (0, None),
        Some(Holder::Nothing) => {
            return Err(Refusal::missing(survey, change.from.unwrap_or_default()));
        }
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
    target.admit(change, columns)?;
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

impl<F: Format> Editor for Plan<F> {
    fn segments(&self) -> Vec<usize> {
        self.targets.iter().filter_map(|target| Some(target.place?.0)).collect()
    }

    fn removals(&self) -> Vec<u64> {
        let deleted = self.targets.iter().rev().filter(|target| target.is_deleted);
        deleted.filter_map(|target| Some(target.place?.1)).collect()
    }

    fn additions(&self) -> usize {
        self.targets.iter().filter(|target| target.place.is_none()).count()
    }

    fn edit(&mut self, line: u64, _is_keyless: bool) -> Outcome<Edit<'_>> {
        match self.targets.pop_if(|next| next.place.is_some_and(|place| place.1 == line)) {
            None => Ok(Edit::Keep),
            Some(target) if target.is_deleted => Ok(Edit::Remove),
            Some(target) => self.cells(target).map(Edit::Set),
        }
    }

    fn append(&mut self) -> Outcome<Option<Cells<'_>>> {
        self.targets.pop().map(|target| self.cells(target)).transpose()
    }

    fn written(&mut self, version: u64) {
        self.current.iter().for_each(|&index| self.verdicts[index as usize] = Ok(version));
    }
}
