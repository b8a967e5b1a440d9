//! Sorts the IDs of a first load in fixed memory: sorted runs in a temporary file, and one merge.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use esa_model::link::LinkNo;

use crate::shelf::FULL;

const RUN_BYTES: usize = 3 << 20;

/// Ordered by ID, and then by number.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub id: Vec<u8>,
    pub no: LinkNo,
    pub digest: u64,
}

impl Entry {
    /// Becomes the next entry of a run, if there is one.
    fn read(&mut self, run: &mut impl BufRead) -> io::Result<bool> {
        if run.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let mut words = [[0; 8]; 3];
        run.read_exact(words.as_flattened_mut())?;
        let [length, no, digest] = words.map(u64::from_le_bytes);
        (self.no, self.digest) = (no, digest);
        self.id.resize(length as usize, 0);
        run.read_exact(&mut self.id).map(|()| true)
    }
}

/// One run of the file that all share.
struct Run<'a>(&'a File, Range<u64>);

impl Read for Run<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Run(file, left) = self;
        file.seek(SeekFrom::Start(left.start))?;
        let count = file.take(left.end - left.start).read(buffer)?;
        left.start += count as u64;
        Ok(count)
    }
}

pub struct IdSort {
    file: File,
    runs: Vec<Range<u64>>,
    /// The run that is being collected, with each ID's place in `ids`.
    entries: Vec<(Range<u32>, LinkNo, u64)>,
    ids: Vec<u8>,
}

impl IdSort {
    pub fn new() -> Result<Self> {
        let file = tempfile::tempfile().context(FULL)?;
        Ok(IdSort { file, runs: Vec::new(), entries: Vec::new(), ids: Vec::new() })
    }

    /// Numbers have to rise.
    pub fn add(&mut self, id: &str, no: LinkNo, digest: u64) -> Result<()> {
        let start = self.ids.len() as u32;
        self.ids.extend_from_slice(id.as_bytes());
        self.entries.push((start..self.ids.len() as u32, no, digest));
        if self.ids.len() + size_of_val(&*self.entries) > RUN_BYTES {
            self.write_run().context(FULL)?;
        }
        Ok(())
    }

    fn write_run(&mut self) -> io::Result<()> {
        let id = |place: &Range<u32>| &self.ids[place.start as usize..place.end as usize];
        self.entries.sort_by(|a, b| id(&a.0).cmp(id(&b.0)));
        let mut file = BufWriter::with_capacity(1 << 16, &self.file);
        for (place, no, digest) in self.entries.drain(..) {
            file.write_all([place.len() as u64, no, digest].map(u64::to_le_bytes).as_flattened())?;
            file.write_all(id(&place))?;
        }
        self.ids.clear();
        self.runs.push(self.runs.last().map_or(0, |run| run.end)..file.stream_position()?);
        file.flush()
    }

    pub fn each(&mut self, mut visit: impl FnMut(&Entry) -> Result<()>) -> Result<()> {
        self.write_run().context(FULL)?;
        let (mut runs, mut heads) = (Vec::new(), BinaryHeap::new());
        for range in self.runs.drain(..) {
            let (mut run, mut head) = (BufReader::new(Run(&self.file, range)), Entry::default());
            if head.read(&mut run)? {
                heads.push(Reverse((head, runs.len())));
                runs.push(run);
            }
        }
        while let Some(mut least) = heads.peek_mut() {
            let Reverse((head, run)) = &mut *least;
            visit(head)?;
            if !head.read(&mut runs[*run])? {
                PeekMut::pop(least);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_come_in_order_across_runs_and_twins_in_the_order_of_their_numbers() {
        let (mut sort, mut random) = (IdSort::new().unwrap(), fastrand::Rng::with_seed(1));
        let mut expected = Vec::new();
        for no in 0..9000 {
            let id = random.u32(..5000).to_string().repeat(random.usize(300..302));
            sort.add(&id, no, !no).unwrap();
            expected.push((id.into_bytes(), no, !no));
        }
        assert!(sort.runs.len() > 2);
        expected.sort();
        let mut sorted = Vec::new();
        let keep = |entry: &Entry| {
            sorted.push((entry.id.clone(), entry.no, entry.digest));
            Ok(())
        };
        sort.each(keep).unwrap();
        assert!(sorted == expected);
    }
}
