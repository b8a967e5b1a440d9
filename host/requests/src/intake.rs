//! Takes a payload in: from whoever makes a request, or from the row that an application inserted.

use std::io::Read;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use esa_model::limits::Size;
use esa_model::process::{Process, Work};
use esa_model::request::{Line, RequestId};

use crate::payload::{Shape, split};
use crate::{Desk, Refusal, import};

/// An inserted payload is read in one piece.
const LARGEST_INSERTED: u64 = 64 << 20;
/// Lines are stored in transactions of about this size.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_LINES: usize = 500;

impl Desk<'_> {
    /// The names that a CSV header is recognised by.
    fn known_names(&self, process: &Process) -> Result<Vec<String>> {
        Ok(match process.work() {
            Work::Import(table, mapping) => import::known_names(self.store, table, mapping)?,
            Work::Export(export) => self.store.table(&export.table)?.map_or(vec![], |it| it.key),
            Work::Processor => Vec::new(),
        })
    }

    /// Stores a request. A payload that is refused leaves nothing behind.
    pub(crate) fn take_in(
        &self,
        process: &Process,
        payload: impl Read,
        reserved: Duration,
    ) -> Result<RequestId> {
        let known = self.known_names(process)?;
        let request = self.requests.begin(&process.name)?;
        let stored = self.store_lines(request, process, &known, payload).and_then(|shape| {
            self.requests.publish(request, &serde_json::to_string(&shape)?, reserved)
        });
        if stored.is_err() {
            // What this leaves is pruned a day later.
            let _ = self.requests.remove(request);
        }
        stored.map(|()| request)
    }

    /// One thread writes while this one reads.
    fn store_lines(
        &self,
        request: RequestId,
        process: &Process,
        known: &[String],
        payload: impl Read,
    ) -> Result<Shape> {
        let (sender, batches) = mpsc::sync_channel::<Vec<Line>>(1);
        let requests = &*self.requests;
        std::thread::scope(|scope| {
            let writer = scope.spawn(move || {
                batches.into_iter().try_for_each(|lines| requests.append(request, &lines))
            });
            let send = move |lines| sender.send(lines).map_err(|_| anyhow!("the writer has gone"));
            let (mut batch, mut weight) = (Vec::new(), 0);
            let shape = split(payload, process, known, |line| {
                weight += line.bytes.len();
                batch.push(line);
                if weight < BATCH_BYTES && batch.len() < BATCH_LINES {
                    return Ok(());
                }
                weight = 0;
                send(std::mem::take(&mut batch))
            });
            let shape = shape.and_then(|shape| send(batch).map(|()| shape));
            drop(send);
            writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(shape)
        })
    }

    /// Cuts the earliest inserted payload into lines, and answers whether there was one.
    pub(crate) fn accept_inserted(&self, process: &Process) -> Result<bool> {
        let Some((request, payload)) = self.requests.inserted(&process.name, LARGEST_INSERTED)?
        else {
            return Ok(false);
        };
        let Some(payload) = payload else {
            let why = format!(
                "an inserted payload may have {}; `esa request add` and the API take larger ones",
                Size(LARGEST_INSERTED)
            );
            return self.requests.accept(request, Err(&why)).map(|()| true);
        };
        // The database has decoded it already.
        let (plain, mut lines) = (Process { encoding: None, ..process.clone() }, Vec::new());
        let shape = split(&payload[..], &plain, &self.known_names(process)?, |line| {
            lines.push(line);
            Ok(())
        });
        match shape.map_err(anyhow::Error::downcast::<Refusal>) {
            Ok(shape) => {
                self.requests.accept(request, Ok((&serde_json::to_string(&shape)?, &lines)))
            }
            Err(refusal) => self.requests.accept(request, Err(&refusal?.to_string())),
        }?;
        Ok(true)
    }
}
