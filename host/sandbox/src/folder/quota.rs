//! Bounds how much an instance adds to its folder. What it removes is credited, so that a file can
//! be rewritten any number of times.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt as _};
use std::sync::{Arc, Mutex, Weak};

use cap_std::fs::MetadataExt as _;
use esa_model::limits::Limit;
use wasmtime_wasi::p2::{FsError, FsResult};

use crate::ledger::{Ledger, lock};

type Identity = (u64, u64);

pub(super) struct Quota {
    ledger: Arc<Ledger>,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    bytes: i128,
    entries: i128,
    open: Vec<(Identity, Weak<File>)>,
    /// Files without a name, and their sizes. Their space is free once the guest closes them.
    removed: Vec<(Identity, u64)>,
}

impl Account {
    fn settle(&mut self) {
        self.open.retain(|(_, file)| file.strong_count() > 0);
        let is_open = |identity| self.open.iter().any(|(open, _)| *open == identity);
        for (_, size) in self.removed.extract_if(.., |(identity, _)| !is_open(*identity)) {
            self.bytes -= i128::from(size);
        }
    }
}

impl Quota {
    pub fn new(ledger: Arc<Ledger>) -> Arc<Self> {
        Arc::new(Quota { ledger, account: Mutex::default() })
    }

    /// Notes that the guest holds this file open, for as long as the result lives.
    pub fn track(&self, file: File) -> FsResult<Arc<File>> {
        let metadata = file.metadata()?;
        let (file, mut account) = (Arc::new(file), lock(&self.account));
        account.settle();
        account.open.push(((metadata.dev(), metadata.ino()), Arc::downgrade(&file)));
        Ok(file)
    }

    pub fn add_entry(&self) -> FsResult<()> {
        let mut account = lock(&self.account);
        account.entries += 1;
        if account.entries > self.ledger.limits().new_files.into() {
            return Err(FsError::trap(self.ledger.exceed(Limit::NewFiles)));
        }
        Ok(())
    }

    pub fn remove_entry(&self, was: &cap_std::fs::Metadata) {
        let mut account = lock(&self.account);
        account.entries -= 1;
        if was.is_file() && was.nlink() == 1 {
            account.removed.push(((was.dev(), was.ino()), was.len()));
            account.settle();
        }
    }

    /// Holes count in full: the guest could fill them later, or a backup would.
    fn charge(&self, from: u64, to: u64) -> FsResult<()> {
        let mut account = lock(&self.account);
        account.bytes += i128::from(to) - i128::from(from);
        let most = i128::from(self.ledger.limits().disk);
        if account.bytes > most {
            account.settle();
        }
        if account.bytes > most {
            return Err(FsError::trap(self.ledger.exceed(Limit::Disk)));
        }
        Ok(())
    }

    pub fn resize(&self, file: &File, size: u64) -> FsResult<()> {
        let before = file.metadata()?;
        if size > before.len() {
            self.charge(before.len(), size)?;
        }
        file.set_len(size)?;
        // A removed file is credited as a whole, and must not be credited twice.
        if size < before.len() && before.nlink() > 0 {
            self.charge(before.len(), size)?;
        }
        Ok(())
    }

    /// Writes at an offset, or at the end.
    pub fn write(&self, file: &File, bytes: &[u8], offset: Option<u64>) -> FsResult<()> {
        let size = file.metadata()?.len();
        let offset = offset.unwrap_or(size);
        self.charge(size, size.max(offset.saturating_add(bytes.len() as u64)))?;
        Ok(file.write_all_at(bytes, offset)?)
    }
}
