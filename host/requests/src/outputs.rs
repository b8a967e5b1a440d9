//! Delivers a finished request's response. Nothing of a payload decides where it goes.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use esa_model::process::{Output, Process};
use esa_model::request::{Delivery, RequestId, Verdict};

use crate::Desk;
use crate::desk::Response;

const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const REPLY_LENGTH: usize = 64 * 1024;
const LOGGED_LENGTH: usize = 4096;

fn excerpt(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(most)]
}

impl Desk<'_> {
    /// Makes one attempt at one output, and answers whether any was due.
    pub(crate) fn deliver(&self, process: &Process, request: Option<RequestId>) -> Result<bool> {
        // An attempt takes four requests at most: two for tokens, and two with them.
        let term = process.lease.0 + process.limits.request_timeout * 4;
        let Some(delivery) = self.requests.claim_delivery(&process.name, request, term)? else {
            return Ok(false);
        };
        let Some(output) = process.outputs.get(&delivery.output) else {
            let why = "the process no longer has this output";
            return self.requests.settle_delivery(&delivery, Verdict::GiveUp, why).map(|()| true);
        };
        let response = self.response(process, delivery.request)?;
        let again = match delivery.attempt > output.retries.into() {
            true => Verdict::GiveUp,
            false => {
                let (first, doublings) = (output.retry_after.0, (delivery.attempt - 1).min(20));
                Verdict::Again((first * (1 << doublings)).min(LONGEST_WAIT.max(first)))
            }
        };
        let attempt = self.send(process, output, &delivery, response, again);
        let (verdict, reply) = attempt.unwrap_or_else(|error| (again, format!("{error:#}")));
        self.requests.settle_delivery(&delivery, verdict, excerpt(&reply, REPLY_LENGTH))?;
        Ok(true)
    }

    /// `again` is the verdict on a failure that may pass.
    fn send(
        &self,
        process: &Process,
        output: &Output,
        Delivery { request, output: name, key, .. }: &Delivery,
        Response { text, is_json }: Response,
        again: Verdict,
    ) -> Result<(Verdict, String)> {
        if let Some(folder) = &output.folder {
            let file =
                format!("{}-{request}.{}", process.name, if is_json { "json" } else { "txt" });
            let written = replace(&self.host.folder().join(folder), &file, &text);
            let shown = folder.join(file).display().to_string();
            written.with_context(|| format!("cannot write {shown}"))?;
            return Ok((Verdict::Done, shown));
        }
        if output.http.is_none() {
            // Quoted, so that it is one line that no terminal obeys.
            let (process, response) = (&process.name, excerpt(&text, LOGGED_LENGTH));
            tracing::info!(target: "esa::output", process, request, ?response);
            return Ok((Verdict::Done, "logged".into()));
        }
        let kind = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
        let id = request.to_string();
        let headers = [("content-type", kind), ("idempotency-key", key), ("esa-request", &id)];
        let (status, body) = self.host.post(process, name, &headers, text)?;
        let verdict = match status {
            200..300 => Verdict::Done,
            408 | 409 | 425 | 429 | 500.. => again,
            _ => Verdict::GiveUp,
        };
        Ok((verdict, format!("{status} {body}")))
    }
}

/// A reader sees the whole file or none, and a link that has its name is replaced, not followed.
fn replace(folder: &Path, name: &str, text: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.prefix(".esa-tmp-").tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.persist(folder.join(name)).map(drop)?)
}
