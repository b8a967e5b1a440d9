//! The order of a system's mappings: a table comes after those that it refers to.

use esa_model::link::Side;
use esa_model::names::fold;
use esa_model::setting::SettingError;

use crate::rules::{Pair, Rules};

/// The mappings that one cannot create anything on `side` without, each with the column that says so.
/// A table that refers to itself can hold a tree, so that does not count.
fn required<'a>(all: &[&'a Rules], index: usize, side: Side) -> Vec<(usize, &'a str)> {
    let rules = all[index];
    let needs = |pair: &&Pair| match side {
        _ if !rules.mapping.create => false,
        Side::Local => pair.pulls() && pair.row_needs_references(),
        Side::Remote => pair.pushes() && pair.record_needs_references(),
    };
    let targets = rules.pairs.iter().filter(needs).flat_map(|pair| {
        pair.references().filter_map(move |reference| {
            let is_target = |other: &&Rules| fold(&other.layout.table) == fold(&reference.table);
            Some((all.iter().position(is_target)?, &*pair.column.name))
        })
    });
    targets.filter(|(target, _)| *target != index).collect()
}

/// Refuses required references that lead round in a circle, of which none could be created first.
fn check_cycles(all: &[&Rules], side: Side) -> Result<(), SettingError> {
    let mut left: Vec<usize> = (0..all.len()).collect();
    let next = |left: &[usize], index| {
        required(all, index, side).into_iter().find(|(target, _)| left.contains(target))
    };
    while let Some(free) = left.iter().position(|index| next(&left, *index).is_none()) {
        left.remove(free);
    }
    // All that are left lead on, so as many steps as there are of them end inside a circle.
    let walk = |start| std::iter::successors(next(&left, start), |(index, _)| next(&left, *index));
    let Some((start, _)) = left.first().and_then(|first| walk(*first).nth(left.len())) else {
        return Ok(());
    };
    let (mut steps, mut from) = (Vec::new(), start);
    for (to, column) in walk(start) {
        steps.push(format!(
            "`{}.{column}` needs `{}`",
            all[from].layout.table, all[to].layout.table
        ));
        from = to;
        if to == start {
            break;
        }
    }
    let (layout, thing) = (&all[start].layout, if side == Side::Local { "row" } else { "record" });
    Err(SettingError::new(
        &["systems", &layout.system, "tables", &layout.table],
        format!(
            "required references form a cycle, so no {thing} could be created first: {}. \
             Make one of them optional, or set `create = false` on one table",
            steps.join(", and ")
        ),
    ))
}

/// Whether `child` refers to `parent`, and is another mapping.
pub fn refers(all: &[&Rules], child: usize, parent: usize) -> bool {
    child != parent && all[child].parents.contains(&fold(&all[parent].layout.table))
}

/// The mappings by index, as near to the configured order as their references allow. A cycle is broken
/// at a reference that can be set later.
pub fn parents_first(all: &[&Rules]) -> Result<Vec<usize>, SettingError> {
    let sides = [Side::Local, Side::Remote];
    sides.into_iter().try_for_each(|side| check_cycles(all, side))?;
    let (mut left, mut order): (Vec<usize>, _) = ((0..all.len()).collect(), Vec::new());
    while !left.is_empty() {
        let is_free = |index: &usize| !left.iter().any(|parent| refers(all, *index, *parent));
        let can_start = |index: &usize| {
            let needs = sides.into_iter().flat_map(|side| required(all, *index, side));
            left.iter().any(|child| refers(all, *child, *index))
                && needs.into_iter().all(|(target, _)| !left.contains(&target))
        };
        let next = left.iter().position(is_free).or_else(|| left.iter().position(can_start));
        order.push(left.remove(next.unwrap_or(0)));
    }
    Ok(order)
}
