//! Takes one batch into its file, in steps that fit a call: survey, search, plan, rewrite.

use std::mem::take;
use std::rc::Rc;

use esa_sdk::{Error, Result};

use crate::batch::Batch;
use crate::plan::{self, Plan, Target};
use crate::rewrite::Rewrite;
use crate::search::Search;
use crate::survey::Surveyor;
use crate::trouble::{ATTEMPTS, PAUSE};
use crate::verdict::Verdict;
use crate::{Budget, File, Format, Outcome, Survey, Trouble, keying};

#[derive(Default)]
enum Stage<F: Format> {
    #[default]
    Surveying,
    Searching(Rc<Survey<F>>, Search<usize>, Vec<Target>),
    Rewriting(Box<Rewrite<F, Plan<F>>>),
}

pub struct Job<F: Format> {
    pub batch: Rc<Batch>,
    stage: Stage<F>,
    attempts: u32,
}

impl<F: Format> Job<F> {
    pub fn new(batch: Batch) -> Self {
        Job { batch: Rc::new(batch), stage: Stage::Surveying, attempts: 0 }
    }

    /// Works for one call. In the end it gives a verdict for each write, or one error for all.
    pub fn advance(
        &mut self,
        file: &File,
        surveyor: &mut Surveyor<F>,
    ) -> Option<Result<Vec<Verdict>>> {
        match self.work(file, surveyor).transpose()? {
            Ok(verdicts) => Some(Ok(verdicts)),
            // Opening the file takes more than this call.
            Err(Trouble::Failed(Error::TryAgain(_))) => None,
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
    fn work(&mut self, file: &File, surveyor: &mut Surveyor<F>) -> Outcome<Option<Vec<Verdict>>> {
        let budget = &mut Budget::for_call();
        while !budget.is_spent() {
            self.stage = match take(&mut self.stage) {
                Stage::Surveying => {
                    let Some(survey) = surveyor.advance(file, budget)? else { break };
                    if let Some(hazard) = &survey.found.hazard {
                        let message = format_args!("{hazard}; until then the file is not written");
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
                    let plan = Plan::new(survey.clone(), self.batch.clone(), search, targets)?;
                    if plan.changes_nothing() {
                        return Ok(Some(plan.verdicts));
                    }
                    Stage::Rewriting(Box::new(Rewrite::start(survey, plan)?))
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
