//! `#[derive(Parameters)]`

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Result};

use crate::input::{Member, Options, members};

const OF_FIELD: &[&str] = &["name = \"…\"", "default = …", "secret", "origin", "skip"];

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    Options::read(&input.attrs, &[])?;
    let (mut declared, mut reads, mut origins) = (Vec::new(), Vec::new(), Vec::new());
    for Member { ident, ty, name, doc, options } in members(input, OF_FIELD)? {
        options.refuse_both("secret", "default", "a default is shown to everyone")?;
        options.refuse_both("secret", "origin", "an origin is stored and shown")?;
        for other in ["name", "default", "secret", "origin"] {
            options.refuse_both("skip", other, "a skipped field is no parameter")?;
        }
        if options.has("skip") {
            reads.push(quote_spanned!(ty.span()=> #ident: ::std::default::Default::default()));
            continue;
        }
        let typed = quote_spanned!(ty.span()=> <#ty as ::esa_sdk::params::ParameterType>);
        let mut parameter = quote!(#typed::declare(#name).hint(#doc));
        if let Some(value) = options.value("default") {
            parameter =
                quote!(::esa_sdk::Parameter { required: false, ..#parameter }.default(#value));
        }
        parameter.extend(options.has("secret").then(|| quote!(.secret())));
        declared.push(parameter);
        reads.push(quote!(#ident: #typed::read(#name)?));
        origins.extend(options.has("origin").then_some(name));
    }
    let ident = &input.ident;
    Ok(quote! {
        impl ::esa_sdk::Parameters for #ident {
            const ORIGIN: &'static [&'static str] = &[#(#origins),*];

            fn declared() -> ::std::vec::Vec<::esa_sdk::Parameter> {
                ::std::vec![#(#declared),*]
            }

            fn from_params() -> ::esa_sdk::Result<Self> {
                ::std::result::Result::Ok(Self { #(#reads),* })
            }
        }
    })
}
