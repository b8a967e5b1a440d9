//! Tables, links and change capture in the user's database. All of esa's SQL is here, and none of its
//! merge rules.

mod baselines;
mod children;
mod postgres;
mod references;
mod requests;
pub mod roster;
mod shelf;
mod sql;
mod sqlite;
mod stored;

pub use postgres::{Address, PostgresStore, PostgresTokens};
pub use sqlite::{SqliteStore, SqliteTokens};
