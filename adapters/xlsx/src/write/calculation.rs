//! Edits the parts besides sheets and styles, and has the next spreadsheet calculate anew.

use super::{Changes, references};
use crate::book::Book;
use crate::fault::Parsed;
use crate::package::links_part;
use crate::xml;

/// The children of `workbook` that the standard puts before `calcPr`, from `sheets` on.
const BEFORE_CALCULATION: [&str; 4] =
    ["sheets", "functionGroups", "externalReferences", "definedNames"];

/// The order of calculation names cells, and is rebuilt when it is missing.
pub(super) fn is_dropped(part: &str, book: &Book, changes: &Changes) -> bool {
    changes.shift.moves_rows() && book.workbook.linked("calcChain") == Some(part)
}

/// A part's new text, if it has one.
pub(super) fn edit(part: &str, book: &Book, changes: &mut Changes) -> Parsed<Option<String>> {
    let is_workbook = part == book.workbook.part;
    let is_index = part == "[content_types].xml" || part == links_part(&book.workbook.part);
    let chain = book.workbook.linked("calcChain").filter(|chain| is_dropped(chain, book, changes));
    let owner = changes.dependents.get(part).filter(|_| changes.shift.moves_rows());
    if !(is_workbook || owner.is_some() || is_index && chain.is_some()) {
        return Ok(None);
    }
    let old = book.package.text(part)?;
    let mut new = match owner {
        Some(&owner) => references::follow(&old, owner, &mut changes.shift)?,
        None => old.clone(),
    };
    if is_workbook && changes.staleness.touches_formulas() {
        new = with_full_calculation(&new)?;
    } else if is_index {
        new = without_chain(&new)?;
    }
    Ok(Some(new).filter(|new| *new != old))
}

fn with_full_calculation(workbook: &str) -> Parsed<String> {
    let mut edit = None;
    xml::walk(workbook, |element| match element.name {
        _ if element.parent != "workbook" => {}
        "calcPr" => edit = Some(element.with(&[("fullCalcOnLoad", Some("1"))])),
        name if BEFORE_CALCULATION.contains(&name) => {
            let end = element.outer.end;
            edit = Some((end..end, format!("<{}calcPr fullCalcOnLoad=\"1\"/>", element.prefix())));
        }
        _ => {}
    })?;
    Ok(xml::splice(workbook, edit.into_iter().collect()))
}

fn without_chain(index: &str) -> Parsed<String> {
    let mut edits = Vec::new();
    xml::walk(index, |element| {
        let kind = element.get("Type").or_else(|| element.get("ContentType")).unwrap_or_default();
        if kind.ends_with("/calcChain") || kind.ends_with(".calcChain+xml") {
            edits.push((element.outer.clone(), String::new()));
        }
    })?;
    Ok(xml::splice(index, edits))
}
