//! The fifth step: a column for each field and relation.

use anyhow::{Context, Result, ensure};
use esa_model::mapping::System;
use esa_model::metadata::{Relation, Structure};
use esa_model::names::fold;
use esa_model::value::Kind;
use esa_ops::adding::text::{Draft, Pairing, Proposal};
use esa_ops::adding::{self, Newcomer, Study};
use esa_sync::survey::Offer;
use maud::{Markup, html};
use serde_json::json;

use super::structures::Chosen;
use super::{field, input};
use crate::console::parts;
use crate::console::visit::Visit;

/// What a text field can be kept as.
const KINDS: [Kind; 10] = [
    Kind::Text,
    Kind::Int,
    Kind::Decimal,
    Kind::Float,
    Kind::Bool,
    Kind::Date,
    Kind::Time,
    Kind::Timestamp,
    Kind::Uuid,
    Kind::Json,
];

/// A field, a relation or both; or a collection, which is then kept as JSON.
struct Line<'a> {
    name: &'a str,
    label: &'a str,
    kind: Option<Kind>,
    relation: Option<&'a Relation>,
    is_required: bool,
    is_identifying: bool,
}

fn lines(offer: &Offer) -> Vec<Line<'_>> {
    let relation = |name: &str| offer.relations.iter().find(|it| it.name == name);
    let fields = offer.fields.iter().map(|it| Line {
        name: &it.name,
        label: &it.label,
        kind: Some(it.kind),
        relation: relation(&it.name),
        is_required: it.required,
        is_identifying: it.identifying,
    });
    let others = offer.relations.iter().filter(|it| offer.fields.iter().all(|f| f.name != it.name));
    let others = others.map(|it| Line {
        name: &it.name,
        label: &it.label,
        kind: None,
        relation: Some(it),
        is_required: it.required,
        is_identifying: false,
    });
    let collections = offer.collections.iter().map(|it| Line {
        name: &it.name,
        label: &it.label,
        kind: Some(Kind::Json),
        relation: None,
        is_required: false,
        is_identifying: false,
    });
    fields.chain(others).chain(collections).collect()
}

/// An answer's name. It holds only for this structure with this table.
fn key(what: &str, chosen: &Chosen, field: &str) -> String {
    format!("5.{what}.{}", json!([chosen.structure.name, chosen.table, field]))
}

fn table_of<'a>(all: &'a [Chosen], structure: &str) -> Option<&'a str> {
    all.iter().find(|it| it.structure.name == structure).map(|it| it.table.as_str())
}

fn row(visit: &Visit, all: &[Chosen], chosen: &Chosen, study: &Study, line: &Line) -> Markup {
    let Study { existing, draft, .. } = study;
    let name = |what| key(what, chosen, line.name);
    let proposed = draft.fields.as_ref().map(|pairs| pairs.iter().find(|it| it.field == line.name));
    let proposed = proposed.map_or(line.name, |pair| pair.map_or("", |pair| &pair.column));
    let column = visit.given(&name("column")).unwrap_or(proposed);
    let is_answered = visit.given(&name("column")).is_some();
    let identifies =
        if is_answered { visit.get(&name("identify")).is_some() } else { line.is_identifying };
    let kind =
        draft.types.iter().find(|(field, _)| field == line.name).map_or(Kind::Text, |it| it.1);
    html! {
        tr {
            th.wrap scope="row" {
                input type="hidden" name=(key("field", chosen, "")) value=(line.name);
                (parts::text(if line.label.is_empty() { line.name } else { line.label }))
                @if line.is_required { " *" }
                @if line.label != line.name { " " small { (parts::text(line.name)) } }
            }
            td {
                @let label = format!("Column for {}", line.name);
                @if let Some(table) = existing {
                    select name=(name("column")) aria-label=(label) {
                        option value="" { "Not synced" }
                        (parts::options(table.columns.iter().map(|it| (&it.name, &it.name)), column))
                    }
                } @else {
                    input type="text" name=(name("column")) value=(column) aria-label=(label) placeholder="Not synced" spellcheck="false";
                }
            }
            td {
                @match (line.relation, line.kind) {
                    (Some(relation), _) => {
                        input type="hidden" name=(name("target")) value=(relation.target);
                        @if let Some(table) = table_of(all, &relation.target) { "refers to " b { (table) } }
                        @else { "IDs of " (parts::text(&relation.target)) }
                    }
                    (None, Some(Kind::Text)) if existing.is_none() => {
                        select name=(name("type")) aria-label={ "Type of " (line.name) } {
                            (parts::options(KINDS.map(|it| (it.name(), it.name())), visit.get(&name("type")).unwrap_or(kind.name())))
                        }
                    }
                    (None, kind) => (kind.map_or("", Kind::name)),
                }
            }
            td data-label="Match by it" {
                @if line.is_identifying { input type="hidden" name=(name("usual")) value="on"; }
                input type="checkbox" name=(name("identify")) checked[identifies] aria-label={ "Match by " (line.name) };
            }
        }
    }
}

pub fn form(visit: &Visit, newcomer: &mut Newcomer, all: &[Chosen]) -> Result<Markup> {
    let structures: Vec<&Structure> = all.iter().map(|it| it.structure).collect();
    let mut sections = Vec::new();
    for chosen in all {
        let Chosen { structure, table, direction, .. } = chosen;
        let (file_key, before) = (key("key", chosen, ""), newcomer.system.params.clone());
        let ask = |_: &str, found: &str| Ok(visit.get(&file_key).unwrap_or(found).to_owned());
        let study = newcomer.study((structure, table), &structures, *direction, &ask);
        let study = study.with_context(|| format!("cannot read `{}`", structure.name))?;
        let params = &newcomer.system.params;
        let found =
            params.get("files").filter(|_| *params != before).map(|it| &it[&structure.name]["key"]);
        let rows =
            html! { @for line in lines(&study.offer) { (row(visit, all, chosen, &study, &line)) } };
        sections.push(html! {
            section.stack {
                h2 { span { (parts::text(&structure.name)) " and the table " (table) } }
                @if study.existing.is_some() { input type="hidden" name=(key("existing", chosen, "")) value="on"; }
                @if let Some(found) = found {
                    (field("Key", "The column that tells the file's rows apart.", input(visit, &file_key, &parts::plain(found))))
                }
                (parts::table(&["Field", "Column", "Type", "Match by it"], rows))
                @if !study.draft.unfilled.is_empty() && direction.pulls() {
                    (parts::alert("warn", &format!("A new row needs `{}`.", study.draft.unfilled.join("`, `"))))
                }
            }
        });
    }
    Ok(html! {
        p.lead { "Leave a column empty to leave its field out. Rows and records that agree in all that you match by become pairs." }
        @for section in sections { (section) }
    })
}

fn draft(visit: &Visit, all: &[Chosen], chosen: &Chosen) -> Result<Draft> {
    let Chosen { structure, direction, deletes, conflict, .. } = chosen;
    let mut draft =
        Draft { deletes: deletes.clone(), conflict: conflict.clone(), ..Draft::new(*direction) };
    let (mut pairs, mut identify) = (Vec::<Pairing>::new(), Vec::new());
    // Without `fields`, a field that the system gains later is synced too.
    let (mut as_offered, mut matches_as_usual) =
        (visit.get(&key("existing", chosen, "")).is_none(), true);
    for field in visit.all(&key("field", chosen, "")) {
        let answer = |what| visit.get(&key(what, chosen, field));
        let column = answer("column").unwrap_or_default();
        as_offered &= column == field;
        matches_as_usual &= answer("identify").is_some() == answer("usual").is_some();
        let column = if column == field { column } else { column.trim() }.to_owned();
        if column.is_empty() {
            continue;
        }
        ensure!(
            pairs.iter().all(|it| fold(&it.column) != fold(&column)),
            "two fields have the column `{column}`"
        );
        if let Some(kind) = KINDS[1..].iter().find(|kind| Some(kind.name()) == answer("type")) {
            draft.types.push((column.clone(), *kind));
        }
        identify.extend(answer("identify").map(|_| column.clone()));
        let ids = answer("target").is_some_and(|target| table_of(all, target).is_none());
        pairs.push(Pairing { column, field: field.to_owned(), ids });
    }
    ensure!(!pairs.is_empty(), "give at least one field of `{}` a column", structure.name);
    draft.fields = (!as_offered).then_some(pairs);
    draft.identify = (!matches_as_usual).then_some(identify);
    Ok(draft)
}

pub fn read(visit: &Visit, system: &mut System, all: &[Chosen]) -> Result<Vec<Proposal>> {
    let proposal = |chosen: &Chosen| {
        let (structure, table) = (chosen.structure.name.clone(), chosen.table.clone());
        if let Some(column) = visit.get(&key("key", chosen, "")) {
            adding::set_key(system, &structure, column);
        }
        Ok(Proposal { structure, table, mapping: Ok(draft(visit, all, chosen)?) })
    };
    all.iter().map(proposal).collect()
}
