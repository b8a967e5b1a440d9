//! Which columns a query reads, and how its rows become records.

use std::borrow::Cow;
use std::rc::Rc;

use esa_sdk::{PageBuilder, Problem, Record, Value, Values};

use crate::column::Column;
use crate::id;
use crate::table::{Table, list};
use crate::wire::Row;

/// Every insert and update gives a row the ID of its transaction.
pub const VERSION: &str = "t.xmin";
/// As much as the host takes in one write.
const LARGEST_ROW: usize = 16 << 20;

#[derive(Clone)]
pub struct Selection {
    pub table: Rc<Table>,
    /// The column of each cell of a row. The key comes first, and the version follows the last.
    cells: Vec<usize>,
    /// The cells that are wanted as fields.
    fields: Vec<usize>,
    /// The relations that are wanted, each with its cells.
    relations: Vec<(String, Vec<usize>)>,
}

pub fn weight(row: &Row) -> usize {
    row.iter().map(|cell| 4 + cell.map_or(0, str::len)).sum()
}

impl Selection {
    pub fn new(table: &Rc<Table>, wants: impl Fn(&str) -> bool) -> Self {
        let mut cells = table.key.clone();
        let mut cell = |place: usize| {
            cells.iter().position(|held| *held == place).unwrap_or_else(|| {
                cells.push(place);
                cells.len() - 1
            })
        };
        let places = 0..table.columns.len();
        let fields = places.filter(|at| wants(&table.columns[*at].name)).map(&mut cell).collect();
        let relations = (table.references.iter().filter(|one| wants(&one.name)))
            .map(|one| (one.name.clone(), one.columns.iter().copied().map(&mut cell).collect()))
            .collect();
        Selection { table: table.clone(), cells, fields, relations }
    }

    fn column(&self, cell: usize) -> &Column {
        &self.table.columns[self.cells[cell]]
    }

    pub fn has_field(&self, name: &str) -> bool {
        self.fields.iter().any(|cell| self.column(*cell).name == name)
    }

    /// The select list, given the SQL for a row's version.
    pub fn sql(&self, version: &str) -> String {
        let columns = (0..self.cells.len()).map(|cell| self.column(cell).selected());
        list(columns.chain([version.to_owned()]))
    }

    fn id_in<'r>(
        &self,
        row: &Row<'r>,
        cells: impl ExactSizeIterator<Item = usize>,
    ) -> Cow<'r, str> {
        id::join(cells.map(|cell| self.column(cell).ty.spell(row[cell].unwrap_or_default())))
    }

    pub fn id<'r>(&self, row: &Row<'r>) -> Cow<'r, str> {
        self.id_in(row, 0..self.table.key.len())
    }

    /// A foreign key with a null in it refers to nothing.
    fn related(&self, row: &Row, cells: &[usize]) -> Value {
        let is_set = cells.iter().all(|cell| row[*cell].is_some());
        let id = is_set.then(|| self.id_in(row, cells.iter().copied()).into_owned());
        Value::Relation(id.into_iter().collect())
    }

    pub fn check_size(row: &Row) -> Result<(), Problem> {
        match weight(row) {
            ..=LARGEST_ROW => Ok(()),
            _ => Err(Problem::new("the row is larger than 16 MiB")),
        }
    }

    pub fn record(&self, row: &Row) -> Record {
        let fields = self.fields.iter().map(|cell| {
            let column = self.column(*cell);
            (column.name.clone(), column.ty.value(row[*cell]))
        });
        let relations =
            self.relations.iter().map(|(name, cells)| (name.clone(), self.related(row, cells)));
        let values = Values::distinct(fields.chain(relations));
        let version = row[self.cells.len()].unwrap_or_default();
        Record { values, ..Record::new(self.id(row)).version(version) }
    }

    /// Declares the columns that [`Self::push`] fills.
    pub fn declare(&self, page: &mut PageBuilder) {
        let columns = self.fields.iter().map(|cell| self.column(*cell));
        for column in columns.filter(|column| column.ty.crosses_as_text()) {
            page.declare(&column.name, column.ty.kind());
        }
    }

    pub fn push(&self, id: &str, row: &Row, page: &mut PageBuilder) {
        page.push_id(id);
        page.set_revision(row[self.cells.len()], None);
        let mut texts = 0;
        for &cell in &self.fields {
            let Column { name, ty, .. } = self.column(cell);
            if !ty.crosses_as_text() {
                page.set(name, ty.value(row[cell]));
                continue;
            }
            match row[cell] {
                Some(printed) => page.columns()[texts].push(&*ty.spell(printed)),
                None => page.columns()[texts].push_null(),
            }
            texts += 1;
        }
        for (name, cells) in &self.relations {
            page.set(name, self.related(row, cells));
        }
    }
}
