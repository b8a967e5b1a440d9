//! One run of a system at a time. A file lock ends with its process, so a killed run leaves nothing
//! to wait for; the fence stops a run whose lock file was removed under it.

use std::fs::{self, File, TryLockError};

use anyhow::{Context, Result};
use esa_model::store::Lease;
use esa_model::term::Term;

use super::connection::Db;

/// The lock file, and whether it could be locked at once.
fn try_lock(db: &Db, name: &str) -> Result<(File, bool)> {
    let mut folder = db.path.clone().into_os_string();
    folder.push("-leases");
    // Names that this makes equal only wait for each other.
    let name: String =
        name.chars().map(|c| if c.is_alphanumeric() || c == '.' { c } else { '_' }).collect();
    let path = std::path::Path::new(&folder).join(name);
    let lock = || {
        fs::create_dir_all(&folder)?;
        let file = File::options().create(true).append(true).open(&path)?;
        match file.try_lock() {
            Ok(()) => Ok((file, true)),
            Err(TryLockError::WouldBlock) => Ok((file, false)),
            Err(TryLockError::Error(error)) => Err(error),
        }
    };
    lock().with_context(|| format!("cannot lock {}", path.display()))
}

/// Held until the file is dropped.
pub fn lock(db: &Db, name: &str, waiting: &dyn Fn()) -> Result<File> {
    let (file, locked) = try_lock(db, name)?;
    if !locked {
        waiting();
        file.lock().with_context(|| format!("cannot wait for the lease on `{name}`"))?;
    }
    Ok(file)
}

pub fn take(db: &Db, system: &str, waiting: &dyn Fn()) -> Result<Lease> {
    raise_fence(db, system, lock(db, system, waiting)?)
}

pub fn try_take(db: &Db, system: &str) -> Result<Option<Lease>> {
    let (file, locked) = try_lock(db, system)?;
    locked.then(|| raise_fence(db, system, file)).transpose()
}

fn raise_fence(db: &Db, system: &str, file: File) -> Result<Lease> {
    let fence: i64 = db.write(|conn| {
        let sql = "INSERT INTO esa_systems (name, fence) VALUES (?, 1)
                   ON CONFLICT DO UPDATE SET fence = fence + 1
                   RETURNING fence";
        Ok(conn.query_row(sql, [system], |row| row.get(0))?)
    })?;
    Ok(Lease {
        system: system.to_owned(),
        fence: fence as u64,
        term: Term::default(),
        guard: Box::new(file),
    })
}
