//! A small adapter that keeps the contract, except in the one way that `params.fault` names. Each
//! `is("…")` in this crate is one such way.

mod adapter;
mod listing;
mod raw;
mod store;
mod writes;

esa_sdk::export_raw!(raw::Raw);

fn is(fault: &str) -> bool {
    esa_sdk::params::get::<String>("fault").is_ok_and(|chosen| chosen == fault)
}

/// Fails if this is the chosen fault.
fn fail_if(fault: &str) -> esa_sdk::Result<()> {
    if is(fault) { Err(esa_sdk::Error::fatal(fault)) } else { Ok(()) }
}
