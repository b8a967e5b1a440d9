//! Rewrites one sheet's rows: the edited one's, or those of one whose formulas read it.

use esa_adapter_files::{Cells, Edit, Editor};

use super::Changes;
use super::cells::Pen;
use super::shift::{Growth, Site};
use crate::area::MAX_ROW;
use crate::fault::{Fault, Parsed};
use crate::formula;
use crate::grid::{Cell, Parser, Row, SharedFormulas};
use crate::layout::Layout;
use crate::xml;

/// What new rows take from the last record, by column: its style, and its formula for the first.
type Template = Vec<(u32, Option<String>)>;

pub struct Rows {
    /// In lower case.
    sheet: String,
    parser: Parser,
    shared: SharedFormulas,
    template: Option<Template>,
    added: u32,
}

impl Rows {
    pub fn new(sheet: String) -> Rows {
        let (parser, shared) = Default::default();
        Rows { sheet, parser, shared, template: None, added: 0 }
    }

    /// Copies a piece's rows. Those that come behind new rows yet to be written are `held_back`.
    pub fn copy(
        &mut self,
        piece: &str,
        layout: &Layout,
        changes: &mut Changes,
        editor: &mut dyn Editor,
        pen: &mut Pen,
        held_back: &mut String,
    ) -> Parsed<()> {
        let is_edited = self.sheet == changes.shift.sheet;
        for (row, cells) in self.parser.parse(piece)?.rows() {
            let (number, start) = (row.number, pen.out.len());
            let mut formulas = Vec::new();
            for (at, cell) in cells.iter().enumerate() {
                if let Some(formula) = &cell.formula {
                    formulas.push((at, self.shared.text(formula, number, cell.column)?));
                }
            }
            pen.row = if is_edited { changes.shift.row(number) } else { number };
            if is_edited && changes.template_row == Some(number) {
                self.template = Some(template(layout, changes, number, cells, &formulas));
            }
            let is_keyless = changes.keyless.binary_search(&number).is_ok();
            let edit = if is_edited { editor.edit(number.into(), is_keyless)? } else { Edit::Keep };
            match edit {
                Edit::Remove if changes.shift.is_removed(number) => {}
                Edit::Remove => {
                    let clear = |column| layout.is_field(column).then_some("");
                    let values: Cells = (0..layout.habits.len()).map(clear).collect();
                    self.write(row, cells, &formulas, &values, layout, changes, pen)?;
                }
                Edit::Set(values) => {
                    let version =
                        self.write(row, cells, &formulas, &values, layout, changes, pen)?;
                    editor.written(version);
                }
                // Some programs describe the empty rows down to the last.
                Edit::Keep if pen.row > MAX_ROW => {
                    if cells.iter().any(|cell| cell.value.is_some() || cell.is_computed) {
                        return Err(full());
                    }
                }
                Edit::Keep if pen.row == number && !cells.iter().any(|cell| cell.is_computed) => {
                    pen.out.push_str(row.xml);
                }
                Edit::Keep => drop(self.write(row, cells, &formulas, &[], layout, changes, pen)?),
            }
            if is_edited && number > changes.shift.last && self.added < changes.shift.added {
                held_back.extend(pen.out.drain(start..));
            }
        }
        Ok(())
    }

    /// Writes a row with some values set, and gives its version if there are any.
    #[expect(clippy::too_many_arguments)]
    fn write(
        &self,
        row: &Row,
        cells: &[Cell],
        formulas: &[(usize, String)],
        values: &[Option<&str>],
        layout: &Layout,
        changes: &mut Changes,
        pen: &mut Pen,
    ) -> Parsed<u64> {
        let number = pen.row.to_string();
        xml::write_tag(&mut pen.out, &row.tag, &[("r", Some(&number)), ("spans", None)]);
        pen.out.push('>');
        let is_edited = self.sheet == changes.shift.sheet;
        let site = if is_edited { Site::Row(row.number) } else { Site::Elsewhere };
        let stale = self.stale_columns(row.number, cells, formulas, values, changes);
        let mut set =
            values.iter().enumerate().filter_map(|(at, text)| Some((at, (*text)?))).peekable();
        let (mut formulas, mut version) = (formulas.iter(), 0u64);
        let mut count = |column, text: &str| {
            version = version.wrapping_add(layout.share_of_version(column, text));
        };
        for cell in cells.iter().map(Some).chain([None]) {
            let is_before = |&(at, _): &(usize, &str)| cell.is_none_or(|cell| at < cell.column);
            while let Some((column, text)) = set.next_if(is_before) {
                let style = if text.is_empty() { 0 } else { layout.habits[column].style };
                pen.value(layout, column, style, None, text);
                count(column, text);
            }
            let Some(cell) = cell else { break };
            let new = set.next_if(|&(at, _)| at == cell.column).map(|(_, text)| text);
            if cell.is_computed {
                let old = cell.formula.as_deref().and_then(|one| Some((one, &formulas.next()?.1)));
                let text = old.map(|(_, text)| changes.shift.formula(text, site));
                let formula = old.zip(text.as_deref()).map(|((formula, _), text)| {
                    let moved =
                        |area| changes.shift.area(area, Growth::Never).filter(|_| is_edited);
                    (formula, text, formula.fills.map(|area| moved(area).unwrap_or(area)))
                });
                // An array's other cells, and a data table, do not say what they read.
                let is_opaque = old.is_none_or(|(_, text)| text.is_empty());
                pen.computed(cell, formula, is_opaque || stale.contains(&cell.column));
                continue;
            }
            let old = if values.is_empty() { String::new() } else { layout.book.text(cell)? };
            match new.filter(|new| *new != old) {
                Some(text) => {
                    let kind = cell.value.as_ref().map(|_| cell.kind);
                    pen.value(layout, cell.column, cell.style, kind, text);
                }
                None => pen.copy(cell),
            }
            count(cell.column, new.unwrap_or(&old));
        }
        pen.end_tag("row");
        Ok(version)
    }

    /// The columns of a row whose values are set, or are results that may no longer hold.
    fn stale_columns(
        &self,
        row: u32,
        cells: &[Cell],
        formulas: &[(usize, String)],
        values: &[Option<&str>],
        changes: &Changes,
    ) -> Vec<usize> {
        let is_filled = |cell: &&Cell| cell.is_computed && cell.formula.is_none();
        let mut stale: Vec<usize> =
            cells.iter().filter(is_filled).map(|cell| cell.column).collect();
        stale.extend((0..values.len()).filter(|&column| values[column].is_some()));
        let read = |(at, text): &(usize, String)| (cells[*at].column, formula::mentions(text));
        let mut fresh: Vec<_> = formulas.iter().map(read).collect();
        loop {
            let before = stale.len();
            fresh.retain(|(column, mentions)| {
                let may_change = |one| changes.staleness.may_change(one, &self.sheet, row, &stale);
                let is_stale = mentions.iter().any(may_change);
                stale.extend(is_stale.then_some(*column));
                !is_stale
            });
            if stale.len() == before {
                return stale;
            }
        }
    }

    pub fn has_more_to_add(&self, changes: &Changes) -> bool {
        self.sheet == changes.shift.sheet && self.added < changes.shift.added
    }

    /// Writes the next new row.
    pub fn add(
        &mut self,
        layout: &Layout,
        changes: &Changes,
        editor: &mut dyn Editor,
        pen: &mut Pen,
    ) -> Parsed<()> {
        pen.row = changes.shift.first_new() + self.added;
        let usual = || layout.habits.iter().map(|habit| (habit.style, None)).collect();
        let template = self.template.get_or_insert_with(usual);
        let values = editor.append()?.unwrap_or_default();
        pen.out += &format!("<{}row r=\"{}\">", pen.prefix, pen.row);
        let mut version = 0u64;
        for (column, (value, (style, formula))) in values.iter().zip(template).enumerate() {
            match (value.unwrap_or_default(), formula) {
                ("", Some(text)) => {
                    pen.new_formula(column, *style, &formula::copied(text, self.added.into(), 0));
                }
                (text, _) => {
                    pen.value(layout, column, *style, None, text);
                    version = version.wrapping_add(layout.share_of_version(column, text));
                }
            }
        }
        pen.end_tag("row");
        editor.written(version);
        self.added += 1;
        Ok(())
    }
}

fn template(
    layout: &Layout,
    changes: &mut Changes,
    row: u32,
    cells: &[Cell],
    formulas: &[(usize, String)],
) -> Template {
    let mut template: Template = layout.habits.iter().map(|habit| (habit.style, None)).collect();
    for cell in cells.iter().filter(|cell| layout.is_field(cell.column)) {
        template[cell.column].0 = cell.style;
    }
    let shift = &mut changes.shift;
    let distance = i64::from(shift.first_new()) - i64::from(shift.row(row));
    for (at, text) in formulas {
        let cell = &cells[*at];
        let is_plain = cell.formula.as_ref().is_some_and(|formula| formula.fills.is_none());
        if is_plain && layout.is_field(cell.column) && layout.habits[cell.column].is_computed {
            let moved = shift.formula(text, Site::Rule);
            template[cell.column].1 = Some(formula::copied(&moved, distance, 0));
        }
    }
    template
}

pub fn full() -> Fault {
    let message =
        format!("the sheet would have more than {MAX_ROW} rows, which is the most it can");
    Fault::Worded(esa_sdk::Error::record(message).into())
}
