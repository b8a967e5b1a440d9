//! Goes through a workbook before it is written, for what reads the edited sheet or needs its rows.

use std::collections::BTreeMap;
use std::mem::take;

use esa_adapter_files::Budget;
use memchr::memmem;

use super::Changes;
use super::references::{self, Owner};
use super::shift::Site;
use crate::fault::Parsed;
use crate::formula;
use crate::grid::{Parser, SharedFormulas};
use crate::layout::Layout;
use crate::pieces::Pieces;
use crate::scan::{PARSING, UNPACKING};

/// The relationships from a sheet to parts that name its cells.
const OWNED: [&str; 6] =
    ["table", "comments", "threadedComment", "drawing", "vmlDrawing", "pivotTable"];

/// What the names of parts have that may name any sheet's cells.
const READERS: [&str; 3] = ["charts/chart", "tables/", "pivotcachedefinition"];

pub(super) fn dependents(layout: &Layout) -> Parsed<BTreeMap<String, Owner>> {
    let package = &layout.book.package;
    let reads =
        |part: &String| part.ends_with(".xml") && READERS.iter().any(|one| part.contains(one));
    let others =
        package.parts().into_iter().filter(reads).chain([layout.book.workbook.part.clone()]);
    let owned =
        package.links(&layout.part)?.into_iter().filter(|link| OWNED.contains(&&*link.kind));
    let owned = owned.map(|link| (link.part, Owner::EditedSheet));
    Ok(others.map(|part| (part, Owner::Other)).chain(owned).collect())
}

#[derive(Default)]
pub(super) struct Inspection {
    /// How many sheets are done.
    done: usize,
    current: Option<(Pieces, Parser, SharedFormulas)>,
}

impl Inspection {
    /// Takes one step, and answers whether `changes` is complete.
    pub fn advance(
        &mut self,
        layout: &Layout,
        changes: &mut Changes,
        budget: &mut Budget,
    ) -> Parsed<bool> {
        let book = &layout.book;
        let Some(sheet) = book.workbook.sheets.get(self.done) else {
            return conclude(layout, changes).map(|()| true);
        };
        let (mut pieces, mut parser, mut shared) = match self.current.take() {
            Some(current) => current,
            None => {
                let pieces = Pieces::of_sheet(book.package.part(&sheet.part)?)?;
                (pieces, Parser::default(), SharedFormulas::default())
            }
        };
        let (name, shift) = (sheet.name.to_lowercase(), &mut changes.shift);
        let owner = if sheet.part == layout.part { Owner::EditedSheet } else { Owner::Other };
        let Some(piece) = pieces.next()? else {
            let tail = pieces.tail()?;
            references::follow(&pieces.head, owner, shift)?;
            let needed = shift.needed.len();
            if shift.moves_rows()
                && (references::follow(&tail, owner, shift)? != tail || shift.needed.len() > needed)
            {
                changes.staleness.note_rule(&name);
            }
            self.done += 1;
            return Ok(false);
        };
        budget.spend(piece.len(), UNPACKING);
        let has = |text: &str| memmem::find(piece.as_bytes(), text.as_bytes()).is_some();
        // Where rows go by their order and not by numbers, none can be left out.
        if has(&format!("<{}f", pieces.prefix)) || !has(" r=") {
            budget.spend(piece.len(), 2 * PARSING);
            for (row, cells) in parser.parse(&piece)?.rows() {
                let site =
                    if owner == Owner::Other { Site::Elsewhere } else { Site::Row(row.number) };
                for cell in cells {
                    let Some(formula) = &cell.formula else { continue };
                    let text = shared.text(formula, row.number, cell.column)?;
                    let filled =
                        formula.fills.map_or(cell.column..=cell.column, |area| area.columns());
                    changes.staleness.note(&name, row.number, filled, formula::mentions(&text));
                    if !shift.removed.is_empty() {
                        shift.formula(&text, site);
                    }
                }
            }
        }
        self.current = Some((pieces, parser, shared));
        Ok(false)
    }
}

fn conclude(layout: &Layout, changes: &mut Changes) -> Parsed<()> {
    let Changes { shift, staleness, dependents, .. } = changes;
    if !shift.removed.is_empty() {
        for (part, &owner) in &*dependents {
            references::follow(&layout.book.package.text(part)?, owner, shift)?;
        }
    }
    let mut needed = take(&mut shift.needed);
    needed.sort_unstable();
    shift.removed.retain(|row| needed.binary_search(row).is_err());
    staleness.spread(&shift.sheet, layout.header_row + 1);
    Ok(())
}
