//! Turns one write into one statement. Values travel as parameters, never in the SQL.

use std::collections::BTreeMap;

use esa_sdk::{Error, NewRecord, Result, Revision, Value, Values, Write};

use crate::relations::Reference;
use crate::table::{Table, list};
use crate::wire::Statement;
use crate::{exact, id};

/// The text for each column that a write sets, or none for null.
type Assignments = BTreeMap<usize, Option<String>>;

pub struct Planned {
    pub statement: Statement,
    /// The column of each of the first parameters.
    pub columns: Vec<usize>,
    /// Numbers that it puts in a column without drawing them from that column's sequence.
    pub serials: Vec<(usize, i64)>,
}

pub fn assignments<'v>(
    table: &Table,
    values: impl Iterator<Item = (&'v str, &'v Value)>,
) -> Result<Assignments> {
    let (mut all, mut relations) = (Assignments::new(), Vec::new());
    for (name, value) in values {
        if let Some(place) = table.columns.iter().position(|column| column.name == name) {
            let text = exact::text(value, &table.columns[place].ty);
            all.insert(place, text.map_err(|why| Error::field(name, why))?);
        } else {
            let reference = table.references.iter().find(|reference| reference.name == name);
            relations.push((
                reference.ok_or_else(|| Error::field(name, "there is no such column"))?,
                value,
            ));
        }
    }
    for (reference, value) in relations {
        relate(table, reference, value, &mut all)
            .map_err(|why| Error::field(&reference.name, why))?;
    }
    Ok(all)
}

fn relate(
    table: &Table,
    Reference { columns, target, .. }: &Reference,
    value: &Value,
    all: &mut Assignments,
) -> Result<(), String> {
    let id = match value {
        Value::Relation(ids) if ids.len() <= 1 => ids.first(),
        Value::Null => None,
        _ => return Err("it takes one ID".to_owned()),
    };
    let Some(id) = id else {
        // One null is enough, and a column that cannot be null may be shared, as a tenant's is.
        let nullable = |place: &&usize| !table.columns[**place].not_null;
        columns.iter().find(nullable).ok_or("it cannot be empty")?;
        all.extend(columns.iter().filter(nullable).map(|place| (*place, None)));
        return Ok(());
    };
    let parts =
        id::split(id, columns.len()).ok_or_else(|| format!("`{id}` is no ID of `{target}`"))?;
    for (place, part) in columns.iter().zip(parts) {
        let replaced = all.insert(*place, Some(part.clone())).flatten();
        // A lone column and its relation are two views of one value. A shared column has other meanings.
        if columns.len() > 1 && replaced.is_some_and(|text| text != part) {
            let column = &table.columns[*place].name;
            return Err(format!("the record that it refers to has another `{column}`"));
        }
    }
    Ok(())
}

/// `returning` is the select list for the row as it is stored.
pub fn plan(table: &Table, write: &Write, returning: &str) -> Result<Planned> {
    let statement = Statement::new("");
    let mut planned = Planned { statement, columns: Vec::new(), serials: Vec::new() };
    let sql = match write {
        Write::Create(new) => planned.insert(table, new)? + " RETURNING " + returning,
        Write::Update { id, last_seen, changes } => {
            planned.update(table, id, last_seen, changes)? + " RETURNING " + returning
        }
        Write::Delete { id, last_seen } => {
            let condition = planned.condition(table, &parts(table, id)?, last_seen);
            format!("DELETE FROM {} WHERE {condition} RETURNING true", table.from)
        }
    };
    planned.statement.sql = sql;
    Ok(planned)
}

fn parts(table: &Table, id: &str) -> Result<Vec<String>> {
    id::split(id, table.key.len()).ok_or(Error::NotFound)
}

impl Planned {
    fn note_serials(&mut self, table: &Table, given: &Assignments) {
        let serials = given.iter().filter(|(place, _)| {
            let column = &table.columns[**place];
            column.sequence.is_some() && (column.may_advance || table.send_serials)
        });
        let numbers =
            serials.filter_map(|(place, text)| Some((*place, text.as_ref()?.parse().ok()?)));
        self.serials.extend(numbers);
    }

    /// A column that cannot be null is cleared by giving it its default.
    fn value(&mut self, table: &Table, place: usize, text: Option<String>) -> String {
        let column = &table.columns[place];
        if text.is_none() && column.not_null && column.default.is_some() {
            return "DEFAULT".to_owned();
        }
        self.columns.push(place);
        column.parsed(&self.statement.bind(text))
    }

    fn insert(&mut self, table: &Table, new: &NewRecord) -> Result<String> {
        let mut given = assignments(table, new.values.iter())?;
        self.note_serials(table, &given);
        if let Some(id) = &new.id {
            given.extend(table.key.iter().copied().zip(parts(table, id)?.into_iter().map(Some)));
        }
        if given.is_empty() {
            return Ok(format!("INSERT INTO {} AS t DEFAULT VALUES", table.sql));
        }
        let names = list(given.keys().map(|place| table.columns[*place].quoted()));
        let values = list(given.into_iter().map(|(place, text)| self.value(table, place, text)));
        Ok(format!(
            "INSERT INTO {} AS t ({names}) OVERRIDING SYSTEM VALUE VALUES ({values})",
            table.sql
        ))
    }

    fn update(
        &mut self,
        table: &Table,
        id: &str,
        seen: &Revision,
        changes: &Values,
    ) -> Result<String> {
        let (parts, mut given) = (parts(table, id)?, assignments(table, changes.iter())?);
        // A relation may run through the key. After a lost answer, a moved row would look deleted.
        for (place, part) in table.key.iter().zip(&parts) {
            if given.remove(place).is_some_and(|text| text.as_ref() != Some(part)) {
                return Err(Error::field(&table.columns[*place].name, "a key cannot be changed"));
            }
        }
        if given.is_empty() {
            return Err(Error::record("there is no column to update"));
        }
        self.note_serials(table, &given);
        let assign = |(place, text): (usize, _)| {
            format!("{} = {}", table.columns[place].quoted(), self.value(table, place, text))
        };
        let settings = list(given.into_iter().map(assign));
        Ok(format!(
            "UPDATE {} SET {settings} WHERE {}",
            table.from,
            self.condition(table, &parts, seen)
        ))
    }

    fn condition(&mut self, table: &Table, parts: &[String], seen: &Revision) -> String {
        let key = table.key_is("=", parts, &mut self.statement);
        match &seen.version {
            Some(version) => {
                format!("{key} AND t.xmin = {}::xid", self.statement.bind(version.clone()))
            }
            None => key,
        }
    }
}
