//! Lists a file in one pass, and calls the listing complete only if the file stood still meanwhile.

use std::cell::Cell;
use std::mem::replace;
use std::rc::Rc;

use esa_sdk::helper::{self, Level};
use esa_sdk::{Checkpoint, Error, ListingEnd, PageBuilder, Pager, Query, Result, Scope};
use xxhash_rust::xxh3::xxh3_64;

use crate::block::Scanner;
use crate::budget::Budget;
use crate::folder::CsvFile;
use crate::keying::{self, Keying};
use crate::layout::Layout;
use crate::page::{Filler, Keyless};
use crate::rewrite::{self, Rewrite};
use crate::source::{Digest, Source};
use crate::survey::{Survey, Surveyor};
use crate::trouble::{Outcome, Trouble};

/// What a listing knows of its cycle.
#[derive(Clone, Default)]
pub struct Cycle {
    pub is_dry: bool,
    /// Set when a listing was cut short by a save, so that another cycle reads the result.
    pub needs_another: Rc<Cell<bool>>,
}

enum Stage {
    /// The file has the checkpoint's size, so it may have its hash.
    Comparing(Digest, String),
    Reading,
    /// A row without a key was met, and the next key depends on the whole file.
    Surveying(Surveyor),
    /// The rewrite changes nothing above that row, so reading goes on there in the new file.
    Keying(Box<Rewrite<Keying>>),
    Verifying(Digest),
}

pub struct Lister {
    cycle: Cycle,
    source: Source,
    layout: Layout,
    scanner: Scanner,
    filler: Filler,
    /// Of all but the file's bytes that decides what a listing holds.
    rules: u64,
    stage: Stage,
}

impl Lister {
    pub fn open(file: &CsvFile, query: &Query, cycle: Cycle) -> Outcome<Lister> {
        let source = Source::open(file)?;
        let layout = Layout::read(&source)?;
        let filler = Filler::new(file, &layout, &query.fields)?;
        let rules = (env!("CARGO_PKG_VERSION"), &file.name, &file.settings, &query.fields);
        let rules = xxh3_64(format!("{rules:?}").as_bytes());
        let scanner = layout.scanner();
        let mut lister =
            Lister { cycle, source, layout, scanner, filler, rules, stage: Stage::Reading };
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
                        self.source = Source::open(&self.source.file)?;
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
        helper::progress(self.scanner.digest.length, Some(self.source.stamp.size));
        Ok(None)
    }

    fn read(&mut self, page: &mut PageBuilder, budget: &mut Budget) -> Outcome<Stage> {
        let Lister { source, layout, scanner, filler, .. } = self;
        if scanner.is_done(source) {
            return Ok(Stage::Verifying(Digest::default()));
        }
        let is_listed = scanner.next(source, |block| {
            budget.parsed(block);
            filler.add(&source.file, layout, block, page)
        })?;
        if is_listed {
            return Ok(Stage::Reading);
        }
        if matches!(filler.keyless, Keyless::Given) {
            return Err(Trouble::Changed);
        }
        // A dry run's grants are read-only whatever was configured.
        if !self.cycle.is_dry
            && let Some(reason) = rewrite::forbidden(&source.file)
        {
            filler.keyless = Keyless::Refused(reason);
            return Ok(Stage::Reading);
        }
        Ok(Stage::Surveying(Surveyor::Idle))
    }

    fn give_keys(&mut self, survey: Rc<Survey>) -> Outcome<Stage> {
        self.source.check_stamp()?;
        let keying = Keying::new(&survey)?;
        self.filler.keyless = match &survey.found.unclosed {
            // The row may be no more than a line of that cell.
            Some(damage) => Keyless::Refused(damage.clone()),
            None if self.cycle.is_dry => Keyless::Previewed(keying),
            None => {
                let segments = survey.found.segments.iter().enumerate();
                let chosen = segments.filter(|(_, segment)| segment.has_keyless).map(|(at, _)| at);
                return match Rewrite::start(survey.clone(), keying, chosen.collect()) {
                    Ok(rewrite) => Ok(Stage::Keying(Box::new(rewrite))),
                    Err(trouble) => self.go_without_keys(trouble),
                };
            }
        };
        Ok(Stage::Reading)
    }

    /// The rows that have a key can be listed even if the others cannot get one.
    fn go_without_keys(&mut self, trouble: Trouble) -> Outcome<Stage> {
        self.filler.keyless = Keyless::Refused(match trouble {
            Trouble::Failed(Error::ConfigurationInvalid(reason) | Error::Fatal(reason)) => reason,
            Trouble::Failed(Error::RecordFailed(problem)) => problem.message,
            other => return Err(other),
        });
        Ok(Stage::Reading)
    }

    fn finish(&mut self, hash: u128, page: &mut PageBuilder) -> Outcome<ListingEnd> {
        self.source.check_stamp()?;
        if hash != self.scanner.digest.value() {
            return Err(Trouble::Changed);
        }
        if !self.cycle.is_dry {
            keying::remember(&self.source.file, &self.filler.keys)?;
        }
        helper::progress(self.source.stamp.size, Some(self.source.stamp.size));
        let end = ListingEnd::new(Scope::Complete);
        // Without a checkpoint the next run reads the file again, and reports its bad rows again.
        Ok(match self.filler.finish(&self.source.file, page) {
            true => end.checkpoint(Checkpoint::Content(self.checkpoint(hash))),
            false => end,
        })
    }
}

impl Pager for Lister {
    fn fill(&mut self, page: &mut PageBuilder) -> Result<Option<ListingEnd>> {
        self.filler.declare(&self.layout, page);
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
