//! The rows of a child table as one value of their parent: a JSON array with an object for each.

use std::collections::{HashMap, VecDeque};

use xxhash_rust::xxh3::xxh3_64;

use crate::fingerprint::Print;
use crate::json;
use crate::link::Side;
use crate::rule::Initial;
use crate::table::Column;
use crate::value::{Owned, Value};

/// Among the columns that undo keeps of a deleted row, this and a table's name stand for its children.
pub const KEPT_CHILDREN: &str = "\0";

/// One child's values, for each of [`Children::columns`].
pub type ChildRow = Vec<Owned>;

#[derive(Clone, Debug, PartialEq)]
pub struct Children {
    pub table: String,
    /// The column that holds the parent's key.
    pub parent: Column,
    pub columns: Vec<Column>,
    /// The columns that tell a changed child from a new one.
    pub identify: Vec<usize>,
    /// What a new child's other columns are given.
    pub initial: Vec<(Column, Initial)>,
}

impl Children {
    pub fn encode<'a>(&self, rows: impl IntoIterator<Item = &'a [Owned]>) -> Owned {
        json::array(rows.into_iter().map(|row| {
            json::object(self.columns.iter().zip(row).map(|(column, value)| {
                (&column.name, json::write(&column.canonical(value), column.kind))
            }))
        }))
    }

    pub fn decode(&self, value: &Value) -> Vec<ChildRow> {
        let row = |item: &str| {
            let members = json::members(item).unwrap_or_default();
            let value = |column: &Column| {
                let member = members.get(&column.name).map(|part| json::read(part, column.kind));
                column.canonical(&member.unwrap_or_default()).into_owned()
            };
            self.columns.iter().map(value).collect()
        };
        value.as_text().and_then(json::items).into_iter().flatten().map(row).collect()
    }

    fn prints(&self, row: &[Owned]) -> Vec<Print> {
        self.columns.iter().zip(row).map(|(column, value)| column.print(value)).collect()
    }

    /// A table keeps no order, so neither does this.
    pub fn print(&self, value: &Value) -> Print {
        let hash = |row: &ChildRow| {
            xxh3_64(&self.prints(row).into_iter().flat_map(Print::to_bytes).collect::<Vec<_>>())
        };
        Print::of_set(self.decode(value).iter().map(hash))
    }

    /// The side that has the same children as the other, and differs only in values that the other lacks.
    pub fn fuller(&self, local: &Value, remote: &Value) -> Option<Side> {
        let (local, remote) = (self.decode(local), self.decode(remote));
        let pairs: Vec<usize> = self.pair_up(&local, &remote).into_iter().collect::<Option<_>>()?;
        let cells = || {
            pairs
                .iter()
                .zip(&remote)
                .flat_map(|(at, row)| self.prints(&local[*at]).into_iter().zip(self.prints(row)))
        };
        let lacking = |side| {
            cells().all(|(local, remote)| {
                local == remote || Print::NULL == if side == Side::Local { local } else { remote }
            })
        };
        [Side::Local, Side::Remote]
            .into_iter()
            .find(|side| local.len() == remote.len() && lacking(side.other()))
    }

    /// For each new child, the old one that it is: an equal one, else one with its identifying values,
    /// else one that only lacked them.
    pub fn pair_up(&self, old: &[ChildRow], new: &[ChildRow]) -> Vec<Option<usize>> {
        let prints =
            |rows: &[ChildRow]| rows.iter().map(|row| self.prints(row)).collect::<Vec<_>>();
        let (old, new) = (prints(old), prints(new));
        let all: Vec<usize> = (0..self.columns.len()).collect();
        let rest: Vec<usize> = all.iter().copied().filter(|i| !self.identify.contains(i)).collect();
        let is_named = |row: &[Print]| self.identify.iter().any(|i| row[*i] != Print::NULL);
        let (mut pairs, mut taken) = (vec![None; new.len()], vec![false; old.len()]);
        for (columns, must_be_named) in
            [(&all, None), (&self.identify, Some(true)), (&rest, Some(false))]
        {
            let key = |row: &[Print]| columns.iter().map(|i| row[*i]).collect::<Vec<_>>();
            let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
            for (index, row) in old.iter().enumerate() {
                if !taken[index] && must_be_named.is_none_or(|named| named == is_named(row)) {
                    free.entry(key(row)).or_default().push_back(index);
                }
            }
            for (row, pair) in new.iter().zip(&mut pairs).filter(|(_, pair)| pair.is_none()) {
                *pair = free.get_mut(&key(row)).and_then(VecDeque::pop_front);
                pair.iter().for_each(|index| taken[*index] = true);
            }
        }
        pairs
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Kind;

    fn lines() -> Children {
        let columns = vec![Column::new("no", Kind::Int), Column::new("price", Kind::Decimal)];
        let parent = Column::new("order_id", Kind::Int);
        Children { table: "lines".into(), parent, columns, identify: vec![0], initial: Vec::new() }
    }

    #[test]
    fn order_and_trailing_zeros_are_no_change_and_a_repeat_is_one() {
        let print = |json: &str| lines().print(&json.into());
        let two = print(r#"[{"no":1,"price":1.50},{"no":2,"price":3}]"#);
        assert_eq!(two, print(r#"[{"price":3,"no":2},{"no":1,"price":1.5}]"#));
        assert_ne!(two, print(r#"[{"no":2,"price":1.50},{"no":1,"price":3}]"#));
        assert_ne!(print(r#"[{"no":1}]"#), print(r#"[{"no":1},{"no":1}]"#));
    }

    #[test]
    fn a_child_stays_itself_when_edited_or_when_given_its_number() {
        let rows = |json: &str| lines().decode(&json.into());
        let old = rows(r#"[{"no":1,"price":1},{"no":2,"price":2},{"price":7},{"no":4,"price":9}]"#);
        let new = rows(
            r#"[{"no":3,"price":7},{"no":2,"price":5},{"no":5,"price":9},{"no":1,"price":1}]"#,
        );
        assert_eq!(lines().pair_up(&old, &new), [Some(2), Some(1), None, Some(0)]);
    }
}
