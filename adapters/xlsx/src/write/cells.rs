//! Spells cells: a value in the type that its column has, a formula, or an old cell in a new row.

use std::fmt::Write;

use quick_xml::escape::partial_escape;

use crate::area::{Area, cell_name};
use crate::grid::{Cell, Formula, Type};
use crate::layout::Layout;
use crate::look::Look;
use crate::styles::NewStyles;
use crate::xml;

/// Writes one sheet's XML. Writing to a string cannot fail, so results are dropped.
#[derive(Default)]
pub struct Pen {
    pub out: String,
    /// That of the sheet's elements, with its colon.
    pub prefix: String,
    /// The row that is being written.
    pub row: u32,
    pub new_styles: NewStyles,
}

impl Pen {
    pub fn end_tag(&mut self, name: &str) {
        self.out.extend(["</", &self.prefix, name, ">"]);
    }

    /// An old cell as it is.
    pub fn copy(&mut self, cell: &Cell) {
        let name = cell_name(cell.column, self.row);
        xml::write_tag(&mut self.out, &cell.tag, &[("r", Some(&name))]);
        self.out.extend([">", cell.inner]);
        self.end_tag("c");
    }

    /// An old cell with its formula spelled out, and with its result unless that `is_stale`.
    pub fn computed(
        &mut self,
        cell: &Cell,
        formula: Option<(&Formula, &str, Option<Area>)>,
        is_stale: bool,
    ) {
        let name = cell_name(cell.column, self.row);
        let changes = [("r", Some(&*name)), ("t", None), ("vm", None)];
        xml::write_tag(&mut self.out, &cell.tag, &changes[..if is_stale { 3 } else { 1 }]);
        self.out.push('>');
        if let Some((formula, text, fills)) = formula {
            let fills = fills.map(|area| area.to_string());
            let changes = [("ref", fills.as_deref()), ("t", None), ("si", None)];
            let count = if formula.shared.is_some() { 3 } else { 1 };
            xml::write_tag(&mut self.out, &formula.tag, &changes[..count]);
            self.out.extend([">", &partial_escape(text)]);
            self.end_tag("f");
        }
        if let Some(value) = cell.value.as_deref().filter(|_| !is_stale) {
            self.out.extend(["<", &self.prefix, "v>"]);
            xml::write_text(&mut self.out, value);
            self.end_tag("v");
        }
        self.end_tag("c");
    }

    pub fn new_formula(&mut self, column: usize, style: u32, text: &str) {
        self.start(column, style, "");
        self.out.extend(["<", &self.prefix, "f>", &partial_escape(text)]);
        self.end_tag("f");
        self.end_tag("c");
    }

    /// A cell that is read as this very text. `old` is the type of the value that it replaces.
    pub fn value(
        &mut self,
        layout: &Layout,
        column: usize,
        style: u32,
        old: Option<Type>,
        text: &str,
    ) {
        if text.is_empty() {
            if style > 0 {
                self.start(column, style, "");
                self.end_tag("c");
            }
            return;
        }
        let habit = &layout.habits[column];
        let stays_text = *layout.book.styles.look(style) == Look::Text
            || habit.texts > habit.numbers && matches!(old, None | Some(Type::Shared | Type::Text));
        let typed = match text {
            _ if stays_text => None,
            "true" | "false" => Some((style, " t=\"b\"", u8::from(text == "true").to_string())),
            _ => {
                self.number(layout, column, style, text).map(|(style, number)| (style, "", number))
            }
        };
        if let Some((style, kind, stored)) = typed {
            self.start(column, style, kind);
            self.out.extend(["<", &self.prefix, "v>", &stored]);
            self.end_tag("v");
        } else {
            self.start(column, style, " t=\"inlineStr\"");
            let _ = write!(self.out, "<{0}is><{0}t xml:space=\"preserve\">", self.prefix);
            xml::write_text(&mut self.out, text);
            self.end_tag("t");
            self.end_tag("is");
        }
        self.end_tag("c");
    }

    /// The style and number for a text: the cell's style if that will do, or the column's, or a new one.
    fn number(
        &mut self,
        layout: &Layout,
        column: usize,
        style: u32,
        text: &str,
    ) -> Option<(u32, String)> {
        let (styles, epoch) = (&layout.book.styles, layout.book.workbook.epoch);
        let code = Look::code_for(text);
        let store = |look: &Look| layout.book.look_in(column, look).store(text, epoch);
        let under = |style| Some((style, store(styles.look(style))?));
        // Shown as 1.23E+11, a long number would not survive an export.
        let is_hidden = style == 0 && code.as_deref() == Some("0");
        under(style).filter(|_| !is_hidden).or_else(|| {
            let usual = Some(layout.habits[column].style).filter(|&usual| style == 0 && usual > 0);
            usual.and_then(under).or_else(|| {
                let stored = store(&Look::of(code.as_ref()?))?;
                Some((self.new_styles.derive(styles, style, code?)?, stored))
            })
        })
    }

    fn start(&mut self, column: usize, style: u32, kind: &str) {
        self.out.extend(["<", &self.prefix, "c r=\"", &cell_name(column, self.row), "\""]);
        if style > 0 {
            let _ = write!(self.out, " s=\"{style}\"");
        }
        self.out.extend([kind, ">"]);
    }
}
