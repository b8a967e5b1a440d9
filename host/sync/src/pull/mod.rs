//! Finds out what changed in the external system, and sets it aside for the planner.

mod deletions;
pub mod first_load;
pub mod inbox;
pub mod listing;
mod raw;
pub mod scan;
mod sieve;
mod translated_load;
