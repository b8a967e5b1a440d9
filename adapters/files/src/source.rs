//! An open file: its bytes by offset, and its hash, taken in steps that fit a call.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;

use xxhash_rust::xxh3::Xxh3Default;

use crate::folder::Stamp;
use crate::settings::Parameters;
use crate::{Budget, File, Format, Outcome, Trouble};

/// How much is read at once: little enough to stay in the processor's cache.
pub const BLOCK: usize = 256 << 10;

#[derive(Debug)]
pub struct Source {
    pub file: File,
    /// As it was on opening.
    pub stamp: Stamp,
    handle: Rc<fs::File>,
}

impl Source {
    pub fn open(file: &File) -> Outcome<Source> {
        let handle = file.open()?;
        let stamp = Stamp::of(&handle.metadata().map_err(file.failed("read"))?);
        Ok(Source { file: file.clone(), stamp, handle: Rc::new(handle) })
    }

    /// Reads the file's layout, under its structure's parameters.
    pub fn format<F: Format>(&self) -> Outcome<F> {
        let parameters = Parameters::<F::Options>::read()?;
        let options = &parameters.of(&self.file.structure).options;
        F::open(self, options).map_err(|trouble| self.explain(trouble))
    }

    pub fn reader(&self) -> Reader {
        Reader { handle: self.handle.clone(), offset: 0 }
    }

    /// How much of a read of `wanted` bytes at `offset` lies within the file.
    pub fn available(&self, offset: u64, wanted: usize) -> usize {
        self.stamp.size.saturating_sub(offset).min(wanted as u64) as usize
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Outcome<()> {
        let mut handle = &*self.handle;
        let read = handle.seek(SeekFrom::Start(offset)).and_then(|_| handle.read_exact(buffer));
        read.map_err(self.file.failed("read"))
    }

    /// Fails if the file shows that it was saved since it was opened.
    pub fn check_stamp(&self) -> Outcome<()> {
        if self.file.stamp() == Some(self.stamp) { Ok(()) } else { Err(Trouble::Changed) }
    }

    /// What looks like a fault of the file is none if the file was being saved.
    pub fn explain(&self, trouble: Trouble) -> Trouble {
        self.check_stamp().err().unwrap_or(trouble)
    }
}

/// Reads an open file from an offset of its own.
#[derive(Clone)]
pub struct Reader {
    handle: Rc<fs::File>,
    offset: u64,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.handle).seek(SeekFrom::Start(self.offset))?;
        let count = (&*self.handle).read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        (&*self.handle).seek(SeekFrom::Start(self.offset))?;
        self.offset = (&*self.handle).seek(to)?;
        Ok(self.offset)
    }
}

/// The hash of a file's first bytes, on its way to being that of the file.
#[derive(Clone, Default)]
pub struct Digest {
    hasher: Box<Xxh3Default>,
    /// How many bytes it has seen.
    pub length: u64,
}

impl Digest {
    pub fn add(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
    }

    pub fn value(&self) -> u128 {
        self.hasher.digest128()
    }

    /// Reads on in the file. It gives the hash once the end is reached.
    pub fn advance(&mut self, source: &Source, budget: &mut Budget) -> Outcome<Option<u128>> {
        let mut buffer = vec![0; source.available(self.length, BLOCK)];
        while self.length < source.stamp.size {
            if budget.is_spent() {
                return Ok(None);
            }
            let bytes = &mut buffer[..source.available(self.length, BLOCK)];
            source.read_at(self.length, bytes)?;
            self.add(bytes);
            budget.hashed(bytes.len());
        }
        Ok(Some(self.value()))
    }
}
