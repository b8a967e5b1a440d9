//! Checks this host against a hostile component: the six promises of `docs/security.md`.
//!
//! Each check has a temporary folder and loopback servers of its own, and a stub that resolves
//! every name to them. It asserts the particular refusal and that nothing changed, and has a
//! control: the same act succeeds once it is granted, or the nearest lawful one where nothing can
//! grant it.

mod checks;
pub mod peer;
mod scene;
mod syncing;
pub mod web;

use std::sync::atomic::{AtomicUsize, Ordering};

use esa_sandbox::Sandbox;

use crate::{Check, Report};
use scene::Scene;

/// Most checks spend their time waiting.
const THREADS: usize = 6;

/// Runs the checks whose names hold `filter`. The program must have called
/// [`esa_sandbox::compile_if_asked`], or those of the compiler's limits fail.
pub fn run(filter: &str) -> anyhow::Result<Report> {
    let sandbox = Sandbox::uncached()?;
    let cases: Vec<_> = checks::all().filter(|(name, _)| name.contains(filter)).collect();
    anyhow::ensure!(!cases.is_empty(), "no check has `{filter}` in its name");

    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some((name, check)) = cases.get(index) else { return done };
            done.push(match Scene::new(&sandbox).and_then(|mut scene| check(&mut scene)) {
                Ok(seen) => (index, Check::passed(name, seen)),
                Err(why) => (index, Check::failed(name, format!("{why:#}"))),
            });
        }
    };
    let finished: Result<Vec<_>, _> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|_| scope.spawn(work)).collect();
        threads.into_iter().map(|thread| thread.join()).collect()
    });
    let mut checks = finished.map_err(|_| anyhow::anyhow!("the host panicked"))?.concat();
    checks.sort_by_key(|(index, _)| *index);
    Ok(checks.into_iter().map(|(_, check)| check).collect())
}
