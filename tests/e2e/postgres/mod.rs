//! The binary on PostgreSQL, behind PgBouncer: the scenarios that hold for any database, and its own.
#![expect(clippy::duplicate_mod, reason = "the harness picks the database by a test's module")]

#[path = "../console/pages.rs"]
mod console_pages;
#[path = "../crm_example.rs"]
mod crm_example;
#[path = "../daemon/fuzzing.rs"]
mod daemon_fuzzing;
#[path = "../daemon/operations.rs"]
mod daemon_operations;
#[path = "../daemon/requests.rs"]
mod daemon_requests;
#[path = "../daemon/triggers.rs"]
mod daemon_triggers;
#[path = "../deletions.rs"]
mod deletions;
#[path = "../drift.rs"]
mod drift;
#[path = "../mappings.rs"]
mod mappings;
#[path = "../references.rs"]
mod references;
#[path = "../relations.rs"]
mod relations;
#[path = "../requests.rs"]
mod requests;
#[path = "../several_systems.rs"]
mod several_systems;
#[path = "../undo.rs"]
mod undo;

mod connecting;
mod crashes;
mod tables;
mod values;

use crate::harness::Project;

/// A two-way mapping of `file` to `people`, after `sql` has run. None without PostgreSQL.
fn project(sql: &str, settings: &str, file: &str) -> Option<Project> {
    let project = Project::csv(&format!("direction = \"both\"\n{settings}"), file);
    project.postgres.as_ref()?;
    project.execute(sql);
    Some(project)
}
