//! Requests, and the database as their workers see it.
//!
//! A payload is kept as *lines*: pieces that hold whole items, and that give the payload back when
//! they are joined. Items are counted from 1, and a line is known by its first.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::process::Reprocess;
use crate::report::Counts;

pub type RequestId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RequestStatus {
    /// It waits for a worker, or one is at it.
    Pending,
    Ok,
    /// It finished, and some items failed.
    Attention,
    Failed,
}

/// What is said of a request: the JSON of `esa request`.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Request {
    #[schema(value_type = u64)]
    pub id: RequestId,
    pub process: String,
    pub status: RequestStatus,
    #[schema(value_type = String, format = DateTime)]
    pub created: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished: Option<Timestamp>,
    pub items: u64,
    /// Items that have been dealt with, the failed ones among them.
    pub done: u64,
    pub failed: u64,
    pub lines: u64,
    /// Rows that an import wrote, or records that an export did.
    pub written: Counts,
    /// Why it failed, or why its last attempt did.
    pub error: Option<String>,
    pub outputs: Vec<Delivered>,
}

/// A request in more detail.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct RequestReport {
    #[serde(flatten)]
    pub request: Request,
    /// The first hundred.
    pub failures: Vec<ItemFailure>,
    /// What a processor has answered. For a failed request it is the error output.
    pub response: Option<String>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Delivered {
    pub name: String,
    pub status: RequestStatus,
    pub attempts: u64,
    /// What the last attempt was answered, or why it failed.
    pub reply: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct ItemFailure {
    pub item: u64,
    pub message: String,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub items: Range<u64>,
    pub bytes: Vec<u8>,
}

/// A line as a worker gets it.
#[derive(Debug, Default)]
pub struct StoredLine {
    pub bytes: Vec<u8>,
    /// Items before this one have had their turn, and get another only if they are among `failed`.
    pub fresh_from: u64,
    /// In order.
    pub failed: Vec<u64>,
}

/// Which lines may be worked on at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Any,
    /// One worker's in each request.
    OneWorker,
    /// One worker's, in the earliest request of the process.
    InOrder,
}

/// What a worker asks for.
pub struct Wanted<'a> {
    pub process: &'a str,
    /// The request that this worker has reserved.
    pub reserved: Option<RequestId>,
    pub sharing: Sharing,
    /// It gets as many lines as stay within so many items, and one at least.
    pub items: u64,
    pub term: Duration,
}

/// The lease on some lines of one request.
#[derive(Clone, Debug)]
pub struct Claim {
    pub request: RequestId,
    /// Random. Every commit checks that the lines still have it.
    pub holder: i64,
    pub term: Duration,
    /// How to read the lines.
    pub shape: String,
    /// Attempts that have failed since the last commit.
    pub attempts: u64,
    /// Each line's first item, and its items that are left.
    pub lines: Vec<(u64, Range<u64>)>,
}

/// What became of the next items of a claim.
#[derive(Debug, Default)]
pub struct Progress {
    pub items: Range<u64>,
    pub failures: Vec<ItemFailure>,
    pub response: String,
    pub written: Counts,
}

/// One attempt at one output.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub request: RequestId,
    pub output: String,
    /// Counted from 1.
    pub attempt: u64,
    /// The same for each attempt, and another once the request has been reprocessed.
    pub key: String,
}

/// What becomes of something that was tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Done,
    Again(Duration),
    GiveUp,
}

pub trait Requests: Send + Sync {
    /// Starts a request that nobody sees until it is published.
    fn begin(&self, process: &str) -> Result<RequestId>;
    fn append(&self, request: RequestId, lines: &[Line]) -> Result<()>;
    /// Other workers leave it alone for the time that it is `reserved`.
    fn publish(&self, request: RequestId, shape: &str, reserved: Duration) -> Result<()>;
    fn remove(&self, request: RequestId) -> Result<()>;

    /// The processes that may have work or outputs due.
    fn waiting(&self) -> Result<Vec<String>>;
    /// The earliest request that an application inserted, with its payload unless that has more
    /// than `most` bytes.
    fn inserted(&self, process: &str, most: u64) -> Result<Option<(RequestId, Option<Vec<u8>>)>>;
    /// Replaces its payload by lines, or fails it, unless another worker has done so.
    fn accept(&self, request: RequestId, read: Result<(&str, &[Line]), &str>) -> Result<()>;
    /// Fails what has been open of a process for a day, and that no worker has.
    fn abandon(&self, process: &str, why: &str) -> Result<()>;

    fn claim(&self, wanted: &Wanted) -> Result<Option<Claim>>;
    /// Answers whether the claim still holds.
    fn renew(&self, claim: &Claim) -> Result<bool>;
    /// None if it was not kept.
    fn line(&self, request: RequestId, first: u64) -> Result<Option<StoredLine>>;
    /// Answers whether the claim still held. The request's last commit makes its `outputs` due.
    fn commit(
        &self,
        claim: &Claim,
        progress: &Progress,
        keep_payload: bool,
        outputs: &[&str],
    ) -> Result<bool>;
    /// Gives a claim back after an `error`, with what was made of the response before it.
    fn release(&self, claim: &Claim, verdict: Verdict, error: &str, response: &str) -> Result<()>;

    /// An output that is due, which nobody else gets for the `term`.
    fn claim_delivery(
        &self,
        process: &str,
        request: Option<RequestId>,
        term: Duration,
    ) -> Result<Option<Delivery>>;
    fn settle_delivery(&self, delivery: &Delivery, verdict: Verdict, reply: &str) -> Result<()>;

    fn get(&self, request: RequestId) -> Result<Option<Request>>;
    /// Newest first.
    fn list(
        &self,
        process: Option<&str>,
        before: Option<RequestId>,
        limit: usize,
    ) -> Result<Vec<Request>>;
    fn failures(&self, request: RequestId, after: u64, limit: usize) -> Result<Vec<ItemFailure>>;
    fn response(&self, request: RequestId) -> Result<String>;
    /// Each line's first item, unless the payload was not kept.
    fn kept_lines(&self, request: RequestId) -> Result<Option<Vec<u64>>>;

    /// Opens a finished request again, reserved as in [`Requests::publish`]. The inner error says why not.
    fn reprocess(
        &self,
        request: RequestId,
        what: Reprocess,
        reserved: Duration,
    ) -> Result<Result<(), &'static str>>;
    /// Removes the requests that finished longer ago than `keep`, and uploads that were broken off.
    fn prune(&self, process: &str, keep: Duration) -> Result<()>;
}
