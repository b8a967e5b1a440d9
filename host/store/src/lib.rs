//! Tables, links and change capture in the user's database. All of esa's SQL is here, and none of its
//! merge rules.

mod shelf;
mod sqlite;

pub use sqlite::{SqliteStore, SqliteTokens};
