//! The sync core: a planner without I/O, and the executor of its plans.
//!
//! [`run`] takes one system through the ESA cycle, and [`sync`] takes several to rest. They meet
//! adapters and the database only through the traits of `esa-model`.

pub mod attention;
mod bind;
mod cycle;
mod execute;
mod groups;
mod helper;
mod job;
mod order;
pub mod parameters;
mod plan;
pub mod propose;
mod pull;
mod rules;
mod run;
mod sample;
mod session;
pub mod survey;
mod ticket;
mod together;
mod translate;

pub use execute::Rows;
pub use groups::independent_groups;
pub use job::{Job, Observer, Options, Silent};
pub use run::{Run, run};
pub use together::{Pool, sync};
