//! A deterministic simulation of the real planner, executor and store against model systems.
//!
//! A seed decides a [`Scenario`] and a history: what people do, between runs and between any two
//! calls of a run, and which calls fail. An oracle that knows nothing of links or baselines judges
//! each write as it happens, and the state that everything comes to rest in.

mod administrator;
mod chance;
mod database;
mod history;
mod oracle;
mod people;
mod postgres;
mod scenario;
mod shelf;
mod simulation;
mod store;
mod system;
mod thing;
mod world;

pub use chance::Fault;
pub use database::{Database, Row, Sqlite};
pub use history::simulate;
pub use postgres::Postgres;
pub use scenario::{Deletions, Ids, Listing, Paging, Scenario, Spelling, TableKind, Traits};
pub use simulation::Simulation;
pub use thing::{Site, Tag, Values};
pub use world::{Tally, World};
