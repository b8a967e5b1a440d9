//! One run of a system at a time, by a row that expires unless its holder renews it.
//!
//! A holder also locks a file of its own in the temporary folder. A rival that finds that file unlocked
//! knows that the holder died on this machine, and need not wait for the row to expire.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use anyhow::Result;
use esa_model::store::Lease;
use esa_model::term::{Moment, Term};
use uuid::Uuid;

use super::connection::Db;
use super::wire::Conn;

/// Checks the fence. Until the commit, the lease can be renewed and not be taken over. The advisory
/// lock only says whose transaction this is, for [`EVICT`].
pub const HOLD: &str = "SELECT pg_advisory_xact_lock_shared(tableoid::int, hashtext(name || fence))
    FROM esa_leases WHERE name = $1 AND fence = $2 FOR KEY SHARE";
/// Ends the transactions of a holder that was stopped in the middle of them.
const EVICT: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objsubid = 2 AND classid = 'esa_leases'::regclass
      AND objid = hashtext($1 || $2)::oid AND datname = current_database() AND usename = session_user";
const EXPIRES: &str = "clock_timestamp() + $3 * interval '1 ms'";
/// In each term. A holder stops one of these before its term ends.
const RENEWALS: u32 = 6;
const POLL: Duration = Duration::from_millis(100);

fn sign_of_life(holder: Uuid) -> PathBuf {
    std::env::temp_dir().join(format!("esa-lease-{holder}"))
}

fn has_died(holder: Uuid) -> bool {
    let path = sign_of_life(holder);
    path.is_file() && File::open(path).is_ok_and(|file| file.try_lock().is_ok())
}

struct Guard {
    db: Arc<Db>,
    name: String,
    holder: Uuid,
    _locked: Option<File>,
    /// Dropping it ends the renewals.
    _renewing: Sender<()>,
}

impl Drop for Guard {
    fn drop(&mut self) {
        let sql = "UPDATE esa_leases SET holder = NULL WHERE name = $1 AND holder = $2::uuid";
        match self.db.once(|conn| conn.execute(sql, &[&self.name, &self.holder.to_string()])) {
            Ok(_) => drop(fs::remove_file(sign_of_life(self.holder))),
            // The file stays, unlocked, to say that the lease is free.
            Err(error) => tracing::debug!("cannot give back the lease: {error:#}"),
        }
    }
}

pub fn take(db: &Arc<Db>, name: &str, waiting: &dyn Fn()) -> Result<Lease> {
    let mut waiting = Some(waiting);
    loop {
        if let Some(lease) = try_take(db, name)? {
            return Ok(lease);
        }
        waiting.take().inspect(|tell| tell());
        std::thread::sleep(POLL);
    }
}

pub fn try_take(db: &Arc<Db>, name: &str) -> Result<Option<Lease>> {
    db.check_writable()?;
    let sql =
        "SELECT fence, holder::text, expires < clock_timestamp() FROM esa_leases WHERE name = $1";
    let Some(row) = db.once(|conn| conn.query(sql, &[&name]))?.pop() else {
        let sql = "INSERT INTO esa_leases (name) VALUES ($1) ON CONFLICT DO NOTHING";
        return db.once(|conn| conn.execute(sql, &[&name])).and_then(|_| try_take(db, name));
    };
    let (fence, expired): (i64, bool) = (row.try_get(0)?, row.try_get(2)?);
    let former = row.try_get::<_, Option<&str>>(1)?.map(Uuid::try_parse).transpose()?;
    let dead = former.filter(|former| has_died(*former));
    let is_free = former.is_none() || dead.is_some();
    if !is_free && !expired {
        return Ok(None);
    }

    let (holder, (renewing, ended)) = (Uuid::new_v4(), mpsc::channel());
    // Without the file, a crash only makes the next run wait.
    let locked = File::create_new(sign_of_life(holder)).ok();
    if locked.as_ref().is_some_and(|file| file.lock().is_err()) {
        fs::remove_file(sign_of_life(holder))?;
    }
    let name = name.to_owned();
    let guard =
        Guard { db: db.clone(), name: name.clone(), holder, _locked: locked, _renewing: renewing };
    let (length, asked) = (db.address().lease, Moment::now());
    let (renewal, milliseconds) = (length / RENEWALS, length.as_millis() as i64);
    let sql = format!(
        "UPDATE esa_leases SET fence = fence + 1, holder = $4::uuid, expires = {EXPIRES}
         WHERE name IN (SELECT name FROM esa_leases
                        WHERE name = $1 AND fence = $2 AND ({is_free} OR expires < clock_timestamp())
                        FOR UPDATE SKIP LOCKED)"
    );
    let take =
        |conn: &Conn| conn.execute(&sql, &[&name, &fence, &milliseconds, &holder.to_string()]);
    if db.once(take)? == 0 {
        let sql = format!(
            "{EVICT} AND EXISTS (SELECT FROM esa_leases WHERE name = $1 AND expires < clock_timestamp())"
        );
        return db.once(|conn| conn.execute(&sql, &[&name, &fence])).map(|_| None);
    }
    drop(dead.map(|dead| fs::remove_file(sign_of_life(dead))));

    let (fence, term) = (fence + 1, Term::new(asked, length - renewal));
    let lease = Lease {
        system: name.clone(),
        fence: fence as u64,
        term: term.clone(),
        guard: Box::new(guard),
    };
    let db = db.clone();
    std::thread::Builder::new().name("lease".into()).spawn(move || {
        let sql =
            format!("UPDATE esa_leases SET expires = {EXPIRES} WHERE name = $1 AND fence = $2");
        while ended.recv_timeout(renewal) == Err(RecvTimeoutError::Timeout) {
            let asked = Moment::now();
            match db.once(|conn| conn.execute(&sql, &[&name, &fence, &milliseconds])) {
                Ok(0) => return,
                Ok(_) => term.renew(asked),
                Err(error) => tracing::debug!("cannot renew the lease: {error:#}"),
            }
        }
    })?;
    Ok(Some(lease))
}
