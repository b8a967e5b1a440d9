//! End-to-end tests: the real binary, real components and real databases, in temporary folders.

mod adapters;
mod authoring;
mod commands;
mod conform;
mod console;
#[cfg(unix)]
mod crashes;
mod crm_example;
mod csv;
mod cycle;
mod daemon;
mod deletions;
mod drift;
mod existing_tables;
mod harness;
mod hook_components;
mod limits;
mod manual;
mod manual_names;
mod mappings;
mod postgres;
mod references;
mod relations;
mod requests;
mod sandbox;
mod schema;
mod several_systems;
mod two_way;
mod undo;
