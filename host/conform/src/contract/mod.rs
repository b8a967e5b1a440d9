//! The contract suite: plays the host to an adapter, and checks what `wit/` promises of it.
//!
//! Every check has instances of its own. They share one HelperApi state, as the runs of a system do.

mod checks;
mod examples;
pub(crate) mod helper;
mod listing;
mod outcome;
mod rig;
mod seeds;
mod session;
mod shape;
mod workbook;
mod writing;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use esa_model::adapter::Launcher;
use esa_model::grants::{DirGrant, Grants};
use esa_model::limits::Limits;
use esa_model::metadata::ParameterValue;
use esa_sandbox::{Confinement, Sandbox, Source};

use crate::Report;
pub use checks::names;
pub use seeds::seed;

/// What to check, and how. The default reads every structure and writes nothing.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Those that are not given get their defaults.
    pub parameters: BTreeMap<String, Vec<ParameterValue>>,
    /// With none, all that the adapter offers.
    pub structures: Vec<String>,
    /// Also create, change and delete records, which are all the suite's own.
    pub write: bool,
    /// Values for fields that refuse made-up ones, by field name and spelled as text.
    pub values: BTreeMap<String, String>,
}

/// The adapter under test.
pub struct Subject<'a> {
    /// The External System ID that it is given.
    pub system: &'a str,
    pub granted: &'a dyn Launcher,
    /// The same adapter with no grants at all.
    pub ungranted: &'a dyn Launcher,
    pub limits: &'a Limits,
}

/// Runs the suite.
pub fn run(subject: &Subject, options: &Options) -> Report {
    checks::run_all(&rig::Rig::new(subject, options))
}

/// Runs the suite on a component, with a system's grants and limits. It fails only if the component
/// cannot be prepared.
pub fn check(
    sandbox: &Sandbox,
    source: &Source,
    confinement: Confinement,
    options: &Options,
) -> anyhow::Result<Report> {
    let bare = Confinement { grants: Grants::default(), ..confinement.clone() };
    let granted = &sandbox.prepare(source, confinement.clone())?;
    let ungranted = &sandbox.prepare(source, bare)?;
    let Confinement { system, limits, .. } = &confinement;
    Ok(run(&Subject { system, granted, ungranted, limits }, options))
}

/// For an author's tests: runs the suite on a component's file, which is granted `folder` alone.
///
/// ```no_run
/// use esa_conform::contract::{Options, check_file};
///
/// let options = Options { write: true, ..Options::default() };
/// check_file("target/wasm32-wasip2/release/colours.wasm", "tests/data", &options)?.assert_ok();
/// # anyhow::Ok(())
/// ```
pub fn check_file(
    component: impl Into<PathBuf>,
    folder: impl AsRef<Path>,
    options: &Options,
) -> anyhow::Result<Report> {
    let source = Source::File { path: component.into(), sha256: None };
    check(&Sandbox::new()?, &source, confined_to(folder.as_ref())?, options)
}

/// The system `conform`, with default limits and one writable folder.
pub fn confined_to(folder: &Path) -> std::io::Result<Confinement> {
    let dir = DirGrant { path: folder.to_owned(), write: true, files: None };
    Ok(Confinement {
        system: "conform".to_owned(),
        base: std::env::current_dir()?,
        grants: Grants { dir: Some(dir), ..Grants::default() },
        ..Confinement::default()
    })
}
