//! Changes, field by field.

use esa_model::link::Side;
use esa_model::notes::Operation;
use esa_ops::changes::{Change, FieldChange};
use maud::{Markup, html};

use super::parts;

fn action(change: &Change) -> Markup {
    let (class, verb) = match change.operation {
        Operation::Create => ("new", "created"),
        Operation::Update => ("updated", "updated"),
        Operation::Delete if change.fields.is_empty() => ("deleted", "flagged"),
        Operation::Delete => ("deleted", "deleted"),
    };
    let (way, what) =
        if change.side == Side::Local { ("Pulled", "row") } else { ("Pushed", "record") };
    html! { span.tally.(class) { b { (way) } " " (what) " " (verb) } }
}

fn fields(change: &Change) -> Markup {
    if change.operation != Operation::Update {
        let values =
            change.fields.iter().map(|it| (&it.column, it.after.as_ref().unwrap_or(&it.before)));
        return parts::values(
            values.filter(|(_, it)| !it.is_null()).map(|(name, it)| (name, it.to_json())),
        );
    }
    html! {
        dl.diff {
            @for FieldChange { column, before, after } in &change.fields {
                @let (before, after) = (before.to_json(), after.as_ref().map(|it| it.to_json()));
                dt { (parts::text(column)) }
                dd {
                    del { (parts::version(&before, after.as_ref().unwrap_or_default())) }
                    span.arrow { " → " }
                    @if let Some(after) = &after { ins { (parts::version(after, &before)) } }
                    @else { i.none { "a value that is not kept" } }
                }
            }
        }
    }
}

pub fn of_run(table: &str, changes: &[Change]) -> Markup {
    let rows = html! {
        @for change in changes {
            @let key = change.key.as_ref().map(ToString::to_string);
            tr {
                th scope="row" { (parts::record_link(&change.system, table, key, change.id.as_deref())) }
                td { (action(change)) }
                td.wide { (fields(change)) }
            }
        }
    };
    parts::table(&["Record", "Change", "Fields"], rows)
}

pub fn of_record(changes: &[Change]) -> Markup {
    let rows = html! {
        @for change in changes {
            tr {
                th scope="row" { (parts::run_link(change.run)) }
                td { @if let Some(started) = change.started { (parts::when(started)) } }
                td { (parts::system_link(&change.system)) }
                td { (action(change)) }
                td.wide { (fields(change)) }
            }
        }
    };
    parts::table(&["Run", "When", "System", "Change", "Fields"], rows)
}
