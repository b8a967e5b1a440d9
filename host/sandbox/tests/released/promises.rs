//! What components that were built for an interface rely on, as texts that can be compared.

use std::collections::BTreeMap;

use wit_parser::{Function, Handle, Resolve, Type, TypeDef, TypeDefKind, TypeOwner, WorldItem};

/// By item. Within one series of versions, a promise may be added and none may change.
pub type Promises = BTreeMap<String, String>;

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

fn sorted(names: impl Iterator<Item = String>) -> String {
    joined(names.collect::<std::collections::BTreeSet<_>>().into_iter())
}

pub fn of(wit: &str) -> Promises {
    let mut resolve = Resolve::default();
    let package = resolve.push_source("esa.wit", wit).unwrap();
    let (package, speller) = (&resolve.packages[package], Speller(&resolve));
    let (name, version) = (&package.name, package.name.version.as_ref().unwrap());
    let series = match (version.major, version.minor) {
        _ if !version.pre.is_empty() => version.to_string(),
        (0, 0) => version.to_string(),
        (0, minor) => format!("0.{minor}"),
        (major, _) => major.to_string(),
    };
    let package_name = format!("{}:{}@{series}", name.namespace, name.name);
    let mut promises = Promises::from([("the package".into(), package_name)]);

    for (name, interface) in &package.interfaces {
        let interface = &resolve.interfaces[*interface];
        for (item, id) in &interface.types {
            promises.insert(format!("{name}.{item}"), speller.definition(&resolve.types[*id]));
        }
        for (item, function) in &interface.functions {
            promises.insert(format!("{name}.{item}"), speller.function(function));
        }
    }
    for (name, world) in &package.worlds {
        let world = &resolve.worlds[*world];
        let mut exports = Vec::new();
        for (key, item) in &world.imports {
            let (item, spelled) = speller.item(resolve.name_world_key(key), item);
            promises.insert(format!("{name}'s import {item}"), spelled);
        }
        for (key, item) in &world.exports {
            // The host needs every export, so here even an addition breaks old components.
            if let WorldItem::Interface { id, .. } = item {
                let interface = &resolve.interfaces[*id];
                let functions = sorted(interface.functions.keys().cloned());
                let exported = interface.name.as_deref().unwrap_or(name);
                promises.insert(format!("the functions of {exported}"), functions);
            }
            let (item, spelled) = speller.item(resolve.name_world_key(key), item);
            exports.push(format!("{item}: {spelled}"));
        }
        promises.insert(format!("{name}'s exports"), sorted(exports.into_iter()));
    }
    promises
}

struct Speller<'a>(&'a Resolve);

impl Speller<'_> {
    /// Its name without a version, and what it is.
    fn item(&self, name: String, item: &WorldItem) -> (String, String) {
        let spelled = match item {
            WorldItem::Interface { .. } => "interface".to_owned(),
            WorldItem::Function(function) => self.function(function),
            WorldItem::Type { id, .. } => self.definition(&self.0.types[*id]),
        };
        (name.split('@').next().unwrap().to_owned(), spelled)
    }

    fn function(&self, function: &Function) -> String {
        let params = function.params.iter().map(|it| format!("{}: {}", it.name, self.of(it.ty)));
        let manner = if function.kind.is_async() { "async func" } else { "func" };
        format!("{manner}({}) -> {}", joined(params), self.optional(function.result))
    }

    /// A type with a name has a promise of its own.
    fn of(&self, ty: Type) -> String {
        let Type::Id(id) = ty else { return format!("{ty:?}").to_lowercase() };
        match &self.0.types[id] {
            TypeDef { name: Some(name), owner: TypeOwner::Interface(owner), .. } => {
                format!("{}.{name}", self.0.interfaces[*owner].name.as_deref().unwrap_or(""))
            }
            nameless => self.definition(nameless),
        }
    }

    fn optional(&self, ty: Option<Type>) -> String {
        ty.map_or("_".to_owned(), |ty| self.of(ty))
    }

    fn definition(&self, TypeDef { kind, .. }: &TypeDef) -> String {
        use TypeDefKind as Kind;
        let parts = match kind {
            Kind::Record(it) => {
                joined(it.fields.iter().map(|it| format!("{}: {}", it.name, self.of(it.ty))))
            }
            Kind::Variant(it) => {
                joined(it.cases.iter().map(|it| format!("{}: {}", it.name, self.optional(it.ty))))
            }
            Kind::Enum(it) => joined(it.cases.iter().map(|case| case.name.clone())),
            Kind::Flags(it) => joined(it.flags.iter().map(|flag| flag.name.clone())),
            Kind::Tuple(it) => joined(it.types.iter().map(|ty| self.of(*ty))),
            Kind::Result(it) => format!("{}, {}", self.optional(it.ok), self.optional(it.err)),
            Kind::Map(key, value) => format!("{}, {}", self.of(*key), self.of(*value)),
            Kind::FixedLengthList(ty, length) => format!("{}, {length}", self.of(*ty)),
            Kind::Option(ty) | Kind::List(ty) | Kind::Type(ty) => self.of(*ty),
            Kind::Future(ty) | Kind::Stream(ty) => self.optional(*ty),
            Kind::Handle(Handle::Own(id) | Handle::Borrow(id)) => self.of(Type::Id(*id)),
            Kind::Resource | Kind::Unknown => String::new(),
        };
        format!("{}<{parts}>", kind.as_str())
    }
}
