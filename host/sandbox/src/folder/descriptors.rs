//! What a guest's descriptors stand for, and how new ones are made.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::MetadataExt;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{self, Descriptor};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue,
};
use wasmtime_wasi::p2::{DynOutputStream, FsResult};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::rules::Refusal;
use super::streams::Writer;
use super::{Folder, Intent};
use crate::state::State;

pub(super) type Fd = Resource<Descriptor>;

impl State {
    /// The folder, and a guest's path as seen from its top.
    pub(super) fn at(&mut self, directory: &Fd, path: &str) -> FsResult<(&mut Folder, PathBuf)> {
        let folder = self.folder.as_mut().ok_or(ErrorCode::BadDescriptor)?;
        let start = folder.directories.get(&directory.rep()).ok_or(ErrorCode::NotDirectory)?;
        let path = start.join(path);
        Ok((folder, path))
    }

    pub(super) fn file(&self, fd: &Fd, mode: OpenMode) -> FsResult<(&Folder, Arc<File>)> {
        match (self.table.get(fd)?, &self.folder) {
            (Descriptor::Dir(_), _) => Err(ErrorCode::IsDirectory.into()),
            (Descriptor::File(file), Some(folder)) if file.open_mode.contains(mode) => {
                Ok((folder, file.file.clone()))
            }
            _ => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    pub(super) fn open_to_read(&mut self, path: &Path) -> FsResult<Fd> {
        let folder = self.folder.as_mut().ok_or(ErrorCode::BadDescriptor)?;
        let place = folder.reach(path, Intent::Read)?;
        let file = folder.open_to_read(&place)?;
        if !file.metadata()?.is_dir() {
            let file = folder.quota.track(file)?;
            return self.hand_over(file, OpenMode::READ);
        }
        // Always claiming to be writable makes libc ask, so that a refusal is recorded.
        let directory = filesystem::Dir::new(file, FsPerms::ReadOnly, OpenMode::all(), true);
        let fd = self.table.push(Descriptor::Dir(directory))?;
        folder.directories.insert(fd.rep(), place.path);
        Ok(fd)
    }

    pub(super) fn hand_over(&mut self, file: Arc<File>, mode: OpenMode) -> FsResult<Fd> {
        let writes = mode.contains(OpenMode::WRITE);
        let perms = if writes { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        let mut descriptor = filesystem::File::new(file.try_clone()?, perms, mode, true);
        // The quota watches this very `Arc`, and the constructor takes none.
        descriptor.file = file;
        Ok(self.table.push(Descriptor::File(descriptor))?)
    }

    pub(super) fn writer(
        &mut self,
        fd: &Fd,
        offset: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let (folder, file) = self.file(fd, OpenMode::WRITE)?;
        let writer: DynOutputStream =
            Box::new(Writer { file, offset, quota: folder.quota.clone() });
        Ok(self.table.push(writer)?)
    }

    pub(super) fn metadata(&mut self, fd: &Fd, path: &str) -> FsResult<cap_std::fs::Metadata> {
        let (folder, path) = self.at(fd, path)?;
        Ok(folder.reach(&path, Intent::Read)?.found.ok_or(ErrorCode::NoEntry)?)
    }

    pub(super) fn own_metadata(&self, fd: &Fd) -> FsResult<cap_std::fs::Metadata> {
        Ok(cap_std::fs::Metadata::from_file(match self.table.get(fd)? {
            Descriptor::File(open) => &open.file,
            Descriptor::Dir(open) => &open.dir,
        })?)
    }

    pub(super) fn refuse_link(&mut self, fd: &Fd, path: &str) -> FsResult<()> {
        let (folder, path) = self.at(fd, path)?;
        folder.refuse(Intent::Write, &path, Refusal::Link)
    }
}

pub(super) fn stat(found: &cap_std::fs::Metadata) -> DescriptorStat {
    let time = |seconds: i64, nanoseconds: i64| {
        Some(Datetime { seconds: seconds.try_into().ok()?, nanoseconds: nanoseconds as u32 })
    };
    DescriptorStat {
        type_: if found.is_dir() { DescriptorType::Directory } else { DescriptorType::RegularFile },
        link_count: found.nlink(),
        size: found.len(),
        data_access_timestamp: time(found.atime(), found.atime_nsec()),
        data_modification_timestamp: time(found.mtime(), found.mtime_nsec()),
        status_change_timestamp: time(found.ctime(), found.ctime_nsec()),
    }
}

pub(super) fn identity(found: &cap_std::fs::Metadata) -> MetadataHashValue {
    let hash = |seed| xxhash_rust::xxh3::xxh3_64_with_seed(&found.ino().to_le_bytes(), seed);
    MetadataHashValue { lower: hash(found.dev()), upper: hash(!found.dev()) }
}
