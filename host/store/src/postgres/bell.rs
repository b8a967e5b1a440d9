//! Notices commits. The server's snapshot says whether there were any, and is polled. Where
//! notifications arrive, they wake the poll, which can then be rare.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio_postgres::config::Host;

use super::connection::Db;
use super::wire::Conn;
use crate::roster::Watch;

/// For a trigger's body. NOTIFY fails a transaction that is then prepared, or when its queue is full,
/// and those that use it commit one at a time. So it is left to the poll wherever one of the first
/// two could happen, and while another transaction is about to notify.
pub const RING: &str = "
    IF current_setting('max_prepared_transactions') = '0' THEN
        IF pg_try_advisory_xact_lock(x'657361'::int, 0) THEN
            PERFORM pg_notify('esa', '') WHERE pg_notification_queue_usage() < 0.01;
        END IF;
    END IF;";

const POLL: Duration = Duration::from_millis(30);
const RARE_POLL: Duration = Duration::from_millis(250);
/// The transactions that did not notify, since this one did, commit at about the same time.
const AFTER_A_RING: Duration = Duration::from_secs(1);
const RECONNECT: Duration = Duration::from_secs(10);

pub struct Bell {
    db: Arc<Db>,
    snapshot: String,
    listener: Option<(Conn, Receiver<()>)>,
    /// None once it is known that listening is of no use.
    connect_at: Option<Instant>,
    /// None until a notification has proved that they arrive.
    rung: Option<Instant>,
}

impl Bell {
    pub fn new(db: Arc<Db>) -> Bell {
        let connect_at = db.address().reuse.then(Instant::now);
        Bell { db, snapshot: String::new(), listener: None, connect_at, rung: None }
    }

    /// A pooler would leave our LISTEN on a connection that it lends to others. It gives itself away
    /// by listening on another port than the server does.
    fn is_worth_listening(&self) -> Result<bool> {
        let sql = "SELECT inet_server_port(), current_setting('max_prepared_transactions') = '0'";
        let server = self.db.once(|conn| conn.row(sql, &[]))?;
        let config = &self.db.address().config;
        let is_direct = match server.try_get::<_, Option<i32>>(0)? {
            Some(port) if config.get_ports().is_empty() => port == 5432,
            Some(port) => config.get_ports().iter().any(|ours| i32::from(*ours) == port),
            None => !config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_))),
        };
        Ok(is_direct && server.try_get(1)?)
    }

    fn listen(&mut self) -> Result<()> {
        self.connect_at = Some(Instant::now() + RECONNECT);
        if !self.is_worth_listening()? {
            tracing::debug!("notifications cannot be relied on here, so the database is polled");
            self.connect_at = None;
            return Ok(());
        }
        let (ring, rings) = sync_channel(1);
        let conn = self.db.connect(move || _ = ring.try_send(()))?;
        conn.script("LISTEN esa")?;
        self.db.once(|conn| conn.script("NOTIFY esa"))?;
        self.listener = Some((conn, rings));
        Ok(())
    }
}

impl Watch for Bell {
    fn wait(&mut self) -> Result<bool> {
        if self.listener.is_none() && self.connect_at.is_some_and(|at| at <= Instant::now()) {
            self.listen().unwrap_or_else(|error| tracing::debug!("cannot listen: {error:#}"));
        }
        let is_quiet = self.rung.is_some_and(|rung| rung.elapsed() > AFTER_A_RING);
        let pause = if is_quiet || !self.db.address().reuse { RARE_POLL } else { POLL };
        match self.listener.as_ref().map(|(_, rings)| rings.recv_timeout(pause)) {
            Some(Ok(())) => self.rung = Some(Instant::now()),
            Some(Err(RecvTimeoutError::Timeout)) => {}
            Some(Err(RecvTimeoutError::Disconnected)) => (self.listener, self.rung) = (None, None),
            None => std::thread::sleep(pause),
        }
        let sql = "SELECT pg_current_snapshot()::text";
        let snapshot: String = self.db.once(|conn| conn.value(sql, &[]))?;
        Ok(std::mem::replace(&mut self.snapshot, snapshot) != self.snapshot)
    }
}
