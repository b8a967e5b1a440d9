//! Types that cannot hold all that the other side can. No value is damaged: its record fails.

use esa_model::mapping::System;
use esa_model::names::fold;
use esa_model::value::Kind;

use crate::rules::Pair;

/// The values of one type that another has no exact form for. Text is left out, as that is how a file
/// holds every type.
fn unfit(from: Kind, to: Kind) -> Option<&'static str> {
    use Kind::{Bool, Bytes, Date, Decimal, Float, Int, Json, Text, Time, Timestamp, Uuid};
    Some(match (from, to) {
        _ if from == to => return None,
        (Bytes, Text) => "bytes that are not UTF-8",
        (Text, _) | (_, Text) | (Bool | Int | Float | Decimal, Json) => return None,
        (Bool, Int) | (Int | Float, Decimal) | (Date, Timestamp) => return None,
        (Int | Decimal, Float) => "numbers of more than 15 digits",
        (Float | Decimal, Int) => "fractions",
        (Int, Bool) => "numbers other than 0 and 1",
        (Timestamp, Date) => "times other than midnight",
        (Bool | Int | Float | Decimal | Bytes | Date | Time | Timestamp | Uuid | Json, _) => {
            "most values"
        }
    })
}

fn of_pair(pair: &Pair, (pulls, pushes): (bool, bool)) -> Vec<String> {
    if let Some(items) = &pair.items {
        return items.pairs.iter().flat_map(|(item, _)| of_pair(item, (pulls, pushes))).collect();
    }
    let (column, field) = (&pair.column, &pair.field);
    let is_count = (column.kind, field.kind) == (Kind::Timestamp, Kind::Int);
    if pair.hooked || pair.values.is_some() || pair.reference.is_some() || is_count {
        return Vec::new();
    }
    let column_of = format!("the {} column `{}`", column.kind, column.name);
    let field_of = format!("the {} field `{}`", field.kind, field.name);
    let inward =
        unfit(field.kind, column.kind).filter(|_| pulls).map(|what| (what, &field_of, &column_of));
    let outward =
        unfit(column.kind, field.kind).filter(|_| pushes).map(|what| (what, &column_of, &field_of));
    let say =
        |(what, from, to)| format!("{what} in {from} do not fit {to}, and will fail their records");
    inward.into_iter().chain(outward).map(say).collect()
}

pub fn losses(pairs: &[Pair], system: &System) -> Vec<String> {
    let untranslated = pairs.iter().filter_map(|pair| {
        let is_mapped = |table: &&String| system.tables.keys().any(|one| fold(one) == fold(table));
        let is_plain = pair.is_direct() && pair.values.is_none() && pair.column.kind == Kind::Int;
        let table = pair.foreign.as_ref().filter(|table| is_plain && !is_mapped(table))?;
        Some(format!(
            "`{}` is taken for a key of `{table}` as it is; `by` looks it up, and `ids = true` says that this is meant",
            pair.field.name
        ))
    });
    pairs
        .iter()
        .flat_map(|pair| of_pair(pair, (pair.pulls(), pair.pushes())))
        .chain(untranslated)
        .collect()
}
