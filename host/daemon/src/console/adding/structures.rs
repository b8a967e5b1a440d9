//! The fourth step: which structures to sync, with which tables, and how.

use anyhow::{Result, ensure};
use esa_model::mapping::Direction;
use esa_model::metadata::{Operations, Structure};
use esa_model::names::fold;
use esa_ops::adding::{Newcomer, table_name};
use maud::{Markup, html};

use super::{access, field, input, select};
use crate::console::parts;
use crate::console::visit::Visit;

/// With more than this on offer, none is ticked at first.
const FEW: usize = 8;
const DIRECTIONS: [(&str, &str); 3] =
    [("both", "Both ways"), ("pull", "Pull, into the table"), ("push", "Push, from the table")];
const DELETES: [(&str, &str); 2] =
    [("ignore", "Are not passed on"), ("propagate", "Are passed on")];
const CONFLICTS: [(&str, &str); 4] = [
    ("hold", "Wait for a person"),
    ("local", "The table wins"),
    ("remote", "The system wins"),
    ("newest", "The later edit wins"),
];
const SCHEDULES: [(&str, &str); 5] = [
    ("5m", "Every five minutes"),
    ("1m", "Every minute"),
    ("1h", "Every hour"),
    ("1d", "Every day"),
    ("never", "Only when asked"),
];

pub struct Chosen<'a> {
    pub structure: &'a Structure,
    pub table: String,
    pub direction: Direction,
    pub deletes: String,
    pub conflict: String,
}

pub fn form(visit: &Visit, newcomer: &Newcomer, offered: &[Structure]) -> Result<Markup> {
    let places = newcomer.system.allow.places().join("`, `");
    ensure!(
        !offered.is_empty(),
        "the connection works, and the adapter finds nothing to sync in `{places}`"
    );
    let (is_answered, ticked) = (visit.given("4.every").is_some(), visit.all("4.structure"));
    let card = |Structure { name, label, operations, timestamped, .. }: &Structure| {
        let writes = access::may_write(visit) && *operations != Operations::default();
        let directions = DIRECTIONS.into_iter().filter(|(way, _)| writes || *way == "pull");
        let conflicts = CONFLICTS.into_iter().filter(|(rule, _)| *timestamped || *rule != "newest");
        let is_ticked = if is_answered { ticked.contains(&&**name) } else { offered.len() <= FEW };
        html! {
            div.card.padded.stack.optional {
                label.check {
                    input type="checkbox" name="4.structure" value=(name) checked[is_ticked];
                    b { (parts::text(if label.is_empty() { name } else { label })) }
                    @if label != name { code { (parts::text(name)) } }
                }
                div.grid.four {
                    (field("Table", "", input(visit, &format!("4.table.{name}"), &table_name(name))))
                    (field("Direction", "", select(visit, &format!("4.direction.{name}"), directions)))
                    (field("Deletions", "", select(visit, &format!("4.deletes.{name}"), DELETES)))
                    (field("Conflicts", "", select(visit, &format!("4.conflict.{name}"), conflicts)))
                }
            }
        }
    };
    Ok(html! {
        @match newcomer.test(offered) {
            Ok(()) => p.alert.good role="status" {
                "The connection works. The system offers " (parts::count(offered.len() as u64, "structure")) "."
            },
            // Another structure may be readable all the same.
            Err(error) => (parts::alert("bad", &format!("the connection test failed: {error:#}"))),
        }
        @for structure in offered { (card(structure)) }
        p.hint { "A table that does not exist is created by the first run." }
        (field("Look for changes in the system", "A commit to a table is pushed at once.", select(visit, "4.every", SCHEDULES)))
    })
}

pub fn read<'a>(visit: &Visit, offered: &'a [Structure]) -> Result<Vec<Chosen<'a>>> {
    let (ticked, mut all) = (visit.all("4.structure"), Vec::<Chosen>::new());
    for structure in offered.iter().filter(|it| ticked.contains(&&*it.name)) {
        let answer = |what| visit.text(&format!("4.{what}.{}", structure.name)).trim().to_owned();
        let table = answer("table");
        ensure!(!table.is_empty(), "`{}` needs a table", structure.name);
        // On PostgreSQL the name may have a schema in front.
        let is_reserved = fold(&table).split(['.', '"']).any(|part| part.starts_with("esa_"));
        ensure!(!is_reserved, "a table's name cannot start with `esa_`");
        ensure!(
            all.iter().all(|it| fold(&it.table) != fold(&table)),
            "two structures have the table `{table}`"
        );
        let direction = serde_json::from_value(answer("direction").into())?;
        all.push(Chosen {
            structure,
            table,
            direction,
            deletes: answer("deletes"),
            conflict: answer("conflict"),
        });
    }
    ensure!(!all.is_empty(), "tick at least one structure");
    Ok(all)
}
