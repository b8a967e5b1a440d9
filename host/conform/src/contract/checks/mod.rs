//! Runs the checks in order, and skips those that rest on one that failed.

mod changes;
mod deletions;
mod lifecycle;
mod metadata;
mod pages;
mod reads;
mod records;
mod rules;
mod values;
mod writes;

use std::collections::HashMap;

use esa_model::adapter::Access;

use super::outcome::{Halt, Outcome};
use super::rig::Rig;
use super::session::Session;
use super::shape::Shape;
use crate::{Check, Report};
use rules::RULES;

/// A passed check says what it saw.
type Verdict = Outcome<String>;

/// What a check is given to work with.
#[derive(Clone, Copy)]
enum Run {
    /// Once for the adapter.
    Adapter(fn(&Rig) -> Verdict),
    /// For each structure, in a dry run.
    Reading(fn(&mut Session, &Shape) -> Verdict),
    /// The same, for a check that takes several dry runs.
    DryRuns(fn(&Rig, &Shape) -> Verdict),
    /// For each structure that may be written, in one run.
    Writing(fn(&mut Session, &Shape) -> Verdict),
    /// The same, for a check that takes several runs.
    Runs(fn(&Rig, &Shape) -> Verdict),
    /// Once, after all others.
    Last(fn(&Rig) -> Verdict),
}

impl Run {
    /// None unless it runs for each structure.
    fn access(self) -> Option<Access> {
        match self {
            Run::Reading(_) | Run::DryRuns(_) => Some(Access::ReadOnly),
            Run::Writing(_) | Run::Runs(_) => Some(Access::AsGranted),
            Run::Adapter(_) | Run::Last(_) => None,
        }
    }

    fn on(self, rig: &Rig, shape: &Shape) -> Verdict {
        if self.access() == Some(Access::AsGranted) {
            rig.ensure_writable(shape)?;
        }
        match self {
            Run::Reading(check) => rig.run_on(shape, Access::ReadOnly, |s| check(s, shape)),
            Run::Writing(check) => rig.run_on(shape, Access::AsGranted, |s| check(s, shape)),
            Run::DryRuns(check) | Run::Runs(check) => check(rig, shape),
            Run::Adapter(check) | Run::Last(check) => check(rig),
        }
    }
}

struct Rule {
    name: &'static str,
    /// Earlier checks, whose failure would make this one fail for no reason of its own.
    needs: &'static [&'static str],
    run: Run,
    mend: &'static str,
}

/// The names of all checks, without the `adapter/` or `STRUCTURE/` that a report puts before them.
pub fn names() -> impl Iterator<Item = &'static str> {
    RULES.iter().map(|rule| rule.name)
}

/// For each check that failed or could not run, the failed one that is to blame.
type Blame = HashMap<&'static str, &'static str>;

pub fn run_all(rig: &Rig) -> Report {
    let mut blame = Blame::new();
    let mut checks = Vec::new();
    for rule in RULES {
        if let Run::Adapter(check) = rule.run {
            checks.push(judge("adapter", rule, &mut blame, || check(rig)));
        }
    }
    let shapes = if blame.contains_key(rules::DESCRIBED) { Ok(Vec::new()) } else { rig.chosen() };
    // Reading comes first everywhere, so that it meets none of the suite's own records.
    let mut structures: Vec<_> = shapes.into_iter().flatten().map(|s| (s, blame.clone())).collect();
    for access in [Access::ReadOnly, Access::AsGranted] {
        for (shape, blame) in &mut structures {
            for rule in RULES.iter().filter(|rule| rule.run.access() == Some(access)) {
                checks.push(judge(shape.name(), rule, blame, || rule.run.on(rig, shape)));
                rig.clean_up();
            }
        }
    }
    for rule in RULES {
        if let Run::Last(check) = rule.run {
            checks.push(judge("adapter", rule, &mut blame, || check(rig)));
        }
    }
    Report { checks }
}

fn judge(group: &str, rule: &Rule, blame: &mut Blame, check: impl FnOnce() -> Verdict) -> Check {
    let name = format!("{group}/{}", rule.name);
    if let Some(culprit) = rule.needs.iter().find_map(|need| blame.get(need).copied()) {
        blame.insert(rule.name, culprit);
        return Check::skipped(name, format!("`{culprit}` failed"));
    }
    match check() {
        Ok(seen) => Check::passed(name, seen),
        Err(Halt::Skipped(reason)) => Check::skipped(name, reason),
        Err(Halt::Failed { expected, came }) => {
            blame.insert(rule.name, rule.name);
            Check::failed(
                name,
                format!("expected: {expected}\ncame:     {came}\nto mend:  {}", rule.mend),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_needs_only_earlier_ones() {
        for (index, rule) in RULES.iter().enumerate() {
            for need in rule.needs {
                assert!(names().take(index).any(|name| name == *need), "{}: {need}", rule.name);
            }
        }
    }
}
