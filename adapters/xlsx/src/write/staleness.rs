//! Decides which formulas' stored results a write may have made wrong. It errs towards "may".

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::formula::Mention;

/// What one sheet's formulas read.
#[derive(Default)]
struct Reads {
    first_formula: Option<u32>,
    sheets: BTreeSet<String>,
    anything: bool,
}

/// The first and last of some columns.
type Columns = (usize, usize);

/// Follows a write to one column through the other columns of its sheet.
struct Narrow {
    sheet: String,
    changed: BTreeSet<usize>,
    /// Each has the columns that a formula fills, and a sheet and columns that it reads.
    flows: BTreeSet<(Columns, String, Columns)>,
}

impl Narrow {
    fn note(&mut self, filled: RangeInclusive<usize>, mention: &Mention) {
        let (sheet, read) = match mention {
            Mention::Cells { sheet, area, .. } => (sheet.as_ref(), area.columns().into_inner()),
            Mention::OwnRow | Mention::Unknown => (None, (0, usize::MAX)),
        };
        self.flows.insert((filled.into_inner(), sheet.unwrap_or(&self.sheet).clone(), read));
    }

    fn spread(&mut self, touched: &BTreeMap<String, u32>) {
        let Narrow { sheet: own, changed, flows } = self;
        loop {
            let before = flows.len();
            flows.retain(|(filled, sheet, read)| {
                let is_reached = match sheet == own {
                    true => changed.range(read.0..=read.1).next().is_some(),
                    false => touched.contains_key(sheet),
                };
                if is_reached {
                    changed.extend(filled.0..=filled.1);
                }
                !is_reached
            });
            if flows.len() == before {
                return;
            }
        }
    }

    fn spares(&self, sheet: &str, columns: RangeInclusive<usize>) -> bool {
        sheet == self.sheet && self.changed.range(columns).next().is_none()
    }
}

/// Sheets are named in lower case.
#[derive(Default)]
pub struct Staleness {
    reads: BTreeMap<String, Reads>,
    /// The sheets in which values may change, each with the first row that can be among them.
    touched: BTreeMap<String, u32>,
    narrow: Option<Narrow>,
}

impl Staleness {
    /// For a write that sets cells of one column, and moves no row.
    pub fn of_column(sheet: &str, column: usize) -> Staleness {
        let narrow = Narrow { sheet: sheet.to_owned(), changed: [column].into(), flows: [].into() };
        Staleness { narrow: Some(narrow), ..Staleness::default() }
    }

    /// Hears of each formula, in its sheet's order.
    pub fn note(
        &mut self,
        sheet: &str,
        row: u32,
        filled: RangeInclusive<usize>,
        mentions: Vec<Mention>,
    ) {
        if let Some(narrow) = self.narrow.as_mut().filter(|narrow| narrow.sheet == sheet) {
            mentions.iter().for_each(|mention| narrow.note(filled.clone(), mention));
        }
        let reads = self.reads.entry(sheet.to_owned()).or_default();
        reads.first_formula.get_or_insert(row);
        for mention in mentions {
            match mention {
                Mention::Cells { sheet, .. } => reads.sheets.extend(sheet),
                Mention::OwnRow => {}
                Mention::Unknown => reads.anything = true,
            }
        }
    }

    /// Hears that a sheet's validations or the like name rows that move, so it must be rewritten.
    pub fn note_rule(&mut self, sheet: &str) {
        self.reads.entry(sheet.to_owned()).or_default().anything = true;
    }

    /// Follows a change from `row` of one sheet on to the sheets that read it.
    pub fn spread(&mut self, sheet: &str, row: u32) {
        let first_formula = self.reads.get(sheet).and_then(|reads| reads.first_formula);
        self.touched.insert(sheet.to_owned(), first_formula.map_or(row, |first| first.min(row)));
        while let Some((name, reads)) = self.reads.iter().find(|(name, reads)| {
            !self.touched.contains_key(*name)
                && (reads.anything || reads.sheets.iter().any(|one| self.touched.contains_key(one)))
        }) {
            self.touched.insert(name.clone(), reads.first_formula.unwrap_or(u32::MAX));
        }
        if let Some(narrow) = &mut self.narrow {
            narrow.spread(&self.touched);
        }
    }

    pub fn touches(&self, sheet: &str) -> bool {
        self.touched.contains_key(sheet)
    }

    pub fn touches_formulas(&self) -> bool {
        self.reads.iter().any(|(sheet, reads)| reads.first_formula.is_some() && self.touches(sheet))
    }

    /// Whether something in a formula of `row` may change, given the columns of that row that do.
    pub fn may_change(&self, mention: &Mention, own: &str, row: u32, changed: &[usize]) -> bool {
        match mention {
            Mention::Unknown => true,
            Mention::OwnRow => !changed.is_empty(),
            Mention::Cells { sheet, area, .. } => match sheet.as_deref().unwrap_or(own) {
                sheet if sheet == own && area.rows() == (row..=row) => {
                    changed.iter().any(|column| area.columns().contains(column))
                }
                sheet
                    if self.narrow.as_ref().is_some_and(|it| it.spares(sheet, area.columns())) =>
                {
                    false
                }
                sheet => self.touched.get(sheet).is_some_and(|&first| area.bottom() >= first),
            },
        }
    }
}
