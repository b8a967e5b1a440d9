//! The benchmark's people in other shapes, as CSV files that are written once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::bench::people::{self, COLUMNS, WORDS};

pub const MANY_COLUMNS: usize = 200;
pub const LARGE_VALUE: usize = 1_000_000;
const NOTES: usize = 9;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    Plain,
    Shuffled,
    /// Only those with an odd ID.
    Halved,
    UuidKeys,
    ManyColumns,
    LargeNotes,
    /// With the ID of one of so many accounts, in no order.
    Referring(u64),
    /// With the names of the fields that the example's hooks read.
    ForHooks,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Data {
    pub shape: Shape,
    pub count: u64,
    /// Every so many records has a later edit; none if zero.
    pub changed_every: u64,
}

impl Data {
    pub fn changed(self, changed_every: u64) -> Data {
        Data { changed_every, ..self }
    }

    pub fn shaped(self, shape: Shape) -> Data {
        Data { shape, ..self }
    }

    /// Each with its type.
    pub fn columns(self) -> Vec<(String, &'static str)> {
        let typed = |name: &str| match (name, self.shape) {
            ("first_name" | "last_name", Shape::ForHooks) => (name.replace("_name", ""), "text"),
            ("id", Shape::UuidKeys) => (name.to_owned(), "uuid"),
            ("id" | "visits", _) => (name.to_owned(), "int"),
            ("balance", _) => (name.to_owned(), "decimal"),
            ("active", _) => (name.to_owned(), "bool"),
            ("updated_at", _) => (name.to_owned(), "timestamp"),
            _ => (name.to_owned(), "text"),
        };
        let mut columns: Vec<_> = COLUMNS.split(',').map(typed).collect();
        match self.shape {
            Shape::ManyColumns => {
                let more = columns.iter().cycle().enumerate().take(MANY_COLUMNS);
                columns = more
                    .map(|(at, (name, kind))| match at {
                        0 => (name.clone(), *kind),
                        _ => (format!("{name}_{at}"), *kind),
                    })
                    .collect();
            }
            Shape::Referring(_) => columns.push(("account".to_owned(), "text")),
            _ => {}
        }
        columns
    }

    fn records(self) -> Box<dyn Iterator<Item = Vec<String>>> {
        let Data { shape, count, changed_every } = self;
        let mut random = fastrand::Rng::with_seed(11);
        let plain = people::records(count, changed_every).map(Vec::from);
        match shape {
            Shape::Plain | Shape::ForHooks => Box::new(plain),
            Shape::Halved => Box::new(plain.step_by(2)),
            Shape::Shuffled => {
                let mut all: Vec<_> = plain.collect();
                random.shuffle(&mut all);
                Box::new(all.into_iter())
            }
            Shape::UuidKeys => Box::new(plain.map(|mut record| {
                record[0] = format!("{:032x}", xxh3_128(record[0].as_bytes()));
                [20, 16, 12, 8].into_iter().for_each(|at| record[0].insert(at, '-'));
                record
            })),
            Shape::ManyColumns => {
                let each = MANY_COLUMNS.div_ceil(COLUMNS.split(',').count());
                let mut people = people::records(count * each as u64, changed_every);
                Box::new((0..count).map(move |_| {
                    let some: Vec<_> = people.by_ref().take(each).collect();
                    some.into_iter().flatten().take(MANY_COLUMNS).collect()
                }))
            }
            Shape::LargeNotes => Box::new(plain.map(move |mut record| {
                while record[NOTES].len() < LARGE_VALUE {
                    record[NOTES].extend([" ", WORDS[random.usize(..WORDS.len())]]);
                }
                record
            })),
            Shape::Referring(accounts) => Box::new(plain.map(move |mut record| {
                record.push(random.u64(1..=accounts).to_string());
                record
            })),
        }
    }
}

/// Of lines in any order, each of which is a record's values joined by commas.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    lines: u64,
    sum: u64,
}

impl Digest {
    pub fn add(&mut self, line: &str) {
        self.lines += 1;
        self.sum = self.sum.wrapping_add(xxh3_64(line.as_bytes()));
    }

    /// No value of these records holds a quote or a line end.
    pub fn of_file(path: &Path) -> Result<Digest> {
        let mut digest = Digest::default();
        for line in BufReader::new(File::open(path)?).lines().skip(1) {
            digest.add(&line?.replace('"', ""));
        }
        Ok(digest)
    }
}

pub struct Files {
    folder: PathBuf,
    written: RefCell<HashMap<Data, (PathBuf, Digest)>>,
}

impl Files {
    pub fn new(folder: &Path) -> Files {
        Files { folder: folder.to_owned(), written: RefCell::default() }
    }

    pub fn get(&self, data: Data) -> Result<(PathBuf, Digest)> {
        let mut written = self.written.borrow_mut();
        if !written.contains_key(&data) {
            let path = self.folder.join(format!("{}.csv", written.len()));
            let (mut file, mut digest) = (BufWriter::new(File::create(&path)?), Digest::default());
            let names: Vec<String> = data.columns().into_iter().map(|(name, _)| name).collect();
            writeln!(file, "{}", names.join(","))?;
            let quoted: Vec<usize> =
                (0..names.len()).filter(|at| names[*at].starts_with("company")).collect();
            for mut record in data.records() {
                digest.add(&record.join(","));
                quoted.iter().for_each(|at| record[*at] = format!("\"{}\"", record[*at]));
                writeln!(file, "{}", record.join(","))?;
            }
            file.flush()?;
            written.insert(data, (path, digest));
        }
        Ok(written[&data].clone())
    }
}
