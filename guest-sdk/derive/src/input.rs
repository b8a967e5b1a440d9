//! Reads a struct's fields and their `#[esa(…)]` options.

use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Error, Expr, ExprLit, Ident, Lit, Result, Type};

/// The options of a struct or a field, each with its value if it takes one.
pub struct Options(Vec<(Ident, Option<Expr>)>);

impl Options {
    /// In `known`, an option that takes a value is written with an example: `name = "…"`.
    pub fn read(attributes: &[Attribute], known: &[&str]) -> Result<Self> {
        let mut options = Options(Vec::new());
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("esa")) {
            attribute.parse_nested_meta(|meta| {
                let name = meta.path.require_ident()?;
                let is_named = |form: &&&str| form.split(' ').next().is_some_and(|it| name == it);
                let Some(form) = known.iter().find(is_named) else {
                    return Err(meta.error(match known {
                        [] => "`#[esa]` belongs on the fields here".to_owned(),
                        _ => format!("`{name}` is no option here; try `{}`", known.join("`, `")),
                    }));
                };
                let value = meta.value().ok().map(|value| value.parse()).transpose()?;
                if value.is_some() != form.contains('=') {
                    return Err(meta.error(format!("write this as `{form}`")));
                }
                if options.find(&name.to_string()).is_some() {
                    return Err(meta.error(format!("`{name}` is given twice")));
                }
                options.0.push((name.clone(), value));
                Ok(())
            })?;
        }
        Ok(options)
    }

    pub fn find(&self, name: &str) -> Option<&Ident> {
        self.0.iter().map(|(given, _)| given).find(|given| *given == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&Expr> {
        self.0.iter().find(|(given, _)| given == name)?.1.as_ref()
    }

    /// The option `name`, which replaces what Rust calls the thing.
    pub fn name(&self) -> Result<Option<String>> {
        let wrong = |value| Error::new_spanned(value, "a name is a text in quotes, and not empty");
        let read = |value| text(value).filter(|name| !name.is_empty()).ok_or_else(|| wrong(value));
        self.value("name").map(read).transpose()
    }

    pub fn refuse_both(&self, one: &str, other: &str, why: &str) -> Result<()> {
        match self.find(one).and(self.find(other)) {
            Some(at) => Err(Error::new(at.span(), format!("`{one}` excludes `{other}`: {why}"))),
            None => Ok(()),
        }
    }
}

fn text(value: &Expr) -> Option<String> {
    match value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

/// A field of the struct.
pub struct Member<'a> {
    pub ident: &'a Ident,
    pub ty: &'a Type,
    /// What the host calls it.
    pub name: String,
    /// Its doc comment, on one line.
    pub doc: String,
    pub options: Options,
}

pub fn members<'a>(input: &'a DeriveInput, known: &[&str]) -> Result<Vec<Member<'a>>> {
    let unfit = || Error::new(input.ident.span(), "this has to be a struct with named fields");
    let Data::Struct(data) = &input.data else { return Err(unfit()) };
    if !input.generics.params.is_empty() {
        let message = "the struct has to own its values, with no lifetime or type parameter";
        return Err(Error::new_spanned(&input.generics, message));
    }
    let mut members: Vec<Member> = Vec::new();
    for field in &data.fields {
        let ident = field.ident.as_ref().ok_or_else(unfit)?;
        let options = Options::read(&field.attrs, known)?;
        let name = options.name()?.unwrap_or_else(|| ident.unraw().to_string());
        if members.iter().any(|other| other.name == name) {
            return Err(Error::new(ident.span(), format!("another field is named `{name}` too")));
        }
        members.push(Member { ident, ty: &field.ty, name, doc: doc(&field.attrs), options });
    }
    Ok(members)
}

fn doc(attributes: &[Attribute]) -> String {
    let comments = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines = comments.filter_map(|line| text(&line.meta.require_name_value().ok()?.value));
    lines.map(|line| line.trim().to_owned()).collect::<Vec<_>>().join(" ")
}
