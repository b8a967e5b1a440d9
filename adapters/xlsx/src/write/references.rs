//! Makes all that names rows follow them: names, tables, filters, rules, comments, links and charts.

use quick_xml::escape::partial_escape;

use super::shift::{Growth, Shift, Site};
use crate::area::Area;
use crate::fault::Parsed;
use crate::xml::{self, Element, Splice};

/// The elements that hold a formula. `f` is also that of charts, sparklines and newer rules.
const FORMULAS: [&str; 7] = [
    "f",
    "formula",
    "formula1",
    "formula2",
    "definedName",
    "calculatedColumnFormula",
    "totalsRowFormula",
];

/// Whose cells the plain references of a part are.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    EditedSheet,
    Other,
}

/// A part, or the start or end of a sheet, with its references moved.
pub fn follow(text: &str, owner: Owner, shift: &mut Shift) -> Parsed<String> {
    let (mut edits, mut has_links) = (Vec::new(), false);
    xml::walk(text, |element| match (element.name, owner) {
        ("hyperlink", Owner::EditedSheet) => {
            let moved = area_of(element).map(|area| shift.area(area, Growth::Never));
            has_links |= moved != Some(None);
            edits.extend(moved.map(|moved| match moved {
                Some(area) => element.with(&[("ref", Some(&area.to_string()))]),
                None => (element.outer.clone(), String::new()),
            }));
        }
        // An empty list is an error.
        ("hyperlinks", Owner::EditedSheet) if !has_links => {
            edits.push((element.outer.clone(), String::new()));
        }
        _ => edits.extend(edit(element, owner, shift)),
    })?;
    Ok(xml::splice(text, edits))
}

fn area_of(element: &Element) -> Option<Area> {
    Area::parse(&element.get("ref")?)
}

fn edit(element: &Element, owner: Owner, shift: &mut Shift) -> Option<Splice> {
    let with_text = |text: String| (element.inner.clone(), partial_escape(text).into_owned());
    let with_area = |area: Area| element.with(&[("ref", Some(&area.to_string()))]);
    if FORMULAS.contains(&element.name) {
        let is_rule = owner == Owner::EditedSheet && element.parent != "sparkline";
        let old = element.text()?;
        let new = shift.formula(&old, if is_rule { Site::Rule } else { Site::Elsewhere });
        return (new != old).then(|| with_text(new));
    }
    if element.name == "worksheetSource" && element.get("sheet")?.to_lowercase() == shift.sheet {
        return Some(with_area(shift.keep(area_of(element)?, Growth::IfItHasAll)));
    }
    if owner == Owner::Other {
        return None;
    }
    Some(match (element.parent, element.name) {
        (_, "selection" | "pane") => return None,
        // Where a drawing or a comment's box is anchored, counted from 0.
        ("from" | "to", "row") | ("ClientData", "Row") => {
            let row = element.text()?.trim().parse::<u32>().ok()?.checked_add(1)?;
            with_text((shift.row(row) - 1).to_string())
        }
        // A warning that was switched off is no reason to keep a row.
        (_, "ignoredError") => {
            let needed = shift.needed.len();
            let areas = list(&element.get("sqref")?, shift);
            shift.needed.truncate(needed);
            element.with(&[("sqref", Some(&areas?))])
        }
        (_, "sqref") => with_text(list(&element.text()?, shift)?),
        (_, "table") => {
            let area = area_of(element)?;
            let top = area.top() + element.number("headerRowCount").unwrap_or(1);
            let bottom =
                area.bottom().saturating_sub(element.number("totalsRowCount").unwrap_or(0));
            // A table needs one row of data.
            if top <= bottom {
                shift.keep(area.with_rows(top, bottom), Growth::Never);
            }
            with_area(shift.keep(area, Growth::Always))
        }
        (_, "dimension" | "autoFilter") => with_area(shift.keep(area_of(element)?, Growth::Always)),
        (_, "sortState" | "sortCondition") => {
            with_area(shift.keep(area_of(element)?, Growth::IfItHasAll))
        }
        _ => match element.get("sqref") {
            Some(areas) => element.with(&[("sqref", Some(&list(&areas, shift)?))]),
            None => with_area(shift.keep(area_of(element)?, Growth::Never)),
        },
    })
}

/// The areas that a rule applies to. New rows get the rules of the last record.
fn list(text: &str, shift: &mut Shift) -> Option<String> {
    let areas: Vec<Area> = text.split_whitespace().map(Area::parse).collect::<Option<_>>()?;
    let growth = if shift.first.is_some() { Growth::Always } else { Growth::IfItHasAll };
    let mut left: Vec<Area> = areas.iter().filter_map(|&area| shift.area(area, growth)).collect();
    if left.is_empty() {
        left.push(shift.keep(*areas.first()?, growth));
    }
    Some(left.iter().map(Area::to_string).collect::<Vec<_>>().join(" "))
}
