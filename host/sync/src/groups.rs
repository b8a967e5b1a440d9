//! Which systems can run side by side, so that a slow adapter holds up only those that depend on it.

use std::collections::HashSet;

use esa_model::mapping::System;
use esa_model::names::fold;
use esa_model::store::Store;

/// Splits systems, by index, into groups that share no table. Tables that are tied to others may
/// have to be filled in the configured order, so all of those count as one.
pub fn independent_groups(systems: &[&System], store: &dyn Store) -> Vec<Vec<usize>> {
    if let [_] = systems {
        return vec![vec![0]];
    }
    let shared_as = |table: &String| {
        let alone = store.table(table).is_ok_and(|info| info.is_none_or(|info| info.stands_alone));
        alone.then(|| fold(table))
    };
    let mut groups: Vec<(Vec<usize>, HashSet<Option<String>>)> = Vec::new();
    for (index, system) in systems.iter().enumerate() {
        let own: HashSet<_> = system.tables.keys().map(shared_as).collect();
        let (mut members, mut tables) = (vec![index], own.clone());
        for (others, theirs) in groups.extract_if(.., |(_, theirs)| !theirs.is_disjoint(&own)) {
            members.extend(others);
            tables.extend(theirs);
        }
        members.sort_unstable();
        groups.push((members, tables));
    }
    let mut groups: Vec<Vec<usize>> = groups.into_iter().map(|(members, _)| members).collect();
    groups.sort();
    groups
}
