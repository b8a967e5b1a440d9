//! Connections, the bookkeeping's format, and transactions that check the lease.
//!
//! Nothing outlives a transaction, not even a setting, so the next may run on any server connection.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use esa_model::adapter::Access;
use esa_model::store::Lease;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;
use super::failure::Failure;
use super::wire::Conn;
use super::{lease, tls};
use crate::roster;

const FORMAT: i64 = 1;
const SCHEMA: &str = include_str!("schema.sql");
const OLDEST_SERVER: i64 = 130_000;
/// How long an application may hold a lock before a run gives up.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// Values cross as text, so its form must not depend on the role's settings. The time zone stays,
/// because the application's defaults and triggers use it.
const SETTINGS: &str = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL jit = off;
    SET LOCAL lock_timeout = '60s'; SET LOCAL idle_in_transaction_session_timeout = '60s'";
const READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// Every commit is durable: a run may outlive a server's crash, and would build on what that lost.
const WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'";

/// Where the search path finds the bookkeeping.
const FIND_SCHEMA: &str = "SELECT relnamespace::regnamespace::text FROM pg_class
    WHERE relname = 'esa_format' AND pg_table_is_visible(oid)";

pub struct Db {
    address: Address,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Conn>>,
    access: Access,
    has_bookkeeping: AtomicBool,
}

impl Db {
    pub fn open(address: &Address, access: Access) -> Result<Db> {
        let open = || {
            let db = Db {
                tls: tls::connector(address.verify, address.roots())?,
                address: address.clone(),
                idle: Mutex::default(),
                access,
                has_bookkeeping: AtomicBool::new(false),
            };
            let ready = db.read(|conn| check_server(conn).and_then(|()| db.is_ready(conn)))?;
            if !ready && access == Access::AsGranted {
                db.write(|conn| db.create_bookkeeping(conn))?;
            }
            anyhow::Ok(db)
        };
        open().with_context(|| format!("cannot open the database {address}"))
    }

    fn create_bookkeeping(&self, conn: &Conn) -> Result<()> {
        // "esa" in ASCII. The lock ends with the transaction.
        conn.script("SELECT pg_advisory_xact_lock(x'657361'::bigint)")?;
        if conn.query(FIND_SCHEMA, &[])?.is_empty() {
            conn.script(SCHEMA).context(
                "esa keeps its tables in the first schema of the role's search path, \
                 and needs CREATE on it",
            )?;
            conn.script(&roster::SCHEMA.replace("main.", ""))?;
            conn.execute("INSERT INTO esa_format VALUES ($1)", &[&FORMAT])?;
        }
        Ok(())
    }

    /// Whether the bookkeeping exists. It may not, if the database was opened for reading.
    pub fn is_ready(&self, conn: &Conn) -> Result<bool> {
        if self.has_bookkeeping.load(Ordering::Relaxed) {
            return Ok(true);
        }
        if conn.query(FIND_SCHEMA, &[])?.is_empty() {
            return Ok(false);
        }
        let version: i64 = conn.value("SELECT version FROM esa_format", &[])?;
        ensure!(
            version == FORMAT,
            "its bookkeeping has format {version} and this esa knows {FORMAT}; use a newer esa"
        );
        self.has_bookkeeping.store(true, Ordering::Relaxed);
        Ok(true)
    }

    /// Runs `work` on one snapshot.
    pub fn read<T>(&self, work: impl FnOnce(&Conn) -> Result<T>) -> Result<T> {
        self.transact(Access::ReadOnly, work)
    }

    /// Like [`Db::read`], and bookkeeping that does not exist reads as empty.
    pub fn look_up<T: Default>(&self, work: impl FnOnce(&Conn) -> Result<T>) -> Result<T> {
        self.read(|conn| if self.is_ready(conn)? { work(conn) } else { Ok(T::default()) })
    }

    /// Runs `work` in a transaction, and again from the start while it finds the database busy.
    pub fn write<T>(&self, mut work: impl FnMut(&Conn) -> Result<T>) -> Result<T> {
        self.check_writable()?;
        let started = Instant::now();
        loop {
            match self.transact(Access::AsGranted, &mut work) {
                Err(error) if Failure::is_busy(&error) && started.elapsed() < BUSY_TIMEOUT => {
                    let pause = Duration::from_millis(fastrand::u64(5..30));
                    std::thread::sleep(pause + started.elapsed().min(BUSY_TIMEOUT / 6) / 10);
                }
                result => return result,
            }
        }
    }

    /// Runs a statement that is harmless to repeat, as a transaction of its own. No lock is then held
    /// while this process could be stopped.
    pub fn once<T>(&self, statement: impl Fn(&Conn) -> Result<T>) -> Result<T> {
        let on = |conn: Conn| statement(&conn).inspect(|_| self.put_back(conn));
        match self.with_idle(Vec::pop).map(on) {
            Some(Ok(result)) => Ok(result),
            _ => on(self.connect(|| {})?),
        }
    }

    pub fn check_writable(&self) -> Result<()> {
        ensure!(self.access == Access::AsGranted, "the database was opened for reading only");
        Ok(())
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn connect(&self, notified: impl Fn() + Send + 'static) -> Result<Conn> {
        Conn::connect(&self.address.config, &self.tls, notified)
    }

    fn put_back(&self, conn: Conn) {
        if self.address.reuse {
            self.with_idle(|idle| idle.push(conn));
        }
    }

    fn begin(&self, begin: &str) -> Result<Conn> {
        let sql = format!("{begin}; {SETTINGS}");
        // An idle connection may have been closed since, by a restart or a pooler.
        while let Some(conn) = self.with_idle(Vec::pop) {
            if conn.script(&sql).is_ok() {
                return Ok(conn);
            }
        }
        let conn = self.connect(|| {})?;
        conn.script(&sql).map(|()| conn)
    }

    fn transact<T>(&self, access: Access, work: impl FnOnce(&Conn) -> Result<T>) -> Result<T> {
        let writes = access == Access::AsGranted;
        let mut conn = self.begin(if writes { WRITE } else { READ })?;
        conn.writes = writes;
        let result = work(&conn);
        let ended = conn.script(if result.is_ok() { "COMMIT" } else { "ROLLBACK" });
        self.put_back(conn);
        result.and_then(|result| ended.map(|()| result))
    }

    fn with_idle<T>(&self, work: impl FnOnce(&mut Vec<Conn>) -> T) -> T {
        work(&mut self.idle.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The bookkeeping's schema, as SQL.
pub fn schema(conn: &Conn) -> Result<String> {
    conn.value(FIND_SCHEMA, &[])
}

fn check_server(conn: &Conn) -> Result<()> {
    let server = conn.row(
        "SELECT current_setting('server_version_num')::bigint, current_setting('server_encoding')",
        &[],
    )?;
    ensure!(server.try_get::<_, i64>(0)? >= OLDEST_SERVER, "esa needs PostgreSQL 13 or later");
    let encoding: &str = server.try_get(1)?;
    ensure!(encoding == "UTF8", "its encoding is {encoding}, and esa needs UTF8");
    Ok(())
}

/// The database as one holder of a lease, or one reader, uses it.
#[derive(Clone)]
pub struct Session {
    pub db: Arc<Db>,
    lease: Option<(String, i64)>,
}

impl Session {
    pub fn new(db: Arc<Db>, lease: Option<&Lease>) -> Self {
        Session { db, lease: lease.map(|lease| (lease.system.clone(), lease.fence as i64)) }
    }

    pub fn can_write(&self) -> bool {
        self.lease.is_some()
    }

    pub fn write<T>(&self, mut work: impl FnMut(&Conn) -> Result<T>) -> Result<T> {
        let Some((system, fence)) = &self.lease else { bail!("a write needs the system's lease") };
        self.db.write(|conn| {
            let held = conn.execute(lease::HOLD, &[system, fence])? == 1;
            ensure!(held, "another run of `{system}` has taken over");
            work(conn)
        })
    }
}
