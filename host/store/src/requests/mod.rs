//! Requests, in SQL that both databases share.
//!
//! Whatever changes a request's lines locks the request's row first. That orders its workers, and
//! is held only for the few statements of a claim or a commit.

mod claims;
pub(crate) mod dialect;
mod intake;
mod outputs;
mod reading;
mod upkeep;

use std::time::Duration;

use anyhow::Result;
use esa_model::process::Reprocess;
use esa_model::request::{
    Claim, Delivery, ItemFailure, Line, Progress, Request, RequestId, Requests, StoredLine,
    Verdict, Wanted,
};

use self::dialect::Dialect;
use self::dialect::Intent::{Durable, Read, Write};

pub(crate) const SCHEMA: &str = include_str!("schema.sql");

pub(crate) struct Stored<D>(pub D);

impl<D: Dialect> Requests for Stored<D> {
    fn begin(&self, process: &str) -> Result<RequestId> {
        self.0.transact(Write, |db| intake::begin(db, process))
    }

    fn append(&self, request: RequestId, lines: &[Line]) -> Result<()> {
        self.0.transact(Write, |db| intake::append(db, request, lines))
    }

    fn publish(&self, request: RequestId, shape: &str, reserved: Duration) -> Result<()> {
        self.0.transact(Durable, |db| intake::publish(db, request, shape, reserved))
    }

    fn remove(&self, request: RequestId) -> Result<()> {
        self.0.transact(Write, |db| upkeep::remove(db, request))
    }

    fn waiting(&self) -> Result<Vec<String>> {
        self.0.transact(Read, claims::waiting)
    }

    fn inserted(&self, process: &str, most: u64) -> Result<Option<(RequestId, Option<Vec<u8>>)>> {
        self.0.transact(Read, |db| intake::inserted(db, process, most))
    }

    fn accept(&self, request: RequestId, read: Result<(&str, &[Line]), &str>) -> Result<()> {
        self.0.transact(Write, |db| intake::accept(db, request, read))
    }

    fn abandon(&self, process: &str, why: &str) -> Result<()> {
        self.0.transact(Write, |db| upkeep::abandon(db, process, why))
    }

    fn claim(&self, wanted: &Wanted) -> Result<Option<Claim>> {
        self.0.transact(Write, |db| claims::claim(db, wanted))
    }

    fn renew(&self, claim: &Claim) -> Result<bool> {
        self.0.transact(Write, |db| claims::renew(db, claim))
    }

    fn line(&self, request: RequestId, first: u64) -> Result<Option<StoredLine>> {
        self.0.transact(Read, |db| reading::line(db, request, first))
    }

    fn commit(
        &self,
        claim: &Claim,
        progress: &Progress,
        keep_payload: bool,
        outputs: &[&str],
    ) -> Result<bool> {
        self.0.transact(Durable, |db| claims::commit(db, claim, progress, keep_payload, outputs))
    }

    fn release(&self, claim: &Claim, verdict: Verdict, error: &str, response: &str) -> Result<()> {
        self.0.transact(Write, |db| claims::release(db, claim, verdict, error, response))
    }

    fn claim_delivery(
        &self,
        process: &str,
        request: Option<RequestId>,
        term: Duration,
    ) -> Result<Option<Delivery>> {
        self.0.transact(Write, |db| outputs::claim(db, process, request, term))
    }

    fn settle_delivery(&self, delivery: &Delivery, verdict: Verdict, reply: &str) -> Result<()> {
        self.0.transact(Durable, |db| outputs::settle(db, delivery, verdict, reply))
    }

    fn get(&self, request: RequestId) -> Result<Option<Request>> {
        Ok(self.0.transact(Read, |db| reading::select(db, "id = $1", &[request.into()]))?.pop())
    }

    fn list(
        &self,
        process: Option<&str>,
        before: Option<RequestId>,
        limit: usize,
    ) -> Result<Vec<Request>> {
        self.0.transact(Read, |db| reading::list(db, process, before, limit))
    }

    fn failures(&self, request: RequestId, after: u64, limit: usize) -> Result<Vec<ItemFailure>> {
        self.0.transact(Read, |db| reading::failures(db, request, after, limit))
    }

    fn response(&self, request: RequestId) -> Result<String> {
        self.0.transact(Read, |db| reading::response(db, request))
    }

    fn kept_lines(&self, request: RequestId) -> Result<Option<Vec<u64>>> {
        self.0.transact(Read, |db| reading::kept_lines(db, request))
    }

    fn reprocess(
        &self,
        request: RequestId,
        what: Reprocess,
        reserved: Duration,
    ) -> Result<Result<(), &'static str>> {
        self.0.transact(Durable, |db| upkeep::reprocess(db, request, what, reserved))
    }

    fn prune(&self, process: &str, keep: Duration) -> Result<()> {
        let old = self.0.transact(Read, |db| upkeep::old(db, process, keep))?;
        old.into_iter().try_for_each(|request| self.remove(request))
    }
}
