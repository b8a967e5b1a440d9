//! The rows for PostgreSQL: a server with default settings on this machine, and a new database for each run.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use esa_servers::{Durability, Server};

use super::contender::{Contender, Mode, Peers};
use super::cost::Cost;
use super::empty_folder;
use super::people::People;
use super::table::{Source, Work};

/// Each starts from what the one before has left.
pub const WORK: [Work; 2] = [
    Work {
        name: "First load to PostgreSQL",
        mode: Mode::First,
        source: Source::Whole,
        target: 2.0,
    },
    Work {
        name: "1% changed, all records compared, PostgreSQL",
        mode: Mode::CompareAll,
        source: Source::Changed,
        target: 6.0,
    },
];
/// Compiles esa's adapter, and warms the page cache for everyone's own files.
const WARM_UP: [Work; 1] = [Work { source: Source::Small, ..WORK[0] }];

/// For each row of [`WORK`], each contender's median.
pub fn measure(
    contenders: &[Contender],
    sources: &[People; 3],
    runs: usize,
    folder: &Path,
    peers: &Peers,
) -> Result<Vec<Vec<Cost>>> {
    let (server, folder) = (Server::start(Durability::Full)?, folder.join("postgres"));
    let trial = |contender: &Contender, work: &[Work]| {
        let (database, mut costs) = (server.database()?, Vec::new());
        empty_folder(&folder)?;
        for work in work {
            let people = &sources[work.source as usize];
            empty_folder(&folder.join("data"))?;
            fs::hard_link(&people.path, folder.join("data/people.csv"))?;
            // Nobody pays for the upkeep that an earlier run has made due.
            database.connect()?.run("VACUUM ANALYZE")?;
            server.as_superuser("CHECKPOINT")?;
            crate::tools::run(&mut std::process::Command::new("sync"))?;
            costs.push(contender.time(work.mode, &folder, Some(&database.url), peers)?);
            let verified = people.verify_on(&database.connect()?);
            verified.with_context(|| format!("{}: {}", contender.name(), work.name))?;
        }
        server.as_superuser(&format!("DROP DATABASE {} (FORCE)", database.name))?;
        anyhow::Ok(costs)
    };
    let mut medians = vec![Vec::new(); WORK.len()];
    for contender in contenders {
        trial(contender, &WARM_UP)?;
        let mut trials = (0..runs).map(|_| trial(contender, &WORK)).collect::<Result<Vec<_>>>()?;
        for (row, medians) in medians.iter_mut().enumerate() {
            trials.sort_by(|a, b| a[row].wall.total_cmp(&b[row].wall));
            medians.push(trials[runs / 2][row]);
        }
    }
    Ok(medians)
}
