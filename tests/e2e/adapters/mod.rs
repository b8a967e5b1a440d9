//! The built-in adapters, each against its real peer.

mod ldap;
mod ldap_relay;
mod postgres;
mod xlsx;
