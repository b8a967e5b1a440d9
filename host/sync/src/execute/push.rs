//! Sends journalled writes, and settles each with its answer, at once or once it is no longer delayed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use esa_model::adapter::{Call, CallError};
use esa_model::limits::Limit;
use esa_model::link::{Link, LinkNo};
use esa_model::names::fold;
use esa_model::notes::Operation;
use esa_model::record::{NewRecord, Problem, Record, Revision};
use serde::{Deserialize, Serialize};

use super::{Executor, Note};
use crate::plan::{Present, Send};
use crate::pull::inbox::{self, Heard};
use crate::ticket::Ticket;

const LONGEST_BACKOFF: Duration = Duration::from_secs(1);

/// A write that is under way.
#[derive(Clone, Serialize, Deserialize)]
struct Write {
    no: LinkNo,
    operation: Operation,
    /// An earlier attempt may have got through.
    repeat: bool,
    /// Set once it has been delayed.
    token: Option<String>,
}

/// What has come back from a batch of calls.
#[derive(Default)]
struct Results {
    answered: Vec<(LinkNo, Present)>,
    errors: Vec<(Write, CallError)>,
    /// The shortest wait that a delayed write asked for.
    wait: Option<Duration>,
    /// Why the run cannot go on.
    fatal: Option<CallError>,
}

/// A delete has no record to answer with.
fn nothing((): ()) -> Record {
    Record { id: String::new(), revision: Revision::default(), values: Vec::new() }
}

impl Executor<'_, '_> {
    pub(super) fn send(&mut self, writes: Vec<(LinkNo, Link, Send)>) -> Result<()> {
        let structure = self.rules.structure.name.clone();
        let mut results = Results::default();
        for (no, link, Send { last_seen, values, repeat }) in writes {
            let intent = link.notes.intent.context("a write was not journalled")?;
            let write = Write { no, operation: intent.operation, repeat, token: None };
            if results.fatal.is_some() || self.session.is_cancelled() {
                // It was never sent, which a lock failure also promises.
                results.errors.push((write, CallError::OptimisticLockFailure));
                continue;
            }
            self.sent = true;
            let id = link.id.as_deref().or(intent.id.as_deref()).unwrap_or_default();
            if !id.is_empty() {
                self.findings.inbox.put(id, &Heard::Doubtful)?;
            }
            let result = match intent.operation {
                Operation::Update => {
                    self.session.call(|a| a.update(&structure, id, &last_seen, &values))
                }
                Operation::Delete => {
                    self.session.call(|a| a.delete(&structure, id, &last_seen)).map(nothing)
                }
                Operation::Create => {
                    let new = NewRecord {
                        id: intent.id,
                        idempotency_key: intent.idempotency_key,
                        values,
                    };
                    self.session.call(|a| a.create(&structure, &new))
                }
            };
            self.receive(write, result, &mut results)?;
        }
        self.settle(results)
    }

    /// Asks after every delayed write until none is left.
    pub(super) fn collect_delayed(&mut self) -> Result<()> {
        let structure = self.rules.structure.name.clone();
        let (mut last_progress, mut backoff) = (Instant::now(), Duration::ZERO);
        while !self.delayed.is_empty() {
            let (waiting, mut wait) = (std::mem::take(&mut self.delayed), Duration::MAX);
            for chunk in waiting.chunks(self.mapped.batch_size()) {
                let mut results = Results::default();
                for ticket in chunk {
                    let write: Write = self
                        .noted(Note::Token, &ticket.to_bits().to_be_bytes())?
                        .context("no token")?;
                    let token = write.token.as_deref().unwrap_or_default();
                    let result = self.session.call(|a| match write.operation {
                        Operation::Create => a.check_delayed_create(&structure, token),
                        Operation::Update => a.check_delayed_update(&structure, token),
                        Operation::Delete => a.check_delayed_delete(&structure, token).map(nothing),
                    });
                    self.receive(write, result, &mut results)?;
                    if results.fatal.is_some() {
                        break;
                    }
                }
                wait = wait.min(results.wait.unwrap_or(wait));
                self.settle(results)?;
            }
            if self.delayed.is_empty() {
                break;
            }
            if self.delayed.len() < waiting.len() {
                (last_progress, backoff) = (Instant::now(), Duration::ZERO);
            }
            let (limits, wait) = (self.session.limits, wait.max(backoff));
            if last_progress.elapsed().saturating_add(wait) > limits.delay_timeout {
                return Err(anyhow!(limits.exceeded(Limit::DelayTimeout, self.session.name)));
            }
            std::thread::sleep(wait);
            backoff = (backoff * 2).clamp(Duration::from_millis(1), LONGEST_BACKOFF);
        }
        Ok(())
    }

    /// A delayed write that is abandoned stays in doubt, so a cancelled run collects those first.
    pub(super) fn stop_if_cancelled(&mut self) -> Result<()> {
        let cancelled = self.session.check_cancelled();
        if cancelled.is_err() {
            self.collect_delayed()?;
        }
        cancelled
    }

    fn receive(&mut self, write: Write, result: Call<Record>, results: &mut Results) -> Result<()> {
        let ticket = Ticket::Link(write.no);
        match result {
            Ok(record) => {
                self.report.pushed.add(write.operation);
                if !record.id.is_empty() {
                    self.findings.inbox.put(&record.id, &Heard::Doubtful)?;
                }
                results.answered.push((write.no, inbox::answer(record, &self.rules, &self.fields)));
            }
            Err(CallError::Delayed { token, after }) => {
                self.note(
                    Note::Token,
                    &ticket.to_bits().to_be_bytes(),
                    &Write { token: Some(token), ..write },
                )?;
                self.delayed.insert(ticket);
                results.wait = Some(after.min(results.wait.unwrap_or(after)));
            }
            Err(error) => {
                use CallError::{
                    NotFound, OptimisticLockFailure, OutcomeUnknown, RecordFailed, Unsupported,
                };
                if !matches!(
                    error,
                    RecordFailed(_)
                        | NotFound
                        | OptimisticLockFailure
                        | OutcomeUnknown(_)
                        | Unsupported
                ) {
                    results.fatal = Some(error.clone());
                }
                results.errors.push((write, error));
            }
        }
        Ok(())
    }

    fn settle(&mut self, Results { mut answered, errors, fatal, .. }: Results) -> Result<()> {
        let numbers: Vec<LinkNo> = errors.iter().map(|(write, _)| write.no).collect();
        let mut links = Vec::new();
        for (link, (write, error)) in self.mapped.by_no(&numbers)?.into_iter().zip(errors) {
            links.extend(link.map(|link| self.note_error(link, &write, error)));
        }
        self.save_notes(&links)?;
        // An answer cannot be had twice, so it is kept even if it cannot be translated.
        let translated = match self.rules.is_direct {
            true => Ok(()),
            false => self
                .translator()
                .inward(&mut answered.iter_mut().map(|(_, one)| one).collect::<Vec<_>>()),
        };
        let tickets: Vec<Ticket> = answered.iter().map(|(no, _)| Ticket::Link(*no)).collect();
        self.answers.extend(answered.into_iter().map(|(no, present)| (no, present.record)));
        self.step_all(&tickets).and(translated)?;
        match fatal {
            Some(error) => Err(self
                .session
                .failure(&format!("write to `{}`", self.rules.structure.name), error)),
            None => Ok(()),
        }
    }

    /// Plans the items that have just been answered, which reads and sends nothing.
    fn step_all(&mut self, mut answered: &[Ticket]) -> Result<()> {
        while !answered.is_empty() {
            let items = self.load(&mut answered)?.into_iter();
            let steps = items
                .filter_map(|(ticket, item)| self.plan(ticket, item, &mut Vec::new()))
                .collect();
            self.apply(steps)?;
        }
        Ok(())
    }

    /// Closes the journal entry of a write that certainly did not happen, and keeps any other open.
    fn note_error(&mut self, mut link: Link, write: &Write, error: CallError) -> Link {
        let creating = write.operation == Operation::Create;
        let has_id = link.notes.intent.as_ref().is_some_and(|intent| intent.id.is_some());
        let (in_doubt, failure) = match error {
            // Refusing a repeat says nothing of the first attempt.
            CallError::RecordFailed(problem) => (write.repeat, Some(problem)),
            CallError::Unsupported | CallError::NotFound if creating => {
                (write.repeat, Some(Problem::new(format!("it could not be created: {error}"))))
            }
            CallError::Unsupported => (false, Some(Problem::new(error.to_string()))),
            CallError::NotFound | CallError::OptimisticLockFailure => (write.repeat, None),
            CallError::OutcomeUnknown(_) => {
                self.wants_listing |=
                    creating && !has_id && !self.rules.structure.idempotent_create;
                (true, None)
            }
            CallError::AuthenticationFailed(_)
            | CallError::ConfigurationInvalid(_)
            | CallError::TryAgain { .. } => (write.repeat || write.token.is_some(), None),
            _ => (true, None),
        };
        if !in_doubt {
            link.notes.intent = None;
        }
        if failure.is_none() {
            link.notes.retry = true;
            self.retry.insert(Ticket::Link(write.no));
        }
        // Records of its own structure may refer to it, and be deleted next.
        if write.operation == Operation::Delete
            && self.rules.parents.contains(&fold(&self.rules.layout.table))
        {
            self.refused.insert(Ticket::Link(write.no));
        }
        link.notes.failure = failure;
        link
    }
}
