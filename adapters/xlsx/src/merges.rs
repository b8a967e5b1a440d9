//! Reads rows with merged cells as a person sees them: a value that spans rows belongs to each.

use std::collections::BTreeMap;

use esa_adapter_files::Format;

use crate::area::Area;
use crate::block::{Block, Marks};
use crate::book::Content;
use crate::fault::Parsed;
use crate::grid::Cell;
use crate::layout::Layout;

#[derive(Default)]
pub struct Merges {
    /// Those that start further down, last first.
    ahead: Vec<Area>,
    /// Those that cross the current row, each with what its first cell holds once that is known.
    current: Vec<(Area, Content<'static>)>,
}

impl Merges {
    pub fn new(mut ahead: Vec<Area>) -> Merges {
        ahead.sort_by_key(|area| std::cmp::Reverse(area.top()));
        Merges { ahead, current: Vec::new() }
    }

    /// Moves down to a row, and answers whether it has merged cells.
    pub fn enter(&mut self, row: u32) -> bool {
        while let Some(area) = self.ahead.pop_if(|area| area.top() <= row) {
            self.current.push((area, Content::Text("".into())));
        }
        self.current.retain(|(area, _)| area.bottom() >= row);
        !self.current.is_empty()
    }

    /// The last row of a merged cell that spans the current row and others.
    pub fn end(&self) -> Option<u32> {
        let areas = self.current.iter().map(|(area, _)| area);
        areas.filter(|area| area.top() < area.bottom()).map(Area::bottom).max()
    }

    /// Whether the row is one cell that runs across the key and other fields, as a section's title does.
    pub fn is_heading(&self, layout: &Layout, cells: &[Cell]) -> bool {
        self.current.iter().any(|(area, _)| {
            let columns = area.columns();
            columns.contains(&layout.columns().last_key())
                && columns.clone().filter(|&column| layout.is_field(column)).count() > 1
                && cells.iter().all(|cell| cell.value.is_none() || columns.contains(&cell.column))
        })
    }

    pub fn push_row(
        &mut self,
        layout: &Layout,
        row: u32,
        cells: &[Cell],
        block: &mut Block,
    ) -> Parsed<()> {
        let (book, mut all) = (&layout.book, BTreeMap::new());
        for cell in cells {
            let marks = if cell.is_computed { Marks::COMPUTED } else { Marks::default() };
            all.insert(cell.column, (marks, book.content(cell)));
        }
        for (area, held) in &mut self.current {
            let first = *area.columns().start();
            for column in area.columns().take_while(|&column| column < layout.habits.len()) {
                let covered = Marks::MERGED.and(Marks::INHERITED);
                if column > first {
                    all.insert(column, (covered, Content::Text("".into())));
                } else if row > area.top() {
                    all.insert(column, (covered, held.owned()));
                } else if row < area.bottom() {
                    let empty = || (Marks::default(), Content::Text("".into()));
                    let (marks, content) = all.entry(column).or_insert_with(empty);
                    (*marks, *held) = (marks.and(Marks::MERGED), content.owned());
                }
            }
        }
        all.into_iter().try_for_each(|(at, (marks, content))| block.push(book, at, marks, content))
    }
}

impl Content<'_> {
    fn owned(&self) -> Content<'static> {
        match self {
            Content::Text(text) => Content::Text(text.to_string().into()),
            Content::Error(text) => Content::Error(text.to_string().into()),
            Content::Shared(index) => Content::Shared(*index),
            Content::Unknown => Content::Unknown,
        }
    }
}
