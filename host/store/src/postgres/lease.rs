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
use uuid::Uuid;

use super::connection::Db;
use super::wire::Conn;

const TERM: &str = "clock_timestamp() + interval '30 s'";
const RENEWAL: Duration = Duration::from_secs(5);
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
        match self.db.write(|conn| conn.execute(sql, &[&self.name, &self.holder.to_string()])) {
            Ok(_) => drop(fs::remove_file(sign_of_life(self.holder))),
            // The file stays, unlocked, to say that the lease is free.
            Err(error) => tracing::debug!("cannot give back the lease: {error:#}"),
        }
    }
}

/// The new fence, and the holder that this one follows, unless the lease is taken.
fn try_take(conn: &Conn, name: &str, holder: Uuid) -> Result<Option<(i64, Option<Uuid>)>> {
    conn.execute("INSERT INTO esa_leases (name) VALUES ($1) ON CONFLICT DO NOTHING", &[&name])?;
    let sql = "SELECT holder::text, expires < clock_timestamp() FROM esa_leases WHERE name = $1
               FOR UPDATE SKIP LOCKED";
    let Some(lease) = conn.query(sql, &[&name])?.pop() else { return Ok(None) };
    let former = lease.try_get::<_, Option<&str>>(0)?.map(Uuid::try_parse).transpose()?;
    let expired: bool = lease.try_get(1)?;
    let dead = former.filter(|former| has_died(*former));
    if former.is_some() && dead.is_none() && !expired {
        return Ok(None);
    }
    let sql = format!(
        "UPDATE esa_leases SET fence = fence + 1, holder = $2::uuid, expires = {TERM}
         WHERE name = $1 RETURNING fence"
    );
    Ok(Some((conn.value(&sql, &[&name, &holder.to_string()])?, dead)))
}

pub fn take(db: &Arc<Db>, name: &str, waiting: &dyn Fn()) -> Result<Lease> {
    let (holder, (renewing, ended)) = (Uuid::new_v4(), mpsc::channel());
    // Without the file, a crash only makes the next run wait.
    let locked = File::create_new(sign_of_life(holder)).ok();
    if locked.as_ref().is_some_and(|file| file.lock().is_err()) {
        fs::remove_file(sign_of_life(holder))?;
    }
    let name = name.to_owned();
    let guard =
        Guard { db: db.clone(), name: name.clone(), holder, _locked: locked, _renewing: renewing };

    let mut waiting = Some(waiting);
    let (fence, dead) = loop {
        if let Some(taken) = db.write(|conn| try_take(conn, &name, holder))? {
            break taken;
        }
        waiting.take().inspect(|tell| tell());
        std::thread::sleep(POLL);
    };
    drop(dead.map(|dead| fs::remove_file(sign_of_life(dead))));

    let (db, system) = (db.clone(), name.clone());
    std::thread::Builder::new().name("lease".into()).spawn(move || {
        let sql = format!("UPDATE esa_leases SET expires = {TERM} WHERE name = $1 AND fence = $2");
        while ended.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
            if let Err(error) = db.write(|conn| conn.execute(&sql, &[&name, &fence])) {
                tracing::debug!("cannot renew the lease: {error:#}");
            }
        }
    })?;
    Ok(Lease { system, fence: fence as u64, guard: Box::new(guard) })
}
