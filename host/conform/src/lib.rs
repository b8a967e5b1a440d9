//! The conformance suites, and the report that they share.

mod report;

pub use report::{Check, Report, Status};
