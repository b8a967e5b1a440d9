//! Copies the write-ahead log into the database on another thread. Left to itself, SQLite does that
//! inside a commit, and a large run would spend a third of its time waiting for the disk.

use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use anyhow::Result;
use rusqlite::{Connection, OpenFlags};

/// The log starts over only when all of it has been copied, so at this length the writer waits.
const LONGEST_LOG_PAGES: i64 = 32_768;
/// SQLite's own default.
const USUAL_LOG_PAGES: i64 = 1000;

pub struct WriteBack {
    requests: Option<Sender<()>>,
    /// The log's length after each copy.
    lengths: Receiver<i64>,
    busy: bool,
    thread: Option<JoinHandle<()>>,
}

/// A failure leaves the log as it is, and a later commit meets the cause.
fn copy(conn: &Connection) -> i64 {
    conn.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(1)).unwrap_or(0)
}

impl WriteBack {
    pub fn start(path: &Path) -> Result<Self> {
        let conn = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let ((requests, requested), (report, lengths)) = (channel(), channel());
        let work = move || _ = requested.iter().try_for_each(|()| report.send(copy(&conn)));
        let thread = std::thread::Builder::new().name("esa-write-back".into()).spawn(work)?;
        Ok(WriteBack { requests: Some(requests), lengths, busy: false, thread: Some(thread) })
    }

    /// Runs a large transaction on `conn`, and leaves its copying to the thread.
    pub fn around<T>(
        &mut self,
        conn: &Connection,
        transaction: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        conn.pragma_update(None, "wal_autocheckpoint", 0)?;
        let result = transaction();
        conn.pragma_update(None, "wal_autocheckpoint", USUAL_LOG_PAGES)?;
        if let Ok(length) = self.lengths.try_recv() {
            self.busy = false;
            if length > LONGEST_LOG_PAGES {
                copy(conn);
            }
        }
        if !self.busy {
            self.busy = self.requests.iter().any(|requests| requests.send(()).is_ok());
        }
        result
    }
}

impl Drop for WriteBack {
    fn drop(&mut self) {
        self.requests = None;
        self.thread.take().map(JoinHandle::join);
    }
}
