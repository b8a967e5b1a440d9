//! One conflict: its two versions side by side, and choosing between them field by field.

use anyhow::Result;
use esa_model::link::Side;
use esa_model::notes::ConflictKind;
use esa_model::store::Attention;
use esa_ops::attention::{self, Decision, Entry, Matter, Selection, Versions};
use esa_ops::project::usage;
use esa_ops::words::word;
use esa_sync::Silent;
use maud::{Markup, html};

use super::attention::within;
use super::parts;
use super::visit::{Reply, Visit};
use crate::tokens::Scope;

const SIDES: [Side; 2] = [Side::Local, Side::Remote];

pub fn card(visit: &Visit, entry: &Entry, name: Markup) -> Markup {
    let Matter::Conflict { kind, fields } = &entry.matter else { return html! {} };
    let (what, deleted) = match kind {
        ConflictKind::Edits => ("Edited on both sides", None),
        ConflictKind::RowDeleted => {
            ("The row was deleted, and the record edited", Some(Side::Local))
        }
        ConflictKind::RecordDeleted => {
            ("The record was deleted, and the row edited", Some(Side::Remote))
        }
        ConflictKind::Undo => ("Undo would overwrite a later edit", None),
    };
    let may_decide = visit.may(Scope::Admin);
    let cell = |index: usize, versions: &Versions, side: Side| {
        let Versions { local, remote, keep, .. } = versions;
        let (own, other) = if side == Side::Local { (local, remote) } else { (remote, local) };
        let shown = parts::version(own, other);
        html! {
            @if deleted == Some(side) { div.version { i.none { "deleted" } } }
            @else if deleted.is_some() || !may_decide { div.version { (shown) } }
            @else {
                label.version {
                    input type="radio" name={ "keep." (index) } value=(word(side)) checked[*keep == Some(side)];
                    (shown)
                }
            }
            @if deleted != Some(side) { (parts::whole(own, other)) }
        }
    };
    let labels = match deleted {
        Some(Side::Local) => ["Delete the record too", "Bring the row back"],
        Some(Side::Remote) => ["Bring the record back", "Delete the row too"],
        None => ["Keep the table's", "Keep the system's"],
    };
    html! {
        form.card.conflict method="post" action=(within(visit, &format!("/conflicts/{}", entry.id), &[])) {
            header { (name) small { (what) } }
            table {
                thead { tr {
                    th scope="col" { "Field" }
                    th scope="col" { "In the table " b { (entry.table) } }
                    th scope="col" { "In the system " b { (entry.system) } }
                } }
                tbody {
                    @for (index, versions) in fields.iter().enumerate() {
                        tr {
                            th scope="row" {
                                (parts::text(&versions.column))
                                @if versions.field != versions.column { small { (parts::text(&versions.field)) } }
                            }
                            @for side in SIDES { td { (cell(index, versions, side)) } }
                        }
                    }
                }
            }
            @if may_decide {
                footer.actions {
                    (visit.proof())
                    input type="hidden" name="seen" value=(entry.digest);
                    // The first button is the one that Enter presses.
                    @if deleted.is_none() { button.primary { "Keep the chosen" } }
                    @for (side, label) in SIDES.into_iter().zip(labels) {
                        button name="whole" value=(word(side)) { (label) }
                    }
                }
            }
        }
    }
}

pub fn settle(visit: &Visit) -> Result<Reply> {
    let roster = visit.daemon.store()?;
    let (ids, digest) = ([visit.id("id")?].into(), visit.text("seen").parse::<u64>().ok());
    let selection =
        Selection { ids, seen: Some(digest.into_iter().collect()), ..Selection::default() };
    let (found, _) = attention::list(&**roster, Attention::Conflict, &selection, 1)?;
    // The form names fields by their places.
    let seen = found.first().filter(|entry| Some(entry.digest) == digest);
    let Some(Entry { matter: Matter::Conflict { kind, fields }, .. }) = seen else {
        return Err(usage("this conflict has been settled or has changed meanwhile; look again"));
    };
    let is_whole = matches!(kind, ConflictKind::RowDeleted | ConflictKind::RecordDeleted);
    let [local, remote] = SIDES.map(|side| {
        let chosen = fields.iter().enumerate().filter(|(index, _)| {
            visit.get("whole").unwrap_or(visit.text(&format!("keep.{index}"))) == word(side)
        });
        chosen.map(|(_, versions)| versions.column.clone()).collect::<Vec<_>>()
    });
    let decision = match (is_whole, local.is_empty(), remote.is_empty()) {
        (true, false, true) => Decision::Keep { side: Side::Local, fields: Vec::new() },
        (true, true, false) => Decision::Keep { side: Side::Remote, fields: Vec::new() },
        (true, ..) | (false, true, true) => {
            return Err(usage("no version is chosen; go back, and choose one"));
        }
        (false, ..) => Decision::Split { local, remote },
    };
    attention::decide(&roster, &Silent, &selection, &decision)?;
    Ok(Reply::Redirect(within(visit, "/conflicts", &[("done", "fields")])))
}
