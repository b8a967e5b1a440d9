//! One tool's three steps against one system, each verified on the side that it wrote to.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use super::Start;
use crate::bench::contender::Peers;
use crate::bench::cost::Cost;
use crate::bench::people::{self, COLUMNS};
use crate::tools;

/// The values of [`COLUMNS`]. The address tells people apart, as some systems choose their own IDs.
pub type Person = [String; 11];

pub const EMAIL: usize = 3;
pub const NOTES: usize = 9;
/// All columns but the ID.
pub const WHOLE: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
/// The names, address, company, city and notes.
pub const CONTACT: &[usize] = &[1, 2, 3, 4, 5, 9];

pub fn column(index: usize) -> &'static str {
    COLUMNS.split(',').nth(index).expect("a person has this column")
}

/// An external system.
pub trait Remote {
    /// The keys of `[systems.remote]`, which maps the table `people`.
    fn settings(&self) -> String;

    /// The columns that it holds.
    fn columns(&self) -> &'static [usize];

    /// Where another tool finds its records, if one is timed.
    fn url(&self) -> String {
        String::new()
    }

    /// Stores the new notes of the people at these indexes.
    fn edit(&mut self, people: &[Person], edited: &[usize]) -> Result<()>;

    /// Each record's columns, read without esa.
    fn read(&self) -> Result<Vec<Vec<String>>>;
}

/// A program that keeps a copy of a system's records in a folder.
pub trait Tool {
    fn name(&self) -> &'static str;

    /// Configures it, and starts it once so that no step pays for compiling or loading it.
    fn prepare(&self, remote: &dyn Remote, folder: &Path) -> Result<Command>;

    fn sync(&self, remote: &dyn Remote, folder: &Path) -> Command;

    /// These columns of each record in the copy.
    fn read(&self, columns: &[usize], folder: &Path) -> Result<Vec<Vec<String>>>;

    /// Changes the copy, or answers false if the tool cannot push.
    fn edit(&self, _change: &Change, _folder: &Path) -> Result<bool> {
        Ok(false)
    }
}

pub struct Change<'a> {
    pub columns: &'a [usize],
    /// They have new notes.
    pub edited: Vec<&'a Person>,
    pub added: &'a [Person],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Steps {
    Load,
    All,
}

pub fn run(
    start: Start,
    tool: &dyn Tool,
    count: u64,
    steps: Steps,
    folder: &Path,
    peers: &Peers,
) -> Result<Vec<Cost>> {
    let mut people: Vec<Person> = people::records(count + count.div_ceil(100), 0).collect();
    let count = count as usize;
    let mut remote = start(&people[..count], folder)?;
    let columns = remote.columns();
    peers.time(tool.name(), tool.prepare(&*remote, folder)?, folder)?;
    // So that the records are older than the overlap of a listing by time.
    std::thread::sleep(std::time::Duration::from_secs(3));
    let sync = |remote: &dyn Remote| {
        tools::run(&mut Command::new("sync"))?;
        peers.time(tool.name(), tool.sync(remote, folder), folder)
    };
    let edit_from = |first: usize, people: &mut [Person]| {
        let edited: Vec<usize> = (first..count).step_by(100).collect();
        edited.iter().for_each(|index| people[*index][NOTES] += " again");
        edited
    };

    let mut costs = vec![sync(&*remote)?];
    verify("the first load", tool.read(columns, folder)?, &people[..count], columns)?;
    if steps == Steps::Load {
        return Ok(costs);
    }

    let edited = edit_from(0, &mut people);
    remote.edit(&people[..count], &edited)?;
    costs.push(sync(&*remote)?);
    verify("the change", tool.read(columns, folder)?, &people[..count], columns)?;

    let edited = edit_from(1, &mut people).into_iter().map(|index| &people[index]).collect();
    if tool.edit(&Change { columns, edited, added: &people[count..] }, folder)? {
        costs.push(sync(&*remote)?);
        verify("the push", remote.read()?, &people, columns)?;
    }
    Ok(costs)
}

pub fn pick(person: &Person, columns: &[usize]) -> Vec<String> {
    columns.iter().map(|index| person[*index].clone()).collect()
}

fn verify(
    step: &str,
    mut found: Vec<Vec<String>>,
    people: &[Person],
    columns: &[usize],
) -> Result<()> {
    let mut expected: Vec<_> = people.iter().map(|person| pick(person, columns)).collect();
    expected.sort_unstable();
    found.sort_unstable();
    match (0..expected.len().max(found.len())).find(|at| expected.get(*at) != found.get(*at)) {
        Some(at) => {
            bail!("after {step}, expected {:?} and found {:?}", expected.get(at), found.get(at))
        }
        None => Ok(()),
    }
}
