//! Lists a file in one pass, and calls the listing complete only if the file stood still meanwhile.

use std::cell::Cell;
use std::mem::replace;
use std::rc::Rc;

use esa_sdk::helper::{self, Level};
use esa_sdk::{Checkpoint, Error, ListingEnd, PageBuilder, Pager, Query, Result, Scope};
use xxhash_rust::xxh3::xxh3_64;

use crate::keying::{self, KeyWriter, Keying};
use crate::page::{Filler, Keyless};
use crate::rewrite::{self, Rewrite};
use crate::settings::Parameters;
use crate::survey::Surveyor;
use crate::{Budget, Digest, File, Format, Outcome, Source, Storage, Survey, Trouble};

/// What a listing knows of its cycle.
#[derive(Clone, Default)]
pub struct Cycle {
    pub is_dry: bool,
    /// Set when a listing was cut short by a save, so that another cycle reads the result.
    pub needs_another: Rc<Cell<bool>>,
}

enum Stage<F: Format> {
    /// The file has the checkpoint's size, so it may have its hash.
    Comparing(Digest, String),
    Reading,
    /// A row without a key was met, and the next key depends on the whole file.
    Surveying(Surveyor<F>),
    /// The rewrite changes nothing above that row, so reading goes on there in the new file.
    Keying(Box<Rewrite<F, KeyWriter<F>>>),
    Verifying(Digest),
}

pub struct Lister<F: Format> {
    cycle: Cycle,
    source: Source,
    format: F,
    storage: F::Storage,
    filler: Filler,
    /// Of all but the file's bytes that decides what a listing holds.
    rules: u64,
    stage: Stage<F>,
}

impl<F: Format> Lister<F> {
    pub fn open(file: &File, query: &Query, cycle: Cycle) -> Outcome<Self> {
        let source = Source::open(file)?;
        let format = source.format()?;
        let filler = Filler::new(file, &format, &query.fields)?;
        let parameters = Parameters::<F::Options>::read()?;
        let rules =
            (env!("CARGO_PKG_VERSION"), file, parameters.of(&file.structure), &query.fields);
        let rules = xxh3_64(format!("{rules:?}").as_bytes());
        let storage = Storage::start(&format, &source)?;
        let mut lister =
            Lister { cycle, source, format, storage, filler, rules, stage: Stage::Reading };
        if let Some(checkpoint) = &query.checkpoint
            && checkpoint.starts_with(&lister.checkpoint_start())
        {
            lister.stage = Stage::Comparing(Digest::default(), checkpoint.clone());
        }
        Ok(lister)
    }

    fn checkpoint_start(&self) -> String {
        format!("{:016x}-{}-", self.rules, self.source.stamp.size)
    }

    fn checkpoint(&self, hash: u128) -> String {
        format!("{}{hash:032x}", self.checkpoint_start())
    }

    fn advance(&mut self, page: &mut PageBuilder) -> Outcome<Option<ListingEnd>> {
        let budget = &mut Budget::for_call();
        while !page.is_full() && !budget.is_spent() {
            self.stage = match replace(&mut self.stage, Stage::Reading) {
                Stage::Comparing(mut digest, last) => match digest.advance(&self.source, budget)? {
                    None => Stage::Comparing(digest, last),
                    Some(hash) if self.checkpoint(hash) != last => Stage::Reading,
                    Some(_) => {
                        self.source.check_stamp()?;
                        let end = ListingEnd::new(Scope::Unchanged);
                        return Ok(Some(end.checkpoint(Checkpoint::Content(last))));
                    }
                },
                Stage::Reading => self.read(page, budget)?,
                Stage::Surveying(mut surveyor) => {
                    match surveyor.advance(&self.source.file, budget)? {
                        None => Stage::Surveying(surveyor),
                        Some(survey) => self.give_keys(survey)?,
                    }
                }
                Stage::Keying(mut rewrite) => match rewrite.advance(budget) {
                    Ok(false) => Stage::Keying(rewrite),
                    Ok(true) => {
                        drop(rewrite);
                        self.source = Source::open(&self.source.file)?;
                        self.storage.resume(&mut self.format, &self.source)?;
                        self.filler.keyless = Keyless::Given;
                        Stage::Reading
                    }
                    Err(trouble) => self.go_without_keys(trouble)?,
                },
                Stage::Verifying(mut digest) => match digest.advance(&self.source, budget)? {
                    None => Stage::Verifying(digest),
                    Some(hash) => return self.finish(hash, page).map(Some),
                },
            };
        }
        page.close();
        self.report_progress();
        Ok(None)
    }

    fn report_progress(&self) {
        let (done, total) = self.storage.progress(&self.source);
        helper::progress(done, Some(total));
    }

    fn read(&mut self, page: &mut PageBuilder, budget: &mut Budget) -> Outcome<Stage<F>> {
        let Lister { source, format, storage, filler, .. } = self;
        if storage.hash(source).is_some() {
            return Ok(Stage::Verifying(Digest::default()));
        }
        let add = |block: &F::Block<'_>| filler.add(&source.file, format, block, page);
        let is_listed =
            storage.next(format, source, budget, add).map_err(|trouble| source.explain(trouble))?;
        if is_listed {
            return Ok(Stage::Reading);
        }
        if matches!(filler.keyless, Keyless::Given) {
            return Err(Trouble::Changed);
        }
        // A dry run's grants are read-only whatever was configured.
        if !self.cycle.is_dry
            && let Err(trouble) = rewrite::check_permitted(&source.file)
        {
            return self.go_without_keys(trouble);
        }
        Ok(Stage::Surveying(Surveyor::Idle))
    }

    fn give_keys(&mut self, survey: Rc<Survey<F>>) -> Outcome<Stage<F>> {
        self.source.check_stamp()?;
        let keying = Keying::new(&survey)?;
        let found = &survey.found;
        self.filler.keyless = match found.hazard.as_ref().or(found.unkeyable.as_ref()) {
            Some(reason) => Keyless::Refused(reason.clone()),
            None if self.cycle.is_dry => Keyless::Previewed(keying),
            None => {
                return match Rewrite::start(survey.clone(), KeyWriter::new(survey, keying)) {
                    Ok(rewrite) => Ok(Stage::Keying(Box::new(rewrite))),
                    Err(trouble) => self.go_without_keys(trouble),
                };
            }
        };
        Ok(Stage::Reading)
    }

    /// The rows that have a key can be listed even if the others cannot get one.
    fn go_without_keys(&mut self, trouble: Trouble) -> Outcome<Stage<F>> {
        self.filler.keyless = Keyless::Refused(match trouble {
            Trouble::Failed(Error::ConfigurationInvalid(reason) | Error::Fatal(reason)) => reason,
            Trouble::Failed(Error::RecordFailed(problem)) => problem.message,
            other => return Err(other),
        });
        Ok(Stage::Reading)
    }

    fn finish(&mut self, hash: u128, page: &mut PageBuilder) -> Outcome<ListingEnd> {
        self.source.check_stamp()?;
        if Some(hash) != self.storage.hash(&self.source) {
            return Err(Trouble::Changed);
        }
        if !self.cycle.is_dry {
            keying::remember(&self.source.file, &self.filler.keys)?;
        }
        self.report_progress();
        let end = ListingEnd::new(Scope::Complete);
        // Without a checkpoint the next run reads the file again, and reports its bad rows again.
        Ok(match self.filler.finish(&self.source.file, page) {
            true => end.checkpoint(Checkpoint::Content(self.checkpoint(hash))),
            false => end,
        })
    }
}

impl<F: Format> Pager for Lister<F> {
    fn fill(&mut self, page: &mut PageBuilder) -> Result<Option<ListingEnd>> {
        self.filler.declare(&self.format, page);
        match self.advance(page) {
            Ok(end) => Ok(end),
            Err(Trouble::Failed(error)) => Err(error),
            Err(Trouble::Changed) => {
                let name = &self.source.file.name;
                helper::log(Level::Info, format_args!("{name} was saved while it was being read"));
                self.cycle.needs_another.set(true);
                Ok(Some(ListingEnd::new(Scope::Partial)))
            }
        }
    }
}
