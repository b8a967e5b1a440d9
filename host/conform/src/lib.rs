//! The conformance suites, and the report that they share.

pub mod contract;
mod report;
pub mod sandbox;

pub use report::{Check, Report, Status};
