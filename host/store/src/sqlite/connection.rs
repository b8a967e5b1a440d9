//! The connection, its settings, and transactions that check the lease.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use esa_model::adapter::Access;
use esa_model::store::Lease;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};

use super::write_back::WriteBack;
use crate::roster;

pub const CACHE_KIB: i64 = 8192;
const FORMAT: i64 = 1;
const SCHEMA: &str = include_str!("schema.sql");
/// How long an application may hold its write lock before a run gives up.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Db {
    /// Started by the first large write. It is dropped first, so that ours is the last connection.
    write_back: Mutex<Option<WriteBack>>,
    conn: Mutex<Connection>,
    pub path: PathBuf,
    access: Access,
}

impl Db {
    pub fn open(path: &Path, access: Access) -> Result<Db> {
        super::unchecked::start_library();
        let open = || {
            let folder =
                path.parent().filter(|folder| *folder != Path::new("") && !folder.exists());
            if let Some(folder) = folder {
                bail!("the folder {} does not exist", folder.display());
            }
            // Read-write even to read, since a read-only connection leaves `-wal` files behind.
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let conn = match access {
                Access::AsGranted => {
                    Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_CREATE)?
                }
                Access::ReadOnly if path.try_exists()? => Connection::open_with_flags(path, flags)?,
                Access::ReadOnly => Connection::open_in_memory()?,
            };
            configure(&conn, access)?;
            // Leases go beside the real file, whichever link leads to it.
            let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            let db = Db { write_back: Mutex::default(), conn: Mutex::new(conn), path, access };
            db.ensure_schema()?;
            anyhow::Ok(db)
        };
        open().with_context(|| format!("cannot open the database {}", path.display()))
    }

    fn ensure_schema(&self) -> Result<()> {
        if self.read(has_schema)? {
            return Ok(());
        }
        let create = |conn: &Connection, schema: &str| {
            conn.execute_batch(&SCHEMA.replace("main.", schema))?;
            conn.execute_batch(&roster::SCHEMA.replace("main.", schema))?;
            conn.execute("INSERT INTO esa_format VALUES (?)", [FORMAT])?;
            Ok(())
        };
        match self.access {
            Access::ReadOnly => self.read(|conn| create(conn, "temp.")),
            Access::AsGranted => {
                self.write(|conn| if has_schema(conn)? { Ok(()) } else { create(conn, "main.") })
            }
        }
    }

    /// The connection outside any transaction.
    pub fn lock(&self) -> MutexGuard<'_, Connection> {
        // A panic rolls its transaction back, so the connection is still sound.
        self.conn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` on one snapshot. It may write temporary tables.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        transact(&self.lock(), rusqlite::TransactionBehavior::Deferred, work)
    }

    /// Runs `work` under the write lock. A crash keeps all of it or none.
    pub fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        ensure!(self.access == Access::AsGranted, "the database was opened for reading only");
        transact(&self.lock(), rusqlite::TransactionBehavior::Immediate, work)
    }

    /// Like [`Db::write`], and this commit and all before it survive a power cut.
    pub fn write_durably<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        ensure!(self.access == Access::AsGranted, "the database was opened for reading only");
        let conn = self.lock();
        conn.execute_batch("PRAGMA synchronous = FULL")?;
        let result = transact(&conn, rusqlite::TransactionBehavior::Immediate, work);
        conn.execute_batch("PRAGMA synchronous = NORMAL")?;
        result
    }
}

fn transact<T>(
    conn: &Connection,
    behavior: rusqlite::TransactionBehavior,
    work: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    let transaction = rusqlite::Transaction::new_unchecked(conn, behavior)?;
    let result = work(conn)?;
    transaction.commit()?;
    Ok(result)
}

fn configure(conn: &Connection, access: Access) -> Result<()> {
    conn.busy_timeout(BUSY_TIMEOUT)?;
    conn.set_prepared_statement_cache_capacity(128);
    conn.pragma_update(None, "cache_size", -CACHE_KIB)?;
    // The thread helps to sort for a new index.
    conn.execute_batch("PRAGMA threads = 1; PRAGMA foreign_keys = ON;")?;
    if access == Access::ReadOnly {
        return Ok(());
    }
    // With a write-ahead log, readers and the writer do not block each other. Switching to it can
    // fail without calling the busy handler.
    let started = Instant::now();
    loop {
        match conn.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return Ok(result?),
        }
    }
}

fn has_schema(conn: &Connection) -> Result<bool> {
    if !conn.prepare("SELECT 1 FROM main.sqlite_schema WHERE name = 'esa_format'")?.exists([])? {
        return Ok(false);
    }
    let version: i64 = conn.query_row("SELECT version FROM esa_format", [], |row| row.get(0))?;
    ensure!(
        version == FORMAT,
        "its bookkeeping has format {version} and this esa knows {FORMAT}; use a newer esa"
    );
    Ok(true)
}

/// The database as one holder of a lease, or one reader, uses it.
#[derive(Clone)]
pub struct Session {
    pub db: Arc<Db>,
    lease: Option<(String, u64)>,
}

impl Session {
    pub fn new(db: Arc<Db>, lease: Option<&Lease>) -> Self {
        Session { db, lease: lease.map(|lease| (lease.system.clone(), lease.fence)) }
    }

    pub fn can_write(&self) -> bool {
        self.lease.is_some()
    }

    pub fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.db.write(|conn| self.check_fence(conn).and_then(|()| work(conn)))
    }

    pub fn write_durably<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.db.write_durably(|conn| self.check_fence(conn).and_then(|()| work(conn)))
    }

    /// Like [`Session::write`], for one of many batches of `rows`.
    pub fn write_batch<T>(
        &self,
        rows: usize,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        const LARGE: usize = 200;
        if rows < LARGE {
            return self.write(work);
        }
        let mut write_back = self.db.write_back.lock().unwrap_or_else(PoisonError::into_inner);
        let write_back = match &mut *write_back {
            Some(started) => started,
            none => none.insert(WriteBack::start(&self.db.path)?),
        };
        let conn = self.db.lock();
        write_back.around(&conn, || {
            transact(&conn, rusqlite::TransactionBehavior::Immediate, |conn| {
                self.check_fence(conn).and_then(|()| work(conn))
            })
        })
    }

    fn check_fence(&self, conn: &Connection) -> Result<()> {
        let Some((system, fence)) = &self.lease else { bail!("a write needs the system's lease") };
        let latest: Option<i64> = conn
            .prepare_cached("SELECT fence FROM esa_systems WHERE name = ?")?
            .query_row([system], |row| row.get(0))
            .optional()?;
        ensure!(latest == Some(*fence as i64), "another run of `{system}` has taken over");
        Ok(())
    }
}
