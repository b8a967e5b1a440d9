//! The built-in adapters, each against its real peer.

mod carddav;
mod github;
mod github_differences;
mod jsonl;
mod ldap;
mod ldap_relay;
mod postgres;
mod rest;
mod rest_answers;
mod rest_faults;
mod rest_paging;
mod rest_stage;
mod three_systems;
mod xlsx;
