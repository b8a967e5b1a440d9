//! Components that were built for other versions of the interface.

use super::example;
use crate::harness::Project;

/// A component differs from one built on edited WIT only in its names. These keep their lengths.
fn renamed(names: &[(&str, &str)]) -> Project {
    let mut component = esa_builtin::EXAMPLE_ADAPTER.to_vec();
    for (old, new) in names {
        let places = component.windows(old.len()).enumerate();
        let places: Vec<usize> =
            places.filter(|(_, bytes)| *bytes == old.as_bytes()).map(|(at, _)| at).collect();
        assert!(!places.is_empty(), "{old}");
        for at in places {
            component[at..at + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    let project = example(3);
    project.write("it.wasm", component);
    project
}

#[test]
fn a_compatible_version_runs() {
    let project = renamed(&[("@0.1.0", "@0.1.7")]);
    project.esa("inspect it").exits(0).says("esa:adapter/helper-api@0.1.7");
    assert_eq!(project.sync(), "pulled.created=3");
}

#[test]
fn another_series_is_refused_by_name_and_version() {
    let ran = renamed(&[("@0.1.0", "@0.2.0")]).esa("sync").exits(2).says("esa.toml:2");
    ran.says("built for esa:adapter@0.2.0, and does not fit this esa's esa:adapter@0.1.0");
}

#[test]
fn a_later_version_is_refused_if_it_needs_what_this_one_lacks() {
    let project = renamed(&[("@0.1.0", "@0.1.7"), ("\rget-parameter", "\rget-something")]);
    project.esa("sync").exits(2).says("built for esa:adapter@0.1.7").says("get-something");
}
