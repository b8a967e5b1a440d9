//! A mapping once its names are resolved: what the planner decides by.

use esa_model::convert::{self, Spelling};
use esa_model::fingerprint::Print;
use esa_model::mapping::{Direction, Mapping};
use esa_model::metadata::{Field, Structure};
use esa_model::record::{Datum, NamedValue, Problem, Scalar};
use esa_model::table::{Column, Layout};
use esa_model::value::{Kind, Owned, Value};

/// A column and the field that it is kept in sync with.
#[derive(Clone, Debug)]
pub struct Pair {
    pub column: Column,
    pub field: Field,
    /// The mapping's direction, less what the field or column cannot take. None if nothing is left.
    pub flow: Option<Direction>,
    pub not_null: bool,
    pub has_default: bool,
}

impl Pair {
    pub fn pulls(&self) -> bool {
        self.flow.is_some_and(Direction::pulls)
    }

    pub fn pushes(&self) -> bool {
        self.flow.is_some_and(Direction::pushes)
    }

    /// The print of a value that is canonical already.
    #[inline]
    pub fn print(&self, value: &Value) -> Print {
        Print::of(value, self.column.kind)
    }

    /// A field's value in the column's type.
    #[inline]
    pub fn inward<'a>(&self, value: Value<'a>, spelling: &Spelling) -> Result<Value<'a>, Problem> {
        match convert::read(value, self.column.kind, spelling) {
            Ok(value) => Ok(self.column.blank_as_null(value)),
            Err(why) => Err(Problem::in_field(&self.field.name, why)),
        }
    }

    /// What the column stores for a pulled value.
    pub fn storable(&self, value: &Owned) -> Owned {
        let blank = self.not_null && self.column.empty_is_null && self.column.kind == Kind::Text;
        if value.is_null() && blank { "".into() } else { value.clone() }
    }
}

#[derive(Clone, Debug)]
pub struct Rules {
    pub layout: Layout,
    pub structure: Structure,
    pub mapping: Mapping,
    pub pairs: Vec<Pair>,
    /// For each pair.
    pub spellings: Vec<Spelling>,
    /// The fields that a new record can have, and that no column has.
    pub unmapped: std::collections::HashSet<String>,
    /// The pairs that match unlinked records.
    pub identify: Vec<usize>,
    /// What agrees in those is the same thing, and not a new one that was given an old number.
    pub stable_identity: bool,
    /// A one-way mapping overwrites all that differs, not only what its source changed.
    pub restore: bool,
    /// Flagging is the pool's decision, not this mapping's.
    pub pooled: bool,
}

impl Rules {
    /// Where a row has its flag.
    pub fn flag(&self) -> Option<usize> {
        self.layout.flag.as_ref().map(|_| self.pairs.len())
    }

    pub fn index_of(&self, slot: usize) -> Option<usize> {
        self.pairs.iter().position(|pair| pair.column.slot == slot)
    }

    pub fn field_names(&self) -> Vec<String> {
        self.pairs.iter().map(|pair| pair.field.name.clone()).collect()
    }

    /// A column's value as its field takes it, if the field's metadata allows it.
    pub fn outward(&self, index: usize, value: &Value) -> Result<NamedValue, Problem> {
        let Pair { column, field, .. } = &self.pairs[index];
        let problem = |why: String| Problem::in_field(&field.name, why);
        let value = convert::write(value, column.kind, field.kind, &self.spellings[index])
            .map_err(problem)?;
        let length = match &value {
            Value::Null if field.required => {
                return Err(problem(format!("it is required, and `{}` is empty", column.name)));
            }
            Value::Text(text) => text.chars().count(),
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        if let Some(most) = field.max_length.filter(|most| length > *most as usize) {
            return Err(problem(format!(
                "it takes a length of {most}, and the value has {length}"
            )));
        }
        let value = Datum::Scalar(Scalar { kind: field.kind, value });
        Ok(NamedValue { name: field.name.clone(), value })
    }
}
