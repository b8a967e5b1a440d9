//! `#[derive(Entity)]`

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Result};

use crate::input::{Member, Options, members};

const OF_STRUCT: &[&str] = &["name = \"…\"", "writable", "absent_is_null"];
const OF_FIELD: &[&str] = &[
    "name = \"…\"",
    "key",
    "identifying",
    "read_only",
    "create_only",
    "empty_is_null",
    "max_length = 80",
];

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let (ident, options) = (&input.ident, Options::read(&input.attrs, OF_STRUCT)?);
    let members = members(input, OF_FIELD)?;
    let key = key(input, &members)?;
    let is_identified = members.iter().any(|member| member.options.has("identifying"));

    let [mut fields, mut puts, mut takes, mut checks] = [const { Vec::new() }; 4];
    for member @ Member { ident, ty, name, options, .. } in &members {
        options.refuse_both("read_only", "create_only", "a create cannot set a read-only field")?;
        let is_key = *ident == key.ident;
        let is_read_only = options.has("read_only") || (is_key && !options.has("create_only"));
        let is_identifying = options.has("identifying") || (is_key && !is_identified);
        fields.push(field(member, is_read_only, is_identifying));
        // With the type's span, the compiler points at a type that no field can have.
        let field_type = quote_spanned!(ty.span()=> <#ty as ::esa_sdk::FieldType>);
        puts.push(quote!(put(#name, #field_type::into_value(self.#ident));));
        checks.push(quote!(#name => #field_type::fit(value.clone(), name).map(::std::mem::drop),));
        takes.push(match is_read_only {
            true => quote!(#ident: #field_type::take_or_default(&mut values, #name)?),
            false => quote!(#ident: #field_type::take(&mut values, #name)?),
        });
    }

    let name = options.name()?.unwrap_or_else(|| snake_case(&ident.unraw().to_string()));
    let (writable, absent_is_null) = (options.has("writable"), options.has("absent_is_null"));
    let Member { ident: key_ident, ty: key_type, name: key_name, .. } = key;
    let as_key = quote_spanned!(key_type.span()=> <#key_type as ::esa_sdk::KeyType>);
    Ok(quote! {
        impl ::esa_sdk::Entity for #ident {
            const NAME: &'static str = #name;
            const KEY: &'static str = #key_name;
            const WRITABLE: bool = #writable;
            const ABSENT_IS_NULL: bool = #absent_is_null;

            fn fields() -> ::std::vec::Vec<::esa_sdk::Field> {
                ::std::vec![#(#fields),*]
            }

            fn id(&self) -> ::std::string::String {
                #as_key::id(&self.#key_ident)
            }

            fn each_value(self, mut put: impl FnMut(&'static str, ::esa_sdk::Value)) {
                #(#puts)*
            }

            fn check(name: &str, value: &::esa_sdk::Value) -> ::esa_sdk::Result<()> {
                match name {
                    #(#checks)*
                    _ => ::std::result::Result::Ok(()),
                }
            }

            fn from_values(mut values: ::esa_sdk::Values) -> ::esa_sdk::Result<Self> {
                ::std::result::Result::Ok(Self { #(#takes),* })
            }
        }
    })
}

fn key<'m, 'a>(input: &DeriveInput, members: &'m [Member<'a>]) -> Result<&'m Member<'a>> {
    let mut marked = members.iter().filter(|member| member.options.has("key"));
    let key = marked.next().or(members.iter().find(|member| member.ident == "id"));
    if let Some(second) = marked.next() {
        return Err(Error::new(second.ident.span(), "only one field can be the key"));
    }
    let message = "a record needs an ID: call a field `id`, or mark one with `#[esa(key)]`";
    key.ok_or_else(|| Error::new(input.ident.span(), message))
}

fn field(member: &Member, is_read_only: bool, is_identifying: bool) -> TokenStream {
    let Member { ty, name, options, .. } = member;
    let mut field = quote_spanned!(ty.span()=> <#ty as ::esa_sdk::FieldType>::field(#name));
    if is_read_only {
        field = quote!(::esa_sdk::Field { required: false, ..#field }.read_only());
    }
    field.extend(is_identifying.then(|| quote!(.identifying())));
    let flags = ["create_only", "empty_is_null"].into_iter().filter_map(|flag| options.find(flag));
    field.extend(flags.map(|flag| quote!(.#flag())));
    field.extend(options.value("max_length").map(|length| quote!(.max_length(#length))));
    field
}

/// `SalesOrder` gives `sales_order`, and `VATRate` gives `vat_rate`.
pub fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let follows = |is: fn(char) -> bool| index > 0 && is(letters[index - 1]);
        let leads_word = letters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase()
            && follows(char::is_alphanumeric)
            && (leads_word || !follows(char::is_uppercase))
        {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}
