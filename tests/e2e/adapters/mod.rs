//! The built-in adapters, each against its real peer.

mod jsonl;
mod ldap;
mod ldap_relay;
mod postgres;
mod xlsx;
