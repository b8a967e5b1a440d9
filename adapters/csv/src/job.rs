//! Takes one batch into its file, in steps that fit a call: survey, search, plan, rewrite.

use std::mem::take;
use std::rc::Rc;

use esa_sdk::{Error, Result};

use crate::batch::Batch;
use crate::budget::Budget;
use crate::folder::CsvFile;
use crate::keying;
use crate::plan::{self, Plan, Target};
use crate::rewrite::Rewrite;
use crate::search::Search;
use crate::survey::{Survey, Surveyor};
use crate::trouble::{ATTEMPTS, Outcome, PAUSE, Trouble};
use crate::verdict::Verdict;

#[derive(Default)]
enum Stage {
    #[default]
    Surveying,
    Searching(Rc<Survey>, Search<usize>, Vec<Target>),
    Rewriting(Box<Rewrite<Plan>>),
}

pub struct Job {
    pub batch: Rc<Batch>,
    stage: Stage,
    attempts: u32,
}

impl Job {
    pub fn new(batch: Batch) -> Job {
        Job { batch: Rc::new(batch), stage: Stage::Surveying, attempts: 0 }
    }

    /// Works for one call. In the end it gives a verdict for each write, or one error for all.
    pub fn advance(
        &mut self,
        file: &CsvFile,
        surveyor: &mut Surveyor,
    ) -> Option<Result<Vec<Verdict>>> {
        match self.work(file, surveyor).transpose()? {
            Ok(verdicts) => Some(Ok(verdicts)),
            Err(Trouble::Failed(error)) => Some(Err(error)),
            Err(Trouble::Changed) => {
                *surveyor = Surveyor::Idle;
                self.attempts += 1;
                if self.attempts < ATTEMPTS {
                    std::thread::sleep(PAUSE * (self.attempts - 1));
                    return None;
                }
                let name = &file.name;
                Some(Err(Error::record(format_args!(
                    "{name} was saved again during each of {ATTEMPTS} rewrites, and was left as it \
                     is. The next run tries again"
                ))))
            }
        }
    }

    /// After a failure the stage is the first again, and no draft is left.
    fn work(&mut self, file: &CsvFile, surveyor: &mut Surveyor) -> Outcome<Option<Vec<Verdict>>> {
        let budget = &mut Budget::for_call();
        while !budget.is_spent() {
            self.stage = match take(&mut self.stage) {
                Stage::Surveying => {
                    let Some(survey) = surveyor.advance(file, budget)? else { break };
                    if let Some(damage) = &survey.found.unclosed {
                        // A quote in a new value could close it, and it would swallow the rows between.
                        let message = format_args!("{damage}; until then the file is not written");
                        return Err(Error::record(message).into());
                    }
                    keying::remember(file, &survey.found.keys)?;
                    let search = Search::new(&survey, plan::wanted(&self.batch)?);
                    Stage::Searching(survey, search, Vec::new())
                }
                Stage::Searching(survey, mut search, mut targets) => {
                    let is_done = search.advance(&survey, budget, |sighting| {
                        targets.push(Target::sighted(&survey, sighting));
                        targets.len() - 1
                    })?;
                    if !is_done {
                        self.stage = Stage::Searching(survey, search, targets);
                        break;
                    }
                    let plan = Plan::new(&survey, self.batch.clone(), search, targets)?;
                    if plan.changes_nothing() {
                        return Ok(Some(plan.verdicts));
                    }
                    let segments = plan.segments();
                    Stage::Rewriting(Box::new(Rewrite::start(survey, plan, segments)?))
                }
                Stage::Rewriting(mut rewrite) => {
                    if rewrite.advance(budget)? {
                        *surveyor = Surveyor::Idle;
                        return Ok(Some(rewrite.editor.verdicts));
                    }
                    Stage::Rewriting(rewrite)
                }
            };
        }
        Ok(None)
    }
}
