//! As much of an LDAPv3 client (RFC 4511) as the adapter needs.

mod ber;
mod client;
pub mod dn;
mod filter;
mod reply;
mod request;

pub use client::{Client, Login};
pub use filter::Filter;
pub use reply::{Entry, Reply, code};
pub use request::{Modification, Reach, Request};

/// The values of one attribute.
pub type Octets = Vec<Vec<u8>>;
