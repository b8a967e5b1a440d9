//! Says why a component does not link: it has another role, or another version of the interface.
//!
//! Wasmtime decides which versions are compatible: those with the same first part that is not zero.
//! A pre-release is compatible only with itself.

use wasmtime::component::Component;

use crate::{Role, text};

const PACKAGE: &str = "esa:adapter";

/// The version of the interface that this host was built with.
fn own_version() -> &'static str {
    let mut lines = include_str!("../../../wit/world.wit").lines();
    let version = lines.find_map(|line| line.strip_prefix("package ")?.split_once('@'));
    version.map_or("", |(_, version)| version.trim_end_matches(';'))
}

pub(crate) fn explain(component: &Component, role: Role, error: &wasmtime::Error) -> String {
    let (shape, engine) = (component.component_type(), component.engine());
    let exports = || shape.exports(engine).map(|(name, _)| name);
    let (roles, wanted) = (Role::ALL.map(Role::export), role.export().1);
    let offered = exports().find_map(|it| roles.iter().find(|role| it.starts_with(role.0)));
    if let Some((_, offered)) = offered.filter(|(_, offered)| *offered != wanted) {
        return format!("this component is {offered}, not {wanted}");
    }

    let (why, ours) = (text::one_line(&format!("{error:#}"), 1000), own_version());
    let names = exports().chain(shape.imports(engine).map(|(name, _)| name));
    let mut versions = names
        .filter_map(|name| Some(name.strip_prefix(PACKAGE)?.strip_prefix('/')?.split_once('@')?.1));
    match versions.find(|version| *version != ours) {
        Some(theirs) => format!(
            "this component was built for {PACKAGE}@{}, and does not fit this esa's \
             {PACKAGE}@{ours}; use an esa that has its version, or rebuild it with the `esa-sdk` \
             folder that this one's `esa new` writes ({why})",
            text::one_line(theirs, 100)
        ),
        None => format!("this component is not {wanted}: {why}"),
    }
}
