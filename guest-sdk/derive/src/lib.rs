//! The derive macros of `esa-sdk`, which documents them with the traits of the same names.

mod entity;
mod input;
mod parameters;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

/// Derives a structure's fields, and the conversion to and from records.
#[proc_macro_derive(Entity, attributes(esa))]
pub fn entity(input: TokenStream) -> TokenStream {
    entity::expand(&parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// Derives an adapter's parameters, and the reading of their values.
#[proc_macro_derive(Parameters, attributes(esa))]
pub fn parameters(input: TokenStream) -> TokenStream {
    parameters::expand(&parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}
