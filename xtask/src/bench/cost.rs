//! What one run of a program costs.

use std::fmt;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// In the folder of a timed command, with what it printed.
pub const OUTPUT: &str = "output.log";
const ERRORS: &str = "errors.log";

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub megabytes: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cost { wall, cpu, megabytes } = self;
        let digits = if *wall < 0.1 { 3 } else { 2 };
        write!(f, "{wall:.digits$} ({cpu:.2}), {megabytes:.0} MB")
    }
}

/// The trial in the middle, by wall time.
pub fn median(runs: usize, mut trial: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let mut costs = (0..runs).map(|_| trial()).collect::<Result<Vec<_>>>()?;
    costs.sort_by(|a, b| a.wall.total_cmp(&b.wall));
    Ok(costs[runs / 2])
}

/// Runs a command in `folder`, where it has to succeed.
pub fn timed(name: &str, command: &mut Command, folder: &Path) -> Result<Cost> {
    // A child's peak memory starts from its parent's, so a new, small process is the parent.
    let (mut parent, report) =
        (Command::new(std::env::current_exe()?), tempfile::NamedTempFile::new()?);
    parent.arg("measure").arg(report.path()).arg(command.get_program()).args(command.get_args());
    for (variable, value) in command.get_envs() {
        match value {
            Some(value) => parent.env(variable, value),
            None => parent.env_remove(variable),
        };
    }
    let [output, errors] = [OUTPUT, ERRORS].map(|file| folder.join(file));
    parent.current_dir(folder).stdout(File::create(&output)?).stderr(File::create(&errors)?);
    let has_succeeded = parent.status()?.success();
    ensure!(
        has_succeeded,
        "{name} failed:\n{}{}",
        fs::read_to_string(output)?,
        fs::read_to_string(errors)?
    );
    let (wall, cpu, megabytes) = serde_json::from_reader(report)?;
    Ok(Cost { wall, cpu, megabytes })
}

/// The parent that [`timed`] starts.
pub fn measure(report: &str, program: &str, arguments: &[&str]) -> Result<()> {
    let started = Instant::now();
    let child = Command::new(program).args(arguments).spawn();
    let ended = child.with_context(|| format!("cannot start {program}"))?.wait4()?;
    let wall = started.elapsed().as_secs_f64();
    ensure!(ended.status.success(), "{}", ended.status);
    let cpu = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
    let megabytes = ended.rusage.maxrss as f64 / f64::from(1 << 20);
    Ok(fs::write(report, serde_json::to_string(&(wall, cpu, megabytes))?)?)
}
