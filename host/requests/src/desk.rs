//! What the command line, the API and the daemon do with requests.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use esa_model::names::suggest;
use esa_model::process::{Mode, Process, Reprocess, Work};
use esa_model::request::{Request, RequestId, RequestReport, RequestStatus, Requests};
use esa_model::store::Store;

use crate::{Host, Refusal, import};

const POLL: Duration = Duration::from_millis(100);
/// How many failures a report lists.
const SHOWN_FAILURES: usize = 100;

pub struct Desk<'a> {
    pub host: &'a dyn Host,
    pub store: &'a dyn Store,
    /// On a connection of its own, so that lines are read while rows are written.
    pub requests: Arc<dyn Requests>,
}

/// What a request answers: a processor's own text, or else the request's report.
pub(crate) struct Response {
    pub text: String,
    pub is_json: bool,
}

/// How long other workers leave a request to whoever made it.
fn reservation(process: &Process, mode: Option<Mode>) -> Option<Duration> {
    (mode.unwrap_or(process.mode) == Mode::Sync).then_some(process.lease.0)
}

impl Desk<'_> {
    pub fn process(&self, name: &str) -> Result<&Process, Refusal> {
        let all = self.host.processes();
        all.get(name).ok_or_else(|| {
            let known = suggest(name, all.keys().map(String::as_str));
            Refusal::Unknown(format!("there is no process `{name}`; {known}"))
        })
    }

    pub fn get(&self, id: RequestId) -> Result<Request> {
        let unknown = || Refusal::Unknown(format!("there is no request {id}"));
        Ok(self.requests.get(id)?.ok_or_else(unknown)?)
    }

    /// Makes a request. A synchronous one has finished when this returns.
    pub fn add(&self, process: &str, payload: impl Read, mode: Option<Mode>) -> Result<Request> {
        let process = self.process(process)?;
        let reserved = reservation(process, mode);
        let id = self.take_in(process, payload, reserved.unwrap_or_default())?;
        if reserved.is_some() { self.carry_out(process, id) } else { self.get(id) }
    }

    /// Does a finished request again: all of it, or what failed.
    pub fn reprocess(&self, id: RequestId, what: Reprocess, mode: Option<Mode>) -> Result<Request> {
        let process = self.process(&self.get(id)?.process)?;
        let refuse =
            |why: &str| Refusal::NotAllowed(format!("request {id} is not reprocessed: {why}"));
        if what > process.reprocess {
            let policy = if process.reprocess == Reprocess::None { "none" } else { "errors" };
            bail!(refuse(&format!("its process has `reprocess = \"{policy}\"`")));
        }
        let reserved = reservation(process, mode);
        self.requests.reprocess(id, what, reserved.unwrap_or_default())?.map_err(refuse)?;
        if reserved.is_some() { self.carry_out(process, id) } else { self.get(id) }
    }

    /// Works on a reserved request until it has finished, and tries each of its outputs once.
    fn carry_out(&self, process: &Process, id: RequestId) -> Result<Request> {
        while self.get(id)?.status == RequestStatus::Pending {
            // Held up for longer than its lease, this worker may have lost it to another.
            if !self.take_turn(process, Some(id))? && !self.accept_inserted(process)? {
                std::thread::sleep(POLL);
            }
        }
        for _ in &process.outputs {
            self.deliver(process, Some(id))?;
        }
        self.get(id)
    }

    /// Does one piece of a process's work, and answers whether there was any.
    pub fn step(&self, name: &str) -> Result<bool> {
        match self.process(name) {
            Ok(process) => Ok(self.deliver(process, None)?
                | self.accept_inserted(process)?
                | self.take_turn(process, None)?),
            // Another worker may know it, or this one after a reload.
            Err(_) => Ok(false),
        }
    }

    /// Works until nothing is due that no other worker has.
    pub fn drain(&self) -> Result<()> {
        loop {
            let mut worked = false;
            for process in self.requests.waiting()? {
                worked |= self.step(&process)?;
            }
            if !worked {
                return self.prune();
            }
        }
    }

    pub fn prune(&self) -> Result<()> {
        for name in self.requests.waiting()? {
            if let Err(unknown) = self.process(&name) {
                tracing::warn!("requests are waiting, and {unknown}");
                self.requests.abandon(&name, &unknown.to_string())?;
            }
        }
        for process in self.host.processes().values() {
            self.requests.prune(&process.name, process.keep.0)?;
            if let Work::Import(table, mapping) = process.work() {
                import::let_go(self.store, process, table, mapping)?;
            }
        }
        Ok(())
    }

    pub fn report(&self, request: Request) -> Result<RequestReport> {
        let failures = self.requests.failures(request.id, 0, SHOWN_FAILURES)?;
        let response = Some(self.requests.response(request.id)?).filter(|text| !text.is_empty());
        Ok(RequestReport { request, failures, response })
    }

    pub(crate) fn response(&self, process: &Process, id: RequestId) -> Result<Response> {
        // Without what changes between attempts, so that each of them sends the same.
        let report = self.report(Request { outputs: Vec::new(), ..self.get(id)? })?;
        Ok(match process.work() {
            Work::Processor => {
                Response { text: report.response.unwrap_or_default(), is_json: false }
            }
            _ => Response { text: serde_json::to_string(&report)? + "\n", is_json: true },
        })
    }

    /// Writes the payload as it came, in UTF-8.
    pub fn payload(&self, id: RequestId, out: &mut dyn Write) -> Result<()> {
        let missing = || Refusal::Unknown(format!("request {id} has no stored payload"));
        for first in self.requests.kept_lines(self.get(id)?.id)?.ok_or_else(missing)? {
            let line = self.requests.line(id, first)?.ok_or_else(missing)?;
            out.write_all(&line.bytes).context("cannot write the payload")?;
        }
        Ok(())
    }
}

/// Checks what can be checked of a process without a payload, and changes nothing.
pub fn check(host: &dyn Host, store: &dyn Store, process: &Process) -> Result<()> {
    match process.work() {
        Work::Import(table, mapping) => import::check(host, store, process, table, mapping),
        Work::Export(_) => Ok(()),
        Work::Processor => host.processor(process).map(drop),
    }
}
