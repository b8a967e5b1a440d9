//! Lists a table in the order of its key. Each query is a transaction of its own, so that a slow host
//! holds no lock, no snapshot and no pooled connection.

use std::rc::Rc;

use esa_sdk::{Listing, ListingEnd, PageBuilder, Pager, Problem, Result, Scope};

use crate::database::Database;
use crate::history::{self, Extent, Moment};
use crate::id;
use crate::selection::{Selection, VERSION, weight};
use crate::wire::Statement;

const FIRST_LIMIT: usize = 200;
/// What one query aims for.
const TARGET_BYTES: usize = 1 << 20;
/// Past this the rest of a query's rows are dropped, and asked for again.
const MOST_BYTES: usize = 4 << 20;
/// How many rows one query searches for changes, which bounds its time.
const WINDOW: usize = 50_000;

pub fn list(
    database: &Rc<Database>,
    wanted: &Selection,
    checkpoint: Option<&str>,
) -> Result<Listing> {
    let moment = Moment::now(database, &wanted.table)?;
    let since = match moment.extent(checkpoint) {
        Extent::Nothing => return Ok(Listing::unchanged()),
        Extent::Since(transaction) => Some(transaction),
        Extent::Everything => None,
    };
    let (database, selection, limit) = (database.clone(), wanted.clone(), FIRST_LIMIT);
    let walk = Walk { database, selection, since, after: None, window: None, limit };
    let listing = Listing::paged(walk).checkpoint(moment.checkpoint());
    Ok(match since.is_none() && moment.estimate > 0.0 {
        true => listing.estimate(moment.estimate as u64),
        false => listing,
    })
}

struct Walk {
    database: Rc<Database>,
    selection: Selection,
    since: Option<u64>,
    /// The last ID that has been dealt with.
    after: Option<String>,
    window: Option<Window>,
    limit: usize,
}

/// The stretch of keys that is being searched for changes.
struct Window {
    /// None if it reaches to the table's end.
    last: Option<String>,
}

impl Walk {
    /// The rows behind `after`, up to the ID `last`, in order.
    fn rows(&self, selection: &Selection, last: Option<&str>, since: Option<u64>) -> Statement {
        let (table, mut query) = (&selection.table, Statement::new(""));
        let mut conditions = vec!["true".to_owned()];
        for (operator, id) in [(">", self.after.as_deref()), ("<=", last)] {
            let parts = id.and_then(|id| id::split(id, table.key.len()));
            conditions.extend(parts.map(|parts| table.key_is(operator, &parts, &mut query)));
        }
        conditions.extend(since.map(|since| history::written_since(since, &mut query)));
        let (list, conditions) = (selection.sql(VERSION), conditions.join(" AND "));
        query.sql = format!(
            "SELECT {list} FROM {} WHERE {conditions} ORDER BY {}",
            table.from,
            table.key_list()
        );
        query
    }

    fn next_window(&self) -> Result<Window> {
        let keys = Selection::new(&self.selection.table, |_| false);
        let (mut query, mut last) = (self.rows(&keys, None, None), None);
        query.sql += &format!(" OFFSET {WINDOW} LIMIT 1");
        self.database.query(&query, |row| last = Some(keys.id(row).into_owned()))?;
        Ok(Window { last })
    }

    /// Runs one query, and answers whether it was the last of the window.
    fn fetch(&mut self, page: &mut PageBuilder) -> Result<bool> {
        let last = self.window.as_ref().and_then(|window| window.last.as_deref());
        let mut query = self.rows(&self.selection, last, self.since);
        query.sql += &format!(" LIMIT {}", self.limit);
        let (mut came, mut taken, mut bytes) = (0, 0, 0);
        self.database.query(&query, |row| {
            came += 1;
            if bytes >= MOST_BYTES {
                return;
            }
            (taken, bytes) = (taken + 1, bytes + weight(row));
            let id = self.selection.id(row);
            match Selection::check_size(row) {
                _ if id.is_empty() => page.reject(None, Problem::new("a row's key is empty text")),
                Ok(()) => self.selection.push(&id, row, page),
                Err(problem) => page.reject(Some(id.to_string()), problem),
            }
            // Row by row, as the connection may break and this call be repeated.
            (*id).clone_into(self.after.get_or_insert_default());
        })?;
        let is_last = came == taken && came < self.limit;
        if let Some(row_bytes) = bytes.checked_div(taken) {
            self.limit = (TARGET_BYTES / row_bytes).clamp(1, self.limit * 8);
        }
        Ok(is_last)
    }
}

impl Pager for Walk {
    fn fill(&mut self, page: &mut PageBuilder) -> Result<Option<ListingEnd>> {
        self.selection.declare(page);
        if self.since.is_some() && self.window.is_none() {
            self.window = Some(self.next_window()?);
        }
        if !self.fetch(page)? {
            return Ok(None);
        }
        let Some(last) = self.window.take().and_then(|window| window.last) else {
            let scope = if self.since.is_some() { Scope::Changes } else { Scope::Complete };
            return Ok(Some(ListingEnd::new(scope)));
        };
        self.after = Some(last);
        page.close();
        Ok(None)
    }
}
