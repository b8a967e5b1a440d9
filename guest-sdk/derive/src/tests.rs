//! What the macros refuse, and in which words. `guest-sdk/tests/typed.rs` runs what they accept.

use crate::{entity, parameters};

#[test]
fn a_wrong_entity_is_told_what_to_change() {
    for (source, words) in [
        ("enum A { B }", "a struct with named fields"),
        ("struct A(i64);", "a struct with named fields"),
        ("struct A<'a> { id: &'a str }", "no lifetime or type parameter"),
        ("struct A { code: i64 }", "call a field `id`, or mark one with `#[esa(key)]`"),
        ("struct A { #[esa(key)] a: i64, #[esa(key)] b: i64 }", "only one field"),
        ("struct A { #[esa(readonly)] id: i64 }", "`readonly` is no option here; try `name"),
        ("#[esa(key)] struct A { id: i64 }", "try `name = \"…\"`, `writable`"),
        ("#[esa(writable = false)] struct A { id: i64 }", "write this as `writable`"),
        ("struct A { #[esa(max_length)] id: i64 }", "write this as `max_length = 80`"),
        ("struct A { #[esa(key)] #[esa(key)] id: i64 }", "`key` is given twice"),
        ("#[esa(name = people)] struct A { id: i64 }", "a text in quotes"),
        ("struct A { id: i64, #[esa(name = \"id\")] b: i64 }", "is named `id` too"),
        ("struct A { #[esa(read_only, create_only)] id: i64 }", "excludes `create_only`"),
    ] {
        let error = entity::expand(&syn::parse_str(source).unwrap()).unwrap_err().to_string();
        assert!(error.contains(words), "{source}: {error}");
    }
}

#[test]
fn wrong_parameters_are_told_what_to_change() {
    for (source, words) in [
        ("#[esa(secret)] struct A;", "belongs on the fields"),
        ("struct A { #[esa(secret, origin)] a: String }", "an origin is stored and shown"),
        ("struct A { #[esa(secret, default = \"x\")] a: String }", "shown to everyone"),
        ("struct A { #[esa(skip, default = 1)] a: i64 }", "a skipped field is no parameter"),
    ] {
        let error = parameters::expand(&syn::parse_str(source).unwrap()).unwrap_err().to_string();
        assert!(error.contains(words), "{source}: {error}");
    }
}

#[test]
fn a_structure_is_named_after_its_struct() {
    let names = ["Person", "SalesOrder", "VATRate", "V2Item", "URL"].map(entity::snake_case);
    assert_eq!(names, ["person", "sales_order", "vat_rate", "v2_item", "url"]);
}
