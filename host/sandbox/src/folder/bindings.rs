//! `wasi:filesystem`, with every path and every write sent through the [`Folder`](super::Folder). What only
//! looks at an open descriptor is left to wasmtime.

use std::path::{Path, PathBuf};

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::OpenMode;
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, HostDescriptor, MetadataHashValue, NewTimestamp, OpenFlags,
    PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::descriptors::{Fd, identity, stat};
use super::rules::Entry;
use super::streams::Reader;
use super::{Intent, or_dot};
use crate::state::State;

/// Stands in the table for wasmtime's directory stream, which reads a whole folder at once.
struct Listing {
    path: PathBuf,
    entries: cap_std::fs::ReadDir,
}

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl preopens::Host for State {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        if self.folder.is_none() {
            self.ledger.deny("use a folder", Some("allow.dir = { path = \"FOLDER\" }".into()));
            return Ok(Vec::new());
        }
        match self.open_to_read(Path::new("")) {
            Ok(root) => Ok(vec![(root, "/".to_owned())]),
            Err(error) => wasmtime::bail!("cannot open the granted folder: {}", error.downcast()?),
        }
    }
}

impl types::Host for State {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        let error = self.table.get(&error)?;
        let from_io = || error.downcast_ref::<std::io::Error>().map(ErrorCode::from);
        Ok(error.downcast_ref().copied().or_else(from_io))
    }
}

/// Leaves methods to wasmtime.
macro_rules! delegate {
    ($($method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {$(
        async fn $method(&mut self, fd: Fd, $($argument: $type),*) -> $answer {
            self.filesystem().$method(fd, $($argument),*).await
        }
    )*};
}

impl HostDescriptor for State {
    delegate! {
        advise(offset: u64, length: u64, advice: Advice) -> FsResult<()>;
        sync() -> FsResult<()>;
        sync_data() -> FsResult<()>;
        get_flags() -> FsResult<DescriptorFlags>;
        get_type() -> FsResult<DescriptorType>;
        set_times(accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()>;
        read(length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)>;
        is_same_object(other: Fd) -> wasmtime::Result<bool>;
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let (folder, path) = self.at(&fd, &path)?;
        if how.contains(OpenFlags::DIRECTORY) {
            let found = folder.reach(&path, Intent::Read)?.found.ok_or(ErrorCode::NoEntry)?;
            if !found.is_dir() {
                return Err(ErrorCode::NotDirectory.into());
            }
        } else if flags.contains(DescriptorFlags::WRITE)
            || how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
        {
            let file = folder.open_to_write(&path, how)?;
            return self.hand_over(file, OpenMode::all());
        }
        self.open_to_read(&path)
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        if let Some(folder) = &mut self.folder {
            folder.directories.remove(&fd.rep());
        }
        self.table.delete(fd)?;
        Ok(())
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let (_, file) = self.file(&fd, OpenMode::READ)?;
        let reader: DynInputStream = Box::new(Reader { file, offset });
        Ok(self.table.push(reader)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, None)
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let (folder, file) = self.file(&fd, OpenMode::WRITE)?;
        folder.quota.write(&file, &bytes, Some(offset))?;
        Ok(bytes.len() as u64)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let (folder, file) = self.file(&fd, OpenMode::WRITE)?;
        folder.quota.resize(&file, size)
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        Ok(stat(&self.own_metadata(&fd)?))
    }

    async fn stat_at(&mut self, fd: Fd, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
        Ok(stat(&self.metadata(&fd, &path)?))
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(identity(&self.own_metadata(&fd)?))
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        // libc asks this of every entry that it lists, and one refusal would end the listing.
        let (folder, spelt) = self.at(&fd, &path)?;
        match folder.root.symlink_metadata(&spelt) {
            Ok(found)
                if !path.contains('/') && folder.visible(&spelt, found.file_type()).is_some() =>
            {
                Ok(identity(&folder.root.metadata(&spelt)?))
            }
            _ => Ok(identity(&self.metadata(&fd, &path)?)),
        }
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let (folder, path) = self.at(&fd, &path)?;
        let file = folder.open_to_write(&path, OpenFlags::empty())?;
        let opened = self.hand_over(file, OpenMode::all())?;
        let outcome = self.set_times(Resource::new_borrow(opened.rep()), accessed, modified).await;
        self.table.delete(opened)?;
        outcome
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let (folder, path) = self.at(&fd, "")?;
        let entries = folder.root.read_dir(or_dot(&path))?;
        Ok(Resource::new_own(self.table.push(Listing { path, entries })?.rep()))
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at(&fd, &path).and_then(|(folder, path)| folder.make_directory(&path))
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at(&fd, &path).and_then(|(folder, path)| folder.remove_directory(&path))
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at(&fd, &path).and_then(|(folder, path)| folder.remove_file(&path))
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> FsResult<()> {
        let (_, from) = self.at(&fd, &from)?;
        self.at(&to_fd, &to).and_then(|(folder, to)| folder.rename(&from, &to))
    }

    /// To a guest nothing is a link: it sees what the link leads to.
    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        self.metadata(&fd, &path).and(Err(ErrorCode::Invalid.into()))
    }

    async fn symlink_at(&mut self, fd: Fd, _target: String, path: String) -> FsResult<()> {
        self.refuse_link(&fd, &path)
    }

    async fn link_at(
        &mut self,
        _: Fd,
        _: PathFlags,
        _: String,
        fd: Fd,
        to: String,
    ) -> FsResult<()> {
        self.refuse_link(&fd, &to)
    }
}

impl types::HostDirectoryEntryStream for State {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let folder = self.folder.as_ref().ok_or(ErrorCode::BadDescriptor)?;
        let listing = self.table.get_mut(&Resource::<Listing>::new_borrow(stream.rep()))?;
        for entry in &mut listing.entries {
            let entry = entry?;
            let Ok(name) = entry.file_name().into_string() else { continue };
            // Some file systems do not say what an entry is.
            let kind = match entry.file_type()? {
                kind if kind == cap_std::fs::FileType::unknown() => entry.metadata()?.file_type(),
                kind => kind,
            };
            let type_ = match folder.visible(&listing.path.join(&name), kind) {
                Some(Entry::File) => DescriptorType::RegularFile,
                Some(Entry::Directory) => DescriptorType::Directory,
                None => continue,
            };
            return Ok(Some(DirectoryEntry { type_, name }));
        }
        Ok(None)
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.table.delete(Resource::<Listing>::new_own(stream.rep()))?;
        Ok(())
    }
}
