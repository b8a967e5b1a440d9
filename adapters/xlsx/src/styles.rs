//! The number formats of a workbook's cell styles, and new styles that differ in that alone.

use std::collections::{BTreeMap, HashMap};

use quick_xml::escape::escape;

use crate::fault::Parsed;
use crate::look::Look;
use crate::xml;

/// Lower numbers are reserved for built-in formats.
const FIRST_CUSTOM: u32 = 164;

#[derive(Default)]
pub struct Styles {
    /// By style.
    looks: Vec<Look>,
    /// By the formats' numbers.
    codes: BTreeMap<u32, String>,
}

impl Styles {
    pub fn parse(text: &str) -> Parsed<Styles> {
        let (mut formats, mut codes) = (Vec::new(), BTreeMap::new());
        xml::walk(text, |element| match (element.parent, element.name) {
            ("numFmts", "numFmt") => {
                codes.extend(element.number("numFmtId").zip(element.get("formatCode")));
            }
            ("cellXfs", "xf") => formats.push(element.number("numFmtId").unwrap_or(0)),
            _ => {}
        })?;
        let look = |id| codes.get(&id).map_or(Look::builtin(id), |code| Look::of(code));
        Ok(Styles { looks: formats.into_iter().map(look).collect(), codes })
    }

    pub fn look(&self, style: u32) -> &Look {
        self.looks.get(style as usize).unwrap_or(&Look::Plain)
    }
}

/// The styles that a rewrite adds, each an old one with another format.
#[derive(Default)]
pub struct NewStyles {
    list: Vec<(u32, String)>,
    numbers: HashMap<(u32, String), u32>,
}

impl NewStyles {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The number of the style that is like `base`, but for its format.
    pub fn derive(&mut self, styles: &Styles, base: u32, code: String) -> Option<u32> {
        styles.looks.get(base as usize)?;
        Some(*self.numbers.entry((base, code)).or_insert_with_key(|key| {
            self.list.push(key.clone());
            (styles.looks.len() + self.list.len() - 1) as u32
        }))
    }

    /// The styles' part with these added.
    pub fn add_to(&self, styles: &Styles, text: &str) -> Parsed<String> {
        let mut codes = styles.codes.clone();
        // Conditional formats define numbers of their own.
        let mut next = FIRST_CUSTOM;
        let mut prefix = String::new();
        xml::walk(text, |element| match element.name {
            "numFmt" => next = next.max(element.number("numFmtId").unwrap_or(0).saturating_add(1)),
            "cellXfs" => prefix = element.prefix().to_owned(),
            _ => {}
        })?;
        let mut number_of = |code: &String| {
            let known = codes.iter().find(|(_, known)| *known == code).map(|(id, _)| *id);
            known.or((code == "General").then_some(0)).unwrap_or_else(|| {
                codes.insert(next, code.clone());
                next += 1;
                next - 1
            })
        };
        let formats: Vec<String> =
            self.list.iter().map(|(_, code)| number_of(code).to_string()).collect();
        let format = |(id, code): (&u32, &String)| {
            format!("<{prefix}numFmt numFmtId=\"{id}\" formatCode=\"{}\"/>", escape(code))
        };
        let all: String = codes.iter().map(format).collect();
        let mut list = (!codes.is_empty())
            .then(|| format!("<{prefix}numFmts count=\"{}\">{all}</{prefix}numFmts>", codes.len()));

        let (mut edits, mut added, mut style) = (Vec::new(), vec![String::new(); formats.len()], 0);
        xml::walk(text, |element| {
            if element.parent == "styleSheet" {
                // The formats come first.
                let start = element.outer.start;
                let end = if element.name == "numFmts" { element.outer.end } else { start };
                edits.extend(list.take().map(|list| (start..end, list)));
            }
            if (element.parent, element.name) == ("cellXfs", "xf") {
                for (at, _) in self.list.iter().enumerate().filter(|(_, new)| new.0 == style) {
                    let format = ("numFmtId", Some(&*formats[at]));
                    let (tag, start) = element.with(&[format, ("applyNumberFormat", Some("1"))]);
                    added[at] = start + &text[tag.end..element.outer.end];
                }
                style += 1;
            } else if element.name == "cellXfs" {
                let count = (style as usize + added.len()).to_string();
                edits.push(element.with(&[("count", Some(&count))]));
                edits.push((element.inner.end..element.inner.end, added.concat()));
            }
        })?;
        Ok(xml::splice(text, edits))
    }
}
