//! The changes that a guest can make to its folder's entries. It can never make, move or remove a
//! link, nor move a folder: each could change what a protected path means.

use std::fs::File;
use std::os::unix::fs::MetadataExt as _;
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::{MetadataExt as _, OpenOptions, OpenOptionsExt};
use esa_model::limits::Limit;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::rules::{Refusal, is_temporary};
use super::{Folder, Intent, Place, or_dot, replace};

impl Folder {
    /// Another system's temporary file may hold what this one's patterns do not cover.
    pub(super) fn require_own_if_temporary(&self, place: &Place, intent: Intent) -> FsResult<()> {
        let Some(found) = place.found.as_ref().filter(|found| found.is_file()) else {
            return Ok(());
        };
        let own = self.temporaries.get(&place.path).and_then(|file| file.metadata().ok());
        if is_temporary(&place.path) && own.is_none_or(|own| own.ino() != found.ino()) {
            return self.refuse(intent, &place.path, Refusal::Temporary);
        }
        Ok(())
    }

    /// A file there would keep the host from making its own below it.
    fn require_free_for_a_file(&self, place: &Place) -> FsResult<()> {
        match self.rules.protected.lies_below(&self.rules.root.join(&place.path)) {
            true => self.refuse(Intent::Write, &place.path, Refusal::Protected),
            false => Ok(()),
        }
    }

    fn require_no_link(&self, spelt: &Path) -> FsResult<()> {
        match self.root.symlink_metadata(spelt).is_ok_and(|found| found.is_symlink()) {
            true => self.refuse(Intent::Write, spelt, Refusal::Link),
            false => Ok(()),
        }
    }

    pub(super) fn open_to_write(&mut self, spelt: &Path, how: OpenFlags) -> FsResult<Arc<File>> {
        let mut place = self.reach(spelt, Intent::Write)?;
        let temporary = is_temporary(&place.path);
        if place.found.is_some() && how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) {
            return Err(ErrorCode::Exist.into());
        }
        // One that a killed run left behind is replaced, as it may be open elsewhere.
        let afresh = how.contains(OpenFlags::CREATE | OpenFlags::TRUNCATE);
        if temporary && afresh && place.found.take().is_some() {
            self.remove_file(spelt)?;
        }
        self.require_own_if_temporary(&place, Intent::Write)?;

        let mut options = OpenOptions::new();
        options.read(true).write(true);
        let is_new = place.found.is_none() && how.contains(OpenFlags::CREATE);
        if is_new {
            self.require_free_for_a_file(&place)?;
            if temporary && self.temporaries.len() >= self.ledger.limits().handles as usize {
                return Err(FsError::trap(self.ledger.exceed(Limit::Handles)));
            }
            self.quota.add_entry()?;
            // Which file it will replace is not known yet, so it is as private as any can be.
            options.create_new(true).mode(if temporary { 0o600 } else { 0o666 });
        }
        let file = self.quota.track(self.open_place(&place, &mut options)?)?;
        if is_new && temporary {
            self.temporaries.insert(place.path, file.clone());
        } else if how.contains(OpenFlags::TRUNCATE) {
            self.quota.resize(&file, 0)?;
        }
        Ok(file)
    }

    pub(super) fn remove_file(&mut self, spelt: &Path) -> FsResult<()> {
        let place = self.reach(spelt, Intent::Write)?;
        self.require_no_link(spelt)?;
        let found = place.found.ok_or(ErrorCode::NoEntry)?;
        self.root.remove_file(&place.path)?;
        self.temporaries.remove(&place.path);
        self.quota.remove_entry(&found);
        Ok(())
    }

    pub(super) fn make_directory(&self, spelt: &Path) -> FsResult<()> {
        let place = self.reach(spelt, Intent::MakeDirectory)?;
        if place.found.is_some() {
            return Err(ErrorCode::Exist.into());
        }
        self.quota.add_entry()?;
        Ok(self.root.create_dir(&place.path)?)
    }

    pub(super) fn remove_directory(&self, spelt: &Path) -> FsResult<()> {
        let place = self.reach(spelt, Intent::MakeDirectory)?;
        self.require_no_link(spelt)?;
        if place.path == *"" || self.rules.protected.lies_below(&self.rules.root.join(&place.path))
        {
            return self.refuse(Intent::Write, spelt, Refusal::Immovable);
        }
        let found = place.found.ok_or(ErrorCode::NoEntry)?;
        self.root.remove_dir(&place.path)?;
        self.quota.remove_entry(&found);
        Ok(())
    }

    /// A rename onto a link replaces the file that the link leads to, so the link keeps working.
    pub(super) fn rename(&mut self, spelt_from: &Path, spelt_to: &Path) -> FsResult<()> {
        let from = self.reach(spelt_from, Intent::Write)?;
        self.require_no_link(spelt_from)?;
        if from.found.as_ref().ok_or(ErrorCode::NoEntry)?.is_dir() {
            return self.refuse(Intent::Write, &from.path, Refusal::Immovable);
        }
        let to = self.reach(spelt_to, Intent::Write)?;
        if is_temporary(&to.path) {
            return self.refuse(Intent::Write, &to.path, Refusal::Temporary);
        }
        self.require_free_for_a_file(&to)?;

        let moved = self.open_to_read(&from)?;
        // The content must be on disk before the name is, or a power cut could leave neither.
        moved.sync_data()?;
        let parent = to.path.parent().unwrap_or(Path::new(""));
        match &to.found {
            Some(old) if old.is_dir() => return Err(ErrorCode::IsDirectory.into()),
            Some(old) if old.ino() == moved.metadata()?.ino() => return Ok(()),
            // A rename needs no permission on the file, but its owner meant it to stay as it is.
            Some(old) if old.mode() & 0o222 == 0 => return Err(ErrorCode::Access.into()),
            Some(_) => replace::take_permissions(&moved, &self.open_to_read(&to)?)?,
            None if is_temporary(&from.path) => replace::open_up(&moved, &self.root, parent)?,
            None => {}
        }
        self.root.rename(&from.path, &self.root, &to.path)?;
        self.temporaries.remove(&from.path);
        if let Some(old) = &to.found {
            self.quota.remove_entry(old);
        }
        Ok(self.root.open(or_dot(parent))?.sync_all()?)
    }
}
